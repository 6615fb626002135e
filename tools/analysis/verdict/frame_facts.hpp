// All the evidence of a capture, and what typical frames look like in it.
#pragma once

#include <analysis/verdict/call_evidence.hpp>
#include <analysis/verdict/clock_evidence.hpp>
#include <analysis/verdict/gpu_evidence.hpp>
#include <analysis/verdict/memory_evidence.hpp>
#include <analysis/verdict/sampled_evidence.hpp>
#include <analysis/verdict/stack_evidence.hpp>
#include <analysis/verdict/thread_evidence.hpp>
#include <analysis/verdict/verdict.hpp>
#include <gputap/analysis/frame_index.hpp>

namespace gputap::inline v2::detail {

// The account of a frame's own thread. The kernel says for how long it ran, but not in which scope.
struct thread_split {
  // These five add up to the frame's time.
  double working_ns = 0;  // Running, without any spinning in the scopes of waits.
  double starved_ns = 0;
  double blocked_ns = 0;  // Asleep outside those scopes.
  double gpu_wait_ns = 0;
  double present_ns = 0;

  double cpu_ns = 0;              // As measured.
  double starved_in_wait_ns = 0;  // The part of `starved_ns` that must have been in those scopes.

  double waiting_ns() const noexcept { return gpu_wait_ns + present_ns; }
  double idle_ns() const noexcept { return waiting_ns() + blocked_ns; }

  // How much more it may have worked: it either spun in a wait and was starved outside, as the
  // parts have it, or was starved in the wait and worked outside.
  double doubtful_ns() const noexcept {
    return std::min(cpu_ns - working_ns, starved_ns - starved_in_wait_ns);
  }

  static constexpr auto parts = std::to_array(
      {&thread_split::working_ns, &thread_split::starved_ns, &thread_split::blocked_ns,
       &thread_split::gpu_wait_ns, &thread_split::present_ns, &thread_split::cpu_ns,
       &thread_split::starved_in_wait_ns});
};

// The medians of a stretch's baseline frames.
struct usual_frame {
  double time_ns = 0;
  std::optional<thread_split> split{};
  std::optional<double> gpu_ns{};  // As `frame_work::busy_ns`, which may be a lower bound.
  std::optional<double> most_gpu_ns{};
  double held_up_ns = 0;
  double others_ns = 0;
  double unframed_ns = 0;

  bool is_display_rate = false;
  bool is_steady = false;  // As vsync or a limiter would keep them, but so may constant work.
  bool waits_end_with_gpu = false;
  double unmarked_wait_ns = 0;  // In a scope with no role that ends with GPU work, in most frames.
  // A software renderer draws inside the app's calls, so the time in a pass's scope is the pass's.
  bool draws_in_calls = false;
  // The share of the time for which the busiest of a software renderer's own threads had work.
  std::optional<double> renderer_share{};
};

// Whether typical frames leave the GPU no rest.
inline bool is_gpu_always_behind(const usual_frame& usual) {
  return usual.gpu_ns >= threshold::gpu_never_idle * usual.time_ns;
}

inline void add_gpu_time(const frame_work& work, const usual_frame& usual, frame_verdict& verdict) {
  verdict.add(work.label(), work.busy_ns, usual.gpu_ns);
}

struct frame_facts {
  // `wanted` is a frame to keep the details of, whether or not it is slow.
  frame_facts(const capture_info& of, frame_index all, engine_set own_engines, std::uint64_t wanted)
      : info{of},
        all_frames{std::move(all)},
        frames{all_frames.main(), wanted, budget_ns_in(of)},
        jobs{info, frames, std::move(own_engines)},
        passes{info, frames, wanted} {}
  frame_facts(const frame_facts&) = delete;
  frame_facts& operator=(const frame_facts&) = delete;

  const capture_info& info;
  frame_index all_frames;
  frame_table frames;
  scope_evidence scopes{info, frames};
  thread_evidence threads{frames};
  call_evidence calls{frames};
  stack_evidence stacks{frames};
  job_evidence jobs;
  pass_evidence passes;
  gpu_evidence gpu{frames, scopes, jobs, passes};
  sampled_evidence sampled;
  clock_evidence clock{info};
  memory_evidence memory{info};

  void finish() {
    scopes.finish();
    threads.finish();
    calls.finish();
    stacks.finish();
    jobs.finish();
    passes.finish();
    sampled.finish(frames);
    clock.finish(frames, sampled.own_devices());
    memory.finish(frames, sampled.own_devices());
    std::vector<double> spin_shares;
    spin_shares.reserve(frames.stretches.size());
    for (const frame_stretch& stretch : frames.stretches)
      spin_shares.push_back(spin_share_in(stretch));
    spin_shares_ = std::move(spin_shares);
    for (const frame_stretch& stretch : frames.stretches) usual_.push_back(usual_in(stretch));
  }

