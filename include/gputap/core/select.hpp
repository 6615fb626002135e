// From a raw source of any kind to a counter source.
#pragma once

#include <gputap/core/dump_adapter.hpp>
#include <gputap/core/reduce.hpp>
#include <gputap/core/tally.hpp>

namespace gputap::inline v2 {
namespace detail {

template <pmu_event_source Source>
class pmu_adapter : public enabled_source<Source> {
 public:
  pmu_adapter(Source source, const selection& wanted) : enabled_source<Source>{std::move(source)} {
    this->tally_ = tally{this->enable(wanted)};
  }

  // A source that reads plain totals in one system call may offer `detail_lone_group()`. While all
  // its readings are exact, this fast path skips the tally, which costs a tenth as much as the
  // call.
  [[gnu::always_inline]] std::uint64_t snapshot(std::span<sample> out,
                                                std::span<const sample> since) {
    if constexpr (requires { this->source_.detail_lone_group(); }) {
      if (auto* const group = this->source_.detail_lone_group()) [[likely]] {
        const long got = group->fetch();
        const std::uint64_t time_ns = this->now_ns();
        if (group->try_fast_path(got, out, time_ns, this->tally_.next_sequence())) [[likely]] {
          this->tally_.advance_sequence();
        } else {
          publish(group->deliver(got, this->tally_.readings()), time_ns, out, since);
        }
        return time_ns;
      }
    }
    return read_and_publish(out, since);
  }

 private:
  std::uint64_t read_and_publish(std::span<sample> out, std::span<const sample> since) {
    const result<> read =
        this->is_enabled() ? this->source_.read(this->tally_.readings()) : result<>{};
    const std::uint64_t time_ns = this->now_ns();
    publish(read, time_ns, out, since);
    if constexpr (requires { this->source_.detail_date(out); }) {
      return this->source_.detail_date(out).value_or(time_ns);
    } else {
      return time_ns;
    }
  }

  void publish(const result<>& read, std::uint64_t time_ns, std::span<sample> out,
               std::span<const sample> since) {
    if (!read) this->tally_.note(read.error());  // The readings that it filled in are still used.
    this->tally_.publish(time_ns, out, since);
  }
};

}  // namespace detail

// Enables the wanted counters of a raw source, for as long as the returned counter source lives. It
// never fails: what could not be enabled stays unknown, and `problems()` says why. Enabling may
// block and allocates, so do it once, not for each region. The result is move-only and for one
// thread at a time; a snapshot is a read, dump or drain of the source.
template <class Source>
auto select(Source source, const selection& wanted = {}) {
  if constexpr (pmu_event_source<Source>) {
    return detail::pmu_adapter<Source>{std::move(source), wanted};
  } else if constexpr (perfcnt_dump_source<Source>) {
    return detail::dump_adapter<Source>{std::move(source), wanted};
  } else if constexpr (tracepoint_stream_source<Source>) {
    if constexpr (requires { Source::detail_default_reducer(wanted); }) {
      return gputap::reduce(std::move(source), Source::detail_default_reducer(wanted));
    } else {
      return gputap::reduce(std::move(source), event_count{wanted});
    }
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
using counter_source_for = decltype(take_as_counter_source(std::declval<Source&>()));

}  // namespace detail
}  // namespace gputap::inline v2
