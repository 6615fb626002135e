// Accounts for a slow frame's extra time. Each part of its thread's time that grew is a charge, and
// a wait is first followed to what ended it. The largest charge is the cause.
#pragma once

#include <analysis/verdict/late_gpu_work.hpp>
#include <analysis/verdict/other_threads.hpp>

#include <functional>

namespace gputap::inline v2::detail {

class slow_frame_judge {
 public:
  slow_frame_judge(const frame_facts& facts, std::size_t index, const thread_split& split,
                   const thread_split& growth, frame_verdict& verdict)
      : facts_{facts},
        index_{index},
        row_{facts.frames[index]},
        usual_{facts.usual(index)},
        split_{split},
        typical_{usual_.split.value_or(thread_split{})},
        left_{growth},
        out_{verdict},
        extra_ns_{row_.time_ns() - usual_.time_ns} {}

  void judge() {
    correct_own_thread();
    follow_to_driver_thread();
    follow_to_app_thread(/*has_gpu_had_its_share=*/false);
    follow_to_gpu();
    follow_to_app_thread(/*has_gpu_had_its_share=*/true);
    charge_the_rest();
    if (const charge* const cause = largest()) return cause->blame();
    cite_waits();
    if (const std::optional<frame_work> work = facts_.gpu.work(index_))
      add_gpu_time(*work, usual_, out_);
    out_.give_up(usual_.gpu_ns ? missing_data::jobs : missing_data::gpu_times);
  }

 private:
  enum class party : std::uint8_t { cpu, gpu, display };

  struct charge {
    party to;
    double ns;
    std::function<void()> blame;
  };

  // Takes up to `most_ns` out of what is left of these parts, in order.
  double take(double most_ns, std::initializer_list<double*> parts) {
    double taken_ns = 0;
    for (double* const part : parts) {
      const double ns = part == nullptr ? 0 : std::clamp(most_ns - taken_ns, 0.0, *part);
      if (part != nullptr) *part -= ns;
      taken_ns += ns;
    }
    return taken_ns;
  }

  void add(party to, double ns, std::function<void()> blame) {
    if (ns > 0) charges_.push_back({to, ns, std::move(blame)});
  }

  // ---- The account.

  void correct_own_thread() {
    // The kernel's totals leave out the time that a hypervisor takes.
    if (threads_.own().starved >= threshold::explains && left_.blocked_ns > left_.starved_ns) {
      const double stolen_ns = take(threads_.own().starved * extra_ns_, {&left_.blocked_ns});
      left_.starved_ns += stolen_ns;
      split_.starved_ns += stolen_ns;
    }
    if (scope_ != nullptr && scope_->role == scope_role::lock)
      left_.blocked_ns += take(facts_.scopes.growth_ns(index_, *scope_), {&left_.working_ns});
    left_.starved_in_wait_ns = take(left_.starved_in_wait_ns, {&left_.starved_ns});
  }

  // Null if the thread was asleep for a reason of its own.
  double* blocked_on_others() {
    const bool by_role = scope_ != nullptr &&
                         (scope_->role == scope_role::sleep || scope_->role == scope_role::file);
    // It may have been watched only later, in a limiter's sleep.
    const bool was_seen =
        threads_.own().asleep_by_itself() >= threshold::explains && !scope_ends_with_gpu();
    return by_role || was_seen ? nullptr : &left_.blocked_ns;
  }

  // While that thread is behind, the GPU is idle, and timestamps cannot tell.
  void follow_to_driver_thread() {
    const std::optional<suspect> who = threads_.find(thread_role::driver);
    if (!who || who->cause == frame_cause::blocked) return;
    const scope_share* const wait = grown_scope(extra_ns_, /*in_waits=*/true);
    const double ns = take(std::max(who->late.busy() * extra_ns_, gpu_.lateness_ns()),
                           {&left_.present_ns, &left_.gpu_wait_ns, blocked_on_others()});
    add(party::cpu, ns, [=, this] { threads_.blame(*who, wait, ns, out_); });
  }

