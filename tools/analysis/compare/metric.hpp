// What a comparison measures, and what one run gives for it.
#pragma once

#include <analysis/compare/statistics.hpp>
#include <analysis/pass_work.hpp>
#include <gputap/core/text.hpp>

#include <map>

namespace gputap::inline v2::detail::compare {

// In the order in which they are shown.
enum class metric_kind : std::uint8_t {
  frame,
  hitch,
  cpu,
  gpu,
  scope,
  call,
  function,
  pass,
  counter,
  memory,
  peak
};

constexpr std::string_view to_text(metric_kind kind) {
  constexpr std::array<std::string_view, 11> names{"frame",   "hitch",  "cpu",      "gpu",
                                                   "scope",   "call",   "function", "pass",
                                                   "counter", "memory", "peak"};
  return names[static_cast<std::size_t>(kind)];
}

// Its metrics are the time of something inside a frame, and so can explain a change.
constexpr bool is_cost(metric_kind kind) {
  return kind >= metric_kind::scope && kind <= metric_kind::pass;
}

struct metric {
  metric_kind kind{};
  std::string name{};
  std::string place{};  // A pass's queue, or a counter's device.
  std::string unit = "ns";
  bool per_frame = false;

  auto operator<=>(const metric&) const = default;
};

// "frame.median", "scope:shadows".
inline std::string id_of(const metric& what) {
  return concat(to_text(what.kind), what.kind <= metric_kind::gpu ? "." : ":", what.name);
}

// It counts only the time for which a processor or the GPU worked, so neither vsync nor a wait for
// a CPU moves it.
inline bool is_working_time(const metric& what) {
  return what.kind == metric_kind::cpu || (what.kind == metric_kind::gpu && what.name == "work");
}

// What a pass's figure tells besides its time.
struct pass_facts {
  std::string parent{};   // The label around it, or around the first that had its name.
  bool is_found = false;  // By `gputap record`, inside a wrapper.
  bool is_wrapper = false;
  work_counts work{};  // For each frame, and for each of the slowest 5%.
  work_counts work_in_slow{};
};

struct figure {
  std::optional<estimate> amount{};  // Empty when unknown.
  // What explains a change: a scope's self time, or a call's or a pass's time, for each frame
  // that the machine left alone and for each of the slowest 5%.
  std::optional<double> own_ns{};
  std::optional<double> own_in_slow_ns{};
  bool is_upper_bound = false;  // It may hold idle time, so it is shown and never judged.
  bool is_wait = false;         // A scope in which the thread waits for the GPU or the display.
  pass_facts pass{};
};

using figures = std::map<metric, figure>;

// So few GPU times may hold idle time that the others can stand for them.
constexpr bool are_nearly_all_exact(std::uint64_t upper_bounds, std::uint64_t all) {
  return upper_bounds * 20 <= all;
}

}  // namespace gputap::inline v2::detail::compare
