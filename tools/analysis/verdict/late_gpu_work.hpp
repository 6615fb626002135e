// The GPU work that ran late during a slow frame, and why: its own size, the clock, or others.
#pragma once

#include <analysis/verdict/frame_facts.hpp>

namespace gputap::inline v2::detail {

class late_gpu_work {
 public:
  late_gpu_work(const frame_facts& facts, std::size_t index, frame_verdict& verdict)
      : facts_{facts}, index_{index}, row_{facts.frames[index]}, out_{verdict} {
    find_grown_work();
  }

  // Whether there is any work to judge. The functions that blame need some.
  explicit operator bool() const noexcept { return has_work_; }

  // Both are against typical frames, and no more than what fell within this one.
  double lateness_ns() const noexcept {
    return std::max(more_work_ns_, 0.0) + std::max(more_held_up_ns_, 0.0);
  }
  double more_in_passes_ns() const noexcept {
    return !has_work_ || work_.includes_idle ? 0 : more_work_ns_;
  }

  // A thread that is late leaves the GPU idle, which timestamps cannot tell from being held up.
  void discount(double thread_late_ns) noexcept {
    if (!has_work_ || work_.is_from_jobs) return;
    if (work_.includes_idle) more_work_ns_ -= thread_late_ns;
    more_held_up_ns_ -= thread_late_ns;
  }

  void blame() {
    if (issuer_ != index_) {
      out_.note =
          "The work was frame " + std::to_string(facts_.frames.stream.number(issuer_)) + "'s";
    }
    if (more_held_up_ns_ > more_work_ns_) {
      out_.add("GPU work held up", work_.held_up_ns(), facts_.usual_held_up_ns);
      return blame_others(more_held_up_ns_);
    }
    // Timestamps keep running while another client's jobs cut in.
    const auto others =
        work_.is_from_jobs ? std::nullopt : facts_.sampled.around(work_.ready_ns, work_.done_ns);
    if (others && others->others_extra_ns >= 0.5 * more_work_ns_) {
      const double not_ours_ns =
          facts_.gpu.busy_within(others->begin_ns, others->end_ns) - others->own_ns;
      if (not_ours_ns > 0.3 * more_work_ns_) {
        facts_.add_gpu_time(work_, out_);
        if (not_ours_ns >= 0.6 * more_work_ns_) return blame_others(more_work_ns_);
        return out_.give_up(missing_data::jobs);
      }
    }
    blame_clock_or_work();
  }

  // Passes nest, so of those that grew about as much as any, the shortest is the one.
  void blame_own_work() {
    out_.cause = frame_cause::gpu_bound;
    const std::vector<pass_share> passes = facts_.gpu.passes(issuer_);
    double most_ns = more_work_ns_ / 2;
    for (const pass_share& pass : passes) most_ns = std::max(most_ns, pass.ns - pass.typical_ns);
    const pass_share* grown = nullptr;
    for (const pass_share& pass : passes) {
      if (pass.ns - pass.typical_ns >= 0.8 * most_ns) grown = &pass;
    }
    if (grown != nullptr) {
      out_.subject = facts_.info.names[grown->name];
      out_.add("pass", grown->ns, grown->typical_ns, out_.subject);
    }
    facts_.add_gpu_time(work_, out_);
  }

 private:
  static constexpr std::size_t farthest = 256;  // Frames, on either side.

