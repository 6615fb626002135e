// A one-shot trace's life: armed, recording, ready, taken. It has no thread of its own.
#pragma once

#include <gputap/capture/records.hpp>
#include <gputap/core/any_source.hpp>
#include <gputap/core/exceptions.hpp>
#include <gputap/record/one_shot/flagged_fence.hpp>
#include <gputap/record/one_shot/job_watch.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <deque>

namespace gputap::inline v2 {

// Members are only ever appended.
struct one_shot_options {
  virtual_clock clock{};  // For simulations. The default is real time.

  // How often the sources are read, from 0 to a second. Below 20 us, polling keeps a core busy. In
  // virtual time it is at least 1 us.
  std::chrono::nanoseconds period = std::chrono::microseconds{100};

  // From the frame's start, up to an hour. The trace is then cut.
  std::chrono::nanoseconds timeout = std::chrono::seconds{1};

  // Each of the two buffers. A poll takes 8 bytes, and 12 for each counter.
  std::size_t buffer_bytes = std::size_t{4} << 20;

  // Your own memory instead, half for each buffer. It must outlive the one_shot and its results.
  std::span<std::byte> memory{};

  std::size_t max_batches = 256;
};

namespace detail {

// `step` is for one thread at a time; all else is thread-safe.
class shot_recorder {
 public:
  // What callers load, with no lock, to learn that there is nothing to do.
  struct signals {
    std::atomic<bool> wants_frames{false};  // It is armed, or recording.
    std::atomic<bool> takes_flags{false};
  };

  shot_recorder(any_source sources, const one_shot_options& options, signals& outside)
      : sources_{std::move(sources)},
        options_{options},
        signals_{&outside},
        row_{sources_.layout()->counters},
        before_(sources_.layout()->counters.size()),
        latest_(before_.size()) {
    buffers_->own.resize(options.memory.empty() ? 2 * options.buffer_bytes : 0);
    buffers_->memory = options.memory.empty() ? buffers_->own : options.memory;
    flags_.reserve(options.max_batches);
    if (!observe(sources_, jobs_)) jobs_.reset();
  }

  std::uint64_t now_ns() const {
    return options_.clock.now_ns ? options_.clock.now_ns() : monotonic_ns();
  }

  result<> arm() {
    const std::lock_guard lock{mutex_};
    if (capacity() < 2 * row_.size()) {
      return make_error(std::errc::invalid_argument, "arm the one-shot trace",
                        concat("a buffer holds ", std::to_string(capacity()),
                               " bytes, and a poll takes ", std::to_string(row_.size())),
                        "Give it a larger `buffer_bytes` or `memory`");
    }
    if (!armed_buffer_) armed_buffer_ = reserve_buffer();
    if (!armed_buffer_) {
      return make_error(std::errc::device_or_resource_busy, "arm the one-shot trace",
                        "both of its buffers are held",
                        "Take the finished traces, and destroy one that you have read");
    }
    signals_->wants_frames = true;
    return {};
  }

  // The trace's number, unless another frame got it or the last trace is still being recorded.
  std::optional<std::uint64_t> begin_frame(std::uint64_t frame) {
    {
      const std::lock_guard lock{mutex_};
      if (!armed_buffer_ || recording_) return std::nullopt;
      buffer_ = std::exchange(armed_buffer_, {});
      trace_ = {.sequence = ++last_sequence_, .frame = frame, .begin_ns = now_ns()};
      recording_ = frame_is_open_ = signals_->takes_flags = true;
      too_many_flags_ = false;
    }
    used_ = 0;
    const bool has_begun = ran_without_throwing([&] {
      if (jobs_) jobs_->begin(trace_.begin_ns);
      poll(trace_.begin_ns);
    });
    return has_begun ? std::optional{trace_.sequence} : give_up();
  }

  // A batch for which there is no memory cuts the trace, as one too many does.
  template <class Signaled>
  void flag(std::string_view name, Signaled&& signaled, fence_kind kind) {
    flagged_fence one;
    one.batch = {.tid = own_tid(), .flagged_ns = now_ns()};
    one.kind = kind;
    const bool is_whole = ran_without_throwing([&] {
      one.batch.name = name;
      one.signaled = std::forward<Signaled>(signaled);
    });
    const std::lock_guard lock{mutex_};
    if (!frame_is_open_) return;
    too_many_flags_ |= !is_whole || flags_.size() == options_.max_batches;
    one.sighting.pending_ns = trace_.begin_ns;
    if (!too_many_flags_) flags_.push_back(std::move(one));
  }

