// What a counter is, and the numbers that a source delivers for it.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2 {

// Captures store these enumerations by number: append only.

enum class counter_kind : std::uint8_t {
  total,  // Only grows. A window's value is the difference.
  gauge,  // A level. A window's value is the level at its end.
  ratio,  // Worked out for each window from other totals: a share, a frequency, a power.
};

enum class counter_class : std::uint8_t {
  free_running,   // Counts whether or not anyone looks.
  activated,      // Counts while enabled.
  timer_sampled,  // The driver looks every `sample_period_ns`, and misses what happens between.
};

enum class counter_owner : std::uint8_t {
  client,  // This thread, process or context.
  device,  // Everyone who uses the device.
};

// What observing a counter does to the device.
enum class disturbance : std::uint8_t { passive, wakes_device, perturbs, exclusive };

// Ordered from best to worst.
enum class quality : std::uint8_t {
  exact,      // Within the counter's resolution.
  estimated,  // Scaled up from part of the window, or sampled.
  saturated,  // A lower bound: a counter filled up, or some of the work could not be seen.
  unknown,
};

// scale × the sum of the numerators ÷ the sum of the denominators, each in its own unit. Both are
// positions in the list that holds the ratio. With no denominators, the divisor is seconds.
struct ratio_term {
  std::vector<std::uint32_t> numerators{};
  std::vector<std::uint32_t> denominators{};
  double scale = 1;

  bool operator==(const ratio_term&) const = default;
};

// A counter's key is (device, name). New members are only ever appended.
struct counter_info {
  std::string device{};
  std::string name{};
  std::string unit{};  // "ns", "Hz", "bytes", "W", "J"; empty for a plain count or a share.
  counter_kind kind = counter_kind::total;
  counter_class counting = counter_class::free_running;
  counter_owner owner = counter_owner::client;
  disturbance disturbs = disturbance::passive;
  std::string description{};

  double scale = 1;                    // Units per raw count.
  double resolution = 0;               // How far a difference of two readings can be off, in units.
  std::uint64_t sample_period_ns = 0;  // How often it is updated; 0 if continuously.

  std::vector<ratio_term> terms{};  // A ratio is its largest term, capped at `maximum`.
  double maximum = std::numeric_limits<double>::infinity();
  // A ratio is unknown where its resolution is worse than both this and half its value.
  double coarsest = std::numeric_limits<double>::infinity();

  int precedence = 0;      // Of several providers of one key, the lowest answers.
  bool internal = false;   // Only feeds a ratio; reports leave it out.
  bool simulated = false;  // Comes from a simulated device.

  bool operator==(const counter_info&) const = default;
};

// One number from a raw source: `out[0] = draws;`. One that is left alone is unknown. Members are
// only ever appended.
struct reading {
  constexpr reading() = default;
  constexpr reading(std::uint64_t count, gputap::quality step = gputap::quality::exact)
      : value{count}, quality{step} {}

  // gputap's own: the counter was not read this time, to keep within a profiler's budget.
  static constexpr reading later() {
    reading none;
    none.put_off = true;
    return none;
  }

  std::uint64_t value = 0;
  gputap::quality quality = gputap::quality::unknown;  // Of the step since the previous reading.
  bool gap = false;         // Counts were lost in that step; `value` is a new baseline.
  bool peak_known = false;  // Gauges: `peak` is the highest level during that step.
  std::uint64_t peak = 0;
  bool put_off = false;  // See `later`.
};

// One counter in a snapshot. The tallies only grow, so any two samples tell whether the window
// between them held a gap, a saturation or an estimate. Members are only ever appended.
struct sample {
  std::uint64_t value = 0;
  std::uint64_t time_ns = 0;
  std::uint64_t sequence = 0;  // Which snapshot of its source this is.
  std::uint64_t peak = 0;      // The highest level since the snapshot passed as `since`.
  std::uint32_t gaps = 0;
  std::uint32_t saturations = 0;
  std::uint32_t estimates = 0;
  bool known = false;
  bool peak_known = false;
};

// A profiler reads dear counters less often than it takes snapshots. In between, their samples are
// unknown and have no time. Such a sample neither ends an interval nor begins one.
constexpr bool was_read(const sample& one) { return one.known || one.time_ns != 0; }

constexpr std::string_view to_string(counter_kind kind) {
  switch (kind) {
    case counter_kind::total: return "total";
    case counter_kind::gauge: return "gauge";
    case counter_kind::ratio: return "ratio";
  }
  return "unknown";
}

constexpr std::string_view to_string(counter_class counting) {
  switch (counting) {
    case counter_class::free_running: return "free-running";
    case counter_class::activated: return "activated";
    case counter_class::timer_sampled: return "timer-sampled";
  }
  return "unknown";
}

constexpr std::string_view to_string(counter_owner owner) {
  return owner == counter_owner::client ? "client" : "device";
}

constexpr std::string_view to_string(disturbance disturbs) {
  switch (disturbs) {
    case disturbance::passive: return "passive";
    case disturbance::wakes_device: return "wakes the device";
    case disturbance::perturbs: return "perturbs";
    case disturbance::exclusive: return "exclusive";
  }
  return "unknown";
}

constexpr std::string_view to_string(quality value) {
  switch (value) {
    case quality::exact: return "exact";
    case quality::estimated: return "estimated";
    case quality::saturated: return "saturated";
    case quality::unknown: break;
  }
  return "unknown";
}

namespace detail {

// Calls `visit` with each position that the counter's terms refer to.
template <class Info, class Visit>
void for_each_input(Info& counter, Visit visit) {
  for (auto& term : counter.terms) {
    for (auto& position : term.numerators) visit(position);
    for (auto& position : term.denominators) visit(position);
  }
}

// Appends `more` to `list`, keeping its ratios pointed at their inputs.
inline void append_counters(std::vector<counter_info>& list,
                            const std::vector<counter_info>& more) {
  const auto offset = static_cast<std::uint32_t>(list.size());
  for (const counter_info& counter : more) {
    for_each_input(list.emplace_back(counter), [&](std::uint32_t& at) { at += offset; });
  }
}

}  // namespace detail
}  // namespace gputap::inline v2
