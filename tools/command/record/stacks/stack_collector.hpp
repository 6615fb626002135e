// Takes the stacks of a command's processes while they run, and adds them to their captures.
#pragma once

#include "../../process_capture.hpp"
#include "process_stacks.hpp"

#include <gputap/capture/writer.hpp>

#include <mutex>
#include <thread>

namespace gputap::command {

class stack_collector {
 public:
  // `folder` is private, and in memory. If it is empty, this does nothing.
  explicit stack_collector(std::filesystem::path folder);
  stack_collector(const stack_collector&) = delete;
  stack_collector& operator=(const stack_collector&) = delete;
  ~stack_collector() { stop(); }

  std::string setting() const { return bell_ ? folder_.native() : ""; }  // For GPUTAP_STACKS.

  // Makes a thread, so call it after the command has been forked.
  void start();

  // Adds what a process that still runs has given for that time. Any thread may call it.
  void write_so_far(detail::capture_writer& out, int pid, const capture_window& window);

  // It passes over those that are still being written. Returns the warnings.
  std::vector<error> add_to(std::span<const process_capture> captures);

 private:
  void stop();
  void take_samples(bool is_last_chance);
  process_stacks* owner_in(int pid, const capture_window& window) const;

  std::filesystem::path folder_;
  detail::descriptor<linux_kernel> bell_;
  std::atomic<bool> is_stopping_{false};
  std::thread thread_;
  std::mutex naming_;  // Held while names are on their way. It is locked first.
  std::mutex mutex_;   // For all below.
  module_files files_;
  std::map<std::filesystem::path, std::unique_ptr<process_stacks>> processes_;
};

}  // namespace gputap::command
