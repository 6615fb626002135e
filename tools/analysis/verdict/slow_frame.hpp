// Finds what grew in a slow frame, against typical ones.
#pragma once

#include <analysis/verdict/late_gpu_work.hpp>

namespace gputap::inline v2::detail {

class slow_frame_judge {
 public:
  slow_frame_judge(const frame_facts& facts, std::size_t index, const thread_split& split,
                   const thread_split& usual, frame_verdict& verdict)
      : facts_{facts},
        index_{index},
        row_{facts.frames[index]},
        split_{split},
        usual_{usual},
        out_{verdict},
        extra_ns_{row_.time_ns() - facts.frames.median_ns} {}

  void judge() {
    const double cpu = split_.working_ns - usual_.working_ns;
    const double starved = split_.starved_ns - usual_.starved_ns;
    const double blocked = split_.blocked_ns - usual_.blocked_ns;
    const double waiting = split_.waiting_ns - usual_.waiting_ns;
    const double own = std::max({cpu, starved, blocked});
    const auto blame_thread = [&] {
      if (own == starved) return blame_scheduler();
      own == cpu ? blame_cpu(cpu) : blame_blocking(blocked);
    };

    // A software renderer's work is CPU time, or is waited for anywhere.
    if (facts_.gpu.is_in_software() &&
        gpu_.more_in_passes_ns() - std::max(starved, 0.0) >= 0.5 * extra_ns_) {
      return gpu_.blame_own_work();
    }
    if (own >= 0.5 * extra_ns_ && own >= waiting) return blame_thread();
    // A GPU that is given less to do clocks down, so a long delay of any other kind comes first.
    const double long_delay_ns = std::max(0.3 * extra_ns_, facts_.frames.median_ns);
    if (own >= long_delay_ns) return blame_thread();
    if (const double idle_ns = wait_after_gpu_ns(); idle_ns > 1.05 * long_delay_ns) {
      out_.add("waiting with all its GPU work done", idle_ns, std::nullopt);
      out_.add("waiting to present, or for the GPU", split_.waiting_ns, usual_.waiting_ns);
      return blame_display();
    }
    gpu_.discount(facts_.thread_late_ns(index_));
    const double gpu = gpu_.lateness_ns();
    if (gpu_ && gpu > own && explains(gpu)) return gpu_.blame();
    const std::optional<frame_work> own_work = facts_.gpu.work(index_);
    const bool knows_gpu = own_work.has_value();
    if (knows_gpu && explains(own)) return blame_thread();

    const double running = split_.cpu_ns - usual_.cpu_ns;
    if (running >= 0.7 * extra_ns_ && knows_gpu) return blame_cpu(running, /*in_waits=*/true);
    out_.add("waiting to present, or for the GPU", split_.waiting_ns, usual_.waiting_ns);
    if (!own_work || !facts_.usual_gpu_ns) return out_.give_up(missing_data::gpu_times);
    facts_.add_gpu_time(*own_work, out_);
    if (waiting < 0.5 * extra_ns_ || gpu > 0.25 * extra_ns_)
      return out_.give_up(missing_data::jobs);
    out_.add_note("Neither its CPU work nor its GPU work accounts for the wait");
    blame_display();
  }

 private:
  // With vsync, a little more work costs up to a whole period more.
  bool explains(double growth_ns) const {
    const double period_ns = facts_.frames.median_ns;
    return growth_ns >= 0.5 * extra_ns_ || (facts_.is_steady && growth_ns >= 0.15 * period_ns &&
                                            growth_ns + period_ns >= extra_ns_);
  }

  // A display server or a driver can also hold a frame that nothing paces.
  void blame_display() {
    out_.cause = frame_cause::paced;
    if (!facts_.is_steady) out_.give_up(missing_data::display);
  }

