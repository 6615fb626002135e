// The taps that are attached to a recorder.
#pragma once

#include <gputap/record/scopes/abi.hpp>

#include <sched.h>

#include <array>
#include <atomic>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Thread-safe, with one thread at a time in `for_each`. It has no lock for a fork to inherit.
class tap_list {
 public:
  static constexpr std::size_t capacity = 16;

  bool attach(chunk_tap& tap) noexcept {
    for (std::atomic<chunk_tap*>& slot : slots_) {
      if (chunk_tap* none = nullptr; slot.compare_exchange_strong(none, &tap)) return true;
    }
    return false;
  }

  // Once it returns, the tap is no longer touched.
  void detach(chunk_tap& tap) noexcept {
    for (std::atomic<chunk_tap*>& slot : slots_) {
      chunk_tap* its = &tap;
      slot.compare_exchange_strong(its, nullptr);
    }
    while (in_use_ == &tap) ::sched_yield();
  }

  // `visit(tap)` may not throw.
  template <class Visit>
  void for_each(Visit visit) noexcept {
    for (std::atomic<chunk_tap*>& slot : slots_) {
      chunk_tap* const tap = slot;
      if (tap == nullptr) continue;
      in_use_ = tap;
      if (slot == tap) visit(*tap);
      in_use_ = nullptr;
    }
  }

  // In a forked child, where a tap may have been left in the middle of a call.
  void clear() noexcept {
    for (std::atomic<chunk_tap*>& slot : slots_) slot = nullptr;
    in_use_ = nullptr;
  }

 private:
  std::array<std::atomic<chunk_tap*>, capacity> slots_{};
  std::atomic<chunk_tap*> in_use_{nullptr};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
