// Traces one frame of interest finely: its sources are polled from the frame's start until the
// batches flagged in it have finished on the GPU.
//
//   gputap::one_shot shot{gputap::amdgpu_idle_flags{}};
//   while (running) {
//     if (key_pressed) (void)shot.arm();
//     GPUTAP_FRAME();
//     GPUTAP_ONE_SHOT(shot);
//     auto fence = submit_shadows();
//     shot.flag("shadows", [fence] { return is_signaled(fence); });
//     if (auto trace = shot.take()) show(trace->cost(trace->batches[0])["amdgpu/depth-busy"]);
//   }
//
// If a profiler is running, each trace also goes into its capture.
#pragma once

#include <gputap/os/fork.hpp>
#include <gputap/record/one_shot/poll_thread.hpp>
#include <gputap/region.hpp>
#include <gputap/scope.hpp>

namespace gputap::inline v2 {

namespace detail {
// Modules that agree on this may share a `one_shot`. The size differs between C++ libraries.
inline constexpr std::uint64_t one_shot_layout =
    std::uint64_t{GPUTAP_VERSION_NUMBER} << 32 | sizeof(shot_recorder);
}  // namespace detail

// Thread-safe. Its two buffers are allocated here, so one trace can be read while the next is
// recorded. Destroying it abandons a trace under way, and never waits for the GPU.
class one_shot {
 public:
  // The sources are read by the frame's thread at its start, and then by a thread of this object's.
  explicit one_shot(any_source sources, const one_shot_options& options = {})
      : state_{std::make_shared<state>()} {
    state_->refusal = check(options);
    if (!state_->refusal) return;
    state_->schedule = options.clock.schedule;
    state_->recorder =
        std::make_unique<detail::shot_recorder>(std::move(sources), options, signals_);
    if (state_->schedule) return;
    state_->thread = std::make_unique<detail::poll_thread>(*state_->recorder);
    if (const int failure = state_->thread->failure(); failure != 0) {
      state_->refusal = detail::errno_error(failure, "start the one-shot trace's thread",
                                            "Raise the limit on threads (`ulimit -u`)");
    }
  }

  one_shot(const one_shot&) = delete;
  one_shot& operator=(const one_shot&) = delete;
  ~one_shot() {
    if (is_inherited()) {
      detail::leak(std::move(state_));
      return;
    }
    const detail::cancellation_block whole;
    const std::lock_guard lock{state_->stepping};
    state_->thread.reset();
    state_->recorder.reset();
  }

  // Asks for the next frame to be traced; if a trace is still being recorded, the first after it.
  // Fails when both buffers are held, by traces that are being recorded, not taken, or still alive.
  result<> arm() {
    if (is_inherited()) {
      return detail::make_error(std::errc::operation_not_permitted, "arm the one-shot trace",
                                "it was made before this process was forked", "Make another");
    }
    detail::shot_recorder* const recorder = usable();
    return recorder == nullptr ? state_->refusal : recorder->arm();
  }

  // Call it in the traced frame, just after submitting a batch; at any other time it costs a load
  // and a branch. `signaled()` asks the batch's fence. It is kept until the trace is finished, is
  // called and destroyed on the polling thread, and must neither block nor throw. A fence that only
  // this thread can ask, such as a GLsync, is refused: see `problems()`. To find those, one that
  // stays pending is also asked in this thread's `take` and GPUTAP_ONE_SHOT.
  template <class Signaled>
  void flag(std::string_view name, Signaled&& signaled) {
    static_assert(detail::holds<std::is_assignable_v<std::function<bool()>&, Signaled>>,
                  "gputap: `flag` takes a function that asks a fence, from another thread. That "
                  "thread has no GL context, so use an EGL sync in place of a GLsync");
    detail_flag(name, std::forward<Signaled>(signaled), detail::fence_kind::apps_batch);
  }

  // The oldest finished trace. Never waits. It holds its buffer until it and its copies are gone.
  std::optional<one_shot_trace> take() {
    ask_own_fences();
    return detail_take();
  }

  // The counters that could not be enabled, or read in the traces so far, and why. Then the fence,
  // if any, that the latest trace refused or timed out on.
  std::vector<error> problems() const {
    const detail::shot_recorder* const recorder = usable();
    return recorder == nullptr ? std::vector<error>{} : recorder->problems();
  }

  // gputap's own: whether a trace has begun and is not finished, and whether its frame is open.
  bool detail_is_recording() const {
    const detail::shot_recorder* const recorder = usable();
    return recorder != nullptr && recorder->is_recording();
  }
  bool detail_takes_flags() const noexcept { return signals_.takes_flags; }

  // gputap's own: `take`, which asks no fence.
  std::optional<one_shot_trace> detail_take() {
    detail::shot_recorder* const recorder = usable();
    return recorder == nullptr ? std::nullopt : recorder->take();
  }

