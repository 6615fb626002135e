// One source for many readers.
#pragma once

#include <gputap/core/any_source.hpp>

#include <atomic>
#include <mutex>

namespace gputap::inline v2 {

// A copyable, thread-safe counter source. All copies read one accumulator under one lock, so no
// reader takes counts from another. The counters stay enabled until the last copy is destroyed. A
// call may wait for another thread's read.
class shared_source {
 public:
  const std::shared_ptr<const counter_layout>& layout() const noexcept {
    return state_->source.layout();
  }
  std::uint64_t now_ns() const {
    const std::lock_guard lock{state_->mutex};
    return state_->source.now_ns();
  }
  // Requests that wait together share one read, which matters where each is a dump. That read
  // begins after all of them were made, so none gets stale values.
  std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) const {
    state& shared = *state_;
    const std::uint64_t begun_before = shared.begun;
    const std::lock_guard lock{shared.mutex};

    // A peak is since the caller's own snapshot, so it cannot be shared.
    const bool wants_peaks = !since.empty() && shared.has_gauges;
    if (shared.finished <= begun_before || wants_peaks) {
      const std::uint64_t number = ++shared.begun;
      shared.latest_ns = shared.source.snapshot(shared.latest, since);
      shared.finished = number;
    }
    std::ranges::copy(shared.latest, out.begin());
    return shared.latest_ns;
  }
  std::vector<error> problems() const {
    const std::lock_guard lock{state_->mutex};
    return state_->source.problems();
  }

  // gputap's own: see detail::observe.
  bool observe(const std::weak_ptr<detail::device_observer>& observer) const {
    const std::lock_guard lock{state_->mutex};
    return state_->source.observe(observer);
  }

 private:
  template <class Source>
  friend shared_source share(Source source);

  explicit shared_source(any_source source) : state_{std::make_shared<state>()} {
    state_->source = std::move(source);
    state_->latest.resize(layout()->counters.size());
    state_->has_gauges =
        std::ranges::count(layout()->counters, counter_kind::gauge, &counter_info::kind) != 0;
  }

  struct state {
    std::mutex mutex;
    any_source source;
    bool has_gauges = false;
    std::atomic<std::uint64_t> begun{0};  // Reads are numbered from 1.
    std::uint64_t finished = 0;
    std::vector<sample> latest;
    std::uint64_t latest_ns = 0;
  };
  std::shared_ptr<state> state_;
};

static_assert(counter_source<shared_source>);

// A raw source gets its default counters. Each read then also costs a lock, a virtual call and a
// copy of its samples.
template <class Source>
shared_source share(Source source) {
  return shared_source{any_source{detail::take_as_counter_source(source)}};
}

}  // namespace gputap::inline v2
