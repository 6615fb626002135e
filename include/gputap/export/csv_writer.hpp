// Encodes the rows of the CSV export, so that text stays text in a spreadsheet and a terminal.
#pragma once

#include <gputap/export/output.hpp>

namespace gputap::inline v2::detail {

// Whether a spreadsheet could take a cell that starts so for a formula, a number or a date.
constexpr bool starts_unlike_text(char32_t first) {
  if (first < 0x80) return first != '_' && ((first | 0x20) < 'a' || (first | 0x20) > 'z');
  // Symbols and spaces, and the small and full-width forms that some spreadsheets fold to ASCII.
  return first < 0xc0 || (first >= 0x2000 && first <= 0x22ff) || first == 0x3000 ||
         (first >= 0xfe50 && first <= 0xff20);
}

// As `printable`, for formats in which a semicolon may part two fields.
inline std::string without_semicolons(std::string_view bytes) {
  std::string text = printable(bytes);
  for (std::size_t at = 0; (at = text.find(';', at)) != std::string::npos;)
    text.replace(at, 1, "\\x3b");
  return text;
}

// Text of any bytes, as a finished cell.
class csv_text {
 public:
  csv_text() = default;
  explicit csv_text(std::string_view bytes) {
    // Where the separator is a semicolon, one would start a new cell despite the quotes.
    const std::string text = without_semicolons(bytes);
    if (text.empty()) return;
    for (const char c : text) cell_.append(c == '"' ? 2 : 1, c);
    const bool guarded = starts_unlike_text(first_code_point(cell_).value);
    cell_ = concat(guarded ? "\"'" : "\"", cell_, "\"");
  }

  const std::string& cell() const noexcept { return cell_; }

 private:
  std::string cell_;
};

// The columns, in order. New ones are only ever appended. What is left empty is an empty cell.
struct csv_row {
  static constexpr std::string_view header =
      "kind,name,thread,tid,depth,frame,begin_ns,duration_ns,self_ns,device,value,unit,quality,"
      "note\n";

  std::string_view kind{};
  const csv_text* name = nullptr;
  const csv_text* thread = nullptr;
  std::optional<std::int32_t> tid{};
  std::optional<std::uint32_t> depth{};
  std::optional<std::uint64_t> frame{};
  std::optional<std::int64_t> begin_ns{};
  std::optional<std::uint64_t> duration_ns{};
  std::optional<std::uint64_t> self_ns{};
  const csv_text* device = nullptr;
  std::optional<double> value{};  // Finite.
  const csv_text* unit = nullptr;
  std::string_view quality{};
  std::string_view note{};  // Any bytes.
};

// Writes the rows of any table. A cell is a plain word, text or an optional number.
class csv_cells {
 public:
  csv_cells(export_output& out, std::string_view header) : out_{out} { out_.bytes() += header; }

  void write(const auto& first, const auto&... others) {
    put(first);
    ((out_.bytes() += ',', put(others)), ...);
    out_.bytes() += '\n';
    out_.end_record();
  }

 private:
  void put(std::string_view word) { out_.bytes() += word; }
  void put(const csv_text& text) { out_.bytes() += text.cell(); }
  void put(const csv_text* text) {
    if (text != nullptr) put(*text);
  }
  template <class Number>
  void put(const std::optional<Number>& number) {
    if (number) append_number(out_.bytes(), *number);
  }

  export_output& out_;
};

class csv_writer {
 public:
  explicit csv_writer(export_output& out) : cells_{out, csv_row::header} {}

  void write(const csv_row& row) {
    cells_.write(row.kind, row.name, row.thread, row.tid, row.depth, row.frame, row.begin_ns,
                 row.duration_ns, row.self_ns, row.device, row.value, row.unit, row.quality,
                 csv_text{row.note});
  }

 private:
  csv_cells cells_;
};

}  // namespace gputap::inline v2::detail
