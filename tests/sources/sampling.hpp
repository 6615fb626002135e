// Runs a profiler's sampler on a simulated machine's clock, and keeps what it would have written.
#pragma once

#include <gputap/analysis/counters.hpp>
#include <gputap/mock/machine.hpp>
#include <gputap/record/session/default_sampling.hpp>
#include <gputap/record/session/source_sampler.hpp>

#include "support/support.hpp"

namespace gputap::test {

class [[gnu::visibility("hidden")]] sampling_run {
 public:
  static constexpr std::chrono::milliseconds period{100};

  sampling_run(mock::machine host, any_source sources)
      : host_{std::move(host)},
        sampler_{std::move(sources), detail::sampling::always,
                 static_cast<std::uint64_t>(std::chrono::nanoseconds{period}.count())} {
    info.counter_sets.push_back(sampler_.counters());
    info.begin_ns = host_.now_ns();
    sampler_.start_at(host_.now_ns());
  }

  // Calls `after_each()` once a period.
  template <class Work = void (*)()>
  void go(std::chrono::nanoseconds length, const Work& after_each = [] {}) {
    const std::uint64_t end_ns = host_.now_ns() + static_cast<std::uint64_t>(length.count());
    while (host_.now_ns() < end_ns) {
      if (sampler_.advance(host_.now_ns())) read();
      after_each();
      const std::uint64_t now_ns = host_.now_ns();
      host_.advance(std::chrono::nanoseconds{std::max(sampler_.due_ns(), now_ns) - now_ns});
    }
  }

  void finish() {
    sampler_.read_everything_next();
    read();
  }

  void report_to(const std::weak_ptr<detail::device_observer>& observer) {
    sampler_.report_to(observer);
  }

  std::size_t position_of(std::string_view name, std::string_view device = {}) const {
    const std::vector<counter_info>& all = info.counter_sets[0];
    for (std::size_t i = 0; i < all.size(); ++i) {
      const bool is_its = all[i].name == name && (device.empty() || all[i].device == device);
      if (is_its && detail::is_shown(all, i)) return i;
    }
    FAIL("not sampled: ", std::string{name});
    return 0;
  }

  // How many snapshots have a sample of it.
  std::ptrdiff_t reads_of(std::string_view name, std::string_view device = {}) const {
    const std::size_t at = position_of(name, device);
    return std::ranges::count_if(snapshots, [&](const auto& each) { return was_read(each[at]); });
  }

  // As a report has it.
  detail::counter_summary summary_of(std::string_view name, std::string_view device = {}) const {
    detail::counter_summarizer summarizer{info};
    for (const std::vector<sample>& each : snapshots) summarizer.sampled(0, each);
    const std::vector<detail::counter_summary> all = summarizer.finish();
    return *std::ranges::find(all, &info.counter_sets[0][position_of(name, device)],
                              &detail::counter_summary::counter);
  }

  capture_info info;
  std::vector<std::vector<sample>> snapshots;
  std::vector<error> problems;

 private:
  void read() {
    problems.clear();
    sampler_.read([](const detail::window& /*changes*/, std::uint64_t /*now_ns*/) {},
                  [&](const error& problem) { problems.push_back(problem); });
    const std::span<const sample> samples = sampler_.take_unwritten();
    if (!samples.empty()) snapshots.emplace_back(samples.begin(), samples.end());
    info.end_ns = host_.now_ns();
  }

  mock::machine host_;
  detail::source_sampler sampler_;
};

inline std::shared_ptr<detail::read_budget> usual_budget() {
  return std::make_shared<detail::read_budget>(
      detail::budget_options{.share_of_core = detail::sampling_share_of_core});
}

}  // namespace gputap::test
