// GPU time for each span and pass on each queue, nested as the labels are, and its spread over the
// frames.
#pragma once

#include <analysis/measurements.hpp>
#include <gputap/analysis/frame_gpu_times.hpp>
#include <gputap/analysis/histogram.hpp>

#include <tuple>
#include <unordered_map>

namespace gputap::inline v2::detail {

using failure_counts = std::map<gpu_span_failure, std::uint64_t>;

// A sentence with no full stop, like an error's remedy.
constexpr std::string_view remedy_for(gpu_span_failure failure) {
  using enum gpu_span_failure;
  switch (failure) {
    case not_collected:
      return "Expect it of the last frames; a timer of your own can wait for the GPU and `collect`";
    case never_ran: return "Submit the commands, or leave their scope out";
    case out_of_queries: return "Raise `max_scopes`";
    case disjoint: return "Keep the GPU from sleeping or changing its clock, and record again";
    case wrapped: return "Call `collect` more often";
    case implausible:
      return "Check that the times come from one steady clock, or update the driver";
    case device_lost: return "Make a new timer with the new context or device";
  }
  return "Update gputap, which does not know this cause";
}

struct gpu_pass_summary {
  std::uint32_t name = 0;
  std::uint32_t queue = 0;
  std::uint64_t count = 0;  // Those that have times. The figures are theirs.
  std::uint64_t unknown = 0;
  failure_counts why_unknown{};
  std::uint64_t roughly_placed = 0;
  std::uint64_t upper_bounds = 0;  // Of `count`. With any, each figure is an upper bound.
  bool whole_frame = false;        // These three hold if they do for any of its spans.
  bool is_wrapper = false;
  bool may_hold_idle = false;
  std::optional<std::uint64_t> total_ns{};
  std::optional<duration_spread> times{};

  bool is_found = false;  // By `gputap record`, inside a wrapper. These hold if they do for any.
  bool is_group = false;
  bool is_named_by_app = false;
  std::vector<std::uint32_t> labels{};  // The names of those around it, outermost first.
  std::uint64_t weight_ns = 0;          // Its total, or that of a pass inside it if that is more.
  std::vector<measurement_summary> counters{};
};

// Of the frames of which a span was recorded.
struct gpu_frames_summary {
  std::uint64_t count = 0;  // Those whose GPU time is known. The figures are theirs.
  std::uint64_t unknown = 0;
  std::uint64_t estimated = 0;
  std::uint64_t whole_frame = 0;
  std::uint64_t with_passes = 0;
  // Of `count` and of `with_passes`. With any, each of those figures is an upper bound.
  std::uint64_t upper_bounds = 0;
  std::uint64_t pass_upper_bounds = 0;
  std::optional<std::uint64_t> slowest{};  // Its number.
  bool is_slowest_exact = false;           // Otherwise the GPU may have taken longer over another.
  std::optional<duration_spread> times{};
  std::optional<duration_spread> pass_times{};  // Without the whole-frame spans.
};

inline gpu_frames_summary summarize_gpu_frames(const frame_gpu_times& frames) {
  gpu_frames_summary out;
  duration_histogram times;
  duration_histogram pass_times;
  std::uint64_t longest_ns = 0;
  frames.for_each([&](std::uint64_t number, const frame_gpu_time& time) {
    out.unknown += time.is_unknown ? 1 : 0;
    const auto [all, in_passes, has_whole_frame] = frames.unions_of(number);
    if (!all) return;
    if (out.count++ == 0 || all->ns > longest_ns) {
      longest_ns = all->ns;
      out.slowest = number;
      out.is_slowest_exact = !all->is_upper_bound;
    }
    out.estimated += time.is_estimated ? 1 : 0;
    out.whole_frame += has_whole_frame ? 1 : 0;
    out.upper_bounds += all->is_upper_bound ? 1 : 0;
    times.add(all->ns);
    if (!in_passes) return;
    out.pass_upper_bounds += in_passes->is_upper_bound ? 1 : 0;
    pass_times.add(in_passes->ns);
  });
  out.times = times.spread();
  out.with_passes = pass_times.count();
  out.pass_times = pass_times.spread();
  return out;
}

class gpu_pass_summarizer {
 public:
  explicit gpu_pass_summarizer(const capture_info& info) : info_{info}, counters_{info} {}

  void add(const captured_gpu_span& span) {
    const std::uint32_t at = row_for(span.queue, no_row, span.name);
    rows_[at].row.is_named_by_app |= !span.is_wrapper;
    count(at, span);
  }

  // A label comes before what it holds, so the latest row with its name is the one. It has none yet
  // if it has no time, or if a GPU scope of the app's has taken its place.
  void add(const captured_gpu_pass& pass) {
    std::uint32_t parent = no_row;
    if (pass.parent != 0 && rows_.size() < most_nested_rows) {
      const auto latest = latest_labels_.find(key_of(pass.queue, pass.parent));
      parent = latest != latest_labels_.end() ? latest->second
                                              : row_for(pass.queue, no_row, pass.parent);
      gpu_pass_summary& label = rows_[parent].row;
      label.is_group = label.is_named_by_app = true;
      if (label.labels.size() == deepest) parent = no_row;
    }
    const std::uint32_t at = row_for(pass.queue, parent, pass.name);
    if (pass.is_group) latest_labels_[key_of(pass.queue, pass.name)] = at;
    gpu_pass_summary& row = rows_[at].row;
    row.is_found = true;
    row.is_group |= pass.is_group;
    row.is_named_by_app |= pass.is_named_by_app;
    count(at, pass);
  }

