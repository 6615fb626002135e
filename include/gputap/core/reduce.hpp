// Makes a counter source of a stream, by folding its records in time order.
#pragma once

#include <gputap/core/tally.hpp>

#include <array>
#include <tuple>

namespace gputap::inline v2 {

namespace detail {

template <class R>
concept names_events = requires(R& reducer, std::span<const counter_info> available) {
  { reducer.events(available) } -> std::convertible_to<selection>;
};
template <class R>
concept binds_events =
    requires(R& reducer, std::span<const counter_info> enabled, std::span<const event_type> types) {
      { reducer.bind(enabled, types) } -> std::convertible_to<result<std::vector<counter_info>>>;
    };
template <class R>
concept takes_records = requires(R& reducer, const trace_record& event) { reducer.record(event); };
template <class R>
concept takes_gaps = requires(R& reducer, const trace_gap& lost) { reducer.gap(lost); };
template <class R>
concept gives_readings = requires(R& reducer, std::span<reading> out) { reducer.read(out); };

template <class R>
constexpr void explain_reducer() {
  static_assert(holds<std::move_constructible<R>>, "gputap: a reducer must be movable");
  static_assert(holds<names_events<R>>,
                "gputap: a reducer needs "
                "`gputap::selection events(std::span<const gputap::counter_info>)`");
  static_assert(holds<binds_events<R>>,
                "gputap: a reducer needs `gputap::result<std::vector<gputap::counter_info>> bind("
                "std::span<const gputap::counter_info>, std::span<const gputap::event_type>)`");
  static_assert(holds<takes_records<R>>,
                "gputap: a reducer needs `record(const gputap::trace_record&)`");
  static_assert(holds<takes_gaps<R>>, "gputap: a reducer needs `gap(const gputap::trace_gap&)`");
  static_assert(holds<gives_readings<R>>,
                "gputap: a reducer needs `read(std::span<gputap::reading>)`");
}

}  // namespace detail

// `events(available)` names the events to enable. `bind(enabled, types)` is told which were, looks
// up its fields, and returns its counters; `read` then fills one reading for each. A reducer is
// given every record, including those that other reducers asked for. It is called by whichever
// thread reads the source, one call at a time.
template <class R>
concept stream_reducer =
    std::move_constructible<R> && detail::names_events<R> && detail::binds_events<R> &&
    detail::takes_records<R> && detail::takes_gaps<R> && detail::gives_readings<R>;

// Counts the records of each chosen event. With no names, of every event that is enabled.
class event_count {
 public:
  explicit event_count(selection wanted = {}) : wanted_{std::move(wanted)} {}

  selection events(std::span<const counter_info> /*available*/) const { return wanted_; }

  std::vector<counter_info> bind(std::span<const counter_info> enabled,
                                 std::span<const event_type> /*types*/) {
    std::vector<error> reported_by_the_stream;
    const std::vector<bool> asked =
        wanted_.empty() ? std::vector<bool>(enabled.size(), true)
                        : detail::match_selection(enabled, wanted_, reported_by_the_stream);
    detail::picked_counters picked = detail::pick_counters(enabled, asked);
    types_ = std::move(picked.origins);
    counts_.assign(enabled.size(), 0);
    return std::move(picked.counters);
  }

  void record(const trace_record& event) noexcept { ++counts_[event.type]; }
  void gap(const trace_gap& /*lost*/) noexcept { gap_ = true; }

  void read(std::span<reading> out) noexcept {
    for (std::size_t i = 0; i < out.size(); ++i) {
      out[i] = counts_[types_[i]];
      out[i].gap = gap_;
    }
    gap_ = false;
  }

