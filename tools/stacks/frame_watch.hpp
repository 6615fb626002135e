// Decides which samples are kept. A few threads are sampled all the time, into a ring that nobody
// reads. When a frame runs late, every thread that matters is watched until it ends, and the whole
// frame's samples go to the command. Now and then an ordinary frame is watched too, to compare
// with.
#pragma once

#include "cpu_users.hpp"
#include "frame_clock.hpp"
#include "module_list.hpp"
#include "open_files.hpp"
#include "running_threads.hpp"
#include "sleeping_threads.hpp"

#include <gputap/record/scopes/profiler_calls.hpp>
#include <gputap/record/session/overdue_watch.hpp>

namespace gputap::stacks {

// Where the latest frame began, and when its timer goes off.
struct frame_place {
  std::int32_t tid = 0;
  int cpu = -1;
  std::uint64_t alarm_ns = 0;
};

// For the sampler's thread. It is never destroyed.
class frame_watch {
 public:
  frame_watch(exchange& shared, frame_clock& frames)
      : running{shared}, shared_{shared}, frames_{frames} {}

  // Returns when the next step is due, unless a frame becomes late before that.
  std::uint64_t step(std::uint64_t now_ns, const frame_place& place) {
    place_ = place;
    modules_.update(now_ns);
    const std::uint64_t frame = frames_.count();
    const bool is_late = frame != 0 && now_ns >= frames_.begin_ns(frame) + frames_.limit_ns();
    const bool is_wanted =
        frame != 0 && now_ns >= frames_.begin_ns(frame) + frames_.watch_after_ns();
    if (watch_ && watch_->frame != 0 && watch_->frame != frame) {
      finish_watch(frame - watch_->frame < frames_.count() - frames_.oldest() + 1
                       ? frames_.begin_ns(watch_->frame + 1)
                       : now_ns);
    }
    if (watch_ && watch_->frame == 0 && (is_wanted || now_ns >= watch_->until_ns))
      finish_watch(now_ns);
    if (!watch_) hand_over_late_frames(frame);
    if (now_ns >= next_learn_ns_) {
      frames_.learn();
      next_learn_ns_ = now_ns + learn_period_ns;
    }
    // The profiler's own thread then need not poll.
    const bool is_news = is_late && std::exchange(alerted_frame_, frame) != frame;
    if (is_news || (frame != 0 && now_ns >= next_alert_ns_)) {
      detail::alert_profiler();
      next_alert_ns_ = now_ns + alert_period_ns;
    }

    const bool may_look = now_ns + most_debt_ns >= paid_until_ns_ && reader_.may_read();
    if (!watch_ && may_look && (is_wanted || now_ns >= next_routine_ns_))
      begin_watch(now_ns, is_wanted ? frame : 0);
    // Most of the budget is kept for frames that are really late.
    frames_.may_be_wary = now_ns + most_debt_ns / 3 >= paid_until_ns_;
    if (watch_ && !reader_.may_read()) finish_watch(now_ns);
    if (watch_ && now_ns >= watch_->next_look_ns) look(now_ns);
    if (watch_) return watch_->next_look_ns;
    if (is_late) hand_over(frames_.begin_ns(frame), {.end_ns = now_ns});
    std::uint64_t idle_until_ns = now_ns + (is_late ? longest_busy_gap_ns : longest_gap_ns);
    // The timer may have gone off early: for a watch that was not made, for a quick frame just
    // before, or by a limit that has since risen.
    if (frame != 0 && !is_late && now_ns >= place.alarm_ns)
      idle_until_ns = std::min(idle_until_ns, frames_.begin_ns(frame) + frames_.limit_ns());
    return may_look ? std::min(idle_until_ns, next_routine_ns_) : idle_until_ns;
  }

  // Looks are paid for out of a small share of the time that passes.
  void charge(std::uint64_t now_ns, std::uint64_t cost_ns) {
    paid_until_ns_ = std::max(paid_until_ns_, now_ns) + cost_ns * time_per_cost;
  }

