// Finishes a GPU span with what its counters did.
#pragma once

#include <gputap/capture/ring_records.hpp>
#include <gputap/core/exceptions.hpp>
#include <gputap/gpu_span.hpp>

namespace gputap::inline v2::detail {

// `set` is encoded as in a capture. `list(add)` calls `add(position, counter_value)` for each
// value, if the span is being recorded. Where the values cannot be kept, the times still are.
template <class List>
GPUTAP_DETAIL_LOCAL void finish_measured_span(gpu_span& span, const span_result& outcome,
                                              std::string_view set, List list) noexcept {
  recorder_table* const recorder = span ? active_recorder() : nullptr;
  if (recorder == nullptr || recorder->size <= offsetof(recorder_table, finish_measured_span)) {
    return span.detail_finish_with(outcome);
  }
  std::vector<value_words> values;
  const bool is_listed = ran_without_throwing([&] {
    list([&](std::uint32_t position, const counter_value& value) {
      values.push_back(value_words::encode(position, value));
    });
  });
  // With a null set, the recorder counts the measurement as lost.
  recorder->finish_measured_span(recorder, &this_thread, &span.detail_token(), &outcome,
                                 is_listed ? set.data() : nullptr, set.size(), values.data(),
                                 (is_listed ? values.size() : 1) * sizeof(value_words));
  span = {};
}

}  // namespace gputap::inline v2::detail
