// Which slices of a frame's timeline its verdict blames. A name is not enough to tell: the frames
// around it have passes of the same name, and other threads may have such a scope.
#pragma once

#include "page_timelines.hpp"

namespace gputap::command {

struct blamed_pass {
  std::size_t issuer = 0;      // The position of a frame, which may be before the slow one.
  std::uint64_t begin_ns = 0;  // Of the longest that has the name.
};

// The verdict's evidence has the pass's time, which tells whose it was.
inline std::optional<blamed_pass> find_blamed_pass(const detail::frame_facts& facts,
                                                   std::size_t index,
                                                   const frame_verdict& verdict) {
  const auto cited = std::ranges::find_if(verdict.evidence, [&](const detail::evidence& one) {
    return one.what == "pass" && one.name == verdict.culprit.pass;
  });
  if (cited == verdict.evidence.end()) return std::nullopt;
  for (std::size_t at = index + 1; at-- > detail::first_in_flight(index);) {
    for (const detail::pass_share& pass : facts.passes.in(at)) {
      if (pass.ns == cited->ns && facts.info.names[pass.name] == cited->name)
        return blamed_pass{at, pass.begin_ns};
    }
  }
  return std::nullopt;
}

inline std::set<const timeline_slice*> blamed_slices(const timeline_gatherer& gathered,
                                                     const frame_detail& frame,
                                                     const std::optional<blamed_pass>& pass) {
  std::set<const timeline_slice*> blamed;
  if (!frame.verdict || !frame.row.is_slow) return blamed;
  const std::span<const timeline_slice> slices = gathered.in(frame.index);
  // Of those with that name that fit, any that took over half as much of the frame as the longest.
  // Samples are pieces of one stretch of work, so each of them counts.
  const auto add = [&](std::string_view name, auto fits) {
    const auto part_ns = [&](const timeline_slice& one) {
      if (name.empty() || one.name != name || !fits(one)) return 0.0;
      return detail::overlap_ns(one.begin_ns, one.end_ns, frame.row.begin_ns, frame.row.end_ns);
    };
    double most_ns = 0;
    for (const timeline_slice& one : slices) most_ns = std::max(most_ns, part_ns(one));
    for (const timeline_slice& one : slices) {
      const bool is_sample = gathered.lanes[one.lane].kind == lane_kind::samples;
      if (part_ns(one) > (is_sample ? 0 : most_ns / 2)) blamed.insert(&one);
    }
  };

  const detail::culprit& culprit = frame.verdict->culprit;
  const auto longest = std::ranges::find_if(slices, [&](const timeline_slice& one) {
    return pass && one.kind == slice_kind::gpu_span && one.begin_ns == pass->begin_ns &&
           one.name == culprit.pass;
  });
  add(culprit.pass, [&](const timeline_slice& one) {
    return one.kind == slice_kind::gpu_span &&
           (!pass || (longest != slices.end() && one.frame == longest->frame));
  });
  if (frame.verdict->cause == frame_cause::other_client) {
    add(frame.verdict->subject,
        [](const timeline_slice& one) { return one.kind == slice_kind::other_job; });
  }
  for (const detail::culprit* at = &culprit; at != nullptr; at = at->waited_for.get()) {
    const auto on = [&](lane_kind kind) {
      return [&, kind](const timeline_slice& one) {
        return gathered.lanes[one.lane].kind == kind && gathered.lanes[one.lane].tid == at->tid;
      };
    };
    add(at->scope, on(lane_kind::thread));
    if (at->detail == nullptr) continue;
    add(at->detail->call, on(lane_kind::thread));
    if (const detail::stack_frame* const own = at->detail->own_frame())
      add(own->function, on(lane_kind::samples));
  }
  return blamed;
}

}  // namespace gputap::command
