// What the verdicts on a capture's frames come to. Every form of the report tells this.
#pragma once

#include "pass_nesting.hpp"
#include "phases.hpp"
#include "thread_stacks.hpp"

#include <analysis/diagnosis.hpp>

namespace gputap::command {

using detail::frame_cause;
using detail::frame_verdict;

// All the slow frames that have one culprit.
struct problem {
  frame_verdict worst{};
  std::uint64_t frames = 0;
  double lost_ns = 0;                    // Beyond the time of the frames nearby.
  std::vector<std::size_t> positions{};  // Of its frames, in no stated order.
};

// Slow frames of one problem, each close behind the last.
struct slow_streak {
  std::size_t index = 0;  // Of the slowest, as is the verdict.
  frame_verdict verdict{};
  std::uint64_t first = 0;  // Frame numbers.
  std::uint64_t last = 0;
  std::uint64_t frames = 0;
  std::size_t problem = 0;  // Its rank.
};

// Streaks of one problem that come at a fixed period.
struct repeating_hitch {
  frame_verdict worst{};
  std::size_t count = 0;
  double period_ns = 0;
};

struct cause_count {
  frame_cause cause{};
  std::uint64_t slow = 0;
  std::uint64_t other = 0;
};

struct findings {
  findings(const capture_info& of, const detail::diagnosis& from);

  // The slowest streaks, slowest first. Each cause, and each problem that the report lists, has its
  // worst among them, if `count` allows.
  std::vector<slow_streak> worst(std::size_t count) const;

  // Whether the capture ends in what may be a crash, or in a hang that was still going on.
  bool ends_stuck() const;

  // Whether the run had hung when a limit or a signal stopped it. A range does not hide that.
  bool was_frozen() const { return diagnosis.summary.ending == detail::run_ending::kind::frozen; }

  const phase& main_phase() const;  // The longest.
  double slow_above_ns() const;     // In that one.

  // After the start of the capture.
  std::uint64_t time_into(std::uint64_t ns) const { return ns - std::min(ns, info.begin_ns); }

  // Where the range that was asked for begins, or else the capture. `info.end_ns` ends either.
  std::uint64_t begin_ns() const {
    return info.begin_ns + (diagnosis.summary.range ? diagnosis.summary.range->from_ns : 0);
  }

  const capture_info& info;
  const detail::diagnosis& diagnosis;

  std::vector<frame_cause> causes;  // By position. Inconclusive for a frame without a time.
  std::array<cause_count, detail::causes.size()> counts{};
  std::uint64_t slow_frames = 0;
  std::uint64_t other_frames = 0;  // That have a time, and are no pause.
  std::vector<phase> phases;
  std::vector<problem> problems;  // Those that cost most come first.
  std::vector<slow_streak> streaks;
  std::vector<repeating_hitch> repeating;  // The worst first.
};

inline constexpr std::size_t most_worst_frames = 10;
inline constexpr std::size_t most_problems = 6;

// The parts of `frame_detail` that every frame has.
std::vector<detail::evidence> thread_account(const detail::frame_facts& facts, std::size_t index);
std::vector<detail::evidence> gpu_account(const detail::frame_facts& facts, std::size_t index);

// All that is known of one frame, each figure beside its typical value.
struct frame_detail {
  frame_detail(const findings& found, std::size_t position);

  std::size_t index;
  detail::frame_row row;
  std::optional<frame_verdict> verdict;  // Empty if the frame has no time.
  std::vector<detail::evidence> thread;  // These add up to its time.
  std::vector<detail::evidence> gpu;
  std::vector<detail::evidence> scopes;  // Self times on the frame's thread, the longest few.
  std::vector<detail::evidence> passes;
  std::vector<std::optional<std::size_t>> pass_parents;  // Positions in `passes`.
  std::vector<detail::evidence> calls;                   // Into the driver, on any thread.
  std::vector<thread_stack> stacks;                      // The longest first.
};

}  // namespace gputap::command
