// Makes a slow frame's culprit as specific as its driver calls and stacks allow. The account has
// already said which thread held the frame up, and whether that ran or slept.
#pragma once

#include <analysis/verdict/pass_choice.hpp>
#include <analysis/verdict/thread_culprit.hpp>

namespace gputap::inline v2::detail {

class culprit_search {
 public:
  culprit_search(const frame_facts& facts, std::size_t index, const thread_split& growth,
                 frame_verdict& verdict)
      : facts_{facts},
        index_{index},
        growth_{growth},
        extra_ns_{facts.frames[index].time_ns() - facts.usual(index).time_ns},
        out_{verdict} {}

  void search() {
    culprit& own = out_.culprit;
    own.tid = facts_.tid_of(index_);
    if (own.waited_for != nullptr) {
      follow_wait();
    } else if (out_.cause == frame_cause::cpu_bound) {
      thread_.describe(own, sample_kind::running, std::min(growth_.working_ns, extra_ns_));
      if (facts_.gpu.is_in_software()) follow_to_pass();
    } else if (out_.cause == frame_cause::blocked) {
      const std::string doubt = std::exchange(out_.note, {});  // About what it waited for.
      follow_holders(own, thread_.describe(own, sample_kind::asleep, blocked_ns()));
      const bool is_settled = own.detail != nullptr && own.activity != "driver";
      if (!is_settled && !doubt.empty()) out_.add_note(doubt);
      if (own.activity == "lock" && own.waited_for == nullptr) follow_to_changed_thread();
    } else if (out_.cause == frame_cause::gpu_bound) {
      if (!thread_.describe_calls(own, extra_ns_)) thread_.describe_new_wait(own, extra_ns_);
    } else if (out_.cause == frame_cause::inconclusive) {
      settle();
    }
    const bool is_mixed =
        out_.cause == frame_cause::cpu_starved || out_.cause == frame_cause::inconclusive;
    if (is_mixed && own.empty()) name_largest_part();
    if (out_.cause == frame_cause::cpu_starved) name_cpu_users();
    if (out_.cause == frame_cause::cpu_bound || out_.cause == frame_cause::cpu_starved)
      note_cpu_clock();
  }

 private:
  static constexpr std::size_t most_waits = 4;  // In a chain.

  double blocked_ns() const { return std::min(growth_.blocked_ns, extra_ns_); }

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
    const bool ran = total_ns(thread_.samples_of(holder, sample_kind::running)) >
                     total_ns(facts_.stacks.in(index_, holder, sample_kind::asleep));
    follow_holders(
        next, thread_.describe(next, ran ? sample_kind::running : sample_kind::asleep, extra_ns_),
        depth + 1);
    if (!is_known && next.waited_for == nullptr) {
      if (next.detail != nullptr) out_.cause = ran ? frame_cause::cpu_bound : frame_cause::blocked;
      out_.subject = next.thread;
      forget_other_thread();
    }
    waiter.waited_for = std::make_shared<const culprit>(std::move(next));
  }

  bool works_on_frames(std::int32_t tid) const {
    return thread_evidence::of(facts_.threads.usual(index_), tid).running >=
           threshold::works_on_frames;
  }

  // Whether it was still at the same work in the second frame after, so that nobody waited for it.
  bool goes_on(const culprit& other) const {
    if (other.detail == nullptr || other.detail->own_frame() == nullptr ||
        works_on_frames(other.tid) || index_ + 2 >= facts_.frames.size() ||
        facts_.frames.is_longer(index_ + 1) || facts_.frames.is_longer(index_ + 2))
      return false;
    const auto is_same_work = [&](const sample_share& one) {
      const std::vector<stack_frame> later = facts_.stacks.table.frames(one.sample->stack);
      return std::ranges::all_of(other.detail->stack, [&](const stack_frame& frame) {
        return !frame.is_own ||
               std::ranges::count(later, frame.function, &stack_frame::function) != 0;
      });
    };
    return std::ranges::any_of(facts_.stacks.in(index_ + 2, other.tid, sample_kind::running),
                               is_same_work);
  }

  void forget_other_thread() {
    out_.note.clear();
    std::erase_if(out_.evidence,
                  [](const evidence& one) { return one.what == "waiting for thread"; });
  }

