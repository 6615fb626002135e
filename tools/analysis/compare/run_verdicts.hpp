// What the verdicts tell a comparison: which frames the machine held up, which hitches are the
// app's own, and for how long the CPU and the GPU worked.
#pragma once

#include <analysis/compare/metric.hpp>
#include <analysis/compare/run_threads.hpp>
#include <analysis/diagnosis.hpp>
#include <analysis/verdict/problem_key.hpp>

namespace gputap::inline v2::detail::compare {

// What other work on the machine did to a run.
struct interference {
  std::uint64_t frames_set_aside = 0;
  double share = 0;  // Of the run's time, which it lost to that work.

  bool is_busy() const noexcept { return share >= threshold::negligible; }
};

struct hitch_kind {
  frame_verdict worst{};
  double frames = 0;
  double lost_ns = 0;
};

inline bool has_culprit(const frame_verdict& verdict) {
  const culprit& last = verdict.culprit.last();
  return !verdict.subject.empty() || !last.activity.empty() || last.detail != nullptr;
}

using hitch_kinds = std::map<std::string, hitch_kind>;  // By `problem_key`.

// Making one marks the frames that are set aside or disturbed.
class verdict_reader {
 public:
  verdict_reader(const diagnosis& judged, frame_list& list) : facts_{judged.facts()}, list_{list} {
    double all_ns = 0;
    double taken_ns = 0;
    for_each_timed([&](run_frame& frame, std::size_t at) {
      const double starved_ns = facts_.split(at).value_or(thread_split{}).starved_ns;
      frame.is_disturbed = starved_ns > threshold::negligible * facts_.frames[at].time_ns();
      all_ns += facts_.frames[at].time_ns();
      taken_ns += starved_ns;
      ++lost_[list_.block_of(frame)].weight;
    });
    if (all_ns == 0) return;
    machine.share = taken_ns / all_ns;  // So far, which is what `blames_machine` goes by.
    for_each_timed([&](run_frame& frame, std::size_t at) {
      if (!facts_.frames.is_longer(at)) return;
      frame_verdict verdict = judged.verdict(at);
      // A wait for a CPU is counted above, and is no part of the app's hitch.
      const double late_ns =
          std::max(0.0, static_cast<double>(verdict.time_ns) - verdict.usual_ns -
                            facts_.growth(at).value_or(thread_split{}).starved_ns);
      if (blames_machine(verdict)) {
        frame.is_set_aside = frame.is_disturbed = true;
        taken_ns += std::max(0.0, late_ns - add_own_work(frame, at, verdict));
      } else if (verdict.is_slow && late_ns >= least_noticed_ns) {
        add_hitch(frame, std::move(verdict), late_ns);
      }
    });
    machine.share = std::min(1.0, taken_ns / all_ns);
    mark_disturbed_passes();
    machine.frames_set_aside = keep_enough(&run_frame::is_set_aside, fewest_frames);
    keep_enough(&run_frame::is_disturbed, fewest_frames / 3);
  }

  interference machine;
  hitch_kinds hitches;

  void add_hitch_time(figures& out) const {
    out[{metric_kind::hitch, "time", "", "ns", true}].amount = mean_of(lost_);
  }

  void add_cpu_times(const thread_cpu_times& others, figures& out) const {
    bool has_any = false;
    const std::vector<double> working_ns =
        values_of([&](const run_frame& /*frame*/, std::size_t at) {
          const std::optional<thread_split> split = facts_.split(at);
          // Where events were lost, a wait may be among them.
          if (!split || facts_.scopes.lost_events(at)) return std::optional<double>{};
          has_any = true;
          const bool is_certain = split->doubtful_ns() <= threshold::negligible * split->cpu_ns;
          return is_certain ? std::optional{split->working_ns} : std::nullopt;
        });
    if (!has_any) return;
    const std::optional<estimate> own = median_of(working_ns);
    out[{metric_kind::cpu, "work"}].amount = own;
    if (own) out[{metric_kind::cpu, "least"}].amount = typical_least(working_ns);
    if (others.has_snapshots()) out[{metric_kind::cpu, "total"}] = {};
    const std::optional<estimate> rest = others.of_all();
    if (!own || !rest) return;
    estimate all = *own;
    all.value += rest->value;
    // A short run has too few snapshots to show how the other threads vary.
    const double rest_error = rest->error ? rest->error->above : rest->value;
    if (all.error)
      all.error = {std::hypot(all.error->below, rest_error),
                   std::hypot(all.error->above, rest_error)};
    out[{metric_kind::cpu, "total"}].amount = all;
  }

  // Found passes and jobs leave out the GPU's idle time, which a span around a frame may hold.
  void add_gpu_work(bool saw_all_found_passes, figures& out) const {
    const std::optional<estimate> in_passes = time_in_passes();
    const auto bounds = static_cast<std::size_t>(
        std::ranges::count(list_.frames, true, &run_frame::passes_may_hold_idle));
    if (saw_all_found_passes && in_passes && 2 * bounds < list_.frames.size())
      out[{metric_kind::gpu, "work"}].amount = in_passes;
    if (facts_.jobs.empty()) return;
    const std::optional<estimate> in_jobs =
        median_of(values_of([&](const run_frame& /*frame*/, std::size_t at) {
          const std::optional<frame_work> work = facts_.gpu.work(at);
          return work && work->is_from_jobs ? std::optional{work->busy_ns} : std::nullopt;
        }));
    if (in_jobs) out[{metric_kind::gpu, "jobs"}].amount = in_jobs;
  }

