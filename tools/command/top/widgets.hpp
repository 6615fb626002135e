// Meters, graphs and figures, in block characters or in ASCII.
#pragma once

#include "history.hpp"
#include "line.hpp"

namespace gputap::command::top {

struct glyphs {
  std::array<std::string_view, 9> levels;  // A cell filled from below, in eighths.
  std::string_view meter_full;
  std::string_view meter_empty;
  std::string_view rule;
  std::string_view axis;
  std::string_view at_least;
  std::string_view ascending;
  std::string_view descending;
};

inline constexpr glyphs unicode_glyphs{
    {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, "■", "·", "─", "│", "≥", "▲", "▼"};
inline constexpr glyphs ascii_glyphs{
    {" ", "_", ".", ".", ":", ":", "=", "#", "#"}, "#", ".", "-", "|", ">=", "^", "v"};

style style_of_share(std::optional<double> share);

std::string share_text(const figure& share, const glyphs& with);
std::string quantity_text(const figure& amount, std::string_view unit, const glyphs& with);

line meter(std::optional<double> share, std::size_t width, const glyphs& with);

// The newest value is at the right. An unknown one is a gap; a known one always leaves a mark.
page graph(const series& shares, std::size_t width, std::size_t height, const glyphs& with);

// A graph one line high, from 0 to `top`, or to the largest value in view if that is more.
line sparkline(const series& values, double top, std::size_t width, style look, const glyphs& with);

}  // namespace gputap::command::top
