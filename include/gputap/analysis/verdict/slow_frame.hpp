// Finds what grew in a slow frame, against typical ones.
#pragma once

#include <gputap/analysis/verdict/frame_facts.hpp>

namespace gputap::inline v1::detail {

class slow_frame_judge {
 public:
  slow_frame_judge(const frame_facts& facts, std::size_t index, const thread_split& split,
                   const thread_split& usual, frame_verdict& verdict)
      : facts_{facts},
        index_{index},
        row_{facts.frames.rows[index]},
        split_{split},
        usual_{usual},
        out_{verdict},
        extra_ns_{row_.time_ns() - facts.frames.median_ns} {}

  void judge() {
    find_grown_work();
    const double cpu = split_.cpu_ns - usual_.cpu_ns;
    const double starved = split_.starved_ns - usual_.starved_ns;
    const double blocked = split_.blocked_ns - usual_.blocked_ns;
    const double waiting = split_.waiting_ns - usual_.waiting_ns;
    const double own = std::max({cpu, starved, blocked});
    const auto blame_thread = [&] {
      if (own == starved) return blame_scheduler();
      own == cpu ? blame_cpu(cpu) : blame_blocking(blocked);
    };

    // A software renderer's work is CPU time, or is waited for anywhere.
    if (facts_.gpu.is_in_software() && work_ != nullptr && !work_->includes_idle &&
        more_work_ns_ - std::max(starved, 0.0) >= 0.5 * extra_ns_) {
      return blame_own_work();
    }
    if (own >= 0.5 * extra_ns_ && own >= waiting) return blame_thread();
    // A thread that is late also leaves the GPU idle, which then looks held up.
    const double idle_ns = std::max(own, 0.0);
    if (work_ != nullptr && work_->includes_idle) more_work_ns_ -= idle_ns;
    more_held_up_ns_ -= work_ != nullptr && work_->is_from_jobs ? 0 : idle_ns;
    const double gpu = std::max(more_work_ns_, 0.0) + std::max(more_held_up_ns_, 0.0);
    if (work_ != nullptr && gpu > own && explains(gpu)) return blame_gpu();
    const bool knows_gpu = facts_.gpu.work(index_) != nullptr;
    if (knows_gpu && explains(own)) return blame_thread();

    const double running =
        static_cast<double>(row_.spent.running_ns.value_or(0)) - facts_.usual_running_ns;
    if (running >= 0.7 * extra_ns_ && knows_gpu) return blame_cpu(running, /*in_waits=*/true);
    add("waiting to present, or for the GPU", split_.waiting_ns, usual_.waiting_ns);
    if (!knows_gpu || !facts_.usual_gpu_ns) return give_up(lacking::gpu_times);
    add_gpu_time(*facts_.gpu.work(index_));
    if (waiting < 0.5 * extra_ns_ || gpu > 0.25 * extra_ns_) return give_up(lacking::jobs);
    out_.cause = frame_cause::paced;
    out_.note = "Its CPU and GPU work took their usual time";
  }

 private:
  // With vsync, a little more work costs up to a whole period more.
  bool explains(double growth_ns) const {
    const double period_ns = facts_.frames.median_ns;
    return growth_ns >= 0.5 * extra_ns_ ||
           (growth_ns >= 0.15 * period_ns && growth_ns + period_ns >= extra_ns_);
  }

  void add(std::string_view what, double ns, std::optional<double> typical_ns,
           std::string name = {}) {
    out_.evidence.push_back({what, std::move(name), ns, typical_ns});
  }
  void add_gpu_time(const frame_work& work) {
    add(work.includes_idle ? "GPU time, with any idle time" : "GPU time", work.busy_ns,
        facts_.usual_gpu_ns);
  }
  void give_up(std::string_view missing) {
    out_.cause = frame_cause::inconclusive;
    out_.subject.clear();
    out_.missing = missing;
  }

  // Of the work that could run during this frame, that which took most beyond its usual time.
  void find_grown_work() {
    if (!facts_.usual_gpu_ns) return;
    for (std::size_t i = frame_facts::first_in_flight(index_); i <= index_; ++i) {
      const frame_work* const work = facts_.gpu.work(i);
      if (work == nullptr || work->done_ns <= row_.begin_ns || work->ready_ns >= row_.end_ns)
        continue;
      const double more_work_ns = work->busy_ns - *facts_.usual_gpu_ns;
      const auto here_ns =
          static_cast<double>(std::min(work->done_ns, row_.end_ns) -
                              std::min(std::max(work->ready_ns, row_.begin_ns), work->done_ns));
      const double more_held_up_ns =
          std::min(work->held_up_ns() - facts_.usual_held_up_ns, here_ns);
      const double growth_ns = std::min(more_work_ns + more_held_up_ns, here_ns);
      if (work_ != nullptr && growth_ns <= growth_ns_) continue;
      work_ = work;
      issuer_ = i;
      growth_ns_ = growth_ns;
      more_work_ns_ = std::min(more_work_ns, here_ns);
      more_held_up_ns_ = more_held_up_ns;
    }
  }

