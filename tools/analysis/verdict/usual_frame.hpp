// Finds what sets the time of a frame that is no slower than most.
#pragma once

#include <analysis/verdict/frame_facts.hpp>

namespace gputap::inline v2::detail {

class usual_frame_judge {
 public:
  // Whether frames are paced, or wait for the GPU, shows only over many of them.
  explicit usual_frame_judge(const frame_facts& facts) : facts_{facts} {
    // Locked to a display, the GPU's work can end at the same moment in each period by chance.
    waits_end_with_gpu_ = !facts.is_locked && facts.frames.typical([&](std::size_t i) {
      return wait_ends_with_gpu(i) ? 1.0 : 0.0;
    }) > 0.5;
  }

  void judge(std::size_t index, const frame_row& row, const thread_split& split,
             frame_verdict& out) const {
    const double time_ns = row.time_ns();
    const double idle_ns = split.waiting_ns + split.blocked_ns;
    const std::optional<frame_work> work = facts_.gpu.work(index);
    const double gpu_ns = !work ? 0 : work->busy_ns;
    // The figure that decides comes first, and then whichever of CPU and GPU time it is not.
    const auto conclude = [&](frame_cause cause, std::string_view what, double ns) {
      out.cause = cause;
      out.evidence.reserve(4);
      out.evidence.push_back({what, {}, ns});
      if (cause != frame_cause::cpu_bound) out.evidence.push_back({"CPU time", {}, split.cpu_ns});
      if (work && cause != frame_cause::gpu_bound)
        out.evidence.push_back({work->label(), {}, gpu_ns});
    };
    const auto give_up = [&](std::string_view missing) {
      conclude(frame_cause::inconclusive, "waiting or blocked", idle_ns);
      out.missing = missing;
    };
    const auto blame_gpu = [&, label = work.value_or(frame_work{}).label()] {
      if (const std::optional<pass_share> pass = main_pass(index))
        name(out, "pass", pass->name, pass->ns);
      conclude(frame_cause::gpu_bound, label, gpu_ns);
    };
    const auto blame_thread = [&](frame_cause cause, std::string_view what, double ns) {
      for (const scope_share& scope : facts_.scopes.in(index)) {
        if (scope.is_wait) continue;
        if (scope.ns >= std::min(ns, time_ns - split.waiting_ns) / 3)
          name(out, "scope", scope.name, scope.ns);
        break;
      }
      conclude(cause, what, ns);
    };
    const auto blame_cpu = [&] { blame_thread(frame_cause::cpu_bound, "CPU time", split.cpu_ns); };

    if (time_ns == 0) return out.give_up(missing_data::frame_time);
    if (split.starved_ns >= 0.5 * time_ns)
      return conclude(frame_cause::cpu_starved, "waiting for a CPU", split.starved_ns);
    const bool knows_busy = work && !work->includes_idle;
    if (knows_busy && facts_.gpu.is_in_software() && gpu_ns >= 0.5 * time_ns) return blame_gpu();
    if (idle_ns < 0.05 * time_ns) return blame_cpu();
    const bool thread_dominates = split.working_ns >= (knows_busy ? 0.5 : 0.85) * time_ns;

    if (work) {
      std::string client;
      const double others_ns = others_during(index, row, *work, client);
      const bool is_full = gpu_ns + others_ns >= 0.92 * time_ns && knows_busy;
      if (is_full || waits_end_with_gpu_) {
        if (others_ns > std::max(gpu_ns, split.working_ns)) {
          out.subject = client;
          return conclude(frame_cause::other_client, "other clients", others_ns);
        }
        // A whole-frame span is as long as the thread's work, so only the wait speaks for the GPU.
        if (!knows_busy && split.working_ns > idle_ns)
          return thread_dominates ? blame_cpu() : give_up(missing_data::passes);
        if (is_full || gpu_ns >= std::max(split.working_ns, 0.5 * idle_ns)) return blame_gpu();
        if (split.working_ns >= idle_ns) return blame_cpu();
        out.evidence.push_back({"unattributed", {}, std::max(0.0, idle_ns - gpu_ns - others_ns)});
        return give_up(facts_.sampled.has_clients() ? missing_data::jobs : missing_data::clients);
      }
    }
    const bool gpu_has_room = work && gpu_ns < 0.92 * time_ns;
    if (facts_.is_steady && (gpu_has_room || facts_.is_display_rate)) {
      return conclude(frame_cause::paced, "waiting or blocked", idle_ns);
    }
    if (thread_dominates) return blame_cpu();
    if (!work) return give_up(missing_data::gpu_times);
    if (!knows_busy && !gpu_has_room) return give_up(missing_data::passes);
    if (split.blocked_ns < 0.5 * time_ns)
      return give_up(work->includes_idle ? missing_data::passes : missing_data::jobs);
    if (split.waiting_ns == 0) return give_up(missing_data::wait_scope);
    if (!row.spent.run_queue_ns) return give_up(missing_data::run_queue);
    blame_thread(frame_cause::blocked, "blocked", split.blocked_ns);
  }

 private:
  void name(frame_verdict& out, std::string_view what, std::uint32_t number, double ns) const {
    out.subject = facts_.info.names[number];
    out.evidence.push_back({what, out.subject, ns});
  }

  // The longest, or the innermost within it that takes most of its time. A wrapper, such as a
  // submission, gives way to the passes inside it if they account for most of it.
  std::optional<pass_share> main_pass(std::size_t index) const {
    std::vector<pass_share> passes = facts_.gpu.passes(index);
    if (passes.empty()) return std::nullopt;
    double others_ns = 0;
    for (const pass_share& pass : std::span{passes}.subspan(1)) others_ns += pass.ns;
    if (passes[0].is_wrapper && others_ns > passes[0].ns / 2) passes.erase(passes.begin());
    pass_share outer = passes[0];
    for (const pass_share& pass : passes) {
      if (outer.holds(pass) && pass.ns > passes[0].ns / 2) outer = pass;
    }
    return outer;
  }

  bool wait_ends_with_gpu(std::size_t index) const {
    const std::optional<thread_split> split = facts_.split(index);
    return split && std::ranges::any_of(facts_.scopes.in(index), [&](const scope_share& scope) {
             return scope.ns >= 0.5 * (split->waiting_ns + split->blocked_ns) &&
                    facts_.ends_with_gpu_work(index, scope);
           });
  }

  // From jobs, or else the others' share of the samples around, which holds while frames are alike.
  double others_during(std::size_t index, const frame_row& row, const frame_work& work,
                       std::string& client) const {
    const std::optional<contention> others = facts_.sampled.around(row.begin_ns, row.end_ns);
    const double scale =
        others ? row.time_ns() / static_cast<double>(others->end_ns - others->begin_ns) : 0;
    const double sampled_ns = others ? std::min(scale * others->others_ns, work.held_up_ns()) : 0;
    const double others_ns = work.is_from_jobs ? facts_.gpu.others_ns(index) : sampled_ns;
    // Jobs also show clients that the samples cannot see.
    if (others && scale * others->busiest_ns >= 0.5 * others_ns) client = others->busiest;
    return others_ns;
  }

  const frame_facts& facts_;
  bool waits_end_with_gpu_ = false;
};

}  // namespace gputap::inline v2::detail
