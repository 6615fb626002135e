// What each of the recorder's entries does first: it finds the caller's ring, or counts a loss.
#pragma once

#include <gputap/capture/ring_records.hpp>
#include <gputap/record/rings/recorder.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail::entry {

inline recorder& self(recorder_table* table) noexcept { return *static_cast<recorder*>(table); }

// Runs `record(state, ring)` if a session is on. With no ring or no memory, counts `item` as lost.
template <class Record>
void with_ring(recorder& owner, thread_slot& slot, std::optional<lost_item> item,
               Record record) noexcept {
  const std::uint64_t state = owner.state();
  const reentry_guard guard;
  if (state == session_state::idle || guard.is_reentry()) return;
  try {
    if (pooled_ring* const ring = owner.ring_for(state, slot)) return record(state, *ring);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): counted below.
  }
  if (!item || owner.state() != state) return;
  if (item == lost_item::frame && !owner.next_frame()) return;
  owner.count_ringless(*item);
}

// Runs `record(ring, key)`. The name is looked up first, so that its cost is outside the event.
template <class Record>
void with_name(recorder_table* table, thread_slot* slot, const given_name* name, lost_item item,
               Record record) noexcept {
  with_ring(self(table), *slot, item, [&](std::uint64_t state, pooled_ring& ring) {
    if (const auto key = self(table).key_for(state, ring, *name)) record(ring, *key);
  });
}

}  // namespace gputap::inline v2::detail::entry
#pragma GCC visibility pop