  // Null unless one accounts for a good part of `growth_ns`.
  const scope_share* grown_scope(double growth_ns, bool in_waits) const {
    const scope_share* most = nullptr;
    double most_ns = growth_ns / 3;
    for (const scope_share& scope : facts_.scopes.in(index_)) {
      const double more_ns = scope.ns - facts_.scopes.typical_ns(scope.name);
      if (more_ns < most_ns || (facts_.scopes.is_wait(scope.name) && !in_waits)) continue;
      most = &scope;
      most_ns = more_ns;
    }
    return most;
  }

  void name_scope(const scope_share* scope) {
    if (scope == nullptr) return;
    out_.subject = facts_.info.names[scope->name];
    add("scope", scope->ns, facts_.scopes.typical_ns(scope->name), out_.subject);
  }

  void blame_cpu(double growth_ns, bool in_waits = false) {
    out_.cause = frame_cause::cpu_bound;
    name_scope(grown_scope(growth_ns, in_waits));
    if (in_waits)
      return add("CPU time", static_cast<double>(row_.spent.running_ns.value_or(0)),
                 facts_.usual_running_ns);
    add("CPU time", split_.cpu_ns, usual_.cpu_ns);
  }

  void blame_scheduler() {
    out_.cause = frame_cause::cpu_starved;
    add("waiting for a CPU", split_.starved_ns, usual_.starved_ns);
    add("CPU time", split_.cpu_ns, usual_.cpu_ns);
  }

  // A scope with any name may be waiting for the GPU, as a read-back does.
  void blame_blocking(double growth_ns) {
    const scope_share* const scope = grown_scope(growth_ns, /*in_waits=*/false);
    const bool gpu_was_late = work_ != nullptr && growth_ns_ >= 0.5 * growth_ns;
    if (gpu_was_late && scope != nullptr && facts_.ends_with_gpu_work(index_, *scope)) {
      blame_gpu();
      return add("waiting in scope", scope->ns, facts_.scopes.typical_ns(scope->name),
                 facts_.info.names[scope->name]);
    }
    out_.cause = frame_cause::blocked;
    name_scope(scope);
    add("blocked", split_.blocked_ns, usual_.blocked_ns);
    // The swap itself may be what blocked, unless another scope is known to hold it.
    const bool has_wait_scope = facts_.scopes.wait_ns(index_) > 0 || usual_.waiting_ns > 0;
    if (!row_.spent.run_queue_ns) return give_up(lacking::run_queue);
    if (!has_wait_scope && (scope == nullptr || is_usual_wait(*scope)))
      return give_up(lacking::wait_scope);
  }

  // Whether typical frames are blocked there too.
  bool is_usual_wait(const scope_share& scope) const {
    return usual_.blocked_ns > 0.05 * facts_.frames.median_ns &&
           facts_.scopes.typical_ns(scope.name) >= 0.5 * usual_.blocked_ns;
  }

  void blame_gpu() {
    if (issuer_ != index_) {
      out_.note = "The work was frame " + std::to_string(facts_.frames.rows[issuer_].number) + "'s";
    }
    if (more_held_up_ns_ > more_work_ns_) {
      add("GPU work held up", work_->held_up_ns(), facts_.usual_held_up_ns);
      return blame_others(more_held_up_ns_);
    }
    // Timestamps keep running while another client's jobs cut in.
    const auto rivals =
        work_->is_from_jobs ? std::nullopt : facts_.sampled.around(work_->ready_ns, work_->done_ns);
    if (rivals && rivals->others_extra_ns >= 0.5 * more_work_ns_) {
      const double not_ours_ns = timed_within(rivals->begin_ns, rivals->end_ns) - rivals->own_ns;
      if (not_ours_ns > 0.3 * more_work_ns_) {
        add_gpu_time(*work_);
        if (not_ours_ns >= 0.6 * more_work_ns_) return blame_others(more_work_ns_);
        return give_up(lacking::jobs);
      }
    }
    blame_clock_or_work();
  }

  // Our GPU time by timestamps, with any that straddles an end counted in part.
  double timed_within(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    double total_ns = 0;
    const std::size_t last = facts_.frames.at_time(end_ns).value_or(0);
    for (std::size_t i = frame_facts::first_in_flight(facts_.frames.at_time(begin_ns).value_or(0));
         i <= last; ++i) {
      const frame_work* const work = facts_.gpu.work(i);
      if (work == nullptr || work->done_ns <= std::max(begin_ns, work->begin_ns) ||
          work->begin_ns >= end_ns)
        continue;
      const std::uint64_t inside_ns =
          std::min(end_ns, work->done_ns) - std::max(begin_ns, work->begin_ns);
      total_ns += work->busy_ns * static_cast<double>(inside_ns) /
                  static_cast<double>(work->done_ns - work->begin_ns);
    }
    return total_ns;
  }

