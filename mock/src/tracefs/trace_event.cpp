#include "trace_event.hpp"

#include <gputap/core/text.hpp>

#include <algorithm>
#include <cstring>
#include <string>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;

std::size_t size_of(std::string_view type) {
  if (type.ends_with('*') || type == "u64" || type == "uint64_t") return 8;
  return type == "u16" ? 2 : 4;
}

bool is_signed(std::string_view type) { return type == "int" || type == "s32"; }

std::string_view conversion_of(std::string_view type) {
  if (type == string_field) return "%s";
  if (type.ends_with('*')) return "%p";
  if (is_signed(type)) return "%d";
  return size_of(type) == 8 ? "%llu" : "%u";
}

std::size_t round_up(std::size_t size, std::size_t step) { return (size + step - 1) / step * step; }

}  // namespace

trace_event::trace_event(trace_core& core, std::string_view system, std::string_view name,
                         std::initializer_list<trace_field> fields)
    : core_{&core} {
  std::string lines;
  std::string pattern;
  std::string arguments;
  std::size_t alignment = 4;
  for (const trace_field& field : fields) {
    const std::size_t size = size_of(field.type);
    const std::size_t offset = round_up(fields_end_, size);
    places_.push_back({offset, size});
    fields_end_ = offset + size;
    alignment = std::max(alignment, size);
    lines += concat("\tfield:", field.type, " ", field.name, ";\toffset:", std::to_string(offset),
                    ";\tsize:", std::to_string(size),
                    ";\tsigned:", is_signed(field.type) ? "1" : "0", ";\n");
    pattern += concat(pattern.empty() ? "" : ", ", field.name, "=", conversion_of(field.type));
    arguments += field.type == string_field ? concat(", __get_str(", field.name, ")")
                                            : concat(", REC->", field.name);
  }
  struct_size_ = round_up(fields_end_, alignment);
  id_ = core.add_event(system, name,
                       concat(lines, "\nprint fmt: \"", pattern, "\"", arguments, "\n"));
}

void trace_event::fire(trace_origin origin, std::initializer_list<value> values) const {
  if (core_ == nullptr || !core_->enabled(id_)) return;
  // Strings follow the last field at once, and the struct's padding follows them.
  std::string record(fields_end_, '\0');
  auto field = places_.begin();
  for (const value& each : values) {
    std::uint64_t bits = 0;
    if (const auto* const text = std::get_if<std::string_view>(&each)) {
      bits = (text->size() + 1) << 16 | record.size();
      record.append(*text).push_back('\0');
    } else {
      bits = std::get<std::uint64_t>(each);
    }
    std::memcpy(&record[field->offset], &bits, field->size);
    ++field;
  }
  record.append(struct_size_ - fields_end_, '\0');
  core_->emit(id_, std::string_view{record}.substr(trace_core::common_size), origin.cpu,
              origin.pid);
}

}  // namespace gputap::inline v2::mock::internal