  // Until the next step.
  void rest(std::uint64_t now_ns) {
    if (watch_) finish_watch(now_ns);
    running.sample_only({});
    next_routine_ns_ = 0;
    next_alert_ns_ = 0;
  }

  bool take_has_handed_over() { return std::exchange(has_handed_over_, false); }

  // Whether any thread is left but the first, which has ended, and gputap's. False if that
  // cannot be known, since the sampler's thread must not keep the process alive.
  bool has_other_threads(std::uint64_t now_ns) {
    return reader_.may_read() &&
           std::ranges::any_of(reader_.read_all(now_ns),
                               [](const thread_status& one) { return one.tid != ::getpid(); });
  }

  running_threads running;

 private:
  static constexpr std::uint64_t shortest_gap_ns = 2'000'000;
  static constexpr std::uint64_t longest_busy_gap_ns = 50'000'000;  // The ring must not wrap.
  static constexpr std::uint64_t longest_gap_ns = detail::ns_per_second;
  static constexpr std::uint64_t alert_period_ns = 2 * detail::ns_per_second;
  static_assert(alert_period_ns + longest_gap_ns < detail::overdue_watch::alert_lasts_ns);
  static constexpr std::uint64_t learn_period_ns = 100'000'000;
  // Not a whole number of frames at any usual rate.
  static constexpr std::uint64_t longest_routine_period_ns = 3'993'700'000;
  static constexpr std::uint64_t longest_routine_watch_ns = 40'000'000;
  static constexpr std::uint64_t looks_in_routine = 6;
  static constexpr std::uint64_t looks_when_early = 4;
  // The samples from this long before a watch are kept too.
  static constexpr std::uint64_t lead_ns = 200'000'000;
  static constexpr std::uint64_t hang_ns = 200'000'000;  // From here on, every thread matters.

  static constexpr std::size_t always_sampled = 4;
  static constexpr std::size_t most_sampled = 16;
  static constexpr std::uint64_t time_per_cost = 50;
  static constexpr std::uint64_t most_debt_ns = 5 * detail::ns_per_second;

  struct watch {
    std::uint64_t frame = 0;     // The late one, or 0 for a routine watch.
    std::uint64_t until_ns = 0;  // Of a routine watch.
    std::uint64_t from_ns = 0;
    std::uint64_t first_look_ns = 0;
    std::uint64_t next_look_ns = 0;
    std::optional<std::uint64_t> cpu_hz{};
    bool has_read_clock = false;
    std::optional<cpu_census> census{};
  };

  void begin_watch(std::uint64_t now_ns, std::uint64_t late_frame) {
    watch_ = {late_frame, now_ns + std::min(frames_.limit_ns(), longest_routine_watch_ns),
              late_frame != 0 ? frames_.begin_ns(late_frame) : now_ns, now_ns, now_ns};
    if (late_frame != 0) return;
    routine_period_ns_ = std::min(2 * routine_period_ns_, longest_routine_period_ns);
    next_routine_ns_ = now_ns + routine_period_ns_;
  }

  void finish_watch(std::uint64_t end_ns) {
    const watch ended =
        *std::exchange(watch_, std::nullopt);  // NOLINT(bugprone-unchecked-optional-access)
    sleeping_.finish(end_ns);
    hand_over(ended.from_ns,
              {0, end_ns, ended.first_look_ns, ended.cpu_hz,
               ended.census ? ended.census->busiest(reader_) : std::vector<detail::cpu_user>{}});
    files_.clear();
    running.sample_only(key_threads_);
  }

  // One thread as it is now, and how much it has done since the look before.
  struct progress {
    const thread_status* now;
    std::uint64_t ran_ns;
    bool was_in_kernel;
    bool stayed_runnable;
  };

