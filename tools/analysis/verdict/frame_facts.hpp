// All the evidence of a capture, and what typical frames look like in it.
#pragma once

#include <analysis/verdict/gpu_evidence.hpp>
#include <analysis/verdict/sampled_evidence.hpp>
#include <analysis/verdict/scope_evidence.hpp>
#include <analysis/verdict/verdict.hpp>
#include <gputap/analysis/frame_index.hpp>

namespace gputap::inline v2::detail {

// All but the first add up to the frame's time. The kernel does not say in which scope a thread ran
// or slept, so `working_ns` and `blocked_ns` are the least that they can have been.
struct thread_split {
  double cpu_ns = 0;      // As measured.
  double working_ns = 0;  // That, without any spinning in the scopes of waits.
  double starved_ns = 0;
  double blocked_ns = 0;  // Outside those scopes.
  double waiting_ns = 0;  // In them.
};

// What would settle a verdict.
namespace missing_data {
inline constexpr std::string_view thread_times =
    "the thread's CPU time, which needs one thread to begin this frame and the next";
inline constexpr std::string_view run_queue =
    "the thread's run-queue time, which needs a kernel with CONFIG_SCHED_INFO";
inline constexpr std::string_view events = "the events that were lost; raise `ring_bytes`";
inline constexpr std::string_view gpu_times = "GPU scopes, or job spans (`gpu.jobs`)";
inline constexpr std::string_view passes = "GPU scopes for each pass, or job spans (`gpu.jobs`)";
inline constexpr std::string_view clients =
    "other clients' engine time (`other_clients`), or job spans (`gpu.jobs`)";
inline constexpr std::string_view jobs = "job spans (`gpu.jobs`), which show every client";
inline constexpr std::string_view clock = "the GPU's clock (`gpu.frequency`)";
inline constexpr std::string_view fixed_clock = "a run with the GPU's clock held fixed";
inline constexpr std::string_view clock_samples =
    "more samples of `gpu.frequency`; lower `sample_period`";
inline constexpr std::string_view cpu_trace =
    "a trace of the CPU's scheduler, since a software renderer's threads do the drawing";
inline constexpr std::string_view display =
    "a trace of the display server, since frames keep no steady rate that shows vsync or a limiter";
inline constexpr std::string_view frame_time = "a clock that moves during the frame";
inline constexpr std::string_view wait_scope =
    "a scope named `present` around the swap, and `wait for GPU` around other waits";
}  // namespace missing_data

struct frame_facts {
  // `wanted` is a frame to keep the details of, whether or not it is slow.
  frame_facts(const capture_info& of, frame_index all, engine_set own_engines, std::uint64_t wanted)
      : info{of},
        all_frames{std::move(all)},
        frames{all_frames.main(), wanted},
        gpu{info, frames, std::move(own_engines)} {}
  frame_facts(const frame_facts&) = delete;
  frame_facts& operator=(const frame_facts&) = delete;

  const capture_info& info;
  frame_index all_frames;
  frame_table frames;
  scope_evidence scopes{info, frames};
  gpu_evidence gpu;
  sampled_evidence sampled{info};

  // Medians of the baseline frames.
  std::optional<thread_split> usual_split;
  std::optional<double> usual_gpu_ns;
  double usual_held_up_ns = 0;
  double usual_others_ns = 0;

  bool is_display_rate = false;
  bool is_locked = false;  // To that rate, closely.
  bool is_steady = false;  // As vsync or a limiter would keep them, but so may constant work.