  const usual_frame& usual(std::size_t index) const { return usual_[frames.stretch_of(index)]; }

  std::optional<thread_split> split(std::size_t index) const { return split(index, frames[index]); }
  std::optional<thread_split> split(std::size_t index, const frame_row& row) const {
    if (!row.spent.running_ns) return std::nullopt;
    const auto running_ns = static_cast<double>(*row.spent.running_ns);
    const double starved_ns = std::min(static_cast<double>(row.spent.run_queue_ns.value_or(0)),
                                       row.time_ns() - running_ns);
    const double asleep_ns = row.time_ns() - running_ns - starved_ns;
    const frame_waits waits = scopes.waits(index);
    const auto in_waits_ns = static_cast<double>(waits.gpu_ns + waits.present_ns);
    const double waiting_ns = std::min(in_waits_ns, asleep_ns + running_ns);
    // Where typical frames spin in their waits, so does this one. Otherwise sleep goes there first.
    const double spin_share = spin_shares_.empty() ? 0 : spin_shares_[frames.stretch_of(index)];
    const double spin_ns =
        std::min(running_ns, std::max(spin_share * waiting_ns, waiting_ns - asleep_ns));
    const double gpu_wait_ns =
        waits.gpu_ns == 0 ? 0 : waiting_ns * static_cast<double>(waits.gpu_ns) / in_waits_ns;
    return thread_split{.working_ns = running_ns - spin_ns,
                        .starved_ns = starved_ns,
                        .blocked_ns = std::max(0.0, asleep_ns - (waiting_ns - spin_ns)),
                        .gpu_wait_ns = gpu_wait_ns,
                        .present_ns = waiting_ns - gpu_wait_ns,
                        .cpu_ns = running_ns,
                        .starved_in_wait_ns = std::min(starved_ns, in_waits_ns - waiting_ns)};
  }

  // How much longer than usual each part was. A part that was shorter gives 0.
  std::optional<thread_split> growth(std::size_t index) const {
    std::optional<thread_split> more = split(index);
    const std::optional<thread_split>& typical = usual(index).split;
    if (!more || !typical) return std::nullopt;
    for (const auto part : thread_split::parts)
      (*more).*part = std::max(0.0, (*more).*part - (*typical).*part);
    return more;
  }

  std::int32_t tid_of(std::size_t index) const {
    return info.threads[frames.stream.thread(index)].tid;
  }

  // Adds the scope's time in that frame to the evidence, unless it is null or has no name.
  void cite_scope(std::size_t index, std::string_view what, const scope_share* scope,
                  frame_verdict& verdict) const {
    if (scope == nullptr || scope->name == 0) return;
    verdict.add(what, scope->ns, scopes.typical_ns(index, *scope), info.names[scope->name]);
  }

  // Whether the scope's longest part ended just as some frame's GPU work did.
  bool ends_with_gpu_work(std::size_t index, const scope_share& scope) const {
    const auto length_ns = static_cast<double>(scope.longest_end_ns - scope.longest_begin_ns);
    return ends_with_gpu_work(index, scope,
                              threshold::wake_up_ns + threshold::wake_up_share * length_ns);
  }
  bool ends_with_gpu_work(std::size_t index, const scope_share& scope, double slack_ns) const {
    for (std::size_t i = first_in_flight(index); i <= index; ++i) {
      const std::optional<frame_work> work = gpu.work(i);
      // A span that ends as its last command is issued was waiting for the thread.
      if (!work || work->behind_from_ns >= scope.longest_end_ns) continue;
      const auto late_ns =
          static_cast<double>(static_cast<std::int64_t>(scope.longest_end_ns - work->done_ns));
      const bool is_loose = work->is_bound() || work->is_roughly_placed;
      if (late_ns >= -(is_loose ? slack_ns : threshold::clock_error_ns) && late_ns <= slack_ns)
        return true;
    }
    return false;
  }

 private:
  static double budget_ns_in(const capture_info& info) {
    double least_ns = HUGE_VAL;
    for (const captured_trigger& trigger : info.triggers) {
      if (trigger.kind == trigger_kind::over_budget) least_ns = std::min(least_ns, trigger.limit);
    }
    return least_ns;
  }

  // A call that finds nothing to wait for only runs, and says nothing of how the driver waits. Nor
  // does a frame whose spinning may really have been a wait for a CPU.
  double spin_share_in(const frame_stretch& stretch) const {
    return stretch
        .typical([&](std::size_t i) -> std::optional<double> {
          const std::optional<thread_split> own = split(i);
          if (!own || own->waiting_ns() <= threshold::works_on_frames * frames[i].time_ns() ||
              own->doubtful_ns() > threshold::negligible * own->waiting_ns())
            return std::nullopt;
          return (own->cpu_ns - own->working_ns) / own->waiting_ns();
        })
        .value_or(0);
  }

