// A collector shared between the profiler and whatever drives it, either of which may finish first.
#pragma once

#include <gputap/core/exceptions.hpp>
#include <gputap/record/session/collector.hpp>

#include <condition_variable>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Thread-safe. Only `commit`, `step` and `finish` touch the disk, and the other members never wait
// for them. active_session.hpp has a diagram of the order of the calls.
class shared_collector {
 public:
  // Takes the first step, which writes only to memory.
  explicit shared_collector(std::unique_ptr<collector> started)
      : progress_{started->progress()},
        collector_{std::move(started)},
        due_ns_{collector_->begin()} {
    publish();
  }

  // The last act of a start. If it fails, the files are as they were.
  result<> commit() {
    const std::lock_guard working{work_};
    progress_->is_awaited = true;
    result<> committed = collector_->commit();
    progress_->is_awaited = false;
    return committed;
  }

  // Returns when the next step is due, or nothing once no more are needed. An urgent one is
  // made even before it is due.
  std::optional<std::uint64_t> step(std::uint64_t now_ns, bool is_urgent = false) noexcept {
    const std::lock_guard working{work_};
    if (is_finished_) return std::nullopt;
    if (!collector_->is_committed())
      return now_ns < due_ns_ ? due_ns_ : now_ns + drain_pace::shortest_ns;
    const bool is_over = collector_->has_enough(now_ns);
    if (progress_->is_awaited) return std::nullopt;  // A stop has begun, and will finish it.
    result<> outcome = catching("write the capture", [&] {
      if (is_over) return finish_and_publish();
      if (is_urgent || now_ns >= due_ns_) due_ns_ = collector_->step(now_ns, is_urgent);
      publish();
      return collector_->status();
    });
    if (outcome && !is_over) return due_ns_;
    // Nothing more will be written. Destroying the collector makes scopes cheap again.
    conclude(std::move(outcome), /*destroys_collector=*/true);
    return std::nullopt;
  }

  // Begins a stop: scopes no longer record, and no further step does any work.
  void close() noexcept {
    progress_->is_awaited = true;
    const std::lock_guard lock{status_mutex_};
    if (collector_ != nullptr) collector_->close();
  }

  // Drains the rings a last time and ends the file, on any thread. It blocks if the disk stalls.
  void finish() noexcept {
    const std::lock_guard working{work_};
    if (is_finished_) return;
    conclude(
        catching("finish the capture",
                 [&] { return collector_->is_committed() ? finish_and_publish() : result<>{}; }),
        /*destroys_collector=*/false);
  }

  // Waits for another thread's `finish`. Returns false if the disk has taken nothing for the stall
  // timeout. `finish` then destroys the collector, if it ever returns.
  bool await() noexcept {
    // It counts short waits instead of reading a clock, so that the time for which the whole
    // process was stopped, as in a debugger, is not taken for a stall.
    constexpr int most_waits = 10;
    std::unique_lock lock{status_mutex_};
    std::uint64_t progress_count = progress_->progress_count;
    for (int waits = 0; !finished_.wait_for(lock, progress_->timeout / most_waits,
                                            [&] { return is_finished_; });) {
      const std::uint64_t before = std::exchange(progress_count, progress_->progress_count);
      waits = progress_count == before ? std::min(waits + 1, most_waits) : 0;
      if (waits < most_waits) continue;
      has_stalled_ = true;
      outcome_ = catching("finish the capture", [&]() -> result<> { return progress_->stall(); });
      return false;
    }
    return true;
  }

  // Call it after `finish`.
  void destroy_collector() noexcept {
    std::unique_ptr<collector> ended;
    const std::lock_guard lock{status_mutex_};
    ended = std::move(collector_);
  }

  bool is_finished() const noexcept {
    const std::lock_guard lock{status_mutex_};
    return is_finished_;
  }

  result<> outcome() const noexcept {
    const std::lock_guard lock{status_mutex_};
    return outcome_;
  }

  std::vector<std::string> saved() const {
    const std::lock_guard lock{status_mutex_};
    return saved_;
  }

  trigger_list triggers() const {
    const std::lock_guard lock{status_mutex_};
    return triggers_;
  }

  std::vector<error> problems() const {
    const std::lock_guard lock{status_mutex_};
    std::vector<error> all = problems_;
    if (!outcome_ && std::ranges::count(all, outcome_.error()) == 0)
      all.push_back(outcome_.error());
    return all;
  }

 private:
  // Copies what the collector has to tell to where other threads can read it.
  void publish() {
    const std::vector<error>& problems = collector_->problems();
    flight_recorder* const flight = collector_->flight();
    const std::lock_guard lock{status_mutex_};
    while (problems_.size() < problems.size()) problems_.push_back(problems[problems_.size()]);
    if (flight == nullptr || !flight->take_changed()) return;
    saved_ = flight->kept().paths();
    triggers_ = flight->triggers();
  }

  result<> finish_and_publish() {
    result<> outcome = collector_->finish();
    publish();
    return outcome;
  }

  // Ends the session with this outcome, and wakes `await`.
  void conclude(result<> outcome, bool destroys_collector) noexcept {
    if (!outcome) ran_without_throwing([&] { collector_->log_failure(outcome.error()); });
    std::unique_ptr<collector> ended;
    const std::lock_guard lock{status_mutex_};
    problems_ = std::move(collector_->problems());
    if (flight_recorder* const flight = collector_->flight()) saved_ = flight->kept().take_paths();
    if (!has_stalled_) outcome_ = std::move(outcome);
    if (destroys_collector || has_stalled_) ended = std::move(collector_);
    is_finished_ = true;
    finished_.notify_all();
  }

  std::shared_ptr<write_progress> progress_;

  // Until the session has finished, these two change only under both mutexes, so either is enough
  // to read them. `work_` is always locked first.
  std::unique_ptr<collector> collector_;
  bool is_finished_ = false;

  std::mutex work_;
  std::uint64_t due_ns_;

  mutable std::mutex status_mutex_;
  std::condition_variable finished_;
  bool has_stalled_ = false;
  result<> outcome_;
  std::vector<error> problems_;
  std::vector<std::string> saved_;
  trigger_list triggers_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
