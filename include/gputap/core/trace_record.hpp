// The records that a stream delivers, and the layouts that describe them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v1 {

enum class field_storage : std::uint8_t {
  in_place,           // At `offset`; a size of 0 runs to the record's end.
  located,            // A u32 at `offset` holds length << 16 | the position in the record.
  located_relatively  // The same, with the position counted from the end of that u32.
};

struct event_field {
  std::string name{};
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  bool is_signed = false;
  bool is_text = false;
  bool is_pointer = false;
  std::uint32_t element_size = 0;  // Arrays only.
  field_storage storage = field_storage::in_place;
};

struct event_type {
  std::string name{};  // "gpu_mem/gpu_mem_total"
  std::vector<event_field> fields{};

  // Null when the event has no such field. Look fields up once, not for each record.
  const event_field* find(std::string_view field_name) const noexcept {
    for (const event_field& field : fields) {
      if (field.name == field_name) return &field;
    }
    return nullptr;
  }
};

// The payload is valid only during the call that delivers it.
struct trace_record {
  std::uint64_t time_ns = 0;
  std::uint32_t type = 0;  // A position among the enabled events.
  std::int32_t cpu = -1;
  std::int32_t tid = 0;
  std::span<const std::byte> payload{};
};

// Records were lost at some time up to `time_ns`.
struct trace_gap {
  std::uint64_t time_ns = 0;
  std::int32_t cpu = -1;
  std::uint64_t count = 0;
  bool count_known = false;
};

}  // namespace gputap::inline v1
