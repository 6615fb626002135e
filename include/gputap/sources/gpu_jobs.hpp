// Every process's GPU jobs, from the kernel's tracepoints.
//
//   auto jobs = gputap::reduce(gputap::tracefs_stream{}, gputap::gpu_jobs{});
#pragma once

#include <gputap/core/reduce.hpp>
#include <gputap/sources/jobs/joiner.hpp>

#include <functional>

namespace gputap::inline v2 {

// A stream reducer, for the DRM scheduler, amdgpu, i915 and virtio. A job counts in the window in
// which it ends. A profiler or a one-shot trace that reads this source also gets each job.
class gpu_jobs {
 public:
  // `on_finished` is called by whichever thread reads the source. If the source is shared its lock
  // is held, so the function must not use that source.
  explicit gpu_jobs(std::function<void(const gpu_job&)> on_finished = {})
      : tally_{.on_finished = std::move(on_finished)} {}

  static selection events(std::span<const counter_info> available) {
    std::vector<std::string> names;
    for (const detail::job_dialect* const dialect : detail::dialects_among(available)) {
      for (const detail::job_event& event : {dialect->submit, dialect->run, dialect->done}) {
        if (!event.name.empty()) names.emplace_back(event.name);
      }
    }
    if (names.empty()) names.emplace_back(detail::job_dialects[0].submit.name);  // To be told why.
    return names;
  }

  result<std::vector<counter_info>> bind(std::span<const counter_info> /*enabled*/,
                                         std::span<const event_type> types) {
    const result<bool> bound = joiner_.bind(types);
    if (!bound) return bound.error();
    has_events_ = *bound;
    if (!has_events_) return std::vector<counter_info>{};  // The stream says why.
    const auto counter = [](const char* name, const char* unit, counter_kind kind,
                            const char* what) {
      return counter_info{.name = name,
                          .unit = unit,
                          .kind = kind,
                          .counting = counter_class::activated,
                          .owner = counter_owner::device,
                          .description = what};
    };
    using enum counter_kind;
    return std::vector{
        counter("gpu.jobs", "", total, "Jobs that ended, on every GPU"),
        counter("gpu.job_time", "ns", total, "Their time on the engines"),
        counter("gpu.queue_wait", "ns", total, "Their time from submission to start"),
        counter("gpu.queue_depth", "", gauge, "Jobs submitted since tracing began, and not ended")};
  }

  void record(const trace_record& event) {
    if (!has_events_) return;
    if (joiner_.is_overgrown()) gap({.time_ns = event.time_ns});
    joiner_.record(event, tally_);
    deepest_ = std::max<std::uint64_t>(deepest_, joiner_.queue_depth());
    now_ns_ = event.time_ns;
  }

  void gap(const trace_gap& lost) {
    joiner_.gap(lost.time_ns);
    gap_ = true;
    depth_is_doubtful_until_ns_ = lost.time_ns + detail::ns_per_second;
    tally_.observers.tell(
        [&](detail::device_observer& observer) { observer.jobs_lost(lost.time_ns); });
  }

  void read(std::span<reading> out) {
    if (!has_events_) return;
    const quality counted = std::exchange(tally_.counted, quality::exact);
    const quality timed = std::max(counted, std::exchange(tally_.timed, quality::exact));
    out[0] = {tally_.jobs, counted};
    out[1] = {tally_.job_ns, timed};
    out[2] = {tally_.wait_ns, std::max(timed, std::exchange(tally_.waited, quality::exact))};
    if (!gap_) {
      // Jobs whose submission was lost may still be waiting.
      const bool doubtful = now_ns_ < depth_is_doubtful_until_ns_ || joiner_.has_stale_job(now_ns_);
      out[3] = {joiner_.queue_depth(), doubtful ? quality::estimated : quality::exact};
      out[3].peak_known = true;
      out[3].peak = deepest_;
    }
    deepest_ = joiner_.queue_depth();
    for (reading& each : out) each.gap = gap_;
    gap_ = false;
  }

  // gputap's own: see detail::observe.
  bool observe(const std::weak_ptr<detail::device_observer>& observer) {
    tally_.observers.add(observer);
    return has_events_;
  }

 private:
  struct job_tally {
    std::function<void(const gpu_job&)> on_finished;
    detail::observer_list observers{};
    std::uint64_t jobs = 0;
    std::uint64_t job_ns = 0;
    std::uint64_t wait_ns = 0;
    quality counted = quality::exact;  // These three are of the step since the last reading.
    quality timed = quality::exact;
    quality waited = quality::exact;

    void missed(std::uint64_t end_ns) {
      counted = quality::saturated;
      observers.tell([&](detail::device_observer& observer) { observer.job_missed(end_ns); });
    }

    void forgotten(std::uint64_t id) {
      counted = quality::saturated;
      observers.tell([&](detail::device_observer& observer) { observer.job_forgotten(id); });
    }

    void handed_over(std::uint64_t id, const gpu_job& job) const {
      observers.tell([&](detail::device_observer& observer) { observer.job_handed_over(id, job); });
    }

    void finished(std::uint64_t id, const gpu_job& job) {
      ++jobs;
      job_ns += job.end_ns.value_or(job.start_ns) - job.start_ns;
      wait_ns += job.start_ns - std::min(job.start_ns, job.submit_ns.value_or(job.start_ns));
      if (job.estimated) timed = quality::estimated;
      if (!job.submit_ns) waited = quality::saturated;
      if (on_finished) on_finished(job);
      observers.tell([&](detail::device_observer& observer) { observer.job_finished(id, job); });
    }
  };

  detail::job_joiner joiner_;
  job_tally tally_;
  bool has_events_ = false;
  bool gap_ = false;
  std::uint64_t deepest_ = 0;
  std::uint64_t now_ns_ = 0;
  std::uint64_t depth_is_doubtful_until_ns_ = 0;
};

static_assert(stream_reducer<gpu_jobs>);

}  // namespace gputap::inline v2
