// What a profiler can be told.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/core/result.hpp>

#include <chrono>
#include <string>

namespace gputap::inline v1 {

// Members are only ever appended.
struct profiler_options {
  std::string output = "run.gputap";  // Replaced if it exists.
  virtual_clock clock{};              // For simulations. The default is real time.

  // Each recording thread's ring, from 64 KiB to 1 GiB. A scope takes 16 bytes.
  std::size_t ring_bytes = std::size_t{4} << 20;

  // How many threads may have a ring at once. The events of others are counted as lost.
  std::size_t max_threads = 256;

  // The memory for distinct run-time names. Further ones are recorded as "(too many names)".
  std::size_t max_name_bytes = std::size_t{16} << 20;

  // How often the sources are read, from 100 us to an hour; more often if one would lose counts.
  std::chrono::nanoseconds sample_period = std::chrono::milliseconds{100};

  // The capture is finished after this many frames, or this long from the start. 0: no limit.
  std::uint64_t max_frames = 0;
  std::chrono::nanoseconds max_duration{};
};

namespace detail {

// "run.gputap" and 2 give "run-2.gputap".
inline std::string numbered_path(std::string_view path, std::uint64_t number) {
  const std::size_t name = path.rfind('/') + 1;
  const std::size_t dot = path.rfind('.');
  const std::size_t split = dot == std::string_view::npos || dot <= name ? path.size() : dot;
  return concat(path.substr(0, split), "-", std::to_string(number), path.substr(split));
}

inline result<> check_options(const profiler_options& options) {
  const auto refuse = [](std::string cause, std::string remedy) {
    return make_error(std::errc::invalid_argument, "start the profiler", std::move(cause),
                      std::move(remedy));
  };
  if (options.output.empty() || options.output.find('\0') != std::string::npos) {
    return refuse("`output` is empty, or holds a null character", "Give it the path of a file");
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
  if (options.max_duration.count() < 0) {
    return refuse("`max_duration` is negative", "Give 0 for no limit");
  }
  if (options.clock.schedule && !options.clock.now_ns) {
    return refuse("`clock` has a `schedule` and no `now_ns`", "Give it both");
  }
  return {};
}

}  // namespace detail
}  // namespace gputap::inline v1
