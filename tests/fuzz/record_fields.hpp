// What a reader of trace records may count on, whatever their layout says.
#pragma once

#include "targets.hpp"

#include <gputap/core/trace_record.hpp>

namespace gputap::fuzz {

inline void read_every_field(std::span<const event_field> fields, const trace_record& record) {
  for (const event_field& field : fields) {
    expect(number_field{field}(record) == field.number(record), "both ways to a number agree");
    const std::span<const std::byte> bytes = field.bytes(record);
    expect(bytes.empty() ||
               (bytes.data() >= record.payload.data() &&
                bytes.data() + bytes.size() <= record.payload.data() + record.payload.size()),
           "a field lies inside its record");
    expect(field.text(record).size() <= bytes.size(), "text lies inside its field");
  }
}

}  // namespace gputap::fuzz
