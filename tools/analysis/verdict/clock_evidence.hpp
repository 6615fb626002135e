// The GPU's clock, and what held it down. Samples are far apart, so these speak of a stretch of
// frames, never of one.
#pragma once

#include <analysis/verdict/device_levels.hpp>

#include <numeric>

namespace gputap::inline v2::detail {

// What follows "by", for a `clock_reading::throttle` that is known.
inline std::string throttled_by(std::string_view throttle) {
  if (throttle == no_throttle) return "its governor";
  if (throttle == other_throttle) return "another limit";
  if (throttle == counter_of(throttle_reason::heat).word) return "heat";
  return concat("its ", throttle, " limit");
}

inline std::string in_mhz(double hz) { return std::to_string(std::llround(hz / 1e6)); }

struct clock_reading {
  double hz = 0;
  double typical_hz = 0;
  // A reason's word, `other_throttle` or `no_throttle`. Empty if it is not known. A GPU at full
  // load is normally at its power limit, so this explains only a clock that also fell.
  std::string_view throttle{};

  bool is_limited() const noexcept { return !throttle.empty() && throttle != no_throttle; }
};

class clock_evidence {
 public:
  explicit clock_evidence(const capture_info& info) : levels_{info, counter_names()} {}

  void add(std::uint32_t set, std::span<const sample> samples) { levels_.add(set, samples); }

  void finish(const frame_table& frames, const std::set<std::string>& own_devices) {
    levels_.finish(own_devices);
    std::vector<double> clocks = levels_[universal::frequency].usual(frames);
    typical_hz_ = median_of(clocks);
    std::ranges::sort(clocks, std::greater{});
    if (!clocks.empty()) best_hz_ = clocks[clocks.size() / rarely_better];
    for (const throttle_counter& each : throttle_counters) {
      const std::vector<double> usual = levels_[each.name].usual(frames);
      if (usual.empty()) continue;
      usual_shares_[each.reason] =
          std::accumulate(usual.begin(), usual.end(), 0.0) / static_cast<double>(usual.size());
    }
  }

  bool is_known() const noexcept { return typical_hz_ != 0; }

  // The median of the samples that lie wholly within the stretch, if there are several.
  std::optional<clock_reading> within(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    constexpr std::size_t fewest = 3;
    std::vector<double> values = values_of(universal::frequency, begin_ns, end_ns);
    if (!is_known() || values.size() < fewest) return std::nullopt;
    return clock_reading{median_of(std::move(values)), typical_hz_, throttle(begin_ns, end_ns)};
  }

  // A sentence with no full stop, if a limit kept the clock well below the run's best around then.
  // That is how a lasting slowdown shows, in which no frame is slower than those nearby.
  std::optional<std::string> held_down_at(std::uint64_t time_ns) const {
    const std::optional<clock_reading> clock =
        within(time_ns - std::min(time_ns, ns_per_second), time_ns + ns_per_second);
    if (!clock || !clock->is_limited() || clock->hz > threshold::lower_gpu_clock * best_hz_)
      return std::nullopt;
    return concat("The clock was held at ", in_mhz(clock->hz), " MHz by ",
                  throttled_by(clock->throttle), ", and is at ", in_mhz(best_hz_), " at its best");
  }

 private:
  static constexpr std::size_t rarely_better = 20;  // One sample in so many is above `best_hz_`.

  static std::vector<std::string_view> counter_names() {
    std::vector<std::string_view> names{universal::frequency};
    for (const throttle_counter& each : throttle_counters) names.push_back(each.name);
    return names;
  }

  // A bounded number, spread over the stretch.
  std::vector<double> values_of(std::string_view name, std::uint64_t begin_ns,
                                std::uint64_t end_ns) const {
    constexpr std::size_t enough = 64;
    const std::span<const level_sample> samples = levels_[name].within(begin_ns, end_ns);
    std::vector<double> values;
    for (std::size_t i = 0; i < samples.size(); i += 1 + samples.size() / enough)
      values.push_back(samples[i].value);
    return values;
  }

  // Of the limits that held for most of the stretch, that which is most unusual.
  std::string_view throttle(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    by_throttle_reason<std::optional<double>> shares;
    std::string_view found;
    double most = -1;
    for (const throttle_counter& each : throttle_counters) {
      const std::vector<double> values = values_of(each.name, begin_ns, end_ns);
      if (values.empty()) continue;
      const double share =
          std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
      shares[each.reason] = share;
      const double rise = share - usual_shares_[each.reason];
      if (each.reason == throttle_reason::any || share < threshold::explains || rise <= most)
        continue;
      found = each.word;
      most = rise;
    }
    if (!found.empty()) return found;
    if (shares[throttle_reason::any] >= threshold::explains) return other_throttle;
    return shares[throttle_reason::any] == 0.0 ? no_throttle : "";
  }

  device_levels levels_;
  double typical_hz_ = 0;
  double best_hz_ = 0;
  by_throttle_reason<double> usual_shares_;
};

}  // namespace gputap::inline v2::detail
