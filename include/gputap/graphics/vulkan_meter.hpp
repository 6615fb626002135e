// Vulkan scopes that carry a measurement. docs/reference/library.md has the rules in full.
//
//   gputap::vulkan_meter meter{timer, gputap::vulkan_statistics{handles, enabled_features}};
//   while (running) {
//     GPUTAP_FRAME();
//     vkBeginCommandBuffer(commands, &once);
//     { GPUTAP_VULKAN_MEASURED_SCOPE(meter, commands, "shadows"); draw_shadows(commands); }
//     vkEndCommandBuffer(commands);
//     submit_and_present(commands);
//     while (auto done = meter.poll()) show(done->name, done->cost["gpu.fragments"]);
//   }
#pragma once

#include <gputap/graphics/scope_meter.hpp>
#include <gputap/graphics/vulkan.hpp>
#include <gputap/graphics/vulkan_statistics.hpp>

namespace gputap::inline v2 {

// Its scopes are the timer's, with a source's counters. Like a region, it measures whether or not a
// profiler runs. It is thread-safe, and never waits for the GPU. Destroy it before the timer, once
// the command buffers that hold its scopes have finished, or the device is lost.
template <gpu_query_source<VkCommandBuffer> Source>
class vulkan_meter {
 public:
  vulkan_meter(vulkan_timer& timer, Source source)
      : timer_{timer}, meter_{timer.detail_with_scopes([&](const scopes& timed) {
          return meter{std::move(source), timed.status(), timed.slots(), timed.max_views()};
        })} {}
  vulkan_meter(const vulkan_meter&) = delete;
  vulkan_meter& operator=(const vulkan_meter&) = delete;

  // Gives the capture the last measurements.
  ~vulkan_meter() {
    timer_.detail_with_scopes([&](scopes& timed) { timed.dismiss(meter_); });
    meter_.close();
  }

  // Why nothing is counted, if so. If only the source failed, scopes are still timed.
  result<> status() const {
    const result<> timing = timer_.status();
    return timing ? meter_.status() : timing;
  }

  // As the timer's. Both ends are outside render passes, or both are in one subpass.
  measured_scope_id begin(VkCommandBuffer commands, std::string_view name,
                          frame_id frame = current_frame()) {
    return timer_.detail_with_scopes([&](scopes& timed) {
      const gpu_scope_id scope = timed.begin(commands, name, frame, &meter_);
      return timed.status() ? meter_.begin(commands, scope, name, frame) : measured_scope_id{};
    });
  }

  // Even if the timer has failed meanwhile, the query must end.
  void end(measured_scope_id scope) {
    if (!scope.detail) return;
    timer_.detail_with_scopes([&](scopes& timed) {
      meter_.end(scope);
      timed.end(scope.detail);
    });
  }

  // The next measurement whose work has run, or that has failed.
  std::optional<gpu_measurement> poll() {
    return timer_.detail_with_scopes(
        [&](scopes& timed) { return meter_.poll([&] { timed.collect(/*everything=*/true); }); });
  }

  // How many were discarded because `max_scopes` newer ones were waiting to be polled.
  std::uint64_t missed() const {
    return timer_.detail_with_scopes([&](const scopes& /*timed*/) { return meter_.missed(); });
  }

  // Between these no query of the meter's is active in `commands`, so the app may run its own. A
  // scope that is open at the pause gives lower bounds, and one that begins in it gives only its
  // time. Pause only where the open scopes could end.
  void pause(VkCommandBuffer commands) {
    timer_.detail_with_scopes([&](const scopes& /*timed*/) { meter_.pause(commands); });
  }
  void resume(VkCommandBuffer commands) {
    timer_.detail_with_scopes([&](const scopes& /*timed*/) { meter_.resume(commands); });
  }

 private:
  using scopes = detail::vulkan_scopes;
  using meter = detail::scope_meter<Source, VkCommandBuffer>;

  vulkan_timer& timer_;
  meter meter_;
};

}  // namespace gputap::inline v2

// A CPU scope to the end of the block, and a measurement of the commands that it records.
#ifdef GPUTAP_DISABLE
#define GPUTAP_VULKAN_MEASURED_SCOPE(meter, commands, name) \
  (GPUTAP_DETAIL_MENTION(meter), GPUTAP_DETAIL_MENTION(commands), GPUTAP_DETAIL_MENTION(name))
#else
#define GPUTAP_VULKAN_MEASURED_SCOPE(meter, commands, name) \
  GPUTAP_DETAIL_NUMBERED(GPUTAP_DETAIL_METERED_SCOPE, name, meter, commands)
#endif
