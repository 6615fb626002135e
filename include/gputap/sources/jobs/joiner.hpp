// Joins the submit, run and done events of each job.
#pragma once

#include <gputap/core/jobs.hpp>
#include <gputap/sources/jobs/dialects.hpp>
#include <gputap/sources/jobs/ring.hpp>
#include <gputap/sources/jobs/time_slices.hpp>

#include <map>
#include <tuple>

namespace gputap::inline v2::detail {

class job_joiner {
 public:
  // False when no dialect's events are among the types.
  result<bool> bind(std::span<const event_type> types) {
    events_.assign(types.size(), std::nullopt);
    const std::vector<const job_dialect*> dialects = dialects_among(types);
    for (const job_dialect* const dialect : dialects) {
      for (const auto& [step, event] :
           {std::pair{job_step::submit, dialect->submit}, std::pair{job_step::run, dialect->run},
            std::pair{job_step::done, dialect->done}}) {
        const auto type = std::ranges::find(types, event.name, &event_type::name);
        if (type == types.end()) continue;
        field_binder fields{*type};
        events_[static_cast<std::size_t>(type - types.begin())].emplace(*dialect, step, event,
                                                                        fields);
        if (!fields.status()) return fields.status().error();
      }
    }
    return !dialects.empty();
  }

  // Calls `out.handed_over(id, job)`, `out.finished(id, job)`, `out.forgotten(id)` for a job whose
  // end was not seen, and `out.missed(time)` for an end whose job was not.
  template <class Out>
  void record(const trace_record& event, Out& out) {
    const std::optional<bound_job_event>& bound = events_[event.type];
    if (!bound) return;
    if (bound->step == job_step::done) return finish(*bound, event, out);

    const auto [entry, is_new] = in_flight_.try_emplace(bound->key(event));
    flight& job = entry->second;
    if (bound->step == job_step::submit || is_new) {  // Keys are reused.
      if (!is_new) forget(job, out);
      job = {.id = ++last_id_};
      job.job.device = bound->device(event);
      job.job.client_id = bound->client(event);
    }
    if (job.job.run_ns) return;  // It was preempted, and is back.
    job.job.engine = bound->engine(event);
    // Some Mali kernels give all their queues one name, though they run side by side.
    const bool is_many_rings = job.job.engine == "pan_js" || job.job.engine == "panthor-queue";
    if (is_many_rings) job.lane = entry->first.high != 0 ? entry->first.high : bound->entity(event);
    job.job.estimated = !bound->has_run || is_many_rings;
    job.job.start_ns = event.time_ns;
    if (bound->step == job_step::submit) {
      job.job.submit_ns = event.time_ns;
      job.job.tid = event.tid;
      ++submitted_;
    } else {
      job.job.run_ns = event.time_ns;
      const std::uint64_t on_ring = bound->on_ring(event);
      job.is_alone = on_ring == 1;
      if (job.is_alone) job.job.estimated = false;
      named_ring& ring = ring_of(job);
      ring.handed_over(event.time_ns, on_ring);
      job.may_be_elsewhere = job.job.device.empty() && !ring.has_count();
    }
    if (job.job.run_ns || !bound->has_run) out.handed_over(job.id, std::as_const(job.job));
  }

  // The events that were lost may have ended any job.
  void gap(std::uint64_t time_ns) {
    in_flight_.clear();
    submitted_ = 0;
    rings_.clear();
    sliced_.clear();
    last_missed_ns_ = time_ns;
  }

  // Jobs that were seen to be submitted, and have not ended.
  std::size_t queue_depth() const noexcept { return submitted_; }

  // The jobs of a killed process are dropped with no event, and would count for ever.
  bool has_stale_job(std::uint64_t now_ns) const {
    constexpr std::uint64_t stale_ns = 5'000'000'000;
    return std::ranges::any_of(
        in_flight_, [&](const auto& each) { return each.second.job.start_ns + stale_ns < now_ns; });
  }

