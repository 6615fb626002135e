// The part of panfrost's interface that counters need, so that no driver header is.
#pragma once

#include <cstdint>

namespace gputap::inline v2::detail::panfrost_uapi {

enum class param : std::uint32_t {
  product_id = 0,
  shader_present = 2,
  l2_present = 4,
  l2_features = 8,
  mem_features = 11,
};

struct get_param {
  static constexpr unsigned long request = 0xc0106444;
  panfrost_uapi::param param{};
  std::uint32_t pad = 0;
  std::uint64_t value = 0;
};

struct perfcnt_enable {
  static constexpr unsigned long request = 0x40086446;
  std::uint32_t enable = 0;
  std::uint32_t counter_set = 0;
};

// As from Linux 7.3. Earlier kernels read only `buffer`, and leave `state` as it is. No length is
// passed: the kernel writes a whole dump.
struct perfcnt_dump {
  static constexpr unsigned long request = 0xc0106447;
  static constexpr std::uint32_t session_dead = 1;
  static constexpr std::uint32_t interrupted_by_reset = 2;
  std::uint64_t buffer = 0;
  std::uint32_t state = 0;
  std::uint32_t pad = 0;
};

static_assert(sizeof(get_param) == 16 && sizeof(perfcnt_enable) == 8 && sizeof(perfcnt_dump) == 16);

}  // namespace gputap::inline v2::detail::panfrost_uapi
