// The limits that the verdicts go by. docs/reference/verdicts.md explains them. A share is of the
// frame's time for a typical frame, and of its extra time for a slow one.
#pragma once

#include <gputap/version.h>

#include <array>
#include <cstddef>

namespace gputap::inline v2::detail::threshold {

// ---- Which frames are slow. core/hitch_rule.hpp has the floor.

inline constexpr double slow_ratio = 1.3;
// A frame that is late by less than a person would notice is still compared, from this much on.
inline constexpr double least_compared_ns = 500'000;
inline constexpr double near_usual = 0.1;  // Frames this close to the usual time stand for it.

// Frames are taken in blocks that have both of these. A slowdown that has both of the next two is a
// new phase.
inline constexpr double block_ns = 500e6;
inline constexpr std::size_t block_frames = 16;
inline constexpr double phase_ns = 2.2e9;
inline constexpr std::size_t blocks_in_phase = 2;
inline constexpr std::size_t most_blocks_for_phase = 16;  // However much of them is hitches.
inline constexpr double shortest_phase_ns = 1e9;  // For a phase that is quicker than those around.

// A frame in which nothing happened for this long is a pause. A scope may be a real stall, though.
inline constexpr double pause_ns = 2e9;
inline constexpr double pause_in_scope_ns = 10e9;
inline constexpr double most_work_in_pause = 0.1;

// ---- Shares.

inline constexpr double explains = 0.5;         // What a cause must account for.
inline constexpr double names_scope = 1.0 / 3;  // What a scope must, of its cause, to be named.
inline constexpr double negligible = 0.05;
inline constexpr double thread_full = 0.85;
inline constexpr double gpu_full = 0.92;
inline constexpr double gpu_never_idle =
    0.97;                                    // A governor that follows the load leaves more room.
inline constexpr double nearly_exact = 0.9;  // A lower bound that is this close to the upper.

inline constexpr double lower_gpu_clock = 0.85;  // Of its best in the run.

// A GPU that is given less to do clocks down. So another delay comes first from this share on.
inline constexpr double outranks_gpu = 0.3;
// With vsync, this share of a period in more work can cost a whole period.
inline constexpr double misses_refresh = 0.15;
// With vsync a frame goes on waiting after another thread is done, so this share of it may do.
inline constexpr double least_busy_in_overtime = 0.25;
// A thread that usually takes this share of a CPU has a part in each frame.
inline constexpr double works_on_frames = 0.1;

// ---- Passes.

inline constexpr double names_pass =
    0.4;  // What a pass must hold of the work's growth, to be named.
inline constexpr double most_of_growth = 0.6;  // With this much of a label's, it is named instead.
inline constexpr double same_work = 0.1;       // A count this close to its usual has not changed.
inline constexpr double trifling_count =
    0.001;  // Nor has one that moved by this share of them all.

// ---- Video memory. Shares are of its budget.

inline constexpr double memory_full = 0.97;
inline constexpr double memory_with_room = 0.9;  // Below this. Drivers evict before it is full.
inline constexpr double least_evicted = 0.005;
inline constexpr double unusual_eviction = 4;  // Times the usual change between two samples.
inline constexpr double farthest_memory_sample_ns = 2e9;

// ---- Stacks and driver calls.

// What a function or a kind of call must have grown by, of the time to be explained, to be named.
inline constexpr double names_function = 0.4;
// A running thread's samples may be out by one, and by this many times the root of the usual count.
inline constexpr double sample_ns = 4'000'000;
inline constexpr double sampling_errors = 1.5;
// A short hitch has too few samples, so it is taken together with others like it nearby.
inline constexpr std::size_t most_pooled_frames = 24;
inline constexpr std::size_t farthest_pooled_frame = 256;
inline constexpr double longer_sleep = 0.25;  // By this share, a usual sleep has really grown.
// A driver that spends this share of its time in its shader compiler is compiling.
inline constexpr double compiling = 1.0 / 3;
inline constexpr double fewest_page_faults = 100;
inline constexpr double longest_page_fault_ns = 200'000;  // On average, even with huge pages.
inline constexpr double slower_cpu = 0.75;                // Of its usual clock.

// ---- A wait ends with some work if it ends this soon before or after that does.

inline constexpr double clock_error_ns = 50'000;
inline constexpr double wake_up_ns = 300'000;
inline constexpr double spin_exit_ns = 100'000;  // In place of that, for a thread that never slept.
inline constexpr double wake_up_share = 0.03;    // Of the wait, on top of that.

// ---- Frames are steady if half of them are this close to the median.

inline constexpr std::size_t fewest_steady_frames = 10;
// The scheduler's ticks make a starved thread's frames even too.
inline constexpr double most_starved_if_steady = 0.25;
inline constexpr double even = 0.005;
inline constexpr double even_at_display_rate = 0.03;
inline constexpr double display_rate_error = 0.003;
inline constexpr auto display_rates =
    std::to_array<double>({24,  25,  30,  40,  45,  48,  50,  60,  72,  75,  90,  100,
                           120, 144, 160, 165, 170, 175, 180, 200, 240, 280, 360, 480});

}  // namespace gputap::inline v2::detail::threshold
