// When frames begin, for a thread that watches for one that is overdue.
#pragma once

#include <gputap/version.h>

#include <atomic>
#include <cstdint>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Thread-safe. It counts the frames of all streams as one, and a race may lose one gap.
class frame_beat {
 public:
  void note_frame(std::uint64_t ticks) noexcept {
    const std::uint64_t before = latest_ticks_.exchange(ticks, std::memory_order_relaxed);
    if (before != 0 && ticks > before + longest_gap_.load(std::memory_order_relaxed))
      longest_gap_.store(ticks - before, std::memory_order_relaxed);
  }

  std::uint64_t latest_ticks() const noexcept { return latest_ticks_; }  // 0 before any frame.

  // The most ticks between two frames since the last call.
  std::uint64_t take_longest_gap() noexcept { return longest_gap_.exchange(0); }

  // Whether the latest frame began that many ticks after the one for which this was last true.
  bool claim_probe(std::uint64_t period) noexcept {
    const std::uint64_t latest = latest_ticks_.load(std::memory_order_relaxed);
    if (latest < probed_ticks_.load(std::memory_order_relaxed) + period) return false;
    probed_ticks_.store(latest, std::memory_order_relaxed);
    return true;
  }

  // Call it as one of the app's own frames begins.
  void note_thread(const void* thread) noexcept {
    const void* const before = latest_thread_.exchange(thread, std::memory_order_relaxed);
    if (before != nullptr && before != thread) hops_.store(true, std::memory_order_relaxed);
  }

  // Whether one thread has ever begun a frame after another's.
  bool hops() const noexcept { return hops_.load(std::memory_order_relaxed); }

  // Something else keeps an eye on the frames. It wakes the thread when one is late, and now and
  // then to show that it still does.
  void note_alert() noexcept { is_alerted_.store(true, std::memory_order_relaxed); }
  bool take_alert() noexcept { return is_alerted_.exchange(false, std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> latest_ticks_{0};
  std::atomic<std::uint64_t> longest_gap_{0};
  std::atomic<std::uint64_t> probed_ticks_{0};
  std::atomic<const void*> latest_thread_{nullptr};
  std::atomic<bool> hops_{false};
  std::atomic<bool> is_alerted_{false};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
