// What a `live_monitor` says of the recent frames. docs/reference/library.md defines each figure.
// Members are only ever appended.
#pragma once

#include <gputap/analysis/histogram.hpp>
#include <gputap/core/counter.hpp>

#include <string>

namespace gputap::inline v2 {

struct live_frame {
  std::uint64_t number = 0;
  std::uint64_t time_ns = 0;              // From its begin to the next frame's.
  std::optional<std::uint64_t> cpu_ns{};  // How long its thread ran.
  std::optional<std::uint64_t> gpu_ns{};  // Empty until all of its GPU scopes have their times.
  bool gpu_is_upper_bound = false;        // The GPU may have been idle for part of `gpu_ns`.
  bool is_slow = false;
};

// A CPU scope or a GPU pass. Each time is the sum of its calls in one frame.
struct live_scope {
  std::string name{};
  std::string queue{};      // Empty for a CPU scope.
  std::uint32_t depth = 0;  // How many scopes or labels were around it.

  std::uint64_t frame = 0;  // The latest in which it ran. The next two are of that frame.
  std::uint64_t calls = 0;
  std::uint64_t latest_ns = 0;

  std::uint64_t typical_ns = 0;  // The median of the recent frames in which it ran.
  std::uint64_t max_ns = 0;
  bool is_upper_bound = false;  // The GPU may have been idle for part of these times.
};

// A scope or a pass that took longer than usual. A scope's time is without the scopes inside it.
struct live_culprit {
  std::string name{};
  std::uint64_t ns = 0;
  std::uint64_t typical_ns = 0;
};

struct live_slow_frame {
  std::uint64_t number = 0;
  std::uint64_t time_ns = 0;
  std::uint64_t usual_ns = 0;  // Of the frames nearby.
  std::optional<live_culprit> scope{};
  std::optional<live_culprit> pass{};
};

struct live_counter {
  std::string device{};
  std::string name{};
  std::string unit{};
  counter_kind kind = counter_kind::total;
  std::optional<double> value{};  // Between its last two samples. A total's is per second.
  gputap::quality quality = gputap::quality::unknown;
};

struct live_figures {
  std::string stream{};              // The main stream's name, if it has one.
  std::vector<live_frame> frames{};  // Those of the main stream that have ended, oldest first.
  std::optional<duration_spread> frame_times{};
  std::optional<duration_spread> gpu_times{};
  std::optional<double> fps{};
  std::optional<live_frame> latest_on_gpu{};  // The latest frame whose GPU time is known.

  std::vector<live_scope> scopes{};  // These two are in the order of their first use.
  std::vector<live_scope> passes{};
  std::vector<live_counter> counters{};
  std::vector<live_slow_frame> slow_frames{};  // The latest 16, oldest first.

  std::uint64_t lost_events = 0;  // Since the profiler started. Frames that lost some are left out.
  bool is_simulated = false;
  bool is_final = false;  // The profiler has stopped.

  // These three give null for a name that the recent frames lack.
  const live_scope* scope(std::string_view name) const noexcept { return find(scopes, name); }
  const live_scope* pass(std::string_view name) const noexcept { return find(passes, name); }
  const live_counter* counter(std::string_view name) const noexcept { return find(counters, name); }

 private:
  template <class Named>
  static const Named* find(const std::vector<Named>& all, std::string_view name) noexcept {
    const auto found = std::ranges::find(all, name, &Named::name);
    return found == all.end() ? nullptr : &*found;
  }
};

}  // namespace gputap::inline v2
