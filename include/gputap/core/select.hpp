// From a raw source of any kind to a counter source.
#pragma once

#include <gputap/core/dump_adapter.hpp>
#include <gputap/core/reduce.hpp>
#include <gputap/core/tally.hpp>

namespace gputap::inline v1 {
namespace detail {

template <pmu_event_source Source>
class pmu_adapter : public enabled_source<Source> {
 public:
  pmu_adapter(Source source, const selection& wanted) : enabled_source<Source>{std::move(source)} {
    this->tally_ = tally{this->enable(wanted)};
  }

  std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) {
    if (this->is_enabled()) {
      const result<> read = this->source_.read(this->tally_.readings());
      if (!read) this->tally_.note(read.error());  // What it did fill in still stands.
    }
    const std::uint64_t time_ns = this->now_ns();
    this->tally_.publish(time_ns, out, since);
    return time_ns;
  }
};

struct no_counters {
  static std::vector<counter_info> counters() { return {}; }
  static result<lease> enable(const selection& /*wanted*/) { return lease{}; }
  static result<> read(std::span<reading> /*out*/) { return {}; }
};

}  // namespace detail

// Enables the wanted counters of a raw source, for as long as the returned counter source lives.
// It never fails: what could not be enabled stays unknown, and `problems()` says why.
template <class Source>
auto select(Source source, const selection& wanted = {}) {
  if constexpr (pmu_event_source<Source>) {
    return detail::pmu_adapter<Source>{std::move(source), wanted};
  } else if constexpr (perfcnt_dump_source<Source>) {
    return detail::dump_adapter<Source>{std::move(source), wanted};
  } else if constexpr (tracepoint_stream_source<Source>) {
    return reduce(std::move(source), event_count{wanted});
  } else {
    if constexpr (counter_source<Source>) {
      static_assert(!counter_source<Source>, "gputap: this source's counters are already selected");
    } else {
      detail::explain_raw_source<Source>();
    }
    return detail::pmu_adapter<detail::no_counters>{{}, wanted};  // Keeps it to that one error.
  }
}

namespace detail {

// A counter source as it is; a raw source with its default counters.
template <class Source>
auto as_counter_source(Source source) {
  if constexpr (counter_source<Source>) {
    return source;
  } else {
    return gputap::select(std::move(source));
  }
}

template <class Source>
using counter_source_for = decltype(as_counter_source(std::declval<Source>()));

}  // namespace detail
}  // namespace gputap::inline v1
