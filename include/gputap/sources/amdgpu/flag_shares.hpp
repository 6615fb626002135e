// Turns a stream of polled flags into the share of polls in which each was set.
#pragma once

#include <gputap/core/reduce.hpp>

namespace gputap::inline v2::detail {

// A stream reducer for one event, each of whose one-byte fields is a flag. They lie side by side.
class flag_shares {
 public:
  flag_shares(std::string prefix, selection wanted)
      : prefix_{std::move(prefix)}, wanted_{std::move(wanted)} {}

  static selection events(std::span<const counter_info> /*available*/) { return {}; }

  result<std::vector<counter_info>> bind(std::span<const counter_info> enabled,
                                         std::span<const event_type> types) {
    counter_info polls = enabled[0];
    polls.internal = true;
    polls.resolution = 1;
    std::vector<counter_info> all{polls};
    for (const event_field& field : types[0].fields) {
      if (field.size != 1) continue;
      if (all.size() == 1) first_flag_ = field.offset;
      all.push_back(polls);
      all.back().name = concat(prefix_, field.name, "-polls");
      all.back().counting = counter_class::timer_sampled;
    }
    counts_.assign(all.size(), 0);
    for (std::uint32_t flag = 1; flag < counts_.size(); ++flag)
      all.push_back(share_of(all[flag], flag));

    std::vector<error> unknown;
    const std::vector<bool> asked =
        match_selection(all, wanted_.empty() ? selection{"*"} : wanted_, unknown);
    if (!unknown.empty()) return unknown.front();
    picked_counters picked = pick_counters(all, asked);
    origins_ = std::move(picked.origins);
    return std::move(picked.counters);
  }

  void record(const trace_record& event) noexcept {
    if (event.payload.size() < first_flag_ + counts_.size() - 1) return;
    ++counts_[0];
    for (std::size_t i = 1; i < counts_.size(); ++i) {
      counts_[i] += event.payload[first_flag_ + i - 1] == std::byte{} ? 0U : 1U;
    }
  }

  void gap(const trace_gap& /*lost*/) noexcept {}  // A missed poll is in neither side of a share.

  void read(std::span<reading> out) const noexcept {
    for (std::size_t i = 0; i < out.size() && origins_[i] < counts_.size(); ++i) {
      out[i] = counts_[origins_[i]];
    }
  }

 private:
  static counter_info share_of(counter_info flag, std::uint32_t position) {
    flag.name.replace(flag.name.rfind('-') + 1, std::string::npos, "busy");
    flag.kind = counter_kind::ratio;
    flag.description = "Share of polls that found the unit busy, from 0 to 1";
    flag.resolution = 0;
    flag.terms = {{{position}, {0}}};
    flag.maximum = 1;
    flag.coarsest = 0.1;
    flag.internal = false;
    return flag;
  }

  std::string prefix_;
  selection wanted_;
  std::size_t first_flag_ = 0;
  std::vector<std::uint64_t> counts_;  // Of polls, then of each flag.
  std::vector<std::size_t> origins_;
};

}  // namespace gputap::inline v2::detail
