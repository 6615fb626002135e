// Makes a slow frame's culprit as specific as its driver calls and stacks allow. The account has
// already said which thread held the frame up, and whether that ran or slept.
#pragma once

#include <analysis/verdict/frame_facts.hpp>
#include <analysis/verdict/grown_stack.hpp>

namespace gputap::inline v2::detail {

class culprit_search {
 public:
  culprit_search(const frame_facts& facts, std::size_t index, const thread_split& growth,
                 frame_verdict& verdict)
      : facts_{facts},
        index_{index},
        row_{facts.frames[index]},
        growth_{growth},
        extra_ns_{row_.time_ns() - facts.usual(index).time_ns},
        out_{verdict} {}

  void search() {
    culprit& own = out_.culprit;
    own.tid = facts_.tid_of(index_);
    if (own.waited_for != nullptr) {
      follow_wait();
    } else if (out_.cause == frame_cause::cpu_bound) {
      describe(own, sample_kind::running, std::min(growth_.working_ns, extra_ns_));
    } else if (out_.cause == frame_cause::blocked) {
      follow_holders(own, describe(own, sample_kind::asleep, blocked_ns()));
      if (own.activity == "lock" && own.waited_for == nullptr) follow_to_changed_thread();
    } else if (out_.cause == frame_cause::gpu_bound) {
      if (!describe_calls(own, extra_ns_)) describe_new_wait(own);
    } else if (out_.cause == frame_cause::inconclusive) {
      settle();
    }
    if (own.detail != nullptr && out_.cause == frame_cause::blocked && own.activity != "driver" &&
        own.waited_for == nullptr)
      out_.note.clear();  // It doubted what the thread had waited for.
    if (out_.cause == frame_cause::cpu_starved) name_cpu_users();
    if (out_.cause == frame_cause::cpu_bound || out_.cause == frame_cause::cpu_starved)
      note_cpu_clock();
  }

 private:
  static constexpr std::size_t most_waits = 4;  // In a chain.

  double blocked_ns() const { return std::min(growth_.blocked_ns, extra_ns_); }

  // ---- One thread.

  // Returns the thread whose mutex it waited for, or 0.
  std::int32_t describe(culprit& who, sample_kind kind, double wanted_ns) const {
    if (describe_calls(who, wanted_ns)) return 0;
    std::vector<sample_share> samples = samples_of(who.tid, kind);
    // Most threads are sampled only once the frame is late.
    if (who.tid != facts_.tid_of(index_)) wanted_ns = std::min(wanted_ns, total_ns(samples));
    const std::optional<grown_stack> grown =
        stack_growth{facts_.stacks, index_, std::move(samples)}.find(wanted_ns);
    if (!grown) return 0;
    culprit_detail detail{.stack = grown->frames,
                          .origin = grown->origin,
                          .ns = std::min(grown->ns(), most_ns(who.tid, kind)),
                          .is_sampled = true};
    const auto is_in = [&](module_owner owner) {
      return grown->ns_where([&](const stack_sample& one) {
        return has_called(one, owner) && !is_in_timed_call(one);
      }) / grown->ns();
    };
    if (is_in(module_owner::driver) > threshold::explains) {
      // How a driver waits, or gets its memory, is no concern of the app's.
      if (is_in(module_owner::shader_compiler) >= threshold::compiling)
        who.activity = "compile";
      else if (who.scope.empty() || who.activity.empty())
        who.activity = "driver";
    } else if (const std::string_view activity = grown->mostly(&stack_sample::activity);
               !activity.empty()) {
      who.activity = activity;
      detail.call = grown->mostly(&stack_sample::call);
      detail.path = grown->mostly(&stack_sample::path);
    } else if (kind == sample_kind::running && had_page_faults(who.tid, wanted_ns)) {
      who.activity = "page_faults";
    }
    who.detail = std::make_shared<const culprit_detail>(std::move(detail));
    return grown->mostly(&stack_sample::holder);
  }