  // Nothing real has this many jobs waiting, so their ends are not being traced. Call `gap`.
  bool is_overgrown() const noexcept { return in_flight_.size() >= 16'384; }

 private:
  static constexpr std::size_t most_rings = 4096;

  struct flight {
    std::uint64_t id = 0;
    std::uint64_t lane = 0;
    bool is_alone = false;          // Its ring was empty, so it started when it was handed over.
    bool may_be_elsewhere = false;  // Nothing shows that its ring is not another GPU's namesake.
    gpu_job job{};
  };

  named_ring& ring_of(const flight& job) {
    if (rings_.size() >= most_rings) rings_.clear();
    return rings_[{job.job.device, job.job.engine, job.lane}];
  }

  template <class Out>
  void forget(const flight& job, Out& out) {
    submitted_ -= job.job.submit_ns ? 1U : 0U;
    if (job.job.run_ns) ring_of(job).forget();
    out.forgotten(job.id);
  }

  template <class Out>
  void finish(const bound_job_event& bound, const trace_record& event, Out& out) {
    if (bound.is_preemption(event)) {
      const auto preempted = in_flight_.find(bound.key(event));
      if (preempted != in_flight_.end()) preempted->second.job.estimated = true;
      return;
    }
    const job_key key = bound.key(event);
    forget_earlier(key, out);
    auto entry = in_flight_.extract(key);
    if (!entry) {
      last_missed_ns_ = event.time_ns;
      if (!bound.is_any_fence) out.missed(event.time_ns);
      return;
    }
    gpu_job& job = entry.mapped().job;
    submitted_ -= job.submit_ns ? 1U : 0U;
    named_ring& ring = ring_of(entry.mapped());
    if (job.run_ns) ring.ended(event.time_ns);
    const bool is_alone = entry.mapped().is_alone;
    const bool follows_unseen_job = ring.last_end_ns == 0 && last_missed_ns_ > job.start_ns;
    job.estimated |= !is_alone && (follows_unseen_job || ring.is_several());
    job.estimated |= bound.has_run && !job.run_ns;
    // "Run" means handed to the ring, which starts a job when it has finished the one before.
    const bool ran_beside = is_alone && ring.last_end_ns > job.start_ns + named_ring::tracing_ns;
    job.estimated |=
        entry.mapped().may_be_elsewhere && ring.last_end_ns > job.start_ns + named_ring::tracing_ns;
    if (!ran_beside) job.start_ns = std::max(job.start_ns, ring.last_end_ns);
    job.end_ns = ring.last_end_ns = std::max(job.start_ns, event.time_ns);
    if (key.space == key_space::scheduler) share_engine(job, ring.last_end_ns);
    out.finished(entry.mapped().id, std::as_const(job));
  }

  // A job on one of xe's rings may have taken turns with those on the others of its class. A GPU
  // has one render engine. Jobs of the other classes may have run side by side, so keep their
  // spans.
  void share_engine(gpu_job& job, std::uint64_t end_ns) {
    const std::string kind{xe_engine_class(job.engine)};
    if (kind.empty()) return;
    if (sliced_.size() >= most_rings) sliced_.clear();
    const std::uint64_t taken_ns = sliced_[{job.device, kind}].claim(job.start_ns, end_ns);
    job.estimated |= taken_ns > named_ring::tracing_ns;
    if (kind == "rcs") job.start_ns += taken_ns;
    for (auto other = rings_.lower_bound({job.device, kind, 0}); other != rings_.end(); ++other) {
      const std::string& engine = std::get<1>(other->first);
      if (std::get<0>(other->first) != job.device || !engine.starts_with(kind)) break;
      job.estimated |= engine != job.engine && other->second.is_busy_before(end_ns);
    }
  }

  // A context's fences signal in order, so its earlier jobs have ended unseen.
  template <class Out>
  void forget_earlier(const job_key& key, Out& out) {
    if (key.space == key_space::virtio || key.high == 0) return;
    constexpr std::uint64_t half_the_range = 1U << 31;  // Further back is after a wrap.

    auto entry =
        in_flight_.lower_bound({key.space, key.high, key.low - std::min(key.low, half_the_range)});
    for (; entry != in_flight_.end() && entry->first < key; entry = in_flight_.erase(entry)) {
      forget(entry->second, out);
    }
  }

  std::vector<std::optional<bound_job_event>> events_;  // By type.
  std::map<job_key, flight> in_flight_;
  std::size_t submitted_ = 0;
  std::map<std::tuple<std::string, std::string, std::uint64_t>, named_ring> rings_;
  std::map<std::pair<std::string, std::string>, sliced_engine> sliced_;  // By device and class.
  std::uint64_t last_id_ = 0;
  std::uint64_t last_missed_ns_ = 0;
};

}  // namespace gputap::inline v2::detail
