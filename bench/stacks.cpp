// What `gputap record` costs an app whose stacks it samples: see busy_frames.cpp. The kernel's tick
// and the machine's other work interrupt the app too, so each figure is less that of the app alone.
#include <gputap/capture/reader.hpp>
#include <gputap/capture/stacks.hpp>

#include <sstream>

#include "harness.hpp"

namespace gputap::bench {
namespace {

struct busy_run {
  double wall_ns = 0, others_ns = 0, brief_ns = 0, in_hitch_ns = 0, hitches = 0;
};

struct sampled_time : capture_visitor {
  using detail_records = detail::record_list<detail::stack_sample>;
  bool stacks(const detail::stack_sample& one) {
    if (one.kind == detail::sample_kind::running)
      ns += static_cast<double>(one.end_ns - one.begin_ns);
    return true;
  }
  double ns = 0;
};

busy_run run_busy_frames(bool under_record, int seconds, int hitch_ms) {
  const std::string path = scratch_path("busy.gputap");
  std::vector<std::string> command{"xvfb-run", "-a", "env", "LIBGL_ALWAYS_SOFTWARE=1", on_softpipe};
  if (under_record) command.insert(command.end(), {GPUTAP_COMMAND, "record", "-o", path, "--"});
  command.insert(command.end(),
                 {GPUTAP_BUSY_FRAMES, std::to_string(seconds), std::to_string(hitch_ms)});
  const std::string output = run_child(command).output;
  std::istringstream numbers{output.substr(std::min(output.find("took "), output.size()))};
  std::string word;
  busy_run run;
  if (!(numbers >> word >> run.wall_ns >> run.others_ns >> run.brief_ns >> run.in_hitch_ns >>
        run.hitches))
    throw std::runtime_error{"no times: " + output};
  if (!under_record) return run;
  sampled_time sampled;
  const result<capture> opened = capture::open(path);
  if (!opened || !opened->visit(sampled) || sampled.ns <= run.hitches * hitch_ms * 1e6)
    throw std::runtime_error{"the app was not sampled: " + output};
  return run;
}

outcome steady_frames() {
  const busy_run alone = run_busy_frames(false, 8, 0);
  const busy_run recorded = run_busy_frames(true, 8, 0);
  const double ns = recorded.others_ns + std::max(recorded.brief_ns - alone.brief_ns, 0.0);
  return {ns, 100 * ns / recorded.wall_ns};
}

outcome sampled_hitch() {
  constexpr int hitch_ms = 40;
  const busy_run alone = run_busy_frames(false, 4, hitch_ms);
  const busy_run recorded = run_busy_frames(true, 4, hitch_ms);
  const double ns = recorded.in_hitch_ns - alone.in_hitch_ns;
  return {std::abs(ns), 100 * ns / (hitch_ms * 1e6)};
}

[[maybe_unused]] const bool stack_benchmarks[] = {add("record/stacks/steady", steady_frames, 5),
                                                  add("record/stacks/hitch", sampled_hitch, 5)};

}  // namespace
}  // namespace gputap::bench
