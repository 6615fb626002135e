// The job tracepoints of the DRM scheduler, amdgpu and i915, and those of their fences.
#include <gputap/core/text.hpp>

#include "../drivers/drivers.hpp"
#include "../machine_state.hpp"
#include "gpu_events.hpp"

#include <unistd.h>

#include <deque>
#include <map>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;
using std::uint64_t;

constexpr int scheduler_thread = 310;
constexpr int interrupted_task = 0;  // The idle task.

// One context's queue on one engine.
struct entity {
  uint64_t address = 0;
  uint64_t fence_context = 0;  // Of the finished fences. That of the scheduled ones is one less.
  std::string ring;
  uint64_t last_seqno = 0;
  uint64_t waiting = 0;
};

struct traced_job {
  entity* queue = nullptr;
  uint64_t seqno = 0;
  uint64_t fence_address = 0;
  int submit_cpu = 0;
  bool started = false;
};

std::string amdgpu_ring(const device& gpu, const engine& unit) {
  const std::string number = std::to_string(unit.instance);
  switch (unit.kind) {
    case engine_class::render:
      return gpu.options.amd_family < amd_family::nv && unit.instance == 0
                 ? "gfx"
                 : concat("gfx_0.", number, ".0");
    case engine_class::copy: return concat("sdma", number);
    case engine_class::video: return concat("vcn_dec_", number);
    case engine_class::video_enhance: return concat("vpe", unit.instance == 0 ? "" : number);
    default: return concat("comp_1.", number, ".0");
  }
}

// xe has a scheduler for each queue, and names it after its class and its number on the device.
std::string ring_name(const device& gpu, const engine& unit, std::size_t queue_number) {
  constexpr std::array xe_classes{"rcs", "bcs", "vcs", "vecs", "ccs"};
  switch (gpu.options.driver) {
    case driver::amdgpu: return amdgpu_ring(gpu, unit);
    case driver::panfrost: return "pan_js";
    case driver::msm: return "ring0";
    default: return concat(xe_classes[intel_class_number(unit.kind)], std::to_string(queue_number));
  }
}

// Keeps the fences, and leaves to each driver what it says of them.
class job_tracer : public device_view {
 public:
  explicit job_tracer(device& traced)
      : gpu{traced},
        core{traced.host.trace},
        signaled{core,
                 "dma_fence",
                 "dma_fence_signaled",
                 {{string_field, "driver"},
                  {string_field, "timeline"},
                  {"unsigned int", "context"},
                  {"unsigned int", "seqno"}}} {}

  void job_queued(const engine& unit, const queued_job& job) final {
    const auto [found, added] = entities_.try_emplace({job.context->id, &unit});
    entity& queue = found->second;
    if (added) {
      queue = {new_address(), core.last_fence_context += 2,
               ring_name(gpu, unit, entities_.size() - 1)};
    }
    const trace_origin origin = origin_of(*job.context->client);
    const traced_job& traced =
        jobs_[job.done->job.id] = {&queue, ++queue.last_seqno, take_fence_address(), origin.cpu};
    submitted(origin, unit, job.done->job, traced);
    ++queue.waiting;
  }

  void job_started(const engine& unit, const queued_job& job) final {
    traced_job& traced = jobs_[job.done->job.id];
    traced.started = true;
    --traced.queue->waiting;
    started({core.task_cpu(), scheduler_thread}, unit, job.done->job, traced);
  }

  void job_ended(const engine& unit, const queued_job& job) final {
    const traced_job traced = jobs_[job.done->job.id];
    jobs_.erase(job.done->job.id);
    ended({(traced.submit_cpu + 1) % core.cpus(), interrupted_task}, unit, traced);
    freed_.emplace_back(traced.fence_address, gpu.host.time_ns);
  }

  device& gpu;
  trace_core& core;
  const trace_event signaled;

 private:
  virtual void submitted(trace_origin at, const engine& unit, const job_record& job,
                         const traced_job& traced) = 0;
  virtual void started(trace_origin at, const engine& unit, const job_record& job,
                       const traced_job& traced) = 0;
  virtual void ended(trace_origin at, const engine& unit, const traced_job& traced) = 0;

