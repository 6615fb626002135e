#include "view.hpp"

namespace gputap::command::top {
namespace {

constexpr std::size_t longest_filter = 256;

void append_utf8(std::string& text, char32_t c) {
  const int more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  text += static_cast<char>((more == 0 ? 0U : 0xff80U >> more) | c >> (6 * more));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (c >> (6 * i) & 0x3f));
}

void type(view& shown, char32_t pressed) {
  std::string& filter = shown.table.filter;
  if (pressed == key::enter || pressed == key::escape) {
    shown.typing_filter = false;
    if (pressed == key::escape) filter.clear();
  } else if (pressed == key::backspace) {
    while (!filter.empty() && (filter.back() & 0xc0) == 0x80) filter.pop_back();
    if (!filter.empty()) filter.pop_back();
  } else if (pressed < key::up && !detail::steers_terminal(pressed) &&
             filter.size() < longest_filter) {
    append_utf8(filter, pressed);
  }
  shown.scroll = 0;
}

void sort_by(table_options& table, std::string_view column) {
  table.sort = column;
  table.reverse = false;
}

void sort_by_neighbour(table_options& table, const record& now, bool right) {
  const std::vector<std::string> keys = sort_keys(now);
  const auto at = static_cast<std::size_t>(std::ranges::find(keys, table.sort) - keys.begin());
  sort_by(table, keys[(at + (right ? 1 : keys.size() - 1)) % keys.size()]);
}

}  // namespace

void view::press(char32_t pressed, const record& now) {
  if (typing_filter) return type(*this, pressed);
  if (std::exchange(help, false)) return;
  switch (pressed) {
    case 'q':
    case 'Q': quit = true; break;
    case '?':
    case 'h': help = true; break;
    case '<':
    case key::left: sort_by_neighbour(table, now, false); break;
    case '>':
    case key::right: sort_by_neighbour(table, now, true); break;
    case 'b': sort_by(table, "busy"); break;
    case 'm': sort_by(table, "memory"); break;
    case 'p': sort_by(table, "pid"); break;
    case 'n': sort_by(table, "name"); break;
    case 'r': table.reverse = !table.reverse; break;
    case '/': typing_filter = true; break;
    case key::escape: table.filter.clear(); break;
    case 'c': table.contexts = !table.contexts; break;
    case 'a': table.active_only = !table.active_only; break;
    case 'g': graphs = !graphs; break;
    case ' ': paused = !paused; break;
    case 'k':
    case key::up: scroll -= std::min<std::size_t>(scroll, 1); break;
    case 'j':
    case key::down: ++scroll; break;
    case key::page_up: scroll -= std::min(scroll, page_height); break;
    case key::page_down: scroll += page_height; break;
    case key::home: scroll = 0; break;
    case key::end: scroll = SIZE_MAX / 2; break;
    default: break;
  }
}

}  // namespace gputap::command::top
