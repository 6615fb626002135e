// The Vulkan that the example needs and that has nothing to do with gputap: a device with one queue
// and one compute shader. Any failure ends the program.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "churn.h"

namespace example {

inline void must(VkResult code, const char* action) {
  if (code == VK_SUCCESS) return;
  std::fprintf(stderr, "Failed to %s: VkResult %d. Is a Vulkan 1.3 driver installed?\n", action,
               code);
  std::exit(1);
}

template <class Info>
Info info(VkStructureType type) {
  Info zeroed{};
  zeroed.sType = type;
  return zeroed;
}

class compute_device {
 public:
  static constexpr std::uint32_t most_groups = 4096;

  explicit compute_device(bool calibrates = true, const VkPhysicalDeviceFeatures& features = {}) {
    make_instance();
    make_device(calibrates, features);
    make_buffer();
    make_pipeline();
    const VkCommandPoolCreateInfo wanted{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                         VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
    must(vkCreateCommandPool(device, &wanted, nullptr, &pool), "make a command pool");
    const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                          pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    must(vkAllocateCommandBuffers(device, &one, &commands), "make a command buffer");
  }

  compute_device(const compute_device&) = delete;
  compute_device& operator=(const compute_device&) = delete;
  ~compute_device() {
    vkDestroyCommandPool(device, pool, nullptr);
    vkDestroyPipeline(device, pipeline_, nullptr);
    vkDestroyPipelineLayout(device, layout_, nullptr);
    vkDestroyDescriptorPool(device, sets_, nullptr);
    vkDestroyDescriptorSetLayout(device, set_layout_, nullptr);
    vkDestroyBuffer(device, buffer, nullptr);
    vkFreeMemory(device, memory, nullptr);
    vkDestroyDevice(device, nullptr);
    vkDestroyInstance(instance, nullptr);
  }

  void begin_commands(
      VkCommandBufferUsageFlags usage = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT) const {
    const auto nothing =
        info<VkCommandBufferInheritanceInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO);
    const VkCommandBufferBeginInfo wanted{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                          usage, &nothing};
    must(vkBeginCommandBuffer(commands, &wanted), "begin a command buffer");
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0, 1, &set_, 0,
                            nullptr);
  }

  void churn(std::uint32_t groups) const {
    const VkMemoryBarrier writes{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                 VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_SHADER_WRITE_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                         VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &writes, 0, nullptr, 0,
                         nullptr);
    vkCmdDispatch(commands, groups, 1, 1);
  }

  void submit_and_wait() const {
    must(vkEndCommandBuffer(commands), "end a command buffer");
    auto batch = info<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
    batch.commandBufferCount = 1;
    batch.pCommandBuffers = &commands;
    must(vkQueueSubmit(queue, 1, &batch, VK_NULL_HANDLE), "submit");
    must(vkQueueWaitIdle(queue), "wait for the queue");
  }

  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physical_device = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  std::uint32_t family = 0;
  VkQueue queue = VK_NULL_HANDLE;
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  VkCommandPool pool = VK_NULL_HANDLE;
  VkCommandBuffer commands = VK_NULL_HANDLE;

 private:
  void make_instance() {
    auto app = info<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    app.apiVersion = VK_API_VERSION_1_3;
    auto wanted = info<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    wanted.pApplicationInfo = &app;
    const char* const labels = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;  // The loader always has it.
    wanted.enabledExtensionCount = 1;
    wanted.ppEnabledExtensionNames = &labels;
    must(vkCreateInstance(&wanted, nullptr, &instance), "make an instance");
    std::uint32_t count = 1;
    const VkResult listed = vkEnumeratePhysicalDevices(instance, &count, &physical_device);
    must(listed >= 0 && count == 1 ? VK_SUCCESS : VK_ERROR_INITIALIZATION_FAILED, "find a GPU");
  }

  bool offers(std::string_view extension) const {
    std::uint32_t count = 0;
    vkEnumerateDeviceExtensionProperties(physical_device, nullptr, &count, nullptr);
    std::vector<VkExtensionProperties> offered(count);
    vkEnumerateDeviceExtensionProperties(physical_device, nullptr, &count, offered.data());
    for (const VkExtensionProperties& each : offered) {
      if (each.extensionName == extension) return true;
    }
    return false;
  }

