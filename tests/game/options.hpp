// The game's command line. Each list of names is in the order of its enum.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace game {

enum class steady_state { cpu, gpu, limited };
inline constexpr std::array steady_names{"cpu", "gpu", "limited"};

enum class wait_kind { fence, poll, finish, swap };
inline constexpr std::array wait_names{"fence", "poll", "finish", "swap"};

enum class thread_layout { one, render, present };
inline constexpr std::array layout_names{"one", "render", "present"};

enum class hitch_cause {
  cpu_work,
  sleep,
  heavy_pass,
  readback,
  starved,
  slow_job,
  other_process,
  slow_read,
  cached_read,
  lock,
  page_faults,
  compile,
  draw_compile,
  upload
};
inline constexpr std::array cause_names{"cpu_work",     "sleep",    "heavy_pass",    "readback",
                                        "starved",      "slow_job", "other_process", "slow_read",
                                        "cached_read",  "lock",     "page_faults",   "compile",
                                        "draw_compile", "upload"};

// Its time passes in calls of GL or Vulkan.
inline bool calls_driver(hitch_cause cause) {
  using enum hitch_cause;
  return cause == readback || cause == compile || cause == draw_compile || cause == upload;
}

template <class Enum>
const char* name_of(Enum value, std::span<const char* const> names) {
  return names[static_cast<std::size_t>(value)];
}

// The exit status of a game whose shape this machine cannot run.
inline constexpr int cannot_run_status = 3;

inline constexpr const char* game_usage = R"(Options:
  --seed N          decides the hitches: their causes, frames, places and sizes (1)
  --hitches N       how many to plant (12)
  --cause NAME      plant only this; may be repeated. cpu_work, sleep, heavy_pass, readback, starved,
                    slow_read, cached_read, lock, page_faults, compile, draw_compile (GL), upload,
                    slow_job (with workers) or other_process (by default, on hardware only)
  --frames N        run for at least this many frames
  --steady NAME     what sets the frame rate: cpu, gpu or limited (gpu)
  --cpu-steps N     do N thousand steps of arithmetic in each frame, however long they take
  --gpu-rounds N    run each pass's shader loop N times over 128 by 128 pixels, however long that takes
  --limit N         sleep until each frame has taken N microseconds (12000 with --steady limited)
  --wait NAME       how it waits for the GPU: fence, poll, finish or swap (fence)
  --in-flight N     frames in flight with fence or poll, from 1 to 3 (2)
  --threads NAME    one; render, a thread with work of its own that draws, waits and presents; or
                    present, a helper that only submits and presents (one)
  --workers N       threads that each do a job in every frame (0)
  --desktop-gl      use OpenGL's core profile, which has pipeline statistics, and not GL ES
  --stamp-passes    also log each pass, with its timestamps and its counts
  --truth FILE      where the log goes (standard output)
  --probe           only find out whether this shape can run here; if not, the exit status is 3
)";

struct options {
  std::uint32_t seed = 1, hitches = 12, least_frames = 0, in_flight = 2, workers = 0;
  std::uint32_t cpu_steps = 0, gpu_rounds = 0, limit_us = 0;  // If 0, `steady` decides.
  std::vector<hitch_cause> causes;  // If empty, all that suit the shape and the device.
  steady_state steady = steady_state::gpu;
  wait_kind wait = wait_kind::fence;
  thread_layout threads = thread_layout::one;
  std::string truth = "/dev/stdout";
  bool probe = false, is_desktop_gl = false, stamps_passes = false;
};

// One option and its value. What is wrong with either is thrown as std::invalid_argument.
struct argument {
  std::string flag;
  std::string_view value;

  std::uint32_t number(std::uint32_t least, std::uint32_t most) const {
    std::uint32_t found = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), found);
    if (error == std::errc{} && end == value.data() + value.size() && found >= least &&
        found <= most)
      return found;
    throw std::invalid_argument{flag + " takes a number from " + std::to_string(least) + " to " +
                                std::to_string(most)};
  }

  template <class Enum>
  Enum choice(std::span<const char* const> names) const {
    const auto found = std::find(names.begin(), names.end(), value);
    if (found != names.end()) return static_cast<Enum>(found - names.begin());
    throw std::invalid_argument{flag + " does not take '" + std::string{value} + "'"};
  }

  std::string text() const {
    if (value.empty()) throw std::invalid_argument{flag + " needs a value"};
    return std::string{value};
  }
};

inline void apply(const argument& given, options& chosen) {
  if (given.flag == "--seed") {
    chosen.seed = given.number(0, UINT32_MAX);
  } else if (given.flag == "--hitches") {
    chosen.hitches = given.number(0, 1'000);
  } else if (given.flag == "--cause") {
    chosen.causes.push_back(given.choice<hitch_cause>(cause_names));
  } else if (given.flag == "--frames") {
    chosen.least_frames = given.number(1, 30'000);
  } else if (given.flag == "--steady") {
    chosen.steady = given.choice<steady_state>(steady_names);
  } else if (given.flag == "--cpu-steps") {
    chosen.cpu_steps = given.number(1, 1'000'000);
  } else if (given.flag == "--gpu-rounds") {
    chosen.gpu_rounds = given.number(1, 60'000);
  } else if (given.flag == "--limit") {
    chosen.limit_us = given.number(1, 1'000'000);
  } else if (given.flag == "--wait") {
    chosen.wait = given.choice<wait_kind>(wait_names);
  } else if (given.flag == "--in-flight") {
    chosen.in_flight = given.number(1, 3);
  } else if (given.flag == "--threads") {
    chosen.threads = given.choice<thread_layout>(layout_names);
  } else if (given.flag == "--workers") {
    chosen.workers = given.number(0, 16);
  } else if (given.flag == "--truth") {
    chosen.truth = given.text();
  } else {
    throw std::invalid_argument{"there is no option " + given.flag};
  }
}

inline bool waits_on_fences(const options& chosen) {
  return chosen.wait == wait_kind::fence || chosen.wait == wait_kind::poll;
}

inline options parse_options(std::span<char* const> words) {
  options chosen;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string flag = words[i];
    if (flag == "--probe") {
      chosen.probe = true;
    } else if (flag == "--desktop-gl") {
      chosen.is_desktop_gl = true;
    } else if (flag == "--stamp-passes") {
      chosen.stamps_passes = true;
    } else {
      apply({flag, ++i < words.size() ? words[i] : ""}, chosen);
    }
  }
  if (chosen.steady == steady_state::limited && chosen.limit_us == 0) chosen.limit_us = 12'000;
  if (chosen.threads == thread_layout::present && !waits_on_fences(chosen)) {
    throw std::invalid_argument{"--threads present needs --wait fence or poll"};
  }
  if (chosen.workers == 0 && std::ranges::count(chosen.causes, hitch_cause::slow_job) != 0) {
    throw std::invalid_argument{"--cause slow_job needs --workers"};
  }
  return chosen;
}

}  // namespace game