  // gputap's own: `flag`, for any kind of fence.
  template <class Signaled>
  void detail_flag(std::string_view name, Signaled&& signaled, detail::fence_kind kind) {
    if (!signals_.takes_flags.load(std::memory_order_relaxed)) [[likely]] {
      return;
    }
    if (detail::shot_recorder* const recorder = usable())
      recorder->flag(name, std::forward<Signaled>(signaled), kind);
  }

  // What GPUTAP_ONE_SHOT declares. Unarmed, it costs a load and a branch.
  class frame_scope {
   public:
    [[nodiscard]] explicit frame_scope(one_shot& shot) : frame_scope{shot, /*asks_fences=*/true} {}
    // gputap's own. A frame may begin inside a driver, where the app's fences cannot be asked.
    frame_scope(one_shot& shot, bool asks_fences) : shot_{shot}, asks_fences_{asks_fences} {
      if (shot.signals_.wants_frames.load(std::memory_order_relaxed)) [[unlikely]] {
        if (asks_fences_) shot.ask_own_fences();
        sequence_ = shot.begin_frame();
      }
    }
    frame_scope(const frame_scope&) = delete;
    frame_scope& operator=(const frame_scope&) = delete;
    ~frame_scope() {
      if (sequence_ != 0) [[unlikely]] {
        if (asks_fences_) shot_.ask_own_fences();
        shot_.end_frame(sequence_);
      }
    }

   private:
    one_shot& shot_;
    bool asks_fences_;
    std::uint64_t sequence_ = 0;
  };

 private:
  // A virtual clock's task may outlive the one_shot.
  struct state {
    int pid = ::getpid();
    result<> refusal;
    std::function<void(virtual_clock::task)> schedule;
    std::mutex stepping;
    std::unique_ptr<detail::shot_recorder> recorder;
    std::unique_ptr<detail::poll_thread> thread;
  };

  static result<> check(const one_shot_options& options) {
    using namespace std::chrono_literals;
    const auto refuse = [](const char* cause, const char* remedy) {
      return detail::make_error(std::errc::invalid_argument, "arm the one-shot trace", cause,
                                remedy);
    };
    if (options.period < 0ns || options.period > 1s) {
      return refuse("`period` is out of range", "Choose from 0 to a second");
    }
    if (options.timeout <= 0ns || options.timeout > 1h) {
      return refuse("`timeout` is out of range", "Choose from 1 ns to an hour");
    }
    if (options.buffer_bytes > std::size_t{1} << 30 || options.max_batches > 65'536) {
      return refuse("`buffer_bytes` or `max_batches` is too large",
                    "Choose at most 1 GiB and 65536");
    }
    return {};
  }

  bool is_inherited() const noexcept { return state_->pid != ::getpid(); }

  detail::shot_recorder* usable() const noexcept {
    return state_->refusal && !is_inherited() ? state_->recorder.get() : nullptr;
  }

  [[gnu::cold]] void ask_own_fences() {
    if (detail::shot_recorder* const recorder = usable()) recorder->ask_own_fences();
  }

  [[gnu::cold]] std::uint64_t begin_frame() {
    detail::shot_recorder* const recorder = usable();
    if (recorder == nullptr) return 0;
    const std::optional<std::uint64_t> sequence = recorder->begin_frame(current_frame().number);
    if (!sequence) return 0;
    if (state_->thread) {
      state_->thread->trace_began();
    } else {
      state_->schedule([weak = std::weak_ptr{state_}, first_ns = recorder->first_due()](
                           std::uint64_t now_ns) -> std::optional<std::uint64_t> {
        const std::shared_ptr<state> held = weak.lock();
        if (held == nullptr) return std::nullopt;
        const std::lock_guard lock{held->stepping};
        if (!held->recorder) return std::nullopt;
        return now_ns < first_ns ? first_ns : held->recorder->step();
      });
    }
    return *sequence;
  }

  [[gnu::cold]] void end_frame(std::uint64_t sequence) {
    if (detail::shot_recorder* const recorder = usable()) recorder->end_frame(sequence);
  }

  detail::shot_recorder::signals signals_;
  std::shared_ptr<state> state_;
};

}  // namespace gputap::inline v2

// Marks the rest of the block as a frame that may be traced. Put it after GPUTAP_FRAME.
#ifdef GPUTAP_DISABLE
#define GPUTAP_ONE_SHOT(shot) GPUTAP_DETAIL_MENTION(shot)
#else
#define GPUTAP_DETAIL_ONE_SHOT(n, shot) const ::gputap::one_shot::frame_scope gputap_shot_##n(shot)
#define GPUTAP_ONE_SHOT(shot) GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_ONE_SHOT, shot)
#endif