  void blame_others(double delay_ns) {
    const std::optional<rivalry> rivals = facts_.sampled.around(work_->ready_ns, work_->done_ns);
    double explained_ns = 0;
    if (work_->is_from_jobs) {
      explained_ns = name_submitter(rivals);
    } else if (rivals && !rivals->client.empty()) {
      explained_ns = rivals->others_extra_ns;
      out_.subject = rivals->client;
      add("in the samples around it, client", rivals->client_ns, rivals->client_typical_ns,
          rivals->client);
    }
    out_.cause = frame_cause::other_client;
    if (explained_ns >= 0.5 * delay_ns) return;
    add("unattributed", delay_ns - std::max(explained_ns, 0.0), std::nullopt);
    give_up(work_->is_from_jobs ? "a trace of the scheduler's dependencies and the GPU's wake-ups"
            : rivals            ? lacking::jobs
                                : lacking::clients);
  }

  // Returns how much longer than usual others' jobs held our engines.
  double name_submitter(const std::optional<rivalry>& rivals) {
    double others_ns = 0;
    double usual_ns = 0;
    std::map<gpu_evidence::submitter, double> by_submitter;
    facts_.frames.for_each_overlap(work_->ready_ns, work_->done_ns,
                                   [&](std::size_t i, double /*ns*/) {
                                     others_ns += facts_.gpu.others_ns(i);
                                     usual_ns += facts_.usual_others_ns;
                                     if (const auto* const submitters = facts_.gpu.submitters(i)) {
                                       for (const auto& [who, ns] : *submitters)
                                         by_submitter[who] += ns;
                                     }
                                   });
    if (!by_submitter.empty()) {
      const auto [tid, client_id] =
          std::ranges::max_element(by_submitter, {}, [](const auto& each) {
            return each.second;
          })->first;
      out_.subject = facts_.sampled.process_of(tid, client_id);
      const bool agrees =
          rivals && rivals->client_ns - rivals->client_typical_ns >= 0.5 * (others_ns - usual_ns);
      if (out_.subject.empty() && agrees) out_.subject = rivals->client;
      if (out_.subject.empty() && tid != 0) out_.subject = "thread " + std::to_string(tid);
    }
    add("other clients' jobs", others_ns, usual_ns);
    return others_ns - usual_ns;
  }

  // The run of frames around the grown work in which the GPU was as slow.
  std::pair<std::size_t, std::size_t> slow_stretch() const {
    constexpr std::size_t farthest = 256;
    const auto is_alike = [&](std::size_t i) {
      const frame_work* const work = facts_.gpu.work(i);
      return work != nullptr &&
             work->busy_ns - facts_.usual_gpu_ns.value_or(0) >= 0.5 * more_work_ns_;
    };
    std::size_t first = issuer_;
    std::size_t last = issuer_;
    while (first != 0 && issuer_ - first < farthest && is_alike(first - 1)) --first;
    while (last - issuer_ < farthest && is_alike(last + 1)) ++last;
    return {first, last};
  }

  void blame_clock_or_work() {
    const auto [first, last] = slow_stretch();
    const double usual_ns = facts_.usual_gpu_ns.value_or(0);
    const std::optional<clock_reading> clock = facts_.sampled.clock_within(
        facts_.gpu.work(first)->begin_ns, facts_.gpu.work(last)->done_ns);
    const double lost_ns = clock ? usual_ns * (clock->typical_hz / clock->hz - 1) : 0;
    if (clock && lost_ns >= 0.5 * more_work_ns_) {
      const auto mhz = [](double hz) { return std::to_string(std::llround(hz / 1e6)); };
      out_.cause = frame_cause::clocked_down;
      out_.note = concat("The clock was at ", mhz(clock->hz), " MHz, and is typically at ",
                         mhz(clock->typical_hz));
      return add_gpu_time(*work_);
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
      give_up(facts_.sampled.has_clock() ? lacking::clock_samples : lacking::clock);
    }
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
      add("pass", grown->ns, grown->typical_ns, out_.subject);
    }
    add_gpu_time(*work_);
  }

  const frame_facts& facts_;
  std::size_t index_;
  const frame_row& row_;
  thread_split split_;
  thread_split usual_;
  frame_verdict& out_;
  double extra_ns_;

  const frame_work* work_ = nullptr;
  std::size_t issuer_ = 0;
  double growth_ns_ = 0;
  double more_work_ns_ = 0;
  double more_held_up_ns_ = 0;
};

}  // namespace gputap::inline v1::detail