  // Samples may overshoot what the kernel has measured.
  double most_ns(std::int32_t tid, sample_kind kind) const {
    const std::optional<thread_split> own = facts_.split(index_);
    if (!own || tid != facts_.tid_of(index_)) return row_.time_ns();
    return kind == sample_kind::running ? own->cpu_ns
                                        : row_.time_ns() - own->cpu_ns - own->starved_ns;
  }

  // Such a call's time is known exactly, and `describe_calls` has found it to be too short.
  bool is_in_timed_call(const stack_sample& sample) const {
    const auto calls = facts_.stacks.of(sample.tid, sample_kind::driver_call);
    const std::uint64_t taken_ns = stack_evidence::taken_ns(sample);
    const auto found = std::ranges::lower_bound(calls, taken_ns, {}, &stack_sample::end_ns);
    return found != calls.end() && found->begin_ns <= taken_ns;
  }

  static double total_ns(std::span<const sample_share> samples) {
    double ns = 0;
    for (const sample_share& one : samples) ns += one.ns;
    return ns;
  }

  // Whether such a module is among those that the app's innermost function had called.
  bool has_called(const stack_sample& sample, module_owner owner) const {
    for (const stack_table::entry& one : facts_.stacks.table.entries(sample.stack)) {
      const stack_frame& frame = facts_.stacks.table[one];
      if (frame.is_own) break;
      // A driver's stack may be too deep to reach the driver itself.
      if (frame.owner == owner || frame.owner == module_owner::shader_compiler) return true;
    }
    return false;
  }

  bool is_in_wait_scope(const stack_sample& sample) const {
    const std::uint64_t taken_ns = stack_evidence::taken_ns(sample);
    const auto holds_it = [&](const scope_share& scope) {
      return is_wait(scope.role) && facts_.info.threads[scope.thread].tid == sample.tid &&
             taken_ns >= scope.longest_begin_ns && taken_ns <= scope.longest_end_ns;
    };
    return std::ranges::any_of(facts_.scopes.in(index_), holds_it) ||
           std::ranges::any_of(facts_.scopes.beside(index_), holds_it);
  }

  // Outside waits for the GPU and the display. Sleeps are watched only once a frame is late, so an
  // unusual one that was under way by then is taken to have begun when the thread last ran.
  std::vector<sample_share> samples_of(std::int32_t tid, sample_kind kind) const {
    std::vector<sample_share> samples = facts_.stacks.in(index_, tid, kind);
    if (kind == sample_kind::asleep && !samples.empty()) {
      sample_share& first = samples.front();
      std::uint64_t since_ns = row_.begin_ns;
      for (const sample_share& ran : facts_.stacks.in(index_, tid, sample_kind::running)) {
        if (ran.sample->end_ns <= first.sample->begin_ns) since_ns = ran.sample->end_ns;
      }
      const bool was_first_look =
          std::ranges::count(facts_.stacks.spans_in(index_), first.sample->begin_ns,
                             &sampled_span::watched_from_ns) != 0;
      if (was_first_look && !facts_.stacks.is_usual_sleep(*first.sample))
        first.ns += static_cast<double>(first.sample->begin_ns -
                                        std::min(since_ns, first.sample->begin_ns));
    }
    std::erase_if(samples, [&](const sample_share& one) {
      return one.ns <= 0 || is_in_wait_scope(*one.sample);
    });
    return samples;
  }

  bool had_page_faults(std::int32_t tid, double wanted_ns) const {
    const kernel_work now = facts_.threads.kernel_work_in(index_, tid);
    const kernel_work usual = facts_.threads.usual_kernel_work(index_, tid);
    const double scale = usual.within_ns > 0 ? now.within_ns / usual.within_ns : 0;
    const double more_ns = now.ns - scale * usual.ns;
    const double more_faults = now.page_faults - scale * usual.page_faults;
    return more_ns >= threshold::names_function * wanted_ns &&
           more_faults > scale * usual.page_faults &&
           more_faults * threshold::longest_page_fault_ns >= more_ns;
  }

