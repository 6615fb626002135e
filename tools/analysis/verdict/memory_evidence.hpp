// When video memory ran short. Many games keep it nearly full at no cost, so being full is never
// enough: something must have changed as the frames became slow.
#pragma once

#include <analysis/verdict/device_levels.hpp>
#include <analysis/verdict/job_evidence.hpp>

namespace gputap::inline v2::detail {

struct memory_shortage {
  double used_bytes = 0;
  double budget_bytes = 0;
  std::optional<double> evicted_bytes{};  // Of the app's own. Empty if the driver does not tell.

  // A sentence with no full stop.
  std::string note() const {
    const auto mib = [](double bytes) { return std::to_string(std::llround(bytes / 0x1p20)); };
    return concat("Video memory held ", mib(used_bytes), " of ", mib(budget_bytes), " MiB, and ",
                  evicted_bytes
                      ? mib(*evicted_bytes) + " MiB of the app's had been evicted"
                      : std::string{"had room in the frames before. Evictions are not known"});
  }
};

class memory_evidence {
 public:
  explicit memory_evidence(const capture_info& info)
      : levels_{info, std::array{universal::video_memory, universal::memory_budget,
                                 universal::evicted_self}} {}

  void add(std::uint32_t set, std::span<const sample> samples) { levels_.add(set, samples); }

  void finish(const frame_table& frames, const std::set<std::string>& own_devices) {
    levels_.finish(own_devices);
    used_ = levels_[universal::video_memory];
    evicted_ = levels_[universal::evicted_self];
    const level_series budget = levels_[universal::memory_budget];
    if (used_.all.empty() || budget.all.empty() || budget.all.back().value <= 0) return;
    budget_bytes_ = budget.all.back().value;
    usual_step_bytes_ = usual_step(frames);
    find_shortages(frames);
  }

  // The shortage that came with the run of longer frames that this one is in, or null.
  const memory_shortage* that_slowed(std::size_t index) const {
    const auto found = std::ranges::lower_bound(runs_, index, {}, &short_run::last);
    return found != runs_.end() && found->first <= index ? &found->shortage : nullptr;
  }

  // Whether memory was full, with some of the app's evicted, since however long before. What was
  // evicted may be unused, so this is no cause.
  std::optional<memory_shortage> standing_at(std::uint64_t time_ns) const {
    const level_sample* const used = used_.before(time_ns);
    const level_sample* const evicted = evicted_.before(time_ns);
    if (budget_bytes_ == 0 || used == nullptr || evicted == nullptr ||
        used->value < threshold::memory_with_room * budget_bytes_ ||
        evicted->value < threshold::least_evicted * budget_bytes_)
      return std::nullopt;
    return memory_shortage{used->value, budget_bytes_, evicted->value};
  }

 private:
  struct short_run {
    std::size_t first;
    std::size_t last;
    memory_shortage shortage;
  };

  // How much the evicted memory changes between samples with no frame the worse for it.
  double usual_step(const frame_table& frames) const {
    const std::vector<double> usual = evicted_.usual(frames);
    std::vector<double> steps;
    for (std::size_t i = 1; i < usual.size(); ++i)
      steps.push_back(std::abs(usual[i] - usual[i - 1]));
    return median_of(std::move(steps));
  }

  // Under vsync some frames of a slowdown are on time, so a run passes over a few.
  void find_shortages(const frame_table& frames) {
    for (std::size_t first = 0; first < frames.size(); ++first) {
      if (!frames.is_longer(first)) continue;
      std::size_t last = first;
      for (std::size_t i = first; i < frames.size() && first_in_flight(i) <= last; ++i) {
        if (frames.is_longer(i)) last = i;
      }
      const std::uint64_t begin_ns = frames.stream.begin_ns(first_in_flight(first));
      const std::uint64_t end_ns = frames[last].end_ns;
      const std::optional<memory_shortage> found =
          evicted_.all.empty() ? filled_up(begin_ns, end_ns) : evicted_more(begin_ns, end_ns);
      if (found) runs_.push_back({first, last, *found});
      first = last;
    }
  }

  // The highest level within the stretch, or in the sample that follows it closely.
  static double peak(const level_series& series, std::uint64_t begin_ns, std::uint64_t end_ns) {
    const level_sample* const next = series.after(end_ns);
    double most = next != nullptr && is_near(end_ns, next->end_ns) ? next->value : 0;
    for (const level_sample& each : series.within(begin_ns, end_ns))
      most = std::max(most, each.value);
    return most;
  }

  static bool is_near(std::uint64_t earlier_ns, std::uint64_t later_ns) {
    return static_cast<double>(later_ns - earlier_ns) <= threshold::farthest_memory_sample_ns;
  }

  std::optional<memory_shortage> evicted_more(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    const level_sample* const before = evicted_.before(begin_ns);
    const double evicted = peak(evicted_, begin_ns, end_ns);
    const double used = peak(used_, begin_ns, end_ns);
    // However long the stretch, evictions at the usual pace do not explain it.
    const auto steps = static_cast<double>(evicted_.within(begin_ns, end_ns).size() + 1);
    const double least =
        steps * usual_step_bytes_ + std::max(threshold::least_evicted * budget_bytes_,
                                             threshold::unusual_eviction * usual_step_bytes_);
    if (before == nullptr || !is_near(before->end_ns, begin_ns) ||
        evicted - before->value < least || used < threshold::memory_with_room * budget_bytes_)
      return std::nullopt;
    return memory_shortage{used, budget_bytes_, evicted};
  }

  // Where evictions are not told, memory must be full while frames are slow, and only then.
  std::optional<memory_shortage> filled_up(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    const auto has_room = [&](const level_sample* one) {
      return one != nullptr && one->value < threshold::memory_with_room * budget_bytes_;
    };
    std::vector<double> levels;
    for (const level_sample& each : used_.within(begin_ns, end_ns)) levels.push_back(each.value);
    const double used = median_of(std::move(levels));
    const level_sample* const next = used_.after(end_ns);
    if (used < threshold::memory_full * budget_bytes_ || !has_room(used_.before(begin_ns)) ||
        (next != nullptr && !has_room(next)))
      return std::nullopt;
    return memory_shortage{used, budget_bytes_};
  }

  device_levels levels_;
  level_series used_;
  level_series evicted_;
  double budget_bytes_ = 0;
  double usual_step_bytes_ = 0;
  std::vector<short_run> runs_;  // In order.
};

}  // namespace gputap::inline v2::detail
