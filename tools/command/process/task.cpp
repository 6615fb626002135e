#include "task.hpp"

#include <gputap/os/process.hpp>

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace gputap::command {
namespace {

// The gate carries one byte to the child, and back the errno of a failed exec.
[[noreturn]] void exec_when_told(int gate, char* const* arguments) {
  char go = 0;
  if (TEMP_FAILURE_RETRY(::read(gate, &go, 1)) == 1) {
    ::execvp(arguments[0], arguments);
    const int failure = errno;
    ::send(gate, &failure, sizeof failure, MSG_NOSIGNAL);
  }
  ::_exit(127);
}

bool has_threads(const any_kernel& kernel, const std::string& pid) {
  return detail::directory_names(kernel, "/proc/" + pid + "/task").size() > 1;
}

}  // namespace

signal_queue::signal_queue() {
  sigemptyset(&taken_);
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGCHLD}) sigaddset(&taken_, number);
  struct sigaction hang_up{};
  ::sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&taken_, SIGHUP);
  // With SIGCHLD ignored, the kernel would throw the exit status away.
  const struct sigaction by_default{};
  ::sigaction(SIGCHLD, &by_default, &usual_child_action_);
  sigset_t blocked = taken_;
  sigaddset(&blocked, SIGPIPE);  // A closed output must not orphan the command.
  pthread_sigmask(SIG_BLOCK, &blocked, &usual_mask_);
}

std::optional<signal_queue::request> signal_queue::take(std::chrono::nanoseconds longest) const {
  const timespec limit{longest.count() / 1'000'000'000, longest.count() % 1'000'000'000};
  siginfo_t info{};
  const int number = ::sigtimedwait(&taken_, &info, &limit);
  if (number < 0 || number == SIGCHLD) return std::nullopt;
  return request{number, info.si_code == SI_KERNEL && number != SIGHUP};
}

void signal_queue::restore_in_child() const {
  ::sigaction(SIGCHLD, &usual_child_action_, nullptr);
  pthread_sigmask(SIG_SETMASK, &usual_mask_, nullptr);
}

child_command::~child_command() {
  if (gate_ >= 0) ::close(gate_);
  if (pid_ > 0 && !status_) TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

result<> child_command::prepare(std::vector<std::string> words, const signal_queue& signals) {
  program_ = words.front();
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const auto failure = [&](int number) {
    return detail::errno_error(number, "start " + program_,
                               "Raise the limits on processes and open files (`ulimit -u -n`)");
  };
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return failure(errno);
  gate_ = ends[0];
  pid_ = ::fork();
  const int fork_errno = errno;
  if (pid_ == 0) {
    ::close(gate_);
    signals.restore_in_child();
    exec_when_told(ends[1], arguments.data());
  }
  ::close(ends[1]);
  return pid_ < 0 ? failure(fork_errno) : result<>{};
}

result<> child_command::exec() {
  ::send(gate_, "", 1, MSG_NOSIGNAL);
  int failure = 0;
  if (TEMP_FAILURE_RETRY(::read(gate_, &failure, sizeof failure)) <= 0) return {};
  return detail::errno_error(
      failure, "run " + program_,
      failure == ENOENT ? "Check its name, and PATH" : "Give a program that this user may execute");
}

void child_command::send(int signal) const {
  if (pid_ > 0 && !status_) ::kill(pid_, signal);
}

std::optional<int> child_command::exit_status() {
  int status = 0;
  if (!status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return status_;
}

bool is_running(const any_kernel& kernel, int pid) {
  const std::string name = std::to_string(pid);
  const auto status = detail::read_process_status(kernel, "/proc/" + name);
  // A main thread that ends before the others is a zombie too.
  return status && (status->state != 'Z' || has_threads(kernel, name));
}

bool has_threads_or_children(const any_kernel& kernel, int pid) {
  const std::string name = std::to_string(pid);
  const auto is_child = [&](const std::string& other) {
    if (!detail::parse_number<int>(other)) return false;
    const auto status = detail::read_process_status(kernel, "/proc/" + other);
    return status && status->parent == pid;
  };
  return has_threads(kernel, name) ||
         std::ranges::any_of(detail::directory_names(kernel, "/proc"), is_child);
}

}  // namespace gputap::command