  // Asks the fences that this thread flagged, to learn whether the polling thread can. Never waits.
  void ask_own_fences() {
    if (!signals_->wants_frames.load(std::memory_order_relaxed)) return;
    const std::unique_lock asking{asking_, std::try_to_lock};
    if (!asking) return;
    const std::int32_t tid = own_tid();
    ran_without_throwing([&] {
      for (flagged_fence& each : flags_so_far()) each.ask_if_flagged_by(tid);
    });
  }

  void end_frame(std::uint64_t sequence) {
    const std::lock_guard lock{mutex_};
    if (sequence == last_sequence_) frame_is_open_ = signals_->takes_flags = false;
  }

  // Returns when it is next due, or nothing once the trace is finished.
  std::optional<std::uint64_t> step() {
    std::optional<std::uint64_t> due_ns;
    return ran_without_throwing([&] { due_ns = poll_or_finish(); }) ? due_ns : give_up();
  }

  std::uint64_t first_due() const { return next_due(trace_.begin_ns); }

  std::optional<one_shot_trace> take() {
    const std::lock_guard lock{mutex_};
    if (ready_.empty()) return std::nullopt;
    std::optional<one_shot_trace> oldest{std::move(ready_.front())};
    ready_.pop_front();
    return oldest;
  }

  std::vector<error> problems() const {
    const std::lock_guard lock{mutex_};
    std::vector<error> all = problems_;
    if (has_given_up_) {
      all.push_back(
          make_error(std::errc::not_enough_memory, "record the one-shot trace",
                     "memory ran out, or a source threw an exception, so a trace was dropped",
                     "Arm it again"));
    }
    return all;
  }

  bool is_recording() const {
    const std::lock_guard lock{mutex_};
    return recording_;
  }

 private:
  // Results keep this alive.
  struct buffer_pair {
    std::vector<std::byte> own;
    std::span<std::byte> memory;
    std::array<std::atomic<bool>, 2> held{};
  };

  static std::int32_t own_tid() noexcept {
    return static_cast<std::int32_t>(::syscall(SYS_gettid));
  }

  // They are never reallocated, and none is removed while the caller holds `asking_`.
  std::span<flagged_fence> flags_so_far() {
    const std::lock_guard lock{mutex_};
    return flags_;
  }

  // No more are taken.
  void forget_flags() {
    const std::lock_guard asking{asking_};
    flags_.clear();
  }

  // With `mutex_` held.
  void end_recording() {
    recording_ = false;
    signals_->wants_frames = armed_buffer_ != nullptr;
  }

  std::size_t capacity() const noexcept { return buffers_->memory.size() / 2; }

  std::shared_ptr<std::byte> reserve_buffer() {
    for (std::size_t i = 0; i < 2; ++i) {
      if (buffers_->held[i].exchange(true)) continue;
      return {&buffers_->memory[i * capacity()],
              [pair = buffers_, i](std::byte* /*start*/) { pair->held[i] = false; }};
    }
    return nullptr;
  }

  std::optional<std::uint64_t> poll_or_finish() {
    std::unique_lock lock{mutex_};
    const std::span<flagged_fence> flags{flags_};
    const bool frame_is_over = !frame_is_open_;
    lock.unlock();

    const bool all_settled = check_fences(flags);
    const std::uint64_t now = now_ns();
    poll(now);
    if (frame_is_over && all_settled && !awaits_job_events(flags, now))
      return finish(trace_cut::none);
    if (used_ + row_.size() > capacity()) return finish(trace_cut::overflow);
    if (now - trace_.begin_ns >= static_cast<std::uint64_t>(options_.timeout.count())) {
      return finish(trace_cut::timeout);
    }
    return next_due(now);
  }

  std::nullopt_t give_up() {
    std::unique_lock lock{mutex_};
    frame_is_open_ = signals_->takes_flags = false;
    lock.unlock();

    forget_flags();
    if (jobs_) jobs_->end();
    buffer_.reset();

    lock.lock();
    trace_ = {};
    has_given_up_ = true;
    end_recording();
    return std::nullopt;
  }

  // On a fixed grid, so that a late poll does not delay the rest.
  std::uint64_t next_due(std::uint64_t now) const {
    const auto period = static_cast<std::uint64_t>(
        std::max<std::int64_t>(options_.period.count(), options_.clock.schedule ? 1000 : 0));
    return period == 0 ? now : now + period - (now - trace_.begin_ns) % period;
  }

