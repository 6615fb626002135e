// The one discrete-event GPU behind every driver. All of it is guarded by the machine's lock.
#pragma once

#include <gputap/mock/work.hpp>

#include "clients.hpp"
#include "gt.hpp"
#include "job_load.hpp"

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gputap::inline v2::mock::internal {

struct file_node;
struct machine_state;

struct fence_state {
  job_record job;
  bool signaled = false;

  // For a job that a GL driver was given. Only `arrives_ns` changes later.
  std::uint64_t arrives_ns = 0;  // At the GPU. `never` while it is held, until `flush` is called.
  std::function<void()> flush{};
  bool is_spun_on = false;
};

struct queued_job {
  std::shared_ptr<fence_state> done;
  std::shared_ptr<context_state> context;
  std::vector<std::shared_ptr<fence_state>> after;
  std::uint64_t work_left = 0;  // In MHz * ns. Done before the fixed part.
  std::uint64_t fixed_left_ns = 0;
  bool hangs = false;
  std::uint64_t stall_left_ns = 0;  // Comes first, and makes no progress.
  std::uint64_t size = 0;           // Both parts at the start, in MHz * ns at the highest clock.
  job_counts counts{};
  unit_pattern units{};
  std::chrono::nanoseconds time_slice{};
  bool has_started = false;  // With time slices, it may be back in the queue since.
  std::uint64_t ran_ns = 0;
};

struct engine {
  engine_class kind = engine_class::render;
  unsigned instance = 0;
  unsigned gt = 0;
  std::optional<queued_job> running{};
  std::deque<queued_job> queue{};
  usage_meter usage{};

  // With time slices: whose turn it is, or 0, and until when.
  std::uint64_t turn_context_id = 0;
  std::uint64_t turn_ends_ns = 0;

  std::size_t depth() const { return queue.size() + (running ? 1 : 0); }
};

// How a driver's interface follows the GPU, where reading its state on demand is not enough.
class device_view {
 public:
  virtual ~device_view() = default;

  // Nothing on the GPU changed between the two times.
  virtual void elapse(std::uint64_t /*from_ns*/, std::uint64_t /*to_ns*/) {}

  // A job that is queued also ends, though perhaps without starting.
  virtual void job_queued(const engine& /*unit*/, const queued_job& /*job*/) {}
  virtual void job_started(const engine& /*unit*/, const queued_job& /*job*/) {}
  virtual void job_ended(const engine& /*unit*/, const queued_job& /*job*/) {}

  // The client may be another GPU's, since buffers are shared.
  virtual void memory_changed(const client_state& /*client*/) {}
  virtual void client_closed(const client_state& /*client*/) {}
  virtual void after_reset() {}
};

class device {
 public:
  device(machine_state& machine, const gpu_options& wanted);
  device(const device&) = delete;
  device& operator=(const device&) = delete;

  machine_state& host;
  const gpu_options options;  // Brought into range.
  const unsigned index;       // The N of cardN.
  const std::string pci_address;
  const std::uint64_t created_ns;
  std::string pmu_name;
  std::string bus_name;  // The PCI address, or the name of the platform device.
  std::array<int, 3> driver_version{};
  std::map<std::uint32_t, std::shared_ptr<file_node>> nodes;  // By minor; the render node is last.

  std::vector<engine> engines;
  std::vector<gt> gts;
  std::vector<std::shared_ptr<client_state>> clients;  // The open ones.
  std::shared_ptr<client_state> self;
  memory_meter memory;
  std::deque<job_record> history;
  std::uint64_t interrupts = 0;
  bool bound = true;
  bool hang_next_job = false;

  std::vector<std::unique_ptr<device_view>> views;
  std::vector<std::function<void()>> on_unbind;

  template <class View>
  View* view() const {
    for (const auto& each : views) {
      if (auto* const found = dynamic_cast<View*>(each.get())) return found;
    }
    return nullptr;
  }

  // Commands. Each leaves the machine settled.
  std::shared_ptr<client_state> add_client(const client_options& wanted);
  // The same, but no descriptor refers to it yet.
  std::shared_ptr<client_state> open_client(const client_options& wanted, std::uint32_t minor);
  // A null entry of `after` stands for a fence of another machine. `job.after` is not read.
  // `done` is the job's fence, if one was given out ahead.
  std::shared_ptr<fence_state> submit(const std::shared_ptr<context_state>& context,
                                      const job_options& job,
                                      std::vector<std::shared_ptr<fence_state>> after = {},
                                      std::shared_ptr<fence_state> done = {});
  void pin_frequency(std::optional<unsigned> mhz);
  void throttle(std::optional<unsigned> mhz, clock_limit limit);
  void hold_awake(unsigned gt_index, bool hold);
  void wake();                                         // The first GT, for `sleep_after`.
  void keep_awake_until(std::uint64_t until_ns);       // The first GT.
  std::uint64_t stall_running_jobs(std::uint64_t ns);  // Returns the time added, in all.
  void dip_busy(std::uint64_t amount_ns, std::uint64_t until_ns);
  void reset();
  void unbind();

  // The steps of the machine's event loop. The two that return a flag say whether they did any.
  std::uint64_t next_event_ns() const;
  void elapse(std::uint64_t from_ns, std::uint64_t to_ns);
  bool finish_due_jobs();
  bool start_ready_jobs();
  void update_gts();

  const engine* find_engine(engine_class kind, unsigned instance) const;
  std::uint64_t reported_busy_ns(const engine& unit) const;  // With any injected dip.
  std::uint64_t dip_ns() const;                              // The one in force now.
  std::uint64_t age_ns() const;
  std::uint64_t asleep_ns(unsigned gt_index) const;
  std::uint64_t energy_nj() const;
  std::uint64_t video_memory_bytes() const;
  // The part of so many bytes that is evicted. Only a discrete amdgpu evicts, from all alike.
  std::uint64_t evicted_of(std::uint64_t bytes) const;
  job_counts counts() const;
  const queued_job* graphics_job() const;  // What the first render engine runs, or null.
  gpu_truth truth() const;

 private:
  engine* choose_engine(const job_options& job);
  std::uint64_t work_ns(const job_options& job) const;
  void add_progress(job_counts& sum, const queued_job& job) const;
  void add_unit_times(unit_times& sum, const engine& unit, const queued_job& job) const;
  void finish_started(const engine& unit, const queued_job& job, int error);
  void finish_running(engine& unit, int error);
  void signal(fence_state& done, int error);
  void fail_unstarted(fence_state& done, int error);

  job_counts ended_counts_;
  unit_times ended_units_;
  std::uint64_t last_job_id_ = 0;
  std::uint64_t resets_ = 0;
  std::uint64_t dip_ns_ = 0;
  std::uint64_t dip_until_ns_ = 0;
};

}  // namespace gputap::inline v2::mock::internal