  // In order of queue, then the largest total first. What a label holds follows it, in that order.
  std::vector<gpu_pass_summary> finish() {
    for (measurement_summary& counter : counters_.finish()) {
      gpu_pass_summary& row = rows_[counter.scope].row;
      const std::uint64_t unmeasured = row.count - std::min(row.count, counter.count);
      counter.count += unmeasured;
      counter.unknown += unmeasured;
      counter.scope = row.name;
      row.counters.push_back(counter);
    }
    std::vector<std::vector<std::uint32_t>> inside(rows_.size());
    std::vector<std::uint32_t> outermost;
    for (auto at = static_cast<std::uint32_t>(rows_.size()); at-- != 0;) {
      auto& [row, lengths, parent] = rows_[at];
      row.times = lengths.spread();
      row.weight_ns = std::max(row.weight_ns, row.total_ns.value_or(0));
      (parent == no_row ? outermost : inside[parent]).push_back(at);
      if (parent == no_row) continue;
      rows_[parent].row.weight_ns = std::max(rows_[parent].row.weight_ns, row.weight_ns);
    }
    std::vector<gpu_pass_summary> out;
    out.reserve(rows_.size());
    std::vector<std::uint32_t> pending;
    for (push_in_order(outermost, pending); !pending.empty();) {
      const std::uint32_t at = pending.back();
      pending.pop_back();
      out.push_back(std::move(rows_[at].row));
      push_in_order(inside[at], pending);
    }
    return out;
  }

 private:
  static constexpr std::uint32_t no_row = UINT32_MAX;
  // Beyond these, passes are listed as if no label were around them.
  static constexpr std::size_t most_nested_rows = 65'536;
  static constexpr std::size_t deepest = 64;

  struct tally {
    gpu_pass_summary row;
    duration_histogram lengths{};
    std::uint32_t parent = no_row;  // An earlier row.
  };

  static std::uint64_t key_of(std::uint32_t within, std::uint32_t name) noexcept {
    return std::uint64_t{within} << 32 | name;
  }

  std::uint32_t row_for(std::uint32_t queue, std::uint32_t parent, std::uint32_t name) {
    const auto next = static_cast<std::uint32_t>(rows_.size());
    const auto [entry, is_new] = parent == no_row ? outer_.try_emplace(key_of(queue, name), next)
                                                  : inner_.try_emplace(key_of(parent, name), next);
    if (!is_new) return entry->second;
    gpu_pass_summary row{name, queue};
    if (parent != no_row) {
      row.labels = rows_[parent].row.labels;
      row.labels.push_back(rows_[parent].row.name);
    }
    rows_.push_back({.row = std::move(row), .parent = parent});
    return next;
  }

  void count(std::uint32_t at, const captured_gpu_span& span) {
    gpu_pass_summary& row = rows_[at].row;
    row.whole_frame |= span.whole_frame;
    row.is_wrapper |= span.is_wrapper;
    row.may_hold_idle |= span.may_hold_idle;
    if (span.failure) {
      ++row.unknown;
      ++row.why_unknown[*span.failure];
      return;
    }
    ++row.count;
    row.roughly_placed += span.roughly_placed ? 1 : 0;
    row.upper_bounds += span.may_hold_idle ? 1 : 0;
    row.total_ns = row.total_ns.value_or(0) + (span.end_ns - span.begin_ns);
    rows_[at].lengths.add(span.end_ns - span.begin_ns);
    counters_.add(at, span.values);
  }

  // So that the one to list first is on top.
  void push_in_order(std::vector<std::uint32_t>& siblings,
                     std::vector<std::uint32_t>& stack) const {
    std::ranges::sort(siblings, [&](std::uint32_t first, std::uint32_t second) {
      const gpu_pass_summary& a = rows_[first].row;
      const gpu_pass_summary& b = rows_[second].row;
      return std::tie(info_.names[a.queue], b.weight_ns, b.total_ns, b.is_wrapper,
                      info_.names[a.name]) < std::tie(info_.names[b.queue], a.weight_ns, a.total_ns,
                                                      a.is_wrapper, info_.names[b.name]);
    });
    stack.insert(stack.end(), siblings.rbegin(), siblings.rend());
  }

  const capture_info& info_;
  std::vector<tally> rows_;
  std::unordered_map<std::uint64_t, std::uint32_t> outer_;  // These three give rows.
  std::unordered_map<std::uint64_t, std::uint32_t> inner_;
  std::unordered_map<std::uint64_t, std::uint32_t> latest_labels_;
  measurement_summarizer counters_;  // By row.
};

}  // namespace gputap::inline v2::detail
