// Counters, clients, plots and frames over time, in a bounded number of points that hide no spike.
#pragma once

#include "../findings/findings.hpp"
#include "tables/cells.hpp"

#include <gputap/analysis/intervals.hpp>
#include <gputap/core/measurement.hpp>

#include <map>

namespace gputap::command {

struct track {
  struct point {
    std::uint64_t begin_ns = 0;  // From the start of the capture.
    std::uint64_t end_ns = 0;
    double low = 0;
    double high = 0;
    double mean = 0;  // Over time.
  };

  // Points that begin in one slot of `slot_ns` become one. Time that no point covers is unknown.
  void add(point next, std::uint64_t slot_ns) {
    if (!points.empty()) next.begin_ns = std::max(next.begin_ns, points.back().end_ns);
    if (next.end_ns <= next.begin_ns || !std::isfinite(next.low) || !std::isfinite(next.high))
      return;
    if (points.empty() || points.back().begin_ns / slot_ns != next.begin_ns / slot_ns)
      return points.push_back(next);
    point& last = points.back();
    const double weight = static_cast<double>(next.end_ns - next.begin_ns) /
                          static_cast<double>(next.end_ns - last.begin_ns);
    last = {last.begin_ns, next.end_ns, std::min(last.low, next.low),
            std::max(last.high, next.high), (1 - weight) * last.mean + weight * next.mean};
  }

  std::string name{};
  std::string place{};  // Its device or engine.
  std::string unit{};   // "%" for a share from 0 to 1.
  bool is_rate = false;
  bool is_estimated = false;
  bool is_lower_bound = false;
  bool is_upper_bound = false;
  bool has_mean = true;
  std::vector<point> points{};
};

// The CPU time of each frame's thread, and each frame's GPU time, where any is known.
inline std::vector<track> frame_tracks(const findings& found) {
  constexpr std::size_t most_points = 1 << 14;
  const detail::frame_facts& facts = found.diagnosis.facts();
  const std::uint64_t slot_ns = (found.info.end_ns - found.begin_ns()) / most_points + 1;
  std::vector<track> tracks{{.name = "CPU time", .unit = "ns", .has_mean = false},
                            {.name = "GPU time", .unit = "ns", .has_mean = false}};
  for (std::size_t at = 0; at < facts.frames.size(); ++at) {
    const detail::frame_row row = facts.frames[at];
    const auto add = [&](track& to, std::uint64_t ns) {
      const auto value = static_cast<double>(ns);
      to.add({found.time_into(row.begin_ns), found.time_into(row.end_ns), value, value}, slot_ns);
    };
    if (row.spent.running_ns) add(tracks[0], *row.spent.running_ns);
    if (const std::optional<detail::gpu_union> gpu = facts.gpu.times.unions_of(row.number).all) {
      add(tracks[1], gpu->ns);
      tracks[1].is_upper_bound |= gpu->is_upper_bound;
    }
  }
  tracks[1].is_estimated = found.diagnosis.summary.gpu_frames.estimated != 0;
  std::erase_if(tracks, [](const track& one) { return one.points.empty(); });
  return tracks;
}

class track_gatherer {
 public:
  static constexpr std::size_t most_counters = 64;
  static constexpr std::size_t most_clients = 12;
  static constexpr std::size_t most_plots = 24;

  // A range leaves out what is before `from_ns`.
  explicit track_gatherer(const capture_info& info, std::uint64_t from_ns = 0)
      : info_{info}, begin_ns_{std::max(from_ns, info.begin_ns)}, intervals_{info} {
    for (const bool universal : {true, false}) {
      for (std::uint32_t set = 0; set < info_.counter_sets.size(); ++set) follow(set, universal);
    }
    const std::size_t slots = all_counter_points / std::max<std::size_t>(counters_.size(), 4);
    counter_slot_ns_ = (info_.end_ns - begin_ns_) / slots + 1;
    client_slot_ns_ = (info_.end_ns - begin_ns_) / client_points + 1;
  }

  void add(std::uint32_t set, std::span<const sample> samples) {
    const std::optional<detail::window> interval = intervals_.next(set, samples);
    if (!interval) return;
    for (followed_counter& one : counters_) {
      if (one.set != set) continue;
      const std::uint64_t begin_ns = interval->begin[one.index].time_ns;
      const std::uint64_t end_ns = interval->end[one.index].time_ns;
      if (end_ns <= begin_ns) continue;
      const counter_value part = (*interval)[one.index];
      if (!part.value) continue;
      const double value =
          *part.value * (one.line.is_rate ? 1e9 / static_cast<double>(end_ns - begin_ns) : 1);
      one.line.is_estimated |= part.quality == quality::estimated;
      one.line.is_lower_bound |= part.quality == quality::saturated;
      // A level holds for the interval before its reading, so the very first has none of its own.
      const double first = one.line.points.empty() ? part.begin.value_or(value) : value;
      one.line.add({inside(begin_ns), inside(end_ns), std::min(first, value),
                    std::max({first, value, part.peak.value_or(value)}), value},
                   counter_slot_ns_);
    }
  }

