// Finds what sets the time of a frame that is no slower than most.
#pragma once

#include <gputap/analysis/verdict/frame_facts.hpp>

namespace gputap::inline v1::detail {

class usual_frame_judge {
 public:
  // Whether frames are paced, or wait for the GPU, shows only over many of them.
  explicit usual_frame_judge(const frame_facts& facts) : facts_{facts} {
    const frame_table& frames = facts.frames;
    const double period_ns = frames.median_ns;
    const double spread_ns =
        frames
            .typical([&](std::size_t i) { return std::abs(frames.rows[i].time_ns() - period_ns); })
            .value_or(period_ns);
    for (const double hz :
         {24, 25, 30, 40, 45, 48, 50, 60, 72, 75, 90, 100, 120, 144, 165, 240, 360}) {
      is_display_rate_ |=
          std::abs(period_ns * hz / 1e9 - 1) <= 0.003 && spread_ns <= 0.03 * period_ns;
    }
    is_steady_ =
        frames.examples.size() >= 10 && (is_display_rate_ || spread_ns <= 0.005 * period_ns);
    // Locked to a display, the GPU's work can end at the same moment in each period by chance.
    const bool is_locked = is_display_rate_ && spread_ns <= 0.005 * period_ns;
    waits_end_with_gpu_ = !is_locked && frames.typical([&](std::size_t i) {
      return wait_ends_with_gpu(i) ? 1.0 : 0.0;
    }) > 0.5;
  }

  void judge(std::size_t index, const thread_split& split, frame_verdict& out) const {
    const double time_ns = facts_.frames.rows[index].time_ns();
    const double idle_ns = split.waiting_ns + split.blocked_ns;
    const frame_work* const work = facts_.gpu.work(index);
    const double gpu_ns = work == nullptr ? 0 : work->busy_ns;
    const auto conclude = [&](frame_cause cause, std::string_view what, double ns) {
      out.cause = cause;
      out.evidence.push_back({what, {}, ns});
      if (what != "CPU time") out.evidence.push_back({"CPU time", {}, split.cpu_ns});
      if (work != nullptr && !what.starts_with("GPU time"))
        out.evidence.push_back({work->label(), {}, gpu_ns});
    };
    const auto give_up = [&](std::string_view missing) {
      conclude(frame_cause::inconclusive, "waiting or blocked", idle_ns);
      out.missing = missing;
    };
    const auto blame_gpu = [&] {
      const std::vector<pass_share> passes = facts_.gpu.passes(index);
      if (!passes.empty()) name(out, "pass", passes[0].name, passes[0].ns);
      conclude(frame_cause::gpu_bound, work->label(), gpu_ns);
    };
    const auto blame_thread = [&](frame_cause cause, std::string_view what, double ns) {
      for (const scope_share& scope : facts_.scopes.in(index)) {
        if (facts_.scopes.is_wait(scope.name)) continue;
        if (scope.ns >= ns / 3) name(out, "scope", scope.name, scope.ns);
        break;
      }
      conclude(cause, what, ns);
    };

    if (split.starved_ns >= 0.5 * time_ns)
      return conclude(frame_cause::cpu_starved, "waiting for a CPU", split.starved_ns);
    const bool is_drawn_here =
        facts_.gpu.is_in_software() && work != nullptr && !work->includes_idle;
    if (is_drawn_here && gpu_ns >= 0.5 * time_ns) return blame_gpu();
    if (idle_ns < 0.05 * time_ns)
      return blame_thread(frame_cause::cpu_bound, "CPU time", split.cpu_ns);

    if (work != nullptr) {
      std::string client;
      const double others_ns = others_during(index, *work, client);
      const bool is_full = gpu_ns + others_ns >= 0.92 * time_ns && !work->includes_idle;
      if (is_full || waits_end_with_gpu_) {
        if (others_ns > std::max(gpu_ns, split.cpu_ns)) {
          out.subject = client;
          return conclude(frame_cause::other_client, "other clients", others_ns);
        }
        if (is_full || gpu_ns >= std::max(split.cpu_ns, 0.5 * idle_ns)) return blame_gpu();
        if (split.cpu_ns >= idle_ns)
          return blame_thread(frame_cause::cpu_bound, "CPU time", split.cpu_ns);
        out.evidence.push_back({"unattributed", {}, std::max(0.0, idle_ns - gpu_ns - others_ns)});
        return give_up(facts_.sampled.has_clients() ? lacking::jobs : lacking::clients);
      }
    }
    if (is_steady_ && (facts_.usual_gpu_ns || is_display_rate_)) {
      return conclude(frame_cause::paced, "waiting or blocked", idle_ns);
    }
    if (split.cpu_ns >= (work == nullptr ? 0.85 : 0.5) * time_ns)
      return blame_thread(frame_cause::cpu_bound, "CPU time", split.cpu_ns);
    if (work == nullptr) return give_up(lacking::gpu_times);
    if (split.blocked_ns < 0.5 * time_ns)
      return give_up(work->includes_idle ? lacking::passes : lacking::jobs);
    if (split.waiting_ns == 0) return give_up(lacking::wait_scope);
    if (!facts_.frames.rows[index].spent.run_queue_ns) return give_up(lacking::run_queue);
    blame_thread(frame_cause::blocked, "blocked", split.blocked_ns);
  }

 private:
  void name(frame_verdict& out, std::string_view what, std::uint32_t number, double ns) const {
    out.subject = facts_.info.names[number];
    out.evidence.push_back({what, out.subject, ns});
  }

  bool wait_ends_with_gpu(std::size_t index) const {
    const std::optional<thread_split> split = facts_.split(index);
    return split && std::ranges::any_of(facts_.scopes.in(index), [&](const scope_share& scope) {
             return scope.ns >= 0.5 * (split->waiting_ns + split->blocked_ns) &&
                    facts_.ends_with_gpu_work(index, scope);
           });
  }

  // From jobs, or else the others' share of the samples around, which holds while frames are alike.
  double others_during(std::size_t index, const frame_work& work, std::string& client) const {
    const frame_row& row = facts_.frames.rows[index];
    const std::optional<rivalry> rivals = facts_.sampled.around(row.begin_ns, row.end_ns);
    if (rivals) client = rivals->client;
    if (work.is_from_jobs) return facts_.gpu.others_ns(index);
    if (!rivals) return 0;
    const double share = rivals->others_ns / static_cast<double>(rivals->end_ns - rivals->begin_ns);
    return std::min(share * row.time_ns(), work.held_up_ns());
  }

  const frame_facts& facts_;
  bool is_display_rate_ = false;
  bool is_steady_ = false;
  bool waits_end_with_gpu_ = false;
};

}  // namespace gputap::inline v1::detail
