// The running totals of each thread's short driver calls. A thread adds to its own with no lock,
// and whoever begins a frame records what all have gained.
#pragma once

#include "recording.hpp"

#include <gputap/capture/driver_calls.hpp>
#include <gputap/record/rings/tick_clock.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include <array>
#include <list>

namespace gputap::injected {

using detail::call_kind;
using call_bytes = std::optional<std::uint64_t>;

// One that does several kinds of work has one of these for each. It has static storage.
struct driver_function {
  const char* name = nullptr;
  call_kind kind{};
  std::atomic<std::uint32_t> number{0};  // From 1, in the order of first use.
  detail::name_site site{};
};

// No API has more.
inline constexpr std::size_t most_driver_functions = 255;

// The first use opens a file.
inline const detail::tick_clock& call_clock() {
  static const auto* const only = new detail::tick_clock{{}};
  return *only;
}

class thread_calls {
 public:
  // Null unless this thread has joined the running session.
  static thread_calls* current() noexcept {
    const std::uint64_t session = __atomic_load_n(&detail::this_module.state, __ATOMIC_RELAXED);
    thread_calls* const mine = own;
    return mine != nullptr && mine->session_ == session ? mine : nullptr;
  }

  std::uint64_t ticks() const {
    return clock_ != nullptr ? clock_->ticks() : detail::profiler_now_ns();
  }
  bool is_surely_short(std::uint64_t length) const noexcept { return length < short_ticks_; }

  // It moves with each event that the thread records.
  const std::uint64_t* ring_position() const noexcept {
    return __atomic_load_n(&ring_->next, __ATOMIC_RELAXED);
  }

  // The count goes last, since a reader looks no further if that has not changed.
  void add(std::uint32_t function, std::uint64_t length, call_bytes bytes) noexcept {
    sums& total = totals_[function][bytes ? 1 : 0].so_far;
    __atomic_store_n(&total.ticks, total.ticks + length, __ATOMIC_RELAXED);
    __atomic_store_n(&total.bytes, total.bytes + bytes.value_or(0), __ATOMIC_RELAXED);
    __atomic_store_n(&total.count, total.count + 1, __ATOMIC_RELEASE);
  }

  std::int32_t tid() const noexcept { return tid_; }

 private:
  friend class call_log;

  struct sums {
    std::uint64_t count = 0;
    std::uint64_t ticks = 0;
    std::uint64_t bytes = 0;
  };
  struct running_total {
    sums so_far;
    sums recorded;
  };

  // A plain pointer, since apps call drivers from destructors that run after those of
  // thread_locals.
  static inline constinit thread_local thread_calls* own = nullptr;

  std::uint64_t session_ = detail::session_state::closed;
  const detail::tick_clock* clock_ = nullptr;  // Null in virtual time.
  const detail::ring_head* ring_ = nullptr;
  std::uint64_t short_ticks_ = 0;
  std::int32_t tid_ = ::gettid();
  // By function. Calls of unknown size are kept apart from the others.
  std::array<std::array<running_total, 2>, most_driver_functions + 1> totals_{};
};

// Thread-safe.
class call_log {
 public:
  static call_log& get() noexcept { return detail::process_local<call_log>(); }

  // Makes `thread_calls::current()` this thread's, if it can record.
  void join() {
    const std::uint64_t session = detail::current_session();
    const std::uint64_t before_ns = detail::monotonic_ns();
    const std::uint64_t now_ns = detail::profiler_now_ns();
    if (now_ns == 0) return;
    const bool is_real = before_ns <= now_ns && now_ns <= detail::monotonic_ns();
    const pthread_key_t key = thread_key();
    const locked lock{mutex_};
    thread_calls*& own = thread_calls::own;
    if (own == nullptr) {
      pthread_setspecific(key, own = &threads_.emplace_back());
    } else {
      own->totals_ = {};
    }
    own->session_ = session;
    own->clock_ = is_real ? &call_clock() : nullptr;
    own->ring_ = detail::this_thread.ring;
    // The clock's rate is still rough if it has only just been made.
    own->short_ticks_ = static_cast<std::uint64_t>(0.5 * detail::long_call_ns / ns_per_tick(*own));
  }

