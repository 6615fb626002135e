// The process that stat counts or record runs, and the signals that arrive meanwhile.
#pragma once

#include "../any_kernel.hpp"

#include <gputap/core/result.hpp>

#include <array>
#include <chrono>
#include <csignal>

namespace gputap::command {

// Those that end a process by default, and that the C library lets it block.
sigset_t fatal_signals();

// Blocks the signals that would end gputap, so that they can be taken one at a time. A fault
// of its own still ends it. Make it before any thread.
class signal_queue {
 public:
  struct request {
    int number;
    bool from_terminal;  // Then the whole foreground job has had it.

    bool asks_to_stop() const {
      return number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP;
    }
  };

  signal_queue();

  // Waits for one of them. It also returns early, with none, when a child ends.
  std::optional<request> take(std::chrono::nanoseconds longest) const;

  void restore_in_child() const;

 private:
  // The kernel's `struct sigaction`, of which only the first member is used.
  struct kernel_action {
    void (*handler)(int) = SIG_DFL;
    std::array<std::uint64_t, 4> rest{};
  };
  // The C library keeps two real-time signals for itself, and will neither block nor ignore them.
  static constexpr std::array<int, 2> reserved_signals{32, 33};

  static kernel_action exchange_action(int number, const kernel_action* next);

  std::array<kernel_action, reserved_signals.size()> usual_reserved_actions_{};
  sigset_t taken_{};
  sigset_t usual_mask_{};
  struct sigaction usual_child_action_{};
};

// A command that is held just before its exec, so that counters can be attached to it. It runs
// only once `exec` is called.
class child_command {
 public:
  child_command() = default;
  child_command(const child_command&) = delete;
  child_command& operator=(const child_command&) = delete;
  ~child_command();

  result<> prepare(std::vector<std::string> words, const signal_queue& signals);
  result<> exec();

  int pid() const { return pid_; }
  void send(int signal) const;

  // Empty while it runs. 128 + the signal if it was killed.
  std::optional<int> exit_status();

 private:
  std::string program_;
  int pid_ = -1;
  int gate_ = -1;
  std::optional<int> status_;
};

bool is_running(const any_kernel& kernel, int pid);

// perf events would miss these: they follow one thread, and what it starts afterwards.
bool has_threads_or_children(const any_kernel& kernel, int pid);

}  // namespace gputap::command
