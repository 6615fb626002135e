// For objects that a forked child inherits.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstring>
#include <new>
#include <utility>

namespace gputap::inline v2::detail {

// A child cannot join a thread that it lacks, or take a lock that such a thread held, so it must
// not destroy an object that owns either. The object stays reachable, so that leak checkers ignore
// it. They may still report memory that the profiler's thread held at the fork.
template <class Owner>
void leak(Owner owner) noexcept {
  struct kept {
    Owner owner;
    kept* next;
  };
  static std::atomic<kept*> all{nullptr};
  if (void* const memory = ::operator new(sizeof(kept), std::nothrow)) {
    auto* const entry = new (memory) kept{std::move(owner), nullptr};
    entry->next = all.exchange(entry);
  } else {
    alignas(Owner) std::byte nowhere[sizeof(Owner)];
    new (nowhere) Owner{std::move(owner)};
  }
}

// This module's one object of a type. It is never destroyed, since other threads may use it while
// the process exits. A forked child gets a new one, since the parent's may have been locked.
template <class State>
[[gnu::visibility("hidden")]] State& process_local() noexcept {
  alignas(State) static std::byte storage[sizeof(State)];
  // Leak checkers find what the parent's object owned through this copy of its bytes. One that is
  // too small for a pointer owns nothing.
  alignas(State) [[gnu::used]] static std::byte inherited[sizeof(State)];
  static State* const state = [] {
    pthread_atfork(nullptr, nullptr, [] {
      if constexpr (sizeof(State) >= sizeof(void*)) std::memcpy(inherited, storage, sizeof storage);
      new (storage) State;
    });
    return new (storage) State;
  }();
  return *std::launder(state);
}

}  // namespace gputap::inline v2::detail