  // False unless the thread's calls of one kind grew by enough.
  bool describe_calls(culprit& who, double wanted_ns) const {
    std::map<call_kind, double> growth_ns;
    for (const call_share& share : facts_.calls.in(index_)) {
      if (share.total.tid == who.tid) growth_ns[share.total.kind] += share.growth_ns();
    }
    const auto most =
        std::ranges::max_element(growth_ns, {}, [](const auto& each) { return each.second; });
    if (most == growth_ns.end() || most->second <= threshold::names_function * wanted_ns)
      return false;
    culprit_detail detail;
    for (const call_share& share : facts_.calls.in(index_)) {
      if (share.total.tid != who.tid || share.total.kind != most->first) continue;
      if (who.scope == share.total.name) who.scope.clear();  // That is the hook's, not the app's.
      std::erase_if(out_.evidence,
                    [&](const evidence& one) { return one.name == share.total.name; });
      if (share.growth_ns() >= threshold::negligible * most->second)
        out_.add("calls of", static_cast<double>(share.total.ns), share.typical_ns,
                 share.total.name);
      if (!detail.call.empty()) continue;
      detail = {.call = share.total.name,
                .ns = static_cast<double>(share.total.ns),
                .calls = share.total.count,
                .bytes = share.total.bytes,
                .object = share.longest ? share.longest->object : ""};
      add_caller(detail, share);
    }
    who.activity = to_string(most->first);
    who.detail = std::make_shared<const culprit_detail>(std::move(detail));
    return true;
  }

  // A long call has a stack of its own. Many short ones show in the samples.
  void add_caller(culprit_detail& detail, const call_share& share) const {
    const std::int32_t tid = share.total.tid;
    std::vector<sample_share> samples = facts_.stacks.in(index_, tid, sample_kind::driver_call);
    std::map<std::uint32_t, double> times_ns;
    for (const sample_share& one : samples) {
      if (one.sample->call == share.total.name) times_ns[one.sample->stack] += one.ns;
    }
    const auto most =
        std::ranges::max_element(times_ns, {}, [](const auto& each) { return each.second; });
    if (most != times_ns.end() && most->second >= threshold::names_scope * share.growth_ns()) {
      detail.stack = facts_.stacks.table.frames(most->first);
      return;
    }
    for (const sample_kind kind : {sample_kind::running, sample_kind::asleep}) {
      samples = samples_of(tid, kind);
      std::erase_if(samples, [&](const sample_share& one) {
        return !has_called(*one.sample, module_owner::driver);
      });
      const auto grown =
          stack_growth{facts_.stacks, index_, std::move(samples)}.find(share.growth_ns());
      if (!grown) continue;
      detail.stack = grown->frames;
      return;
    }
  }

  // The GPU is not to blame for a wait that typical frames do not have, such as a readback's.
  void describe_new_wait(culprit& own) const {
    std::vector<sample_share> samples = facts_.stacks.in(index_, own.tid, sample_kind::asleep);
    const auto scopes = facts_.scopes.in(index_);
    const auto wait = std::ranges::find(scopes, scope_role::gpu_wait, &scope_share::role);
    if (wait == scopes.end()) return;
    std::erase_if(samples, [&](const sample_share& one) {
      return facts_.stacks.is_usual_sleep(*one.sample);
    });
    // One long wait is for one slow piece of work, wherever it is made. Many are round trips.
    constexpr std::size_t fewest_round_trips = 3;
    const std::optional<grown_stack> grown =
        stack_growth{facts_.stacks, index_, std::move(samples)}.find(extra_ns_);
    if (!grown || grown->origin.empty() || grown->samples.size() < fewest_round_trips) return;
    own.activity = to_string(scope_role::gpu_wait);
    own.detail = std::make_shared<const culprit_detail>(culprit_detail{
        .stack = grown->frames, .origin = grown->origin, .ns = grown->ns(), .is_sampled = true});
  }

