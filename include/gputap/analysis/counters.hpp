// What each sampled counter did over the whole run, and from one snapshot to the next.
#pragma once

#include <gputap/analysis/intervals.hpp>
#include <gputap/analysis/value_range.hpp>

namespace gputap::inline v2::detail {

// From one sample of a counter to its next.
struct counter_interval {
  std::optional<double> value{};  // A total's is per second.
  gputap::quality quality = gputap::quality::unknown;
  std::uint64_t end_ns = 0;
  std::uint64_t length_ns = 0;
};

struct counter_summary {
  const counter_info* counter = nullptr;
  counter_value run{};      // A total's growth, a ratio over the run, a gauge's level at the end.
  value_range intervals{};  // A total's are per second. The mean is weighted by time.
  quality interval_quality = quality::unknown;  // The worst of the intervals that are known.
  double known_share = 0;                       // Of the run's time.
  counter_interval latest{};
};

class counter_summarizer {
 public:
  explicit counter_summarizer(const capture_info& info) : info_{info}, tracker_{info} {}

  void sampled(std::uint32_t set, std::span<const sample> samples) {
    sets_.resize(info_.counter_sets.size());
    sampled_set& mine = sets_[set];
    mine.last_ns = std::max(mine.last_ns, time_of(samples));
    const std::optional<window> interval = tracker_.next(set, samples);
    if (!interval) begin(mine, info_.counter_sets[set], samples);
    for (followed& one : mine.shown) {
      if (!was_read(samples[one.index])) continue;
      const std::optional<std::uint64_t> before_ns = std::exchange(one.read_ns, mine.last_ns);
      if (interval && before_ns) {
        add_interval(one, (*interval)[one.index], mine.last_ns - *before_ns);
      }
    }
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (!was_read(mine.first[i])) mine.first[i] = samples[i];
      if (was_read(samples[i])) mine.last[i] = samples[i];
    }
  }

  // In the order that the sources list them. A range leaves out the capture's first `skipped_ns`.
  std::vector<counter_summary> finish(std::uint64_t skipped_ns = 0) const {
    std::vector<counter_summary> out;
    for (std::size_t set = 0; set < sets_.size(); ++set) {
      for (const followed& one : sets_[set].shown) {
        out.push_back(whole_run(sets_[set], info_.counter_sets[set], one, skipped_ns));
      }
    }
    return out;
  }

 private:
  // A dear counter is not in every snapshot, so each has intervals of its own.
  struct followed {
    std::size_t index = 0;
    counter_summary summary{};
    std::optional<std::uint64_t> read_ns{};  // The time of the last snapshot that had it.
    std::uint64_t intervals = 0;
    std::uint64_t previous_ns = 0;  // The length of the last one.
    std::uint64_t span_ns = 0;
    std::uint64_t known_ns = 0;
  };

  struct sampled_set {
    std::vector<followed> shown;
    std::vector<sample> first;  // Of those that were read, as is the next.
    std::vector<sample> last;
    std::uint64_t last_ns = 0;
  };

  static std::uint64_t time_of(std::span<const sample> samples) {
    std::uint64_t latest = 0;
    for (const sample& one : samples) latest = std::max(latest, one.time_ns);
    return latest;
  }

  static void begin(sampled_set& set, std::span<const counter_info> counters,
                    std::span<const sample> samples) {
    set.first.assign(samples.size(), {});
    set.last = set.first;
    for (std::size_t i = 0; i < counters.size(); ++i) {
      if (is_shown(counters, i)) set.shown.push_back({i, {&counters[i]}});
    }
  }

  static void add_interval(followed& one, const counter_value& part, std::uint64_t length_ns) {
    // Stopping cuts the last interval short, and a rate over a sliver of time is mostly chance.
    const bool sliver = one.intervals != 0 && length_ns < one.span_ns / one.intervals / 2;
    ++one.intervals;
    one.span_ns += length_ns;
    const double seconds = static_cast<double>(length_ns) / ns_per_second;
    const counter_kind kind = one.summary.counter->kind;
    value_range& range = one.summary.intervals;
    if (part.begin) range.stretch_to(*part.begin);
    if (part.peak) range.stretch_to(*part.peak);
    // The pace of samples may change for good, so this goes by the interval before alone.
    const bool is_latest =
        length_ns >= std::exchange(one.previous_ns, length_ns) / 2 || kind == counter_kind::gauge;
    if (is_latest) one.summary.latest = {{}, part.quality, one.read_ns.value_or(0), length_ns};
    if (!part.value || (kind == counter_kind::total && length_ns == 0)) return;
    const double value = kind == counter_kind::total ? *part.value / seconds : *part.value;
    if (is_latest) one.summary.latest.value = value;
    if (kind == counter_kind::gauge || !sliver) range.stretch_to(value);
    range.weigh(value, static_cast<double>(length_ns));
    one.known_ns += length_ns;
    quality& worst = one.summary.interval_quality;
    worst = worst == quality::unknown ? part.quality : std::max(worst, part.quality);
  }

  counter_summary whole_run(const sampled_set& set, std::span<const counter_info> counters,
                            const followed& one, std::uint64_t skipped_ns) const {
    counter_summary out = one.summary;
    const counter_kind kind = out.counter->kind;
    std::uint64_t known_ns = one.known_ns;
    out.run = window{counters, set.first, set.last}[one.index];
    if (!one.read_ns) {
      out.run = {.why_unknown = "it is read rarely, and was not read in this stretch"};
    } else if (kind != counter_kind::gauge && one.intervals == 0) {
      out.run = {.why_unknown = "it was read only once"};
    } else if (kind != counter_kind::gauge && out.run.value) {
      known_ns = one.span_ns;  // A failed or coarse reading in between takes nothing from it.
    } else if (kind == counter_kind::ratio && out.intervals.mean()) {
      out.run = {.value = out.intervals.mean(),
                 .quality = std::max(quality::estimated, out.interval_quality)};
    }
    const std::uint64_t run_ns = std::max(info_.end_ns - info_.begin_ns - skipped_ns, one.span_ns);
    if (run_ns != 0) out.known_share = static_cast<double>(known_ns) / static_cast<double>(run_ns);
    return out;
  }

  const capture_info& info_;
  interval_tracker tracker_;
  std::vector<sampled_set> sets_;
};

}  // namespace gputap::inline v2::detail
