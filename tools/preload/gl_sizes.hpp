// How many bytes GL's images take, without the padding that a driver or the app may add.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace gputap::preload {

// 0 for a format that is not known.
constexpr std::uint32_t components_of(std::uint32_t format) {
  switch (format) {
    case 0x1901 ... 0x1906:  // STENCIL_INDEX, DEPTH_COMPONENT, RED, GREEN, BLUE, ALPHA
    case 0x1909:             // LUMINANCE
    case 0x8d94 ... 0x8d97:  // RED_INTEGER to ALPHA_INTEGER
      return 1;
    case 0x190a:             // LUMINANCE_ALPHA
    case 0x8227 ... 0x8228:  // RG, RG_INTEGER
      return 2;
    case 0x1907:  // RGB
    case 0x80e0:  // BGR
    case 0x8c40:  // SRGB
    case 0x8d98:  // RGB_INTEGER
    case 0x8d9a:  // BGR_INTEGER
      return 3;
    case 0x1908:  // RGBA
    case 0x80e1:  // BGRA
    case 0x8c42:  // SRGB_ALPHA
    case 0x8d99:  // RGBA_INTEGER
    case 0x8d9b:  // BGRA_INTEGER
      return 4;
    default: return 0;
  }
}

// In the app's memory. 0 for a format or type that is not known.
constexpr std::uint32_t pixel_bytes(std::uint32_t format, std::uint32_t type) {
  switch (type) {
    case 0x1400 ... 0x1401:  // BYTE, UNSIGNED_BYTE
      return components_of(format);
    case 0x1402 ... 0x1403:  // SHORT, UNSIGNED_SHORT
    case 0x140b:             // HALF_FLOAT
    case 0x8d61:             // HALF_FLOAT_OES
      return 2 * components_of(format);
    case 0x1404 ... 0x1406:  // INT, UNSIGNED_INT, FLOAT
      return 4 * components_of(format);
    case 0x8032:  // 3_3_2
    case 0x8362:  // 2_3_3_REV
      return 1;
    case 0x8033 ... 0x8034:  // 4_4_4_4, 5_5_5_1
    case 0x8363 ... 0x8366:  // 5_6_5, and those three reversed
      return 2;
    case 0x8035 ... 0x8036:  // 8_8_8_8, 10_10_10_2
    case 0x8367 ... 0x8368:  // Those two reversed
    case 0x84fa:             // 24_8
    case 0x8c3b:             // 10F_11F_11F_REV
    case 0x8c3e:             // 5_9_9_9_REV
      return 4;
    case 0x8dad:  // FLOAT_32_UNSIGNED_INT_24_8_REV
      return 8;
    default: return 0;
  }
}

struct texel_block {
  std::uint32_t bytes = 0;  // 0 for a format that is not known.
  std::uint32_t side = 1;
};

constexpr texel_block block_of(std::uint32_t internal_format) {
  switch (internal_format) {
    case 0x8229:             // R8
    case 0x8231 ... 0x8232:  // R8I, R8UI
    case 0x8d48:             // STENCIL_INDEX8
      return {1};
    case 0x8056 ... 0x8057:  // RGBA4, RGB5_A1
    case 0x81a5:             // DEPTH_COMPONENT16
    case 0x822a ... 0x822b:  // R16, RG8
    case 0x822d:             // R16F
    case 0x8233 ... 0x8234:  // R16I, R16UI
    case 0x8d62:             // RGB565
      return {2};
    case 0x8051:  // RGB8
    case 0x81a6:  // DEPTH_COMPONENT24
    case 0x8c41:  // SRGB8
      return {3};
    case 0x8058 ... 0x8059:  // RGBA8, RGB10_A2
    case 0x81a7:             // DEPTH_COMPONENT32
    case 0x822c:             // RG16
    case 0x822e ... 0x822f:  // R32F, RG16F
    case 0x8235 ... 0x8236:  // R32I, R32UI
    case 0x88f0:             // DEPTH24_STENCIL8
    case 0x8c3a:             // R11F_G11F_B10F
    case 0x8c3d:             // RGB9_E5
    case 0x8c43:             // SRGB8_ALPHA8
    case 0x8cac:             // DEPTH_COMPONENT32F
    case 0x8d7c:             // RGBA8UI
      return {4};
    case 0x881b:  // RGB16F
      return {6};
    case 0x805b:  // RGBA16
    case 0x8230:  // RG32F
    case 0x881a:  // RGBA16F
    case 0x8cad:  // DEPTH32F_STENCIL8
      return {8};
    case 0x8815:  // RGB32F
      return {12};
    case 0x8814:  // RGBA32F
    case 0x8d70:  // RGBA32UI
      return {16};
    case 0x83f0 ... 0x83f1:  // DXT1
    case 0x8c4c ... 0x8c4d:  // DXT1 in sRGB
    case 0x8dbb ... 0x8dbc:  // RGTC1
    case 0x9270 ... 0x9271:  // R11_EAC
    case 0x9274 ... 0x9277:  // ETC2, with at most one bit of alpha
      return {8, 4};
    case 0x83f2 ... 0x83f3:  // DXT3, DXT5
    case 0x8c4e ... 0x8c4f:  // Those in sRGB
    case 0x8dbd ... 0x8dbe:  // RGTC2
    case 0x8e8c ... 0x8e8f:  // BPTC
    case 0x9272 ... 0x9273:  // RG11_EAC
    case 0x9278 ... 0x9279:  // ETC2_EAC
      return {16, 4};
    default: return {};
  }
}

// A call with such a target only asks whether the image would fit.
constexpr bool is_proxy(std::uint32_t target) {
  constexpr std::uint32_t proxies[]{0x8063, 0x8064, 0x8070, 0x84f7, 0x851b,
                                    0x8c19, 0x8c1b, 0x900b, 0x9101, 0x9103};
  return std::ranges::find(proxies, target) != std::end(proxies);
}

struct image_extent {
  std::uint64_t width = 1;
  std::uint64_t height = 1;
  std::uint64_t depth = 1;
};

// Of all the levels of one sample. An array's layers do not shrink from level to level.
constexpr std::optional<std::uint64_t> storage_bytes(std::uint32_t target,
                                                     std::uint32_t internal_format,
                                                     image_extent size, std::uint64_t levels) {
  constexpr std::uint32_t texture_3d = 0x806f;
  constexpr std::uint32_t cube_map = 0x8513;
  constexpr std::uint32_t array_1d = 0x8c18;
  const texel_block block = block_of(internal_format);
  if (block.bytes == 0 || levels > 32) return std::nullopt;
  const auto blocks = [&](std::uint64_t texels) { return (texels + block.side - 1) / block.side; };
  const auto halve = [](std::uint64_t& texels) { texels = std::max<std::uint64_t>(texels / 2, 1); };
  std::uint64_t bytes = 0;
  for (; levels != 0; --levels) {
    bytes += blocks(size.width) * blocks(size.height) * size.depth * block.bytes;
    halve(size.width);
    if (target != array_1d) halve(size.height);
    if (target == texture_3d) halve(size.depth);
  }
  return target == cube_map ? 6 * bytes : bytes;
}

}  // namespace gputap::preload
