// Accounts for all the time of a frame that is no slower than those nearby. Its waits go to
// whatever has no room to spare: the GPU, another thread, or else the display.
#pragma once

#include <analysis/verdict/frame_facts.hpp>
#include <analysis/verdict/pass_choice.hpp>

namespace gputap::inline v2::detail {

class usual_frame_judge {
 public:
  usual_frame_judge(const frame_facts& facts, std::size_t index, const frame_row& row,
                    const thread_split& split, frame_verdict& verdict)
      : facts_{facts},
        index_{index},
        row_{row},
        usual_{facts.usual(index)},
        split_{split},
        work_{facts.gpu.work(index)},
        out_{verdict} {}

  void judge() {
    if (row_.time_ns() == 0) return out_.give_up(missing_data::frame_time);
    if (takes(split_.starved_ns, threshold::explains)) {
      // A thread that polls a busy GPU loses nothing by waiting for a CPU meanwhile.
      if (!takes(split_.starved_ns - split_.starved_in_wait_ns, threshold::explains) &&
          takes(gpu_ns(), threshold::gpu_full))
        return blame_gpu();
      return conclude(frame_cause::cpu_starved, "waiting for a CPU", split_.starved_ns);
    }
    if (usual_.draws_in_calls && takes(gpu_ns(), threshold::explains)) return blame_gpu();
    if (!takes(split_.idle_ns() + split_.starved_in_wait_ns, threshold::negligible)) {
      // A thread that never rests may be spinning for the GPU, outside any scope that says so.
      const bool spins = is_gpu_always_behind(usual_) ||
                         (takes(usual_.unmarked_wait_ns, threshold::negligible) &&
                          usual_.gpu_ns > usual_.time_ns - usual_.unmarked_wait_ns);
      if (!spins || split_.gpu_wait_ns != 0) return blame_cpu();
      return work_ ? blame_gpu() : give_up(missing_data::gpu_times);
    }
    if (follow_to_gpu() || follow_to_thread() || follow_to_display()) return;

    if (takes(split_.working_ns, knows_gpu_time() ? threshold::explains : threshold::thread_full))
      return blame_cpu();
    if (!work_) return give_up(missing_data::gpu_times);
    if (!has_gpu_room()) return give_up(missing_data::passes);
    if (!takes(split_.blocked_ns, threshold::explains))
      return give_up(work_->is_bound() ? missing_data::passes : missing_data::jobs);
    if (split_.waiting_ns() == 0) return give_up(missing_data::wait_scope);
    if (!row_.spent.run_queue_ns) return give_up(missing_data::run_queue);
    blame_thread(frame_cause::blocked, "blocked", split_.blocked_ns);
  }

 private:
  bool takes(double ns, double share) const { return ns >= share * row_.time_ns(); }
  double gpu_ns() const { return work_ ? work_->busy_ns : 0; }
  bool knows_gpu_time() const { return work_ && !work_->is_bound(); }
  bool has_gpu_room() const {
    return (work_ && !takes(work_->most_ns, threshold::gpu_full)) ||
           usual_.renderer_share.value_or(1) < threshold::explains;
  }

  // Each of these three returns whether it has given the verdict.

  bool follow_to_gpu() {
    if (!work_) return false;
    const frame_work work = *work_;
    const double renderer_ns = usual_.renderer_share.value_or(0) * usual_.time_ns;
    if (work.is_bound() && !usual_.is_steady &&
        renderer_ns >= threshold::explains * usual_.time_ns && renderer_ns > split_.working_ns) {
      conclude(frame_cause::gpu_bound, "the renderer's threads", renderer_ns);
      out_.add(work.label(), gpu_ns());
      return true;
    }
    std::string client;
    const double others_ns = others_during(work, client);
    const bool is_full = takes(gpu_ns() + others_ns, threshold::gpu_full);
    if (!is_full && !usual_.waits_end_with_gpu) return false;
    if (others_ns > std::max(gpu_ns(), split_.working_ns)) {
      out_.culprit.client = out_.subject = client;
      conclude(frame_cause::other_client, "other clients", others_ns);
    } else if (is_full ||
               gpu_ns() >= std::max(split_.working_ns, threshold::explains * split_.idle_ns())) {
      blame_gpu();
    } else if (takes(split_.working_ns, threshold::explains)) {
      blame_cpu();
    } else if (work.is_bound() || takes(split_.blocked_ns, threshold::explains)) {
      return false;
    } else {
      out_.add("unattributed", std::max(0.0, split_.idle_ns() - gpu_ns() - others_ns));
      give_up(facts_.sampled.has_clients() ? missing_data::jobs : missing_data::clients);
    }
    return true;
  }

