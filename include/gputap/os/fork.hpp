// For objects that a forked child inherits.
#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

namespace gputap::inline v2::detail {

// A child cannot join a thread that it lacks, or take a lock that such a thread held, so it must
// not destroy an object that owns either. The object stays reachable, so that leak checkers ignore
// it.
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

}  // namespace gputap::inline v2::detail