  std::uint32_t number_of(driver_function& function) {
    const locked lock{mutex_};
    numbered_functions& all = functions();
    if (function.number == 0) {
      all.by_number.at(all.count + 1) = &function;
      function.number = ++all.count;
    }
    return function.number;
  }

  std::uint64_t to_ns(const thread_calls& thread, std::uint64_t ticks) {
    const locked lock{mutex_};
    return scaled(ticks, ns_per_tick(thread));
  }

  // Records the short calls that have ended since the last time, if there are any.
  void record_totals() noexcept {
    if (locked::is_held) return;
    preserving_errno([&] {
      detail::call_totals gained;
      {
        const std::uint64_t session = detail::current_session();
        const locked lock{mutex_};
        for (thread_calls& thread : threads_) {
          if (thread.session_ == session) take_gains(thread, gained);
        }
      }
      if (!gained.totals.empty()) detail::add_record(gained);
    });
  }

 private:
  // An app may call `exit` in a signal handler, on a thread that has the lock.
  class locked {
   public:
    explicit locked(std::mutex& mutex) : mutex_{mutex} {
      is_held = true;
      mutex_.lock();
    }
    locked(const locked&) = delete;
    locked& operator=(const locked&) = delete;
    ~locked() {
      mutex_.unlock();
      is_held = false;
    }

    static inline constinit thread_local bool is_held = false;

   private:
    std::mutex& mutex_;
  };

  // A forked child keeps these, as it keeps the numbers in the functions.
  struct numbered_functions {
    std::array<const driver_function*, most_driver_functions + 1> by_number{};
    std::uint32_t count = 0;
  };
  static numbered_functions& functions() {
    static numbered_functions all;
    return all;
  }

  // A recording has begun, so this handler runs before the one that ends it at exit.
  static pthread_key_t thread_key() {
    static const pthread_key_t key = [] {
      pthread_key_t made{};
      pthread_key_create(&made, [](void*) { get().leave(); });
      pthread_atfork(nullptr, nullptr, [] { thread_calls::own = nullptr; });
      std::atexit([] { get().record_totals(); });
      return made;
    }();
    return key;
  }

  void leave() noexcept {
    record_totals();
    const thread_calls* const own = std::exchange(thread_calls::own, nullptr);
    const locked lock{mutex_};
    threads_.remove_if([&](const thread_calls& thread) { return &thread == own; });
  }

  static std::uint64_t scaled(std::uint64_t ticks, double rate) {
    return static_cast<std::uint64_t>(static_cast<double>(ticks) * rate);
  }

  // The lock is held, from here on.
  static double ns_per_tick(const thread_calls& thread) {
    if (thread.clock_ == nullptr) return 1;
    thread.clock_->anchor();
    return thread.clock_->ns_per_tick();
  }

  static void take_gains(thread_calls& thread, detail::call_totals& gained) {
    for (std::uint32_t number = 1; number <= functions().count; ++number) {
      for (const bool has_bytes : {false, true}) {
        auto& [so_far, recorded] = thread.totals_[number][has_bytes ? 1 : 0];
        const std::uint64_t count = __atomic_load_n(&so_far.count, __ATOMIC_ACQUIRE);
        if (count == recorded.count) continue;
        const thread_calls::sums now{count, __atomic_load_n(&so_far.ticks, __ATOMIC_RELAXED),
                                     __atomic_load_n(&so_far.bytes, __ATOMIC_RELAXED)};
        const detail::tick_clock* const clock = thread.clock_;
        if (gained.totals.empty()) {
          gained.time_ns = clock != nullptr ? clock->anchor().ns : detail::profiler_now_ns();
        }
        const driver_function& function = *functions().by_number[number];
        gained.totals.push_back(
            {thread.tid_, function.name, function.kind, count - recorded.count,
             scaled(now.ticks - recorded.ticks, clock != nullptr ? clock->ns_per_tick() : 1),
             has_bytes ? call_bytes{now.bytes - recorded.bytes} : std::nullopt});
        recorded = now;
      }
    }
  }

  std::mutex mutex_;
  std::list<thread_calls> threads_;
};

}  // namespace gputap::injected
