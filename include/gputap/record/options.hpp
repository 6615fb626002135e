// What a profiler can be told.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/core/result.hpp>

#include <limits.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <string>
#include <vector>

namespace gputap::inline v2 {

// Fires when a sample of the counter is beyond either bound, in the counter's unit. Members are
// only ever appended.
struct counter_threshold {
  std::string counter{};
  std::optional<double> above{};
  std::optional<double> below{};
};

// A flight recorder writes nothing until something triggers it. `gputap::trigger()` always does;
// the four members here that can are off while they are 0 or empty. Members are only ever appended.
struct flight_options {
  std::chrono::nanoseconds budget{};  // A frame that takes longer.
  double times_median = 0;            // A frame that takes this many times the last 120's median.
  std::chrono::nanoseconds hang{};    // A frame that has lasted this long, and still goes on.
  std::vector<counter_threshold> thresholds{};

  // What is saved around it. The frames after it are waited for no longer than 5 s.
  std::uint64_t frames_before = 120;
  std::uint64_t frames_after = 30;

  // For this long after a save, triggers are passed over unless they are among the worst. At either
  // limit, a hitch takes the place of the mildest capture if it is worse.
  std::chrono::nanoseconds cool_down = std::chrono::seconds{5};
  std::size_t max_files = 20;
  std::uint64_t max_bytes = std::uint64_t{1} << 30;  // Of all the files together.
};

// Members are only ever appended.
struct profiler_options {
  // The file is replaced if it is a capture, or holds nothing. With "", none is written, which
  // suits an app that wants only live figures.
  std::string output = "run.gputap";
  virtual_clock clock{};  // For simulations. The default is real time.

  // The memory for events that are not yet written, from 64 KiB to 1 GiB. All threads share it, and
  // any one may use all of it. A scope takes 16 bytes.
  std::size_t ring_bytes = std::size_t{18} << 20;

  // How many threads may have a ring at once. The events of others are counted as lost.
  std::size_t max_threads = 1024;

  // The memory for distinct run-time names. Further ones are recorded as "(too many names)".
  std::size_t max_name_bytes = std::size_t{16} << 20;

  // How often the sources are read, from 100 us to an hour; more often if one would lose counts.
  std::chrono::nanoseconds sample_period = std::chrono::milliseconds{100};

  // The capture is finished after this many frames, or this long from the start. 0: no limit.
  std::uint64_t max_frames = 0;
  std::chrono::nanoseconds max_duration{};

  // With the default sources, also reads every visible process's engine time, so that a report can
  // name a client that delayed a frame. Among your own, use a `drm_fdinfo` over everyone.
  bool other_clients = false;

  // Makes it a flight recorder. For an `output` of "run.gputap" it saves "run-1.gputap" and so on,
  // passing over names that are taken.
  std::optional<flight_options> flight{};

  // A file, best under /dev/shm, that keeps the latest events through a crash, for `recover`. It is
  // removed when the profiler stops.
  std::string crash_ring{};

  // How much of the past a flight recorder or a crash ring holds, from 1 MiB to 1 GiB.
  std::size_t history_bytes = std::size_t{16} << 20;

  // How long a stop waits for a disk or a pipe that takes nothing, from 1 ms to an hour.
  std::chrono::nanoseconds stall_timeout = std::chrono::seconds{5};
};

namespace detail {

// For a file that is used after the app may have changed its working folder.
inline std::string absolute_path(const std::string& path) {
  std::array<char, PATH_MAX> folder{};
  if (path.starts_with('/') || ::getcwd(folder.data(), folder.size()) == nullptr) return path;
  return concat(folder.data(), "/", path);
}

// "run.gputap" and 2 give "run-2.gputap".
inline std::string numbered_path(std::string_view path, std::uint64_t number) {
  const std::size_t name = path.rfind('/') + 1;
  const std::size_t dot = path.rfind('.');
  const std::size_t split = dot == std::string_view::npos || dot <= name ? path.size() : dot;
  return concat(path.substr(0, split), "-", std::to_string(number), path.substr(split));
}

inline result<> check_options(const profiler_options& options) {
  const auto refuse = [](std::string_view cause, std::string_view remedy) {
    return make_error(std::errc::invalid_argument, "start the profiler", cause, remedy);
  };
  if (options.output.find('\0') != std::string::npos) {
    return refuse("`output` holds a null character", "Give it the path of a file");
  }
  if (options.output.empty() && options.flight) {
    return refuse("`output` is empty, so the flight recorder could save nothing",
                  "Give it the path of a file");
  }
  if (options.ring_bytes < std::size_t{64} << 10 || options.ring_bytes > std::size_t{1} << 30) {
    return refuse("`ring_bytes` is " + std::to_string(options.ring_bytes),
                  "Choose from 65536 (64 KiB) to 1073741824 (1 GiB)");
  }
  if (options.max_threads == 0) return refuse("`max_threads` is 0", "Allow at least one");
  if (options.sample_period < std::chrono::microseconds{100} ||
      options.sample_period > std::chrono::hours{1}) {
    return refuse(
        concat("`sample_period` is ", std::to_string(options.sample_period.count()), " ns"),
        "Choose from 100 us to an hour");
  }
  if (options.stall_timeout < std::chrono::milliseconds{1} ||
      options.stall_timeout > std::chrono::hours{1}) {
    return refuse(
        concat("`stall_timeout` is ", std::to_string(options.stall_timeout.count()), " ns"),
        "Choose from 1 ms to an hour");
  }
  if (options.max_duration.count() < 0) {
    return refuse("`max_duration` is negative", "Give 0 for no limit");
  }
  if (options.history_bytes < std::size_t{1} << 20 || options.history_bytes > std::size_t{1}
                                                                                  << 30) {
    return refuse("`history_bytes` is " + std::to_string(options.history_bytes),
                  "Choose from 1048576 (1 MiB) to 1073741824 (1 GiB)");
  }
  if ((options.crash_ring == options.output && !options.output.empty()) ||
      options.crash_ring.find('\0') != std::string::npos) {
    return refuse("`crash_ring` is the same as `output`, or holds a null character",
                  "Give it a file of its own");
  }
  if (const auto& flight = options.flight) {
    if (std::min({flight->budget, flight->hang, flight->cool_down}).count() < 0) {
      return refuse("a duration of `flight` is negative", "Give 0 for none");
    }
    if (flight->times_median != 0 && !(flight->times_median > 1)) {
      return refuse("`times_median` is not above 1", "Give 2 for frames twice as slow as usual");
    }
    if (flight->max_files == 0 || flight->max_bytes == 0) {
      return refuse("`max_files` or `max_bytes` is 0", "Allow at least one capture");
    }
    for (const counter_threshold& threshold : flight->thresholds) {
      if (threshold.above || threshold.below) continue;
      return refuse("the threshold for " + threshold.counter + " has no bound",
                    "Set `above` or `below`");
    }
  }
  if (options.clock.schedule && !options.clock.now_ns) {
    return refuse("`clock` has a `schedule` and no `now_ns`", "Give it both");
  }
  return {};
}

}  // namespace detail
}  // namespace gputap::inline v2