  uint64_t new_address() { return core.last_address += 0x100; }

  // Not one freed in this very instant: events of equal time on two CPUs have no order.
  uint64_t take_fence_address() {
    if (freed_.empty() || freed_.front().second == gpu.host.time_ns) return new_address();
    const uint64_t address = freed_.front().first;
    freed_.pop_front();
    return address;
  }

  std::map<std::pair<uint64_t, const engine*>, entity> entities_;
  std::map<uint64_t, traced_job> jobs_;              // By id.
  std::deque<std::pair<uint64_t, uint64_t>> freed_;  // Addresses, and since when.
};

class scheduler_tracer final : public job_tracer {
 public:
  explicit scheduler_tracer(device& traced)
      : job_tracer{traced}, renamed_{traced.host.options.tracefs.new_scheduler_events} {
    if (renamed_) {
      queue_ = new_job_event("drm_sched_job_queue");
      run_ = new_job_event("drm_sched_job_run");
      done_ = {core,
               "gpu_scheduler",
               "drm_sched_job_done",
               {{"u64", "fence_context"}, {"u64", "fence_seqno"}}};
    } else {
      queue_ = old_job_event("drm_sched_job");
      run_ = old_job_event("drm_run_job");
      done_ = {core, "gpu_scheduler", "drm_sched_process_job", {fence_field}};
    }
    if (gpu.options.driver == driver::amdgpu) add_amdgpu_events();
  }

 private:
  static constexpr trace_field fence_field{"struct dma_fence *", "fence"};

  trace_event old_job_event(std::string_view name) {
    return {core,
            "gpu_scheduler",
            name,
            {{"struct drm_sched_entity *", "entity"},
             fence_field,
             {string_field, "name"},
             {"uint64_t", "id"},
             {"u32", "job_count"},
             {"int", "hw_job_count"}}};
  }

  trace_event new_job_event(std::string_view name) {
    return {core,
            "gpu_scheduler",
            name,
            {{string_field, "name"},
             {"u32", "job_count"},
             {"int", "hw_job_count"},
             {string_field, "dev"},
             {"u64", "fence_context"},
             {"u64", "fence_seqno"},
             {"u64", "client_id"}}};
  }

  void add_amdgpu_events() {
    const trace_field id{"uint64_t", "sched_job_id"};
    const trace_field timeline{string_field, "timeline"};
    const trace_field fence_context{renamed_ ? "u64" : "unsigned int", "context"};
    const trace_field seqno{fence_context.type, "seqno"};
    const trace_field ring{string_field, "ring"};
    const trace_field ibs{"u32", "num_ibs"};
    const auto make = [&](std::string_view name, std::initializer_list<trace_field> fields) {
      return trace_event{core, "amdgpu", name, fields};
    };
    if (renamed_) {
      cs_ = make("amdgpu_cs_ioctl", {timeline, fence_context, seqno, fence_field, ring, ibs});
      amd_run_ = make("amdgpu_sched_run_job", {timeline, fence_context, seqno, ring, ibs});
    } else {
      cs_ = make("amdgpu_cs_ioctl", {id, timeline, fence_context, seqno, fence_field, ring, ibs});
      amd_run_ = make("amdgpu_sched_run_job", {id, timeline, fence_context, seqno, ring, ibs});
    }
  }

  void fire_job(const trace_event& event, trace_origin at, const engine& unit,
                const job_record& job, const traced_job& traced) const {
    const entity& queue = *traced.queue;
    const uint64_t on_ring = unit.running ? 1 : 0;
    if (renamed_) {
      event.fire(at, {queue.ring, queue.waiting, on_ring, gpu.bus_name, queue.fence_context,
                      traced.seqno, job.client_id});
    } else {
      event.fire(at,
                 {queue.address, traced.fence_address, queue.ring, job.id, queue.waiting, on_ring});
    }
  }

