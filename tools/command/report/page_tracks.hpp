// Counters and clients over time, in a bounded number of points that hide no spike.
#pragma once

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
  };

  // Points that begin in one slot of `slot_ns` become one. Time that no point covers is unknown.
  void add(point next, std::uint64_t slot_ns) {
    if (!points.empty()) next.begin_ns = std::max(next.begin_ns, points.back().end_ns);
    if (next.end_ns <= next.begin_ns || !std::isfinite(next.low) || !std::isfinite(next.high))
      return;
    if (points.empty() || points.back().begin_ns / slot_ns != next.begin_ns / slot_ns)
      return points.push_back(next);
    point& last = points.back();
    last = {last.begin_ns, next.end_ns, std::min(last.low, next.low),
            std::max(last.high, next.high)};
  }

  std::string name{};
  std::string place{};  // Its device or engine.
  std::string unit{};   // "%" for a share from 0 to 1.
  bool is_rate = false;
  bool is_estimated = false;
  bool is_lower_bound = false;
  std::vector<point> points{};
};

class track_gatherer {
 public:
  static constexpr std::size_t most_counters = 64;
  static constexpr std::size_t most_clients = 12;

  explicit track_gatherer(const capture_info& info) : info_{info}, intervals_{info} {
    for (const bool universal : {true, false}) {
      for (std::uint32_t set = 0; set < info.counter_sets.size(); ++set) follow(set, universal);
    }
    const std::size_t slots = all_counter_points / std::max<std::size_t>(counters_.size(), 4);
    counter_slot_ns_ = (info.end_ns - info.begin_ns) / slots + 1;
    client_slot_ns_ = (info.end_ns - info.begin_ns) / client_points + 1;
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
      one.line.add(
          {inside(begin_ns), inside(end_ns), value, std::max(value, part.peak.value_or(value))},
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
      next.low = next.high =
          client.now_ns / static_cast<double>(interval.end_ns - interval.begin_ns);
      client.line.add(next, client_slot_ns_);
      client.total_ns += std::exchange(client.now_ns, 0);
    }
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
      const bool is_share =
          counter.kind != counter_kind::total && counter.unit.empty() && counter.maximum == 1;
      counters_.push_back({set,
                           i,
                           {counter.name, counter.device, is_share ? "%" : counter.unit,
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
    return std::max(std::min(ns, info_.end_ns), info_.begin_ns) - info_.begin_ns;
  }

  const capture_info& info_;
  detail::interval_tracker intervals_;
  std::vector<followed_counter> counters_;
  std::map<client_key, followed_client> clients_;
  // What a client's track has been until it first does something: if counted, and if estimated.
  std::array<track, 2> idle_;
  std::uint64_t counter_slot_ns_ = 1;
  std::uint64_t client_slot_ns_ = 1;
};

}  // namespace gputap::command
