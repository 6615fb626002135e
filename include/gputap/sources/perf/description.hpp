// `perf_pmu` in the table of sources. Where it is denied, the broker stands in.
#pragma once

#include <gputap/sources/broker/fallback.hpp>
#include <gputap/sources/perf_pmu.hpp>
#include <gputap/sources/table/description.hpp>

namespace gputap::inline v2::detail {

struct perf_description {
  static constexpr source_traits traits{
      .name = "perf_pmu", .turn = claim_turn::syntax, .engine_of = i915_engine_of};

  template <kernel_policy Kernel>
  static std::optional<source_listing> list(const Kernel& kernel) {
    source_listing listing = list_and_try(perf_pmu{kernel});
    if (std::ranges::count(listing.counters, universal::busy, &counter_info::name) == 0) {
      listing.problems.push_back(make_error(std::errc::no_such_device, "find a GPU's PMU",
                                            "there is none; only i915 and xe have one",
                                            "Use another source for the GPU; xe needs Linux 6.15"));
    }
    return listing;
  }

  static void claim(auto& request) {
    const std::vector<counter_info> listed = perf_pmu{request.kernel, request.task.perf}.counters();
    std::vector<std::string> claimed = request.names.claim(listed);
    for (std::string& raw : request.names.claim_unlisted(is_raw_event))
      claimed.push_back(std::move(raw));
    if (claimed.empty()) return;
    const auto open = [&](const selection& names) {
      return select(perf_pmu{request.kernel, request.task.perf}, names);
    };
    request.chosen.add(broker::fall_back(open(claimed), request.may_ask_broker(), [&] {
      return request.open_through_broker(broker::service::pmu, claimed, listed, open)
          .value_or(any_source{});
    }));
  }

  template <kernel_policy Kernel>
  static void add_defaults(any_source& all, default_set set, const Kernel& kernel,
                           const task_options& /*task*/) {
    if (set != default_set::device) return;
    all.add(broker::fall_back(select(perf_pmu{kernel}), broker::may_ask(kernel),
                              [] { return select(broker_source{}); }));
  }

 private:
  // Such as "cpu/event=0xc0/" or "cycles:u".
  static bool is_raw_event(std::string_view name) {
    return name.find('/') != name.rfind('/') || name.find(':') != std::string_view::npos;
  }
};

}  // namespace gputap::inline v2::detail
