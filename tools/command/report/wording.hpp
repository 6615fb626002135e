// The findings in words, for the text and the page alike. Names in them are the app's own bytes.
#pragma once

#include "findings.hpp"

namespace gputap::command {

std::string shortened(std::string_view name, std::size_t longest);  // To about that many bytes.
std::string frame_rate(std::optional<double> fps);
std::string milliseconds(std::optional<double> ns);  // "12.34 ms", so that figures compare.

// What a reader must know before any figure: that it is simulated, damaged or incomplete.
std::vector<std::string> caveats(const findings& found);

std::string capture_line(const findings& found);

// A few paragraphs, of which the first may say why the capture was saved.
std::vector<std::string> plain_summary(const findings& found);

std::string cause_with_subject(const frame_verdict& verdict);  // "CPU-bound in `physics`"

// Its evidence, its note and what would settle it, a line each.
std::vector<std::string> reasons(const frame_verdict& verdict);

std::string describe_run(const slow_run& run);  // Empty for one frame alone.

inline constexpr const char* no_frame_time =
    "Its time is unknown, as the capture does not show its end.";

}  // namespace gputap::command
