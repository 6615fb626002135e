// What the profiler sampled: other clients' engine time. Samples are far
// apart, so they speak of the stretch around a frame, never of the frame.
#pragma once

#include <gputap/analysis/frame_table.hpp>
#include <gputap/capture/contents.hpp>

#include <map>
#include <set>
#include <utility>

namespace gputap::inline v2::detail {

struct contention {
  std::uint64_t begin_ns = 0;  // The stretch that all of this is of.
  std::uint64_t end_ns = 0;
  double own_ns = 0;
  double others_ns = 0;        // On the engines that we use.
  double others_extra_ns = 0;  // Beyond their usual share.

  std::string busiest{};
  double busiest_ns = 0;

  std::string client{};  // The one that exceeded its usual share most, or else the busiest.
  double client_ns = 0;
  double client_typical_ns = 0;

  bool is_estimated = false;  // So `own_ns` is too rough to set against timestamps.
};

class sampled_evidence {
 public:
  void add(const usage_interval& interval) {
    std::vector<usage_sample>& series = interval.estimated ? estimates_ : intervals_seen_;
    if (!series.empty() && interval.begin_ns < series.back().end_ns) return;
    usage_sample& mine = series.emplace_back(usage_sample{interval.begin_ns, interval.end_ns});
    for (const client_usage& use : interval.clients) {
      const std::uint32_t engine = number_in(engines_, std::pair{use.device, use.engine});
      const std::string label = use.process.empty() ? "an unnamed client" : use.process;
      const std::uint32_t client = use.own ? own_client : number_in(clients_, label);
      if (use.own) own_engines_.insert(engine);
      // A process that uses a GPU of each kind draws on the one that only estimates.
      if (use.own && interval.estimated && !std::exchange(is_estimated_, true))
        own_devices_.clear();
      if (use.own && interval.estimated == is_estimated_) own_devices_.insert(use.device);
      if (use.pid != 0) by_pid_[use.pid] = label;
      if (use.client_id) by_id_[*use.client_id] = label;
      mine.uses.push_back({client, engine, static_cast<double>(use.busy_ns)});
    }
  }

  void add(const client_event& event) {
    if (event.client.process.empty()) return;
    if (event.client.user_pid) by_pid_[*event.client.user_pid] = event.client.process;
    if (event.client.id) by_id_[*event.client.id] = event.client.process;
  }

  void finish(const frame_table& frames) {
    for (const auto& [label, number] : clients_) {
      if (labels_.size() <= number) labels_.resize(number + 1);
      labels_[number] = label;
    }
    if (is_estimated_) intervals_seen_ = std::move(estimates_);
    std::vector<std::vector<double>> shares(labels_.size());
    std::size_t usual_intervals = 0;
    for (const usage_sample& each : intervals_seen_) {
      // Estimates are mostly read around slow frames, which must not set the standard.
      if (is_estimated_ && frames.longer_within_ns(each.begin_ns, each.end_ns) > 0) continue;
      ++usual_intervals;
      for (const auto& [client, ns] : on_our_engines({&each, 1})) {
        if (client != own_client)
          shares[client].push_back(ns / static_cast<double>(each.end_ns - each.begin_ns));
      }
    }
    for (std::vector<double>& values : shares)
      usual_shares_.push_back(median_of(values, usual_intervals));
  }

  bool has_clients() const noexcept { return !own_engines_.empty(); }
  // The GPUs that the process was seen to draw on.
  const std::set<std::string>& own_devices() const noexcept { return own_devices_; }

  // Over the samples that enclose the stretch, and one more on each side, since drivers account for
  // a job late. Empty if they do not enclose it.
  std::optional<contention> around(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    auto first = std::ranges::upper_bound(intervals_seen_, begin_ns, {}, &usage_sample::end_ns);
    auto last = std::ranges::lower_bound(intervals_seen_, end_ns, {}, &usage_sample::end_ns);
    if (!has_clients() || last == intervals_seen_.end() || first > last ||
        first->begin_ns > begin_ns)
      return std::nullopt;
    const auto has_hole = [](const usage_sample& one, const usage_sample& next) {
      return next.begin_ns - one.end_ns > one.end_ns - one.begin_ns;
    };
    if (last->begin_ns > end_ns || std::adjacent_find(first, last + 1, has_hole) != last + 1)
      return std::nullopt;
    if (first != intervals_seen_.begin() && !has_hole(first[-1], *first)) --first;
    if (last + 1 != intervals_seen_.end() && !has_hole(*last, last[1])) ++last;
    const std::span<const usage_sample> stretch{first, last + 1};
    contention out{
        .begin_ns = first->begin_ns, .end_ns = last->end_ns, .is_estimated = is_estimated_};
    const auto length_ns = static_cast<double>(out.end_ns - out.begin_ns);
    double most = 0;
    for (const auto& [client, ns] : on_our_engines(stretch)) {
      if (client == own_client) {
        out.own_ns = ns;
        continue;
      }
      const double typical_ns = usual_shares_[client] * length_ns;
      out.others_ns += ns;
      out.others_extra_ns += ns - typical_ns;
      if (ns > out.busiest_ns) {
        out.busiest = labels_[client];
        out.busiest_ns = ns;
      }
      if (const double weight = ns - 0.9 * typical_ns; weight > most) {
        most = weight;
        out.client = labels_[client];
        out.client_ns = ns;
        out.client_typical_ns = typical_ns;
      }
    }
    return out;
  }

  // Empty if no client that was seen matches.
  std::string process_of(std::int32_t tid, std::optional<std::uint64_t> client_id) const {
    if (const auto found = client_id ? by_id_.find(*client_id) : by_id_.end();
        found != by_id_.end()) {
      return found->second;
    }
    const auto found = by_pid_.find(tid);
    return found == by_pid_.end() ? "" : found->second;
  }

 private:
  static constexpr std::uint32_t own_client = UINT32_MAX;

  struct use_of_engine {
    std::uint32_t client;
    std::uint32_t engine;
    double ns;
  };

  struct usage_sample {
    std::uint64_t begin_ns = 0;
    std::uint64_t end_ns = 0;
    std::vector<use_of_engine> uses{};
  };

  template <class Key>
  static std::uint32_t number_in(std::map<Key, std::uint32_t>& known, const Key& key) {
    return known.try_emplace(key, static_cast<std::uint32_t>(known.size())).first->second;
  }

  std::map<std::uint32_t, double> on_our_engines(std::span<const usage_sample> stretch) const {
    std::map<std::uint32_t, double> totals;
    for (const usage_sample& each : stretch) {
      for (const use_of_engine& use : each.uses) {
        if (own_engines_.contains(use.engine)) totals[use.client] += use.ns;
      }
    }
    return totals;
  }

  std::vector<usage_sample> intervals_seen_;
  std::vector<usage_sample> estimates_;  // Until `finish` has chosen between the two.
  bool is_estimated_ = false;
  std::map<std::pair<std::string, std::string>, std::uint32_t> engines_;
  std::set<std::uint32_t> own_engines_;
  std::set<std::string> own_devices_;
  std::map<std::string, std::uint32_t> clients_;
  std::vector<std::string> labels_;  // By client, as is the next.
  std::vector<double> usual_shares_;
  std::map<std::int32_t, std::string> by_pid_;
  std::map<std::uint64_t, std::string> by_id_;
};

}  // namespace gputap::inline v2::detail
