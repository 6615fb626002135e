// The part of the kernel's amdgpu_drm.h that gputap uses, so that users need no libdrm.
#pragma once

#include <sys/ioctl.h>

#include <array>
#include <cstdint>

namespace gputap::inline v2::detail::amdgpu {

struct info_request {
  std::uint64_t return_pointer = 0;
  std::uint32_t return_size = 0;
  std::uint32_t query = 0;
  std::uint32_t dword_offset = 0;  // From here on, for `read_register`.
  std::uint32_t count = 0;
  std::uint32_t instance = 0;
  std::uint32_t flags = 0;
};

// The start of drm_amdgpu_info_device. The kernel copies only as much as it is given room for.
struct device_info {
  std::array<std::uint32_t, 4> ids_and_revisions{};
  std::uint32_t family = 0;
};

inline constexpr unsigned long ioctl_info = _IOW('d', 0x45, info_request);
static_assert(sizeof(info_request) == 32);

inline constexpr std::uint32_t read_register = 0x15;
inline constexpr std::uint32_t read_device_info = 0x16;
inline constexpr std::uint32_t every_instance = 0xffff'ffff;
inline constexpr std::uint32_t grbm_status = 0x2004;

inline constexpr std::uint32_t first_gfx9_family = 141;
inline constexpr std::uint32_t first_gfx10_family = 143;
inline constexpr std::uint32_t last_gfx12_family = 152;

}  // namespace gputap::inline v2::detail::amdgpu
