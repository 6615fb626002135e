// What a frame's time went on, and the figures that show it. docs/reference/verdicts.md has the
// rules.
#pragma once

#include <analysis/pass_work.hpp>
#include <gputap/capture/stacks.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2::detail {

enum class frame_cause : std::uint8_t {
  cpu_bound,
  cpu_starved,
  blocked,
  gpu_bound,
  other_client,
  clocked_down,
  paced,
  inconclusive,
  memory_full,
};

struct cause_words {
  std::string_view key;  // For JSON, where it never changes.
  std::string_view text;
};

// In the order of `frame_cause`. The page gives each cause a colour and a marker by its position,
// so a new one goes at the end.
inline constexpr auto causes = std::to_array<cause_words>({
    {"cpu_bound", "CPU-bound"},
    {"cpu_starved", "CPU-starved"},
    {"blocked", "blocked"},
    {"gpu_bound", "GPU-bound"},
    {"other_client", "delayed by another client"},
    {"clocked_down", "GPU clocked down"},
    {"paced", "paced by vsync or a limiter"},
    {"inconclusive", "inconclusive"},
    {"memory_full", "short of video memory"},
});

constexpr const cause_words& words_for(frame_cause cause) {
  return causes[static_cast<std::size_t>(cause)];
}

struct evidence {
  std::string_view what{};  // "CPU time", "scope".
  std::string name{};       // Of the scope, pass or client, if it is one. The app's own bytes.
  double ns = 0;
  std::optional<double> typical_ns{};
  bool is_upper_bound = false;  // Of a pass that may hold idle time. So may the typical one.
};

// One function of a call stack. It may have been inlined into the next.
struct stack_frame {
  std::string function{};  // "module+0x1a40", which is where it begins, if it has no name.
  std::string module{};    // Its file's name. Empty for code in no file.
  std::string file{};
  std::uint32_t line = 0;
  module_owner owner = module_owner::nobody;
  bool has_name = false;
  bool is_own = false;  // The app's code, and not a template of the standard library.
};

// What stacks and driver calls tell of a culprit. What is not known is empty.
struct culprit_detail {
  std::string call{};  // Into the driver, or the kernel.
  std::string path{};
  std::vector<stack_frame> stack{};  // Innermost first.
  std::string origin{};              // A function that typical frames are never in, to group by.
  std::optional<double> ns{};        // The frame's time there.
  bool is_sampled = false;           // So that time is an estimate.
  std::optional<std::uint64_t> calls{};
  std::optional<std::uint64_t> bytes{};
  std::string object{};  // The app's label for what the longest call worked on.

  // The innermost of the app's own. Null if there is none.
  const stack_frame* own_frame() const {
    const auto found = std::ranges::find_if(stack, &stack_frame::is_own);
    return found == stack.end() ? nullptr : &*found;
  }
};

// What is known of the pass that a culprit names.
struct pass_detail {
  std::optional<double> grown_ns{};  // Empty for a typical frame's main pass.
  bool is_lower_bound = false;       // The rest may be idle time, or have run under another name.
  bool is_new = false;               // Typical frames have no such pass.
  work_change work{};
};

// The most specific thing that is known of a cause. What is not known is empty.
struct culprit {
  std::string_view activity{};  // A scope's role, or what the thread slept in.
  std::string scope{};
  std::string thread{};
  std::int32_t tid = 0;  // Threads may share a name.
  std::string pass{};
  std::string client{};
  std::shared_ptr<const culprit_detail> detail{};
  std::shared_ptr<const culprit> waited_for{};  // What the thread that it waited for was doing.
  std::string_view throttle{};  // What lowered the GPU's clock: see `clock_reading`.
  std::shared_ptr<const pass_detail> of_pass{};

  bool empty() const noexcept {
    return activity.empty() && scope.empty() && thread.empty() && pass.empty() && client.empty() &&
           detail == nullptr && waited_for == nullptr && throttle.empty();
  }

  // The end of the chain of waits.
  const culprit& last() const noexcept {
    const culprit* at = this;
    while (at->waited_for != nullptr) at = at->waited_for.get();
    return *at;
  }
};

// What would settle a verdict.
namespace missing_data {
inline constexpr std::string_view thread_times = "the CPU time of the frame's thread";
inline constexpr std::string_view typical_frames = "some typical frames nearby, to compare it with";
inline constexpr std::string_view run_queue =
    "the thread's run-queue time, which needs a kernel with CONFIG_SCHED_INFO";
inline constexpr std::string_view other_threads =
    "scopes on the thread that this one waits for, since no other was seen to hold it up";
inline constexpr std::string_view unseen_wait =
    "scopes on the thread that this one waits for, which lost its time before the frame was late";
inline constexpr std::string_view events = "the events that were lost; raise `ring_bytes`";
inline constexpr std::string_view gpu_times = "GPU scopes, or job spans (`gpu.jobs`)";
inline constexpr std::string_view passes = "GPU scopes for each pass, or job spans (`gpu.jobs`)";
inline constexpr std::string_view all_gpu_work =
    "GPU scopes around all its work, or job spans (`gpu.jobs`), since what was timed was not late";
inline constexpr std::string_view clients =
    "other clients' engine time (`other_clients`), or job spans (`gpu.jobs`)";
inline constexpr std::string_view jobs = "job spans (`gpu.jobs`), which show every client";
inline constexpr std::string_view clock = "the GPU's clock (`gpu.frequency`)";
inline constexpr std::string_view fixed_clock = "a run with the GPU's clock held fixed";
inline constexpr std::string_view clock_samples =
    "more samples of `gpu.frequency`; lower `sample_period`";
inline constexpr std::string_view cpu_trace =
    "a trace of the CPU's scheduler, since a software renderer's threads do the drawing";
inline constexpr std::string_view display =
    "a trace of the display server, since frames keep no steady rate that shows vsync or a limiter";
inline constexpr std::string_view no_stop = "a run in which the process is not stopped";
inline constexpr std::string_view frame_time = "a clock that moves during the frame";
inline constexpr std::string_view wait_scope =
    "a scope named `present` around the swap, and `wait for GPU` around other waits";
}  // namespace missing_data

struct frame_verdict {
  std::uint64_t frame = 0;
  std::uint64_t time_ns = 0;
  bool is_slow = false;
  double usual_ns = 0;  // Of the frames nearby, if it is longer than those.
  // That of its extra time if it is longer than the frames nearby, and otherwise of all its time.
  frame_cause cause = frame_cause::inconclusive;
  std::string subject{};  // The scope, thread, pass or client to blame. Empty if there is no one.
  detail::culprit culprit{};
  std::vector<detail::evidence> evidence{};  // The most telling first.
  std::string note{};                        // A sentence with no full stop, or nothing.
  std::string_view missing{};                // What would settle it, if it is inconclusive.

  void add(std::string_view what, double ns, std::optional<double> typical_ns = {},
           std::string name = {}) {
    evidence.push_back({what, std::move(name), ns, typical_ns});
  }

  void add_note(std::string_view sentence) { (note += note.empty() ? "" : ". ") += sentence; }

  void give_up(std::string_view what_is_missing) {
    cause = frame_cause::inconclusive;
    subject.clear();
    culprit = {};
    missing = what_is_missing;
  }
};

}  // namespace gputap::inline v2::detail
