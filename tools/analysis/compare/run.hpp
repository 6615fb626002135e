// All that a comparison needs of one capture.
#pragma once

#include <analysis/compare/run_costs.hpp>
#include <analysis/compare/run_functions.hpp>
#include <analysis/compare/run_verdicts.hpp>
#include <analysis/range.hpp>
#include <analysis/run_failure.hpp>

namespace gputap::inline v2::detail::compare {

struct run {
  std::string path{};
  std::string process{};
  bool simulated = false;
  bool is_stretch = false;  // A flight recorder chose its frames.
  std::optional<error> damage{};
  std::string processor{};
  std::string gpus{};
  run_devices devices{};
  std::vector<loss> losses{};
  std::pair<std::int32_t, std::uint64_t> origin{};  // Its pid and start. Copies share them.

  std::optional<std::string>
      failure{};  // It crashed or drew nothing: "the run crashed in frame 7".

  std::uint64_t skipped = 0;       // As warm-up.
  std::uint64_t frames = 0;        // Those after it whose time is known.
  std::uint64_t lost_frames = 0;   // Those whose time is not.
  std::uint64_t whole_frames = 0;  // Those from which the scopes' figures come.

  interference machine{};
  std::optional<double> probe_ns{};  // The slower the CPU's clock was, the longer this is.
  hitch_kinds hitches{};
  function_times functions{};

  compare::figures figures{};
  // Whether a scope, a call or a pass that is not among the figures is known to have taken no time.
  bool saw_all_scopes = false;
  bool saw_calls = false;
  bool saw_all_passes = false;
  bool saw_all_found_passes = false;  // Those that `gputap record` finds.
};

using side = std::vector<const run*>;  // In the order in which they were recorded.

inline void add_frame_times(frame_list& list, run& out) {
  std::vector<double> times;
  for (const run_frame& frame : list.frames) {
    if (frame.time_ns && !frame.is_set_aside) times.push_back(static_cast<double>(*frame.time_ns));
    out.frames += frame.time_ns ? 1 : 0;
    out.whole_frames += frame.has_all_scopes() ? 1 : 0;
  }
  out.skipped = list.skipped;
  if (times.empty()) return;
  const std::uint64_t spanned = list.frames.back().ordinal - list.frames.front().ordinal;
  out.lost_frames = spanned - std::min(spanned, out.frames);
  const series all{std::move(times)};
  out.figures[{metric_kind::frame, "mean"}].amount = all.mean();
  out.figures[{metric_kind::frame, "median"}].amount = all.percentile(0.5);
  out.figures[{metric_kind::frame, "p95"}].amount = all.percentile(0.95);
  out.figures[{metric_kind::frame, "p99"}].amount = all.percentile(0.99);
  const double slow_ns = all.at(0.95);
  for (run_frame& frame : list.frames) {
    frame.is_slow =
        frame.time_ns && !frame.is_set_aside && static_cast<double>(*frame.time_ns) >= slow_ns;
  }
}

// One kind of GPU time, over a run's frames.
class gpu_series {
 public:
  void add(const gpu_union& time) {
    all_.push_back(static_cast<double>(time.ns));
    if (!time.is_upper_bound) exact_.push_back(all_.back());
  }

  std::size_t size() const noexcept { return all_.size(); }

  figure percentile(double share) const {
    const bool is_exact = are_nearly_all_exact(all_.size() - exact_.size(), all_.size());
    return {.amount = series{is_exact ? exact_ : all_}.percentile(share),
            .is_upper_bound = !is_exact};
  }

