// What a device's render passes draw to, so that one with no label still has a name that is the
// same in every frame and every run.
#pragma once

#include "../batches.hpp"
#include "../object_labels.hpp"
#include "format_names.hpp"

#include <shared_mutex>
#include <unordered_map>

namespace gputap::vulkan_layer {

struct render_target {
  std::string description;      // Such as "render pass 1920x1080 RGBA8+D24S8".
  std::string name;             // The app's, for one of the objects. It may be empty.
  std::uint32_t subpasses = 0;  // 0 if unknown, and with multiview, where a query takes several.
};

// Thread-safe. It does not know a swapchain's images. Those take turns, so a name that the app has
// given to one, or to a view or a framebuffer of it, would change from frame to frame.
class render_targets {
 public:
  void add(VkImage handle, const VkImageCreateInfo& info) {
    constexpr VkImageUsageFlags drawn_to =
        VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    if ((info.usage & drawn_to) == 0) return;
    keep(id_of(VK_OBJECT_TYPE_IMAGE, handle), {.size = {info.extent.width, info.extent.height}});
  }

  void add(VkImageView handle, const VkImageViewCreateInfo& info) {
    object view{.image = id_of(VK_OBJECT_TYPE_IMAGE, info.image), .is_nameless = true};
    append_format(view.formats, 0, info.format);
    const std::lock_guard lock{mutex_};
    if (const object* const image = find(view.image)) {
      const std::uint32_t level = std::min(info.subresourceRange.baseMipLevel, 31U);
      view.size = {std::max(1U, image->size.width >> level),
                   std::max(1U, image->size.height >> level)};
      view.is_nameless = false;
    }
    objects_[id_of(VK_OBJECT_TYPE_IMAGE_VIEW, handle)] = std::move(view);
  }

  void add(VkFramebuffer handle, const VkFramebufferCreateInfo& info) {
    object framebuffer{.size = {info.width, info.height}};
    const std::lock_guard lock{mutex_};
    if ((info.flags & VK_FRAMEBUFFER_CREATE_IMAGELESS_BIT) == 0 && info.attachmentCount != 0) {
      framebuffer.view = id_of(VK_OBJECT_TYPE_IMAGE_VIEW, info.pAttachments[0]);
      for (VkImageView each : std::span{info.pAttachments, info.attachmentCount}) {
        const object* const view = find(id_of(VK_OBJECT_TYPE_IMAGE_VIEW, each));
        framebuffer.is_nameless |= view == nullptr || view->is_nameless;
      }
    }
    objects_[id_of(VK_OBJECT_TYPE_FRAMEBUFFER, handle)] = std::move(framebuffer);
  }

  template <class Info>
  void add(VkRenderPass handle, const Info& info) {
    object pass{.subpasses = has_multiview(info) ? 0 : info.subpassCount};
    for (const auto& attachment : std::span{info.pAttachments, info.attachmentCount}) {
      append_format(pass.formats, 0, attachment.format);
    }
    keep(id_of(VK_OBJECT_TYPE_RENDER_PASS, handle), std::move(pass));
  }

  // Before it is destroyed: after that, another thread may be given its handle.
  void remove(object_id id) {
    const std::lock_guard lock{mutex_};
    objects_.erase(id);
  }

  void set_name(object_id id, std::string_view text) {
    const std::lock_guard lock{mutex_};
    const auto found = objects_.find(id);
    if (found != objects_.end() && !found->second.is_nameless) found->second.name = text;
  }

  void describe(const VkRenderPassBeginInfo& info, render_target& out) const {
    const std::shared_lock lock{mutex_};
    const object* const pass = find(id_of(VK_OBJECT_TYPE_RENDER_PASS, info.renderPass));
    const object* const framebuffer = find(id_of(VK_OBJECT_TYPE_FRAMEBUFFER, info.framebuffer));
    start(out, framebuffer, info.renderArea);
    out.subpasses = pass == nullptr ? 0 : pass->subpasses;
    if (pass != nullptr) out.description += pass->formats;
    name_after(framebuffer, out);
    name_after(pass, out);
    if (framebuffer != nullptr && !framebuffer->is_nameless)
      name_after_view(find(framebuffer->view), out);
  }

  void describe(const VkRenderingInfo& info, render_target& out) const {
    const std::shared_lock lock{mutex_};
    const object* previous = nullptr;
    const auto add_attachment = [&](const VkRenderingAttachmentInfo* attachment) {
      const object* const view =
          attachment == nullptr ? nullptr
                                : find(id_of(VK_OBJECT_TYPE_IMAGE_VIEW, attachment->imageView));
      if (view == nullptr || view == previous) return;
      const bool is_first = std::exchange(previous, view) == nullptr;
      if (is_first) {
        start(out, view, info.renderArea);
        name_after_view(view, out);
      }
      out.description.append(1, is_first ? ' ' : '+').append(view->formats, 1);
    };
    for (const auto& colour : std::span{info.pColorAttachments, info.colorAttachmentCount}) {
      add_attachment(&colour);
    }
    add_attachment(info.pDepthAttachment);
    add_attachment(info.pStencilAttachment);
    if (previous == nullptr) start(out, nullptr, info.renderArea);
    out.subpasses = info.viewMask == 0 ? 1 : 0;
  }

 private:
  // An image, a view, a framebuffer or a render pass.
  struct object {
    VkExtent2D size{};  // 0 if unknown.
    object_id image{};  // Of a view.
    object_id view{};   // A framebuffer's first.
    std::uint32_t subpasses = 0;
    bool is_nameless = false;
    std::string formats{};
    std::string name{};
  };

  struct hash_of_id {
    std::size_t operator()(object_id id) const noexcept {
      return std::hash<std::uint64_t>{}(id.handle);
    }
  };

  static bool has_multiview(const VkRenderPassCreateInfo& info) {
    const auto* const views = find_in_chain<VkRenderPassMultiviewCreateInfo>(
        info.pNext, VK_STRUCTURE_TYPE_RENDER_PASS_MULTIVIEW_CREATE_INFO);
    return views != nullptr && views->subpassCount != 0 && views->pViewMasks[0] != 0;
  }
  static bool has_multiview(const VkRenderPassCreateInfo2& info) {
    return info.pSubpasses[0].viewMask != 0;
  }

  // The target's size is steadier than the area that is drawn.
  static void start(render_target& out, const object* sized, const VkRect2D& area) {
    const VkExtent2D size = sized != nullptr && sized->size.width != 0 ? sized->size : area.extent;
    out.description.assign("render pass ").append(std::to_string(size.width)).append(1, 'x');
    out.description += std::to_string(size.height);
    out.name.clear();
  }

  static void name_after(const object* named, render_target& out) {
    if (out.name.empty() && named != nullptr) out.name = named->name;
  }

  void name_after_view(const object* view, render_target& out) const {
    name_after(view, out);
    if (view != nullptr && out.name.empty()) name_after(find(view->image), out);
  }

  void keep(object_id id, object added) {
    const std::lock_guard lock{mutex_};
    objects_[id] = std::move(added);
  }

  const object* find(object_id id) const {
    const auto found = objects_.find(id);
    return found == objects_.end() ? nullptr : &found->second;
  }

  mutable std::shared_mutex mutex_;
  std::unordered_map<object_id, object, hash_of_id> objects_;
};

}  // namespace gputap::vulkan_layer