  // A thread that changed its ways comes before the GPU, and one that is always busy after it.
  void follow_to_app_thread(bool has_gpu_had_its_share) {
    if (blocked_on_others() == nullptr || left_.blocked_ns == 0) return;
    const std::optional<suspect> who = threads_.find(thread_role::app);
    const bool is_gpu_late = gpu_.lateness_ns() >= threshold::explains * left_.blocked_ns;
    if (who && !has_gpu_had_its_share) {
      // Some of a software renderer's threads have no name.
      const bool may_draw =
          facts_.gpu.is_in_software() && who->late.running > threshold::works_on_frames;
      if (who->is_always_busy() || (is_gpu_late && (may_draw || scope_ends_with_gpu()))) return;
    }
    const bool is_usually_blocked = typical_.blocked_ns >= threshold::negligible * usual_.time_ns;
    if (who && (!who->is_always_busy() || is_usually_blocked)) {
      const double ns = std::exchange(left_.blocked_ns, 0);
      add(party::cpu, ns, [=, this, wait = scope_] { threads_.blame(*who, wait, ns, out_); });
    } else if (has_gpu_had_its_share && scope_ != nullptr) {
      const scope_share* const other = threads_.scope_that_ended(*scope_, left_.blocked_ns);
      if (other == nullptr || is_wait(other->role)) return;
      add(party::cpu, std::exchange(left_.blocked_ns, 0),
          [=, this] { threads_.blame_scope(*other, scope_, out_); });
    }
  }

  // The GPU is charged for no more than its work was late by. A scope with no role may be waiting
  // for it too, asleep or spinning.
  void follow_to_gpu() {
    const bool is_readback = scope_ != nullptr && scope_->role == scope_role::readback;
    const bool may_spin = is_readback || is_drawing() || (has_no_gpu_waits() && ends_with_gpu());
    const bool may_sleep = may_spin || ends_with_gpu() || another_waits_for_gpu();
    gpu_.discount((may_spin ? 0 : left_.working_ns) + left_.starved_ns +
                  (may_sleep && blocked_on_others() != nullptr ? 0 : left_.blocked_ns));
    double* const asleep = may_sleep ? blocked_on_others() : nullptr;
    double* const running = may_spin ? &left_.working_ns : nullptr;
    const auto take_for_gpu = [&](double ns) {
      return take(
          ns, {&left_.gpu_wait_ns, &left_.present_ns, &left_.starved_in_wait_ns, asleep, running});
    };
    const bool is_in_scope = (may_spin || may_sleep) && !is_drawing() &&
                             left_.waiting_ns() < threshold::explains * extra_ns_;
    // A scope that ends with the work has a better claim than a present, which waits for vsync too.
    const double claim_ns = scope_ends_with_gpu() ? facts_.scopes.growth_ns(index_, *scope_) : 0;
    double late_ns = take(std::min(claim_ns, gpu_.lateness_ns()), {asleep, running});
    late_ns += take_for_gpu(gpu_.lateness_ns() - late_ns);
    // Waiting for many small batches in turn also takes the time that each needs to get there.
    if (late_ns >= threshold::explains * left_.gpu_wait_ns)
      late_ns += std::exchange(left_.gpu_wait_ns, 0);
    add(party::gpu, late_ns, [this, wait = is_in_scope ? scope_ : nullptr] {
      gpu_.blame();
      facts_.cite_scope(index_, "waiting in scope", wait, out_);
    });
    // What is left must be in another scope, if the GPU accounts for this one.
    if (is_in_scope && scope_ != nullptr &&
        late_ns >= threshold::thread_full * facts_.scopes.growth_ns(index_, *scope_))
      scope_ =
          grown_scope(std::max(left_.working_ns, left_.blocked_ns), /*in_waits=*/false, scope_);
    add(party::gpu, take_for_gpu(facts_.gpu.unframed_ns(index_) - usual_.unframed_ns),
        [this] { gpu_.blame_unframed_work(); });

    // A call that waits for all queued work makes the thread pay for what usually runs beside it.
    const scope_share* const wait = grown_scope(extra_ns_, /*in_waits=*/true);
    if (wait == nullptr ||
        (wait->role != scope_role::gpu_wait && wait->role != scope_role::readback))
      return;
    const double behind_ns =
        facts_.gpu.behind_ns(index_, wait->longest_begin_ns, wait->longest_end_ns) -
        facts_.scopes.typical_ns(index_, *wait) - gpu_.lateness_ns();
    add(party::gpu, take_for_gpu(behind_ns), [=, this] {
      out_.cause = frame_cause::gpu_bound;
      name_scope(wait);
      out_.add_note("It waited for queued GPU work, which usually runs beside the thread");
    });
  }

