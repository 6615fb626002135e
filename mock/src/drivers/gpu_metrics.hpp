// amdgpu's `gpu_metrics`: version 1.3 on a card, and 2.2 on an APU. Only the throttle bits and the
// hotspot's temperature are filled in. The other fields are all ones, which means absent.
#pragma once

#include "../device.hpp"

#include <cstring>
#include <string>

namespace gputap::inline v2::mock::internal {

inline std::string gpu_metrics(const device& gpu, std::uint64_t celsius) {
  const bool is_card = gpu.options.discrete;
  std::string blob(is_card ? 120 : 128, '\xff');
  const auto put = [&](std::size_t offset, auto value) {
    std::memcpy(&blob[offset], &value, sizeof value);
  };
  put(0, static_cast<std::uint16_t>(blob.size()));
  put(2, static_cast<std::uint8_t>(is_card ? 1 : 2));
  put(3, static_cast<std::uint8_t>(is_card ? 3 : 2));

  constexpr std::uint64_t one = 1;
  constexpr std::uint64_t hotspot = one << 36;
  const std::optional<clock_limit> limit = gpu.gts[0].limit();
  std::uint64_t bits = 0;
  if (limit == clock_limit::power) bits = is_card ? one : one << 5;  // PPT0, or FPPT.
  if (limit == clock_limit::current) bits = one << 16;               // The graphics' TDC.
  if (limit == clock_limit::heat) bits = is_card ? hotspot : one << 32;
  // RDNA 3 has this bit whatever its temperature.
  if (is_card && gpu.options.amd_family == amd_family::gc_11_0_0) bits |= hotspot;
  put(is_card ? 112 : 120, bits);
  if (is_card) put(6, static_cast<std::uint16_t>(limit == clock_limit::heat ? 110 : celsius + 10));
  return blob;
}

}  // namespace gputap::inline v2::mock::internal
