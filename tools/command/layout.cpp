#include "layout.hpp"

#include <gputap/core/text.hpp>

#include <algorithm>
#include <clocale>
#include <cwchar>

namespace gputap::command {
namespace {

constexpr std::size_t column_gap = 2;

// Such text needs no escaping, and takes one cell for each byte. Nearly all text is such.
bool is_printable_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

// Names are UTF-8 whatever the user's locale, so their widths come from a locale of our own.
std::size_t width_of(char32_t c) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (c < 0x80 || utf8 == nullptr) return 1;
  const locale_t before = uselocale(utf8);
  const int width = wcwidth(static_cast<wchar_t>(c));
  uselocale(before);
  return width < 0 ? 1 : static_cast<std::size_t>(width);
}

// The longest start of `text` that fits in `room` cells.
std::string_view fitting(std::string_view text, std::size_t room) {
  std::size_t size = 0;
  while (size < text.size()) {
    const detail::code_point point = detail::first_code_point(text.substr(size));
    const std::size_t width = width_of(point.value);
    if (width > room) break;
    room -= width;
    size += point.length;
  }
  return text.substr(0, size);
}

std::string cut_to_line(const std::string& text) {
  if (display_width(text) <= page_width) return text;
  return detail::concat(fitting(text, page_width - 3), "...");
}

}  // namespace

std::size_t display_width(std::string_view text) {
  if (is_printable_ascii(text)) return text.size();
  std::size_t width = 0;
  while (!text.empty()) {
    const detail::code_point point = detail::first_code_point(text);
    width += width_of(point.value);
    text.remove_prefix(point.length);
  }
  return width;
}

void print_paragraph(std::ostream& out, std::string_view text, std::size_t indent,
                     std::size_t hanging, std::size_t width) {
  const std::string safe = detail::printable(text);
  for (std::string_view rest = safe; !rest.empty(); indent += std::exchange(hanging, 0)) {
    std::string_view line = fitting(rest, width - indent);
    if (line.size() < rest.size()) line = line.substr(0, rest.rfind(' ', line.size()));
    out << std::string(indent, ' ') << line << '\n';
    rest.remove_prefix(line.size());
    if (rest.starts_with(' ')) rest.remove_prefix(1);
  }
}

table::table(std::string title, const std::vector<column>& columns, bool whole_names)
    : whole_names_{whole_names} {
  if (!is_printable_ascii(title)) title = detail::printable(title);
  rows_.emplace_back().push_back(std::move(title));
  for (const column& one : columns) {
    rows_[0].push_back(detail::printable(one.title));
    aligns_.push_back(one.align);
  }
}

void table::add_row(std::vector<std::string> cells) {
  cells.resize(aligns_.size());
  for (std::string& cell : cells) {
    if (!is_printable_ascii(cell)) cell = detail::printable(cell);
  }
  cells[0].insert(0, under_heading_ ? 4 : 2, ' ');
  rows_.push_back(std::move(cells));
}

void table::add_heading(std::string_view text) {
  rows_.push_back({"  " + detail::printable(text)});
  under_heading_ = true;
}

std::vector<std::size_t> table::column_widths() const {
  std::vector<std::size_t> widths(aligns_.size());
  for (const std::vector<std::string>& row : rows_) {
    for (std::size_t i = 1; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], display_width(row[i]));
    }
  }
  std::size_t room = page_width;
  for (std::size_t i = 1; i < widths.size(); ++i) room -= std::min(room, column_gap + widths[i]);
  widths[0] = display_width(rows_[0][0]);
  for (const std::vector<std::string>& row : rows_) {
    const std::size_t width = display_width(row[0]);
    if (row.size() > 1 && width <= room) widths[0] = std::max(widths[0], width);
  }
  return widths;
}

void table::print(std::ostream& out) const {
  const std::vector<std::size_t> widths = column_widths();
  // Signs such as "<=" can make the figures too wide for the usual gaps.
  std::size_t full_width = 0;
  for (const std::size_t width : widths) full_width += width + column_gap;
  const std::size_t gap = full_width > page_width + column_gap ? 1 : column_gap;
  for (const std::vector<std::string>& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      std::string_view cell = row[i];
      if (i == 0 && (row.size() == 1 || display_width(cell) > widths[0])) {
        out << (whole_names_ ? row[0] : cut_to_line(row[0])) << '\n';
        cell = {};
      }
      const std::size_t padding = widths[i] - display_width(cell);
      const std::size_t before = aligns_[i] == align::right ? padding : 0;
      line.append(before, ' ').append(cell).append(padding - before + gap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    if (!line.empty()) out << line << '\n';
  }
}

}  // namespace gputap::command
