// The table of the app's calls into GL and Vulkan.
#pragma once

#include "cells.hpp"

namespace gputap::command {

inline void driver_calls_table(const table_context& report) {
  const std::vector<detail::driver_call_summary>& all = report.summary.driver_calls;
  if (all.empty()) return;
  report_table out{
      "Driver calls",
      {text_column("function"), text_column("kind"), {"count"}, {"total"}, {"max"}, {"size"}}};
  const bool has_objects =
      std::ranges::any_of(all, [](const auto& calls) { return !calls.longest_object.empty(); });
  if (has_objects) out.columns.push_back(text_column("longest was for"));
  out.set_rows(all, report.limits.rows, [&](const detail::driver_call_summary& calls) {
    // Short calls are known only by their sum.
    const std::uint64_t longest_ns =
        calls.longest_ns.value_or(std::min(calls.total_ns, detail::long_call_ns));
    const table_cell size =
        calls.bytes ? quantity_cell(static_cast<double>(*calls.bytes), "bytes") : unknown_cell();
    table_row row{{text_cell(calls.name), text_cell(to_string(calls.kind)), count_cell(calls.count),
                   time_cell(calls.total_ns),
                   upper_bound_if(!calls.longest_ns && calls.count > 1, time_cell(longest_ns)),
                   lower_bound_if(calls.unknown_bytes != 0, size)}};
    if (has_objects) row.cells.push_back(text_cell(calls.longest_object));
    return row;
  });
  report.draw(out);
}

}  // namespace gputap::command
