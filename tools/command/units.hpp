// Numbers as people read them. What is unknown is a dash.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gputap::command {

inline constexpr const char* unknown_text = "-";

std::string format_count(std::uint64_t count);  // "1,234,567"

// With a noun that takes an "s": "1 frame", "2 frames".
std::string format_count(std::uint64_t count, std::string_view noun);

std::string format_duration(std::optional<double> ns);  // "16.7 ms"
std::string format_share(std::optional<double> share);  // "42.0%"

// Scaled to suit the unit, which may be any text or none: "1.30 GHz", "512 MiB", "0.25".
std::string format_quantity(std::optional<double> value, std::string_view unit = {});

}  // namespace gputap::command