  // A condition variable does not say whom it waits for, and the account can tell only from the
  // frame's overtime. Samples cover more. So look for a thread that did something new, and either
  // works in every frame or was done as the wait was.
  void follow_to_changed_thread() {
    const std::vector<sample_share> waits =
        thread_.samples_of(out_.culprit.tid, sample_kind::asleep);
    if (waits.empty()) return;
    const stack_sample& wait = *std::ranges::max_element(waits, {}, &sample_share::ns)->sample;
    std::int32_t changed = 0;
    double most_ns = threshold::explains * blocked_ns();
    for (const std::int32_t tid : facts_.stacks.threads_in(index_)) {
      if (tid == out_.culprit.tid) continue;
      for (const sample_kind kind : {sample_kind::running, sample_kind::asleep}) {
        const auto grown =
            stack_growth{facts_.stacks, index_, thread_.samples_of(tid, kind)}.find(blocked_ns());
        if (!grown || grown->origin.empty() || grown->ns() < most_ns) continue;
        const bool is_idle = grown->mostly(&stack_sample::activity) == "lock" &&
                             grown->mostly(&stack_sample::holder) == 0;
        const bool ends_wait =
            kind == sample_kind::running && ends_with(*grown->samples.back().sample, wait);
        if (is_idle || (!works_on_frames(tid) && !ends_wait)) continue;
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

  // A thread that was seen running once the frame was late may have spent the start of it asleep.
  // If it was sampled before the frame too, its samples cover all of its work.
  bool ran_no_more(std::int32_t tid, double wait_ns) const {
    if (index_ == 0 || facts_.frames.is_longer(index_ - 1) ||
        facts_.stacks.in(index_ - 1, tid, sample_kind::running).empty())
      return false;
    const double usual_ns = thread_evidence::of(facts_.threads.usual(index_), tid).running *
                            facts_.usual(index_).time_ns;
    return total_ns(facts_.stacks.in(index_, tid, sample_kind::running)) - usual_ns <
           threshold::names_scope * wait_ns;
  }

  void follow_wait() {
    culprit& own = out_.culprit;
    const double wait_ns = std::min(extra_ns_, std::max(growth_.blocked_ns, growth_.waiting_ns()));
    const std::int32_t holder = thread_.describe(own, sample_kind::asleep, wait_ns);
    if (holder != 0 && own.activity == "lock") return follow_holders(own, holder);
    culprit other = *own.waited_for;
    const bool ran = out_.cause != frame_cause::blocked;
    follow_holders(
        other, thread_.describe(other, ran ? sample_kind::running : sample_kind::asleep, wait_ns),
        2);
    if (out_.cause == frame_cause::cpu_bound && other.detail == nullptr && other.scope.empty() &&
        ran_no_more(other.tid, wait_ns))
      return out_.give_up(missing_data::unseen_wait);
    const bool slept_by_itself = own.activity == "sleep" || own.activity == "file";
    const bool explains_wait =
        own.detail != nullptr && own.detail->ns >= threshold::explains * wait_ns;
    if (own.detail != nullptr && ((slept_by_itself && explains_wait) || goes_on(other))) {
      forget_other_thread();
      out_.cause = frame_cause::blocked;
      out_.subject = own.scope;
      own.waited_for = nullptr;
      return;
    }
    // A third thread that waited for the other's mutex all the while stands between the two.
    for (const std::int32_t tid : facts_.stacks.threads_in(index_)) {
      std::vector<sample_share> waits = facts_.stacks.in(index_, tid, sample_kind::asleep);
      std::erase_if(waits,
                    [&](const sample_share& one) { return one.sample->holder != other.tid; });
      if (tid == own.tid || total_ns(waits) < threshold::names_function * wait_ns) continue;
      culprit between = thread_numbered(tid);
      thread_.describe(between, sample_kind::asleep, wait_ns);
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
    const std::int32_t holder = thread_.describe(own, sample_kind::asleep, growth_.blocked_ns);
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

  // Where the frame was starved too, or no one cause explains half, its own part is still worth
  // knowing.
  void name_largest_part() {
    const bool ran = growth_.working_ns >= growth_.blocked_ns;
    const double part_ns = ran ? growth_.working_ns : growth_.blocked_ns;
    if (part_ns < threshold::names_scope * extra_ns_ || part_ns < 2 * threshold::sample_ns) return;
    thread_.describe(out_.culprit, ran ? sample_kind::running : sample_kind::asleep, part_ns);
    if (out_.culprit.empty() || part_ns >= threshold::explains * extra_ns_) return;
    out_.missing = {};
    out_.add_note("That is under half of the extra time");
  }

  // ---- The CPU.

  // A software renderer may draw inside the app's calls. A pass then also holds whatever else the
  // thread did meanwhile, so its stacks or the pass's counts must show that it was drawing.
  void follow_to_pass() {
    const double more_ns = std::min(growth_.working_ns, extra_ns_);
    frame_verdict drawn;
    const pass_choice choice{facts_.info, facts_.passes, index_};
    const pass_share* const pass = choice.blame_growth(more_ns, drawn);
    if (pass == nullptr || !pass->is_found() || pass->may_hold_idle || !drawn.culprit.of_pass)
      return;
    const pass_detail& known = *drawn.culprit.of_pass;
    const frame_row row = facts_.frames[index_];
    const double here_ns = overlap_ns(pass->begin_ns, pass->end_ns, row.begin_ns, row.end_ns);
    if (std::min(here_ns, known.grown_ns.value_or(0)) < threshold::explains * more_ns) return;
    const bool has_other_culprit = out_.culprit.detail != nullptr || !out_.culprit.scope.empty();
    if (out_.culprit.activity != "driver" &&
        (has_other_culprit || known.work.trend != work_trend::more))
      return;
    out_.cause = frame_cause::gpu_bound;
    out_.subject = std::move(drawn.subject);
    out_.culprit = std::move(drawn.culprit);
    out_.evidence.insert(out_.evidence.begin(), drawn.evidence.begin(), drawn.evidence.end());
  }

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
      parts.push_back(concat(name.empty() ? "the app's own threads" : "`" + name + "`",
                             " (at least ", std::to_string(std::lround(100 * cpus)),
                             "% of a CPU)"));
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
  thread_split growth_;
  double extra_ns_;
  frame_verdict& out_;
  thread_culprit thread_{facts_, index_, out_};
};

}  // namespace gputap::inline v2::detail
