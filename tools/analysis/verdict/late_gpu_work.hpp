// The GPU work that ran late during a slow frame, and why: its own size, the clock, memory or
// others.
#pragma once

#include <analysis/verdict/frame_facts.hpp>
#include <analysis/verdict/pass_choice.hpp>

namespace gputap::inline v2::detail {

class late_gpu_work {
 public:
  late_gpu_work(const frame_facts& facts, std::size_t index, frame_verdict& verdict)
      : facts_{facts},
        index_{index},
        row_{facts.frames[index]},
        usual_{facts.usual(index)},
        out_{verdict} {
    find_grown_work();
  }

  // Against typical frames, and no more than what fell within this one. `blame` needs some.
  double lateness_ns() const noexcept {
    return std::max(more_work_ns_, 0.0) + std::max(more_held_up_ns_, 0.0) + in_other_work_ns_;
  }

  // A thread that is late leaves the GPU idle, which timestamps cannot tell from being held up.
  void discount(double thread_late_ns) noexcept {
    if (work_.is_from_passes && issuer_ == index_) more_held_up_ns_ -= thread_late_ns;
  }

  void blame() {
    if (issuer_ != index_) {
      out_.note =
          "The work was frame " + std::to_string(facts_.frames.stream.number(issuer_)) + "'s";
    }
    if (more_held_up_ns_ > more_work_ns_) {
      out_.add("GPU work held up", work_.held_up_ns(), usual_.held_up_ns);
      return blame_others(more_held_up_ns_);
    }
    // Timestamps keep running while another client's time slices cut in, and so does a job.
    const auto others = facts_.sampled.around(work_.ready_ns, work_.done_ns);
    if (others && others->others_extra_ns >= threshold::explains * more_work_ns_) {
      const double not_ours_ns =
          facts_.gpu.busy_within(others->begin_ns, others->end_ns) - others->own_ns;
      if (others->is_estimated || not_ours_ns > doubts_own_work * more_work_ns_) {
        add_gpu_time(work_, usual_, out_);
        if (others->is_estimated || not_ours_ns >= shows_time_slices * more_work_ns_)
          return blame_others(more_work_ns_);
        return out_.give_up(missing_data::jobs);
      }
    }
    blame_clock_or_work();
  }

  void blame_unframed_work() {
    out_.cause = frame_cause::gpu_bound;
    out_.culprit.pass = out_.subject = facts_.info.names[facts_.gpu.longest_unframed(index_)];
    out_.add("GPU work of no frame", facts_.gpu.unframed_ns(index_), usual_.unframed_ns);
    out_.add_note("The work was issued outside the capture's frames");
  }

 private:
  static constexpr std::size_t farthest = 256;  // Frames, on either side.

  // Shares of the work's growth that a lower clock, or another client, may account for.
  static constexpr double doubts_own_work = 0.3;
  static constexpr double shows_time_slices = 0.6;

  static constexpr double least_pass_share = 0.1;  // Shorter passes are too noisy to compare.
  static constexpr double grew_alike = 0.4;
  static constexpr std::size_t longest_hitch = 3;  // In frames. A clock stays low for longer.

  // Returns the pass that it named, or null.
  const pass_share* blame_own_work(const pass_choice& choice) {
    out_.cause = frame_cause::gpu_bound;
    const pass_share* const grown = choice.blame_growth(more_work_ns_, out_);
    add_gpu_time(work_, usual_, out_);
    return grown;
  }

  bool is_long(const pass_share& pass) const {
    return pass.typical_ns >= least_pass_share * usual_.gpu_ns.value_or(0);
  }

  // A slower clock, or another client's time slices, stretch every pass alike. Only more work
  // stretches one alone. Passes that are too short to compare are taken together.
  bool all_grew(std::span<const pass_share> passes, const pass_share* grown) const {
    const double usual_ns = usual_.gpu_ns.value_or(0);
    const auto lags = [&](double ns, double typical_ns) {
      return typical_ns >= least_pass_share * usual_ns &&
             (ns - typical_ns) * usual_ns < grew_alike * more_work_ns_ * typical_ns;
    };
    if (grown != nullptr && grown->is_found() && out_.culprit.of_pass != nullptr) {
      const double before_ns = grown->ns - out_.culprit.of_pass->grown_ns.value_or(0);
      if (lags(work_.most_ns - grown->ns, usual_.most_gpu_ns.value_or(0) - before_ns)) return false;
    }
    return std::ranges::none_of(
        passes, [&](const pass_share& pass) { return lags(pass.ns, pass.typical_ns); });
  }

