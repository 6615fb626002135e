// What the benchmarks share: files, child programs, a profiler, and how to report a figure.
#pragma once

#include <gputap/record/options.hpp>

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "timing.hpp"

namespace gputap::inline v2 {
class profiler;
}

namespace gputap::bench {

// One run of a benchmark. The table shows the median `figure`, or with none the median time.
struct outcome {
  double ns = 0;
  std::optional<double> figure{};

  outcome(double time_ns, std::optional<double> shown = {}) : ns{time_ns}, figure{shown} {}
  outcome(cost measured) : outcome{measured.ns, measured.floors} {}
};

// Registers a benchmark that times itself. One that throws fails the whole run.
bool add(const std::string& name, std::function<outcome()> run, int repetitions = 15);

// In a folder that is removed at exit.
std::string scratch_path(const std::string& name);

struct child_result {
  std::string output;  // Standard output and error.
  double cpu_ns = 0;
};

// Throws unless the program exits with 0.
child_result run_child(const std::vector<std::string>& command);

// Settings of a child's environment, each of which chooses a software driver.
inline constexpr const char* on_softpipe = "GALLIUM_DRIVER=softpipe";
inline constexpr const char* on_llvmpipe = "GALLIUM_DRIVER=llvmpipe";
inline constexpr const char* on_lavapipe =
    "VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/lvp_icd.x86_64.json";

// How many frames begin in that capture. Throws if it cannot be read.
std::uint64_t frames_in(const std::string& path);

// A profiler with its default sources, which has had time to make its memory ready.
class recording {
 public:
  explicit recording(profiler_options options);
  ~recording();

  void stop();

  // After `stop`. Dropped scopes are cheap, so a figure counts only if all are in the capture.
  std::uint64_t scopes_delivered() const;
  void require_scopes(std::uint64_t expected) const;

 private:
  std::string path_;
  std::unique_ptr<profiler> profiler_;
};

// Subjects, each holding one empty scope.
void scope_in_executable();
subject scope_in_library();
extern "C" void scope_in_c();

// Registers the benchmarks that run other profilers.
void add_peers();

}  // namespace gputap::bench
