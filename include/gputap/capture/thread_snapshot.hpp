// What the process's threads were doing at one instant.
#pragma once

#include <gputap/capture/format.hpp>
#include <gputap/core/clock.hpp>

namespace gputap::inline v2::detail {

// Several are taken while a frame is overdue, and otherwise one now and then. They come in time
// order, and leave out gputap's threads and those that have long been idle.
struct thread_snapshot {
  std::uint64_t time_ns = 0;
  std::vector<thread_status> threads{};
  // The app's CPU time so far that passed before or after its thread was in snapshots. That is all
  // the time of a thread that came and went between two.
  std::optional<std::uint64_t> unlisted_ns{};
};

template <>
struct record_kind<thread_status> {
  static void fields(auto& io, auto& thread) {
    io(thread.tid, thread.name, thread.times.running_ns, thread.times.run_queue_ns,
       thread.activity);
    io.appended(thread.kernel_ns, thread.page_faults);
  }
};

template <>
struct record_kind<thread_snapshot> {
  static constexpr chunk_type type{four_letters("TSNP")};
  static void fields(auto& io, auto& snapshot) {
    io(snapshot.time_ns, snapshot.threads);
    io.appended(snapshot.unlisted_ns);
  }
  static bool play(auto& visitor, const thread_snapshot& snapshot) {
    visitor.threads(snapshot);
    return true;
  }
};

}  // namespace gputap::inline v2::detail
