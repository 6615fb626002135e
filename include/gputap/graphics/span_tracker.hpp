// The life of GPU scopes, whichever API writes their timestamps: each takes a slot, which is a pair
// of queries, until its result has been read.
#pragma once

#include <gputap/gpu_span.hpp>
#include <gputap/graphics/gpu_clock.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include <vector>

namespace gputap::inline v2 {

// A GPU scope that has begun. A default-constructed one, or one that is not timed, ends as nothing.
struct gpu_scope_id {
  // gputap's own.
  std::uint32_t slot = 0;
  std::uint32_t serial = 0;

  constexpr explicit operator bool() const noexcept { return serial != 0; }
};

namespace detail {

struct query_answer {
  enum class state : std::uint8_t { pending, ready, lost };

  state is = state::pending;
  std::uint64_t begin_ticks = 0;
  std::uint64_t end_ticks = 0;
};

// Whether a span is only an upper bound, if the GPU may have been idle for up to `idle_ns` of it.
constexpr bool is_idle_notable(std::uint64_t idle_ns, std::uint64_t length_ns) noexcept {
  constexpr std::uint64_t negligible_ns = 100'000;
  constexpr std::uint64_t negligible_part = 10;
  return std::min(length_ns, idle_ns) > std::max(negligible_ns, length_ns / negligible_part);
}

// Where a span lies on the profiler's clock, and so where any timestamp inside it does.
struct span_placement {
  const span_token& span;
  span_result outcome;
  std::uint64_t begin_ticks;
  const gpu_clock& clock;
  std::uint64_t end_ticks = 0;

  // Empty if it lies outside the span.
  std::optional<std::uint64_t> ns_at(std::uint64_t ticks) const noexcept {
    const double after_ns = clock.ns_between(begin_ticks, ticks);
    const std::uint64_t length_ns = outcome.end_ns - outcome.begin_ns;
    if (outcome.failure != 0 || after_ns > static_cast<double>(length_ns + 1)) return std::nullopt;
    return outcome.begin_ns +
           std::min(length_ns, static_cast<std::uint64_t>(std::llround(after_ns)));
  }
};

// None of these may wait for the GPU. Queries that have `placed(slot, span_placement)` are told of
// each span as it is reported, before its slot is recycled.
template <class Queries>
concept timestamp_queries = requires(Queries& queries, std::uint32_t slot) {
  { queries.read(slot) } -> std::same_as<query_answer>;
  queries.recycle(slot);  // Its scope is done with.
  { queries.clock_ticks() } -> std::same_as<std::optional<std::uint64_t>>;
  { queries.was_disjoint() } -> std::same_as<bool>;  // Since the previous call.
  { Queries::finish_in_order } -> std::convertible_to<bool>;
};

// Something that rides with a scope, as its measurement does. Such a scope is timed even while no
// profiler runs.
class span_rider {
 public:
  // Asked once the scope's timestamps are in. The scope waits until this is true.
  virtual bool is_ready(std::uint32_t slot) noexcept = 0;
  // It may finish the span itself. Of several calls for one scope, the first counts.
  virtual void finish(std::uint32_t slot, gpu_span& span, const span_result& outcome) noexcept = 0;
  // The scope's commands have run, or never will.
  virtual void release(std::uint32_t slot) noexcept = 0;

 protected:
  ~span_rider() = default;
};

// When a slot may be taken. `when_offered` is for queries that must first be made ready.
enum class slot_reuse : std::uint8_t { at_once, when_offered };

// How many slots a timer starts with and may come to have, given its `max_scopes`.
struct slot_limits {
  static constexpr std::uint32_t highest = 65'536;
  static constexpr const char* remedy = "Choose from 1 to 65536, or 0 to let it grow";

  explicit slot_limits(std::uint32_t max_scopes) noexcept
      : first{max_scopes == 0 ? 1024 : max_scopes}, most{max_scopes == 0 ? highest : max_scopes} {}