  // Busiest first. A software renderer's threads are left out, since their work is the GPU's.
  std::vector<progress> progress_of(const std::vector<thread_status>& threads) const {
    std::vector<progress> all;
    for (const thread_status& now : threads) {
      if (now.name.starts_with("llvmpipe-")) continue;
      const auto known = std::ranges::find(threads_, now.tid, &thread_status::tid);
      const thread_status before = known == threads_.end() ? thread_status{} : *known;
      const std::uint64_t ns = now.times.running_ns.value_or(0);
      all.push_back({&now, ns - std::min(ns, before.times.running_ns.value_or(0)),
                     now.kernel_ns.value_or(0) > before.kernel_ns.value_or(0),
                     now.activity == thread_activity::runnable && before.activity == now.activity});
    }
    std::ranges::sort(all, std::greater{},
                      [](const progress& one) { return std::pair{one.ran_ns, -one.now->tid}; });
    return all;
  }

  static void add_busiest(std::span<const progress> threads, std::size_t most,
                          std::vector<std::int32_t>& tids) {
    for (const progress& one : threads) {
      const bool is_active = one.ran_ns != 0 || one.now->activity == thread_activity::runnable;
      if (tids.size() < most && is_active && std::ranges::count(tids, one.now->tid) == 0)
        tids.push_back(one.now->tid);
    }
  }

  bool is_key(std::int32_t tid) const {
    return tid == place_.tid || std::ranges::count(key_threads_, tid) != 0;
  }

  void look(std::uint64_t now_ns) {
    watch& current = *watch_;  // NOLINT(bugprone-unchecked-optional-access)
    const std::uint64_t watched_ns = now_ns - current.first_look_ns;
    const bool is_late = current.frame != 0;
    const bool is_hang = watched_ns >= hang_ns;
    // Until a frame is past its limit, only its sleeps would be missed, so the look does less.
    const bool is_early = is_late && now_ns < current.from_ns + frames_.limit_ns();
    if (!is_early && !std::exchange(current.has_read_clock, true) && has_clock_ &&
        place_.cpu >= 0) {
      current.cpu_hz = frequency_of(place_.cpu);
      has_clock_ = current.cpu_hz.has_value();
    }
    std::vector<thread_status> threads =
        is_hang ? reader_.read_all(now_ns)
                : reader_.read(now_ns, is_late ? !is_early : watched_ns == 0);
    const std::vector<progress> all = progress_of(threads);

    std::vector<thread_status> asleep;
    for (const progress& one : all) {
      const thread_activity in = one.now->activity;
      const bool matters = is_hang || is_key(one.now->tid) || in == thread_activity::file ||
                           (is_late && one.ran_ns != 0 && in != thread_activity::lock);
      if (matters && in != thread_activity::runnable) asleep.push_back(*one.now);
    }
    // There is room for only so many.
    std::ranges::partition(asleep, [&](const thread_status& one) { return is_key(one.tid); });
    sleeping_.look(now_ns, asleep, reader_);

    if (!is_late && watched_ns == 0) {
      key_threads_ = {::getpid()};
      if (place_.tid != 0 && place_.tid != ::getpid()) key_threads_.push_back(place_.tid);
      add_busiest(all, always_sampled, key_threads_);
    }
    if (watched_ns == 0) sampled_ = key_threads_;
    if (is_late) add_busiest(all, most_sampled, sampled_);
    running.update(threads, sampled_, reader_);
    running.sample_only(sampled_);
    if (is_late && !is_early) look_at_busy_threads(all, now_ns, current);

    const bool is_busy = !all.empty() && all.front().ran_ns * 20 > now_ns - looked_ns_;
    const std::uint64_t gap_ns = is_early  ? frames_.limit_ns() / looks_when_early
                                 : is_late ? watched_ns / 3
                                           : frames_.limit_ns() / looks_in_routine;
    current.next_look_ns = now_ns + std::clamp(gap_ns, shortest_gap_ns,
                                               is_busy ? longest_busy_gap_ns : longest_gap_ns);
    if (!is_late) current.next_look_ns = std::min(current.next_look_ns, current.until_ns);
    if (is_late && now_ns >= std::max(handed_until_ns_, current.from_ns) + longest_busy_gap_ns)
      hand_over(current.from_ns, {0, now_ns, current.first_look_ns});
    threads_ = std::move(threads);
    looked_ns_ = now_ns;
  }