  // Any time by the wall clock may be off by as much as the machine stretched the whole run, even
  // in the frames that are kept. Working times and hitches feel only the caches and cores that are
  // shared.
  void allow_for_machine(figures& all) const {
    const double in_wall_time = machine.share / std::max(1 - machine.share, 0.1);
    const double in_working_time = machine.share / 10;
    for (auto& [what, its] : all) {
      const bool is_of_gpu = what.kind == metric_kind::gpu || what.kind == metric_kind::pass;
      if (!its.amount || what.kind > metric_kind::pass ||
          (is_of_gpu && !facts_.gpu.is_in_software()))
        continue;
      const bool holds_waits = !is_working_time(what) && what.kind != metric_kind::hitch;
      its.amount->disturbance = its.amount->value * (holds_waits ? in_wall_time : in_working_time);
    }
  }

 private:
  template <class Visit>
  void for_each_timed(Visit visit) const {
    for (run_frame& frame : list_.frames) {
      if (frame.time_ns) visit(frame, list_.position_of(frame));
    }
  }

  // Over the frames that have the figure. Empty if those are too few.
  template <class Figure>
  std::vector<double> values_of(Figure figure_of) const {
    std::vector<double> values;
    for_each_timed([&](const run_frame& frame, std::size_t at) {
      if (const std::optional<double> value = figure_of(frame, at)) values.push_back(*value);
    });
    if (values.size() < fewest_frames / 2) values.clear();
    return values;
  }

  static std::optional<estimate> median_of(std::vector<double> values) {
    if (values.empty()) return std::nullopt;
    return series{std::move(values)}.percentile(0.5);
  }

  // Where one thread does a software renderer's drawing, its waits for a CPU fall inside the passes
  // of most frames. With several, the quickest frames only had more cores.
  std::optional<estimate> time_in_passes() const {
    const auto renderers =
        std::ranges::count_if(facts_.threads.usual(0), [&](const thread_shares& one) {
          return facts_.threads.role(one.tid) == thread_role::renderer;
        });
    const bool has_one_renderer = facts_.gpu.is_in_software() && renderers <= 1;
    const std::vector<double> times = values_of([](const run_frame& frame, std::size_t /*at*/) {
      const bool is_exact = frame.passes_ns > 0 && !frame.passes_may_hold_idle;
      return is_exact ? std::optional{frame.passes_ns} : std::nullopt;
    });
    return has_one_renderer && !times.empty() ? typical_least(times) : median_of(times);
  }

  bool blames_machine(const frame_verdict& verdict) const {
    switch (verdict.cause) {
      case frame_cause::cpu_starved:
      case frame_cause::other_client:
      case frame_cause::clocked_down: return true;
      // The time that a hypervisor takes looks like a sleep in no particular place.
      case frame_cause::blocked: return machine.is_busy() && !has_culprit(verdict);
      case frame_cause::gpu_bound:
      case frame_cause::inconclusive: break;
      default: return false;
    }
    // A software renderer that waits for a CPU looks like a slow GPU, but it changes no count.
    const bool has_more_work = verdict.culprit.of_pass != nullptr &&
                               verdict.culprit.of_pass->work.trend == work_trend::more;
    return facts_.gpu.is_in_software() && machine.is_busy() && !has_more_work;
  }

  // The longer a hitch runs on a busy machine, the longer it waits for a CPU too. So a frame that
  // is set aside still counts with its extra CPU time, if that alone would have made it slow.
  double add_own_work(const run_frame& frame, std::size_t at, const frame_verdict& blamed) {
    const std::optional<thread_split> more = facts_.growth(at);
    // Behind a GPU that was held up, the thread may only have been spinning.
    if (!more || blamed.cause == frame_cause::other_client ||
        blamed.cause == frame_cause::clocked_down)
      return 0;
    const double ns = std::min(more->working_ns, more->cpu_ns);
    if (blamed.usual_ns + ns <= hitch_above_ns(blamed.usual_ns, threshold::slow_ratio)) return 0;
    frame_verdict own{blamed.frame, blamed.time_ns, true, blamed.usual_ns, frame_cause::cpu_bound};
    culprit_search{facts_, at, *more, own}.search();
    add_hitch(frame, std::move(own), ns);
    return ns;
  }

  void add_hitch(const run_frame& frame, frame_verdict verdict, double late_ns) {
    lost_[list_.block_of(frame)].sum += late_ns;
    hitch_kind& kind = hitches[problem_key(verdict)];
    ++kind.frames;
    kind.lost_ns += late_ns;
    if (verdict.time_ns > kind.worst.time_ns) kind.worst = std::move(verdict);
  }

  void mark_disturbed_passes() {
    const std::optional<estimate> usual =
        facts_.gpu.is_in_software() ? time_in_passes() : std::nullopt;
    if (!usual) return;
    const double most_ns = threshold::slow_ratio * usual->value;
    for (run_frame& frame : list_.frames) frame.is_disturbed |= frame.passes_ns > most_ns;
  }

  // Takes the mark off every frame if too few lack it, and returns how many then have it.
  std::uint64_t keep_enough(bool run_frame::* mark, std::size_t fewest) {
    std::uint64_t marked = 0;
    std::uint64_t others = 0;
    for_each_timed(
        [&](const run_frame& frame, std::size_t /*at*/) { ++(frame.*mark ? marked : others); });
    if (others >= fewest) return marked;
    for (run_frame& frame : list_.frames) frame.*mark = false;
    return 0;
  }

  const frame_facts& facts_;
  frame_list& list_;
  blocks lost_{};  // To the app's own hitches.
};

}  // namespace gputap::inline v2::detail::compare
