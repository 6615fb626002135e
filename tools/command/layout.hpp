// Tables and paragraphs for a terminal. Any bytes may be given: control codes and broken UTF-8
// come out as \xNN.
#pragma once

#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::command {

inline constexpr std::size_t page_width = 100;  // The longest line, in cells of a terminal.

// How many cells of a terminal printable UTF-8 takes.
std::size_t display_width(std::string_view text);

// Breaks lines at spaces where it can. Lines after the first are indented by `hanging` more.
void print_paragraph(std::ostream& out, std::string_view text, std::size_t indent = 0,
                     std::size_t hanging = 0, std::size_t width = page_width);

// The first column holds names. One that does not fit gets a line to itself, above its figures.
class table {
 public:
  enum class align { left, right };
  struct column {
    std::string title;
    table::align align = align::right;
  };

  // With `whole_names` false, a name is cut at `page_width`.
  table(std::string title, const std::vector<column>& columns, bool whole_names);

  void add_row(std::vector<std::string> cells);
  void add_heading(std::string_view text);  // The rows after it are indented under it.
  void print(std::ostream& out) const;

 private:
  std::vector<std::size_t> column_widths() const;

  std::vector<align> aligns_{align::left};
  std::vector<std::vector<std::string>> rows_;  // The titles first. A heading has one cell.
  bool whole_names_;
  bool under_heading_ = false;
};

}  // namespace gputap::command
