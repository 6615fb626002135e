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

// Text of any bytes, as a finished cell.
class csv_text {
 public:
  csv_text() = default;
  explicit csv_text(std::string_view bytes) {
    const std::string text = printable(bytes);
    if (text.empty()) return;
    for (const char c : text) {
      // Where the separator is a semicolon, one would start a new cell despite the quotes.
      cell_ += c == ';' ? "\\x3b" : c == '"' ? "\"\"" : std::string_view{&c, 1};
    }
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

class csv_writer {
 public:
  explicit csv_writer(export_output& out) : out_{out} { out_.bytes() += csv_row::header; }

  void write(const csv_row& row) {
    const csv_text note{row.note};
    out_.bytes() += row.kind;
    cells(row.name, row.thread, row.tid, row.depth, row.frame, row.begin_ns, row.duration_ns,
          row.self_ns, row.device, row.value, row.unit, row.quality, &note);
    out_.bytes() += '\n';
    out_.end_record();
  }

 private:
  void cells(const auto&... values) { ((out_.bytes() += ',', put(values)), ...); }

  void put(std::string_view word) { out_.bytes() += word; }
  void put(const csv_text* text) {
    if (text != nullptr) out_.bytes() += text->cell();
  }
  template <class Number>
  void put(const std::optional<Number>& number) {
    if (number) append_number(out_.bytes(), *number);
  }

  export_output& out_;
};

}  // namespace gputap::inline v2::detail
