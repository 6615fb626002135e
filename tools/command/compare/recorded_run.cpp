#include "recorded_run.hpp"

#include "../command_line.hpp"
#include "../stop_signals.hpp"
#include "../units.hpp"

#include <analysis/run_failure.hpp>
#include <gputap/capture/reader.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

namespace gputap::command::comparing {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// It leads a process group, so that all that it starts can be killed at once.
result<pid_t> spawn(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND, 0666);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t pid = 0;
  const int failed =
      ::posix_spawn(&pid, arguments[0], &files, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (failed == 0) return pid;
  return detail::errno_error(failed, "start `gputap record`",
                             "Check the disk, and the limits on processes (`ulimit -u`)");
}

// As a shell gives it. Empty if the process still runs when `goes_on` says to stop waiting.
std::optional<int> exit_status_of(pid_t pid, const std::function<bool()>& goes_on) {
  for (int status = 0;; std::this_thread::sleep_for(50ms)) {
    if (::waitpid(pid, &status, WNOHANG) == pid)
      return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (!goes_on()) return std::nullopt;
  }
}

// `record` passes the request on, and finishes the capture. A game that hangs may never take it.
void end_run(pid_t pid) {
  const auto deadline = steady_clock::now() + 5s;
  ::kill(pid, SIGTERM);
  if (exit_status_of(pid, [&] { return steady_clock::now() < deadline; })) return;
  ::kill(-pid, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid, nullptr, 0));
}

// Plain words need no shell, which would stand for the app in `record`'s messages.
std::vector<std::string> words_of(const run_request& request) {
  std::vector<std::string> words;
  if (request.command.find_first_of("\"'`$&|;<>()*?[]{}~#=!\\\n\t") == std::string::npos &&
      !request.command.starts_with("exec ")) {
    for (std::string_view rest = request.command; !rest.empty(); rest = detail::trim(rest))
      words.emplace_back(detail::take_until(rest, ' '));
  } else {
    words = {"/bin/sh", "-c", request.command + (request.arguments.empty() ? "" : " \"$@\""), "sh"};
  }
  words.insert(words.end(), request.arguments.begin(), request.arguments.end());
  return words;
}

std::optional<std::string> why_failed(int status, const std::string& capture_path,
                                      std::uint64_t frames_due) {
  if (status > 128 && status < 128 + NSIG) {
    return fmt::format("the run was killed by signal {} ({})", status - 128,
                       ::strsignal(status - 128));
  }
  if (status == exit_error) return "the run, or `gputap record` itself, exited with status 2";
  if (status != 0) return fmt::format("the run exited with status {}", status);
  const result<capture> opened = capture::open(capture_path);
  if (opened) {
    std::optional<std::string> failure = detail::why_run_failed(*opened);
    const std::uint64_t drawn = opened->info().frames_begun;
    if (failure || drawn >= frames_due) return failure;
    return fmt::format("the run ended after {} of the {} frames that --frames asks for", drawn,
                       frames_due);
  }
  if (opened.error().code == std::errc::no_such_file_or_directory)
    return std::string{detail::drew_no_frame};
  return "its capture cannot be read: " + opened.error().cause;
}

}  // namespace

result<std::optional<std::string>> record_run(
    const run_request& request, const std::string& capture_path, const std::string& log,
    const std::function<void(std::chrono::nanoseconds)>& tick) {
  std::error_code failed;
  std::vector<std::string> words{std::filesystem::read_symlink("/proc/self/exe", failed), "record",
                                 "-o", capture_path};
  if (failed) return detail::errno_error(failed.value(), "find gputap itself", "Mount /proc");
  words.insert(words.end(), request.record_options.begin(), request.record_options.end());
  words.emplace_back("--");
  std::ranges::move(words_of(request), std::back_inserter(words));

  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the kernel would throw the status away.
  const auto started = steady_clock::now();
  const result<pid_t> pid = spawn(std::move(words), log);
  if (!pid) return pid.error();
  const std::optional<int> status = exit_status_of(*pid, [&] {
    tick(steady_clock::now() - started);
    return !stop_requested() && steady_clock::now() - started < request.timeout;
  });
  if (status) return why_failed(*status, capture_path, request.frames_due);
  end_run(*pid);
  return std::optional{fmt::format(
      "the run had not ended after {}. If it never ends by itself, give --frames or --duration; if "
      "it needs longer, raise --timeout",
      format_duration(static_cast<double>(request.timeout.count())))};
}

}  // namespace gputap::command::comparing
