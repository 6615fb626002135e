// Follows a slow frame's wait to the thread that it waited for.
#pragma once

#include <analysis/verdict/frame_facts.hpp>

namespace gputap::inline v2::detail {

// "file" for a thread that slept in a read. Empty if it cannot be told.
inline std::string_view activity_of(const thread_shares& thread) {
  if (thread.in(thread_activity::sleep) >= threshold::explains) return "sleep";
  if (thread.in(thread_activity::file) >= threshold::explains) return "file";
  const double in_locks = thread.in(thread_activity::lock) + thread.in(thread_activity::timed_lock);
  return in_locks >= threshold::explains ? "lock" : "";
}

// Fills in what the scope tells. It may be null.
inline culprit culprit_in(const capture_info& info, const scope_share* scope, culprit known = {}) {
  if (scope == nullptr || scope->name == 0) return known;
  known.scope = info.names[scope->name];
  if (scope->role != scope_role::work) known.activity = to_string(scope->role);
  return known;
}

// A thread that was busy, or stuck, while the frame was overdue.
struct suspect {
  thread_shares late{};
  thread_shares usual{};
  frame_cause cause{};

  bool is_always_busy() const noexcept {
    return cause == frame_cause::cpu_bound && usual.busy() >= threshold::thread_full;
  }
};

class other_threads {
 public:
  other_threads(const frame_facts& facts, std::size_t index)
      : facts_{facts}, index_{index}, watched_{facts.threads.in_overtime(index)} {}

  bool were_watched() const noexcept { return !watched_.empty(); }
  thread_shares own() const { return thread_evidence::of(watched_, facts_.tid_of(index_)); }

  // The one whose behaviour changed most. One that is always busy comes last, since it may have
  // nothing to do with frames.
  std::optional<suspect> find(thread_role role) const {
    std::optional<suspect> best;
    double most = 0;
    for (const thread_shares& late : watched_) {
      if (late.tid == facts_.tid_of(index_) || facts_.threads.role(late.tid) != role) continue;
      const std::optional<suspect> one = suspect_of(late);
      if (!one) continue;
      const double change = std::max(std::abs(late.running - one->usual.running), late.starved) +
                            late.in(thread_activity::file);
      const double weight = one->is_always_busy() ? threshold::negligible * late.running : change;
      if (best && weight <= most) continue;
      best = one;
      most = weight;
    }
    return best;
  }

  // A scope of another thread that grew by a good part of `growth_ns`, and ended just before
  // `wait`.
  const scope_share* scope_that_ended(const scope_share& wait, double growth_ns) const {
    const auto slack_ns = static_cast<std::uint64_t>(facts_.usual(index_).time_ns);
    const scope_share* latest = nullptr;
    for (const scope_share& scope : facts_.scopes.beside(index_)) {
      if (scope.longest_end_ns > wait.longest_end_ns ||
          scope.longest_end_ns + slack_ns < wait.longest_end_ns ||
          scope.longest_end_ns == facts_.frames[index_].end_ns || scope.role == scope_role::lock ||
          facts_.scopes.growth_ns(index_, scope) < threshold::explains * growth_ns)
        continue;
      if (latest == nullptr || scope.longest_end_ns > latest->longest_end_ns) latest = &scope;
    }
    return latest;
  }

  // `wait` is the scope in which the frame's own thread waited, or null.
  void blame(const suspect& who, const scope_share* wait, double wait_ns,
             frame_verdict& out) const {
    const scope_share* scope = nullptr;
    double most_ns = threshold::names_scope * wait_ns;
    for (const scope_share& one : facts_.scopes.beside(index_)) {
      const double more_ns = facts_.scopes.growth_ns(index_, one);
      if (tid_of(one) != who.late.tid || is_wait(one.role) || more_ns < most_ns) continue;
      scope = &one;
      most_ns = more_ns;
    }
    const std::string name = facts_.threads.name(who.late.tid);
    out.cause = who.cause;
    cite(scope, {.activity = activity_of(who.late), .thread = name, .tid = who.late.tid}, wait,
         out);
    out.subject = scope != nullptr ? facts_.info.names[scope->name] : name;
    out.add("waiting for thread", wait_ns, std::nullopt, name);
    const auto percent = [](double share) {
      return std::to_string(std::lround(100 * share)) + "%";
    };
    out.add_note(concat("While the frame was overdue, that thread ran for ",
                        percent(who.late.running), " of the time, and waited for a CPU for ",
                        percent(who.late.starved)));
  }

  // For a frame that was not watched, so that nobody knows whether that thread ran or slept.
  void blame_scope(const scope_share& scope, const scope_share* wait, frame_verdict& out) const {
    const captured_thread& thread = facts_.info.threads[scope.thread];
    out.cause = frame_cause::blocked;
    cite(&scope,
         {.thread = thread.name.empty() ? std::to_string(thread.tid) : thread.name,
          .tid = thread.tid},
         wait, out);
    out.subject = facts_.info.names[scope.name];
  }

 private:
  std::int32_t tid_of(const scope_share& scope) const {
    return facts_.info.threads[scope.thread].tid;
  }

  std::optional<suspect> suspect_of(const thread_shares& late) const {
    const thread_shares usual = thread_evidence::of(facts_.threads.usual(index_), late.tid);
    // Time in a wait is waiting, though the thread may spin.
    double waiting_ns = 0;
    for (const scope_share& scope : facts_.scopes.beside(index_)) {
      if (tid_of(scope) == late.tid && (is_wait(scope.role) || scope.role == scope_role::lock))
        waiting_ns += scope.ns;
    }
    if (waiting_ns >= threshold::explains * facts_.frames[index_].time_ns()) return std::nullopt;
    const bool may_end_early =
        facts_.usual(index_).is_steady || facts_.threads.role(late.tid) == thread_role::driver;
    if (late.busy() >= threshold::explains ||
        (may_end_early && late.busy() - usual.busy() >= threshold::least_busy_in_overtime)) {
      const bool is_starved = late.starved - usual.starved > late.running;
      return suspect{late, usual, is_starved ? frame_cause::cpu_starved : frame_cause::cpu_bound};
    }
    // Many threads sleep all the time. One that stops work to do so is another matter.
    const double stuck = usual.busy() >= threshold::works_on_frames
                             ? late.asleep_by_itself()
                             : late.in(thread_activity::file);
    if (stuck < threshold::explains ||
        late.busy() > threshold::explains * usual.busy() + threshold::works_on_frames)
      return std::nullopt;
    return suspect{late, usual, frame_cause::blocked};
  }

  void cite(const scope_share* scope, culprit other, const scope_share* wait,
            frame_verdict& out) const {
    facts_.cite_scope(index_, "scope", scope, out);
    facts_.cite_scope(index_, "waiting in scope", wait, out);
    out.culprit = culprit_in(facts_.info, wait, {.activity = "lock"});
    out.culprit.waited_for =
        std::make_shared<const culprit>(culprit_in(facts_.info, scope, std::move(other)));
  }

  const frame_facts& facts_;
  std::size_t index_;
  std::span<const thread_shares> watched_;
};

}  // namespace gputap::inline v2::detail
