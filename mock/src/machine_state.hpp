// Everything in a simulated machine, behind one lock, and the event loop that moves it.
//
//   handles (machine, gpu, client, ...) -> timeline -> machine_state <- kernel
//                                                        devices <- driver views -> files, perf
#pragma once

#include <gputap/mock/options.hpp>

#include "call_log.hpp"
#include "device.hpp"
#include "file_system.hpp"
#include "perf.hpp"
#include "processes.hpp"
#include "tracefs/trace_core.hpp"

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace gputap::inline v2::mock::internal {

struct machine_state {
  explicit machine_state(const machine_options& wanted);

  const machine_options options;
  std::uint64_t now_ns() const noexcept;

  // In real time this also brings the state up to now. Hold it to use anything below.
  [[nodiscard]] std::unique_lock<std::mutex> lock();

  std::uint64_t time_ns;  // How far the simulation has run.
  permissions allowed;
  file_system files;
  perf_core perf;
  trace_core trace;
  call_log calls;
  std::vector<std::unique_ptr<device>> devices;
  std::map<int, std::unique_ptr<open_file>> descriptors;
  process_table processes;
  std::uint64_t last_client_id = 0;
  std::uint64_t last_context_id = 0;

  device& add_device(const gpu_options& wanted);

  int install(std::unique_ptr<open_file> file);  // At the lowest free descriptor.
  open_file* find_file(int fd) const;

  // Runs `action` under the lock at `due_ns`. Actions due together run in the order given.
  void at(std::uint64_t due_ns, std::function<void()> action);
  std::uint64_t next_event_ns() const;
  void run_until(std::uint64_t until_ns);

  // Does all that happens at this instant: jobs end and start, GTs wake, sleep and change clock.
  void settle();

 private:
  std::mutex mutex_;
  std::atomic<std::uint64_t> published_ns_;
  std::multimap<std::uint64_t, std::function<void()>> actions_;
};

}  // namespace gputap::inline v2::mock::internal
