// What the parts of the text report share.
#pragma once

#include "../layout.hpp"
#include "../units.hpp"

#include <analysis/summary.hpp>

#include <fmt/core.h>

namespace gputap::command {

using detail::duration_spread;

inline constexpr std::size_t most_rows = 30;

inline std::string duration(std::optional<std::uint64_t> ns) {
  return ns ? format_duration(static_cast<double>(*ns)) : unknown_text;
}

template <class Number>
std::string duration(const std::optional<duration_spread>& times, Number duration_spread::* field) {
  return times ? format_duration(static_cast<double>((*times).*field)) : unknown_text;
}

inline std::string counter_figure(const counter_info& counter, std::optional<double> value,
                                  quality how, std::string_view suffix = {}) {
  const bool share =
      counter.kind == counter_kind::ratio && counter.unit.empty() && counter.maximum == 1;
  const std::string text = share ? format_share(value) : format_quantity(value, counter.unit);
  if (text == unknown_text) return unknown_text;
  const char* sign = how == quality::estimated ? "~" : how == quality::saturated ? ">=" : "";
  return detail::concat(sign, text, suffix);
}

inline std::string name_with_device(const counter_info& counter) {
  return counter.device.empty() ? counter.name : counter.name + " (" + counter.device + ")";
}

class text_section {
 public:
  text_section(std::ostream& out, bool all_rows) : out_{out}, all_rows_{all_rows} {}

 protected:
  template <class Row>
  std::span<const Row> shown(const std::vector<Row>& rows) const {
    return std::span{rows}.first(all_rows_ ? rows.size() : std::min(rows.size(), most_rows));
  }

  void note(std::string_view text) const { print_paragraph(out_, text, 2, 2); }

  void note_rows_left_out(std::size_t rows) const {
    if (all_rows_ || rows <= most_rows) return;
    note(fmt::format("... and {} more; --all shows them.", format_count(rows - most_rows)));
  }

  void print_table(const table& rows, std::size_t of) const {
    out_ << '\n';
    rows.print(out_);
    note_rows_left_out(of);
  }

  void note_qualities(bool estimated, bool saturated) const {
    if (estimated) note("~ is estimated: sampled, or scaled up from part of the time.");
    if (saturated) note(">= is a lower bound: the counter saturated, or saw only a part.");
  }

  std::ostream& out_;
  bool all_rows_;
};

// GPU time by frame and by pass.
void print_gpu_spans(const text_section& page, const capture_info& info,
                     const detail::capture_summary& summary);

// Jobs and one-shot traces.
void print_gpu_work(const text_section& page, const detail::capture_summary& summary);

}  // namespace gputap::command
