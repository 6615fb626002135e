// A JSON document whose values remember where they were written, so that errors can say so.
#pragma once

#include <gputap/core/result.hpp>

#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <string_view>

namespace gputap::inline v2::mock::internal {

inline constexpr std::size_t largest_document = std::size_t{1} << 20;

enum class json_type { null, boolean, number, string, array, object };

struct json_value {
  json_type type = json_type::null;
  std::string text{};             // Of a string; for another scalar, its spelling.
  std::list<json_value> items{};  // In the order written, with any repeated keys.

  const json_value* parent = nullptr;
  std::string key{};      // In an object.
  std::size_t index = 0;  // In an array.
  std::size_t line = 1;   // Of its key, if it has one.

  // The first member with this key, in any letter case, or null.
  const json_value* find(std::string_view wanted) const;

  // For a message: `"4 ms"`, `12`, `a list`.
  std::string describe() const;

  // Puts the line and the path, as in `clients[0].name`, before the cause. It has no operation.
  gputap::error fault(std::string_view cause, std::string_view remedy) const;
};

// Accepts a byte order mark and comments. An error has no operation.
result<std::unique_ptr<json_value>> parse_json(std::string_view text);

bool equal_ignoring_case(std::string_view a, std::string_view b);

}  // namespace gputap::inline v2::mock::internal