  // A client that an interval leaves out did nothing in it.
  void add(const usage_interval& interval) {
    sees_all_clients &= interval.sees_all;
    for (const client_usage& use : interval.clients) {
      const client_key key{use.own, use.process, use.device, use.engine};
      if (clients_.size() == most_followed_clients && !clients_.contains(key)) {
        has_more_clients = true;
        continue;
      }
      const auto [entry, is_new] = clients_.try_emplace(key);
      if (is_new) entry->second.line = client_track(use, interval.estimated);
      entry->second.now_ns += static_cast<double>(use.busy_ns);
    }
    track::point next{inside(interval.begin_ns), inside(interval.end_ns)};
    idle_[interval.estimated ? 1 : 0].add(next, client_slot_ns_);
    for (auto& [key, client] : clients_) {
      // A machine with two GPUs may have intervals of both kinds, each for its own clients.
      if (client.line.is_estimated != interval.estimated) continue;
      next.low = next.high = next.mean =
          client.now_ns / static_cast<double>(interval.end_ns - interval.begin_ns);
      client.line.add(next, client_slot_ns_);
      client.total_ns += std::exchange(client.now_ns, 0);
    }
  }

  // Threads come in no stated order, so a plot is first gathered by slot.
  void add(const captured_point& plotted) {
    if (!std::isfinite(plotted.value)) return;
    if (plots_.size() == most_plots && !plots_.contains(plotted.name)) return;
    const std::uint64_t ns = inside(plotted.time_ns);
    const track::point first{ns, ns, plotted.value, plotted.value};
    track::point& slot =
        plots_[plotted.name].try_emplace(ns / client_slot_ns_, first).first->second;
    slot = {std::min(slot.begin_ns, ns), 0, std::min(slot.low, plotted.value),
            std::max(slot.high, plotted.value)};
  }

  // A value holds until the next.
  std::vector<track> take_plots() const {
    std::vector<track> out;
    for (const auto& [name, slots] : plots_) {
      track& line = out.emplace_back(track{.name = info_.names[name], .has_mean = false});
      for (const auto& [slot, point] : slots) {
        if (!line.points.empty()) line.points.back().end_ns = point.begin_ns;
        line.points.push_back(point);
        line.points.back().end_ns = std::max(inside(info_.end_ns), point.begin_ns + 1);
      }
    }
    return out;
  }

  // The universal counters come first.
  std::vector<track> take_counters() {
    std::vector<track> out;
    out.reserve(counters_.size());
    for (followed_counter& one : counters_) out.push_back(std::move(one.line));
    return out;
  }

  // The busiest, busiest first.
  std::vector<track> take_clients() {
    std::multimap<double, track*, std::greater<>> by_time;
    for (auto& [key, client] : clients_) by_time.emplace(client.total_ns, &client.line);
    has_more_clients |= by_time.size() > most_clients;
    std::vector<track> out;
    for (const auto& [ns, line] : by_time) {
      if (out.size() < most_clients) out.push_back(std::move(*line));
    }
    return out;
  }

  bool has_more_counters = false;
  bool has_more_clients = false;
  bool sees_all_clients = true;

 private:
  static constexpr std::size_t all_counter_points = 1 << 17;
  static constexpr std::size_t client_points = 1 << 13;
  static constexpr std::size_t most_followed_clients = 256;

  struct followed_counter {
    std::uint32_t set;
    std::size_t index;
    track line;
  };

  using client_key = std::tuple<bool, std::string, std::string, std::string>;
  struct followed_client {
    track line;
    double now_ns = 0;
    double total_ns = 0;
  };

  void follow(std::uint32_t set, bool universal) {
    const std::vector<counter_info>& all = info_.counter_sets[set];
    for (std::size_t i = 0; i < all.size(); ++i) {
      const counter_info& counter = all[i];
      if (!detail::is_shown(all, i) || counter.name.starts_with("gpu.") != universal) continue;
      has_more_counters |= counters_.size() == most_counters;
      if (has_more_counters) return;
      counters_.push_back({set,
                           i,
                           {counter.name, counter.device, is_share(counter) ? "%" : counter.unit,
                            counter.kind == counter_kind::total}});
    }
  }

  track client_track(const client_usage& use, bool is_estimated) const {
    return {.name = (use.process.empty() ? "an unnamed client" : use.process) +
                    (use.own ? " (this process)" : ""),
            .place = use.device.empty() ? use.engine : use.engine + ", " + use.device,
            .unit = "%",
            .is_estimated = is_estimated,
            .points = idle_[is_estimated ? 1 : 0].points};
  }

  std::uint64_t inside(std::uint64_t ns) const {
    return std::max(std::min(ns, info_.end_ns), begin_ns_) - info_.begin_ns;
  }

  const capture_info& info_;
  std::uint64_t begin_ns_;
  detail::interval_tracker intervals_;
  std::vector<followed_counter> counters_;
  std::map<client_key, followed_client> clients_;
  std::map<std::uint32_t, std::map<std::uint64_t, track::point>> plots_;  // By name and slot.
  // What a client's track has been until it first does something: if counted, and if estimated.
  std::array<track, 2> idle_;
  std::uint64_t counter_slot_ns_ = 1;
  std::uint64_t client_slot_ns_ = 1;
};

}  // namespace gputap::command
