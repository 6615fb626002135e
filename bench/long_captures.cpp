// What the command costs for each frame of a capture that has very many, and for each GPU span.
#include <gputap/gpu_span.hpp>

#include <map>
#include <random>

#include "harness.hpp"

namespace gputap::bench {
namespace {

// A simulated game at about 60 frames a second. One frame in a thousand is slow.
std::string record_frames(std::uint64_t frames, std::uint64_t spans_per_frame) {
  struct simulation {
    std::uint64_t now_ns = 1'000'000'000;
    thread_times spent{0, 0};
    virtual_clock::task step;
  };
  const auto game = std::make_shared<simulation>();
  const std::string name =
      "frames-" + std::to_string(frames) + "-" + std::to_string(spans_per_frame) + ".gputap";
  recording run{{.output = name,
                 .clock = {[game] { return game->now_ns; },
                           [&](virtual_clock::task step) { game->step = std::move(step); },
                           [game] { return game->spent; }}}};
  std::minstd_rand random;
  std::optional<std::uint64_t> due_ns = 0;
  for (std::uint64_t frame = 0; frame < frames; ++frame) {
    {
      GPUTAP_FRAME();
      const std::uint64_t cpu_ns =
          (frame % 1000 == 500 ? 40'000'000 : 4'000'000) + random() % 999'999;
      game->spent = {game->spent.running_ns.value_or(0) + cpu_ns,
                     game->spent.run_queue_ns.value_or(0) + random() % 9'999};
      game->now_ns += cpu_ns;
      const std::uint64_t begin_ns = game->now_ns + random() % 99'999;
      const std::uint64_t end_ns = begin_ns + 11'000'000 + random() % 999'999;
      const std::uint64_t span_ns = (end_ns - begin_ns) / spans_per_frame;
      for (std::uint64_t i = 0; i < spans_per_frame; ++i) {
        gpu_span::issue("scene", "graphics")
            .finish(begin_ns + i * span_ns, begin_ns + (i + 1) * span_ns);
      }
      GPUTAP_SCOPE("present");
      game->now_ns = end_ns + random() % 99'999;
    }
    if (due_ns && game->now_ns >= *due_ns) due_ns = game->step(game->now_ns);
  }
  run.stop();
  game->step = nullptr;
  return scratch_path(name);
}

// GNU time gives the peak memory, since a child of this process would inherit this one's peak.
child_result run_on_frames(std::uint64_t frames, std::vector<std::string> command,
                           std::uint64_t spans_per_frame = 1) {
  static std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> captures;
  std::string& capture = captures[{frames, spans_per_frame}];
  if (capture.empty()) capture = record_frames(frames, spans_per_frame);
  command.insert(command.begin(), {"time", "-f", "peak %M", GPUTAP_COMMAND});
  command.push_back(capture);
  return run_child(command);
}

outcome time_per_frame(std::uint64_t frames) {
  run_on_frames(frames, {"report"});
  return against_floor(
      [&] { return run_on_frames(frames, {"report"}).cpu_ns / static_cast<double>(frames); });
}

outcome peak_megabytes(const child_result& ran) {
  return {ran.cpu_ns, std::stod(ran.output.substr(ran.output.rfind("peak ") + 5)) * 1024 / 1e6};
}

constexpr std::uint64_t million = 1'000'000;

// The capture's length is fixed, since the clock readings that a reader keeps grow with that.
outcome export_peak(std::uint64_t spans) {
  constexpr std::uint64_t frames = 100'000;
  return peak_megabytes(
      run_on_frames(frames, {"export", "--format", "pftrace", "-o", "/dev/null"}, spans / frames));
}

[[maybe_unused]] const bool long_capture_benchmarks[] = {
    add(
        "frames/1M/report", [] { return time_per_frame(million); }, 3),
    add(
        "frames/10M/report", [] { return time_per_frame(10 * million); }, 1),
    add(
        "frames/1M/report_memory",
        [] { return peak_megabytes(run_on_frames(million, {"report"})); }, 1),
    add(
        "frames/10M/report_memory",
        [] { return peak_megabytes(run_on_frames(10 * million, {"report"})); }, 1),
    add(
        "spans/1M/export_memory", [] { return export_peak(million); }, 1),
    add(
        "spans/10M/export_memory", [] { return export_peak(10 * million); }, 1),
};

}  // namespace
}  // namespace gputap::bench
