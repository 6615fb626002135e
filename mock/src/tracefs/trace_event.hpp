// A driver's tracepoint: one list of fields makes both its format file and its records.
#pragma once

#include "trace_core.hpp"

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <variant>
#include <vector>

namespace gputap::inline v2::mock::internal {

struct trace_field {
  std::string_view type;  // As C spells it.
  std::string_view name;
};

inline constexpr std::string_view string_field = "__data_loc char[]";

// Where an event fires.
struct trace_origin {
  int cpu = 0;
  int pid = 0;
};

class trace_event {
 public:
  using value = std::variant<std::uint64_t, std::string_view>;

  trace_event() = default;  // Of a kernel without it: it never fires.
  trace_event(trace_core& core, std::string_view system, std::string_view name,
              std::initializer_list<trace_field> fields);

  // One value for each field. Numbers are cut to the field's size.
  void fire(trace_origin origin, std::initializer_list<value> values) const;

 private:
  struct place {
    std::size_t offset, size;
  };

  trace_core* core_ = nullptr;
  std::uint16_t id_ = 0;
  std::vector<place> places_;
  std::size_t fields_end_ = trace_core::common_size;
  std::size_t struct_size_ = 0;
};

}  // namespace gputap::inline v2::mock::internal