  // 0 where that is not known.
  double wait_after_gpu_ns() const {
    const std::optional<frame_work> last = facts_.gpu.work(index_);
    const auto scopes = facts_.scopes.in(index_);
    const auto wait =
        std::ranges::find_if(scopes, [](const scope_share& scope) { return scope.is_wait; });
    if (!last || wait == scopes.end() || split_.waiting_ns > asleep_ns() + 0.25 * extra_ns_)
      return 0;
    // Work that is issued after the wait tells nothing of it, but the frame before's does.
    const bool is_after = last->issued_ns >= wait->longest_end_ns;
    if (is_after && (index_ == 0 || !facts_.frames[index_ - 1].has_time)) return 0;
    const std::optional<frame_work> awaited = is_after ? facts_.gpu.work(index_ - 1) : last;
    if (!awaited) return 0;
    const std::uint64_t from_ns = std::max(awaited->done_ns, wait->longest_begin_ns);
    return static_cast<double>(wait->longest_end_ns - std::min(from_ns, wait->longest_end_ns));
  }

  double asleep_ns() const { return row_.time_ns() - split_.cpu_ns - split_.starved_ns; }

  // Null unless one accounts for a good part of `growth_ns`.
  const scope_share* grown_scope(double growth_ns, bool in_waits) const {
    const scope_share* most = nullptr;
    double most_ns = growth_ns / 3;
    for (const scope_share& scope : facts_.scopes.in(index_)) {
      const double more_ns = scope.ns - facts_.scopes.typical_ns(scope.name);
      if (more_ns < most_ns || (scope.is_wait && !in_waits)) continue;
      most = &scope;
      most_ns = more_ns;
    }
    return most;
  }

  void name_scope(const scope_share* scope) {
    if (scope == nullptr) return;
    out_.subject = facts_.info.names[scope->name];
    out_.add("scope", scope->ns, facts_.scopes.typical_ns(scope->name), out_.subject);
  }

  void blame_cpu(double growth_ns, bool in_waits = false) {
    out_.cause = frame_cause::cpu_bound;
    name_scope(grown_scope(growth_ns, in_waits));
    out_.add("CPU time", split_.cpu_ns, usual_.cpu_ns);
  }

  void blame_scheduler() {
    out_.cause = frame_cause::cpu_starved;
    out_.add("waiting for a CPU", split_.starved_ns, usual_.starved_ns);
    out_.add("CPU time", split_.cpu_ns, usual_.cpu_ns);
  }

  // A scope with any name may be waiting for the GPU, as a read-back does.
  void blame_blocking(double growth_ns) {
    const scope_share* const scope = grown_scope(growth_ns, /*in_waits=*/false);
    const bool gpu_was_late = gpu_ && gpu_.lateness_ns() >= 0.5 * growth_ns;
    if (gpu_was_late && scope != nullptr && facts_.ends_with_gpu_work(index_, *scope)) {
      gpu_.blame();
      return out_.add("waiting in scope", scope->ns, facts_.scopes.typical_ns(scope->name),
                      facts_.info.names[scope->name]);
    }
    out_.cause = frame_cause::blocked;
    name_scope(scope);
    out_.add("blocked", split_.blocked_ns, usual_.blocked_ns);
    if (const std::optional<frame_work> work = facts_.gpu.work(index_); !work) {
      out_.add_note("With no GPU times, it may have been waiting for the GPU");
    } else if (scope == nullptr && (gpu_was_late || work->includes_idle)) {
      out_.add_note("No scope shows where, so it may have been waiting for the GPU");
    }
    // The swap itself may be what blocked, unless another scope is known to hold it.
    const bool has_wait_scope = facts_.scopes.wait_ns(index_) > 0 || usual_.waiting_ns > 0;
    if (!row_.spent.run_queue_ns) return out_.give_up(missing_data::run_queue);
    if (!has_wait_scope && (scope == nullptr || is_usual_wait(*scope)))
      return out_.give_up(missing_data::wait_scope);
  }

  // Whether typical frames are blocked there too.
  bool is_usual_wait(const scope_share& scope) const {
    return usual_.blocked_ns > 0.05 * facts_.frames.median_ns &&
           facts_.scopes.typical_ns(scope.name) >= 0.5 * usual_.blocked_ns;
  }

  const frame_facts& facts_;
  std::size_t index_;
  frame_row row_;
  thread_split split_;
  thread_split usual_;
  frame_verdict& out_;
  double extra_ns_;
  late_gpu_work gpu_{facts_, index_, out_};
};

}  // namespace gputap::inline v2::detail
