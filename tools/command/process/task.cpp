#include "task.hpp"

#include <gputap/os/process.hpp>

#include <sys/socket.h>
#include <sys/syscall.h>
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

sigset_t fatal_signals() {
  sigset_t set;
  sigfillset(&set);
  for (const int other :
       {SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGCHLD, SIGURG, SIGWINCH}) {
    sigdelset(&set, other);
  }
  return set;
}

signal_queue::signal_queue() : taken_{fatal_signals()} {
  // One that is ignored, as under `nohup`, stays so. A shell ignores SIGINT and SIGQUIT for every
  // background job, so that says nothing of what the user wants.
  for (int number = 1; number < NSIG; ++number) {
    if (number == SIGINT || number == SIGQUIT || number == SIGTERM) continue;
    if (exchange_action(number, nullptr).handler == SIG_IGN) sigdelset(&taken_, number);
  }
  sigaddset(&taken_, SIGCHLD);
  for (std::size_t i = 0; i < reserved_signals.size(); ++i) {
    const kernel_action ignore{.handler = SIG_IGN};
    usual_reserved_actions_[i] = exchange_action(reserved_signals[i], &ignore);
  }
  // With SIGCHLD ignored, the kernel would throw the exit status away.
  const struct sigaction by_default{};
  ::sigaction(SIGCHLD, &by_default, &usual_child_action_);
  pthread_sigmask(SIG_BLOCK, &taken_, &usual_mask_);
}

// Gives the action so far. With null it changes nothing.
signal_queue::kernel_action signal_queue::exchange_action(int number, const kernel_action* next) {
  kernel_action before;
  ::syscall(SYS_rt_sigaction, number, next, &before, std::size_t{NSIG / 8});
  return before;
}

std::optional<signal_queue::request> signal_queue::take(std::chrono::nanoseconds longest) const {
  const timespec limit{longest.count() / 1'000'000'000, longest.count() % 1'000'000'000};
  siginfo_t info{};
  const int number = ::sigtimedwait(&taken_, &info, &limit);
  if (number < 0 || number == SIGCHLD) return std::nullopt;
  // A write of its own to a closed pipe or past the size limit, which also fails with an errno.
  if (info.si_code == SI_USER && info.si_pid == ::getpid()) return std::nullopt;
  return request{number, info.si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT)};
}

void signal_queue::restore_in_child() const {
  for (std::size_t i = 0; i < reserved_signals.size(); ++i) {
    exchange_action(reserved_signals[i], &usual_reserved_actions_[i]);
  }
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
