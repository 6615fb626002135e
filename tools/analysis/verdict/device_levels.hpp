// The samples of some universal counters, for the GPU that the process draws on.
#pragma once

#include <gputap/analysis/frame_table.hpp>
#include <gputap/analysis/intervals.hpp>
#include <gputap/core/universal.hpp>

#include <map>
#include <set>

namespace gputap::inline v2::detail {

// A gauge is read at one moment, and a ratio is over an interval.
struct level_sample {
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  double value = 0;
};

// One counter's known samples, in order of time.
struct level_series {
  std::span<const level_sample> all{};

  // Those that lie wholly within the stretch.
  std::span<const level_sample> within(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    const auto last = std::ranges::upper_bound(all, end_ns, {}, &level_sample::end_ns);
    const std::span earlier{all.begin(), last};
    return {std::ranges::lower_bound(earlier, begin_ns, {}, &level_sample::begin_ns), last};
  }

  // The nearest sample on that side, or null.
  const level_sample* before(std::uint64_t time_ns) const {
    const auto next = std::ranges::lower_bound(all, time_ns, {}, &level_sample::end_ns);
    return next == all.begin() ? nullptr : &next[-1];
  }
  const level_sample* after(std::uint64_t time_ns) const {
    const auto next = std::ranges::upper_bound(all, time_ns, {}, &level_sample::end_ns);
    return next == all.end() ? nullptr : &*next;
  }

  // The values that were read in frames no longer than those nearby.
  std::vector<double> usual(const frame_table& frames) const {
    std::vector<double> values;
    for (const level_sample& each : all) {
      const std::optional<std::size_t> frame = frames.stream.at_time(each.end_ns);
      if (frame && !frames.is_longer(*frame)) values.push_back(each.value);
    }
    return values;
  }
};

class device_levels {
 public:
  device_levels(const capture_info& info, std::span<const std::string_view> names)
      : info_{info}, intervals_{info} {
    for (const std::vector<counter_info>& counters : info.counter_sets) {
      std::vector<std::size_t>& wanted = wanted_.emplace_back();
      for (std::size_t i = 0; i < counters.size(); ++i) {
        if (std::ranges::count(names, counters[i].name) != 0 && is_shown(counters, i))
          wanted.push_back(i);
      }
    }
  }

  void add(std::uint32_t set, std::span<const sample> samples) {
    if (wanted_[set].empty()) return;
    const std::optional<window> interval = intervals_.next(set, samples);
    if (!interval) return;
    const std::vector<counter_info>& counters = info_.counter_sets[set];
    for (const std::size_t i : wanted_[set]) {
      const counter_info& counter = counters[i];
      // A lower bound does not show that a level was low.
      const counter_value seen = (*interval)[i];
      if (!seen.value || seen.quality == quality::saturated) continue;
      if (counter.name == universal::frequency && !(*seen.value > 0)) continue;
      const std::size_t timed =
          counter.terms.empty() || counter.terms[0].numerators.empty()
              ? i
              : std::min<std::size_t>(counter.terms[0].numerators[0], counters.size() - 1);
      const std::uint64_t end_ns = interval->end[timed].time_ns;
      const std::uint64_t begin_ns = timed == i ? end_ns : interval->begin[timed].time_ns;
      samples_[counter.name][counter.device].push_back({begin_ns, end_ns, *seen.value});
    }
  }

  // Among several GPUs, only that which the process is seen to use will do. It may lack a counter.
  void finish(const std::set<std::string>& own_devices) {
    // The machine has several, though it may show only one's counters.
    if (own_devices.empty() && info_.gpus.find(", ") != std::string::npos) samples_.clear();
    for (auto& [name, devices] : samples_) {
      std::erase_if(devices, [&](const auto& each) {
        return !own_devices.empty() && !own_devices.contains(std::string{each.first});
      });
      for (auto& [device, samples] : devices) std::ranges::sort(samples, {}, &level_sample::end_ns);
    }
  }

  // Call it after `finish`. Empty unless exactly one GPU is left that has the counter.
  level_series operator[](std::string_view name) const {
    const auto found = samples_.find(name);
    if (found == samples_.end() || found->second.size() != 1) return {};
    return {found->second.begin()->second};
  }

 private:
  const capture_info& info_;
  interval_tracker intervals_;
  std::vector<std::vector<std::size_t>> wanted_;  // Positions, by set.
  // By name, then by device.
  std::map<std::string_view, std::map<std::string_view, std::vector<level_sample>>> samples_;
};

}  // namespace gputap::inline v2::detail