  // Of the work that could run during this frame, that which took most beyond its usual time.
  void find_grown_work() {
    if (!usual_.gpu_ns) return;
    double most_ns = 0;
    for (std::size_t i = first_in_flight(index_); i <= index_; ++i) {
      const std::optional<frame_work> work = facts_.gpu.work(i);
      if (!work || work->done_ns <= row_.begin_ns || work->ready_ns >= row_.end_ns) continue;
      // This frame's own lateness is left for `discount`.
      const thread_split late = work->is_from_passes && i != index_
                                    ? facts_.growth(i).value_or(thread_split{})
                                    : thread_split{};
      const double idle_ns =
          std::min(late.working_ns + late.starved_ns + late.blocked_ns,
                   static_cast<double>(row_.begin_ns - std::min(row_.begin_ns, work->ready_ns)));
      const double more_work_ns = work->busy_ns - *usual_.gpu_ns;
      const double here_ns = overlap_ns(work->ready_ns, work->done_ns, row_.begin_ns, row_.end_ns);
      const double more_held_up_ns =
          std::min(work->held_up_ns() - idle_ns - usual_.held_up_ns, here_ns);
      const double growth_ns = std::min(more_work_ns + std::max(more_held_up_ns, 0.0), here_ns);
      in_other_work_ns_ += std::max(0.0, std::min(growth_ns, most_ns));
      if (has_work_ && growth_ns <= most_ns) continue;
      has_work_ = true;
      work_ = *work;
      issuer_ = i;
      most_ns = growth_ns;
      more_work_ns_ = std::min(more_work_ns, here_ns);
      more_held_up_ns_ = more_held_up_ns;
    }
  }

  void blame_others(double delay_ns) {
    const std::optional<contention> others = facts_.sampled.around(work_.ready_ns, work_.done_ns);
    double explained_ns = 0;
    if (work_.is_from_jobs) explained_ns = name_submitter(others, threshold::explains * delay_ns);
    // Some drivers give each context a ring of its own, so jobs do not show who shares an engine.
    if (explained_ns < threshold::explains * delay_ns && others && !others->client.empty()) {
      explained_ns = std::max(explained_ns, others->others_extra_ns);
      out_.subject = others->client;
      out_.add("in the samples around it, client", others->client_ns, others->client_typical_ns,
               others->client);
    }
    out_.cause = frame_cause::other_client;
    out_.culprit.client = out_.subject;
    if (explained_ns >= threshold::explains * delay_ns || blame_memory()) return;
    out_.add("unattributed", delay_ns - std::max(explained_ns, 0.0), std::nullopt);
    out_.give_up(work_.is_from_jobs
                     ? "a trace of the scheduler's dependencies and the GPU's wake-ups"
                 : others ? missing_data::jobs
                          : missing_data::clients);
  }

  // Returns how much longer than usual others' jobs held our engines, and cites them if enough.
  double name_submitter(const std::optional<contention>& others, double enough_ns) {
    double others_ns = 0;
    double usual_ns = 0;
    std::map<job_evidence::submitter, double> by_submitter;
    facts_.frames.stream.for_each_overlap(
        work_.ready_ns, work_.done_ns, [&](std::size_t i, double /*ns*/) {
          others_ns += facts_.jobs.others_ns(i);
          usual_ns += usual_.others_ns;
          if (const auto* const submitters = facts_.jobs.submitters(i)) {
            for (const auto& [who, ns] : *submitters) by_submitter[who] += ns;
          }
        });
    if (others_ns - usual_ns < enough_ns) return others_ns - usual_ns;
    if (!by_submitter.empty()) {
      const auto [tid, client_id] =
          std::ranges::max_element(by_submitter, {}, [](const auto& each) {
            return each.second;
          })->first;
      out_.subject = facts_.sampled.process_of(tid, client_id);
      const bool agrees = others && others->client_ns - others->client_typical_ns >=
                                        threshold::explains * (others_ns - usual_ns);
      if (out_.subject.empty() && agrees) out_.subject = others->client;
      if (out_.subject.empty() && tid != 0) out_.subject = "thread " + std::to_string(tid);
    }
    out_.add("other clients' jobs", others_ns, usual_ns);
    return others_ns - usual_ns;
  }

