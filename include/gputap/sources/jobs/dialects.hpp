// Which tracepoints and fields describe a job, for each driver.
#pragma once

#include <gputap/core/selection.hpp>
#include <gputap/core/trace_record.hpp>

#include <array>

namespace gputap::inline v2::detail {

enum class job_step : std::uint8_t { submit, run, done };

// Keys are compared only within one space. `fence` events are every driver's, jobs or not, and
// hold only 32 bits of each half of a key.
enum class key_space : std::uint8_t { scheduler, fence, virtio };

struct job_event {
  std::string_view name{};
  std::array<std::string_view, 3> key{};  // Its fields; the first may be empty, and so the second.
};

struct job_dialect {
  std::string_view
      family;  // A family's dialects describe the same jobs, so only the first is used.
  key_space space;
  job_event submit;
  job_event run;  // It may have none.
  job_event done;
  std::string_view engine;  // The field that names the ring. Empty for i915's class and instance.
};

inline constexpr job_event fence_signaled{"dma_fence/dma_fence_signaled", {"", "context", "seqno"}};
inline constexpr job_event i915_request_add{"i915/i915_request_add", {"", "ctx", "seqno"}};

inline constexpr std::array job_dialects{
    job_dialect{"scheduler",
                key_space::scheduler,
                {"gpu_scheduler/drm_sched_job_queue", {"", "fence_context", "fence_seqno"}},
                {"gpu_scheduler/drm_sched_job_run", {"", "fence_context", "fence_seqno"}},
                {"gpu_scheduler/drm_sched_job_done", {"", "fence_context", "fence_seqno"}},
                "name"},
    job_dialect{"scheduler",
                key_space::scheduler,
                {"gpu_scheduler/drm_sched_job", {"", "", "fence"}},
                {"gpu_scheduler/drm_run_job", {"", "", "fence"}},
                {"gpu_scheduler/drm_sched_process_job", {"", "", "fence"}},
                "name"},
    job_dialect{"scheduler",
                key_space::fence,
                {"amdgpu/amdgpu_cs_ioctl", {"", "context", "seqno"}},
                {"amdgpu/amdgpu_sched_run_job", {"", "context", "seqno"}},
                fence_signaled,
                "timeline"},
    job_dialect{"i915",
                key_space::fence,
                i915_request_add,
                {"i915/i915_request_in", {"", "ctx", "seqno"}},
                {"i915/i915_request_out", {"", "ctx", "seqno"}},
                ""},
    job_dialect{"i915", key_space::fence, i915_request_add, {}, fence_signaled, ""},
    job_dialect{"virtio",
                key_space::virtio,
                {"virtio_gpu/virtio_gpu_cmd_queue", {"dev", "vq", "seqno"}},
                {},
                {"virtio_gpu/virtio_gpu_cmd_response", {"dev", "vq", "seqno"}},
                "name"},
};

// `events` are counters or event types.
template <class Named>
std::vector<const job_dialect*> dialects_among(std::span<const Named> events) {
  const auto has = [&](const job_event& wanted) {
    return wanted.name.empty() ||
           std::ranges::find(events, wanted.name, &Named::name) != events.end();
  };
  std::vector<const job_dialect*> found;
  for (const job_dialect& dialect : job_dialects) {
    if (!found.empty() && found.back()->family == dialect.family) continue;
    if (has(dialect.submit) && has(dialect.run) && has(dialect.done)) found.push_back(&dialect);
  }
  return found;
}

struct job_key {
  key_space space{};
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  auto operator<=>(const job_key&) const = default;
};

// One event of a dialect, with its fields looked up.
class bound_job_event {
 public:
  bound_job_event(const job_dialect& dialect, job_step which, const job_event& event,
                  field_binder& fields)
      : step{which},
        has_run{!dialect.run.name.empty()},
        is_any_fence{event.name == fence_signaled.name},
        space_{dialect.space} {
    for (std::size_t i = 0; i < key_.size(); ++i) {
      if (!event.key[i].empty()) key_[i] = fields.number(event.key[i]);
    }
    completed_ = number_field{fields.optional("completed").value_or(event_field{})};
    if (which == job_step::done) return;
    if (dialect.engine.empty()) {
      engine_class_ = fields.number("class");
      instance_ = fields.number("instance");
    } else {
      engine_ = fields.text(dialect.engine);
    }
    device_ = fields.optional("dev");
    client_ = number_field{fields.optional("client_id").value_or(event_field{})};
    entity_ = number_field{fields.optional("entity").value_or(event_field{})};
    on_ring_ = number_field{fields.optional("hw_job_count").value_or(event_field{})};
  }

  job_step step;
  bool has_run;
  bool is_any_fence;

  job_key key(const trace_record& event) const noexcept {
    const std::uint64_t mask = space_ == key_space::fence ? 0xffff'ffff : UINT64_MAX;
    const auto part = [&](std::size_t i) { return key_[i](event).value_or(0) & mask; };
    return {space_, (part(0) << 32) + part(1), part(2)};
  }

  // An i915 request also leaves its engine when it is preempted.
  bool is_preemption(const trace_record& event) const noexcept { return completed_(event) == 0U; }

  std::string engine(const trace_record& event) const {
    if (engine_) return std::string{engine_->text(event)};
    constexpr std::array<std::string_view, 5> classes{"rcs", "bcs", "vcs", "vecs", "ccs"};
    const std::uint64_t kind = engine_class_(event).value_or(UINT64_MAX);
    const std::uint64_t instance = instance_(event).value_or(0);
    if (kind >= classes.size()) return "virtual";
    return concat(classes[kind], instance < 64 ? std::to_string(instance) : "");
  }

  std::string device(const trace_record& event) const {
    if (device_ && device_->is_text) return std::string{device_->text(event)};
    const std::optional<std::uint64_t> index = device_ ? device_->number(event) : std::nullopt;
    return index ? concat(space_ == key_space::virtio ? "virtio" : "card", std::to_string(*index))
                 : "";
  }

  std::optional<std::uint64_t> client(const trace_record& event) const { return client_(event); }
  std::uint64_t entity(const trace_record& event) const { return entity_(event).value_or(0); }

  // Of a run event: the jobs on its ring, itself included. More if a job takes several of the
  // scheduler's credits, and 0 if the event does not say.
  std::uint64_t on_ring(const trace_record& event) const { return on_ring_(event).value_or(0); }

 private:
  key_space space_;
  std::array<number_field, 3> key_;
  number_field engine_class_, instance_, client_, entity_, on_ring_, completed_;
  std::optional<event_field> engine_, device_;
};

}  // namespace gputap::inline v2::detail
