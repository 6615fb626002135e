// A simulated machine and its GPUs. Both are copyable, thread-safe handles to shared state, which
// lives as long as any handle does. Machines share nothing with each other.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/mock/kernel.hpp>
#include <gputap/mock/options.hpp>
#include <gputap/mock/truth.hpp>
#include <gputap/mock/work.hpp>

#include <linux/perf_event.h>

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2::mock {

namespace internal {
class device;
}

// The kinds of system call. `read` includes pread.
enum class call {
  open,
  close,
  read,
  write,
  ioctl,
  perf_event_open,
  list_directory,
  readlink,
  stat,
  mkdir,
  rmdir,
};

struct call_fault {
  mock::call call = mock::call::read;
  int error = EIO;          // A positive errno. A failed close still closes, as on Linux.
  std::uint64_t count = 1;  // How many matching calls fail.

  // Empty matches every call of the kind. "/sys/bus" matches that path and those under it, as the
  // caller spelled them, and descriptors opened by them. "i915" matches the events of that PMU.
  std::string target{};
};

// One call of perf_event_open.
struct perf_open {
  perf_event_attr attr{};
  int pid = 0;
  int cpu = 0;
  int group_fd = -1;
  unsigned long flags = 0;
  std::string pmu{};  // Empty when no PMU has `attr.type`.
  int result = 0;     // The descriptor, or -errno.
};

class gpu;

// A clock, processes, a file system, descriptors and any number of GPUs.
class machine {
 public:
  explicit machine(const machine_options& options = {});

  gpu add_gpu(const gpu_options& options = {}) const;
  std::vector<gpu> gpus() const;

  mock::kernel kernel() const;

  // In virtual time, scheduled tasks run inside advance() and fence::wait(), on the calling thread,
  // each at exactly its deadline; a new task is due at once. A task may call anything here. Tasks
  // are dropped with the machine's last handle, not counting kernels and clocks, so they may own
  // only those. In real time `schedule` is empty.
  virtual_clock clock() const;

  // Virtual time starts at 1,000 s. Takes no lock.
  std::uint64_t now_ns() const noexcept;

  // Lets time pass, as CPU work would; in real time it sleeps. In virtual time, calls from several
  // threads take turns, so their durations add up.
  void advance(std::chrono::nanoseconds duration) const;

  // The same, as waiting for a CPU and as being blocked. In virtual time the clock's `times` and
  // `threads` tell these three apart, for all threads as one, whose id is that of the last to call.
  // Waiting for a fence is being blocked, unless its driver spins. A task's calls count as neither.
  void preempt(std::chrono::nanoseconds duration) const;
  void sleep(std::chrono::nanoseconds duration) const;

  // Files. Paths are absolute; missing folders are made, and what was at the path is replaced.
  void add_file(std::string_view path, std::string_view contents) const;
  void add_link(std::string_view path, std::string_view target) const;
  void remove(std::string_view path) const;  // With all that is under it.

  // Processes, each with its folder in /proc. A new client's process is added with it. Ending one
  // closes the clients that no other holds; the process under test cannot be ended.
  void add_process(int pid, std::string_view name = {}, const process_options& options = {}) const;
  void end_process(int pid) const;

  // Adds a PMU that accepts any config, and returns its type. Its sysfs folder holds only `type`.
  std::uint32_t add_pmu(std::string_view name) const;

  // Makes an event of such a PMU, or of PERF_TYPE_SOFTWARE, happen `amount` times. The software
  // clocks (task-clock, cpu-clock) follow the machine's time by themselves.
  void count_event(std::uint32_t type, std::uint64_t config, std::uint64_t amount) const;

  // Faults.
  void set_permissions(const permissions& allowed) const;  // Open events are not affected.
  void fail(const call_fault& fault) const;

  // The next read of `target` (as in call_fault) gives at most `bytes`.
  void shorten_read(std::size_t bytes, std::string_view target = {}) const;

  // From now on each read of `target` (as in call_fault) takes this long, as a sensor does whose
  // driver waits for its firmware. One that only finds the end of the file takes no time. Scheduled
  // tasks wait meanwhile. `delayed_reads` counts them, also where the delay is 0.
  void delay_reads(std::string_view target, std::chrono::nanoseconds each) const;
  std::uint64_t delayed_reads(std::string_view target) const;

  // From now on the PMU's events run for this share (0 to 1) of the time they are enabled, and see
  // that share of their counts. False when there is no such PMU.
  bool multiplex(std::string_view pmu, double running_share) const;

  // What the code under test did. Failed calls count too.
  std::uint64_t calls(call kind) const;
  std::uint64_t calls(call kind, std::string_view pmu) const;  // Those on the PMU's events.
  std::size_t open_descriptors() const;
  std::vector<perf_open> perf_opens() const;  // The latest 4,096, oldest first.

 private:
  friend internal::access;
  std::shared_ptr<internal::timeline> timeline_;
};

class gpu {
 public:
  // Makes a machine with this one GPU.
  explicit gpu(const gpu_options& options = {}, const machine_options& host = {});

  mock::machine machine() const { return machine_; }
  mock::kernel kernel() const { return machine_.kernel(); }
  virtual_clock clock() const { return machine_.clock(); }
  std::uint64_t now_ns() const noexcept { return machine_.now_ns(); }
  void advance(std::chrono::nanoseconds duration) const { machine_.advance(duration); }

  std::string pci_address() const;  // "0000:00:02.0"; empty for panfrost and msm.
  std::string pmu_name() const;     // "i915", "xe_0000_00_02.0"; empty for the other drivers.
  std::string render_node() const;  // "/dev/dri/renderD128"

  client add_client(const client_options& options = {}) const;
  client self() const;  // The client of the process under test, opened on first use.
  fence submit(const job_options& job) const { return self().submit(job); }

  // Holds every GT's requested clock at `mhz`, kept within the GPU's range. Empty gives it back to
  // the governor, which looks at the load every 50 ms.
  void pin_frequency(std::optional<unsigned> mhz) const;

  // Caps the actual clock, whatever is requested. Empty lifts the cap. While the cap is below the
  // request, i915, xe and amdgpu give `limit` as the reason.
  void throttle(std::optional<unsigned> mhz, clock_limit limit = clock_limit::heat) const;

  gpu_truth truth() const;
  std::vector<job_record> finished_jobs() const;  // In the order they ended.

  // For the next `lasting`, the driver reports each busy total `amount` too low, for engines and
  // for clients.
  void dip_busy(std::chrono::nanoseconds amount, std::chrono::nanoseconds lasting) const;

  // Ends the running jobs, hung or not, with EIO. Queued ones carry on.
  void reset() const;

  // The driver's files vanish and its jobs fail. Its open events still read, but stand still.
  void unbind() const;

 private:
  friend internal::access;
  gpu(mock::machine host, internal::device& device);

  mock::machine machine_;
  internal::device* device_;  // Owned by the machine.
};

}  // namespace gputap::inline v2::mock
