// Lays a capture's sampled counters and plots out on a timeline.
#pragma once

#include <gputap/analysis/intervals.hpp>
#include <gputap/export/labels.hpp>
#include <gputap/export/timeline.hpp>

#include <map>
#include <set>

namespace gputap::inline v2::detail {

// A counter's name, with its device where another counter of its set has the same name.
inline std::string counter_label(std::span<const counter_info> set, std::size_t index) {
  const counter_info& mine = set[index];
  const bool ambiguous = std::any_of(set.begin(), set.end(), [&](const counter_info& other) {
    return !other.internal && other.name == mine.name && other.device != mine.device;
  });
  return trace_text(ambiguous ? concat(mine.name, " (", mine.device, ")") : mine.name);
}

// A viewer holds a value until the next, and has no notion of how good it is. So an unknown value
// is written as such, and a track of slices beside the counter covers whatever is not exact.
template <timeline_writer Writer>
class counter_tracks {
 public:
  counter_tracks(const capture_info& info, Writer& out, std::string prefix = {})
      : info_{info},
        out_{out},
        prefix_{std::move(prefix)},
        shown_{shown_counters(info)},
        intervals_{info} {}

  void plot(const captured_point& point) {
    auto found = plots_.find(info_.names[point.name]);
    if (found == plots_.end()) {
      const std::string& name = info_.names[point.name];
      found = plots_.emplace(name, add_series(trace_text(name), "")).first;
    }
    series& plotted = found->second;
    if (std::isfinite(point.value)) return out_.value(plotted.values, point.time_ns, point.value);
    // Threads come in no common order, so the time of the next point is not known here.
    out_.value(plotted.values, point.time_ns, std::nullopt);
    const name_id name = remark(plotted, non_finite_label(point.value));
    out_.begin(plotted.remarks, point.time_ns, name, {});
    out_.end(plotted.remarks, point.time_ns, name, {});
  }

  void sampled(std::uint32_t set, std::span<const sample> samples) {
    const std::optional<window> interval = intervals_.next(set, samples);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (shown_[set][i] && was_read(samples[i])) step(set, i, interval, samples);
    }
  }

  // One counter's interval, which ends with `samples`. It is empty for the first snapshot.
  void step(std::uint32_t set, std::size_t i, const std::optional<window>& interval,
            std::span<const sample> samples) {
    const std::vector<counter_info>& counters = info_.counter_sets[set];
    const std::uint64_t end_ns = samples[i].time_ns;
    if (counters[i].kind == counter_kind::gauge) {
      const counter_value level = interval.value_or(window{counters, samples, samples})[i];
      show(series_of(set, i), end_ns, level);
    } else if (interval && interval->begin[i].time_ns < end_ns) {
      const std::uint64_t begin_ns = interval->begin[i].time_ns;
      counter_value reading = (*interval)[i];
      if (reading.value && counters[i].kind == counter_kind::total) {
        reading.value = *reading.value * ns_per_second / static_cast<double>(end_ns - begin_ns);
      }
      series& shown = series_of(set, i);
      show(shown, begin_ns, reading);
      shown.covered_until_ns = end_ns;
    }
  }

  // Nothing is known from then on, not even a gauge's level, until there are further steps.
  void interrupt(std::uint64_t time_ns) {
    for (auto& entry : counters_) {
      series& shown = entry.second;
      const std::uint64_t end_ns =
          std::exchange(shown.covered_until_ns, {}).value_or(std::max(time_ns, shown.latest_ns));
      out_.value(shown.values, end_ns, std::nullopt);
      close_remark(shown, end_ns);
    }
  }

  // For values that the caller writes. It gets a name that no counter or plot so far has.
  track_id add_track(const std::string& name, const std::string& unit) {
    return add_series(name, unit).values;
  }

  void finish() {
    for (auto& entry : counters_) {
      series& shown = entry.second;
      if (shown.covered_until_ns) out_.value(shown.values, *shown.covered_until_ns, std::nullopt);
      close_remark(shown, shown.covered_until_ns.value_or(info_.end_ns));
    }
  }

 private:
  struct open_remark {
    name_id name = 0;
    std::uint64_t since_ns = 0;
    gputap::quality quality{};
    std::string_view why;
  };

  struct series {
    std::string label;
    track_id values = 0;
    track_id remarks = 0;  // Added with the first of `remark_names`.
    std::map<std::string_view, name_id> remark_names{};
    std::optional<open_remark> open{};
    std::optional<std::uint64_t> covered_until_ns{};  // A gauge's last level has no end.
    std::uint64_t latest_ns = 0;
  };

  // Viewers merge tracks of the same name, and the unit may be written as part of it.
  series add_series(const std::string& wanted, const std::string& unit) {
    std::string label = wanted;
    const auto with_unit = [&] { return concat(label, " ", unit.empty() ? "value" : unit); };
    for (int copy = 2; taken_.contains(label) || taken_.contains(with_unit()); ++copy) {
      label = concat(wanted, " #", std::to_string(copy));
    }
    taken_.insert({label, with_unit()});
    return {label, out_.add_counter_track(label, unit)};
  }

  series& series_of(std::uint32_t set, std::size_t index) {
    if (const auto found = counters_.find({set, index}); found != counters_.end()) {
      return found->second;
    }
    const counter_info& counter = info_.counter_sets[set][index];
    std::string unit = counter.unit.empty() ? "" : trace_text(counter.unit);
    if (counter.kind == counter_kind::total) unit = concat(unit.empty() ? "count" : unit, "/s");
    series added = add_series(prefix_ + counter_label(info_.counter_sets[set], index), unit);
    return counters_.emplace(std::pair{set, index}, std::move(added)).first->second;
  }

  // The name of a slice on the track beside the series.
  name_id remark(series& about, std::string_view what) {
    if (about.remark_names.empty()) about.remarks = out_.add_slice_track(about.label + " quality");
    const auto [entry, added] = about.remark_names.try_emplace(what);
    if (added) entry->second = out_.add_name(concat(about.label, ": ", what));
    return entry->second;
  }

  void close_remark(series& about, std::uint64_t time_ns) {
    if (!about.open) return;
    out_.end(about.remarks, std::max(time_ns, about.open->since_ns), about.open->name, {});
    about.open.reset();
  }

  void show(series& shown, std::uint64_t time_ns, const counter_value& given) {
    const counter_value reading = finite_or_unknown(given);
    shown.latest_ns = time_ns;
    const bool saturated = reading.quality == quality::saturated;
    out_.value(shown.values, time_ns, saturated ? std::nullopt : reading.value);

    const bool goes_on = shown.open && shown.open->quality == reading.quality &&
                         shown.open->why == reading.why_unknown && !saturated;
    if (goes_on) return;
    close_remark(shown, time_ns);
    if (reading.quality == quality::exact) return;
    std::vector<annotation> notes;
    if (!reading.value) {
      notes.push_back({"why", std::string{reading.why_unknown}});
    } else if (saturated) {
      notes.push_back({"at_least", *reading.value});
    }
    const name_id name = remark(shown, to_string(reading.quality));
    out_.begin(shown.remarks, time_ns, name, notes);
    shown.open = {name, time_ns, reading.quality, reading.why_unknown};
  }

  const capture_info& info_;
  Writer& out_;
  std::string prefix_;  // Of the counters' names.
  std::vector<std::vector<bool>> shown_;
  interval_tracker intervals_;
  std::map<std::string_view, series> plots_;
  std::map<std::pair<std::uint32_t, std::size_t>, series> counters_;
  std::set<std::string> taken_;
};

}  // namespace gputap::inline v2::detail
