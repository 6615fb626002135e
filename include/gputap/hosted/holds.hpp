// Takes and gives back holds on the hosted recording.
#pragma once

#include <gputap/hosted/calls.hpp>

#include <cstdlib>

#ifndef GPUTAP_SEPARATE_COMPILATION
#include <gputap/hosted/owner.hpp>
#endif

namespace gputap::inline v2::detail {

template <class Table>
GPUTAP_DETAIL_LOCAL const Table& find_or_become_owner() noexcept;

#ifdef GPUTAP_SEPARATE_COMPILATION
extern template const hosted_table& find_or_become_owner() noexcept;
#endif

struct hold_outcome {
  bool is_held = false;  // False with a good `status` when nothing is to be recorded.
  result<> status;
};

// A hold that is never released lasts until the process exits.
GPUTAP_DETAIL_LOCAL inline hold_outcome acquire_hold() noexcept {
  hold_outcome outcome;
  // With nothing to record, no module becomes the owner, so this one can still be unloaded.
  const char* const output = ::secure_getenv("GPUTAP_OUTPUT");
  if (active_recorder() == nullptr && (output == nullptr || output[0] == '\0')) return outcome;
  outcome.status = receive_error([&](const error_receiver* receiver) {
    outcome.is_held = find_or_become_owner<hosted_table>().acquire(receiver);
  });
  return outcome;
}

// The holder's fences may not outlive it, so this first waits for a trace under way.
GPUTAP_DETAIL_LOCAL inline void release_hold() noexcept {
  finish_trace();
  find_hosted_table()->release();
}

}  // namespace gputap::inline v2::detail
