// What `gputap record` adds to an app that draws one frame, from the command's start to its exit.
// Each round runs the app alone and recorded, in an order that alternates, and its figures are the
// differences within it.
#include <algorithm>
#include <filesystem>
#include <future>
#include <sstream>

#include "harness.hpp"

namespace gputap::bench {
namespace {

using start_up_ms = std::array<double, 2>;  // Wall time, and the CPU time of all the processes.

// The shell times it, so that starting the X server does not count.
start_up_ms draw_one_frame(const std::string& app, const std::string& setting, bool under_record) {
  const std::string path = scratch_path("start.gputap");
  std::filesystem::remove(path);
  std::vector<std::string> command{"xvfb-run", "-a", "env", "LIBGL_ALWAYS_SOFTWARE=1", setting};
  command.insert(command.end(),
                 {"LC_ALL=C", "bash", "-c", R"(TIMEFORMAT='timed %R %U %S'; time "$@")", "bash"});
  if (under_record) command.insert(command.end(), {GPUTAP_COMMAND, "record", "-o", path, "--"});
  command.insert(command.end(), {app, "0", "0", "0"});
  const std::string output = run_child(command).output;
  std::istringstream seconds{output.substr(std::min(output.rfind("timed "), output.size()))};
  std::string word;
  double wall = 0, user = 0, system = 0;
  if (!(seconds >> word >> wall >> user >> system)) throw std::runtime_error{"no times: " + output};
  if (under_record && frames_in(path) == 0) throw std::runtime_error{"no frame: " + output};
  return {1e3 * wall, 1e3 * (user + system)};
}

start_up_ms added_to_start_up(const std::string& app, const std::string& setting) {
  constexpr std::size_t rounds = 15;
  std::array<std::array<double, rounds>, 2> added{};
  for (std::size_t round = 0; round < rounds; ++round) {
    for (const bool under_record : {round % 2 == 0, round % 2 != 0}) {
      const start_up_ms ms = draw_one_frame(app, setting, under_record);
      for (std::size_t i = 0; i < ms.size(); ++i) added[i][round] += under_record ? ms[i] : -ms[i];
    }
  }
  for (auto& figures : added) std::ranges::sort(figures);
  return {added[0][rounds / 2], added[1][rounds / 2]};
}

// Whichever of its benchmarks comes first runs the rounds.
bool add_start_up(const std::string& api, const std::string& app, const std::string& setting) {
  const std::shared_future<start_up_ms> added =
      std::async(std::launch::deferred, added_to_start_up, app, setting);
  std::size_t place = 0;
  for (const char* const figure : {"wall", "cpu"}) {
    const auto median = [=] {
      const double ms = added.get()[place];
      return outcome{1e6 * std::abs(ms), ms};
    };
    add("start_up/" + api + "/" + figure, median, 1);
    ++place;
  }
  return true;
}

[[maybe_unused]] const bool start_up_benchmarks[] = {
    add_start_up("gl", GPUTAP_SWAPS, on_llvmpipe),
    add_start_up("vulkan", GPUTAP_VULKAN_SWAPS, on_lavapipe)};

}  // namespace
}  // namespace gputap::bench
