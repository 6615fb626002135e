// Takes a one-shot trace whenever `gputap record` asks. It counts its requests in a file of one
// word, so that a frame needs no system call to learn of one.
#pragma once

#include <gputap/hosted/calls.hpp>
#include <gputap/os/fork.hpp>
#include <gputap/os/mapping.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace gputap::injected {

// Thread-safe, once `open` has returned.
class trace_requests {
 public:
  static trace_requests& get() noexcept { return detail::process_local<trace_requests>(); }

  // Earlier requests were not meant for this process.
  void open() noexcept {
    const char* const path = ::secure_getenv("GPUTAP_TRACE_REQUESTS");
    const int file = path == nullptr ? -1 : ::open64(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return;
    if (std::uint32_t so_far = 0; ::read(file, &so_far, sizeof so_far) == sizeof so_far) {
      served_ = so_far;
      memory_ = detail::mapping{sizeof so_far, file, 0};
      count_ = reinterpret_cast<const std::uint32_t*>(memory_.data());
    }
    ::close(file);
  }

  // Call it just before a frame begins.
  void serve() noexcept {
    const std::uint32_t* const count = count_.load(std::memory_order_acquire);
    if (count == nullptr) return;
    const std::uint32_t asked = __atomic_load_n(count, __ATOMIC_RELAXED);
    if (asked == served_.load(std::memory_order_relaxed) || served_.exchange(asked) == asked)
      return;
    const result<> armed = detail::receive_error([](const detail::error_receiver* receiver) {
      detail::find_hosted_table()->arm_trace(receiver);
    });
    if (!armed) detail::report_problem(armed.error());
  }

 private:
  detail::mapping memory_;
  std::atomic<const std::uint32_t*> count_{nullptr};
  std::atomic<std::uint32_t> served_{0};
};

}  // namespace gputap::injected
