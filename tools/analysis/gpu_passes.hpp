// GPU time for each name of span on each queue, and its spread over the frames.
#pragma once

#include <analysis/frame_gpu_times.hpp>
#include <analysis/histogram.hpp>

#include <tuple>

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
  void add(const captured_gpu_span& span) {
    auto& [row, lengths] = passes_[{span.queue, span.name}];
    row.name = span.name;
    row.queue = span.queue;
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
    lengths.add(span.end_ns - span.begin_ns);
  }

  // In order of queue, then the largest total first.
  std::vector<gpu_pass_summary> finish(const capture_info& info) {
    std::vector<gpu_pass_summary> out;
    out.reserve(passes_.size());
    for (auto& [key, mine] : passes_) out.emplace_back(mine.row).times = mine.lengths.spread();
    std::sort(out.begin(), out.end(), [&](const gpu_pass_summary& a, const gpu_pass_summary& b) {
      return std::tie(info.names[a.queue], b.total_ns, info.names[a.name]) <
             std::tie(info.names[b.queue], a.total_ns, info.names[b.name]);
    });
    return out;
  }

 private:
  struct tally {
    gpu_pass_summary row;
    duration_histogram lengths;
  };

  std::map<std::pair<std::uint32_t, std::uint32_t>, tally> passes_;
};

}  // namespace gputap::inline v2::detail
