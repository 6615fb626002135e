// Each pass is a label around a render pass.
#include "../../tests/game/vulkan_scene.hpp"
#include "../vulkan_window.hpp"
#include "frames.hpp"

namespace gputap::bench {

void with_vulkan_frames(const std::function<void(const frame_drawer&)>& use) {
  vulkan_window shown;
  const game::vulkan_scene scene{shown.device, target_side};
  const auto push_label = shown.device.function<PFN_vkCmdBeginDebugUtilsLabelEXT>(
      VK_EXT_DEBUG_UTILS_EXTENSION_NAME, "vkCmdBeginDebugUtilsLabelEXT");
  const auto pop_label = shown.device.function<PFN_vkCmdEndDebugUtilsLabelEXT>(
      VK_EXT_DEBUG_UTILS_EXTENSION_NAME, "vkCmdEndDebugUtilsLabelEXT");
  if (push_label == nullptr) throw std::runtime_error{"Vulkan has no VK_EXT_debug_utils"};

  use([&, labels = pass_labels()](unsigned draws) {
    shown.draw([&](VkCommandBuffer commands) {
      auto label = game::info_of<VkDebugUtilsLabelEXT>(VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT);
      for (const std::string& name : labels) {
        label.pLabelName = name.c_str();
        push_label(commands, &label);
        scene.begin(commands, {target_side});
        for (unsigned i = 0; i < draws; ++i) vkCmdDraw(commands, 3, 1, 3, 0);
        vkCmdEndRenderPass(commands);
        pop_label(commands);
      }
    });
  });
}

}  // namespace gputap::bench
