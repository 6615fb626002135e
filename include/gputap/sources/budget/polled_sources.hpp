// The sources that the hosted recording's one-shot trace polls. Every poll waits for all of them,
// so one that is slow to read would leave the others too few polls to say anything of a batch.
#pragma once

#include <gputap/discovery.hpp>

namespace gputap::inline v2::detail {

// The longest that a source's read may take: the trace's period, or five for one that was named.
inline constexpr std::uint64_t slowest_default_poll_ns = 100'000;
inline constexpr std::uint64_t slowest_named_poll_ns = 500'000;

struct polled_sources {
  any_source quick{};
  std::vector<error> left_out{};

  // It reads the source a few times.
  void add_if_quick(any_source source, std::uint64_t slowest_ns) {
    const std::optional<std::uint64_t> read_ns = read_time_above(source, slowest_ns);
    if (!read_ns) return quick.add(std::move(source));
    leave_out(source, concat("a read takes ", std::to_string(*read_ns / 1000), " us, and over ",
                             std::to_string(slowest_ns / 1000), " us would leave too few polls"));
  }

  void leave_out(const any_source& source, std::string_view why) {
    constexpr std::size_t most_names = 3;
    const std::vector<counter_info>& counters = source.layout()->counters;
    std::vector<std::string> names;
    for (const counter_info& counter : counters) {
      if (!counter.internal && std::ranges::count(names, counter.name) == 0) {
        names.push_back(counter.name);
      }
    }
    if (names.empty()) return;
    const std::size_t more = names.size() - std::min(names.size(), most_names);
    names.resize(names.size() - more);
    left_out.push_back(make_error(
        std::errc::timed_out,
        concat("poll ", join(names, ", "),
               more == 0 ? "" : " and " + std::to_string(more) + " more", " in the one-shot trace"),
        why, "See the counters of the whole run, which the profiler samples all the same"));
  }

 private:
  // By the majority of five reads, so that neither a cold cache nor a busy machine decides.
  static std::optional<std::uint64_t> read_time_above(any_source& source, std::uint64_t limit_ns) {
    constexpr int majority = 3;
    std::vector<sample> samples(source.layout()->counters.size());
    std::uint64_t least_slow_ns = UINT64_MAX;
    for (int slow = 0, fast = 0; fast < majority && !samples.empty();) {
      const std::uint64_t began_ns = source.now_ns();
      source.snapshot(samples, {});
      const std::uint64_t took_ns = std::max(source.now_ns(), began_ns) - began_ns;
      if (took_ns <= limit_ns) {
        ++fast;
        continue;
      }
      least_slow_ns = std::min(least_slow_ns, took_ns);
      if (++slow == majority) return least_slow_ns;
    }
    return std::nullopt;
  }
};

// What a trace polls unless it is told otherwise. A source that says that it is slow is not tried,
// since it is quick for as long as its GPU sleeps.
template <class Table = full_table, kernel_policy Kernel = linux_kernel>
polled_sources one_shot_sources(const Kernel& kernel = {}) {
  polled_sources all;
  for (const default_set set : {default_set::one_shot, default_set::device}) {
    Table::for_each_by_cost([&]<class Description>(Description /*tag*/) {
      any_source one;
      Description::add_defaults(one, set, kernel, {});
      if (Description::traits.cost == read_cost::high) {
        all.leave_out(one, concat("a read of ", Description::traits.name,
                                  " may take milliseconds, which would leave too few polls"));
      } else if (!one.layout()->counters.empty() || !one.layout()->skipped.empty()) {
        all.add_if_quick(std::move(one), slowest_default_poll_ns);
      }
    });
  }
  return all;
}

}  // namespace gputap::inline v2::detail