  void finish() {
    scopes.finish();
    gpu.finish();
    sampled.finish(frames);
    const auto part = [&](double thread_split::* which) {
      return frames.typical([&](std::size_t i) {
        const std::optional<thread_split> whole = split(i);
        return whole ? std::optional{(*whole).*which} : std::nullopt;
      });
    };
    if (const std::optional<double> cpu_ns = part(&thread_split::cpu_ns)) {
      usual_split = {*cpu_ns, part(&thread_split::working_ns).value_or(0),
                     part(&thread_split::starved_ns).value_or(0),
                     part(&thread_split::blocked_ns).value_or(0),
                     part(&thread_split::waiting_ns).value_or(0)};
    }
    const auto of_work = [&](auto figure) {
      return frames.typical([&](std::size_t i) {
        const std::optional<frame_work> work = gpu.work(i);
        return !work ? std::nullopt : std::optional{std::invoke(figure, *work)};
      });
    };
    usual_gpu_ns = of_work(&frame_work::busy_ns);
    usual_held_up_ns = of_work(&frame_work::held_up_ns).value_or(0);
    usual_others_ns = frames.typical([&](std::size_t i) { return gpu.others_ns(i); }).value_or(0);
    find_pace();
  }

  std::optional<thread_split> split(std::size_t index) const { return split(index, frames[index]); }
  std::optional<thread_split> split(std::size_t index, const frame_row& row) const {
    if (!row.spent.running_ns) return std::nullopt;
    const auto running_ns = static_cast<double>(*row.spent.running_ns);
    const double starved_ns = std::min(static_cast<double>(row.spent.run_queue_ns.value_or(0)),
                                       row.time_ns() - running_ns);
    const double asleep_ns = row.time_ns() - running_ns - starved_ns;
    const double waiting_ns = std::min(scopes.wait_ns(index), asleep_ns + running_ns);
    return thread_split{running_ns, running_ns - std::max(0.0, waiting_ns - asleep_ns), starved_ns,
                        std::max(0.0, asleep_ns - waiting_ns), waiting_ns};
  }

  // How much longer than usual the thread was outside its waits, and so left the GPU idle.
  double thread_late_ns(std::size_t index) const {
    const std::optional<thread_split> own = split(index);
    if (!own || !usual_split) return std::max(0.0, frames[index].time_ns() - frames.median_ns);
    return std::max(0.0, own->working_ns - usual_split->working_ns) +
           std::max(0.0, own->starved_ns - usual_split->starved_ns) +
           std::max(0.0, own->blocked_ns - usual_split->blocked_ns);
  }

  void add_gpu_time(const frame_work& work, frame_verdict& verdict) const {
    verdict.add(work.label(), work.busy_ns, usual_gpu_ns);
  }

  // The frames whose GPU work may run during this one.
  static std::size_t first_in_flight(std::size_t index) {
    return index - std::min(index, gpu_evidence::most_in_flight);
  }

  // Whether the scope's longest call ended just as some frame's GPU work did.
  bool ends_with_gpu_work(std::size_t index, const scope_share& scope) const {
    const auto length_ns = static_cast<double>(scope.longest_end_ns - scope.longest_begin_ns);
    for (std::size_t i = first_in_flight(index); i <= index; ++i) {
      const std::optional<frame_work> work = gpu.work(i);
      if (!work) continue;
      const auto late_ns =
          static_cast<double>(static_cast<std::int64_t>(scope.longest_end_ns - work->done_ns));
      if (late_ns >= -50'000 && late_ns <= 300'000 + 0.03 * length_ns) return true;
    }
    return false;
  }

 private:
  void find_pace() {
    const double period_ns = frames.median_ns;
    const double spread_ns =
        frames.typical([&](std::size_t i) { return std::abs(frames[i].time_ns() - period_ns); })
            .value_or(period_ns);
    for (const double hz :
         {24, 25, 30, 40, 45, 48, 50, 60, 72, 75, 90, 100, 120, 144, 165, 240, 360}) {
      is_display_rate |=
          std::abs(period_ns * hz / 1e9 - 1) <= 0.003 && spread_ns <= 0.03 * period_ns;
    }
    const bool is_even = spread_ns <= 0.005 * period_ns;
    is_locked = is_display_rate && is_even;
    is_steady = frames.baseline.size() >= 10 && (is_display_rate || is_even);
  }
};

}  // namespace gputap::inline v2::detail
