// What the command costs for each frame of a capture that has very many, each with one GPU span.
#include <gputap/gpu_span.hpp>

#include <map>
#include <random>

#include "harness.hpp"

namespace gputap::bench {
namespace {

// A simulated game at about 60 frames a second. One frame in a thousand is slow.
std::string record_frames(std::uint64_t frames) {
  struct simulation {
    std::uint64_t now_ns = 1'000'000'000;
    thread_times spent{0, 0};
    virtual_clock::task step;
  };
  const auto game = std::make_shared<simulation>();
  const std::string name = "frames-" + std::to_string(frames) + ".gputap";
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
      gpu_span::issue("scene", "graphics").finish(begin_ns, end_ns);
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
child_result run_on_frames(std::uint64_t frames, std::vector<std::string> command) {
  static std::map<std::uint64_t, std::string> captures;
  if (!captures.contains(frames)) captures[frames] = record_frames(frames);
  command.insert(command.begin(), {"time", "-f", "peak %M", GPUTAP_COMMAND});
  command.push_back(captures[frames]);
  return run_child(command);
}

outcome time_per_frame(std::uint64_t frames) {
  run_on_frames(frames, {"report"});
  return against_floor(
      [&] { return run_on_frames(frames, {"report"}).cpu_ns / static_cast<double>(frames); });
}

outcome peak_megabytes(std::uint64_t frames, const std::vector<std::string>& command) {
  const child_result ran = run_on_frames(frames, command);
  return {ran.cpu_ns, std::stod(ran.output.substr(ran.output.rfind("peak ") + 5)) * 1024 / 1e6};
}

constexpr std::uint64_t million = 1'000'000;

outcome export_peak(std::uint64_t frames) {
  return peak_megabytes(frames, {"export", "--format", "perfetto", "-o", "/dev/null"});
}

[[maybe_unused]] const bool long_capture_benchmarks[] = {
    add(
        "frames/1M/report", [] { return time_per_frame(million); }, 3),
    add(
        "frames/10M/report", [] { return time_per_frame(10 * million); }, 1),
    add(
        "frames/1M/report_memory", [] { return peak_megabytes(million, {"report"}); }, 1),
    add(
        "frames/10M/report_memory", [] { return peak_megabytes(10 * million, {"report"}); }, 1),
    add(
        "frames/1M/export_memory", [] { return export_peak(million); }, 1),
    add(
        "frames/10M/export_memory", [] { return export_peak(10 * million); }, 1),
};

}  // namespace
}  // namespace gputap::bench
