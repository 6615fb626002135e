// VK_LAYER_GPUTAP_record: how it joins the loader's chains, and follows instances and devices.
#include "counted_calls.hpp"
#include "passes/pass_calls.hpp"
#include "passes/pass_setup.hpp"
#include "timed_calls.hpp"
#include "waits.hpp"

#include <vulkan/vk_layer.h>

#include <atomic>

namespace gputap::vulkan_layer {
namespace {

// The loader's entries in a chain are for each layer to change, whatever their type says.
template <class Info>
Info* loader_entry(const void* chain, VkStructureType type, VkLayerFunction function) {
  const Info* entry = find_in_chain<Info>(chain, type);
  while (entry != nullptr && entry->function != function) {
    entry = find_in_chain<Info>(entry->pNext, type);
  }
  return const_cast<Info*>(entry);
}

constexpr std::array features_functions{"vkGetPhysicalDeviceFeatures2",
                                        "vkGetPhysicalDeviceFeatures2KHR"};

// With `frameBoundary`, since the layer offers that extension.
template <std::size_t Form>
VKAPI_ATTR void VKAPI_CALL get_features(VkPhysicalDevice physical,
                                        VkPhysicalDeviceFeatures2* features) {
  instances().of(physical).get_features[Form](physical, features);
  if (const auto* const asked = find_flags(features->pNext, frame_boundary_features_type))
    const_cast<frame_boundary_flags*>(asked)->flags = VK_TRUE;
}

VKAPI_ATTR VkResult VKAPI_CALL create_instance(const VkInstanceCreateInfo* info,
                                               const VkAllocationCallbacks* allocator,
                                               VkInstance* instance) {
  auto* const link = loader_entry<VkLayerInstanceCreateInfo>(
      info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, VK_LAYER_LINK_INFO);
  if (link == nullptr) return VK_ERROR_INITIALIZATION_FAILED;
  instance_state state{.get_proc_addr = link->u.pLayerInfo->pfnNextGetInstanceProcAddr};
  link->u.pLayerInfo = link->u.pLayerInfo->pNext;
  PFN_vkCreateInstance create = nullptr;
  if (!detail::vulkan_finder<VkInstance>{state.get_proc_addr, nullptr}(create,
                                                                       "vkCreateInstance")) {
    return VK_ERROR_INITIALIZATION_FAILED;
  }
  const VkResult code = create(info, allocator, instance);
  if (code != VK_SUCCESS) return code;

  state.handle = *instance;
  const detail::vulkan_finder<VkInstance> find{state.get_proc_addr, *instance};
  find(state.destroy, "vkDestroyInstance");
  for (std::size_t form = 0; form < features_functions.size(); ++form)
    find(state.get_features[form], features_functions[form]);
  state.has_properties2 = enables(*info, VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME) ||
                          (info->pApplicationInfo != nullptr &&
                           info->pApplicationInfo->apiVersion >= VK_API_VERSION_1_1);
  const char* const engine =
      info->pApplicationInfo == nullptr ? nullptr : info->pApplicationInfo->pEngineName;
  state.draws_for_gl = engine != nullptr && std::string_view{engine} == "mesa zink";
  if (ran_without_throwing(
          [&] { instances().add(*instance, std::make_unique<instance_state>(state)); })) {
    return code;
  }
  state.destroy(*instance, allocator);
  return VK_ERROR_OUT_OF_HOST_MEMORY;
}

VKAPI_ATTR void VKAPI_CALL destroy_instance(VkInstance instance,
                                            const VkAllocationCallbacks* allocator) {
  if (instance != VK_NULL_HANDLE) instances().take(instance)->destroy(instance, allocator);
}

struct calibration {
  const char* extension;
  const char* function;
};

// The extension to add to the app's, if any.
std::optional<calibration> missing_calibration(const instance_state& instance,
                                               VkPhysicalDevice physical,
                                               const VkDeviceCreateInfo& info) {
  constexpr std::array<calibration, 2> choices{
      {{"VK_EXT_calibrated_timestamps", "vkGetCalibratedTimestampsEXT"},
       {"VK_KHR_calibrated_timestamps", "vkGetCalibratedTimestampsKHR"}}};
  PFN_vkEnumerateDeviceExtensionProperties list = nullptr;
  std::uint32_t count = 0;
  if (!instance.has_properties2 || enables(info, choices[0].extension) ||
      enables(info, choices[1].extension) ||
      !detail::vulkan_finder<VkInstance>{instance.get_proc_addr, instance.handle}(
          list, "vkEnumerateDeviceExtensionProperties") ||
      list(physical, nullptr, &count, nullptr) != VK_SUCCESS) {
    return std::nullopt;
  }
  std::vector<VkExtensionProperties> offered(count);
  if (list(physical, nullptr, &count, offered.data()) < VK_SUCCESS) return std::nullopt;
  for (const calibration& choice : choices) {
    for (const VkExtensionProperties& each : offered) {
      if (std::string_view{each.extensionName} == choice.extension) return choice;
    }
  }
  return std::nullopt;
}

// The loader asks an instance for these, since their extension is one of its.
bool is_of_instance(std::string_view function) {
  return function.find("DebugUtils") != function.npos;
}

PFN_vkVoidFunction find_hook(std::span<const named_hook> hooks, std::string_view name) {
  const auto found = std::ranges::find(hooks, name, &named_hook::name);
  return found == hooks.end() ? nullptr : found->stand_in;
}

// `next.counted` and `next.watched` have their sizes.
void find_calls(const queue_below& below, device_calls& next) {
  const auto find = [&](auto& function, const char* name) {
    if (!below.in_device()(function, name) && is_of_instance(name))
      below.in_instance()(function, name);
  };
  find(next.destroy, "vkDestroyDevice");
  find(next.get_queue, "vkGetDeviceQueue");
  find(next.get_queue2, "vkGetDeviceQueue2");
  find(next.submit, "vkQueueSubmit");
  find(next.submit2, "vkQueueSubmit2");
  find(next.submit2_khr, "vkQueueSubmit2KHR");
  find(next.present, "vkQueuePresentKHR");
  find(next.acquire, "vkAcquireNextImageKHR");
  find(next.acquire2, "vkAcquireNextImage2KHR");
  find(next.wait_for_present, "vkWaitForPresentKHR");
  find(next.get_query_results, "vkGetQueryPoolResults");
  find(next.wait_for_fences, "vkWaitForFences");
  find(next.fence_status, "vkGetFenceStatus");
  find(next.event_status, "vkGetEventStatus");
  find(next.semaphore_value, "vkGetSemaphoreCounterValue");
  find(next.semaphore_value_khr, "vkGetSemaphoreCounterValueKHR");
  find(next.reset_fences, "vkResetFences");
  find(next.destroy_fence, "vkDestroyFence");
  find(next.export_fence, "vkGetFenceFdKHR");
  find(next.import_fence, "vkImportFenceFdKHR");
  find(next.wait_semaphores, "vkWaitSemaphores");
  find(next.wait_semaphores_khr, "vkWaitSemaphoresKHR");
  find(next.queue_wait_idle, "vkQueueWaitIdle");
  find(next.device_wait_idle, "vkDeviceWaitIdle");
  find(next.set_name, set_name_function);
  find(next.destroy_shader, "vkDestroyShaderModule");
  for (std::size_t i = 0; i < counted_call_count; ++i)
    find(next.counted[i], counted_hooks()[i].name);
  // A call that is both is watched first, and then counted.
  for (std::size_t i = 0; i < next.watched.size(); ++i) {
    next.watched[i] = find_hook(counted_hooks(), watched_hooks()[i].name);
    if (next.watched[i] == nullptr) find(next.watched[i], watched_hooks()[i].name);
  }
}

bool enables_host_query_reset(const VkDeviceCreateInfo& info) {
  const auto* const core = find_in_chain<VkPhysicalDeviceVulkan12Features>(
      info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  const auto* const alone = find_in_chain<VkPhysicalDeviceHostQueryResetFeatures>(
      info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES);
  return (core != nullptr && core->hostQueryReset != VK_FALSE) ||
         (alone != nullptr && alone->hostQueryReset != VK_FALSE);
}

result<> check_device(const VkDeviceCreateInfo& info) {
  const auto* const group = find_in_chain<VkDeviceGroupDeviceCreateInfo>(
      info.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
  if (group == nullptr || group->physicalDeviceCount <= 1) return {};
  return detail::vulkan_error(std::errc::not_supported, "the device is a group of several GPUs",
                              "Frames and CPU scopes are recorded all the same");
}

VKAPI_ATTR VkResult VKAPI_CALL create_device(VkPhysicalDevice physical,
                                             const VkDeviceCreateInfo* info,
                                             const VkAllocationCallbacks* allocator,
                                             VkDevice* device) {
  constexpr VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
  auto* const link = loader_entry<VkLayerDeviceCreateInfo>(info->pNext, type, VK_LAYER_LINK_INFO);
  if (link == nullptr) return VK_ERROR_INITIALIZATION_FAILED;
  const VkLayerDeviceLink below = *link->u.pLayerInfo;
  link->u.pLayerInfo = below.pNext;
  const instance_state& instance = instances().of(physical);
  PFN_vkCreateDevice create = nullptr;
  if (!detail::vulkan_finder<VkInstance>{below.pfnNextGetInstanceProcAddr, instance.handle}(
          create, "vkCreateDevice")) {
    return VK_ERROR_INITIALIZATION_FAILED;
  }

  std::unique_ptr<device_state> state;
  std::vector<const char*> extensions;
  VkDeviceCreateInfo widened = *info;
  const bool is_prepared = ran_without_throwing([&] {
    state = std::make_unique<device_state>();
    state->next.counted.resize(counted_call_count);
    state->next.watched.resize(watched_hooks().size());
    state->refusal = check_device(*info);
    const std::optional<calibration> added = missing_calibration(instance, physical, *info);
    if (!added) return;
    extensions.assign(info->ppEnabledExtensionNames,
                      info->ppEnabledExtensionNames + info->enabledExtensionCount);
    extensions.push_back(added->extension);
    state->added_function = added->function;
    widened.ppEnabledExtensionNames = extensions.data();
    ++widened.enabledExtensionCount;
  });
  if (!is_prepared) return VK_ERROR_OUT_OF_HOST_MEMORY;
  const bool finds_passes = state->refusal && !instance.draws_for_gl && wants_passes(*info);
  std::optional<statistics_feature> statistics;
  if (finds_passes && injected::wanted_pass_detail() == injected::pass_detail::statistics) {
    statistics.emplace(detail::vulkan_finder<VkInstance>{instance.get_proc_addr, instance.handle},
                       physical, widened);
  }
  const VkResult code = create(physical, &widened, allocator, device);
  if (code != VK_SUCCESS) return code;

  static std::atomic<unsigned> devices_made{0};
  const auto* const data =
      loader_entry<VkLayerDeviceCreateInfo>(info->pNext, type, VK_LOADER_DATA_CALLBACK);
  state->below = {{instance.get_proc_addr, instance.handle, physical, *device},
                  below.pfnNextGetDeviceProcAddr,
                  data == nullptr ? nullptr : data->u.pfnSetDeviceLoaderData};
  state->below.queue.host_query_reset = enables_host_query_reset(*info);
  find_calls(state->below, state->next);
  ran_without_throwing([&] {
    if (finds_passes)
      open_passes(state->buffers, state->below, *info, statistics && statistics->is_enabled());
  });
  state->draws_for_gl = instance.draws_for_gl;
  state->frames.is_on = !instance.draws_for_gl;
  state->number = ++devices_made;
  const PFN_vkDestroyDevice destroy = state->next.destroy;
  if (!ran_without_throwing([&] { devices().add(*device, std::move(state)); })) {
    destroy(*device, allocator);
    return VK_ERROR_OUT_OF_HOST_MEMORY;
  }
  injected::start_recording_calls();
  return code;
}

VKAPI_ATTR void VKAPI_CALL destroy_device(VkDevice device, const VkAllocationCallbacks* allocator) {
  if (device == VK_NULL_HANDLE) return;
  const std::unique_ptr<device_state> state = devices().take(device);
  state->each_timer(&submit_timer::close);
  state->buffers.close();
  injected::call_log::get().record_totals();
  state->next.destroy(device, allocator);
}

// `Function` is stated, so that the compiler checks each stand-in against Vulkan's declaration.
template <class Function>
PFN_vkVoidFunction as(Function function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device, const char* name);

PFN_vkVoidFunction device_stand_in(std::string_view name) {
  using next = device_calls;
  const std::pair<std::string_view, PFN_vkVoidFunction> stand_ins[]{
      {"vkGetDeviceProcAddr", as<PFN_vkGetDeviceProcAddr>(get_device_proc_addr)},
      {"vkDestroyDevice", as<PFN_vkDestroyDevice>(destroy_device)},
      {"vkGetDeviceQueue", as<PFN_vkGetDeviceQueue>(get_queue)},
      {"vkGetDeviceQueue2", as<PFN_vkGetDeviceQueue2>(get_queue2)},
      {"vkQueueSubmit", as<PFN_vkQueueSubmit>(submit<VkSubmitInfo, &next::submit>)},
      {"vkQueueSubmit2", as<PFN_vkQueueSubmit2>(submit<VkSubmitInfo2, &next::submit2>)},
      {"vkQueueSubmit2KHR", as<PFN_vkQueueSubmit2>(submit<VkSubmitInfo2, &next::submit2_khr>)},
      {"vkQueuePresentKHR", as<PFN_vkQueuePresentKHR>(present)},
      {set_name_function, as<PFN_vkSetDebugUtilsObjectNameEXT>(set_object_name)},
      {"vkDestroyShaderModule", as<PFN_vkDestroyShaderModule>(destroy_shader)},
      {"vkAcquireNextImageKHR", as<PFN_vkAcquireNextImageKHR>(acquire<&next::acquire>)},
      {"vkAcquireNextImage2KHR", as<PFN_vkAcquireNextImage2KHR>(acquire<&next::acquire2>)},
      {"vkWaitForPresentKHR", as<PFN_vkWaitForPresentKHR>(wait_for_present)},
      {"vkGetQueryPoolResults", as<PFN_vkGetQueryPoolResults>(get_query_results)},
      {"vkWaitForFences", as<PFN_vkWaitForFences>(wait_for_fences)},
      {"vkGetFenceStatus", as<PFN_vkGetFenceStatus>(get_status<&next::fence_status>)},
      {"vkGetEventStatus", as<PFN_vkGetEventStatus>(get_status<&next::event_status>)},
      {"vkGetSemaphoreCounterValue",
       as<PFN_vkGetSemaphoreCounterValue>(get_semaphore_value<&next::semaphore_value>)},
      {"vkGetSemaphoreCounterValueKHR",
       as<PFN_vkGetSemaphoreCounterValue>(get_semaphore_value<&next::semaphore_value_khr>)},
      {"vkResetFences", as<PFN_vkResetFences>(change_fences<&next::reset_fences, VkResult>)},
      {"vkDestroyFence", as<PFN_vkDestroyFence>(change_fences<&next::destroy_fence, void>)},
      {"vkGetFenceFdKHR", as<PFN_vkGetFenceFdKHR>(change_fences<&next::export_fence, VkResult>)},
      {"vkImportFenceFdKHR",
       as<PFN_vkImportFenceFdKHR>(change_fences<&next::import_fence, VkResult>)},
      {"vkWaitSemaphores", as<PFN_vkWaitSemaphores>(wait_semaphores<&next::wait_semaphores>)},
      {"vkWaitSemaphoresKHR",
       as<PFN_vkWaitSemaphores>(wait_semaphores<&next::wait_semaphores_khr>)},
      {"vkQueueWaitIdle",
       as<PFN_vkQueueWaitIdle>(wait_idle<&next::queue_wait_idle, frame_call::queue_wait_idle>)},
      {"vkDeviceWaitIdle",
       as<PFN_vkDeviceWaitIdle>(wait_idle<&next::device_wait_idle, frame_call::device_wait_idle>)}};
  for (const auto& [known, function] : stand_ins) {
    if (known == name) return function;
  }
  const bool watches = injected::wanted_pass_detail() != injected::pass_detail::none ||
                       frame_choice::get().is_label();
  const PFN_vkVoidFunction watcher = watches ? find_hook(watched_hooks(), name) : nullptr;
  return watcher == nullptr ? find_hook(counted_hooks(), name) : watcher;
}

// The app finds exactly the functions that it would without the layer.
VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device, const char* name) {
  const device_state& state = devices().of(device);
  if (state.added_function == name) return nullptr;
  const PFN_vkVoidFunction below = state.below.get_device_proc_addr(device, name);
  const PFN_vkVoidFunction ours = below == nullptr ? nullptr : device_stand_in(name);
  return ours == nullptr ? below : ours;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_proc_addr(VkInstance instance,
                                                                const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkGetInstanceProcAddr")
    return as<PFN_vkGetInstanceProcAddr>(get_instance_proc_addr);
  if (wanted == "vkGetDeviceProcAddr") return as<PFN_vkGetDeviceProcAddr>(get_device_proc_addr);
  if (wanted == "vkCreateInstance") return as<PFN_vkCreateInstance>(create_instance);
  if (wanted == "vkDestroyInstance") return as<PFN_vkDestroyInstance>(destroy_instance);
  if (wanted == "vkCreateDevice") return as<PFN_vkCreateDevice>(create_device);
  if (instance == VK_NULL_HANDLE) return nullptr;
  const PFN_vkVoidFunction below = instances().of(instance).get_proc_addr(instance, name);
  if (below == nullptr) return nullptr;
  if (wanted == features_functions[0]) return as<PFN_vkGetPhysicalDeviceFeatures2>(get_features<0>);
  if (wanted == features_functions[1]) return as<PFN_vkGetPhysicalDeviceFeatures2>(get_features<1>);
  const PFN_vkVoidFunction ours = is_of_instance(name) ? device_stand_in(name) : nullptr;
  return ours == nullptr ? below : ours;
}

}  // namespace
}  // namespace gputap::vulkan_layer

// The manifest gives this as vkNegotiateLoaderLayerInterfaceVersion.
extern "C" [[gnu::visibility("default")]] VKAPI_ATTR VkResult VKAPI_CALL
gputap_vulkan_negotiate(VkNegotiateLayerInterface* terms) {
  if (terms->loaderLayerInterfaceVersion < 2) return VK_ERROR_INITIALIZATION_FAILED;
  terms->loaderLayerInterfaceVersion = 2;
  terms->pfnGetInstanceProcAddr = gputap::vulkan_layer::get_instance_proc_addr;
  terms->pfnGetDeviceProcAddr = gputap::vulkan_layer::get_device_proc_addr;
  terms->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}
