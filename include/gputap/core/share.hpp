// One source for many readers.
#pragma once

#include <gputap/core/any_source.hpp>

#include <mutex>

namespace gputap::inline v1 {

// A copyable, thread-safe counter source. All copies read one accumulator under one lock, so no
// reader takes counts from another. The counters stay enabled until the last copy is destroyed.
class shared_source {
 public:
  explicit shared_source(any_source source) : state_{std::make_shared<state>()} {
    state_->source = std::move(source);
  }

  const std::shared_ptr<const counter_layout>& layout() const noexcept {
    return state_->source.layout();
  }
  std::uint64_t now_ns() const {
    const std::lock_guard lock{state_->mutex};
    return state_->source.now_ns();
  }
  std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) const {
    const std::lock_guard lock{state_->mutex};
    return state_->source.snapshot(out, since);
  }
  std::vector<error> problems() const {
    const std::lock_guard lock{state_->mutex};
    return state_->source.problems();
  }

 private:
  struct state {
    std::mutex mutex;
    any_source source;
  };
  std::shared_ptr<state> state_;
};

static_assert(counter_source<shared_source>);

// A raw source gets its default counters.
template <class Source>
shared_source share(Source source) {
  return shared_source{any_source{detail::take_as_counter_source(source)}};
}

}  // namespace gputap::inline v1
