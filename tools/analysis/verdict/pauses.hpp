// Tells a frame in which the app had nothing to do, or was stopped, from one in which it was stuck.
#pragma once

#include <analysis/verdict/frame_facts.hpp>

namespace gputap::inline v2::detail {

// Whatever is not known speaks against it.
inline bool was_idle(const frame_facts& facts, std::size_t index) {
  const frame_row row = facts.frames[index];
  const double most_ns = threshold::most_work_in_pause * row.time_ns();
  const std::optional<thread_split> own = facts.split(index, row);
  if (!own || facts.scopes.lost_events(index) ||
      own->working_ns + own->starved_ns + own->gpu_wait_ns > most_ns ||
      facts.gpu.behind_ns(index, row.begin_ns, row.end_ns) > most_ns)
    return false;

  // An app that is hidden waits in its present, and its other threads wait for that one.
  const auto is_stall = [&](const scope_share& scope) {
    return scope.name != 0 && scope.role != scope_role::present && scope.ns > most_ns &&
           row.time_ns() < threshold::pause_in_scope_ns;
  };
  const auto is_working = [&](const thread_shares& thread) {
    const double usual = thread_evidence::of(facts.threads.usual(index), thread.tid).busy();
    const bool never_rests = usual >= threshold::thread_full && own->present_ns > most_ns;
    return thread.in(thread_activity::file) > threshold::explains ||
           (thread.busy() > threshold::explains && !never_rests &&
            thread.tid != facts.tid_of(index));
  };
  return std::ranges::none_of(facts.scopes.in(index), is_stall) &&
         std::ranges::none_of(facts.threads.in_overtime(index), is_working);
}

// Whether the whole process stood still for most of a longer frame's extra time. The stop falls in
// whatever the thread was doing, so its scopes and waits say nothing.
inline bool was_stopped(const frame_facts& facts, std::size_t index, const thread_split& own) {
  const double ns = facts.threads.unwatched_ns(index);
  if (ns == 0) return false;
  const double extra_ns = facts.frames[index].time_ns() - facts.usual(index).time_ns;
  const double seen_ns = own.cpu_ns + own.starved_ns +
                         total_ns(facts.stacks.in(index, facts.tid_of(index), sample_kind::asleep));
  return ns >= threshold::explains * extra_ns && seen_ns < threshold::explains * ns;
}

inline void blame_stop(const frame_facts& facts, std::size_t index, const thread_split& own,
                       frame_verdict& out) {
  out.add("gputap's own thread stood still", facts.threads.unwatched_ns(index));
  out.add("CPU time", own.cpu_ns, facts.usual(index).split.value_or(thread_split{}).cpu_ns);
  out.add_note("The whole process seems to have been stopped, as by Ctrl+Z or a debugger");
  out.give_up(missing_data::no_stop);
}

}  // namespace gputap::inline v2::detail
