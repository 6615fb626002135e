// A command and all that it starts, including what outlives it.
#pragma once

#include "../process/task.hpp"

#include <map>
#include <set>

namespace gputap::command {

struct process_end {
  int signal = 0;  // 0 if it exited.
  std::uint64_t time_ns = 0;
};

// Whether that signal is a request to end, as opposed to a crash.
inline bool asks_to_end(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
}

bool has_profiler_thread(int pid);

// This process adopts the orphans, so it must have no other children.
class process_family {
 public:
  result<> start(const std::vector<std::string>& command);

  // Returns early when a child ends or a signal comes.
  std::optional<signal_queue::request> wait(std::chrono::nanoseconds longest);

  int command_pid() const { return command_.pid(); }
  std::vector<int> members() const;  // With those that have exited and not been waited for.
  bool is_empty() const { return is_empty_; }
  std::optional<int> exit_status() const { return status_; }  // The command's own.
  std::optional<int> killed_by() const { return killed_by_; }

  // Empty for a process that still runs, or that its own parent waited for.
  std::optional<process_end> end_of(int pid) const;

  // The living processes that descend from `pid`, or that began after that time.
  std::vector<int> started_after(int pid, std::uint64_t time_ns) const;

  bool has_profiler() const;  // Whether any process has a profiler's thread.

  void send_to_command(int signal) const { command_.send(signal); }
  void send_to_all(int signal) const;
  void terminate_orphans();  // Each gets SIGTERM once.

 private:
  void reap();

  signal_queue signals_;
  child_command command_;
  std::optional<int> status_;
  std::optional<int> killed_by_;
  std::map<int, process_end> ends_;
  std::set<int> terminated_;
  bool is_empty_ = false;
};

}  // namespace gputap::command
