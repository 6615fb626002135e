// GPU time of Vulkan passes. It links no Vulkan library. docs/reference/library.md has the rules in
// full.
//
//   gputap::vulkan_timer timer{{vkGetInstanceProcAddr, instance, physical_device, device, family}};
//   while (running) {
//     GPUTAP_FRAME();
//     timer.reset_queries(queue);   // Not needed with `host_query_reset`.
//     vkBeginCommandBuffer(commands, &once);
//     { GPUTAP_VULKAN_SCOPE(timer, commands, "shadows"); draw_shadows(commands); }
//     vkEndCommandBuffer(commands);
//     submit_and_present(commands);
//   }
#pragma once

#include <gputap/graphics/vulkan_scopes.hpp>

#include <mutex>

namespace gputap::inline v2 {

// Members are only ever appended.
struct vulkan_timer_options {
  std::string queue = "Vulkan";  // Names its track. Give each queue its own.

  // How many scopes all its command buffers may hold, up to 65,536. Further ones are unknown. With
  // 0 it starts at 1,024, and grows to that bound as they need. Without `host_query_reset`, what it
  // has grown by is usable only after the next `reset_queries`.
  std::uint32_t max_scopes = 0;

  // The most views of any multiview subpass in which a scope begins or ends, up to 32. Above 1,
  // times are taken only when their command buffer is recorded again, or dropped.
  std::uint32_t max_views = 1;
};

// One queue's timestamp queries. Thread-safe, and it never waits for the GPU. A command buffer that
// holds its scopes goes to that queue, once for each time that it is recorded.
//
// Destroy it before the device, once those command buffers and the submits of `reset_queries` have
// finished, or the device is lost. That takes the last times. For scopes with counters, see
// vulkan_meter.hpp.
class vulkan_timer {
 public:
  explicit vulkan_timer(const vulkan_queue& queue, const vulkan_timer_options& options = {})
      : scopes_{queue, options.queue, detail::slot_limits{options.max_scopes}, options.max_views} {}

  // Why nothing is timed, if so. A running profiler has that among its problems too.
  result<> status() const {
    const std::lock_guard lock{mutex_};
    return scopes_.status();
  }

  // Without `host_query_reset`, call it before recording each frame, where you could call
  // vkQueueSubmit on `queue`: the first time, and now and then, it does. With that, it does
  // nothing.
  void reset_queries(VkQueue queue) {
    const bool is_measuring = __atomic_load_n(&has_had_meter_, __ATOMIC_RELAXED);
    if (detail::active_recorder() == nullptr && !is_measuring) return;
    const std::lock_guard lock{mutex_};
    scopes_.reset_queries(queue);
  }

  // For scopes that overlap, or whose names vary. The name is copied. A thread that works ahead
  // passes the frame that it works for.
  gpu_scope_id begin(VkCommandBuffer commands, std::string_view name,
                     frame_id frame = current_frame()) {
    if (detail::active_recorder() == nullptr) return {};
    const std::lock_guard lock{mutex_};
    return scopes_.begin(commands, name, frame);
  }

  // It ends in the command buffer in which it began, which is still being recorded.
  void end(gpu_scope_id scope) {
    if (!scope) return;
    const std::lock_guard lock{mutex_};
    scopes_.end(scope);
  }

  // Takes the times that are ready. Each frame's first scope does so for earlier frames, so this
  // is needed only before the profiler stops.
  void collect() {
    const std::lock_guard lock{mutex_};
    scopes_.collect(/*everything=*/true);
  }

  // Gives back the queries of a command buffer that is not pending, and that you free, or discard
  // without submitting it. One that has run and is then recorded again needs no such call.
  void drop(VkCommandBuffer commands) {
    const std::lock_guard lock{mutex_};
    scopes_.drop(commands);
  }

  // gputap's own, for a meter, whose state the same lock guards.
  template <class Action>
  auto detail_with_scopes(Action action) {
    const std::lock_guard lock{mutex_};
    __atomic_store_n(&has_had_meter_, true, __ATOMIC_RELAXED);
    return action(scopes_);
  }

 private:
  mutable std::mutex mutex_;
  detail::vulkan_scopes scopes_;
  bool has_had_meter_ = false;  // A meter needs queries even while no profiler runs.
};

namespace detail {

class vulkan_scope {
 public:
  GPUTAP_DETAIL_LOCAL vulkan_scope(vulkan_timer& timer, VkCommandBuffer commands, const char* name)
      : timer_{timer},
        id_{active_recorder() == nullptr ? gpu_scope_id{} : timer.begin(commands, name)} {}
  vulkan_scope(const vulkan_scope&) = delete;
  vulkan_scope& operator=(const vulkan_scope&) = delete;
  ~vulkan_scope() { timer_.end(id_); }

 private:
  vulkan_timer& timer_;
  gpu_scope_id id_;
};

}  // namespace detail
}  // namespace gputap::inline v2

// A CPU scope to the end of the block, and the GPU's time for the commands that it records.
#ifdef GPUTAP_DISABLE
#define GPUTAP_VULKAN_SCOPE(timer, commands, name) \
  (GPUTAP_DETAIL_MENTION(timer), GPUTAP_DETAIL_MENTION(commands), GPUTAP_DETAIL_MENTION(name))
#else
#define GPUTAP_DETAIL_VULKAN_SCOPE(n, timer, commands, name) \
  GPUTAP_DETAIL_SCOPE(n, name);                              \
  const ::gputap::detail::vulkan_scope gputap_vulkan_scope_##n(timer, commands, name)
#define GPUTAP_VULKAN_SCOPE(timer, commands, name) \
  GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_VULKAN_SCOPE, timer, commands, name)
#endif
