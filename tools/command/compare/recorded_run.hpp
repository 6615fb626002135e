// One run of a build under `gputap record`, as a process of its own.
#pragma once

#include <gputap/core/result.hpp>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace gputap::command::comparing {

struct run_request {
  std::string command;                 // For the shell.
  std::vector<std::string> arguments;  // They follow it, untouched.
  std::vector<std::string> record_options;
  std::chrono::nanoseconds timeout{};
  std::uint64_t frames_due = 0;  // A run that ends with fewer has failed.
};

// Waits for the run, or ends it on a request to stop: see stop_signals.hpp. Its output, and that of
// `record`, goes to `log`. `tick` is called now and then with the time so far.
//
// Gives why the run failed, as a clause, or nothing if it left a whole capture with frames.
result<std::optional<std::string>> record_run(
    const run_request& request, const std::string& capture_path, const std::string& log,
    const std::function<void(std::chrono::nanoseconds)>& tick);

}  // namespace gputap::command::comparing
