// What the user has chosen to see, and the keys that change it.
#pragma once

#include "rows.hpp"

namespace gputap::command::top {

// Keys that are not characters, numbered past Unicode.
namespace key {
enum : char32_t { up = 0x110000, down, left, right, page_up, page_down, home, end };
inline constexpr char32_t enter = '\n';
inline constexpr char32_t escape = 0x1b;
inline constexpr char32_t backspace = 0x7f;
}  // namespace key

struct view {
  table_options table{};
  bool graphs = true;
  bool paused = false;
  bool help = false;
  bool typing_filter = false;
  bool quit = false;

  // In lines of the table. Drawing keeps `scroll` within it, and says how many fit.
  std::size_t scroll = 0;
  std::size_t page_height = 1;

  void press(char32_t pressed, const record& now);
};

struct key_help {
  std::string_view keys;
  std::string_view does;
};

inline constexpr std::array<key_help, 11> keys_help{{
    {"q", "Quit"},
    {"Left Right < >", "Sort by the next column"},
    {"b m p n", "Sort by busyness, memory, pid or name"},
    {"r", "Reverse the order"},
    {"/", "Filter by name, pid or device; Esc clears"},
    {"c", "A row for each context, or for each process"},
    {"a", "Only active clients, or all"},
    {"g", "Graphs, or more room for the table"},
    {"Space", "Pause"},
    {"Up Down j k", "Scroll; also PgUp, PgDn, Home and End"},
    {"? h", "This help"},
}};

}  // namespace gputap::command::top