  // Of the work that could run during this frame, that which took most beyond its usual time.
  void find_grown_work() {
    if (!facts_.usual_gpu_ns) return;
    double most_ns = 0;
    for (std::size_t i = frame_facts::first_in_flight(index_); i <= index_; ++i) {
      const std::optional<frame_work> work = facts_.gpu.work(i);
      if (!work || work->done_ns <= row_.begin_ns || work->ready_ns >= row_.end_ns) continue;
      // This frame's own lateness is left for `discount`.
      const double idle_ns = work->includes_idle && i != index_ ? facts_.thread_late_ns(i) : 0;
      const double more_work_ns = work->busy_ns - idle_ns - *facts_.usual_gpu_ns;
      const auto here_ns =
          static_cast<double>(std::min(work->done_ns, row_.end_ns) -
                              std::min(std::max(work->ready_ns, row_.begin_ns), work->done_ns));
      const double more_held_up_ns =
          std::min(work->held_up_ns() - facts_.usual_held_up_ns, here_ns);
      const double growth_ns = std::min(more_work_ns + more_held_up_ns, here_ns);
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
    if (work_.is_from_jobs) explained_ns = name_submitter(others, 0.5 * delay_ns);
    // Some drivers give each context a ring of its own, so jobs do not show who shares an engine.
    if (explained_ns < 0.5 * delay_ns && others && !others->client.empty()) {
      explained_ns = std::max(explained_ns, others->others_extra_ns);
      out_.subject = others->client;
      out_.add("in the samples around it, client", others->client_ns, others->client_typical_ns,
               others->client);
    }
    out_.cause = frame_cause::other_client;
    if (explained_ns >= 0.5 * delay_ns) return;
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
    std::map<gpu_evidence::submitter, double> by_submitter;
    facts_.frames.stream.for_each_overlap(
        work_.ready_ns, work_.done_ns, [&](std::size_t i, double /*ns*/) {
          others_ns += facts_.gpu.others_ns(i);
          usual_ns += facts_.usual_others_ns;
          if (const auto* const submitters = facts_.gpu.submitters(i)) {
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
      const bool agrees =
          others && others->client_ns - others->client_typical_ns >= 0.5 * (others_ns - usual_ns);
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
      return work && work->busy_ns - facts_.usual_gpu_ns.value_or(0) >= 0.5 * more_work_ns_;
    };
    std::size_t first = issuer_;
    std::size_t last = issuer_;
    while (first != 0 && issuer_ - first < farthest && is_alike(first - 1)) --first;
    while (last - issuer_ < farthest && is_alike(last + 1)) ++last;
    return {first, last};
  }

  bool was_slow_before(std::size_t first) const {
    return issuer_ - first < farthest && first >= 2 &&
           (facts_.frames.is_slow(first - 1) || facts_.frames.is_slow(first - 2));
  }

  void blame_clock_or_work() {
    if (facts_.gpu.is_in_software()) return blame_own_work();
    const auto [first, last] = slow_stretch();
    const double usual_ns = facts_.usual_gpu_ns.value_or(0);
    const std::optional<clock_reading> clock =
        facts_.sampled.clock_within(facts_.gpu.work(first).value_or(frame_work{}).begin_ns,
                                    facts_.gpu.work(last).value_or(frame_work{}).done_ns);
    const double lost_ns = clock ? usual_ns * (clock->typical_hz / clock->hz - 1) : 0;
    if (clock && lost_ns >= 0.5 * more_work_ns_) {
      const auto mhz = [](double hz) { return std::to_string(std::llround(hz / 1e6)); };
      out_.cause = frame_cause::clocked_down;
      out_.add_note(concat("The clock was at ", mhz(clock->hz), " MHz, and is typically at ",
                           mhz(clock->typical_hz)));
      facts_.add_gpu_time(work_, out_);
      if (!was_slow_before(first)) return;
      out_.note +=
          ", but it fell after frames had become slow, so it may only have followed the load";
      return out_.give_up(missing_data::fixed_clock);
    }
    blame_own_work();
    if (clock) return;

    // A slower clock stretches every pass alike, and outlasts a frame or two.
    std::vector<double> ratios;
    for (const pass_share& pass : facts_.gpu.passes(issuer_)) {
      if (pass.typical_ns >= 0.1 * usual_ns) ratios.push_back(pass.ns / pass.typical_ns);
    }
    const bool all_grew =
        ratios.empty() || std::ranges::min(ratios) - 1 >= 0.4 * more_work_ns_ / usual_ns;
    if (all_grew && (ratios.size() > 1 || last - first >= 3)) {
      out_.give_up(facts_.sampled.has_clock() ? missing_data::clock_samples : missing_data::clock);
    }
  }

  const frame_facts& facts_;
  std::size_t index_;
  frame_row row_;
  frame_verdict& out_;

  bool has_work_ = false;
  frame_work work_;
  std::size_t issuer_ = 0;
  double more_work_ns_ = 0;
  double more_held_up_ns_ = 0;
};

}  // namespace gputap::inline v2::detail