  // amdgpu never fills in its event's `fence`.
  void submitted(trace_origin at, const engine& unit, const job_record& job,
                 const traced_job& traced) override {
    const entity& queue = *traced.queue;
    if (renamed_) {
      cs_.fire(at, {queue.ring, queue.fence_context, traced.seqno, 0U, queue.ring, 1U});
    } else {
      cs_.fire(at, {job.id, queue.ring, queue.fence_context, traced.seqno, 0U, queue.ring, 1U});
    }
    fire_job(queue_, at, unit, job, traced);
  }

  void started(trace_origin at, const engine& unit, const job_record& job,
               const traced_job& traced) override {
    const entity& queue = *traced.queue;
    fire_job(run_, at, unit, job, traced);
    if (renamed_) {
      amd_run_.fire(at, {queue.ring, queue.fence_context, traced.seqno, queue.ring, 1U});
    } else {
      amd_run_.fire(at, {job.id, queue.ring, queue.fence_context, traced.seqno, queue.ring, 1U});
    }
    signaled.fire(at, {"drm_sched", queue.ring, queue.fence_context - 1, traced.seqno});
  }

  void ended(trace_origin at, const engine& /*unit*/, const traced_job& traced) override {
    const entity& queue = *traced.queue;
    if (!traced.started) {
      signaled.fire(at, {"drm_sched", queue.ring, queue.fence_context - 1, traced.seqno});
    } else if (renamed_) {
      done_.fire(at, {queue.fence_context, traced.seqno});
    } else {
      done_.fire(at, {traced.fence_address});
    }
    signaled.fire(at, {"drm_sched", queue.ring, queue.fence_context, traced.seqno});
  }

  bool renamed_;
  trace_event queue_, run_, done_, cs_, amd_run_;
};

class i915_tracer final : public job_tracer {
 public:
  explicit i915_tracer(device& traced) : job_tracer{traced} {
    const trace_field dev{"u32", "dev"};
    const trace_field ctx{"u64", "ctx"};
    const trace_field kind{"u16", "class"};
    const trace_field instance{"u16", "instance"};
    const trace_field seqno{"u32", "seqno"};
    add_ = {core, "i915", "i915_request_add", {dev, ctx, kind, instance, seqno, {"u32", "tail"}}};
    if (!gpu.host.options.tracefs.i915_low_level_events) return;
    in_ = {core,
           "i915",
           "i915_request_in",
           {dev, ctx, kind, instance, seqno, {"u32", "port"}, {"s32", "prio"}}};
    out_ = {
        core, "i915", "i915_request_out", {dev, ctx, kind, instance, seqno, {"u32", "completed"}}};
  }

 private:
  void submitted(trace_origin at, const engine& unit, const job_record& /*job*/,
                 const traced_job& traced) override {
    add_.fire(at, {gpu.index, traced.queue->fence_context, intel_class_number(unit.kind),
                   unit.instance, traced.seqno, traced.seqno * 192 % 16384});
  }

  void started(trace_origin at, const engine& unit, const job_record& /*job*/,
               const traced_job& traced) override {
    in_.fire(at, {gpu.index, traced.queue->fence_context, intel_class_number(unit.kind),
                  unit.instance, traced.seqno, 0U, 0U});
  }

  // Once a request has signalled, i915 no longer tells its timeline's name.
  void ended(trace_origin at, const engine& unit, const traced_job& traced) override {
    signaled.fire(at, {"i915", "signaled", traced.queue->fence_context, traced.seqno});
    if (!traced.started) return;
    out_.fire(at, {gpu.index, traced.queue->fence_context, intel_class_number(unit.kind),
                   unit.instance, traced.seqno, 1U});
  }

  trace_event add_, in_, out_;
};

}  // namespace

trace_origin origin_of(const client_state& client) {
  machine_state& host = client.gpu->host;
  return {host.trace.task_cpu(), client.pid == host.options.pid ? gettid() : client.pid};
}

void trace_jobs(device& gpu) {
  if (gpu.options.driver == driver::i915) {
    gpu.views.push_back(std::make_unique<i915_tracer>(gpu));
  } else {
    gpu.views.push_back(std::make_unique<scheduler_tracer>(gpu));
  }
}

}  // namespace gputap::inline v2::mock::internal