  std::uint32_t first;
  std::uint32_t most;
};

// Not thread-safe. It allocates only when it is made, or told to grow.
class span_tracker {
 public:
  span_tracker(std::uint32_t slots, const timestamp_format& format, std::string queue,
               slot_reuse reuse = slot_reuse::at_once)
      : queue_{std::move(queue)}, clock_{format}, reuse_{reuse} {
    grow(slots);
  }

  // To that many slots. If it throws, it has as many as before.
  void grow(std::uint32_t count) {
    const std::uint32_t before = slots();
    for (auto* const list : {&free_, &ended_, &answered_}) list->reserve(count);
    slots_.resize(count);
    for (std::uint32_t slot = count; slot != before && reuse_ == slot_reuse::at_once; --slot) {
      free_.push_back(slot - 1);
    }
  }

  // No scope is timed from now on. Each profiler under which one is begun gets `why` as a problem.
  void disable(const error& why) {
    status_ = why;
    reported_session_ = session_state::idle;
    fail_all(gpu_span_failure::device_lost);
    report_once();
  }

  // No scope is timed from now on, and since that was intended, no profiler is told.
  void retire() {
    status_ = make_error(std::errc::operation_canceled, "time the GPU", "the timer was abandoned",
                         "Make a new one");
    is_retired_ = true;
  }
  const result<>& status() const noexcept { return status_; }

  // True once for each frame: the time to collect.
  bool is_new_frame(frame_id now) noexcept { return std::exchange(frame_, now) != now; }
  bool has_ended_scopes() const noexcept { return status_ && !ended_.empty(); }
  bool is_full() const noexcept { return free_.empty(); }
  std::size_t free_slots() const noexcept { return free_.size(); }
  std::uint32_t slots() const noexcept { return static_cast<std::uint32_t>(slots_.size()); }

  bool carries(std::uint32_t slot, const span_rider& rider) const noexcept {
    return slots_[slot].rider == &rider;
  }

  // Its scopes go on without it.
  void dismiss(const span_rider& rider) noexcept {
    for (entry& slot : slots_) {
      if (slot.rider == &rider) slot.rider = nullptr;
    }
  }

  // Whether the scope's result may still come.
  bool is_waiting(gpu_scope_id scope) const noexcept {
    const entry& slot = slots_[scope.slot];
    return status_ && slot.stage != stage::free && slot.serial == scope.serial;
  }

  // For a slot that has never been offered, or has been recycled since.
  void offer(std::uint32_t slot) noexcept { free_.push_back(slot); }

  GPUTAP_DETAIL_LOCAL gpu_scope_id begin(std::string_view name, frame_id frame,
                                         span_rider* rider = nullptr) noexcept {
    if (!status_) {
      report_once();
      return {};
    }
    gpu_span span = gpu_span::issue(name, queue_, frame);
    if (!span && rider == nullptr) return {};
    if (free_.empty()) {
      span.fail(gpu_span_failure::out_of_queries);
      return {};
    }
    if (++serial_ == 0) ++serial_;
    const std::uint32_t number = free_.back();
    free_.pop_back();
    slots_[number] = {.span = span, .rider = rider, .serial = serial_, .stage = stage::open};
    return {number, serial_};
  }

  // False if there is no timestamp to write. `flags` are of `span_flag`. With `frame`, the span
  // belongs to that one in place of the one that it began in.
  bool end(gpu_scope_id scope, std::uint32_t flags = 0,
           std::optional<frame_id> frame = {}) noexcept {
    if (scope.slot >= slots_.size()) return false;
    entry& slot = slots_[scope.slot];
    if (slot.stage != stage::open || slot.serial != scope.serial) return false;
    slot.stage = stage::ended;
    slot.ended_in = frame_;
    slot.flags = flags | (clock_.is_in_software() ? span_flag::in_software : 0);
    if (frame) slot.span.detail_token().frame = frame->number;
    ended_.push_back(scope.slot);
    return true;
  }

  // For an API in which the GPU may begin a scope while its commands are still being issued. Call
  // it after `end`.
  GPUTAP_DETAIL_LOCAL void note_last_command(gpu_scope_id scope) noexcept {
    slots_[scope.slot].last_command_ns = profiler_now_ns();
  }