  // Every Vulkan 1.3 device has the features that this adds.
  void make_device(bool calibrates, const VkPhysicalDeviceFeatures& features) {
    std::uint32_t count = 0;
    vkGetPhysicalDeviceQueueFamilyProperties(physical_device, &count, nullptr);
    std::vector<VkQueueFamilyProperties> families(count);
    vkGetPhysicalDeviceQueueFamilyProperties(physical_device, &count, families.data());
    while (family + 1 < count && (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0)
      ++family;

    auto new_in_3 = info<VkPhysicalDeviceVulkan13Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
    new_in_3.synchronization2 = new_in_3.dynamicRendering = VK_TRUE;
    auto new_in_2 = info<VkPhysicalDeviceVulkan12Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    new_in_2.pNext = &new_in_3;
    new_in_2.hostQueryReset = new_in_2.timelineSemaphore = VK_TRUE;
    auto new_in_1 = info<VkPhysicalDeviceVulkan11Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
    new_in_1.pNext = &new_in_2;
    new_in_1.multiview = VK_TRUE;

    const float priority = 1;
    const VkDeviceQueueCreateInfo queues{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
    const char* const calibration = VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME;
    auto wanted = info<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
    wanted.pNext = &new_in_1;
    wanted.pEnabledFeatures = &features;
    wanted.queueCreateInfoCount = 1;
    wanted.pQueueCreateInfos = &queues;
    wanted.enabledExtensionCount = calibrates && offers(calibration) ? 1 : 0;
    wanted.ppEnabledExtensionNames = &calibration;
    must(vkCreateDevice(physical_device, &wanted, nullptr, &device), "make a device");
    vkGetDeviceQueue(device, family, 0, &queue);
  }

  void make_buffer() {
    auto wanted = info<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    wanted.size = sizeof(std::uint32_t) * 64 * most_groups;
    wanted.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    must(vkCreateBuffer(device, &wanted, nullptr, &buffer), "make a buffer");
    VkMemoryRequirements needs{};
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    const VkMemoryAllocateInfo room{
        VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
        static_cast<std::uint32_t>(__builtin_ctz(needs.memoryTypeBits))};
    must(vkAllocateMemory(device, &room, nullptr, &memory), "allocate memory");
    must(vkBindBufferMemory(device, buffer, memory, 0), "bind memory");
  }

  void make_descriptor_set() {
    constexpr VkDescriptorType storage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    const VkDescriptorSetLayoutBinding binding{0, storage, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
    const VkDescriptorSetLayoutCreateInfo layout{
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, 1, &binding};
    must(vkCreateDescriptorSetLayout(device, &layout, nullptr, &set_layout_), "lay out a set");
    const VkDescriptorPoolSize size{storage, 1};
    const VkDescriptorPoolCreateInfo room{
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size};
    must(vkCreateDescriptorPool(device, &room, nullptr, &sets_), "make a descriptor pool");
    const VkDescriptorSetAllocateInfo one{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                          sets_, 1, &set_layout_};
    must(vkAllocateDescriptorSets(device, &one, &set_), "make a descriptor set");
    const VkDescriptorBufferInfo whole{buffer, 0, VK_WHOLE_SIZE};
    auto write = info<VkWriteDescriptorSet>(VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET);
    write.dstSet = set_;
    write.descriptorCount = 1;
    write.descriptorType = storage;
    write.pBufferInfo = &whole;
    vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
  }

  void make_pipeline() {
    make_descriptor_set();
    const VkPipelineLayoutCreateInfo layout{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout_, 0, nullptr};
    must(vkCreatePipelineLayout(device, &layout, nullptr, &layout_), "lay out a pipeline");
    const VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                        sizeof churn_code, churn_code};
    auto wanted = info<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
    wanted.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
    wanted.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
    wanted.stage.pName = "main";
    wanted.layout = layout_;
    must(vkCreateShaderModule(device, &code, nullptr, &wanted.stage.module), "load the shader");
    must(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &wanted, nullptr, &pipeline_),
         "make a pipeline");
    vkDestroyShaderModule(device, wanted.stage.module, nullptr);
  }

  VkDescriptorSetLayout set_layout_ = VK_NULL_HANDLE;
  VkDescriptorPool sets_ = VK_NULL_HANDLE;
  VkDescriptorSet set_ = VK_NULL_HANDLE;
  VkPipelineLayout layout_ = VK_NULL_HANDLE;
  VkPipeline pipeline_ = VK_NULL_HANDLE;
};

}  // namespace example
