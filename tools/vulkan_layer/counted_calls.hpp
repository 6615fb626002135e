// The Vulkan calls that can hitch on the CPU. Each returns just what the next layer did.
#pragma once

#include "timed_calls.hpp"

namespace gputap::vulkan_layer {

inline constexpr const char* set_name_function = "vkSetDebugUtilsObjectNameEXT";

inline VKAPI_ATTR VkResult VKAPI_CALL set_object_name(VkDevice device,
                                                      const VkDebugUtilsObjectNameInfoEXT* info) {
  device_state& state = devices().of(device);
  injected::preserving_errno([&] {
    const object_id object{info->objectType, info->objectHandle};
    state.labels.set(object, label_text(info->pObjectName));
    state.targets.set_name(object, label_text(info->pObjectName));
  });
  return state.next.set_name == nullptr ? VK_SUCCESS : state.next.set_name(device, info);
}

inline VKAPI_ATTR void VKAPI_CALL destroy_shader(VkDevice device, VkShaderModule shader,
                                                 const VkAllocationCallbacks* allocator) {
  device_state& state = devices().of(device);
  state.labels.take(id_of(VK_OBJECT_TYPE_SHADER_MODULE, shader));
  state.next.destroy_shader(device, shader, allocator);
}

// What a call's arguments say of it.
struct call_subject {
  injected::call_bytes bytes{};
  object_id object{};
  bool destroys = false;
};

// Each of these takes a call's arguments, but for the first.
namespace subjects {

inline constexpr auto none = [](auto...) { return call_subject{}; };

// A pipeline can be named only once it exists, so it goes by its last shader. Of several pipelines,
// it is not known which took the time.
inline constexpr auto pipelines = [](VkPipelineCache, std::uint32_t count, const auto* info,
                                     auto...) -> call_subject {
  if (count != 1) return {};
  if constexpr (requires { info->stage; }) {
    return {.object = id_of(VK_OBJECT_TYPE_SHADER_MODULE, info->stage.module)};
  } else {
    // One that is made of libraries, or is one, may leave rubbish where its stages would be.
    const bool may_lack_stages =
        (info->flags & VK_PIPELINE_CREATE_LIBRARY_BIT_KHR) != 0 ||
        find_in_chain<VkBaseInStructure>(
            info->pNext, VK_STRUCTURE_TYPE_PIPELINE_LIBRARY_CREATE_INFO_KHR) != nullptr ||
        find_in_chain<VkBaseInStructure>(
            info->pNext, VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT) != nullptr;
    if (may_lack_stages || info->stageCount == 0) return {};
    return {.object =
                id_of(VK_OBJECT_TYPE_SHADER_MODULE, info->pStages[info->stageCount - 1].module)};
  }
};

inline constexpr auto shader = [](const VkShaderModuleCreateInfo* info, auto...) {
  return call_subject{info->codeSize};
};

inline constexpr auto cache = [](const VkPipelineCacheCreateInfo* info, auto...) {
  return call_subject{info->initialDataSize};
};

inline constexpr auto new_memory = [](const VkMemoryAllocateInfo* info, auto...) {
  return call_subject{info->allocationSize};
};

inline constexpr auto new_buffer = [](const VkBufferCreateInfo* info, auto...) {
  return call_subject{info->size};
};

inline constexpr auto memory = [](VkDeviceMemory used) {
  return call_subject{.object = id_of(VK_OBJECT_TYPE_DEVICE_MEMORY, used)};
};

inline constexpr auto bound_memory = [](auto /*resource*/, VkDeviceMemory used, VkDeviceSize) {
  return memory(used);
};

inline constexpr auto freed_memory = [](VkDeviceMemory freed, auto...) {
  return call_subject{.object = memory(freed).object, .destroys = true};
};

inline constexpr auto mapped_memory = [](VkDeviceMemory mapped, VkDeviceSize /*offset*/,
                                         VkDeviceSize size, auto...) {
  return call_subject{size == VK_WHOLE_SIZE ? std::nullopt : injected::call_bytes{size},
                      memory(mapped).object};
};

inline constexpr auto ranges = [](std::uint32_t count, const VkMappedMemoryRange* all) {
  call_subject subject = count == 1 ? memory(all->memory) : call_subject{};
  std::uint64_t bytes = 0;
  for (const VkMappedMemoryRange& range : std::span{all, count}) {
    if (range.size == VK_WHOLE_SIZE) return subject;
    bytes += range.size;
  }
  subject.bytes = bytes;
  return subject;
};

inline constexpr auto new_swapchain = [](const VkSwapchainCreateInfoKHR* info, auto...) {
  return call_subject{.object = id_of(VK_OBJECT_TYPE_SWAPCHAIN_KHR, info->oldSwapchain)};
};

// Its stream of frames ends too.
inline constexpr auto destroyed_swapchain = [](VkSwapchainKHR swapchain, auto...) {
  swapchains::get().forget(key_of(swapchain));
  return call_subject{.object = id_of(VK_OBJECT_TYPE_SWAPCHAIN_KHR, swapchain), .destroys = true};
};

}  // namespace subjects

template <class Function, class Subject>
struct counted_call {
  using function = Function;
  const char* name;
  injected::call_kind kind;
  Subject subject;
};

template <class Function, class Subject = decltype(subjects::none)>
constexpr counted_call<Function, Subject> counted(const char* name, injected::call_kind kind,
                                                  Subject subject = subjects::none) {
  return {name, kind, subject};
}

// For functions that older headers lack.
using takes_info = VkResult(VKAPI_PTR*)(VkDevice, const void*);
using maps_memory = VkResult(VKAPI_PTR*)(VkDevice, const void*, void**);
using creates_shaders = VkResult(VKAPI_PTR*)(VkDevice, std::uint32_t, const void*,
                                             const VkAllocationCallbacks*, void*);

// A line here is all that a hook needs.
inline constexpr std::tuple counted_calls = [] {
  using enum injected::call_kind;
  using namespace subjects;
  return std::tuple{
      counted<PFN_vkCreateGraphicsPipelines>("vkCreateGraphicsPipelines", compile, pipelines),
      counted<PFN_vkCreateComputePipelines>("vkCreateComputePipelines", compile, pipelines),
      counted<PFN_vkCreateRayTracingPipelinesKHR>("vkCreateRayTracingPipelinesKHR", compile),
      counted<PFN_vkCreateShaderModule>("vkCreateShaderModule", compile, shader),
      counted<creates_shaders>("vkCreateShadersEXT", compile),
      counted<PFN_vkCreatePipelineCache>("vkCreatePipelineCache", compile, cache),
      counted<PFN_vkAllocateMemory>("vkAllocateMemory", allocate, new_memory),
      counted<PFN_vkFreeMemory>("vkFreeMemory", allocate, freed_memory),
      counted<PFN_vkMapMemory>("vkMapMemory", allocate, mapped_memory),
      counted<maps_memory>("vkMapMemory2", allocate),
      counted<maps_memory>("vkMapMemory2KHR", allocate),
      counted<PFN_vkUnmapMemory>("vkUnmapMemory", allocate, memory),
      counted<PFN_vkCreateBuffer>("vkCreateBuffer", allocate, new_buffer),
      counted<PFN_vkCreateImage>("vkCreateImage", allocate),
      counted<PFN_vkCreateDescriptorPool>("vkCreateDescriptorPool", allocate),
      counted<PFN_vkBindBufferMemory>("vkBindBufferMemory", allocate, bound_memory),
      counted<PFN_vkBindImageMemory>("vkBindImageMemory", allocate, bound_memory),
      counted<PFN_vkQueueBindSparse>("vkQueueBindSparse", allocate),
      counted<PFN_vkFlushMappedMemoryRanges>("vkFlushMappedMemoryRanges", upload, ranges),
      counted<takes_info>("vkCopyMemoryToImage", upload),
      counted<takes_info>("vkCopyMemoryToImageEXT", upload),
      counted<PFN_vkInvalidateMappedMemoryRanges>("vkInvalidateMappedMemoryRanges", readback,
                                                  ranges),
      counted<takes_info>("vkCopyImageToMemory", readback),
      counted<takes_info>("vkCopyImageToMemoryEXT", readback),
      counted<PFN_vkCreateSwapchainKHR>("vkCreateSwapchainKHR", swapchain, new_swapchain),
      counted<PFN_vkDestroySwapchainKHR>("vkDestroySwapchainKHR", swapchain, destroyed_swapchain),
  };
}();

inline constexpr std::size_t counted_call_count = std::tuple_size_v<decltype(counted_calls)>;

template <std::size_t Index, class Result, class Handle, class... Arguments>
VKAPI_ATTR Result VKAPI_CALL count_call(Handle handle, Arguments... arguments) {
  constexpr auto call = std::get<Index>(counted_calls);
  static constinit injected::driver_function function{call.name, call.kind};
  device_state& state = devices().of(handle);
  const auto next = reinterpret_cast<typename decltype(call)::function>(state.next.counted[Index]);
  const call_subject subject = call.subject(arguments...);
  const std::string last_label =
      subject.destroys ? state.labels.take(subject.object) : std::string{};
  const auto label = [&] {
    return subject.destroys ? last_label : state.labels.of(subject.object);
  };
  if constexpr (std::is_void_v<Result>) {
    state.time_call(function, subject.bytes, [&] { next(handle, arguments...); }, label);
  } else {
    Result result{};
    state.time_call(function, subject.bytes, [&] { result = next(handle, arguments...); }, label);
    return result;
  }
}

struct named_hook {
  const char* name;
  PFN_vkVoidFunction stand_in;
};

// In the order of `counted_calls`.
inline const std::array<named_hook, counted_call_count>& counted_hooks() {
  static const auto all = []<std::size_t... Indices>(std::index_sequence<Indices...> /*all*/) {
    using table = decltype(counted_calls);
    return std::array{
        named_hook{std::get<Indices>(counted_calls).name,
                   reinterpret_cast<PFN_vkVoidFunction>(
                       static_cast<typename std::tuple_element_t<Indices, table>::function>(
                           count_call<Indices>))}...};
  }(std::make_index_sequence<counted_call_count>{});
  return all;
}

}  // namespace gputap::vulkan_layer