  void charge_the_rest() {
    add(party::cpu, left_.working_ns, [this] { blame_cpu(); });
    add(party::cpu, left_.starved_ns + left_.starved_in_wait_ns, [this] { blame_scheduler(); });
    add(party::cpu, left_.blocked_ns, [this] { blame_blocking(); });
    add(party::display, left_.present_ns, [this] { blame_display(); });
    add(party::gpu, left_.gpu_wait_ns, [this] {
      cite_waits();
      out_.give_up(usual_.gpu_ns ? missing_data::all_gpu_work : missing_data::gpu_times);
    });
  }

  // ---- The comparison. Null if no charge is enough.

  const charge* largest() const {
    const double period_ns = usual_.time_ns;
    const auto largest_of = [&](auto is_wanted) {
      const charge* found = nullptr;
      for (const charge& one : charges_) {
        if (is_wanted(one) && (found == nullptr || one.ns > found->ns)) found = &one;
      }
      return found;
    };
    // A GPU that is given less to do clocks down, so a long delay of any other kind comes first.
    const double long_delay_ns = std::max(threshold::outranks_gpu * extra_ns_, period_ns);
    const charge* const delay = largest_of([&](const charge& one) {
      return one.to != party::gpu &&
             one.ns > long_delay_ns * (1 + (one.to == party::display ? threshold::negligible : 0));
    });
    if (delay != nullptr && !facts_.gpu.is_in_software()) return delay;
    // With vsync, a little more work costs up to a whole period more.
    const charge* const work =
        largest_of([](const charge& one) { return one.to != party::display; });
    if (work != nullptr && usual_.is_steady && work->ns >= threshold::misses_refresh * period_ns &&
        work->ns + period_ns >= extra_ns_)
      return work;
    return largest_of([&](const charge& one) { return one.ns >= threshold::explains * extra_ns_; });
  }

  // ---- What the evidence says of the scope that grew.

  // Null unless one accounts for a good part of `growth_ns`. It may be the time outside them all.
  const scope_share* grown_scope(double growth_ns, bool in_waits,
                                 const scope_share* but = nullptr) const {
    const scope_share* most = nullptr;
    double most_ns = threshold::names_scope * growth_ns;
    for (const scope_share& scope : facts_.scopes.in(index_)) {
      const double more_ns = facts_.scopes.growth_ns(index_, scope);
      if (more_ns < most_ns || &scope == but || (is_wait(scope.role) && !in_waits)) continue;
      most = &scope;
      most_ns = more_ns;
    }
    return most;
  }

  bool has_no_gpu_waits() const { return split_.gpu_wait_ns == 0 && typical_.gpu_wait_ns == 0; }

  bool scope_ends_with_gpu() const {
    return scope_ != nullptr && facts_.ends_with_gpu_work(index_, *scope_);
  }

  // Either the scope ended as some work did, or the GPU never caught up with the thread.
  bool ends_with_gpu() const {
    return scope_ends_with_gpu() || behind_share() >= threshold::gpu_never_idle;
  }

  double behind_share() const {
    return facts_.gpu.behind_ns(index_, row_.begin_ns, row_.end_ns) / row_.time_ns();
  }

  bool is_drawing() const {
    if (!usual_.draws_in_calls || scope_ == nullptr) return false;
    return std::ranges::count(facts_.passes.in(index_), scope_->name, &pass_share::name) != 0;
  }

  // As when a helper presents for a game that waits on its fences.
  bool another_waits_for_gpu() const {
    return std::ranges::any_of(facts_.scopes.beside(index_), [&](const scope_share& scope) {
      return (scope.role == scope_role::gpu_wait || scope.role == scope_role::readback) &&
             facts_.scopes.growth_ns(index_, scope) >= threshold::explains * left_.blocked_ns;
    });
  }

  // ---- The verdict for each charge.

