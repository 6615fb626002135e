// Writes the report's tables into the page's data, as `Table` in page/data.js describes them.
#include "../findings/wording.hpp"
#include "page.hpp"
#include "tables.hpp"

namespace gputap::command {
namespace {

constexpr table_limits page_table_limits{.rows = 5000, .nested_rows = 50};

json page_cell(const table_cell& cell) {
  std::string text = page_text(text_with_signs(cell));
  if (cell.is_unknown) return json::array({text, nullptr, "unknown"});
  if (!cell.number) return text;
  json figure = json::array({text, *cell.number});
  if (cell.is_lower_bound) figure.push_back("lower bound");
  if (cell.is_upper_bound) figure.push_back("upper bound");
  if (cell.is_estimate) figure.push_back("estimate");
  return figure;
}

json page_column(std::string_view title, const char* kind) {
  return {{"title", page_text(title)}, {"kind", kind}};
}

const char* page_role(const report_table& from) {
  if (from.role == report_table::role::remark) return "remark";
  return from.role == report_table::role::subsection ? "subsection" : "section";
}

// Sorting would part a row from those that it is nested in, so it names the nearest of them.
std::string with_path(const table_row& row) {
  constexpr std::size_t most = 4;
  constexpr std::size_t longest = 40;
  std::string path = row.within.size() > most ? "... > " : "";
  for (const std::string_view name : std::span{row.within}.last(std::min(row.within.size(), most)))
    path += shortened(name, longest) + " > ";
  return path + row.cells[0].text;
}

// The groups become the second column, so that rows can be sorted across them.
json page_table(const report_table& from) {
  const bool has_groups = !from.group_title.empty();
  json columns = json::array();
  for (const table::column& column : from.columns) {
    columns.push_back(
        page_column(column.title, column.align == table::align::left ? "text" : "figure"));
    if (has_groups && columns.size() == 1)
      columns.push_back(page_column(from.group_title, "group"));
  }
  json rows = json::array();
  for (std::size_t at = 0; at < from.row_count; ++at) {
    table_row row = from.row(at);
    if (!row.within.empty()) row.cells[0].text = with_path(row);
    json& cells = rows.emplace_back();
    for (const table_cell& cell : row.cells) {
      cells.push_back(from.columns.empty() ? json(page_sentence(cell.text)) : page_cell(cell));
      if (has_groups && cells.size() == 1) cells.push_back(page_text(row.group));
    }
  }
  json out;
  out["title"] = page_sentence(from.title);
  out["role"] = page_role(from);
  out["columns"] = std::move(columns);
  out["rows"] = std::move(rows);
  out["leftOut"] = from.rows_left_out;
  out["notes"] = json::array();
  for (const std::string& note : from.notes) out["notes"].push_back(page_sentence(note));
  return out;
}

}  // namespace

json page_tables(const findings& found) {
  json tables = json::array();
  draw_report_tables({found.info, found.diagnosis.summary, page_table_limits,
                      [&](const report_table& one) { tables.push_back(page_table(one)); }});
  return tables;
}

}  // namespace gputap::command
