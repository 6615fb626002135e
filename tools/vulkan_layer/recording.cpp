#include "recording.hpp"

#include <gputap/environment.hpp>

#include <cstdio>

namespace gputap::vulkan_layer {
namespace {

struct recording {
  int pid = ::getpid();
  std::mutex mutex;
  std::optional<environment_profiler> hold;
  one_shot* shot = nullptr;
  std::optional<one_shot::frame_scope> frame;
  std::uint64_t frame_number = 0;
  std::atomic<bool> wants_frames{false};
};

// Never destroyed, since other threads may present while the process exits.
recording& the_recording() {
  static auto* const only = new recording;
  return *only;
}

// A trace of the last frame needs a moment more to see its batches finish.
void finish_at_exit() {
  recording& mine = the_recording();
  if (mine.pid != ::getpid()) return;
  const std::lock_guard lock{mine.mutex};
  mine.frame.reset();
  for (int ms = 0; mine.shot != nullptr && ms < 100 && !mine.shot->take(); ++ms) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  mine.shot = nullptr;
  mine.hold.reset();
}

}  // namespace

void start_recording() noexcept {
  static std::once_flag once;
  std::call_once(once, [] {
    result<environment_profiler> started = environment_profiler::start();
    if (!started) {
      std::fprintf(stderr, "gputap: %s\n", started.error().message().c_str());
      return;
    }
    recording& mine = the_recording();
    const std::lock_guard lock{mine.mutex};
    mine.hold.emplace(*std::move(started));
    mine.wants_frames = true;
    std::atexit(finish_at_exit);
  });
}

void frame_began() noexcept {
  recording& mine = the_recording();
  if (!mine.wants_frames.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock{mine.mutex};
  // An app's own frame may hold several presents.
  const std::uint64_t number = current_frame().number;
  if (std::exchange(mine.frame_number, number) == number) return;
  mine.frame.reset();
  mine.shot = mine.hold ? mine.hold->one_shot_for_frame() : nullptr;
  mine.wants_frames = mine.shot != nullptr;
  if (mine.shot != nullptr) mine.frame.emplace(*mine.shot);
}

bool wants_batches() noexcept {
  return the_recording().wants_frames.load(std::memory_order_relaxed);
}

void flag_batch(std::function<bool()> has_finished) {
  recording& mine = the_recording();
  const std::lock_guard lock{mine.mutex};
  if (mine.shot != nullptr) mine.shot->flag("submit", std::move(has_finished));
}

}  // namespace gputap::vulkan_layer