  void name_scope(const scope_share* scope, std::string_view activity = {}) {
    out_.culprit = culprit_in(facts_.info, scope, {.activity = activity});
    out_.subject = out_.culprit.scope;
    facts_.cite_scope(index_, "scope", scope, out_);
  }

  void cite_waits() {
    out_.add("waiting to present, or for the GPU", split_.waiting_ns(), typical_.waiting_ns());
  }

  void blame_cpu() {
    out_.cause = frame_cause::cpu_bound;
    name_scope(scope_);
    out_.add("CPU time", split_.cpu_ns, typical_.cpu_ns);
    // Where typical frames spin on the GPU in no scope, this one may have too, for longer.
    const bool usually_spins = has_no_gpu_waits() && is_gpu_always_behind(usual_) &&
                               typical_.idle_ns() < threshold::negligible * usual_.time_ns;
    const frame_work work = facts_.gpu.work(index_).value_or(frame_work{});
    const bool may_have_been_behind =
        behind_share() >= threshold::explains ||
        work.most_ns - work.busy_ns >= threshold::explains * extra_ns_;
    if (usually_spins && out_.subject.empty() && may_have_been_behind)
      out_.give_up(missing_data::wait_scope);
  }

  void blame_scheduler() {
    out_.cause = frame_cause::cpu_starved;
    out_.add("waiting for a CPU", split_.starved_ns, typical_.starved_ns);
    out_.add("CPU time", split_.cpu_ns, typical_.cpu_ns);
  }

  void blame_blocking() {
    out_.cause = frame_cause::blocked;
    name_scope(scope_, activity_of(threads_.own()));
    out_.add("blocked", split_.blocked_ns, typical_.blocked_ns);
    if (!row_.spent.run_queue_ns && !threads_.were_watched())
      return out_.give_up(missing_data::run_queue);
    if (blocked_on_others() == nullptr) return;
    // What typical frames are blocked in too is an ordinary wait, for something that was late.
    const bool is_usual_wait = typical_.blocked_ns > threshold::negligible * usual_.time_ns &&
                               (scope_ == nullptr || facts_.scopes.typical_ns(index_, *scope_) >=
                                                         threshold::explains * typical_.blocked_ns);
    const bool has_wait_scope = split_.waiting_ns() > 0 || typical_.waiting_ns() > 0;
    if (!has_wait_scope && (out_.subject.empty() || is_usual_wait))
      return out_.give_up(missing_data::wait_scope);
    if (threads_.own().in(thread_activity::driver) >= threshold::explains && out_.subject.empty())
      return out_.give_up(missing_data::wait_scope);
    const bool is_helper = typical_.blocked_ns >= threshold::thread_full * usual_.time_ns;
    if (is_helper && out_.subject.empty()) return out_.give_up(missing_data::other_threads);
    const std::optional<frame_work> work = facts_.gpu.work(index_);
    if (!work) {
      out_.add_note("With no GPU times, it may have been waiting for the GPU");
    } else if (out_.subject.empty() && work->is_bound()) {
      out_.add_note("No scope shows where, so it may have been waiting for the GPU");
    }
  }

  // A display server or a driver can also hold a frame that nothing paces.
  void blame_display() {
    cite_waits();
    const std::optional<frame_work> work = facts_.gpu.work(index_);
    if (!work || !usual_.gpu_ns) return out_.give_up(missing_data::gpu_times);
    add_gpu_time(*work, usual_, out_);
    out_.add_note("Neither its CPU work nor its GPU work accounts for the wait");
    out_.cause = frame_cause::paced;
    if (!usual_.is_steady) out_.give_up(missing_data::display);
  }

  const frame_facts& facts_;
  std::size_t index_;
  frame_row row_;
  const usual_frame& usual_;
  thread_split split_;
  thread_split typical_;
  thread_split left_;  // Of each part's growth, what has not been charged yet.
  frame_verdict& out_;
  double extra_ns_;
  // Outside the scopes of waits.
  const scope_share* scope_ =
      grown_scope(std::max({left_.working_ns, left_.starved_ns, left_.blocked_ns}), false);
  late_gpu_work gpu_{facts_, index_, out_};
  other_threads threads_{facts_, index_};
  std::vector<charge> charges_;
};

}  // namespace gputap::inline v2::detail
