// Faults that the tests switch on. The linker sends this program's calls through faults.cpp.
#pragma once

#include <atomic>
#include <cstdint>

namespace gputap::test::faults {

// Counts down with each `new` and `mmap`, on any thread. The one that finds 1 fails.
inline std::atomic<std::int64_t> allocations_left{0};
inline std::atomic<bool> has_failed{false};
inline std::atomic<bool> keeps_failing{false};  // So do all that follow it.

inline std::atomic<std::int64_t> heap_bytes{0};  // Only its changes mean anything.
inline std::atomic<std::int64_t> mappings_made{0};

// A simulated disk, under every capture.
inline std::atomic<std::int64_t> disk_room{-1};  // In bytes; -1 for no end.
inline std::atomic<bool> is_disk_stalled{false};
inline std::atomic<bool> is_write_stuck{false};

// If set, how long the machine has been in a simulated suspend, which CLOCK_MONOTONIC leaves out.
inline std::atomic<const std::atomic<std::int64_t>*> asleep_ns{nullptr};

}  // namespace gputap::test::faults
