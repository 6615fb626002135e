// Follows whichever profiler runs in the process. The profiler's thread makes the figures, with
// this module's code, and puts them on a board for any other thread to read.
#pragma once

#include <gputap/hosted/holds.hpp>
#include <gputap/live/board.hpp>
#include <gputap/live/session_analysis.hpp>
#include <gputap/os/fork.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include <unistd.h>

namespace gputap::inline v2::detail {

inline constexpr std::size_t default_live_frames = 512;

// Thread-safe. `Figures` is or derives from `live_figures`. If it has `detail_derive()`, that is
// called once those are filled in.
template <class Figures>
class live_tap : chunk_tap {
 public:
  struct closer {
    // In a forked child the profiler's thread may have left it half changed.
    void operator()(live_tap* tap) const noexcept {
      tap->pid_ == ::getpid() ? delete tap : leak(tap);
    }
  };
  using owner = std::unique_ptr<live_tap, closer>;

  GPUTAP_DETAIL_LOCAL static result<owner> start(std::size_t frames) noexcept {
    return catching(operation, [&]() -> result<owner> {
      if (frames < 16 || frames > 4096) {
        return make_error(std::errc::invalid_argument, operation,
                          "`frames` is " + std::to_string(frames), "Choose from 16 to 4096");
      }
      // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `catching` handles it.
      owner tap{new live_tap{frames}};
      const auto& hosted = find_or_become_owner<hosted_table>();
      const result<> held = receive_error([&](const error_receiver* receiver) {
        tap->has_hold_ =
            hosted.size > offsetof(hosted_table, acquire_always) && hosted.acquire_always(receiver);
      });
      if (!held) return held.error();
      if (!tap->has_hold_ || !tap->follow_profiler()) {
        return make_error(
            std::errc::device_or_resource_busy, operation,
            "16 monitors are running already, or the profiler is of another release",
            "Share one monitor between threads, and build all modules with one release");
      }
      return tap;
    });
  }

  live_tap(const live_tap&) = delete;
  live_tap& operator=(const live_tap&) = delete;
  GPUTAP_DETAIL_LOCAL ~live_tap() {
    if (recorder_table* const recorder = attached_) recorder->detach_tap(recorder, this);
    if (has_hold_) release_hold();
  }

  // Never waits. Give the result to `board<Figures>::release`.
  GPUTAP_DETAIL_LOCAL const Figures* acquire() noexcept {
    follow_profiler();
    asks_.fetch_add(1, std::memory_order_relaxed);
    return board_.acquire();
  }

 private:
  static constexpr const char* operation = "give live figures";
  static constexpr std::uint64_t shortest_period_ns = 8'000'000;
  static constexpr std::uint64_t longest_period_ns = 50'000'000;

  GPUTAP_DETAIL_LOCAL explicit live_tap(std::size_t frames)
      : chunk_tap{take_chunks, 0, capture_version}, frames_{frames} {}

  // A later profiler may be another module's. The earlier one has then ended, so nothing waits.
  GPUTAP_DETAIL_LOCAL bool follow_profiler() noexcept {
    recorder_table* const running = active_recorder();
    if (running == nullptr || running == attached_ || is_moving_.exchange(true)) return true;
    if (recorder_table* const former = attached_) former->detach_tap(former, this);
    const bool is_attached =
        running->size > offsetof(recorder_table, detach_tap) && running->attach_tap(running, this);
    attached_ = is_attached ? running : nullptr;
    is_moving_ = false;
    return is_attached;
  }

  GPUTAP_DETAIL_LOCAL static std::uint64_t take_chunks(chunk_tap* tap, const char* chunks,
                                                       std::size_t size) noexcept {
    live_tap& self = *static_cast<live_tap*>(tap);
    const result<> taken = catching(operation, [&] { return self.take_step({chunks, size}); });
    if (!taken) {
      // Old figures would pass for current ones.
      self.analysis_.reset();
      ran_without_throwing([&] { self.board_.write([](Figures& out) { out = Figures{}; }); });
      report_problem(taken.error());
    }
    return self.next_period();
  }

  result<> take_step(std::string_view chunks) {
    if (chunks.empty()) return {};
    if (std::exchange(analyzed_session_, session) != session) analysis_.emplace(frames_);
    if (!analysis_) return {};
    if (!analysis_->take(chunks)) {
      return make_error(std::errc::value_too_large, operation,
                        "the app has more names, threads or counters than a capture can hold",
                        "See the limits of captures in the manual");
    }
    board_.write([&, &analysis = *analysis_](Figures& out) {
      analysis.describe(out);
      if constexpr (requires { out.detail_derive(); }) out.detail_derive();
    });
    return {};
  }

  // Figures are made about as often as they are asked for.
  std::uint64_t next_period() noexcept {
    const std::uint32_t asks = asks_.exchange(0, std::memory_order_relaxed);
    period_ns_ = asks == 0 ? period_ns_ + period_ns_ / 4 : (period_ns_ - period_ns_ / 32) / asks;
    return period_ns_ = std::clamp(period_ns_, shortest_period_ns, longest_period_ns);
  }

  board<Figures> board_;
  std::atomic<recorder_table*> attached_{nullptr};
  std::atomic<bool> is_moving_{false};
  std::atomic<std::uint32_t> asks_{0};  // Since the last step.
  bool has_hold_ = false;
  int pid_ = ::getpid();

  // The rest is for the profiler's thread.
  std::size_t frames_;
  std::uint64_t analyzed_session_ = 0;
  std::uint64_t period_ns_ = shortest_period_ns;
  std::optional<session_analysis> analysis_;
};

}  // namespace gputap::inline v2::detail
