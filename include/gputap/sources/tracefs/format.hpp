// Parses the `format` file of a trace event, and the `header_page` that describes ring pages.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/core/trace_record.hpp>

#include <map>

namespace gputap::inline v2::detail {

inline constexpr std::uint32_t largest_trace_page = 1 << 20;
inline constexpr std::uint32_t common_fields_size = 8;  // u16 id, two bytes of flags, s32 tid.

struct event_format {
  std::uint16_t id = 0;
  std::vector<event_field> fields{};  // Without the common ones.
  std::uint32_t least_size = common_fields_size;
};

struct page_format {
  std::uint32_t commit_offset = 8;
  std::uint32_t commit_size = 8;  // The kernel's `long`.
  std::uint32_t data_offset = 16;
  std::uint32_t size = 4096;
};

// For an array whose length the format does not give. Any other type is taken byte by byte.
inline std::uint32_t size_of_element(std::string_view type) {
  if (type.ends_with("64") || type.ends_with("64_t") || type.ends_with("long long")) return 8;
  if (type.ends_with("32") || type.ends_with("32_t") || type.ends_with("int")) return 4;
  return type.ends_with("16") || type.ends_with("16_t") || type.ends_with("short") ? 2 : 1;
}

// "__data_loc char[] name", "u32 words[3]", "struct dma_fence * fence". The size is already set.
inline bool apply_declaration(std::string_view text, event_field& field) {
  std::optional<std::string_view> length;
  if (text.ends_with(']')) {
    const std::size_t open = text.find('[');
    if (open == std::string_view::npos) return false;
    length = text.substr(open + 1, text.size() - open - 2);
    text = trim(text.substr(0, open));
  }
  const std::size_t split = text.find_last_of(" *]");
  if (split == std::string_view::npos || split + 1 == text.size()) return false;
  field.name = text.substr(split + 1);
  std::string_view type = trim(text.substr(0, split + 1));
  if (type.starts_with("__data_loc ") || type.starts_with("__rel_loc ")) {
    field.storage = take_until(type, ' ') == "__data_loc" ? field_storage::located
                                                          : field_storage::located_relatively;
    if (type.ends_with("[]")) type.remove_suffix(2);
  }
  field.is_pointer = type.ends_with('*');
  const bool located = field.storage != field_storage::in_place;
  if (length || located || field.size == 0) {
    const std::uint32_t count = parse_number<std::uint32_t>(length.value_or("")).value_or(0);
    const bool divides = !located && count != 0 && field.size % count == 0;
    field.element_size = divides ? field.size / count : size_of_element(type);
    if (!std::has_single_bit(field.element_size) || field.element_size > 8) field.element_size = 1;
    field.is_text = type == "char" || type == "const char";
  } else if (!std::has_single_bit(field.size) || field.size > 8) {
    field.element_size = 1;  // A struct.
  }
  return !located || field.size == 4;
}

// "field:int pid;\toffset:4;\tsize:4;\tsigned:1;"
inline std::optional<event_field> parse_field(std::string_view line) {
  take_until(line, ':');
  const std::string_view declaration = trim(take_until(line, ';'));
  std::optional<std::uint32_t> offset;
  std::optional<std::uint32_t> size;
  event_field field;
  while (!line.empty()) {
    std::string_view value = take_until(line, ';');
    const std::string_view key = trim(take_until(value, ':'));
    if (key == "offset") offset = parse_number<std::uint32_t>(value);
    if (key == "size") size = parse_number<std::uint32_t>(value);
    if (key == "signed") field.is_signed = trim(value) == "1";
  }
  if (!offset || !size || *offset > largest_trace_page || *size > largest_trace_page) return {};
  field.offset = *offset;
  field.size = *size;
  return apply_declaration(declaration, field) ? std::optional{field} : std::nullopt;
}

inline error malformed_format(std::string_view path, std::string_view cause) {
  return make_error(std::errc::illegal_byte_sequence, concat("parse ", path), cause,
                    "Copy the file from the kernel again; if it is the kernel's own, report it");
}

// Returns every field, and sets `id` if the text has one.
inline result<std::vector<event_field>> parse_fields(std::string_view text, std::string_view path,
                                                     std::optional<std::uint16_t>& id) {
  std::vector<event_field> fields;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(take_until(text, '\n'));
    if (line.starts_with("print fmt:")) break;
    if (line.starts_with("ID:")) id = parse_number<std::uint16_t>(line.substr(3));
    if (!line.starts_with("field:")) continue;
    std::optional<event_field> field = parse_field(line);
    if (!field) {
      return malformed_format(path, concat("line ", std::to_string(number),
                                           " lacks a field's type, name, offset or size"));
    }
    fields.push_back(*std::move(field));
  }
  return fields;
}

inline result<event_format> parse_event_format(std::string_view text, std::string_view path) {
  std::optional<std::uint16_t> id;
  result<std::vector<event_field>> fields = parse_fields(text, path, id);
  if (!fields) return fields.error();
  if (!id) return malformed_format(path, "it has no `ID` from 0 to 65535");
  if (fields->empty()) return malformed_format(path, "it has no fields");
  event_format format{.id = *id};
  std::map<std::string, int> uses_of_name;
  for (event_field& field : *fields) {
    if (field.name.starts_with("common_")) continue;
    format.least_size = std::max(format.least_size, field.offset + field.size);
    // Some vendors' kernels give two fields one name. The later ones are NAME#2, NAME#3...
    if (const int uses = ++uses_of_name[field.name]; uses > 1)
      field.name += "#" + std::to_string(uses);
    format.fields.push_back(std::move(field));
  }
  return format;
}

inline result<page_format> parse_page_format(std::string_view text, std::string_view path) {
  std::optional<std::uint16_t> no_id;
  result<std::vector<event_field>> fields = parse_fields(text, path, no_id);
  if (!fields) return fields.error();
  const event_type header{.fields = *std::move(fields)};
  const event_field* const commit = header.find("commit");
  const event_field* const data = header.find("data");
  if (commit == nullptr || data == nullptr || (commit->size != 4 && commit->size != 8) ||
      commit->offset < 8 || commit->offset + commit->size > data->offset || data->size == 0) {
    return malformed_format(path, "it does not describe a timestamp, a `commit` and `data`");
  }
  return page_format{commit->offset, commit->size, data->offset, data->offset + data->size};
}

}  // namespace gputap::inline v2::detail
