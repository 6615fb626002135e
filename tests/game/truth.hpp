// The game's log of what really happened, as lines of JSON. Each has a `type`: `run`, `frame`,
// `pass` (only with --stamp-passes) or `hitch`. The `write_` functions below give their keys.
// Times are on CLOCK_MONOTONIC, except for the GPU's. Frames count from 1, and gputap's number for
// a frame is one lower. A hitch's `calls` are those that may take its time, and its `queued_ns` is
// the time that it waited for a CPU.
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
  std::vector<hitch> hitches;
  std::vector<frame_times> frames;
  std::vector<frame_load> loads;
  std::vector<std::int64_t> stamps_ns;  // On the GPU's own clock. Empty if they are unknown.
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
    } else if constexpr (std::is_same_v<Value, call_names>) {
      out_ << '[';
      for (std::size_t i = 0; i < value.size(); ++i)
        out_ << (i == 0 ? "\"" : ",\"") << value[i] << '"';
      out_ << ']';
    } else {
      out_ << '"';
      for (const char one : std::string_view{value}) {
        if (one == '"' || one == '\\') out_ << '\\';
        out_ << (static_cast<unsigned char>(one) < ' ' ? '?' : one);
      }
      out_ << '"';
    }
    return *this;
  }

 private:
  std::ostream& out_;
};

inline void write_hitch(std::ostream& out, const hitch& one, std::optional<std::uint32_t> slow) {
  json_line line{out, "hitch"};
  const auto name = [&](const char* key, const std::string& prefix, const char* value) {
    line(key, value != nullptr ? prefix + value : "", value != nullptr);
  };
  line("cause", name_of(one.cause, cause_names))("frame", one.frame)("size_ns", one.size_ns);
  line("spot", name_of(one.spot, spot_names))("thread", one.thread)("tid", one.tid);
  name("function", "game::", one.done.function);
  name("gpu_work", "", one.done.gpu_work);
  line("calls", one.done.calls)("path", one.done.path, !one.done.path.empty());
  if (const lock_holder& holder = one.done.holder; holder.tid != 0) {
    name("holder_function", "game::", holder.function);
    line("holder_thread", holder.thread)("holder_tid", holder.tid)("holder_cpu_ns", holder.cpu_ns);
  }
  line("begin_ns", one.begin_ns)("end_ns", one.begin_ns + one.spent.wall_ns);
  line("cpu_ns", one.spent.cpu_ns)("queued_ns", one.spent.queued_ns);
  line("slow_frame", slow.value_or(0), slow.has_value());
}

// `first` and `last` count among the frame's timestamps.
inline void write_gpu_times(json_line& line, const truth& log, std::uint32_t frame,
                            std::size_t first, std::size_t last) {
  const std::size_t before = std::size_t{frame - 1} * stamps_per_frame(log.chosen);
  const bool is_known = !log.stamps_ns.empty();
  line("gpu_begin_ns", is_known ? log.stamps_ns[before + first] : 0, is_known);
  line("gpu_end_ns", is_known ? log.stamps_ns[before + last] : 0, is_known);
}

inline void write_passes(std::ostream& out, const truth& log, std::uint32_t frame) {
  for (std::size_t pass = 0; pass < pass_names.size(); ++pass) {
    const pass_load load = log.loads[frame - 1][pass];
    const bool computes = log.device.computes(pass);
    const std::uint32_t triangles = computes ? 0 : load.triangles, pixels = load.side * load.side;
    json_line line{out, "pass"};
    line("frame", frame)("name", pass_names[pass]);
    write_gpu_times(line, log, frame, 2 * pass + 1, 2 * pass + 2);
    line("vertices", 3 * triangles)("primitives", triangles);
    line("fragments", computes ? 0 : pixels)("compute_invocations", computes ? pixels : 0);
  }
}

inline void write_truth(std::ostream& out, const truth& log) {
  const options& chosen = log.chosen;
  {
    json_line line{out, "run"};
    line("api", log.device.api)("device", log.device.device)("driver", log.device.driver);
    line("surface", log.device.surface)("software", log.device.is_software)("seed", chosen.seed);
    line("steady", name_of(chosen.steady, steady_names))("wait", name_of(chosen.wait, wait_names));
    line("in_flight", chosen.in_flight, waits_on_fences(chosen))("workers", chosen.workers);
    line("threads", name_of(chosen.threads, layout_names))("frames", log.frames.size());
    line("has_statistics", log.device.has_statistics);
  }
  for (std::uint32_t frame = 1; frame <= log.frames.size(); ++frame) {
    const frame_times& times = log.frames[frame - 1];
    json_line line{out, "frame"};
    line("frame", frame)("begin_ns", times.begin_ns);
    line("present_begin_ns", times.present_begin_ns)("present_end_ns", times.present_end_ns);
    line("time_ns", frame > 1 ? time_of(log.frames, frame) : 0, frame > 1);
    write_gpu_times(line, log, frame, 0, stamps_per_frame(chosen) - 1);
  }
  for (std::uint32_t frame = 1; chosen.stamps_passes && frame <= log.frames.size(); ++frame) {
    write_passes(out, log, frame);
  }
  for (const hitch& one : log.hitches) write_hitch(out, one, slow_frame_of(log.frames, one.frame));
}

}  // namespace game