  // Asking for a query that has not been flushed can flush it, so the scopes of the frame under way
  // are left alone unless `everything` is wanted. False when the device has been lost.
  template <timestamp_queries Queries>
  GPUTAP_DETAIL_LOCAL bool collect(Queries& queries, bool everything) noexcept {
    if (!has_ended_scopes()) return true;
    const bool is_alive = ask(queries, everything);
    const std::uint64_t seen_ns = profiler_now_ns();
    if (queries.was_disjoint()) invalidate_all();
    if (seen_ns != 0 && is_alive && wants_calibration(seen_ns)) {
      const std::uint64_t before_ns = profiler_now_ns();
      const std::optional<std::uint64_t> ticks = queries.clock_ticks();
      clock_.calibrate(before_ns, ticks, std::max(before_ns, profiler_now_ns()));
    }
    report_answers(queries, seen_ns);
    return is_alive;
  }

  // The commands that hold the slot's scope can no longer run. Collect first.
  template <timestamp_queries Queries>
  GPUTAP_DETAIL_LOCAL void drop(Queries& queries, std::uint32_t slot) noexcept {
    if (slots_[slot].stage != stage::free) {
      const bool ran = slots_[slot].answer.is == query_answer::state::ready;
      fail(slots_[slot], ran ? gpu_span_failure::not_collected : gpu_span_failure::never_ran);
      std::erase(ended_, slot);
      free_slot(queries, slot);
    }
    release_rider(slot);
  }

  GPUTAP_DETAIL_LOCAL void fail_all(gpu_span_failure why) noexcept {
    for (entry& slot : slots_) fail(slot, why);
  }

 private:
  enum class stage : std::uint8_t { free, open, ended };

  struct entry {
    gpu_span span{};
    span_rider* rider = nullptr;  // With `when_offered`, it stays until the slot is dropped.
    frame_id ended_in{};
    std::uint64_t last_command_ns = 0;  // 0 if the GPU got all of its commands at once.
    query_answer answer{};
    std::uint32_t serial = 0;
    std::uint32_t flags = 0;
    span_tracker::stage stage = stage::free;
  };

  // Until a span's last command has been issued, the GPU may run out of work. One that is roughly
  // placed may have begun as soon as its first was.
  static bool may_hold_idle(const entry& slot, const timed_work& work, const placed_work& placed) {
    const std::uint64_t begin_ns = placed.is_rough ? work.issued_ns : placed.begin_ns;
    return slot.last_command_ns > begin_ns &&
           is_idle_notable(slot.last_command_ns - begin_ns, placed.end_ns - placed.begin_ns);
  }

  static std::uint32_t code_of(std::optional<gpu_span_failure> failure) noexcept {
    return failure ? static_cast<std::uint32_t>(*failure) + 1 : 0;
  }
  std::uint32_t number_of(const entry& slot) const noexcept {
    return static_cast<std::uint32_t>(&slot - slots_.data());
  }

  GPUTAP_DETAIL_LOCAL void finish(entry& slot, const span_result& outcome) noexcept {
    if (slot.rider != nullptr) slot.rider->finish(number_of(slot), slot.span, outcome);
    slot.span.detail_finish_with(outcome);
  }
  GPUTAP_DETAIL_LOCAL void fail(entry& slot, gpu_span_failure why) noexcept {
    finish(slot, {0, 0, code_of(why), 0});
  }

  // For a rider whose scope no profiler has recorded.
  [[gnu::noinline]] void finish_rider(std::uint32_t number) noexcept {
    const entry& slot = slots_[number];
    const placed_work work = clock_.length_of(slot.answer.begin_ticks, slot.answer.end_ticks);
    gpu_span none;
    slot.rider->finish(number, none, {work.begin_ns, work.end_ns, code_of(work.failure), 0});
  }

  void release_rider(std::uint32_t number) noexcept {
    span_rider* const rider = std::exchange(slots_[number].rider, nullptr);
    if (rider != nullptr) rider->release(number);
  }