 private:
  selection wanted_;
  std::vector<std::size_t> types_;
  std::vector<std::uint64_t> counts_;
  bool gap_ = false;
};

namespace detail {

template <tracepoint_stream_source Source, stream_reducer... Reducers>
class stream_adapter : public enabled_source<Source> {
 public:
  explicit stream_adapter(Source source, Reducers... reducers)
      : enabled_source<Source>{std::move(source)}, reducers_{{std::move(reducers)}...} {
    const std::vector<counter_info> available = this->source_.counters();
    std::vector<std::string> names;
    each([&](auto& slot) {
      const selection events = slot.reducer.events(available);
      for (const std::string& name : events.names()) {
        if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
      }
    });
    counter_layout layout = this->enable(names);
    const std::vector<counter_info> events = std::exchange(layout.counters, {});
    if (!events.empty()) bind(events, layout);
    this->tally_ = tally{std::move(layout)};
  }

  std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) {
    if (this->is_enabled()) drain();
    const std::uint64_t time_ns = this->now_ns();
    this->tally_.publish(time_ns, out, since);
    return time_ns;
  }

  bool observe(const std::weak_ptr<device_observer>& observer) {
    bool any = false;
    each_bound([&](auto& slot) { any |= detail::observe(slot.reducer, observer); });
    return any;
  }

 private:
  template <class Reducer>
  struct reducer_slot {
    Reducer reducer;
    bool bound = false;
    std::size_t first = 0;
    std::size_t count = 0;
  };

  struct fan_out {
    stream_adapter& adapter;
    std::size_t types;

    void record(const trace_record& event) {
      if (event.type >= types) return;
      adapter.each_bound([&](auto& slot) { slot.reducer.record(event); });
    }
    void gap(const trace_gap& lost) {
      adapter.each_bound([&](auto& slot) { slot.reducer.gap(lost); });
    }
  };

  template <class Visit>
  void each(Visit visit) {
    std::apply([&](auto&... slots) { (visit(slots), ...); }, reducers_);
  }
  template <class Visit>
  void each_bound(Visit visit) {
    each([&](auto& slot) {
      if (slot.bound) visit(slot);
    });
  }

  void bind(const std::vector<counter_info>& events, counter_layout& layout) {
    std::vector<event_type> types;
    if constexpr (requires { this->source_.event_types(); }) {
      for (const event_type& type : this->source_.event_types()) types.push_back(type);
    }
    for (std::size_t i = types.size(); i < events.size(); ++i) types.push_back({events[i].name});
    each([&](auto& slot) {
      const result<std::vector<counter_info>> counters = slot.reducer.bind(events, types);
      if (!counters) return layout.skipped.push_back(counters.error());
      slot.bound = true;
      slot.first = layout.counters.size();
      slot.count = counters->size();
      append_counters(layout.counters, *counters);
    });
    for (counter_info& counter : layout.counters) counter.simulated |= events[0].simulated;
  }

  void drain() {
    fan_out sink{*this, this->lease_.counters().size()};
    if (const result<> drained = this->source_.drain(sink); !drained) {
      this->tally_.note(drained.error());
      return sink.gap({.time_ns = this->now_ns()});
    }
    each_bound([&](auto& slot) {
      slot.reducer.read(this->tally_.readings().subspan(slot.first, slot.count));
    });
  }

  std::tuple<reducer_slot<Reducers>...> reducers_;
};

}  // namespace detail

// Enables the events that the reducers need, and returns a counter source of what they work out.
// Like `select` it never fails, may block, and gives a source for one thread at a time. A snapshot
// drains the stream on the calling thread, so it costs in proportion to the records since the last.
template <class Source, class... Reducers>
auto reduce(Source stream, Reducers... reducers) {
  if constexpr (tracepoint_stream_source<Source> && (stream_reducer<Reducers> && ...)) {
    return detail::stream_adapter<Source, Reducers...>{std::move(stream), std::move(reducers)...};
  } else {
    if constexpr (detail::has_drain<Source>) {
      detail::explain_source<Source>();
    } else {
      static_assert(detail::holds<detail::has_drain<Source>>,
                    "gputap: a stream needs `gputap::result<> drain(auto& sink)`");
    }
    (detail::explain_reducer<Reducers>(), ...);
    return detail::stream_adapter<detail::no_counters>{{}};
  }
}

}  // namespace gputap::inline v2