  void poll(std::uint64_t now) {
    before_.swap(latest_);
    sources_.snapshot(latest_, used_ == 0 ? std::span<const sample>{} : before_);
    row_.write(buffer_.get() + used_, now, used_ == 0 ? latest_ : before_, latest_);
    used_ += row_.size();
    trace_.end_ns = now;
  }

  bool check_fences(std::span<flagged_fence> flags) {
    const std::lock_guard asking{asking_};
    bool all_settled = true;
    for (flagged_fence& each : flags) {
      if (each.is_settled()) continue;
      if (each.poll()) {
        each.sighting.signaled_ns = now_ns();
      } else {
        each.sighting.pending_ns = trace_.end_ns;
      }
      all_settled &= each.is_settled();
    }
    return all_settled;
  }

  // A fence can show as signalled a moment before its job's last event is written.
  bool awaits_job_events(std::span<const flagged_fence> flags, std::uint64_t now) const {
    const std::optional<std::vector<gpu_job>> jobs = jobs_ ? jobs_->jobs(now) : std::nullopt;
    return jobs && std::ranges::any_of(flags, [&](const flagged_fence& each) {
             return now < each.sighting.signaled_ns.value_or(0) + fence_slack_ns &&
                    !job_of(each.batch, each.sighting, *jobs);
           });
  }

  std::nullopt_t finish(trace_cut cut) {
    std::unique_lock lock{mutex_};
    frame_is_open_ = signals_->takes_flags = false;
    trace_.cut = too_many_flags_ ? trace_cut::overflow : cut;
    lock.unlock();

    std::vector<fence_sighting> fences;
    std::optional<error> fence_problem;
    for (const std::lock_guard asking{asking_}; const flagged_fence& each : flags_) {
      if (!fence_problem) fence_problem = each.problem(cut);
      if (each.kind == fence_kind::awaited) continue;
      trace_.batches.push_back(each.batch);
      fences.push_back(each.sighting);
    }
    forget_flags();
    match_batches(trace_, fences, jobs_ ? jobs_->jobs(trace_.end_ns) : std::nullopt);
    if (jobs_) jobs_->end();
    const std::span<const std::byte> rows{buffer_.get(), used_};
    trace_.polls = {sources_.layout()->counters, rows, std::move(buffer_)};
    add_to_capture(trace_);
    std::vector<error> problems = sources_.problems();
    if (fence_problem) report_problem(problems.emplace_back(*std::move(fence_problem)));

    lock.lock();
    problems_ = std::move(problems);
    ready_.push_back(std::exchange(trace_, {}));
    end_recording();
    return std::nullopt;
  }

  GPUTAP_DETAIL_LOCAL static void add_to_capture(const one_shot_trace& trace) {
    recorder_table* const recorder = active_recorder();
    if (recorder == nullptr) return;
    const std::string counters = encode_counters(trace.polls.counters());
    const std::string encoded = encode_one_shot(trace);
    recorder->one_shot(recorder, counters.data(), counters.size(), encoded.data(), encoded.size());
  }

  // These belong to whoever is recording: first the frame's thread, then the one that steps.
  any_source sources_;
  const one_shot_options options_;
  signals* signals_;
  poll_row row_;
  std::vector<sample> before_;
  std::vector<sample> latest_;
  std::shared_ptr<std::byte> buffer_;
  std::size_t used_ = 0;
  one_shot_trace trace_;
  std::shared_ptr<job_watch> jobs_ = std::make_shared<job_watch>();  // Null if no source has any.
  std::shared_ptr<buffer_pair> buffers_ = std::make_shared<buffer_pair>();

  std::mutex
      asking_;  // For the flags' fences, and for removing flags. It is taken before `mutex_`.

  mutable std::mutex mutex_;  // For all below. Never held while a source or a fence is asked.
  std::shared_ptr<std::byte> armed_buffer_;
  std::uint64_t last_sequence_ = 0;
  bool recording_ = false;
  bool frame_is_open_ = false;
  bool too_many_flags_ = false;
  bool has_given_up_ = false;
  std::vector<flagged_fence> flags_;
  std::deque<one_shot_trace> ready_;
  std::vector<error> problems_ = sources_.problems();
};

}  // namespace detail
}  // namespace gputap::inline v2
