// The Vulkan calls that show an app's passes. Each returns just what the next layer did. No draw
// and no bind is among them, so those cost what they did.
#pragma once

#include "../counted_calls.hpp"

namespace gputap::vulkan_layer {

// Each of these takes the device, `call`, which makes the app's call, and that call's arguments.
namespace watchers {

// Runs `action(recorder)` if the buffer's passes are being recorded.
template <class Action>
void tell(device_state& device, VkCommandBuffer buffer, Action action) noexcept {
  ran_without_throwing([&] {
    pass_recorder* const recorder = device.buffers.recorder_of(buffer);
    if (recorder != nullptr && recorder->is_recording()) std::invoke(action, *recorder);
  });
}

template <class Action>
VkResult on_success(VkResult code, device_state& device, Action action) noexcept {
  if (code == VK_SUCCESS && device.buffers.is_open()) ran_without_throwing(action);
  return code;
}

inline constexpr auto make_pool = [](device_state& device, auto call, VkDevice, const auto* info,
                                     auto /*allocator*/, const auto* made) {
  return on_success(call(), device, [&] { device.buffers.add_pool(*made, *info); });
};

inline constexpr auto reset_pool = [](device_state& device, auto call, VkDevice, auto pool,
                                      auto...) {
  device.buffers.reset_pool(pool);
  return call();
};

inline constexpr auto destroy_pool = [](device_state& device, auto call, VkDevice, auto pool,
                                        auto...) {
  device.buffers.remove_pool(pool);
  call();
};

inline constexpr auto make_buffers = [](device_state& device, auto call, VkDevice, const auto* info,
                                        const auto* made) {
  return on_success(call(), device, [&] { device.buffers.add(*info, made); });
};

inline constexpr auto free_buffers = [](device_state& device, auto call, VkDevice, auto pool,
                                        std::uint32_t count, const auto* buffers) {
  device.buffers.remove(pool, {buffers, count});
  call();
};

inline constexpr auto reset_buffer = [](device_state& device, auto call, auto buffer, auto...) {
  tell(device, buffer, &pass_recorder::reset);
  return call();
};

inline constexpr auto begin_buffer = [](device_state& device, auto call, auto buffer,
                                        const auto* info) {
  device.frames.labelled.remove(buffer);
  if (pass_recorder* const recorder = device.buffers.recorder_of(buffer)) recorder->begin(*info);
  return call();
};

inline constexpr auto end_buffer = [](device_state& device, auto call, auto buffer) {
  tell(device, buffer, &pass_recorder::end);
  return call();
};

inline constexpr auto make_target = [](device_state& device, auto call, VkDevice, const auto* info,
                                       auto /*allocator*/, const auto* made) {
  return on_success(call(), device, [&] { device.targets.add(*made, *info); });
};

template <VkObjectType Type>
inline constexpr auto destroy_target =
    [](device_state& device, auto call, VkDevice, auto target, auto...) {
      device.targets.remove(id_of(Type, target));
      call();
    };

inline bool is_inline(VkSubpassContents contents) { return contents == VK_SUBPASS_CONTENTS_INLINE; }
inline bool is_inline(const VkSubpassBeginInfo* info) { return is_inline(info->contents); }

template <class Call, class Info>
void begin_pass(device_state& device, Call call, VkCommandBuffer buffer, const Info& info,
                VkRenderingFlags flags, bool has_inline_commands) {
  tell(device, buffer, [&](pass_recorder& recorder) {
    recorder.begin_render_pass([&](render_target& out) { device.targets.describe(info, out); },
                               flags);
  });
  call();
  tell(device, buffer,
       [&](pass_recorder& recorder) { recorder.begin_subpass(has_inline_commands); });
}

inline constexpr auto begin_render_pass = [](device_state& device, auto call, auto buffer,
                                             const auto* info, auto contents) {
  begin_pass(device, call, buffer, *info, 0, is_inline(contents));
};

inline constexpr auto begin_rendering = [](device_state& device, auto call, auto buffer,
                                           const auto* info) {
  begin_pass(device, call, buffer, *info, info->flags,
             (info->flags & VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT) == 0);
};

inline constexpr auto next_subpass = [](device_state& device, auto call, auto buffer, auto contents,
                                        auto...) {
  tell(device, buffer, &pass_recorder::end_subpass);
  call();
  tell(device, buffer,
       [&](pass_recorder& recorder) { recorder.begin_subpass(is_inline(contents)); });
};

inline constexpr auto end_pass = [](device_state& device, auto call, auto buffer, auto...) {
  tell(device, buffer, &pass_recorder::end_subpass);
  call();
  tell(device, buffer, &pass_recorder::end_render_pass);
};

template <work_kind Kind>
inline constexpr auto work = [](device_state& device, auto call, auto buffer, auto...) {
  tell(device, buffer, [](pass_recorder& recorder) { recorder.add_work(Kind); });
  call();
};

inline constexpr auto execute = [](device_state& device, auto call, auto buffer,
                                   std::uint32_t count, const auto* secondaries) {
  if (device.frames.labelled.has_any(std::span{secondaries, count}))
    device.frames.labelled.add(buffer);
  tell(device, buffer, [&](pass_recorder& recorder) {
    for (VkCommandBuffer each : std::span{secondaries, count})
      recorder.execute(device.buffers.list_of(each));
  });
  call();
};

inline constexpr auto make_queries = [](device_state& device, auto call, VkDevice, const auto* info,
                                        auto...) {
  if (info->queryType == VK_QUERY_TYPE_PIPELINE_STATISTICS)
    device.buffers.queries.has_statistics = false;
  return call();
};

inline constexpr auto begin_query = [](device_state& device, auto call, auto buffer, auto...) {
  if (!device.buffers.queries.has_statistics.load(std::memory_order_relaxed))
    tell(device, buffer, &pass_recorder::stop_counting);
  call();
};

inline std::string_view text_of(const VkDebugUtilsLabelEXT* label) {
  return label_text(label->pLabelName);
}
inline std::string_view text_of(const VkDebugMarkerMarkerInfoEXT* marker) {
  return label_text(marker->pMarkerName);
}

inline constexpr auto push_label = [](device_state& device, auto call, auto buffer,
                                      const auto* label) {
  device.frames.see_label(buffer, text_of(label));
  tell(device, buffer, [&](pass_recorder& recorder) { recorder.push_label(text_of(label)); });
  call();
};

inline constexpr auto insert_label = [](device_state& device, auto call, auto buffer_or_queue,
                                        const auto* label) {
  device.frames.see_label(buffer_or_queue, text_of(label));
  call();
};

inline constexpr auto pop_label = [](device_state& device, auto call, auto buffer) {
  tell(device, buffer, &pass_recorder::pop_label);
  call();
};

inline constexpr auto queue_label = [](device_state& device, auto call, VkQueue queue,
                                       const auto*... pushed) {
  (device.frames.see_label(queue, text_of(pushed)), ...);
  ran_without_throwing([&] {
    const std::shared_ptr<submit_timer> timer = device.timer_of(queue);
    if (timer == nullptr) return;
    if constexpr (sizeof...(pushed) == 0) {
      timer->pop_label();
    } else {
      timer->push_label(text_of(pushed...));
    }
  });
  call();
};

// Its types have the numbers of Vulkan's own.
inline constexpr auto marker_name = [](device_state& device, auto call, VkDevice,
                                       const auto* info) {
  return on_success(call(), device, [&] {
    device.targets.set_name({static_cast<VkObjectType>(info->objectType), info->object},
                            label_text(info->pObjectName));
  });
};

}  // namespace watchers

template <class Function, const auto& Watcher, std::size_t Index>
struct watched_call;

// `Index` is its place in `watched_hooks`.
template <const auto& Watcher, std::size_t Index, class Result, class Handle, class... Arguments>
struct watched_call<Result(VKAPI_PTR*)(Handle, Arguments...), Watcher, Index> {
  static VKAPI_ATTR Result VKAPI_CALL stand_in(Handle handle, Arguments... arguments) {
    device_state& device = devices().of(handle);
    const auto next =
        reinterpret_cast<Result(VKAPI_PTR*)(Handle, Arguments...)>(device.next.watched[Index]);
    return Watcher(device, [&] { return next(handle, arguments...); }, handle, arguments...);
  }
};

template <class Function, const auto& Watcher>
struct watched {
  const char* name;

