// The CPU time that `gputap record` adds to a frame of 100 passes and 5,000 draws. On a simulated
// driver that does nothing, all of it is gputap's own. A software driver adds its work on the
// queries. Each round runs the app in every way, in an order that rotates.
#include <gputap/capture/reader.hpp>

#include <future>
#include <map>
#include <sstream>

#include "harness.hpp"
#include "passes/frames.hpp"

namespace gputap::bench {
namespace {

struct pass_driver {
  std::string api, name;
  std::string setting;  // Of the environment, which chooses it.
  unsigned frames;
};

struct pass_recording {
  const char* name;
  const char* option;
  bool has_passes, has_statistics;
};

constexpr std::array<pass_recording, 3> pass_recordings{{{"statistics", nullptr, true, true},
                                                         {"times", "--no-statistics", true, false},
                                                         {"none", "--no-passes", false, false}}};

struct pass_costs {
  std::uint64_t frames = 0;
  double frame_ns = 0, draw_ns = 0;
};

pass_costs draw_passes(const pass_driver& driver, const std::vector<std::string>& recorder) {
  std::vector<std::string> command{"xvfb-run", "-a", "env", "LIBGL_ALWAYS_SOFTWARE=1",
                                   driver.setting};
  command.insert(command.end(), recorder.begin(), recorder.end());
  command.insert(command.end(), {GPUTAP_PASSES_APP, driver.api, std::to_string(driver.frames)});
  const std::string output = run_child(command).output;
  std::istringstream numbers{output.substr(std::min(output.find("drew "), output.size()))};
  std::string word;
  pass_costs costs;
  if (!(numbers >> word >> costs.frames >> costs.frame_ns >> costs.draw_ns)) {
    throw std::runtime_error{"no frame time: " + output};
  }
  return costs;
}

// A pass that is dropped is cheap, so a run counts only if all but its first and last few are kept.
pass_costs record_passes(const pass_driver& driver, const pass_recording& way) {
  const std::string path = scratch_path("passes.gputap");
  std::vector<std::string> recorder{GPUTAP_COMMAND, "record", "-o", path, "--"};
  if (way.option != nullptr) recorder.insert(recorder.end() - 1, way.option);
  const pass_costs costs = draw_passes(driver, recorder);
  struct : capture_visitor {
    std::uint64_t timed = 0, counted = 0;
    void gpu_pass(const captured_gpu_pass& pass) {
      if (!pass.is_named_by_app) return;
      ++timed;
      counted += pass.values.empty() ? 0U : 1U;
    }
  } kept;
  const auto is_due = [&](std::uint64_t count, bool is_wanted) {
    return is_wanted ? count >= (costs.frames - 4) * passes_per_frame : count == 0;
  };
  const result<capture> opened = capture::open(path);
  if (!opened || !opened->visit(kept) || !is_due(kept.timed, way.has_passes) ||
      !is_due(kept.counted, way.has_statistics)) {
    throw std::runtime_error{detail::concat("the capture of ", way.name, " has ",
                                            std::to_string(kept.timed), " passes, and ",
                                            std::to_string(kept.counted), " with statistics, in ",
                                            std::to_string(costs.frames), " frames")};
  }
  return costs;
}

// By the benchmark's name, in its row's unit.
using pass_figures = std::map<std::string, std::vector<double>>;

pass_figures run_pass_rounds(const pass_driver& driver) {
  constexpr std::size_t rounds = 5, ways = pass_recordings.size();
  pass_figures all;
  for (std::size_t round = 0; round < rounds; ++round) {
    std::array<pass_costs, ways + 1> costs;  // The last is of the app alone.
    for (std::size_t turn = 0; turn <= ways; ++turn) {
      const std::size_t way = (round + turn) % costs.size();
      costs[way] =
          way == ways ? draw_passes(driver, {}) : record_passes(driver, pass_recordings[way]);
    }
    all["alone"].push_back(costs.back().frame_ns / 1e3);
    all["draw"].push_back(costs.front().draw_ns - costs.back().draw_ns);
    for (std::size_t way = 0; way < ways; ++way) {
      all[pass_recordings[way].name].push_back((costs[way].frame_ns - costs.back().frame_ns) / 1e3 /
                                               passes_per_frame);
    }
  }
  for (auto& [name, figures] : all) std::ranges::sort(figures);
  return all;
}

// Whichever of its benchmarks comes first runs the rounds.
bool add_pass_driver(const pass_driver& driver) {
  const std::shared_future<pass_figures> rounds =
      std::async(std::launch::deferred, run_pass_rounds, driver);
  for (const char* name : {"alone", "statistics", "times", "none", "draw"}) {
    const auto median = [=] {
      const std::vector<double>& figures = rounds.get().at(name);
      return outcome{std::abs(figures[figures.size() / 2]), figures[figures.size() / 2]};
    };
    add("passes/" + driver.api + "/" + driver.name + "/" + name, median, 1);
  }
  return true;
}

[[maybe_unused]] const bool pass_benchmarks[] = {
    add_pass_driver({"gl", "simulated", "LD_PRELOAD=" GPUTAP_IDLE_GL, 200}),
    add_pass_driver({"gl", "softpipe", on_softpipe, 20}),
    add_pass_driver({"vulkan", "simulated", "VK_ICD_FILENAMES=" GPUTAP_IDLE_VULKAN, 200}),
    add_pass_driver({"vulkan", "lavapipe", on_lavapipe, 20}),
};

}  // namespace
}  // namespace gputap::bench
