// A collector shared between the profiler and whatever drives it, either of which may finish first.
#pragma once

#include <gputap/core/exceptions.hpp>
#include <gputap/record/session/collector.hpp>

#include <condition_variable>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Thread-safe. Only `commit`, `step` and `finish` touch the disk, and the rest never wait for them.
class shared_collector {
 public:
  // Takes the first step, in memory.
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
    is_committed_ = static_cast<bool>(committed);
    return committed;
  }

  // Empty once there is nothing more to do.
  std::optional<std::uint64_t> step(std::uint64_t now_ns) noexcept {
    const std::lock_guard working{work_};
    if (is_finished_) return std::nullopt;
    if (!is_committed_) return now_ns < due_ns_ ? due_ns_ : now_ns + drain_pace::shortest_ns;
    const bool is_over = collector_->has_enough(now_ns);
    if (progress_->is_awaited) return std::nullopt;
    result<> outcome = catching("write the capture", [&] {
      if (is_over) return collector_->finish();
      if (now_ns >= due_ns_) due_ns_ = collector_->step(now_ns);
      publish();
      return collector_->status();
    });
    if (outcome && !is_over) return due_ns_;
    // Nothing more can be saved, so scopes may as well cost nothing.
    conclude(std::move(outcome), /*releases=*/true);
    return std::nullopt;
  }

  // A stop is `close`, then `finish` on any thread, `await`, and `destroy_collector`.
  void close() noexcept {
    progress_->is_awaited = true;
    const std::lock_guard lock{status_mutex_};
    if (collector_ != nullptr) collector_->close();
  }

  void finish() noexcept {
    const std::lock_guard working{work_};
    if (is_finished_) return;
    conclude(catching("finish the capture",
                      [&] { return is_committed_ ? collector_->finish() : result<>{}; }),
             /*releases=*/false);
  }

  // False if the disk has stalled. The sources are then gone, and `finish` releases the rest.
  bool await() noexcept {
    // Waits are counted, so that time for which the whole process was stopped is no stall.
    constexpr int most_waits = 10;
    std::unique_lock lock{status_mutex_};
    std::uint64_t progress_count = progress_->progress_count;
    for (int waits = 0; !finished_.wait_for(lock, progress_->timeout / most_waits,
                                            [&] { return is_finished_; });) {
      const std::uint64_t before = std::exchange(progress_count, progress_->progress_count);
      waits = progress_count == before ? std::min(waits + 1, most_waits) : 0;
      if (waits < most_waits || !collector_->try_to_drop_sources()) continue;
      is_given_up_ = true;
      outcome_ = catching("finish the capture", [&]() -> result<> { return progress_->stall(); });
      return false;
    }
    return true;
  }

  // After `finish`. Sources may unload libraries, so the thread that stops is the one to do this.
  void destroy_collector() noexcept {
    std::unique_ptr<collector> ended;
    const std::lock_guard lock{status_mutex_};
    ended = std::move(collector_);
  }

  result<> outcome() const noexcept {
    const std::lock_guard lock{status_mutex_};
    return outcome_;
  }

  std::vector<std::string> saved() const {
    const std::lock_guard lock{status_mutex_};
    return saved_;
  }

  std::vector<error> problems() const {
    const std::lock_guard lock{status_mutex_};
    std::vector<error> all = problems_;
    if (!outcome_ && std::ranges::count(all, outcome_.error()) == 0)
      all.push_back(outcome_.error());
    return all;
  }

 private:
  // Both lists only grow.
  void publish() {
    const std::lock_guard lock{status_mutex_};
    const auto catch_up = [](auto& copy, const auto& all) {
      while (copy.size() < all.size()) copy.push_back(all[copy.size()]);
    };
    catch_up(problems_, collector_->problems());
    catch_up(saved_, collector_->saved());
  }

  void conclude(result<> outcome, bool releases) noexcept {
    std::unique_ptr<collector> ended;
    const std::lock_guard lock{status_mutex_};
    problems_ = std::move(collector_->problems());
    saved_ = std::move(collector_->saved());
    if (!is_given_up_) outcome_ = std::move(outcome);
    if (releases || is_given_up_) ended = std::move(collector_);
    is_finished_ = true;
    finished_.notify_all();
  }

  std::shared_ptr<write_progress> progress_;

  // `work_` is taken first. These two change only under both, or after the finish.
  std::unique_ptr<collector> collector_;
  bool is_finished_ = false;

  std::mutex work_;
  std::uint64_t due_ns_;
  bool is_committed_ = false;

  mutable std::mutex status_mutex_;
  std::condition_variable finished_;
  bool is_given_up_ = false;
  result<> outcome_;
  std::vector<error> problems_;
  std::vector<std::string> saved_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