  // ---- The threads that it waited for.

  culprit thread_numbered(std::int32_t tid) const {
    const auto found = facts_.stacks.threads().find(tid);
    const bool has_name = found != facts_.stacks.threads().end() && !found->second.empty();
    return {.thread = has_name ? found->second : std::to_string(tid), .tid = tid};
  }

  // A mutex says who holds it, which settles what the account could only infer.
  // NOLINTNEXTLINE(misc-no-recursion): bounded by `most_waits`.
  void follow_holders(culprit& waiter, std::int32_t holder, std::size_t depth = 1) {
    if (holder == 0 || holder == facts_.tid_of(index_) || depth == most_waits) return;
    const bool is_known = waiter.waited_for != nullptr && waiter.waited_for->tid == holder;
    culprit next = is_known ? *waiter.waited_for : thread_numbered(holder);
    const bool ran = total_ns(samples_of(holder, sample_kind::running)) >
                     total_ns(facts_.stacks.in(index_, holder, sample_kind::asleep));
    follow_holders(next,
                   describe(next, ran ? sample_kind::running : sample_kind::asleep, extra_ns_),
                   depth + 1);
    if (!is_known && next.waited_for == nullptr) {
      if (next.detail != nullptr) out_.cause = ran ? frame_cause::cpu_bound : frame_cause::blocked;
      out_.subject = next.thread;
      out_.note.clear();
      std::erase_if(out_.evidence,
                    [](const evidence& one) { return one.what == "waiting for thread"; });
    }
    waiter.waited_for = std::make_shared<const culprit>(std::move(next));
  }

  // A condition variable does not say whom it waits for, and the account can tell only from the
  // frame's overtime. Samples cover more. So look for a thread that did something new, and either
  // works in every frame or was done as the wait was.
  void follow_to_changed_thread() {
    const std::vector<sample_share> waits = samples_of(out_.culprit.tid, sample_kind::asleep);
    if (waits.empty()) return;
    const stack_sample& wait = *std::ranges::max_element(waits, {}, &sample_share::ns)->sample;
    std::int32_t changed = 0;
    double most_ns = threshold::explains * blocked_ns();
    for (const auto& [tid, name] : facts_.stacks.threads()) {
      if (tid == out_.culprit.tid) continue;
      const bool works_on_frames = thread_evidence::of(facts_.threads.usual(index_), tid).running >=
                                   threshold::works_on_frames;
      for (const sample_kind kind : {sample_kind::running, sample_kind::asleep}) {
        const auto grown =
            stack_growth{facts_.stacks, index_, samples_of(tid, kind)}.find(blocked_ns());
        if (!grown || grown->origin.empty() || grown->ns() < most_ns) continue;
        const bool is_idle = grown->mostly(&stack_sample::activity) == "lock" &&
                             grown->mostly(&stack_sample::holder) == 0;
        const bool ends_wait =
            kind == sample_kind::running && ends_with(*grown->samples.back().sample, wait);
        if (is_idle || (!works_on_frames && !ends_wait)) continue;
        changed = tid;
        most_ns = grown->ns();
      }
    }
    follow_holders(out_.culprit, changed);
  }

  // A sleep's end is known only to the next look, and the looks grow further apart.
  static bool ends_with(const stack_sample& work, const stack_sample& wait) {
    const double slack_ns =
        2 * threshold::sample_ns + static_cast<double>(wait.end_ns - wait.begin_ns) / 3;
    return work.end_ns <= wait.end_ns && static_cast<double>(wait.end_ns - work.end_ns) <= slack_ns;
  }