  // The thread that begins frames may be a mere helper, or may wait for workers or for its driver.
  bool follow_to_thread() {
    if (usual_.is_display_rate || sleeps(facts_.tid_of(index_))) return false;
    if (!takes(split_.idle_ns(), threshold::works_on_frames)) return false;
    const thread_shares* busiest = nullptr;
    for (const thread_shares& thread : facts_.threads.usual(index_)) {
      if (thread.tid == facts_.tid_of(index_) ||
          (busiest != nullptr && thread.busy() <= busiest->busy()))
        continue;
      const thread_role role = facts_.threads.role(thread.tid);
      const double wait_ns = role == thread_role::driver ? split_.idle_ns() : split_.blocked_ns;
      if (role != thread_role::renderer && wait_ns > split_.working_ns &&
          thread.busy() * row_.time_ns() >= threshold::thread_full * wait_ns)
        busiest = &thread;
    }
    if (busiest == nullptr) return false;
    out_.subject = facts_.threads.name(busiest->tid);
    out_.culprit.waited_for =
        std::make_shared<const culprit>(culprit{.thread = out_.subject, .tid = busiest->tid});
    const bool is_starved = busiest->starved > busiest->running;
    out_.cause = is_starved ? frame_cause::cpu_starved : frame_cause::cpu_bound;
    out_.add(is_starved ? "waiting for a CPU, thread" : "CPU time of thread",
             std::max(busiest->starved, busiest->running) * usual_.time_ns, {}, out_.subject);
    out_.add("CPU time of the frame's own thread", split_.cpu_ns);
    cite_gpu_time();
    return true;
  }

  bool follow_to_display() {
    const bool has_limiter =
        std::ranges::any_of(facts_.threads.usual(index_), [&](const thread_shares& thread) {
          return (thread.tid == facts_.tid_of(index_) ||
                  thread.running >= threshold::works_on_frames) &&
                 sleeps(thread.tid);
        });
    // A sleep in each frame is a limiter, even if frames reach the present at uneven times.
    const bool is_limited =
        has_limiter && has_gpu_room() && takes(split_.blocked_ns, threshold::explains);
    if (!usual_.is_steady && !is_limited) return false;
    if (!has_gpu_room() && !usual_.is_display_rate && !has_limiter) return false;
    conclude(frame_cause::paced, "waiting or blocked", split_.idle_ns());
    return true;
  }

  // Whether typical frames were seen to find it asleep until some time. If they are steady, a wait
  // with a time-out is taken to run out.
  bool sleeps(std::int32_t tid) const {
    const thread_shares thread = thread_evidence::of(facts_.threads.usual(index_), tid);
    const double timed = usual_.is_steady ? thread.in(thread_activity::timed_lock) : 0;
    return thread.in(thread_activity::sleep) + timed >= threshold::negligible;
  }

  // The figure that decides comes first, and then whichever of CPU and GPU time it is not.
  void conclude(frame_cause cause, std::string_view what, double ns) {
    out_.cause = cause;
    out_.evidence.reserve(4);
    out_.add(what, ns);
    if (cause != frame_cause::cpu_bound) out_.add("CPU time", split_.cpu_ns);
    if (cause != frame_cause::gpu_bound) cite_gpu_time();
  }

  void cite_gpu_time() {
    if (work_) out_.add(work_->label(), work_->busy_ns);
  }

  void give_up(std::string_view missing) {
    conclude(frame_cause::inconclusive, "waiting or blocked", split_.idle_ns());
    out_.missing = missing;
  }

  void blame_gpu() {
    // A software renderer may draw while commands are issued, so its known time says too little.
    if (facts_.frames.is_detailed(index_)) {
      pass_choice{facts_.info, facts_.passes, index_}.blame_main(
          facts_.gpu.is_in_software() ? HUGE_VAL : gpu_ns(), out_);
    }
    conclude(frame_cause::gpu_bound, work_.value_or(frame_work{}).label(), gpu_ns());
    if (!facts_.frames.is_detailed(index_)) return;
    if (const auto held = facts_.clock.held_down_at(row_.end_ns)) out_.add_note(*held);
    if (const auto shortage = facts_.memory.standing_at(row_.end_ns))
      out_.add_note(shortage->note());
  }

  void blame_thread(frame_cause cause, std::string_view what, double ns) {
    for (const scope_share& scope : facts_.scopes.in(index_)) {
      if (scope.name == 0 || is_wait(scope.role)) continue;
      if (scope.ns >= threshold::names_scope * std::min(ns, row_.time_ns() - split_.waiting_ns())) {
        out_.culprit.scope = out_.subject = facts_.info.names[scope.name];
        out_.add("scope", scope.ns, {}, out_.subject);
      }
      break;
    }
    conclude(cause, what, ns);
  }
  void blame_cpu() { blame_thread(frame_cause::cpu_bound, "CPU time", split_.cpu_ns); }

  // From jobs, or else the others' share of the samples around, which holds while frames are alike.
  double others_during(const frame_work& work, std::string& client) const {
    const std::optional<contention> others = facts_.sampled.around(row_.begin_ns, row_.end_ns);
    const double scale =
        others ? row_.time_ns() / static_cast<double>(others->end_ns - others->begin_ns) : 0;
    const double sampled_ns = others ? std::min(scale * others->others_ns, work.held_up_ns()) : 0;
    const double others_ns = work.is_from_jobs ? facts_.jobs.others_ns(index_) : sampled_ns;
    // Jobs also show clients that the samples cannot see.
    if (others && scale * others->busiest_ns >= threshold::explains * others_ns)
      client = others->busiest;
    return others_ns;
  }

  const frame_facts& facts_;
  std::size_t index_;
  const frame_row& row_;
  const usual_frame& usual_;
  const thread_split& split_;
  std::optional<frame_work> work_;
  frame_verdict& out_;
};

}  // namespace gputap::inline v2::detail
