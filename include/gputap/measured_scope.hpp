// A scope that is also a region, so that the capture shows what the counters did during it.
//
//   gputap::measurement cost;
//   {
//     GPUTAP_MEASURED_SCOPE("upload", sources, cost);
//     upload();
//   }
//
// Like any region it reads its sources at both ends, may block, and fills `cost` whether or not a
// profiler runs. The scope's time includes those reads. With -DGPUTAP_DISABLE it does nothing.
#pragma once

#include <gputap/capture/ring_records.hpp>
#include <gputap/core/counter_encoding.hpp>
#include <gputap/core/exceptions.hpp>
#include <gputap/region.hpp>
#include <gputap/scope.hpp>

namespace gputap::inline v2::detail {

// Made between the scope and the region, so it ends after the region and before the scope.
class measurement_recording {
 public:
  measurement_recording(scope_token scope, const measurement& cost) noexcept
      : scope_{scope}, cost_{cost} {}
  measurement_recording(const measurement_recording&) = delete;
  measurement_recording& operator=(const measurement_recording&) = delete;

  ~measurement_recording() {
    if (scope_.ring == nullptr || ran_without_throwing([&] { record(); })) return;
    recorder_table* const recorder = scope_.ring->recorder;
    recorder->measure(recorder, scope_, nullptr, 0, nullptr, sizeof(value_words));
  }

 private:
  void record() const {
    const std::span<const counter_info> counters = cost_.counters();
    const std::string set = encode_counters(counters);
    std::vector<value_words> values;
    for (std::uint32_t i = 0; i < counters.size(); ++i) {
      if (is_shown(counters, i)) values.push_back(value_words::encode(i, cost_.at(i)));
    }
    recorder_table* const recorder = scope_.ring->recorder;
    recorder->measure(recorder, scope_, set.data(), set.size(), values.data(),
                      values.size() * sizeof(value_words));
  }

  scope_token scope_;
  const measurement& cost_;
};

}  // namespace gputap::inline v2::detail

#ifdef GPUTAP_DISABLE
#define GPUTAP_MEASURED_SCOPE(name, sources, cost) \
  (GPUTAP_DETAIL_MENTION(name), GPUTAP_DETAIL_MENTION(sources), GPUTAP_DETAIL_MENTION(cost))
#else
#define GPUTAP_DETAIL_MEASURED_SCOPE(n, name, sources, cost)                                   \
  GPUTAP_DETAIL_SCOPE(n, name);                                                                \
  ::gputap::measurement& gputap_cost_##n = (cost);                                             \
  const ::gputap::detail::measurement_recording gputap_recording_##n(gputap_scope_##n.token(), \
                                                                     gputap_cost_##n);         \
  const ::gputap::region gputap_region_##n((sources), gputap_cost_##n)
#define GPUTAP_MEASURED_SCOPE(name, sources, cost) \
  GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_MEASURED_SCOPE, name, sources, cost)
#endif
