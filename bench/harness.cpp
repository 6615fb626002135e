#include "harness.hpp"

#include <gputap/capture/reader.hpp>
#include <gputap/profiler.hpp>

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

namespace gputap::bench {
namespace {

struct scratch_folder {
  std::string path = std::filesystem::temp_directory_path() / "gputap-bench-XXXXXX";

  scratch_folder() {
    if (mkdtemp(path.data()) == nullptr) throw std::runtime_error{"cannot make " + path};
  }
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

template <class T>
void require(const result<T>& outcome) {
  if (!outcome) throw std::runtime_error{outcome.error().message()};
}

struct event_counter : capture_visitor {
  std::uint64_t scopes = 0, frames = 0;
  void frame_start(const captured_frame_start& /*start*/) { ++frames; }
  void scope_end(const captured_scope& scope) {
    scopes += scope.ending == scope_ending::ended && scope.frame == 0 ? 1 : 0;
  }
};

event_counter count_events(const std::string& path) {
  event_counter counter;
  const result<capture> opened = capture::open(path);
  require(opened);
  require(opened->visit(counter));
  return counter;
}

double to_ns(const timeval& time) {
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_usec) * 1e3;
}

}  // namespace

bool add(const std::string& name, std::function<outcome()> run, int repetitions) {
  const auto once = [run = std::move(run)](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) {
      try {
        const outcome measured = run();
        state.SetIterationTime(measured.ns / 1e9);
        state.counters["figure"] = measured.figure.value_or(measured.ns);
      } catch (const std::exception& failure) {
        state.SkipWithError(failure.what());
      }
    }
  };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns it.
  benchmark::RegisterBenchmark(name.c_str(), once)
      ->Iterations(1)
      ->UseManualTime()
      ->Repetitions(repetitions);
  return true;
}

std::string scratch_path(const std::string& name) {
  static const scratch_folder folder;
  return folder.path + "/" + name;
}

child_result run_child(const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const std::string log = scratch_path("child.log");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, 1, 2);
  pid_t child = 0;
  const int refused =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (refused != 0) throw std::system_error{refused, std::generic_category(), "run " + command[0]};

  int status = -1;
  rusage usage{};
  wait4(child, &status, 0, &usage);
  std::ostringstream output;
  output << std::ifstream{log}.rdbuf();
  if (status != 0) throw std::runtime_error{command[0] + " failed: " + output.str()};
  return {output.str(), to_ns(usage.ru_utime) + to_ns(usage.ru_stime)};
}

std::uint64_t frames_in(const std::string& path) { return count_events(path).frames; }

recording::recording(profiler_options options) : path_{scratch_path(options.output)} {
  options.output = path_;
  result<profiler> started = profiler::start(options);
  require(started);
  profiler_ = std::make_unique<profiler>(*std::move(started));
  GPUTAP_THREAD_NAME("bench");
  std::this_thread::sleep_for(std::chrono::milliseconds{50});
}

recording::~recording() = default;

void recording::stop() { require(profiler_->stop()); }

std::uint64_t recording::scopes_delivered() const { return count_events(path_).scopes; }

void recording::require_scopes(std::uint64_t expected) const {
  if (const std::uint64_t delivered = scopes_delivered(); delivered != expected) {
    throw std::runtime_error{"the capture holds " + std::to_string(delivered) + " scopes of " +
                             std::to_string(expected)};
  }
}

}  // namespace gputap::bench
