// What one thread did in a slow frame that it usually does not: a kind of driver call, or a stack.
#pragma once

#include <analysis/verdict/frame_facts.hpp>
#include <analysis/verdict/grown_stack.hpp>

namespace gputap::inline v2::detail {

// Each `describe` fills in a culprit whose `tid` is set, and adds its evidence to the verdict.
class thread_culprit {
 public:
  thread_culprit(const frame_facts& facts, std::size_t index, frame_verdict& verdict)
      : facts_{facts}, index_{index}, row_{facts.frames[index]}, out_{verdict} {}

  // Returns the thread whose mutex it waited for, or 0.
  std::int32_t describe(culprit& who, sample_kind kind, double wanted_ns) const {
    if (describe_calls(who, wanted_ns)) return 0;
    std::vector<sample_share> samples = samples_of(who.tid, kind);
    // Most threads are sampled only once the frame is late.
    const bool is_own = who.tid == facts_.tid_of(index_);
    if (!is_own) wanted_ns = std::min(wanted_ns, total_ns(samples));
    std::optional<grown_stack> grown = stack_growth{facts_.stacks, index_, std::move(samples)}.find(
        wanted_ns, is_own ? most_typical_ns(kind) : HUGE_VAL);
    if (!grown && is_own) grown = grown_in_like_frames(who.tid, kind, wanted_ns);
    if (!grown) return 0;
    culprit_detail detail{.stack = grown->frames,
                          .origin = grown->origin,
                          .ns = grown->innermost_ns,
                          .is_sampled = true};
    const auto is_in = [&](module_owner owner) {
      return grown->ns_where([&](const stack_sample& one) {
        return has_called(one, owner) && !is_in_timed_call(one);
      }) / grown->ns();
    };
    if (is_in(module_owner::driver) > threshold::explains) {
      // How a driver waits, or gets its memory, is no concern of the app's.
      detail.ns = grown->ns();
      if (is_in(module_owner::shader_compiler) >= threshold::compiling)
        who.activity = "compile";
      else if (who.scope.empty() || who.activity.empty())
        who.activity = "driver";
    } else if (const std::string_view activity = grown->mostly(&stack_sample::activity);
               kind == sample_kind::running && (activity.empty() || activity == "allocate") &&
               had_page_faults(who.tid, wanted_ns, grown->ns())) {
      who.activity = "page_faults";  // They are counted, whereas samples may favour one call.
      if (const stack_frame* const own = detail.own_frame(); own != nullptr && !activity.empty()) {
        detail.stack.erase(detail.stack.begin(),
                           detail.stack.begin() + (own - detail.stack.data()));
        detail.ns = grown->ns();
      }
    } else if (!activity.empty()) {
      who.activity = activity;
      detail.call = grown->mostly(&stack_sample::call);
      detail.path = grown->mostly(&stack_sample::path);
    }
    detail.ns = std::min(detail.ns.value_or(0), most_ns(who.tid, kind));
    who.detail = std::make_shared<const culprit_detail>(std::move(detail));
    return grown->mostly(&stack_sample::holder);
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

  // The GPU is not to blame for a wait that typical frames do not have, such as a readback's.
  void describe_new_wait(culprit& own, double wanted_ns) const {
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
        stack_growth{facts_.stacks, index_, std::move(samples)}.find(wanted_ns);
    if (!grown || grown->origin.empty() || grown->samples.size() < fewest_round_trips) return;
    own.activity = to_string(scope_role::gpu_wait);
    own.detail = std::make_shared<const culprit_detail>(culprit_detail{
        .stack = grown->frames, .origin = grown->origin, .ns = grown->ns(), .is_sampled = true});
  }

  // Outside waits for the GPU and the display.
  std::vector<sample_share> samples_of(std::int32_t tid, sample_kind kind) const {
    std::vector<sample_share> samples = facts_.stacks.in(index_, tid, kind);
    if (kind == sample_kind::asleep && !samples.empty()) samples.front().ns += unseen_ns(samples);
    std::erase_if(samples, [&](const sample_share& one) {
      return one.ns <= 0 || is_in_wait_scope(*one.sample);
    });
    return samples;
  }

 private:
  // Sleeps are watched only once a frame is late. An unusual one that was under way by then is
  // taken to have begun when the thread last ran, unless that is more than the frame lost. So is
  // one in the driver, since an earlier delay would have given the GPU time to catch up.
  double unseen_ns(std::span<const sample_share> sleeps) const {
    const stack_sample& first = *sleeps.front().sample;
    const bool is_usual = facts_.stacks.is_usual_sleep(first);
    if (std::ranges::count(facts_.stacks.spans_in(index_), first.begin_ns,
                           &sampled_span::watched_from_ns) == 0 ||
        (is_usual && !has_called(first, module_owner::driver)))
      return 0;
    const std::span<const stack_sample> ran = facts_.stacks.of(first.tid, sample_kind::running);
    const auto later = std::ranges::upper_bound(ran, first.begin_ns, {}, &stack_sample::end_ns);
    // Another thread may have begun only just before.
    if (later == ran.begin() && first.tid != facts_.tid_of(index_)) return 0;
    const std::uint64_t since_ns =
        std::max(row_.begin_ns, later == ran.begin() ? 0 : later[-1].end_ns);
    const std::optional<thread_split> split =
        is_usual ? facts_.split(index_) : facts_.growth(index_);
    double left_ns = split.value_or(thread_split{}).blocked_ns;
    for (const sample_share& one : sleeps) {
      if ((is_usual || !facts_.stacks.is_usual_sleep(*one.sample)) &&
          !is_in_wait_scope(*one.sample))
        left_ns -= one.ns;
    }
    return std::clamp(left_ns, 0.0,
                      overlap_ns(since_ns, first.begin_ns, row_.begin_ns, UINT64_MAX));
  }

  // Of the frame's own thread. Few ordinary frames are watched, but all are measured.
  double most_typical_ns(sample_kind kind) const {
    const std::optional<thread_split>& usual = facts_.usual(index_).split;
    return usual && kind == sample_kind::asleep ? std::max(usual->blocked_ns, 1.0) : HUGE_VAL;
  }

  // From the nearest slow frames in which the thread also ran, or slept, for that much longer. This
  // frame's own samples must agree.
  std::optional<grown_stack> grown_in_like_frames(std::int32_t tid, sample_kind kind,
                                                  double wanted_ns) const {
    std::vector<sample_share> samples;
    std::size_t count = 0;
    double growth_ns = 0;
    for (std::size_t step = 0;
         step <= 2 * threshold::farthest_pooled_frame && count < threshold::most_pooled_frames;
         ++step) {
      const std::size_t at = step % 2 == 0 ? index_ + step / 2 : index_ - step / 2 - 1;
      if (at >= facts_.frames.size() || !facts_.frames.is_slow(at) ||
          facts_.frames.stretch_of(at) != facts_.frames.stretch_of(index_))
        continue;
      const thread_split more = facts_.growth(at).value_or(thread_split{});
      const double more_ns = kind == sample_kind::running ? more.working_ns : more.blocked_ns;
      if (more_ns < wanted_ns / 2 || more_ns > 2 * wanted_ns) continue;
      std::ranges::copy(thread_culprit{facts_, at, out_}.samples_of(tid, kind),
                        std::back_inserter(samples));
      growth_ns += more_ns;
      ++count;
    }
    if (count < 2) return std::nullopt;
    std::optional<grown_stack> grown =
        stack_growth{facts_.stacks, index_, std::move(samples), count}.find(
            growth_ns / static_cast<double>(count), most_typical_ns(kind));
    if (!grown) return std::nullopt;
    // The time is the mean frame's, but the call and the path must be this one's.
    const double mean_ns = grown->ns();
    std::erase_if(grown->samples, [&](const sample_share& one) {
      const std::uint64_t taken_ns = stack_evidence::taken_ns(*one.sample);
      return taken_ns <= row_.begin_ns || taken_ns > row_.end_ns;
    });
    if (grown->samples.empty()) return std::nullopt;
    const double scale = mean_ns / grown->ns();
    for (sample_share& one : grown->samples) one.ns *= scale;
    out_.add_note(
        concat("Its stack is from the samples of ", std::to_string(count), " such frames"));
    return grown;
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

  // Faults are counted for the whole thread, so they must be more than all its other work explains.
  bool had_page_faults(std::int32_t tid, double wanted_ns, double in_stack_ns) const {
    const kernel_work now = facts_.threads.kernel_work_in(index_, tid);
    const kernel_work usual = facts_.threads.usual_kernel_work(index_, tid);
    const double scale = usual.within_ns > 0 ? now.within_ns / usual.within_ns : 0;
    const double more_ns = now.ns - scale * usual.ns;
    const double more_faults = now.page_faults - scale * usual.page_faults;
    return more_ns - std::max(0.0, wanted_ns - in_stack_ns) >=
               threshold::names_function * std::min(wanted_ns, in_stack_ns) &&
           more_faults > std::max(scale * usual.page_faults, threshold::fewest_page_faults) &&
           more_faults * threshold::longest_page_fault_ns >= more_ns;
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

  const frame_facts& facts_;
  std::size_t index_;
  frame_row row_;
  frame_verdict& out_;
};

}  // namespace gputap::inline v2::detail