  usual_frame usual_in(const frame_stretch& stretch) const {
    usual_frame usual{.time_ns = stretch.typical([&](std::size_t i) { return frames[i].time_ns(); })
                                     .value_or(stretch.usual.frame_ns)};
    thread_split medians;
    for (const auto part : thread_split::parts) {
      const std::optional<double> ns = stretch.typical([&](std::size_t i) {
        const std::optional<thread_split> whole = split(i);
        return whole ? std::optional{(*whole).*part} : std::nullopt;
      });
      medians.*part = ns.value_or(0);
      if (ns) usual.split = medians;
    }
    const auto of_work = [&](auto figure) {
      return stretch.typical([&](std::size_t i) {
        const std::optional<frame_work> work = gpu.work(i);
        return !work ? std::nullopt : std::optional{std::invoke(figure, *work)};
      });
    };
    const auto mostly = [&](auto holds) {
      return stretch.typical([&](std::size_t i) { return holds(i) ? 1.0 : 0.0; }) > 0.5;
    };
    usual.gpu_ns = of_work(&frame_work::busy_ns);
    usual.most_gpu_ns = of_work(&frame_work::most_ns);
    usual.held_up_ns = of_work(&frame_work::held_up_ns).value_or(0);
    usual.others_ns = stretch.typical([&](std::size_t i) { return jobs.others_ns(i); }).value_or(0);
    usual.unframed_ns =
        stretch.typical([&](std::size_t i) { return gpu.unframed_ns(i); }).value_or(0);
    usual.unmarked_wait_ns =
        stretch.typical([&](std::size_t i) { return unmarked_wait_ns(i); }).value_or(0);
    usual.draws_in_calls =
        gpu.is_in_software() && mostly([&](std::size_t i) { return draws_in_calls(i); });
    for (const thread_shares& thread : threads.usual(stretch.first)) {
      if (threads.role(thread.tid) == thread_role::renderer)
        usual.renderer_share = std::max(usual.renderer_share.value_or(0), thread.busy());
    }

    const double spread = stretch
                              .typical([&](std::size_t i) {
                                return std::abs(frames[i].time_ns() / usual.time_ns - 1);
                              })
                              .value_or(1);
    usual.is_display_rate =
        spread <= threshold::even_at_display_rate &&
        std::ranges::any_of(threshold::display_rates, [&](double hz) {
          return std::abs(usual.time_ns * hz / 1e9 - 1) <= threshold::display_rate_error;
        });
    const bool is_even = spread <= threshold::even;
    usual.is_steady = medians.starved_ns < threshold::most_starved_if_steady * usual.time_ns &&
                      stretch.baseline.size() >= threshold::fewest_steady_frames &&
                      (usual.is_display_rate || is_even);
    // Locked to a display, the GPU's work can end at the same moment in each period by chance.
    usual.waits_end_with_gpu = !(usual.is_display_rate && is_even) &&
                               mostly([&](std::size_t i) { return wait_ends_with_gpu(i); });
    return usual;
  }

  bool wait_ends_with_gpu(std::size_t index) const {
    const std::optional<thread_split> own = split(index);
    return own && std::ranges::any_of(scopes.in(index), [&](const scope_share& scope) {
             return scope.ns >= threshold::explains * own->idle_ns() &&
                    ends_with_gpu_work(index, scope);
           });
  }

  double unmarked_wait_ns(std::size_t index) const {
    for (const scope_share& scope : scopes.in(index)) {
      if (!is_wait(scope.role) && ends_with_gpu_work(index, scope, threshold::spin_exit_ns))
        return gpu.behind_ns(index, scope.longest_begin_ns, scope.longest_end_ns);
    }
    return 0;
  }

  // Whether the frame's longest pass ended within its scope, which did little else.
  bool draws_in_calls(std::size_t index) const {
    std::vector<pass_share> spans = passes.in(index);
    std::erase_if(spans, [](const pass_share& one) { return one.is_found(); });
    return std::ranges::any_of(scopes.in(index), [&](const scope_share& scope) {
      const auto pass = std::ranges::find(spans, scope.name, &pass_share::name);
      return pass != spans.end() && pass->ns >= threshold::explains * spans[0].ns &&
             scope.ns >= threshold::nearly_exact * pass->ns;
    });
  }

  std::vector<double> spin_shares_;  // These two are by stretch.
  std::vector<usual_frame> usual_;
};

}  // namespace gputap::inline v2::detail
