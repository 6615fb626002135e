// What the layer knows of an app's instances, devices and queues.
#pragma once

#include "../injected/driver_calls.hpp"
#include "frame_boundaries.hpp"
#include "object_labels.hpp"
#include "submit_timer.hpp"

#include <functional>
#include <map>
#include <shared_mutex>

namespace gputap::vulkan_layer {

struct instance_state {
  VkInstance handle = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr get_proc_addr = nullptr;
  PFN_vkDestroyInstance destroy = nullptr;
  std::array<PFN_vkGetPhysicalDeviceFeatures2, 2> get_features{};  // Without KHR, and with.
  bool has_properties2 = false;  // Calibrated timestamps depend on it.
  bool draws_for_gl = false;
};

// The calls that the layer stands in, as the next layer gives them. Null if the device lacks one.
struct device_calls {
  PFN_vkDestroyDevice destroy = nullptr;
  PFN_vkGetDeviceQueue get_queue = nullptr;
  PFN_vkGetDeviceQueue2 get_queue2 = nullptr;
  PFN_vkQueueSubmit submit = nullptr;
  PFN_vkQueueSubmit2 submit2 = nullptr;
  PFN_vkQueueSubmit2 submit2_khr = nullptr;
  PFN_vkQueuePresentKHR present = nullptr;
  PFN_vkAcquireNextImageKHR acquire = nullptr;
  PFN_vkAcquireNextImage2KHR acquire2 = nullptr;
  PFN_vkWaitForPresentKHR wait_for_present = nullptr;
  PFN_vkGetQueryPoolResults get_query_results = nullptr;
  PFN_vkWaitForFences wait_for_fences = nullptr;
  PFN_vkGetFenceStatus fence_status = nullptr;
  PFN_vkGetEventStatus event_status = nullptr;
  PFN_vkGetSemaphoreCounterValue semaphore_value = nullptr;
  PFN_vkGetSemaphoreCounterValue semaphore_value_khr = nullptr;
  PFN_vkResetFences reset_fences = nullptr;
  PFN_vkDestroyFence destroy_fence = nullptr;
  PFN_vkGetFenceFdKHR export_fence = nullptr;
  PFN_vkImportFenceFdKHR import_fence = nullptr;
  PFN_vkWaitSemaphores wait_semaphores = nullptr;
  PFN_vkWaitSemaphores wait_semaphores_khr = nullptr;
  PFN_vkQueueWaitIdle queue_wait_idle = nullptr;
  PFN_vkDeviceWaitIdle device_wait_idle = nullptr;
  PFN_vkSetDebugUtilsObjectNameEXT set_name = nullptr;
  PFN_vkDestroyShaderModule destroy_shader = nullptr;
  std::vector<PFN_vkVoidFunction> counted;  // In the order of `counted_calls`.
  std::vector<PFN_vkVoidFunction> watched;  // In the order of `watched_hooks`.
};

class device_state {
 public:
  queue_below below;
  device_calls next;
  object_labels labels;
  render_targets targets;
  command_buffers buffers;
  frame_boundaries frames;
  // Zink submits and presents a frame's work during the next, so frames and GPU time are GL's. So
  // are driver calls, which would otherwise count twice.
  bool draws_for_gl = false;
  unsigned number = 0;           // Counts the process's devices from 1.
  result<> refusal;              // Why none of its queues is timed, if so.
  std::string added_function{};  // Of an extension that the layer enabled, and the app did not.

  // As `injected::time_driver_call`.
  template <class Make, class Label>
  void time_call(injected::driver_function& function, injected::call_bytes bytes, Make make,
                 const Label& label) const {
    if (draws_for_gl) return make();
    injected::time_driver_call(function, bytes, make, label);
  }

  void add_queue(VkQueue queue, std::uint32_t family, std::uint32_t index) {
    const std::lock_guard lock{mutex_};
    queues_.try_emplace(queue, family, index, nullptr);
  }

  // Made at the queue's first submit under a profiler. Null until then.
  std::shared_ptr<submit_timer> timer_of(VkQueue queue) {
    if (draws_for_gl) return nullptr;
    const std::lock_guard lock{mutex_};
    const auto found = queues_.find(queue);
    if (found == queues_.end()) return nullptr;
    auto& [family, index, timer] = found->second;
    if (timer == nullptr && detail::active_recorder() != nullptr) {
      queue_below where = below;
      where.queue.family = family;
      std::string name = "Vulkan queue " + std::to_string(family) + "." + std::to_string(index);
      if (number > 1) name += " of device " + std::to_string(number);
      timer = std::make_shared<submit_timer>(where, name, refusal,
                                             buffers.is_open() ? &buffers : nullptr);
    }
    return timer;
  }

  template <class Action>
  void each_timer(Action action) {
    const std::lock_guard lock{mutex_};
    for (const auto& [handle, queue] : queues_) {
      if (submit_timer* const timer = std::get<2>(queue).get()) std::invoke(action, *timer);
    }
  }

 private:
  std::mutex mutex_;
  std::map<VkQueue, std::tuple<std::uint32_t, std::uint32_t, std::shared_ptr<submit_timer>>>
      queues_;
};

// The loader starts an object and all its children with the same pointer, which is the key here.
template <class State>
class registry {
 public:
  // Never destroyed, since an app may call Vulkan from its own static destructors.
  static registry& all() {
    static auto* const only = new registry;
    return *only;
  }

  void add(const void* handle, std::unique_ptr<State> state) {
    const std::lock_guard lock{mutex_};
    states_[key_of(handle)] = std::move(state);
    ++additions;
  }

  // A thread mostly asks about the same object again, which then takes no lock.
  State& of(const void* handle) {
    static constinit thread_local found_state latest;
    const found_state wanted{key_of(handle), additions.load(std::memory_order_relaxed)};
    if (latest.key != wanted.key || latest.additions != wanted.additions) [[unlikely]] {
      const std::shared_lock lock{mutex_};
      latest = {wanted.key, wanted.additions, states_.find(wanted.key)->second.get()};
    }
    return *latest.state;
  }

  std::unique_ptr<State> take(const void* handle) {
    const std::lock_guard lock{mutex_};
    return std::move(states_.extract(key_of(handle)).mapped());
  }

 private:
  struct found_state {
    const void* key = nullptr;
    std::uint64_t additions = 0;  // A new object may have an old one's key.
    State* state = nullptr;
  };

  static inline std::atomic<std::uint64_t> additions{0};

  static const void* key_of(const void* handle) { return *static_cast<void* const*>(handle); }

  std::shared_mutex mutex_;
  std::map<const void*, std::unique_ptr<State>> states_;
};

inline registry<instance_state>& instances() { return registry<instance_state>::all(); }
inline registry<device_state>& devices() { return registry<device_state>::all(); }

}  // namespace gputap::vulkan_layer