  template <std::size_t Index>
  named_hook hook() const {
    return {name,
            reinterpret_cast<PFN_vkVoidFunction>(watched_call<Function, Watcher, Index>::stand_in)};
  }
};

// For functions that older headers lack.
using records_info = void(VKAPI_PTR*)(VkCommandBuffer, const void*);
using builds_micromaps = void(VKAPI_PTR*)(VkCommandBuffer, std::uint32_t, const void*);
using executes_generated = void(VKAPI_PTR*)(VkCommandBuffer, VkBool32, const void*);

// A line here is all that a hook needs.
inline std::span<const named_hook> watched_hooks() {
  using namespace watchers;
  using enum work_kind;
  static const auto all =
      []<class... Calls>(Calls... calls) {
        return [&]<std::size_t... Indices>(std::index_sequence<Indices...> /*all*/) {
          return std::array<named_hook, sizeof...(Calls)>{calls.template hook<Indices>()...};
        }(std::index_sequence_for<Calls...>{});
      }(
#define WATCH(function, ...) \
  watched<PFN_##function, __VA_ARGS__> { #function }
#define WITH_KHR(function, ...) WATCH(function, __VA_ARGS__), WATCH(function##KHR, __VA_ARGS__)
          WATCH(vkCreateCommandPool, make_pool), WATCH(vkResetCommandPool, reset_pool),
          WATCH(vkDestroyCommandPool, destroy_pool), WATCH(vkAllocateCommandBuffers, make_buffers),
          WATCH(vkFreeCommandBuffers, free_buffers), WATCH(vkResetCommandBuffer, reset_buffer),
          WATCH(vkBeginCommandBuffer, begin_buffer), WATCH(vkEndCommandBuffer, end_buffer),
          WATCH(vkCmdExecuteCommands, execute),

          WATCH(vkCreateImage, make_target), WATCH(vkCreateImageView, make_target),
          WATCH(vkCreateFramebuffer, make_target), WATCH(vkCreateRenderPass, make_target),
          WITH_KHR(vkCreateRenderPass2, make_target),
          WATCH(vkDestroyImage, destroy_target<VK_OBJECT_TYPE_IMAGE>),
          WATCH(vkDestroyImageView, destroy_target<VK_OBJECT_TYPE_IMAGE_VIEW>),
          WATCH(vkDestroyFramebuffer, destroy_target<VK_OBJECT_TYPE_FRAMEBUFFER>),
          WATCH(vkDestroyRenderPass, destroy_target<VK_OBJECT_TYPE_RENDER_PASS>),

          WATCH(vkCmdBeginRenderPass, begin_render_pass),
          WITH_KHR(vkCmdBeginRenderPass2, begin_render_pass),
          WITH_KHR(vkCmdBeginRendering, begin_rendering), WATCH(vkCmdNextSubpass, next_subpass),
          WITH_KHR(vkCmdNextSubpass2, next_subpass), WATCH(vkCmdEndRenderPass, end_pass),
          WITH_KHR(vkCmdEndRenderPass2, end_pass), WITH_KHR(vkCmdEndRendering, end_pass),
          watched<records_info, end_pass>{"vkCmdEndRendering2EXT"},
          watched<records_info, end_pass>{"vkCmdEndRendering2KHR"},

          WATCH(vkCmdDispatch, work<compute>), WATCH(vkCmdDispatchIndirect, work<compute>),
          watched<records_info, work<kernel>>{"vkCmdCuLaunchKernelNVX"},
          WITH_KHR(vkCmdDispatchBase, work<compute>),
          watched<executes_generated, work<compute>>{"vkCmdExecuteGeneratedCommandsNV"},
          watched<executes_generated, work<compute>>{"vkCmdExecuteGeneratedCommandsEXT"},

          WATCH(vkCmdCopyBuffer, work<transfer>), WATCH(vkCmdCopyImage, work<transfer>),
          WATCH(vkCmdCopyBufferToImage, work<transfer>),
          WATCH(vkCmdCopyImageToBuffer, work<transfer>), WATCH(vkCmdBlitImage, work<transfer>),
          WATCH(vkCmdResolveImage, work<transfer>), WITH_KHR(vkCmdCopyBuffer2, work<transfer>),
          WITH_KHR(vkCmdCopyImage2, work<transfer>),
          WITH_KHR(vkCmdCopyBufferToImage2, work<transfer>),
          WITH_KHR(vkCmdCopyImageToBuffer2, work<transfer>),
          WITH_KHR(vkCmdBlitImage2, work<transfer>), WITH_KHR(vkCmdResolveImage2, work<transfer>),
          WATCH(vkCmdClearColorImage, work<transfer>),
          WATCH(vkCmdClearDepthStencilImage, work<transfer>),
          WATCH(vkCmdFillBuffer, work<transfer>), WATCH(vkCmdUpdateBuffer, work<transfer>),

          WATCH(vkCmdTraceRaysKHR, work<ray_tracing>), WATCH(vkCmdTraceRaysNV, work<ray_tracing>),
          WATCH(vkCmdTraceRaysIndirectKHR, work<ray_tracing>),
          WATCH(vkCmdTraceRaysIndirect2KHR, work<ray_tracing>),
          WATCH(vkCmdBuildAccelerationStructuresKHR, work<acceleration_build>),
          WATCH(vkCmdBuildAccelerationStructuresIndirectKHR, work<acceleration_build>),
          WATCH(vkCmdCopyAccelerationStructureKHR, work<acceleration_build>),
          WATCH(vkCmdBuildAccelerationStructureNV, work<acceleration_build>),
          watched<builds_micromaps, work<acceleration_build>>{"vkCmdBuildMicromapsEXT"},

          WATCH(vkCreateQueryPool, make_queries), WATCH(vkCmdBeginQuery, begin_query),
          WATCH(vkCmdBeginQueryIndexedEXT, begin_query),

          WATCH(vkCmdBeginDebugUtilsLabelEXT, push_label),
          WATCH(vkCmdEndDebugUtilsLabelEXT, pop_label), WATCH(vkCmdDebugMarkerBeginEXT, push_label),
          WATCH(vkCmdDebugMarkerEndEXT, pop_label),
          WATCH(vkQueueBeginDebugUtilsLabelEXT, queue_label),
          WATCH(vkQueueEndDebugUtilsLabelEXT, queue_label),
          WATCH(vkCmdInsertDebugUtilsLabelEXT, insert_label),
          WATCH(vkQueueInsertDebugUtilsLabelEXT, insert_label),
          WATCH(vkCmdDebugMarkerInsertEXT, insert_label),
          WATCH(vkDebugMarkerSetObjectNameEXT, marker_name)
#undef WITH_KHR
#undef WATCH
      );
  return all;
}

}  // namespace gputap::vulkan_layer