  // The frames around the grown work in which the GPU was as slow.
  std::pair<std::size_t, std::size_t> slow_stretch() const {
    const auto is_alike = [&](std::size_t i) {
      const std::optional<frame_work> work = facts_.gpu.work(i);
      return work &&
             work->busy_ns - usual_.gpu_ns.value_or(0) >= threshold::explains * more_work_ns_;
    };
    std::size_t first = issuer_;
    std::size_t last = issuer_;
    while (first != 0 && issuer_ - first < farthest && is_alike(first - 1)) --first;
    while (last - issuer_ < farthest && is_alike(last + 1)) ++last;
    return {first, last};
  }

  bool was_slow_before(std::size_t first) const {
    return issuer_ - first < farthest && first >= 2 &&
           (facts_.frames.is_longer(first - 1) || facts_.frames.is_longer(first - 2));
  }

  // Work waits while its buffers are moved, and runs slowly on those that are left in system
  // memory. Returns whether it has given the verdict.
  bool blame_memory() {
    const memory_shortage* const shortage = facts_.memory.that_slowed(index_);
    if (shortage == nullptr) return false;
    out_.cause = frame_cause::memory_full;
    out_.subject = out_.culprit.pass;
    out_.culprit.client.clear();
    out_.add_note(shortage->note());
    return true;
  }

  void blame_clock_or_work() {
    const pass_choice choice{facts_.info, facts_.passes, issuer_};
    if (facts_.gpu.is_in_software()) {
      blame_own_work(choice);
      return;
    }
    const auto [first, last] = slow_stretch();
    const double usual_ns = usual_.gpu_ns.value_or(0);
    const std::optional<clock_reading> clock =
        facts_.clock.within(facts_.gpu.work(first).value_or(frame_work{}).begin_ns,
                            facts_.gpu.work(last).value_or(frame_work{}).done_ns);
    const double lost_ns = clock ? usual_ns * (clock->typical_hz / clock->hz - 1) : 0;
    if (clock && lost_ns >= threshold::explains * more_work_ns_) {
      out_.cause = frame_cause::clocked_down;
      out_.add_note(concat("The clock was at ", in_mhz(clock->hz), " MHz, and is typically at ",
                           in_mhz(clock->typical_hz)));
      add_gpu_time(work_, usual_, out_);
      out_.culprit.throttle = clock->throttle;
      if (clock->is_limited() || !was_slow_before(first)) return;
      out_.note +=
          ", but it fell after frames had become slow, so it may only have followed the load";
      return out_.give_up(missing_data::fixed_clock);
    }
    const pass_share* const grown = blame_own_work(choice);
    if (blame_memory()) return;
    // Neither the clock nor another client changes a count.
    if (out_.culprit.of_pass && out_.culprit.of_pass->work.trend == work_trend::more) return;
    if (lost_ns >= doubts_own_work * more_work_ns_) return out_.give_up(missing_data::fixed_clock);
    const bool sees_others =
        work_.is_from_jobs || facts_.sampled.around(work_.ready_ns, work_.done_ns);
    if (!all_grew(choice.passes(), grown)) {
      if (!sees_others)
        out_.add_note("These are upper bounds, since other clients were not recorded");
      return;
    }
    const auto is_telling = [&](const pass_share& pass) { return pass.is_leaf && is_long(pass); };
    const bool is_hitch =
        std::ranges::count_if(choice.passes(), is_telling) <= 1 && last - first < longest_hitch;
    if (!clock && !is_hitch) {
      out_.give_up(facts_.clock.is_known() ? missing_data::clock_samples : missing_data::clock);
    } else if (!sees_others) {
      out_.give_up(missing_data::clients);
    }
  }

  const frame_facts& facts_;
  std::size_t index_;
  frame_row row_;
  const usual_frame& usual_;
  frame_verdict& out_;

  bool has_work_ = false;
  frame_work work_;
  std::size_t issuer_ = 0;
  double more_work_ns_ = 0;
  double more_held_up_ns_ = 0;
  double in_other_work_ns_ = 0;  // What the other frames in flight grew by.
};

}  // namespace gputap::inline v2::detail
