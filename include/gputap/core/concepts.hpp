// The three ways in which a raw source delivers numbers, and the one form that adapters give them.
//
// Raw sources are move-only and single-threaded, because dumps and drains destroy what they read.
// One may also have `std::uint64_t now_ns()`, if its time is not CLOCK_MONOTONIC.
#pragma once

#include <gputap/core/counter.hpp>
#include <gputap/core/result.hpp>
#include <gputap/core/selection.hpp>
#include <gputap/core/trace_record.hpp>

#include <concepts>
#include <memory>
#include <span>

namespace gputap::inline v2 {

// What a counter source delivers. It never changes. Members are only ever appended.
struct counter_layout {
  std::vector<counter_info> counters{};  // In snapshot order.
  std::vector<error> skipped{};          // What was asked for and could not be enabled.
  std::uint64_t longest_period_ns = 0;   // Counts may be lost between snapshots further apart.
};

namespace detail {

struct sink_archetype {
  void record(const trace_record&);
  void gap(const trace_gap&);
};

template <class S>
concept has_counters = requires(S& source) {
  { source.counters() } -> std::convertible_to<std::vector<counter_info>>;
};
template <class S>
concept has_enable = requires(S& source, const selection& wanted) {
  { source.enable(wanted) } -> std::convertible_to<result<lease>>;
};
template <class S>
concept has_read = requires(S& source, std::span<reading> out) {
  { source.read(out) } -> std::same_as<result<>>;
};
template <class S>
concept has_dump = requires(S& source, std::span<std::uint32_t> out) {
  { source.dump(out) } -> std::same_as<result<>>;
};
template <class S>
concept has_drain = requires(S& source, sink_archetype& sink) {
  { source.drain(sink) } -> std::same_as<result<>>;
};
template <class S>
concept delivers = has_read<S> || has_dump<S> || has_drain<S>;
template <class S>
concept has_clock = requires(S& source) {
  { source.now_ns() } -> std::same_as<std::uint64_t>;
};

template <class S>
concept has_layout = requires(S& source) {
  { source.layout() } -> std::same_as<const std::shared_ptr<const counter_layout>&>;
};
template <class S>
concept has_snapshot = requires(S& source, std::span<sample> out, std::span<const sample> since) {
  { source.snapshot(out, since) } -> std::same_as<std::uint64_t>;
};
template <class S>
concept has_problems = requires(S& source) {
  { source.problems() } -> std::same_as<std::vector<error>>;
};

// `counters()` lists what could be enabled, and disturbs nothing. `enable(selection)` may fail only
// when nothing at all could be enabled.
template <class S>
concept discoverable = std::move_constructible<S> && has_counters<S> && has_enable<S>;

}  // namespace detail

// `read(span)` gives the running total or the level of each enabled counter, now.
template <class S>
concept pmu_event_source = detail::discoverable<S> && detail::has_read<S>;

// `dump(span)` gives the counts since the previous dump: one word for each enabled counter, unless
// the source has a `dump_format()`. A word of all ones has saturated; a failed dump is a gap.
template <class S>
concept perfcnt_dump_source = detail::discoverable<S> && detail::has_dump<S>;

// `drain(sink)` calls `sink.record(trace_record)` and `sink.gap(trace_gap)` in time order, for all
// that happened since the previous drain. Each counter is one kind of event. A stream whose records
// have fields also has `event_types()`, in the order of the enabled counters.
template <class S>
concept tracepoint_stream_source = detail::discoverable<S> && detail::has_drain<S>;

// What regions and the profiler read.
//
// `snapshot(out, since)` fills one sample for each counter of `layout()`, returns the time, and may
// block. `since` is empty, or an earlier snapshot from which peaks are wanted. A source that fails
// gives unknown samples, and `problems()` then lists why, after `layout()->skipped`. It is for one
// thread at a time, unless it says otherwise.
template <class S>
concept counter_source =
    std::move_constructible<S> && detail::has_clock<S> && detail::has_layout<S> &&
    detail::has_snapshot<S> && detail::has_problems<S>;

namespace detail {

template <class S>
concept raw_source = pmu_event_source<S> || perfcnt_dump_source<S> || tracepoint_stream_source<S>;

// Stands in for a type that is not a source, so that its explanation is the only error.
struct no_counters {
  static std::vector<counter_info> counters() { return {}; }
  static result<lease> enable(const selection& /*wanted*/) { return lease{}; }
  static result<> read(std::span<reading> /*out*/) { return {}; }
  static result<> drain(auto& /*sink*/) { return {}; }
};

// A plain value: asserting a concept itself makes the compiler print how it failed, at length.
template <bool Holds>
inline constexpr bool holds = Holds;

// Says in a line what a type lacks, where a failed constraint would print pages.
template <class S>
constexpr void explain_source() {
  static_assert(holds<std::move_constructible<S>>, "gputap: a source must be movable");
  if constexpr (has_layout<S> || has_snapshot<S>) {
    static_assert(holds<has_layout<S>>,
                  "gputap: a counter source needs "
                  "`const std::shared_ptr<const gputap::counter_layout>& layout()`");
    static_assert(holds<has_snapshot<S>>,
                  "gputap: a counter source needs `std::uint64_t snapshot("
                  "std::span<gputap::sample>, std::span<const gputap::sample>)`");
    static_assert(holds<has_clock<S>>, "gputap: a counter source needs `std::uint64_t now_ns()`");
    static_assert(holds<has_problems<S>>,
                  "gputap: a counter source needs `std::vector<gputap::error> problems()`");
  } else {
    static_assert(holds<has_counters<S>>,
                  "gputap: a source needs `std::vector<gputap::counter_info> counters()`");
    static_assert(holds<has_enable<S>>,
                  "gputap: a source needs "
                  "`gputap::result<gputap::lease> enable(const gputap::selection&)`");
    static_assert(holds<delivers<S>>,
                  "gputap: a source needs one of `read(std::span<gputap::reading>)`, "
                  "`dump(std::span<std::uint32_t>)` and `drain(auto& sink)`, "
                  "returning `gputap::result<>`");
  }
}

}  // namespace detail
}  // namespace gputap::inline v2
