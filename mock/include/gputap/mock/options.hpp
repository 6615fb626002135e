// What a simulated machine and its GPUs are made of. Members and enumerators are only appended.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace gputap::inline v2::mock {

// The kernel driver that a GPU appears to have.
enum class driver { i915, xe, amdgpu, panfrost, msm };

enum class engine_class { render, copy, video, video_enhance, compute };
inline constexpr std::size_t engine_class_count = 5;

// What makes the hardware cap a GPU's clock.
enum class clock_limit { heat, power, current };

// The Mali GPU behind driver::panfrost.
struct mali_options {
  // As GET_PARAM gives it; this is a G52. An id that panfrost does not list counts like a G52.
  std::uint32_t product_id = 0x7212;

  // One bit for each core; it may have holes, and 0 becomes 1. The v4 layout (T60x, T62x, T720)
  // has room for four cores in each group, and bits beyond those are dropped.
  std::uint64_t shader_present = 0b11;

  unsigned l2_slices = 1;        // In the v5+ layout; 1 to 16.
  std::uint64_t l2_present = 1;  // In the v4 layout, one bit for each group; up to 16 bits.
  unsigned bus_bits = 128;       // Rounded down to a power of two, from 8 to 1,024.

  bool unstable_ioctls = true;  // The module parameter. Without it the counters give ENOSYS.
  bool reports_resets = false;  // As from Linux 7.3: driver 1.7, with `state` in the dump ioctl.

  // Each dump cleans the caches, which makes every running job this much longer. Up to 1 s.
  std::chrono::nanoseconds flush_cost = std::chrono::microseconds{20};

  std::size_t dump_history = 1024;  // How many of the latest dumps mali_counters::dumps() keeps.

  bool profiling = true;  // The device attribute. Without it fdinfo has no time or cycles.
};

// As AMDGPU_INFO_DEV_INFO numbers them. `ai` and `rv` are GFX9; the rest are GFX10 or later.
enum class amd_family : std::uint32_t {
  ai = 141,
  rv = 142,
  nv = 143,
  vgh = 144,
  gc_11_0_0 = 145,
  yc = 146,
  gc_11_0_1 = 148,
  gc_10_3_6 = 149,
  gc_11_5_0 = 150,
  gc_10_3_7 = 151,
  gc_12_0_0 = 152,
};

// Numbers outside their stated range are moved to its nearest end.
struct gpu_options {
  mock::driver driver = mock::driver::i915;

  // The integrated GPU is at 0000:00:02.0, discrete ones at 0000:03:00.0, 0000:04:00.0 and so on.
  // A machine has one integrated GPU at most, so a second becomes discrete.
  bool discrete = false;

  // A class listed n times has the instances 0 to n - 1. At most 64 engines are made.
  // panfrost and msm have fixed engines, whatever is listed. panfrost has `render` (fragment) and
  // `compute` (vertex and tiler), which also takes the other classes. msm runs all on `render`.
  std::vector<engine_class> engines{engine_class::render, engine_class::copy, engine_class::video,
                                    engine_class::video, engine_class::video_enhance};

  // Puts the video engines on GT 1, which sleeps and scales its clock apart from GT 0.
  bool media_gt = false;

  // The governor's range, within 1 to 10,000. The clock starts at the maximum.
  unsigned min_mhz = 300;
  unsigned max_mhz = 1200;

  // How long a GT stays awake with nothing queued. It starts asleep, and wakes at once.
  std::chrono::nanoseconds sleep_after = std::chrono::milliseconds{10};

  // Each GT draws nothing asleep and `idle_watts` awake. While an engine of it is busy it draws
  // more, by the square of the clock, up to `max_watts`. Within 0 to 10,000.
  double idle_watts = 1;
  double max_watts = 15;

  // How many of the latest jobs gpu::finished_jobs() keeps.
  std::size_t job_history = 1024;

  mali_options mali{};
  mock::amd_family amd_family = mock::amd_family::nv;  // Any other number may be cast to it.

  // Emits gpu_mem_total for the device and its users, whatever the driver. Otherwise msm does so,
  // xe does for the device alone, and the others do not.
  bool traces_memory = false;

  // With this, a client's busy time counts a job only that long after it has ended, as with drivers
  // that add it up on completion. It reaches back no further than `job_history`.
  std::optional<std::chrono::nanoseconds> accounting_delay{};

  // With this, contexts take turns on an engine, of at most this long (100 us or more), and a job
  // may be interrupted between its start and its end. `accounting_delay` is then ignored.
  std::optional<std::chrono::nanoseconds> time_slice{};
};

// Who may open perf events. The defaults let an ordinary user open them all.
struct permissions {
  int paranoid = 0;  // perf_event_paranoid. From 3, as on Debian, only root may open any event.
  bool cap_perfmon = false;
  bool root = false;
};

enum class tracefs_access {
  allowed,
  unmounted,  // /sys/kernel/tracing is an empty folder.
  forbidden,  // All under it gives EACCES, unless permissions::root is set.
};

struct tracefs_options {
  tracefs_access access = tracefs_access::allowed;
  bool new_scheduler_events = false;   // As from Linux 6.17: drm_sched_job_queue, _run and _done.
  bool i915_low_level_events = false;  // Adds i915_request_in and i915_request_out.
  bool memory_per_context = false;     // gpu_mem_total has the proposed layout, with imports.
};

struct machine_options {
  // Virtual time moves only in advance() and fence::wait(). Real time is CLOCK_MONOTONIC.
  bool real_time = false;
  mock::permissions permissions{};
  int pid = 1000;  // Of the process under test.
  int cpus = 4;    // At least 1.
  tracefs_options tracefs{};
  bool counts_descriptors = true;   // In the size of /proc/PID/fd, which is 0 before Linux 6.2.
  bool debugfs_client_ids = false;  // dri/N/clients has the name and id columns of Linux 7.2.
};

struct process_options {
  int parent = 1;  // It need not exist. An orphan's becomes 1.

  // Its fd and fdinfo folders give EACCES, unless permissions::root is set. So do perf events on
  // it, unless permissions::cap_perfmon is.
  bool other_user = false;

  unsigned plain_descriptors = 5;  // Those that are no GPU, numbered from 0. Up to 65,536.
};

}  // namespace gputap::inline v2::mock
