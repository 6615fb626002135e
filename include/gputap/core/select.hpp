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

  // Inlined down to the system call: each return after one is mispredicted.
  [[gnu::always_inline]] std::uint64_t snapshot(std::span<sample> out,
                                                std::span<const sample> since) {
    if (this->is_enabled()) {
      const result<> read = this->source_.read(this->tally_.readings());
      if (!read) [[unlikely]]
        this->tally_.note(read.error());  // What it did fill in still stands.
    }
    const std::uint64_t time_ns = this->now_ns();
    this->tally_.publish(time_ns, out, since);
    return time_ns;
  }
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
    return gputap::reduce(std::move(source), event_count{wanted});
  } else {
    if constexpr (counter_source<Source>) {
      static_assert(detail::holds<!counter_source<Source>>,
                    "gputap: this source's counters are already selected");
    } else {
      detail::explain_source<Source>();
    }
    return detail::pmu_adapter<detail::no_counters>{{}, wanted};
  }
}

namespace detail {

// Moves out a counter source as it is, or a raw source with its default counters.
template <class Source>
auto take_as_counter_source(Source& source) {
  if constexpr (counter_source<Source>) {
    return std::move(source);
  } else if constexpr (raw_source<Source>) {
    return gputap::select(std::move(source));
  } else {
    explain_source<Source>();
    return gputap::select(no_counters{});
  }
}

template <class Source>
auto as_counter_source(Source source) {
  return take_as_counter_source(source);
}

template <class Source>
using counter_source_for = decltype(take_as_counter_source(std::declval<Source&>()));

}  // namespace detail
}  // namespace gputap::inline v1
