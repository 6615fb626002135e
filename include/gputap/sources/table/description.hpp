// How a source describes itself to the table of sources.
//
// A description is a struct in the source's folder, with four static members:
//
//   constexpr source_traits traits
//   std::optional<source_listing> list(kernel)    For `discover`. Empty leaves the source out.
//   void claim(counter_request& request)          For `select_anywhere`. Enables what it can.
//   void add_defaults(all, default_set, kernel, task_options)   Adds its part of that set.
//
// The functions are templates, so a file compiles only those that it calls.
#pragma once

#include <gputap/core/any_source.hpp>
#include <gputap/sources/fdinfo/scanner.hpp>
#include <gputap/sources/perf/event_set.hpp>

namespace gputap::inline v2 {

// Members are only ever appended.
struct source_listing {
  std::string name{};                    // Its class: "perf_pmu".
  std::vector<counter_info> counters{};  // What it offers. It may still be refused.
  std::vector<error> problems{};         // Why it, or a part of it, cannot be had, and the fix.
};

// Which task to count, for the counters that can tell one client from another. Members are only
// ever appended.
struct task_options {
  fdinfo_options fdinfo{};
  perf_options perf{};
};

namespace detail {

// The counters that are enabled when the user names none.
enum class default_set : std::uint8_t {
  device,    // Passive and device-wide.
  task,      // One task's use of the GPUs.
  one_shot,  // Worth polling only during a one-shot trace, beside those of `device`.
};

// What one read costs. Defaults are read cheapest first, so a slow source does not delay a fast
// one.
enum class read_cost : std::uint8_t {
  low,     // A system call or two.
  medium,  // A system call for each of many files.
  high,    // It may take milliseconds.
};

// When a source is offered the wanted names. Those of one turn go in the table's order.
enum class claim_turn : std::uint8_t {
  listed,       // It takes the names that it lists.
  prefix,       // It takes unclaimed names with its prefix, listed or not.
  syntax,       // It also takes any unclaimed name that it can parse.
  remote,       // It takes what no source of this process has.
  last_resort,  // It is system-wide and privileged, so it takes only what nothing else has.
};

struct source_traits {
  std::string_view name{};  // Its class, as `gputap list` shows it.
  read_cost cost = read_cost::low;
  claim_turn turn = claim_turn::listed;
  bool is_in_snapshots = false;       // A replay of `gputap snapshot` answers as the machine did.
  std::string_view non_drm_driver{};  // The driver of its devices, if DRM may not list them.
  // The kind of engine that an input of its `gpu.busy` counts, as fdinfo names it. Empty if none.
  std::string_view (*engine_of)(const counter_info& input) = nullptr;
};

template <class... Descriptions>
struct source_table {
  template <class... More>
  using with = source_table<Descriptions..., More...>;

  template <class Visit>
  static void for_each(Visit visit) {
    (visit(Descriptions{}), ...);
  }

  template <class Visit>
  static void for_each_by_cost(Visit visit) {
    for (const read_cost cost : {read_cost::low, read_cost::medium, read_cost::high}) {
      for_each([&](auto description) {
        if (description.traits.cost == cost) visit(description);
      });
    }
  }

  template <kernel_policy Kernel>
  static void add_defaults(any_source& all, default_set set, const Kernel& kernel,
                           const task_options& task = {}) {
    for_each_by_cost([&](auto description) { description.add_defaults(all, set, kernel, task); });
  }
};

// Enables the source's defaults for a moment, since only that shows what it will refuse.
template <class Source>
source_listing list_and_try(Source source) {
  source_listing listing{.counters = source.counters()};
  listing.problems = select(std::move(source)).problems();
  return listing;
}

inline source_listing no_device_for(std::string_view source, std::string_view driver) {
  return {
      .problems = {make_error(std::errc::no_such_device, concat("find a GPU for ", source),
                              concat("none has the ", driver, " driver"), "Use another source")}};
}

// The counters that a reducer would make of these events, without enabling the stream.
template <class Reducer>
std::vector<counter_info> reduced_counters(Reducer reducer, std::span<const counter_info> events,
                                           std::span<const event_type> types) {
  result<std::vector<counter_info>> bound = reducer.bind(events, types);
  if (!bound) return {};
  for (counter_info& counter : *bound) counter.simulated = events[0].simulated;
  return *std::move(bound);
}

}  // namespace detail
}  // namespace gputap::inline v2
