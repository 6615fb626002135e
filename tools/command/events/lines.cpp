#include "lines.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace gputap::command {
namespace {

// JSON is all ASCII, so that neither form can steer the terminal that shows it.
std::string quote(line_style style, std::string_view bytes) {
  if (style == line_style::json) {
    return nlohmann::json(bytes).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
  std::string escaped;
  for (const char c : bytes) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return detail::concat("\"", detail::printable(escaped), "\"");
}

std::string number(line_style style, const event_field& field, std::uint64_t value) {
  if (field.is_pointer && style == line_style::text) return fmt::format("{:#x}", value);
  return field.is_signed && !field.is_pointer ? std::to_string(static_cast<std::int64_t>(value))
                                              : std::to_string(value);
}

std::string value_of(line_style style, const event_field& field, const trace_record& record) {
  if (field.is_text) return quote(style, field.text(record));
  const std::span<const std::byte> bytes = field.bytes(record);
  const std::size_t size = field.is_number() ? field.size : std::max(field.element_size, 1U);
  std::string list;
  for (std::size_t at = 0; at + size <= bytes.size(); at += size) {
    if (at != 0) list += ',';
    const bool is_signed = field.is_signed && !field.is_pointer;
    list += number(style, field, detail::load_number(&bytes[at], size, is_signed));
  }
  if (!field.is_number()) return "[" + list + "]";
  if (list.empty()) return style == line_style::json ? "null" : "-";
  return list;
}

std::string text_start(std::uint64_t time_ns, std::int32_t cpu) {
  return fmt::format("{}.{:09} cpu {:<3}", time_ns / 1'000'000'000, time_ns % 1'000'000'000, cpu);
}

}  // namespace

std::string event_line(line_style style, const event_type& type, const trace_record& record) {
  if (style == line_style::text) {
    std::string line = fmt::format("{} tid {:<7} {}", text_start(record.time_ns, record.cpu),
                                   record.tid, detail::printable(type.name));
    for (const event_field& field : type.fields) {
      line +=
          detail::concat(" ", detail::printable(field.name), "=", value_of(style, field, record));
    }
    return line + "\n";
  }
  std::string line = fmt::format(R"({{"time_ns":{},"cpu":{},"tid":{},"event":{},"fields":{{)",
                                 record.time_ns, record.cpu, record.tid, quote(style, type.name));
  for (const event_field& field : type.fields) {
    line += detail::concat(&field == type.fields.data() ? "" : ",", quote(style, field.name), ":",
                           value_of(style, field, record));
  }
  return line + "}}\n";
}

std::string gap_line(line_style style, const trace_gap& lost) {
  const std::string count = std::to_string(lost.count);
  if (style == line_style::text) {
    return fmt::format("{} LOST events: {}\n", text_start(lost.time_ns, lost.cpu),
                       lost.count_known ? count : "an unknown number");
  }
  return fmt::format("{{\"time_ns\":{},\"cpu\":{},\"lost\":{}}}\n", lost.time_ns, lost.cpu,
                     lost.count_known ? count : "null");
}

}  // namespace gputap::command
