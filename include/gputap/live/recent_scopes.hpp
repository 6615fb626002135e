// What the CPU's scopes took in each recent frame.
#pragma once

#include <gputap/capture/scope_stack.hpp>
#include <gputap/live/frame_sums.hpp>

namespace gputap::inline v2::detail {

// Its id is its name. A call counts whole for the frame in which it ends, on whichever thread.
struct scope_sum : frame_sum {
  bool is_wait = false;       // For the GPU or the display. A readback is mostly that too.
  std::uint64_t self_ns = 0;  // The part of the frame for which it was innermost on its thread.
};

class recent_scopes {
 public:
  recent_scopes(const capture_info& info, const recent_frames& frames)
      : info_{info}, frames_{frames} {}

  void frame_start(const captured_frame_start& start) {
    thread_state& thread = follow(start.thread);
    pass_time(thread, start.time_ns);
    thread.latest_frame = start.frame;
    at_ = {};
  }

  void begin(const captured_scope& scope) {
    thread_state& thread = follow(scope.thread);
    pass_time(thread, scope.begin_ns);
    thread.open.push_back({scope.name, scope.site});
  }

  void end(const captured_scope& scope) {
    thread_state& thread = follow(scope.thread);
    pass_time(thread, scope.end_ns);
    thread.open.pop_back();
    if (scope.frame != 0 || scope.ending == scope_ending::unfinished) return;
    // One that ends on the very boundary is the earlier frame's.
    move_to(thread, std::max(scope.begin_ns, scope.end_ns - 1));
    scope_sum* const sum = at_.sums == nullptr ? nullptr : sums_.sum_in(*at_.sums, scope.name);
    if (sum == nullptr) return;
    sum->is_unknown |= scope.ending != scope_ending::ended;
    const std::span around = std::span{thread.open}.last(std::min(thread.open.size(), farthest));
    const auto count = [&](std::uint32_t name) {
      return std::ranges::count(around, name, &open_call::name);
    };
    if (sum->calls++ == 0) sum->depth = static_cast<std::uint16_t>(std::ssize(around) - count(0));
    if (count(scope.name) == 0)
      sum->ns += scope.end_ns - scope.begin_ns;  // Or the outer call will.
  }

  // Events were lost in that time, so the frames that it touches do not count.
  void lose(std::uint64_t from_ns, std::uint64_t to_ns) {
    const frame_stream& stream = frames_.main();
    for (std::size_t at = stream.at_time(from_ns).value_or(0);
         at < stream.size() && stream.begin_ns(at) <= to_ns; ++at) {
      sums_.lose(stream.number(at));
    }
  }

  // Call it after each step's events.
  void update(bool is_due) {
    at_ = {};
    sums_.update(frames_, is_due, [&](std::uint64_t number) { return frames_.has_time(number); });
  }

  const frame_sums<scope_sum>& sums() const noexcept { return sums_; }

  void list(std::vector<live_scope>& out) const {
    sums_.list(out, [&](std::uint32_t id, live_scope& scope) { scope.name = info_.names[id]; });
  }

 private:
  static constexpr std::size_t farthest = 256;  // How far out it looks for recursion.

  struct open_call {
    std::uint32_t name;  // 0 for a frame.
    std::uint32_t site;
  };

  struct thread_state {
    std::uint64_t now_ns = 0;
    std::uint64_t latest_frame = 0;  // Of those that it has begun.
    std::vector<open_call> open{};
  };

  // The frame that the current thread has reached.
  struct cursor {
    std::uint64_t from_ns = 0;
    std::uint64_t to_ns = 0;
    frame_sums<scope_sum>::frame* sums = nullptr;  // Null before the first.
    bool is_own = false;
  };

  thread_state& follow(std::uint32_t thread) {
    if (thread != thread_) [[unlikely]] {
      if (thread >= threads_.size()) threads_.resize(std::size_t{thread} + 1);
      thread_ = thread;
      at_ = {};
    }
    return threads_[thread];
  }

  void pass_time(thread_state& thread, std::uint64_t to_ns) {
    std::uint64_t from_ns = std::exchange(thread.now_ns, to_ns);
    if (thread.latest_frame == 0 || thread.open.empty() || thread.open.back().name == 0) return;
    const open_call innermost = thread.open.back();
    for (; from_ns < to_ns; from_ns = at_.to_ns) {
      move_to(thread, from_ns);
      scope_sum* const sum = at_.is_own ? sums_.sum_in(*at_.sums, innermost.name) : nullptr;
      if (sum == nullptr) continue;
      const scope_role role = info_.sites[innermost.site].role;
      if (sum->self_ns == 0) sum->is_wait = is_wait(role) || role == scope_role::readback;
      sum->self_ns += std::min(to_ns, at_.to_ns) - from_ns;
    }
  }

  void move_to(const thread_state& thread, std::uint64_t ns) {
    if (ns < at_.from_ns || ns >= at_.to_ns) [[unlikely]] {
      find_frame(thread, ns);
    }
  }

  // A thread is in no frame of its own before it has begun it, even if the times are the same.
  [[gnu::noinline]] void find_frame(const thread_state& thread, std::uint64_t ns) {
    const frame_stream& stream = frames_.main();
    const auto is_yet_to_begin = [&](std::size_t at) {
      return frames_.thread_of(at) == thread_ && stream.number(at) > thread.latest_frame;
    };
    const std::optional<std::size_t> found = stream.at_time(ns);
    std::size_t next = found ? *found + 1 : 0;
    while (next != 0 && is_yet_to_begin(next - 1)) --next;
    at_ = {.to_ns =
               next == stream.size() || is_yet_to_begin(next) ? UINT64_MAX : stream.begin_ns(next)};
    if (next == 0) return;
    at_.from_ns = stream.begin_ns(next - 1);
    at_.sums = &sums_.open(stream.number(next - 1));
    at_.is_own = frames_.thread_of(next - 1) == thread_;
  }

  const capture_info& info_;
  const recent_frames& frames_;
  frame_sums<scope_sum> sums_;
  std::vector<thread_state> threads_;
  std::uint32_t thread_ = UINT32_MAX;
  cursor at_;
};

}  // namespace gputap::inline v2::detail
