// Short names for the formats that passes draw to.
#pragma once

#include <vulkan/vulkan_core.h>

#include <string>

namespace gputap::vulkan_layer {

// Null for one that is seldom drawn to. RGBA and BGRA have one name, since a window's order may
// differ from machine to machine.
constexpr const char* short_name(VkFormat format) {
  switch (format) {
    case VK_FORMAT_R5G6B5_UNORM_PACK16:
    case VK_FORMAT_B5G6R5_UNORM_PACK16: return "RGB565";
    case VK_FORMAT_R8_UNORM: return "R8";
    case VK_FORMAT_R8_UINT: return "R8UI";
    case VK_FORMAT_R8G8_UNORM: return "RG8";
    case VK_FORMAT_R8G8B8A8_UNORM:
    case VK_FORMAT_B8G8R8A8_UNORM:
    case VK_FORMAT_A8B8G8R8_UNORM_PACK32: return "RGBA8";
    case VK_FORMAT_R8G8B8A8_SRGB:
    case VK_FORMAT_B8G8R8A8_SRGB:
    case VK_FORMAT_A8B8G8R8_SRGB_PACK32: return "sRGBA8";
    case VK_FORMAT_R8G8B8A8_SNORM: return "RGBA8S";
    case VK_FORMAT_R8G8B8A8_UINT: return "RGBA8UI";
    case VK_FORMAT_A2R10G10B10_UNORM_PACK32:
    case VK_FORMAT_A2B10G10R10_UNORM_PACK32: return "RGB10A2";
    case VK_FORMAT_B10G11R11_UFLOAT_PACK32: return "RG11B10F";
    case VK_FORMAT_E5B9G9R9_UFLOAT_PACK32: return "RGB9E5";
    case VK_FORMAT_R16_UNORM: return "R16";
    case VK_FORMAT_R16_UINT: return "R16UI";
    case VK_FORMAT_R16_SFLOAT: return "R16F";
    case VK_FORMAT_R16G16_UNORM: return "RG16";
    case VK_FORMAT_R16G16_SNORM: return "RG16S";
    case VK_FORMAT_R16G16_SFLOAT: return "RG16F";
    case VK_FORMAT_R16G16B16A16_UNORM: return "RGBA16";
    case VK_FORMAT_R16G16B16A16_UINT: return "RGBA16UI";
    case VK_FORMAT_R16G16B16A16_SFLOAT: return "RGBA16F";
    case VK_FORMAT_R32_UINT: return "R32UI";
    case VK_FORMAT_R32_SFLOAT: return "R32F";
    case VK_FORMAT_R32G32_UINT: return "RG32UI";
    case VK_FORMAT_R32G32_SFLOAT: return "RG32F";
    case VK_FORMAT_R32G32B32A32_UINT: return "RGBA32UI";
    case VK_FORMAT_R32G32B32A32_SFLOAT: return "RGBA32F";
    case VK_FORMAT_D16_UNORM: return "D16";
    case VK_FORMAT_X8_D24_UNORM_PACK32: return "D24";
    case VK_FORMAT_D32_SFLOAT: return "D32F";
    case VK_FORMAT_S8_UINT: return "S8";
    case VK_FORMAT_D16_UNORM_S8_UINT: return "D16S8";
    case VK_FORMAT_D24_UNORM_S8_UINT: return "D24S8";
    case VK_FORMAT_D32_SFLOAT_S8_UINT: return "D32FS8";
    default: return nullptr;
  }
}

// Adds to a list such as " RGBA8+D24S8", which begins at `first` in `text`.
inline void append_format(std::string& text, std::size_t first, VkFormat format) {
  text += text.size() == first ? ' ' : '+';
  if (const char* const name = short_name(format)) {
    text += name;
  } else {
    text.append("format ").append(std::to_string(format));
  }
}

}  // namespace gputap::vulkan_layer