 private:
  std::vector<double> all_;
  std::vector<double> exact_;
};

// A whole-frame span holds work that is in no pass, so it is never compared with the time in
// passes.
inline void add_gpu_times(frame_list& list, const frame_gpu_times& gpu, run& out) {
  gpu_series in_passes;
  gpu_series spans;
  std::size_t unknown = 0;
  for (run_frame& frame : list.frames) {
    if (!frame.time_ns) continue;
    const frame_gpu_unions time = gpu.unions_of(frame.number);
    unknown += !time.all && gpu.of(frame.number).is_unknown ? 1 : 0;
    frame.has_gpu_time = time.all.has_value();
    if (frame.is_set_aside) continue;
    if (time.in_passes) in_passes.add(*time.in_passes);
    if (time.all && time.has_whole_frame) spans.add(*time.all);
  }
  const std::size_t enough = std::max(unknown, fewest_frames / 2);
  if (spans.size() != 0) {
    out.figures[{metric_kind::gpu, "span"}] =
        spans.size() >= enough ? spans.percentile(0.5) : figure{};
  }
  if (in_passes.size() == 0 && (unknown == 0 || spans.size() != 0)) return;
  out.saw_all_passes = in_passes.size() >= enough;
  out.figures[{metric_kind::gpu, "median"}] =
      out.saw_all_passes ? in_passes.percentile(0.5) : figure{};
  out.figures[{metric_kind::gpu, "p95"}] =
      out.saw_all_passes ? in_passes.percentile(0.95) : figure{};
}

// A pass that could not be timed takes nothing from the others' figures, but a full ring does.
inline void add_passes(const frame_list& list, const cost_collector& costs, run& out) {
  std::uint64_t lost = 0;
  std::uint64_t dropped = 0;
  for (const loss& one : out.losses) {
    if (one.item != lost_item::gpu_pass) continue;
    lost += one.count;
    dropped += one.cause == loss_cause::ring_full ? one.count : 0;
  }
  const auto timed =
      static_cast<std::uint64_t>(std::ranges::count(list.frames, true, &run_frame::has_gpu_time));
  const std::uint64_t found = costs.found_passes();
  const bool knows_found =
      found != 0 && timed >= fewest_frames / 2 && are_nearly_all_exact(dropped, found + dropped);
  out.saw_all_found_passes = knows_found && are_nearly_all_exact(lost, found + lost);
  costs.add_passes(out.figures, out.saw_all_passes, knows_found);
}

inline result<run> read_run(const std::string& path, const warm_up& skip,
                            const range_request& range = {}) {
  result<capture> opened = capture::open(path);
  if (!opened) return opened.error();
  const capture_info& info = opened->info();
  run out{path,        info.process,   info.simulated, !info.triggers.empty(),
          info.damage, info.processor, info.gpus};
  out.origin = {info.pid, info.started_unix_ns};
  if (!out.is_stretch || std::ranges::any_of(info.triggers, is_ending, &captured_trigger::kind))
    out.failure = why_run_failed(*opened);
  // This drops the triggers outside the range, so what tells of the whole run is read before it.
  if (const result<> narrowed = narrow(*opened, range, path); !narrowed) {
    if (out.failure) return out;
    return narrowed.error();
  }

  const result<diagnosis> judged = diagnosis::of(*opened);
  if (!judged) return judged.error();
  const frame_facts& facts = judged->facts();
  frame_finder finder{info, facts.all_frames};
  const result<std::vector<loss>> dropped = opened->visit(finder);
  if (!dropped) return dropped.error();
  frame_list list = finder.finish(skip);
  out.devices = finder.devices;
  out.probe_ns = finder.probe_ns(list);
  verdict_reader verdicts{*judged, list};
  out.machine = verdicts.machine;
  out.hitches = std::move(verdicts.hitches);
  add_frame_times(list, out);
  add_gpu_times(list, facts.gpu.times, out);
  out.saw_all_scopes = !finder.lost_scopes_anywhere(*dropped) && out.whole_frames * 2 > out.frames;

  cost_collector costs{info, list};
  result<std::vector<loss>> losses = opened->visit(costs);
  if (!losses) return losses.error();
  out.losses = *std::move(losses);
  costs.add_scopes(out.figures, out.saw_all_scopes);
  out.saw_calls = costs.saw_calls();
  costs.add_calls(out.figures);
  add_passes(list, costs, out);
  costs.add_engine_time(out.figures);
  costs.add_counters(out.figures);
  verdicts.add_hitch_time(out.figures);
  verdicts.add_cpu_times(costs.cpu_times, out.figures);
  verdicts.add_gpu_work(out.saw_all_found_passes, out.figures);
  verdicts.allow_for_machine(out.figures);
  out.functions = functions_in(facts, list, costs.cpu_times);
  return out;
}

}  // namespace gputap::inline v2::detail::compare
