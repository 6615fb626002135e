// Draws the report's tables on a terminal.
#include "../units.hpp"
#include "render.hpp"
#include "tables.hpp"

#include <fmt/core.h>

namespace gputap::command {
namespace {

void print_note(std::ostream& out, std::string_view text) { print_paragraph(out, text, 2, 2); }

// The title stands in place of the first column's, and each group is a heading above its rows.
void print_in_columns(std::ostream& out, const report_table& from, bool whole_names) {
  table laid_out{from.title, {from.columns.begin() + 1, from.columns.end()}, whole_names};
  std::optional<std::string> group;
  for (std::size_t at = 0; at < from.row_count; ++at) {
    table_row row = from.row(at);
    if (!from.group_title.empty() && group != row.group) {
      laid_out.add_heading(row.group);
      group = std::move(row.group);
    }
    std::vector<std::string> texts;
    texts.reserve(row.cells.size());
    for (table_cell& cell : row.cells) texts.push_back(text_with_signs(std::move(cell)));
    texts[0].insert(0, 2 * row.within.size(), ' ');
    laid_out.add_row(std::move(texts));
  }
  laid_out.print(out);
}

void print_report_table(std::ostream& out, const report_table& from, bool whole_names) {
  if (!from.title.empty()) out << '\n';
  if (from.columns.empty()) {
    print_paragraph(out, from.title);
    for (std::size_t at = 0; at < from.row_count; ++at) print_note(out, from.row(at).cells[0].text);
  } else {
    print_in_columns(out, from, whole_names);
  }
  if (from.rows_left_out != 0) {
    print_note(out,
               fmt::format("... and {} more; --all shows them.", format_count(from.rows_left_out)));
  }
  for (const std::string& note : from.notes) print_note(out, note);
}

}  // namespace

void print_text_report(std::ostream& out, const findings& found, bool all_rows) {
  print_lead(out, found, all_rows);
  const std::size_t most = all_rows ? std::numeric_limits<std::size_t>::max() : most_rows;
  draw_report_tables(
      {found.info, found.diagnosis.summary, {most, most}, [&](const report_table& one) {
         print_report_table(out, one, all_rows);
       }});
}

}  // namespace gputap::command
