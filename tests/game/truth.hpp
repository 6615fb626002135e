// The game's log of what really happened, as lines of JSON. docs/development.md has the keys.
#pragma once

#include <ostream>
#include <type_traits>

#include "plan.hpp"
#include "renderer.hpp"

namespace game {

struct frame_times {
  std::int64_t begin_ns = 0;  // When the main thread began it.
  std::int64_t present_begin_ns = 0, present_end_ns = 0;
};

struct truth {
  options chosen;
  device_facts device;
  double pass_work = 0, hitch_work = 0;  // Of a usual pass, and of least_hitch_ns.
  std::vector<hitch> hitches;
  std::vector<frame_times> frames;
  std::vector<std::optional<gpu_interval>> gpu;
};

// A frame's time runs from the last frame's call to present up to its own, so the first has none.
inline std::int64_t time_of(std::span<const frame_times> frames, std::uint32_t frame) {
  return frames[frame - 1].present_begin_ns - frames[frame - 2].present_begin_ns;
}

// The longest frame within reach of a hitch, if a player would notice it beside the frames before.
inline std::optional<std::uint32_t> slow_frame_of(std::span<const frame_times> frames,
                                                  std::uint32_t planted) {
  // Another process also delays work that is already queued, so the search starts early.
  const std::uint32_t first = planted - 2;
  std::array<std::int64_t, least_gap_frames - reach_frames - 2> before{};
  for (std::uint32_t i = 0; i < before.size(); ++i) before[i] = time_of(frames, first - 1 - i);
  std::ranges::sort(before);
  const std::int64_t usual_ns = before[before.size() / 2];
  std::uint32_t longest = first;
  for (std::uint32_t frame = first; frame < planted + reach_frames; ++frame) {
    if (time_of(frames, frame) > time_of(frames, longest)) longest = frame;
  }
  if (time_of(frames, longest) - usual_ns < std::max(usual_ns, 4 * millisecond))
    return std::nullopt;
  return longest;
}

// One object, which is closed when this is destroyed.
class json_line {
 public:
  json_line(std::ostream& out, const char* type) : out_{out} {
    out_ << std::boolalpha << R"({"type":")" << type << '"';
  }
  json_line(const json_line&) = delete;
  json_line& operator=(const json_line&) = delete;
  ~json_line() { out_ << "}\n"; }

  template <class Value>
  json_line& operator()(const char* key, const Value& value, bool is_known = true) {
    out_ << ",\"" << key << "\":";
    if (!is_known) {
      out_ << "null";
    } else if constexpr (std::is_arithmetic_v<Value>) {
      out_ << value;
    } else {
      out_ << '"';
      for (const char one : std::string_view{value}) {
        out_ << (one < ' ' || one > '~' || one == '"' || one == '\\' ? '?' : one);
      }
      out_ << '"';
    }
    return *this;
  }

 private:
  std::ostream& out_;
};

inline void write_truth(std::ostream& out, const truth& log) {
  const options& chosen = log.chosen;
  {
    json_line line{out, "run"};
    line("api", log.device.api)("device", log.device.device)("driver", log.device.driver);
    line("surface", log.device.surface)("software", log.device.is_software)("seed", chosen.seed);
    line("steady", name_of(chosen.steady, steady_names))("wait", name_of(chosen.wait, wait_names));
    line("in_flight", chosen.in_flight, waits_on_fences(chosen))("workers", chosen.workers);
    line("threads", name_of(chosen.threads, layout_names))("frames", log.frames.size());
    line("pass_work", log.pass_work)("hitch_work", log.hitch_work);
  }
  for (std::uint32_t frame = 1; frame <= log.frames.size(); ++frame) {
    const frame_times& times = log.frames[frame - 1];
    const std::optional<gpu_interval>& gpu = log.gpu[frame - 1];
    json_line line{out, "frame"};
    line("frame", frame)("begin_ns", times.begin_ns);
    line("present_begin_ns", times.present_begin_ns)("present_end_ns", times.present_end_ns);
    line("time_ns", frame > 1 ? time_of(log.frames, frame) : 0, frame > 1);
    line("gpu_begin_ns", gpu ? gpu->begin_ns : 0, gpu.has_value());
    line("gpu_end_ns", gpu ? gpu->end_ns : 0, gpu.has_value());
  }
  for (const hitch& one : log.hitches) {
    const std::optional<std::uint32_t> slow = slow_frame_of(log.frames, one.frame);
    json_line line{out, "hitch"};
    line("cause", name_of(one.cause, cause_names))("frame", one.frame)("size_ns", one.size_ns);
    line("culprit", one.culprit)("thread", one.thread)("tid", one.tid);
    line("begin_ns", one.begin_ns)("end_ns", one.end_ns)("cpu_ns", one.cpu_ns);
    line("slow_frame", slow.value_or(0), slow.has_value());
  }
}

}  // namespace game
