// Regions: what the counters did while a piece of code ran. Needs no thread and no dependency.
//
//   auto sources = gputap::select(gputap::perf_pmu{}, {"page-faults", "gpu.busy"});
//   gputap::measurement cost;
//   {
//     gputap::region region{sources, cost};
//     draw();
//     wait_for_gpu();
//   }
//   if (auto busy = cost["gpu.busy"]) show(*busy);
#pragma once

#include <gputap/core/any_source.hpp>
#include <gputap/core/compose.hpp>
#include <gputap/core/measurement.hpp>
#include <gputap/core/share.hpp>

#include <chrono>
#include <functional>

namespace gputap::inline v2 {
namespace detail {

// What ending a region needs of its source, without the source's type.
struct region_source {
  void* source = nullptr;
  void (*end)(void* source, measurement& cost) = nullptr;
  std::uint64_t (*now_ns)(void* source) = nullptr;
};

}  // namespace detail

// A region whose GPU work is still running. It may move between threads, if its source is shared.
// The source must outlive it. Destroying it abandons the measurement and never waits. One thread at
// a time may use it.
class [[nodiscard]] pending_region {
 public:
  enum class status : std::uint8_t { waiting, finished, timed_out };

  pending_region(pending_region&&) noexcept = default;
  pending_region& operator=(pending_region&&) noexcept = default;
  ~pending_region() = default;

  // Never waits for the GPU. The first call to find the fence signalled reads the source, so the
  // window ends then: poll promptly, since device-wide counters include whatever ran meanwhile.
  status poll() {
    if (state_ == nullptr || state_->progress != status::waiting) {
      return state_ == nullptr ? status::timed_out : state_->progress;
    }
    if (state_->signaled()) {
      state_->source.end(state_->source.source, cost_);
      state_->progress = status::finished;
    } else if (state_->source.now_ns(state_->source.source) >= state_->deadline_ns) {
      state_->progress = status::timed_out;
    }
    return state_->progress;
  }

  // Unknown throughout, unless `poll` has returned `finished`.
  const measurement& cost() const noexcept { return cost_; }

 private:
  friend class region;

  struct state {
    detail::region_source source;
    std::function<bool()> signaled;
    std::uint64_t deadline_ns = 0;
    status progress = status::waiting;
  };

  pending_region() = default;

  std::unique_ptr<state> state_;
  measurement cost_;
};

// Reads its source when it is made and when it ends, on the calling thread; either may block.
// Regions may nest and overlap, each with its own measurement. Between threads, `share` the source.
// It costs those two reads. The source and the measurement must outlive it, and stay where they
// are.
class region {
 public:
  template <class Source>
  [[nodiscard, gnu::always_inline]] region(Source& source, measurement& cost) : cost_{&cost} {
    using plain = std::remove_const_t<Source>;
    if constexpr (counter_source<Source>) {
      source_ = {const_cast<plain*>(&source),
                 [](void* erased, measurement& ended) { ended.end(*static_cast<Source*>(erased)); },
                 [](void* erased) { return static_cast<Source*>(erased)->now_ns(); }};
      cost.begin(source);
    } else if constexpr (counter_source<plain> || detail::raw_source<plain>) {
      static_assert(detail::holds<counter_source<Source>>,
                    "gputap: a region needs a non-const counter source: pass a raw source "
                    "through gputap::select, gputap::compose or gputap::share");
    } else {
      detail::explain_source<plain>();
    }
  }

  region(const region&) = delete;
  region& operator=(const region&) = delete;
  [[gnu::always_inline]] ~region() { end(); }

  // Ends the region before its scope does. Further calls do nothing.
  [[gnu::always_inline]] void end() {
    if (cost_ != nullptr) source_.end(source_.source, *std::exchange(cost_, nullptr));
  }

  // Ends the region later, when `signaled()` is true: that asks a fence, and must not block. The
  // result arrives in the handle; this region's own measurement stays unknown and can be reused. A
  // region that has already ended gives a handle that has timed out. It allocates, and copies the
  // measurement.
  pending_region end_on(std::function<bool()> signaled,
                        std::chrono::nanoseconds timeout = std::chrono::seconds{1}) {
    pending_region pending;
    if (cost_ == nullptr || !signaled) return pending;
    const auto timeout_ns = static_cast<std::uint64_t>(std::max<std::int64_t>(timeout.count(), 0));
    pending.state_ = std::make_unique<pending_region::state>(pending_region::state{
        source_, std::move(signaled), source_.now_ns(source_.source) + timeout_ns});
    pending.cost_ = *std::exchange(cost_, nullptr);
    return pending;
  }

 private:
  detail::region_source source_;
  measurement* cost_;
};

}  // namespace gputap::inline v2
