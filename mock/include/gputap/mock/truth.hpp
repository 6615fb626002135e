// What really happened on a simulated GPU, whatever its driver reports. Totals run from the GPU's
// creation, so subtract two readings. Times are exact; cycles and energy are rounded down.
#pragma once

#include <gputap/mock/options.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace gputap::inline v2::mock {

// Time on the engines, including that of jobs still running.
struct usage {
  std::uint64_t busy_ns = 0;
  std::uint64_t busy_cycles = 0;
  std::uint64_t finished_jobs = 0;
};

// Each entry is summed over the instances of its class.
struct usage_by_class {
  std::array<usage, engine_class_count> classes{};

  const usage& operator[](engine_class kind) const {
    return classes[static_cast<std::size_t>(kind)];
  }
};

struct engine_truth {
  engine_class kind = engine_class::render;
  unsigned instance = 0;
  unsigned gt = 0;
  mock::usage usage{};
  std::size_t queue_depth = 0;  // Now, counting the running job.
};

// A GT is a group of engines that share a clock and sleep together.
struct gt_truth {
  bool awake = false;
  unsigned frequency_mhz = 0;  // The clock now; while asleep, the one it would wake at.
  unsigned requested_mhz = 0;  // Above `frequency_mhz` only while throttled.
  std::uint64_t awake_ns = 0;
  std::uint64_t cycles = 0;             // The integral of the clock while awake.
  std::uint64_t requested_cycles = 0;   // The same for the requested clock.
  std::uint64_t frequency_changes = 0;  // Of either clock.
  std::uint64_t power_transitions = 0;  // Wakings plus fallings asleep.
};

struct client_truth {
  std::uint64_t id = 0;  // Unique on the machine.
  int pid = 0;
  std::string name{};
  usage_by_class usage{};
  std::uint64_t memory_bytes = 0;  // Allocated by this client and not yet freed.
  std::uint64_t peak_memory_bytes = 0;
  std::uint64_t imported_bytes = 0;
};

// How long each unit was busy with the jobs of the first render engine.
struct unit_times {
  std::uint64_t graphics_pipe_ns = 0;
  std::uint64_t command_processor_ns = 0;
  std::uint64_t color_ns = 0;
  std::uint64_t depth_ns = 0;
  std::uint64_t primitive_assembly_ns = 0;
  std::uint64_t scan_converter_ns = 0;
  std::uint64_t shader_launch_ns = 0;
  std::uint64_t shader_export_ns = 0;
  std::uint64_t texture_addressing_ns = 0;
  std::uint64_t geometry_ns = 0;
};

// One instant of a GPU.
struct gpu_truth {
  std::uint64_t time_ns = 0;
  std::vector<engine_truth> engines{};  // In the order of gpu_options::engines.
  std::vector<gt_truth> gts{};          // Never empty.
  std::vector<client_truth> clients{};  // The open ones, oldest first.
  std::uint64_t energy_nj = 0;
  double power_watts = 0;
  std::uint64_t interrupts = 0;    // One for each job that ran to its end.
  std::uint64_t memory_bytes = 0;  // A shared buffer counts once.
  std::uint64_t peak_memory_bytes = 0;
  std::uint64_t resets = 0;
  unit_times units{};

  // Summed over the instances of the class.
  std::uint64_t busy_ns(engine_class kind = engine_class::render) const {
    std::uint64_t sum = 0;
    for (const engine_truth& engine : engines) {
      if (engine.kind == kind) sum += engine.usage.busy_ns;
    }
    return sum;
  }
};

// A job that has ended. One that never ran has `start_ns` equal to `end_ns`.
struct job_record {
  std::uint64_t id = 0;  // Counts submissions to the GPU from 1.
  std::string name{};
  std::uint64_t client_id = 0;
  std::uint64_t context_id = 0;
  engine_class engine = engine_class::render;
  unsigned instance = 0;
  std::uint64_t submit_ns = 0;
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;

  // 0, or why it failed: EIO (a reset), ENODEV (the driver is unbound), EBADF (its client was
  // closed before it was submitted), EINVAL (no such engine, or a fence of another machine).
  int error = 0;
};

}  // namespace gputap::inline v2::mock
