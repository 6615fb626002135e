// Turns a raw source's readings into samples: the bookkeeping that all adapters share.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/core/concepts.hpp>
#include <gputap/core/observer.hpp>

#include <algorithm>

namespace gputap::inline v2::detail {

// The highest level since any earlier snapshot, so that overlapping regions each get their own
// peak. Only steps higher than all later ones are kept.
class peak_history {
 public:
  void add(std::uint64_t sequence, std::uint64_t peak) {
    while (!steps_.empty() && steps_.back().peak <= peak) steps_.pop_back();
    if (steps_.size() == most_steps) {
      known_since_ = steps_[most_steps / 2 - 1].sequence;
      steps_.erase(steps_.begin(), steps_.begin() + most_steps / 2);
    }
    steps_.push_back({sequence, peak});
  }

  // The step that ended at `sequence` had no known peak.
  void forget(std::uint64_t sequence) noexcept {
    steps_.clear();
    known_since_ = sequence;
  }

  std::optional<std::uint64_t> since(std::uint64_t sequence) const {
    const auto first = std::partition_point(steps_.begin(), steps_.end(),
                                            [&](const step& s) { return s.sequence <= sequence; });
    if (sequence < known_since_ || first == steps_.end()) return std::nullopt;
    return first->peak;
  }

 private:
  struct step {
    std::uint64_t sequence;
    std::uint64_t peak;
  };
  static constexpr std::ptrdiff_t most_steps = 4096;

  std::vector<step> steps_;
  std::uint64_t known_since_ = 0;
};

// Appends the error unless it is a repeat. The list is capped, since a source may fail for hours.
[[gnu::cold, gnu::noinline]] inline void note_problem(std::vector<error>& problems,
                                                      const error& problem) {
  constexpr std::size_t most_problems = 64;
  if (problems.size() < most_problems &&
      std::find(problems.begin(), problems.end(), problem) == problems.end()) {
    problems.push_back(problem);
  }
}

class tally {
 public:
  tally() : tally{counter_layout{}} {}
  [[gnu::noinline]] explicit tally(counter_layout layout)
      : layout_{std::make_shared<const counter_layout>(std::move(layout))},
        readings_(layout_->counters.size()),
        states_(layout_->counters.size()) {
    for (std::size_t i = 0; i < states_.size(); ++i) {
      states_[i].kind = layout_->counters[i].kind;
    }
  }

  const std::shared_ptr<const counter_layout>& layout() const noexcept { return layout_; }

  [[gnu::noinline]] std::vector<error> problems() const {
    std::vector<error> all = layout_->skipped;
    all.insert(all.end(), failures_.begin(), failures_.end());
    return all;
  }

  // For the source to fill before `publish`. All are unknown until it does.
  std::span<reading> readings() noexcept { return readings_; }

  void note(const error& failure) { note_problem(failures_, failure); }

  // The next snapshot's number. A caller that fills the samples itself advances it.
  std::uint64_t next_sequence() const noexcept { return sequence_ + 1; }
  void advance_sequence() noexcept { ++sequence_; }

  void publish(std::uint64_t time_ns, std::span<sample> out, std::span<const sample> since) {
    ++sequence_;
    bool lacks_some = false;
    for (std::size_t i = 0; i < states_.size(); ++i) {
      const reading now = std::exchange(readings_[i], {});
      if (now.put_off) [[unlikely]] {
        out[i] = {};
        lacks_some = true;
        continue;
      }
      counter_state& state = states_[i];
      const bool known = now.quality != quality::unknown;
      const bool went_back = known && state.kind == counter_kind::total && now.value < state.value;
      if (known) state.value = now.value;
      if (now.gap || went_back) ++state.gaps;
      if (now.quality == quality::saturated) ++state.saturations;
      if (now.quality == quality::estimated) ++state.estimates;
      out[i] = {.value = state.value,
                .time_ns = time_ns,
                .sequence = sequence_,
                .gaps = state.gaps,
                .saturations = state.saturations,
                .estimates = state.estimates,
                .known = known};
      if (state.kind == counter_kind::gauge) {
        publish_peak(state.peaks, now, out[i], since.empty() ? sequence_ : since[i].sequence);
      }
    }
    if (lacks_some) put_off_ratios(out);
  }

 private:
  struct counter_state {
    std::uint64_t value = 0;
    std::uint32_t gaps = 0;
    std::uint32_t saturations = 0;
    std::uint32_t estimates = 0;
    counter_kind kind = counter_kind::total;
    peak_history peaks;
  };

  // A ratio is read when its inputs are.
  [[gnu::noinline]] void put_off_ratios(std::span<sample> out) const {
    for (std::size_t i = 0; i < states_.size(); ++i) {
      for_each_input(layout_->counters[i], [&](std::uint32_t input) {
        if (input < states_.size() && !was_read(out[input])) out[i] = {};
      });
    }
  }

  void publish_peak(peak_history& peaks, const reading& now, sample& out,
                    std::uint64_t since) const {
    if (!now.peak_known) return peaks.forget(sequence_);
    peaks.add(sequence_, now.peak);
    const std::optional<std::uint64_t> peak = peaks.since(since);
    out.peak = peak.value_or(0);
    out.peak_known = peak.has_value();
  }

  std::shared_ptr<const counter_layout> layout_;
  std::vector<reading> readings_;
  std::vector<counter_state> states_;
  std::vector<error> failures_;
  std::uint64_t sequence_ = 0;
};

class read_budget;

// A raw source with its lease. The adapters derive from it and add `snapshot`.
template <class Source>
class enabled_source {
 public:
  const std::shared_ptr<const counter_layout>& layout() const noexcept { return tally_.layout(); }
  std::vector<error> problems() const { return tally_.problems(); }

  bool observe(const std::weak_ptr<device_observer>& observer) {
    return detail::observe(source_, observer);
  }

  // See any_source::detail_pace.
  bool detail_pace(const std::shared_ptr<read_budget>& budget) {
    constexpr bool has_parts = requires { source_.detail_pace(budget, layout()->counters); };
    if constexpr (has_parts) {
      if (is_enabled()) source_.detail_pace(budget, layout()->counters);
    }
    return has_parts;
  }

  std::uint64_t now_ns() {
    if constexpr (has_clock<Source>) {
      return source_.now_ns();
    } else {
      return monotonic_ns();
    }
  }

 protected:
  explicit enabled_source(Source source) : source_{std::move(source)} {}

  // Takes the lease, and returns what it covers or why there is none.
  counter_layout enable(const selection& wanted) {
    result<lease> granted = source_.enable(wanted);
    if (!granted) return {.skipped = {granted.error()}};
    lease_ = std::move(*granted);
    counter_layout layout{.counters = lease_.counters(), .skipped = lease_.skipped()};
    if constexpr (requires { layout.longest_period_ns = source_.longest_period_ns(); }) {
      layout.longest_period_ns = source_.longest_period_ns();
    }
    return layout;
  }

  bool is_enabled() const noexcept { return !lease_.counters().empty(); }

  Source source_;
  lease lease_;  // After the source, so that it is released first.
  tally tally_;
};

}  // namespace gputap::inline v2::detail