  void follow_wait() {
    culprit& own = out_.culprit;
    const double wait_ns = std::min(extra_ns_, std::max(growth_.blocked_ns, growth_.waiting_ns()));
    const std::int32_t holder = describe(own, sample_kind::asleep, wait_ns);
    if (holder != 0 && own.activity == "lock") return follow_holders(own, holder);
    culprit other = *own.waited_for;
    const bool ran = out_.cause != frame_cause::blocked;
    follow_holders(other,
                   describe(other, ran ? sample_kind::running : sample_kind::asleep, wait_ns), 2);
    // A third thread that waited for the other's mutex all the while stands between the two.
    for (const auto& [tid, name] : facts_.stacks.threads()) {
      std::vector<sample_share> waits = facts_.stacks.in(index_, tid, sample_kind::asleep);
      std::erase_if(waits,
                    [&](const sample_share& one) { return one.sample->holder != other.tid; });
      if (tid == own.tid || total_ns(waits) < threshold::names_function * wait_ns) continue;
      culprit between = thread_numbered(tid);
      describe(between, sample_kind::asleep, wait_ns);
      between.waited_for = std::make_shared<const culprit>(std::move(other));
      other = std::move(between);
      break;
    }
    own.waited_for = std::make_shared<const culprit>(std::move(other));
  }

  // The account gives up on a sleep that may have been a wait for the GPU. A stack shows whether it
  // was.
  void settle() {
    if (growth_.blocked_ns < threshold::explains * extra_ns_) return;
    culprit own{.tid = facts_.tid_of(index_)};
    const std::int32_t holder = describe(own, sample_kind::asleep, growth_.blocked_ns);
    if (own.detail == nullptr || own.activity == "driver" || own.activity == "event") return;
    const frame_verdict unsettled = out_;
    out_.cause = frame_cause::blocked;
    out_.missing = {};
    out_.culprit = std::move(own);
    follow_holders(out_.culprit, holder);
    if (out_.culprit.activity != "lock" || out_.culprit.waited_for != nullptr) return;
    follow_to_changed_thread();
    if (out_.culprit.waited_for == nullptr) out_ = unsettled;
  }

  // ---- The CPU.

  void name_cpu_users() {
    std::map<std::string, double> by_name;
    for (const sampled_span& span : facts_.stacks.spans_in(index_)) {
      if (!span.cpu_users.empty()) by_name.clear();
      for (const cpu_user& user : span.cpu_users)
        by_name[user.pid == facts_.info.pid ? "" : user.name] += user.cpus;
    }
    std::vector<std::pair<std::string, double>> users{by_name.begin(), by_name.end()};
    std::ranges::sort(users, std::greater{},
                      [](const auto& each) { return std::tie(each.second, each.first); });
    std::vector<std::string> parts;
    for (const auto& [name, cpus] :
         std::span{users}.first(std::min<std::size_t>(users.size(), 3))) {
      parts.push_back(concat(name.empty() ? "the app's own threads" : "`" + name + "`", " (",
                             std::to_string(std::lround(100 * cpus)), "% of a CPU)"));
    }
    if (users.empty()) return;
    out_.add_note("The CPUs went to " + join(parts, ", "));
    out_.culprit.client = users.front().first;
    if (out_.culprit.empty()) out_.culprit.activity = "own_threads";
  }

  void note_cpu_clock() {
    const double usual_hz = facts_.stacks.usual_clock_hz();
    for (const sampled_span& span : facts_.stacks.spans_in(index_)) {
      const auto hz = static_cast<double>(span.cpu_hz.value_or(0));
      if (hz == 0 || hz >= threshold::slower_cpu * usual_hz) continue;
      return out_.add_note(concat("The CPU's clock was at ", std::to_string(std::lround(hz / 1e6)),
                                  " MHz, and is typically at ",
                                  std::to_string(std::lround(usual_hz / 1e6))));
    }
  }

  const frame_facts& facts_;
  std::size_t index_;
  frame_row row_;
  thread_split growth_;
  double extra_ns_;
  frame_verdict& out_;
};

}  // namespace gputap::inline v2::detail
