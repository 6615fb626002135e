// Styled text for a grid of cells, with no terminal in sight.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::command::top {

// What text means. The terminal chooses how that looks.
enum class style {
  plain,
  faint,
  strong,
  accent,
  badge,
  heading,
  sorted_heading,
  low,
  medium,
  high,
  note,
};

// Takes any bytes, and holds only printable UTF-8.
class line {
 public:
  struct run {
    std::string text;
    top::style style;
  };

  line& add(std::string_view text, style look = style::plain);
  line& add(const line& more);

  // In exactly `width` cells: padded, or cut and ended with a `~`.
  line& add_left(std::string_view text, std::size_t width, style look = style::plain);
  line& add_right(std::string_view text, std::size_t width, style look = style::plain);

  line& pad_to(std::size_t width, style look = style::plain);
  line& cut_to(std::size_t width);

  std::size_t width() const { return width_; }
  const std::vector<run>& runs() const { return runs_; }
  std::string text() const;  // Without the spaces at its end.

 private:
  std::vector<run> runs_;
  std::size_t width_ = 0;
};

using page = std::vector<line>;

// Breaks at spaces where it can.
page wrap(std::string_view text, std::size_t width, style look);

}  // namespace gputap::command::top
