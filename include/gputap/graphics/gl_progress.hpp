// How far the GPU has come through a context's timestamps, for drivers that must not be asked about
// a query that has not finished: they flush it and wait, even to say whether it is available.
#pragma once

#include <cstdint>
#include <vector>

namespace gputap::inline v2::detail {

// Timestamps are numbered from 1. A checkpoint is a fence behind all that have been issued, so
// there is about one for each frame.
class gl_progress {
 public:
  // Null where the context has no sync objects.
  struct sync_functions {
    void* (*make)(std::uint32_t, std::uint32_t) = nullptr;
    void (*describe)(void*, std::uint32_t, std::int32_t, std::int32_t*, std::int32_t*) = nullptr;
    void (*destroy)(void*) = nullptr;
  };

  // With no fence to tell, work is taken to have finished after this many further frames, which is
  // more than a window system lets an app queue.
  static constexpr std::uint64_t frames_without_fence = 8;

  explicit gl_progress(const sync_functions& sync) : sync_{sync} {}

  void grow(std::uint32_t slots) {
    numbers_.resize(slots);
    checkpoints_.reserve(slots);
  }

  void note_stamp(std::uint32_t slot) noexcept { numbers_[slot] = ++issued_; }
  bool has_finished(std::uint32_t slot) const noexcept { return numbers_[slot] <= finished_; }

  // It may flush the context, and never waits.
  void update(bool is_new_frame) {
    if (is_new_frame) ++frame_;
    if (issued_ != (checkpoints_.empty() ? finished_ : checkpoints_.back().last_stamp)) {
      checkpoints_.push_back(
          {issued_, frame_, sync_.make == nullptr ? nullptr : sync_.make(commands_complete, 0)});
    }
    auto next = checkpoints_.begin();
    for (; next != checkpoints_.end() && is_passed(*next); ++next) {
      finished_ = next->last_stamp;
      release(*next);
    }
    checkpoints_.erase(checkpoints_.begin(), next);
  }

  void close() const {
    for (const checkpoint& each : checkpoints_) release(each);
  }

 private:
  enum : std::uint32_t { sync_status = 0x9114, commands_complete = 0x9117, signaled = 0x9119 };

  struct checkpoint {
    std::uint64_t last_stamp;
    std::uint64_t frame;
    void* fence;
  };

  // A lost context says that its fences are signalled, and makes no more.
  bool is_passed(const checkpoint& point) const {
    if (point.fence == nullptr) return frame_ - point.frame >= frames_without_fence;
    std::int32_t status = 0;
    sync_.describe(point.fence, sync_status, 1, nullptr, &status);
    return status == signaled;
  }

  void release(const checkpoint& point) const {
    if (point.fence != nullptr) sync_.destroy(point.fence);
  }

  sync_functions sync_;
  std::vector<std::uint64_t> numbers_;  // Of each slot's latest end stamp.
  std::vector<checkpoint> checkpoints_;
  std::uint64_t issued_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t frame_ = 0;
};

}  // namespace gputap::inline v2::detail
