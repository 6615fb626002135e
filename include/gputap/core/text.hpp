// Makes arbitrary bytes safe to show, and finds the names that a typo was meant to be.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gputap::inline v2::detail {

struct code_point {
  char32_t value;
  std::size_t length;  // In bytes; for a broken sequence, the bytes that one U+FFFD replaces.
  bool valid;
};

// `text` must not be empty.
constexpr code_point first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1, true};
  if (lead < 0xc2 || lead > 0xf4) return {0xfffd, 1, false};
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  char32_t value = lead & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const unsigned next = i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
    if (next < low || next > high) return {0xfffd, i, false};
    value = value << 6 | (next & 0x3f);
    low = 0x80;
    high = 0xbf;
  }
  return {value, length, true};
}

// Replaces each broken sequence with U+FFFD.
inline std::string to_valid_utf8(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const code_point point = first_code_point(text);
    out += point.valid ? text.substr(0, point.length) : std::string_view{"\xef\xbf\xbd"};
    text.remove_prefix(point.length);
  }
  return out;
}

// Control codes, and the marks that reorder or break the text around them.
constexpr bool steers_terminal(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
         (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

// Writes control codes and broken UTF-8 as \xNN, so that the text stays on its line as text.
inline std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string out;
  while (!text.empty()) {
    const code_point point = first_code_point(text);
    const std::string_view bytes = text.substr(0, point.length);
    if (point.valid && !steers_terminal(point.value)) {
      out += bytes;
    } else {
      for (const char c : bytes) {
        const auto byte = static_cast<unsigned char>(c);
        out += {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
      }
    }
    text.remove_prefix(point.length);
  }
  return out;
}

// Out of line, because a copy at each of its hundreds of calls is slow to compile.
[[gnu::noinline]] inline std::string concat_views(std::initializer_list<std::string_view> parts) {
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  std::string out;
  out.reserve(size);
  for (const std::string_view part : parts) out += part;
  return out;
}

// Joins pieces of text, without a temporary for each.
template <class... Parts>
std::string concat(const Parts&... parts) {
  return concat_views({std::string_view{parts}...});
}

// Each use of `std::sort` with another comparison or iterator compiles a sort of its own.
[[gnu::noinline]] inline void sort_names(std::vector<std::string>& names) {
  std::sort(names.begin(), names.end());
}

inline std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

constexpr std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

// Removes and returns the text before the first `separator`, or all of it if there is none.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t at = text.find(separator);
  const std::string_view head = text.substr(0, at);
  text.remove_prefix(at == std::string_view::npos ? text.size() : at + 1);
  return head;
}

// Parses the whole text, whatever the locale. Integers may be decimal or 0x hexadecimal.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  text = trim(text);
  if (text.empty()) return std::nullopt;
  Number value{};
  const char* const first = text.data();
  const char* const end = first + text.size();
  std::from_chars_result parsed{};
  if constexpr (std::is_integral_v<Number>) {
    const bool hex = text.starts_with("0x") || text.starts_with("0X");
    if (hex && text.substr(2).starts_with('-')) return std::nullopt;
    parsed = std::from_chars(first + (hex ? 2 : 0), end, value, hex ? 16 : 10);
  } else {
    parsed = std::from_chars(first, end, value);
  }
  if (parsed.ec != std::errc{} || parsed.ptr != end) return std::nullopt;
  return value;
}

// Two neighbours that have changed places are one edit. It ignores the case of ASCII letters.
inline std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; };
  const auto same = [&](std::size_t i, std::size_t j) { return lower(a[i]) == lower(b[j]); };
  // The distance between the first i letters and the first j. Only three rows are kept.
  std::vector<std::size_t> rows(3 * (b.size() + 1));
  const auto at = [&](std::size_t i, std::size_t j) -> std::size_t& { return rows[3 * j + i % 3]; };
  for (std::size_t j = 0; j <= b.size(); ++j) at(0, j) = j;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    at(i, 0) = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      at(i, j) = std::min(
          {at(i - 1, j - 1) + (same(i - 1, j - 1) ? 0 : 1), at(i - 1, j) + 1, at(i, j - 1) + 1});
      if (i > 1 && j > 1 && same(i - 1, j - 2) && same(i - 2, j - 1))
        at(i, j) = std::min(at(i, j), at(i - 2, j - 2) + 1);
    }
  }
  return at(a.size(), b.size());
}

// The remedy for a name that is not among `known`: the three nearest that are.
[[gnu::cold]] inline std::string suggest_names(std::string_view wanted,
                                               std::span<const std::string> known) {
  std::vector<std::string> names{known.data(), known.data() + known.size()};
  sort_names(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  if (names.empty()) return "There are none to choose from";
  std::vector<std::size_t> distances(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    distances[i] = edit_distance(wanted.substr(0, 256), names[i]);
  }
  std::string out = names.size() == 1 ? "The only one is " : "The nearest names are ";
  for (std::size_t i = 0; i < std::min<std::size_t>(3, names.size()); ++i) {
    const auto nearest = std::min_element(distances.begin(), distances.end());
    out += concat(i == 0 ? "" : ", ", names[static_cast<std::size_t>(nearest - distances.begin())]);
    *nearest = SIZE_MAX;
  }
  return out;
}

}  // namespace gputap::inline v2::detail
