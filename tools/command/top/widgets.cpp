#include "widgets.hpp"

#include "../units.hpp"

#include <cmath>

namespace gputap::command::top {
namespace {

std::size_t steps_of(double share, std::size_t steps) {
  if (!(share > 0)) return 0;
  return static_cast<std::size_t>(std::lround(std::min(share, 1.0) * static_cast<double>(steps)));
}

std::optional<double> in_column(const series& values, std::size_t column, std::size_t width) {
  const std::size_t age = width - column;
  return age <= values.size() ? values[values.size() - age] : std::nullopt;
}

std::string marked(const figure& one, const std::string& text, const glyphs& with) {
  if (!one.value) return text;
  if (one.lower_bound) return detail::concat(with.at_least, text);
  return one.estimated && !text.starts_with('<') ? "~" + text : text;
}

}  // namespace

style style_of_share(std::optional<double> share) {
  if (!share || *share <= 0) return style::faint;
  return *share < 0.6 ? style::low : *share < 0.85 ? style::medium : style::high;
}

std::string share_text(const figure& share, const glyphs& with) {
  const std::string text = format_share(share.value);
  return marked(share, share.lower_bound && text.starts_with('<') ? "0.0%" : text, with);
}

std::string quantity_text(const figure& amount, std::string_view unit, const glyphs& with) {
  return marked(amount, format_quantity(amount.value, unit), with);
}

line meter(std::optional<double> share, std::size_t width, const glyphs& with) {
  line drawn;
  if (!share) return drawn.pad_to(width);
  const std::size_t full = std::max<std::size_t>(steps_of(*share, width), *share >= 0.005 ? 1 : 0);
  for (std::size_t i = 0; i < width; ++i) {
    const double here = (static_cast<double>(i) + 0.5) / static_cast<double>(width);
    drawn.add(i < full ? with.meter_full : with.meter_empty,
              i < full ? style_of_share(here) : style::faint);
  }
  return drawn;
}

page graph(const series& shares, std::size_t width, std::size_t height, const glyphs& with) {
  page lines(height);
  for (std::size_t column = 0; column < width; ++column) {
    const std::optional<double> share = in_column(shares, column, width);
    const std::size_t eighths = share ? std::max<std::size_t>(steps_of(*share, height * 8), 1) : 0;
    for (std::size_t level = 0; level < height; ++level) {
      const std::size_t here = std::min<std::size_t>(eighths - std::min(eighths, level * 8), 8);
      const double middle = (static_cast<double>(level) + 0.5) / static_cast<double>(height);
      lines[height - 1 - level].add(with.levels[here], style_of_share(share > 0.0 ? middle : 0));
    }
  }
  return lines;
}

line sparkline(const series& values, double top, std::size_t width, style look,
               const glyphs& with) {
  for (std::size_t column = 0; column < width; ++column) {
    top = std::max(top, in_column(values, column, width).value_or(0));
  }
  line drawn;
  for (std::size_t column = 0; column < width; ++column) {
    const std::optional<double> value = in_column(values, column, width);
    // Short of a whole cell, so that one line does not run into the one above.
    const std::size_t eighths = value ? 1 + steps_of(top > 0 ? *value / top : 0, 5) : 0;
    drawn.add(with.levels[eighths], value > 0.0 ? look : style::faint);
  }
  return drawn;
}

}  // namespace gputap::command::top