  void look_at_busy_threads(std::span<const progress> threads, std::uint64_t now_ns,
                            watch& current) {
    const auto is_in_kernel = [](const progress& one) {
      return one.was_in_kernel && one.now->activity == thread_activity::runnable;
    };
    const auto is_starved = [&](const progress& one) {
      return one.stayed_runnable && 2 * one.ran_ns < now_ns - looked_ns_ && is_key(one.now->tid);
    };
    const auto in_kernel = std::ranges::find_if(threads, is_in_kernel);
    if (in_kernel != threads.end() && reader_.may_read()) files_.look(now_ns, in_kernel->now->tid);
    if (!current.census && now_ns != current.first_look_ns &&
        std::ranges::any_of(threads, is_starved) && reader_.may_read())
      current.census.emplace();
  }

  // For those that ended before they could be watched.
  void hand_over_late_frames(std::uint64_t latest) {
    for (std::uint64_t frame = std::max(unchecked_, frames_.oldest()); frame < latest; ++frame) {
      if (frames_.time_ns(frame) >= frames_.limit_ns())
        hand_over(frames_.begin_ns(frame), {.end_ns = frames_.begin_ns(frame + 1)});
    }
    unchecked_ = latest;
  }

  // Marks the samples from a little before `from_ns` to the span's end, and records the span.
  void hand_over(std::uint64_t from_ns, detail::sampled_span span) {
    has_handed_over_ = true;
    if (span.end_ns <= handed_until_ns_) return;
    span.begin_ns = std::max(handed_until_ns_, from_ns - std::min(from_ns, lead_ns));
    for (slot& one : shared_.slots) {
      raw_sample& sample = one.sample;
      const auto is_wanted = [&] {
        return sample.end_ns > span.begin_ns && sample.end_ns <= span.end_ns;
      };
      if (one.state != slot_state::ready || !is_wanted()) continue;
      if (!one.change(slot_state::ready, slot_state::held)) continue;
      if (sample.descriptor >= 0) sample.path.set(files_.target_in(sample, sample_period_ns));
      modules_.describe_foreign_code(sample, span.end_ns);
      one.state = is_wanted() ? slot_state::wanted : slot_state::ready;
    }
    span.begin_ns = std::clamp<std::uint64_t>(
        std::max(shared_.lost_until_ns.load(), shared_.started_ns), span.begin_ns, span.end_ns);
    if (span.watched_from_ns)
      span.watched_from_ns = std::clamp(*span.watched_from_ns, span.begin_ns, span.end_ns);
    handed_until_ns_ = span.end_ns;
    detail::add_record(span);
  }

  exchange& shared_;
  frame_clock& frames_;
  detail::thread_reader reader_;
  module_list modules_{shared_, reader_};
  sleeping_threads sleeping_{shared_};
  open_files files_;

  frame_place place_;
  std::optional<watch> watch_;
  std::vector<thread_status> threads_;  // At the latest look.
  std::uint64_t looked_ns_ = 0;
  std::vector<std::int32_t> key_threads_;  // These are always sampled.
  std::vector<std::int32_t> sampled_;      // During a watch.

  std::uint64_t unchecked_ = 1;  // The first frame that may be late, and not handed over.
  std::uint64_t handed_until_ns_ = 0;
  bool has_handed_over_ = false;
  bool has_clock_ = true;  // Until the CPU is found to give no frequency.
  std::uint64_t alerted_frame_ = 0;
  std::uint64_t next_alert_ns_ = 0;

  std::uint64_t next_learn_ns_ = 0;
  std::uint64_t next_routine_ns_ = 0;
  std::uint64_t routine_period_ns_ = 31'000'000;
  std::uint64_t paid_until_ns_ = 0;
};

}  // namespace gputap::stacks