  GPUTAP_DETAIL_LOCAL void report_once() noexcept {
    const std::uint64_t session = current_session();
    if (std::exchange(reported_session_, session) != session && !is_retired_)
      report_problem(status_.error());
  }

  // Moves those that have an answer from `ended_` to `answered_`.
  template <class Queries>
  bool ask(Queries& queries, bool everything) noexcept {
    bool is_alive = true;
    bool asks = true;
    std::erase_if(ended_, [&](std::uint32_t number) {
      entry& slot = slots_[number];
      if (!asks || (!everything && slot.ended_in == frame_)) return false;
      slot.answer = queries.read(number);
      if (slot.answer.is == query_answer::state::ready) {
        if (slot.rider != nullptr && !slot.rider->is_ready(number)) return false;
        answered_.push_back(number);
        return true;
      }
      is_alive = slot.answer.is != query_answer::state::lost;
      asks = is_alive && !Queries::finish_in_order;
      return false;
    });
    return is_alive;
  }

  bool wants_calibration(std::uint64_t now_ns) const noexcept {
    return std::any_of(answered_.begin(), answered_.end(), [&](std::uint32_t number) {
      const query_answer& answer = slots_[number].answer;
      return clock_.wants_calibration(now_ns) ||
             clock_.stands_out(answer.begin_ticks, answer.end_ticks);
    });
  }

  // The disturbance may have touched any scope whose result had not been taken.
  GPUTAP_DETAIL_LOCAL void invalidate_all() noexcept {
    fail_all(gpu_span_failure::disjoint);
    clock_.forget();
  }

  template <class Queries>
  GPUTAP_DETAIL_LOCAL void report_answers(Queries& queries, std::uint64_t seen_ns) noexcept {
    const std::uint64_t session = current_session();
    const auto for_each_wanted = [&](auto visit) {
      for (const std::uint32_t number : answered_) {
        entry& slot = slots_[number];
        if (seen_ns == 0 || slot.span.detail_token().state != session) continue;
        visit(slot, timed_work{slot.answer.begin_ticks, slot.answer.end_ticks,
                               slot.span.detail_token().issued_ns, seen_ns});
      }
    };
    for_each_wanted([&](entry& /*slot*/, const timed_work& work) { clock_.learn_from(work); });
    for_each_wanted([&](entry& slot, const timed_work& work) {
      const placed_work placed = clock_.place(work);
      const std::uint32_t flags =
          slot.flags | (placed.is_rough ? span_flag::roughly_placed : 0) |
          (may_hold_idle(slot, work, placed) ? span_flag::may_hold_idle : 0);
      const span_placement placement{
          slot.span.detail_token(),
          {placed.begin_ns, placed.end_ns, code_of(placed.failure), flags},
          work.begin_ticks,
          clock_,
          work.end_ticks};
      if constexpr (requires { queries.placed(0U, placement); })
        queries.placed(number_of(slot), placement);
      finish(slot, placement.outcome);
    });
    for (const std::uint32_t number : answered_) {
      if (slots_[number].rider != nullptr) finish_rider(number);
      free_slot(queries, number);
    }
    answered_.clear();
  }

  template <class Queries>
  void free_slot(Queries& queries, std::uint32_t number) noexcept {
    queries.recycle(number);
    slots_[number].span = {};
    slots_[number].stage = stage::free;
    if (reuse_ != slot_reuse::at_once) return;
    release_rider(number);
    free_.push_back(number);
  }

  std::string queue_;
  gpu_clock clock_;
  slot_reuse reuse_;
  std::vector<entry> slots_;
  std::vector<std::uint32_t> free_;
  std::vector<std::uint32_t> ended_;  // In the order in which they did.
  std::vector<std::uint32_t> answered_;
  frame_id frame_{};
  std::uint32_t serial_ = 0;
  result<> status_;
  bool is_retired_ = false;
  std::uint64_t reported_session_ = session_state::idle;
};

}  // namespace detail
}  // namespace gputap::inline v2
