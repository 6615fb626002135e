// Lays a capture's jobs out on a timeline, each with an arrow from the scope that submitted it.
// Jobs and scopes come in no common order, so this takes three passes: `submissions` finds the
// jobs, the walk over the scopes starts the arrows, and `job_tracks` ends them.
#pragma once

#include <gputap/analysis/jobs.hpp>
#include <gputap/export/lanes.hpp>

namespace gputap::inline v2::detail {

// A job's flow id is its position among the capture's jobs, from 1.
class submissions : public skimming_visitor {
 public:
  explicit submissions(const capture_info& info) {
    for (const captured_thread& thread : info.threads) by_thread_.push_back(&by_tid_[thread.tid]);
  }
  submissions(const submissions&) = delete;
  submissions& operator=(const submissions&) = delete;

  void job(const gpu_job& one) {
    has_arrow_.push_back(false);
    const auto thread = by_tid_.find(one.tid);
    if (one.tid == 0 || thread == by_tid_.end()) return;
    if (!one.submit_ns || *one.submit_ns > one.start_ns) return;
    thread->second.emplace(*one.submit_ns, has_arrow_.size());
  }
  void jobs_lost(std::uint64_t /*time_ns*/) { lost_ = true; }

  bool tells_of_jobs() const noexcept { return lost_ || !has_arrow_.empty(); }
  bool waits_for(std::uint32_t thread) const noexcept { return !by_thread_[thread]->empty(); }
  bool has_arrow(flow_id flow) const { return flow <= has_arrow_.size() && has_arrow_[flow - 1]; }

  // Calls `start(time_ns, flow)` for each job submitted in the scope, and not in one inside it.
  template <class Start>
  void claim(const captured_scope& scope, Start start) {
    waiting& mine = *by_thread_[scope.thread];
    const auto first = mine.lower_bound(scope.begin_ns);
    const auto last = mine.lower_bound(std::max(scope.end_ns, scope.begin_ns + 1));
    // A scope whose end was lost may have been over by then, and so may those around it.
    for (auto at = first; at != last && scope.ending != scope_ending::lost; ++at) {
      has_arrow_[at->second - 1] = true;
      start(at->first, at->second);
    }
    mine.erase(first, last);
  }

 private:
  using waiting = std::multimap<std::uint64_t, flow_id>;  // By time of submission.

  std::map<std::int32_t, waiting> by_tid_;
  std::vector<waiting*> by_thread_;
  std::vector<bool> has_arrow_;
  bool lost_ = false;
};

inline std::vector<annotation> job_notes(const gpu_job& job) {
  std::vector<annotation> notes{{"queue wait ns", "unknown"}, {"tid", "unknown"}};
  if (const std::optional<std::uint64_t> wait_ns = queue_wait_ns(job)) notes[0].value = *wait_ns;
  if (job.tid > 0) notes[1].value = static_cast<std::uint64_t>(job.tid);
  if (job.client_id) notes.push_back({"client", *job.client_id});
  if (job.estimated) notes.push_back({"estimated", "yes"});
  return notes;
}

template <timeline_writer Writer>
class job_tracks : public skimming_visitor {
 public:
  job_tracks(const submissions& arrows, Writer& out)
      : arrows_{arrows}, out_{out}, name_{out.add_name("job")} {}

  void job(const gpu_job& one) {
    const std::string label = "GPU " + trace_text(engine_label(one.device, one.engine));
    const std::uint64_t end_ns = std::max(one.start_ns, one.end_ns.value_or(0));
    lanes& engine = engines_.try_emplace(label, label).first->second;
    const track_id track = engine.take(out_, one.start_ns, end_ns);
    out_.begin(track, one.start_ns, name_, job_notes(one));
    if (arrows_.has_arrow(++flow_)) out_.flow_in(track, one.start_ns, flow_);
    out_.end(track, end_ns, name_, {});
  }

  void jobs_lost(std::uint64_t time_ns) {
    constexpr std::string_view label = "job events lost";
    if (!losses_) losses_ = {out_.add_slice_track(label), out_.add_name(label)};
    out_.begin(losses_->first, time_ns, losses_->second, {});
    out_.end(losses_->first, time_ns, losses_->second, {});
  }

 private:
  const submissions& arrows_;
  Writer& out_;
  name_id name_;
  flow_id flow_ = 0;
  std::map<std::string, lanes> engines_;
  std::optional<std::pair<track_id, name_id>> losses_;
};

}  // namespace gputap::inline v2::detail
