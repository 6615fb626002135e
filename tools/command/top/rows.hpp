// The client table's rows: grouped, filtered and sorted.
#pragma once

#include "../monitor/record.hpp"

namespace gputap::command::top {

using monitoring::device_record;
using monitoring::engine_figure;
using monitoring::figure;
using monitoring::record;

// Any other sort key is an engine's name.
inline constexpr std::array<std::string_view, 4> fixed_sort_keys{"pid", "name", "memory", "busy"};

struct table_options {
  std::string sort = "busy";  // Figures from the largest; pids and names from the smallest.
  bool reverse = false;
  std::string filter{};  // Part of a name or a device, in any letter case; or a whole pid.
  bool contexts = false;
  bool active_only = false;

  bool descends() const { return (sort != "pid" && sort != "name") != reverse; }
};

// A process's clients on one device, or one of them.
struct row {
  std::string key{};  // The same from one record to the next.
  std::vector<const gpu_client*> clients{};
  std::optional<std::int32_t> pid{};
  std::string name{};
  figure busy{};                  // The busiest engine's.
  std::vector<figure> engines{};  // In the device's order.
  figure memory_bytes{};
};

// The rows point into `now`. What is unknown sorts last, in either direction.
std::vector<row> rows_of(const record& now, const device_record& device,
                         const table_options& options);

// In the order of the table's columns.
std::vector<std::string> sort_keys(const record& now);

}  // namespace gputap::command::top
