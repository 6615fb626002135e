#include "line.hpp"

#include "../layout.hpp"

#include <gputap/core/text.hpp>

namespace gputap::command::top {

line& line::add(std::string_view text, style look) {
  if (text.empty()) return *this;
  const std::string safe = detail::printable(text);
  if (runs_.empty() || runs_.back().style != look) runs_.push_back({"", look});
  runs_.back().text += safe;
  width_ += display_width(safe);
  return *this;
}

line& line::add(const line& more) {
  runs_.insert(runs_.end(), more.runs_.begin(), more.runs_.end());
  width_ += more.width_;
  return *this;
}

line& line::add_left(std::string_view text, std::size_t width, style look) {
  line cell;
  cell.add(text, look);
  if (cell.width() > width)
    cell.cut_to(width == 0 ? 0 : width - 1).add(width == 0 ? "" : "~", look);
  return add(cell.pad_to(width, look));
}

line& line::add_right(std::string_view text, std::size_t width, style look) {
  const std::size_t used = std::min(width, line{}.add(text).width());
  return pad_to(width_ + width - used, look).add_left(text, used, look);
}

line& line::pad_to(std::size_t width, style look) {
  return width > width_ ? add(std::string(width - width_, ' '), look) : *this;
}

line& line::cut_to(std::size_t width) {
  if (width_ <= width) return *this;
  width_ = 0;
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    const std::string_view text = runs_[i].text;
    for (std::size_t size = 0; size < text.size();) {
      const std::size_t length = detail::first_code_point(text.substr(size)).length;
      const std::size_t cells = display_width(text.substr(size, length));
      if (width_ + cells > width) {
        runs_[i].text.resize(size);
        runs_.resize(i + 1);
        return *this;
      }
      width_ += cells;
      size += length;
    }
  }
  return *this;
}

std::string line::text() const {
  std::string whole;
  for (const run& one : runs_) whole += one.text;
  whole.erase(whole.find_last_not_of(' ') + 1);
  return whole;
}

page wrap(std::string_view text, std::size_t width, style look) {
  page lines(1);
  while (!text.empty()) {
    const line word = line{}.add(" ", look).add(detail::take_until(text, ' '), look);
    if (lines.back().width() != 0 && lines.back().width() + word.width() > width) {
      lines.emplace_back();
    }
    lines.back().add(word);
  }
  return lines;
}

}  // namespace gputap::command::top
