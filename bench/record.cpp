// What `gputap record` adds to a frame, beside MangoHud logging the same app. Each round runs the
// app alone and under each, in an order that rotates, and its figures are differences within it.
#include <gputap/capture/reader.hpp>

#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <sstream>

#include "harness.hpp"

namespace gputap::bench {
namespace {

using words = std::vector<std::string>;

enum recorder : std::uint8_t { alone, with_gputap, with_mangohud };

struct drawn {
  double ns_per_frame = 0;
  std::uint64_t frames = 0;
};

// MangoHud 0.6.8 starts its log with the app, whatever delay it is given, and writes it when its
// two seconds are over. So each app is timed within those, and then draws on for at least this
// long.
constexpr std::chrono::milliseconds untimed_end{1100};

struct timed_app {
  std::string name;
  std::string setting;  // Of the environment, which chooses the driver.
  words command;
  drawn (*read)(const std::string& output);
  int rounds;
};

drawn read_swaps(const std::string& output) {
  std::istringstream numbers{output.substr(std::min(output.find("drew "), output.size()))};
  std::string word;
  std::uint64_t frames = 0;
  double ns = 0;
  if (!(numbers >> word >> frames >> ns)) throw std::runtime_error{"no frame time: " + output};
  return {ns / static_cast<double>(frames), frames};
}

drawn read_glmark2(const std::string& output) {
  constexpr double timed_ns = 0.7e9;
  const std::size_t at = output.find("FrameTime:", output.find("[build]"));
  if (at == std::string::npos) throw std::runtime_error{"no frame time: " + output};
  const double ns = 1e6 * std::stod(output.substr(at + 10));
  return {ns, static_cast<std::uint64_t>(0.9 * timed_ns / ns)};  // It rounds its figure.
}

std::uint64_t frames_with_gpu_time(const std::string& path) {
  struct : capture_visitor {
    std::uint64_t count = 0;
    void gpu_span(const captured_gpu_span& span) { count += span.failure ? 0U : 1U; }
  } counter;
  const result<capture> opened = capture::open(path);
  return opened && opened->visit(counter) ? counter.count : 0;
}

// For a run that has just ended. A log that stopped before the timed frames did would be cheap.
std::uint64_t logged_lines(const std::string& folder) {
  const auto now = std::chrono::file_clock::now();
  std::uint64_t count = 0;
  for (const auto& file : std::filesystem::directory_iterator{folder}) {
    if (now - file.last_write_time() > untimed_end) {
      throw std::runtime_error{"MangoHud's log may have ended before the timed frames did"};
    }
    std::ifstream log{file.path()};
    for (std::string line; std::getline(log, line);) ++count;
  }
  return count;
}

struct frame_cost {
  double ns = 0;
  double bytes = 0;  // In gputap's capture, with a share of all that it holds besides frames.
};

frame_cost cost_per_frame(const timed_app& app, recorder kind) {
  const std::string folder = scratch_path("record");
  const std::string capture = folder + "/run.gputap";
  std::filesystem::remove_all(folder);
  std::filesystem::create_directory(folder);
  const std::array<words, 3> prefixes{
      {{},
       {GPUTAP_COMMAND, "record", "-o", capture, "--"},
       {"MANGOHUD_CONFIG=no_display,permit_upload=0,autostart_log=1,log_duration=2,log_interval=0,"
        "output_folder=" +
            folder,
        "mangohud", "--dlsym"}}};
  // On one CPU, the recorder's own threads count too, and no frame waits for an idle core to wake.
  static const std::string cpu = std::to_string(::sched_getcpu());
  words command{"taskset",  "-c", cpu, "xvfb-run", "-a", "env", "LIBGL_ALWAYS_SOFTWARE=1",
                app.setting};
  command.insert(command.end(), prefixes[kind].begin(), prefixes[kind].end());
  command.insert(command.end(), app.command.begin(), app.command.end());
  const drawn timed = app.read(run_child(command).output);
  if (kind == alone) return {timed.ns_per_frame};
  const std::uint64_t kept =
      kind == with_gputap ? frames_with_gpu_time(capture) : logged_lines(folder);
  // gputap must have them all. MangoHud's log has fewer rows than frames on a busy machine, which
  // can only lower its cost, so it need only show that it was logging.
  if (kept < (kind == with_gputap ? timed.frames : timed.frames / 10)) {
    throw std::runtime_error{(kind == with_gputap ? "gputap kept " : "MangoHud kept ") +
                             std::to_string(kept) + " frames of " + std::to_string(timed.frames)};
  }
  if (kind == with_mangohud) return {timed.ns_per_frame};
  return {timed.ns_per_frame, static_cast<double>(std::filesystem::file_size(capture)) /
                                  static_cast<double>(frames_in(capture))};
}

// Each list is sorted.
struct round_figures {
  std::array<std::vector<double>, 3> ns;  // By recorder: the frame time alone, or what was added.
  std::vector<double> bytes;
};

round_figures run_rounds(const timed_app& app) {
  round_figures all;
  for (int round = 0; round < app.rounds; ++round) {
    std::array<frame_cost, 3> costs{};
    for (int turn = 0; turn < 3; ++turn) {
      const auto kind = static_cast<recorder>((round + turn) % 3);
      costs[kind] = cost_per_frame(app, kind);
    }
    all.ns[alone].push_back(costs[alone].ns);
    all.ns[with_gputap].push_back(costs[with_gputap].ns - costs[alone].ns);
    all.ns[with_mangohud].push_back(costs[with_mangohud].ns - costs[alone].ns);
    all.bytes.push_back(costs[with_gputap].bytes);
  }
  for (std::vector<double>& figures : all.ns) std::ranges::sort(figures);
  std::ranges::sort(all.bytes);
  return all;
}

// Whichever of its benchmarks comes first runs the rounds.
bool add_app(const timed_app& app) {
  const std::shared_future<round_figures> rounds =
      std::async(std::launch::deferred, run_rounds, app);
  const auto add_figure = [&](const std::string& name, recorder kind, bool is_spread) {
    const auto figure = [=] {
      const std::vector<double>& ns = rounds.get().ns[kind];
      const double shown = is_spread ? ns.back() - ns.front() : ns[ns.size() / 2];
      return outcome{std::abs(shown), shown / 1e3};
    };
    add("record/" + app.name + "/" + name + (is_spread ? "_spread" : ""), figure, 1);
  };
  for (const bool is_spread : {false, true}) {
    add_figure("alone", alone, is_spread);
    add_figure("gputap", with_gputap, is_spread);
    add_figure("mangohud", with_mangohud, is_spread);
  }
  const auto bytes = [=] {
    const std::vector<double>& all = rounds.get().bytes;
    return outcome{0, all[all.size() / 2]};
  };
  return add("record/" + app.name + "/bytes", bytes, 1);
}

// What gputap's threads and the command take of a core, at 60 frames a second, beside a stand-in
// for NVML whose calls cost what a real driver's do. softpipe has no threads of its own.
outcome beside_nvidia() {
  const std::string path = scratch_path("nvidia.gputap");
  const std::string output =
      run_child({"xvfb-run", "-a", "env", "LIBGL_ALWAYS_SOFTWARE=1", on_softpipe,
                 std::string{"LD_PRELOAD="} + GPUTAP_NVIDIA_MACHINE, GPUTAP_COMMAND, "record", "-o",
                 path, "--", GPUTAP_PACED_SWAPS, "1000", "11000"})
          .output;
  std::istringstream numbers{output.substr(std::min(output.find("took "), output.size()))};
  std::string word;
  double cpu_ns = 0;
  double wall_ns = 0;
  if (!(numbers >> word >> cpu_ns >> wall_ns)) throw std::runtime_error{"no CPU time: " + output};
  const result<capture> opened = capture::open(path);
  const auto has_nvml = [](const std::vector<counter_info>& set) {
    return std::ranges::count(set, "nvml/energy", &counter_info::name) != 0;
  };
  if (!opened || std::ranges::none_of(opened->info().counter_sets, has_nvml)) {
    throw std::runtime_error{"the stand-in was not sampled: " + output};
  }
  return {cpu_ns, 100 * cpu_ns / wall_ns};
}

[[maybe_unused]] const bool record_benchmarks[] = {
    add("record/nvidia/at_60_hz", beside_nvidia, 3),
    add_app({"softpipe", on_softpipe, {GPUTAP_SWAPS, "500", "1200", "2300"}, read_swaps, 7}),
    add_app({"llvmpipe", on_llvmpipe, {GPUTAP_SWAPS, "500", "1200", "2300"}, read_swaps, 7}),
    add_app({"lavapipe", on_lavapipe, {GPUTAP_VULKAN_SWAPS, "500", "1200", "2300"}, read_swaps, 5}),
    add_app({"glmark2",
             on_llvmpipe,
             {"glmark2", "--reuse-context", "-b", "clear:duration=0.45", "-b", "build:duration=0.7",
              "-b", "clear:duration=1.2"},
             read_glmark2,
             7}),
};

}  // namespace
}  // namespace gputap::bench
