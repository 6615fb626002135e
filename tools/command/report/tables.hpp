// The report's tables as data. tables/ builds each once, and the text and the page only draw them.
#pragma once

#include "../layout.hpp"

#include <analysis/summary.hpp>

#include <functional>

namespace gputap::command {

struct table_cell {
  std::string text{};              // May hold any bytes. Whoever draws it escapes them.
  std::optional<double> number{};  // What it sorts by. Without one, it sorts by its text.
  bool is_unknown = false;
  bool is_estimate = false;
  bool is_lower_bound = false;
  bool is_upper_bound = false;
};

// The text as a reader sees it: after ">=" or "<=" for a bound, and after "~" for an estimate.
inline std::string text_with_signs(table_cell cell) {
  if (cell.is_estimate) cell.text.insert(0, 1, '~');
  if (cell.is_lower_bound) cell.text.insert(0, ">=");
  if (cell.is_upper_bound) cell.text.insert(0, "<=");
  return std::move(cell.text);
}

struct table_row {
  std::vector<table_cell> cells{};  // One for each column.
  std::string group{};              // Such as a pass's queue. The rows of a group are adjacent.
  std::vector<std::string_view> within{};  // The names of the rows that it is nested in.
};

// Any part may be missing. Without columns, each row is one cell that holds a paragraph. Without a
// title, the notes continue those of the table before.
struct report_table {
  enum class role {
    section,
    subsection,  // It belongs to the last section.
    remark,      // Its title is a sentence, which stands in for a table that would be empty.
  };

  std::string title{};
  std::vector<table::column> columns{};  // The first names the rows.
  std::string group_title{};             // What the rows' groups are. Empty if they have none.
  std::vector<std::string> notes{};
  report_table::role role = role::section;

  // A row is made when it is drawn, so that a long table is not in memory twice.
  std::size_t row_count = 0;
  std::function<table_row(std::size_t)> row{};
  std::size_t rows_left_out = 0;

  // Gives a row to each of the first `most` items, which must outlive the table, and returns those.
  template <class Item, class ToRow>
  std::span<const Item> set_rows(const std::vector<Item>& items, std::size_t most, ToRow to_row) {
    row_count = std::min(items.size(), most);
    rows_left_out = items.size() - row_count;
    row = [&items, to_row = std::move(to_row)](std::size_t at) { return to_row(items[at]); };
    return std::span{items}.first(row_count);
  }
};

struct table_limits {
  std::size_t rows = 0;
  // For lists within lists, whose lengths multiply: one-shot traces, their batches and counters.
  std::size_t nested_rows = 0;
};

struct table_context {
  const capture_info& info;
  const detail::capture_summary& summary;
  table_limits limits;
  std::function<void(const report_table&)> draw;  // The table is valid only during the call.
};

// Draws each table that the capture has something for, in the report's order.
void draw_report_tables(const table_context& report);

}  // namespace gputap::command
