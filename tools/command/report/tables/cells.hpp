// The kinds of cell that tables share. A figure that is missing becomes an unknown cell, never 0.
#pragma once

#include "../../units.hpp"
#include "../tables.hpp"

#include <fmt/core.h>

namespace gputap::command {

// Whether a counter's value is from 0 to 1, and so shown as a percentage. Some sources, NVML among
// them, state no maximum for how busy a unit is.
inline bool is_share(const counter_info& counter) {
  return counter.kind != counter_kind::total && counter.unit.empty() &&
         (counter.maximum == 1 || counter.name.ends_with("busy"));
}

inline table::column text_column(std::string title) {
  return {std::move(title), table::align::left};
}

inline table_cell unknown_cell() { return {.text = unknown_text, .is_unknown = true}; }

inline table_cell text_cell(std::string_view text) { return {std::string{text}}; }

// `text` is `number` as units.hpp formats it.
inline table_cell figure_cell(std::string text, std::optional<double> number) {
  if (!number || !std::isfinite(*number)) return unknown_cell();
  return {std::move(text), number};
}

inline table_cell count_cell(std::uint64_t count) {
  return {format_count(count), static_cast<double>(count)};
}

// A pid or the like, which is written without separators.
template <class Number>
table_cell id_cell(const std::optional<Number>& id) {
  return id ? table_cell{std::to_string(*id), static_cast<double>(*id)} : unknown_cell();
}

inline table_cell quantity_cell(std::optional<double> value, std::string_view unit = {}) {
  return figure_cell(format_quantity(value, unit), value);
}

inline table_cell time_cell(std::optional<std::uint64_t> ns) {
  return ns ? quantity_cell(static_cast<double>(*ns), "ns") : unknown_cell();
}

inline table_cell estimate_if(bool condition, table_cell cell) {
  cell.is_estimate = condition && !cell.is_unknown;
  return cell;
}

inline table_cell lower_bound_if(bool condition, table_cell cell) {
  cell.is_lower_bound = condition && !cell.is_unknown;
  return cell;
}

// What may be both too low and too high is no bound.
inline table_cell upper_bound_if(bool condition, table_cell cell) {
  if (condition && cell.is_lower_bound) return unknown_cell();
  cell.is_upper_bound = condition && !cell.is_unknown;
  return cell;
}

// The statistics of some durations. A table shows them all, or picks a few.
class spread_cells {
 public:
  explicit spread_cells(const std::optional<duration_spread>& times, bool is_estimate = false,
                        bool is_upper_bound = false)
      : times_{times}, is_estimate_{is_estimate}, is_upper_bound_{is_upper_bound} {}

  table_cell mean() const { return cell(&duration_spread::mean_ns); }
  table_cell p50() const { return cell(&duration_spread::p50_ns); }
  table_cell p99() const { return cell(&duration_spread::p99_ns); }
  table_cell max() const { return cell(&duration_spread::max_ns); }

  // These add all of them, after a table's own columns and after a row's own cells.
  static std::vector<table::column> titles_after(std::vector<table::column> columns) {
    columns.insert(columns.end(), {{"mean"}, {"min"}, {"p50"}, {"p90"}, {"p99"}, {"max"}});
    return columns;
  }
  table_row after(std::vector<table_cell> cells) const {
    cells.insert(cells.end(), {mean(), cell(&duration_spread::min_ns), p50(),
                               cell(&duration_spread::p90_ns), p99(), max()});
    return {std::move(cells)};
  }

 private:
  template <class Number>
  table_cell cell(Number duration_spread::* field) const {
    if (!times_) return unknown_cell();
    const auto ns = static_cast<double>((*times_).*field);
    return upper_bound_if(is_upper_bound_, estimate_if(is_estimate_, quantity_cell(ns, "ns")));
  }

  std::optional<duration_spread> times_;
  bool is_estimate_;
  bool is_upper_bound_;
};

}  // namespace gputap::command
