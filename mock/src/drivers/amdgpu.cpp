// The amdgpu driver's INFO ioctl, as of Linux 6.12: the GPU's family and its status register.
#include "../machine_state.hpp"
#include "drivers.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace gputap::inline v2::mock::internal {
namespace {

struct info_request {
  std::uint64_t return_pointer;
  std::uint32_t return_size, query;
  std::uint32_t dword_offset, count, instance, flags;
};

constexpr std::uint32_t grbm_status_offset = 0x2004;
constexpr std::uint32_t idle_status = 0x3028;  // Room in the command FIFO, and clean caches.
constexpr std::uint32_t pipe_and_command_processor = 1U << 31 | 1U << 29;
constexpr std::uint64_t gfxoff_delay_ns = 100'000'000;

std::uint32_t grbm_status(const device& gpu) {
  const queued_job* const job = gpu.graphics_job();
  if (job == nullptr) return idle_status;
  const unsigned geometry = gpu.options.amd_family < amd_family::nv ? 17 : 21;
  const std::array<unsigned, unit_pattern::count> bits{30, 26, 25, 24, 22, 20, 14, geometry};
  const std::uint64_t age_ns = gpu.host.time_ns - job->done->job.start_ns;
  std::uint32_t status = idle_status | pipe_and_command_processor;
  for (std::size_t unit = 0; unit < bits.size(); ++unit) {
    status |= std::uint32_t{job->units.busy(unit, age_ns)} << bits[unit];
  }
  return status;
}

int answer(const info_request& asked, const void* bytes, std::size_t size) {
  std::memcpy(user_pointer(asked.return_pointer), bytes,
              std::min<std::size_t>(size, asked.return_size));
  return 0;
}

int read_registers(device& gpu, const info_request& asked) {
  const auto beyond = [](std::uint32_t index, std::uint32_t count) {
    return index != 0xff && index >= count;  // 0xff selects them all.
  };
  const bool no_such_part =
      beyond(asked.instance & 0xff, 4) || beyond(asked.instance >> 8 & 0xff, 2);
  if (no_such_part || asked.count > 128) return -EINVAL;
  gpu.keep_awake_until(gpu.host.time_ns + gfxoff_delay_ns);
  if (asked.count == 0) return 0;
  if (asked.dword_offset != grbm_status_offset || asked.count > 1) return -EFAULT;
  const std::uint32_t status = grbm_status(gpu);
  return answer(asked, &status, sizeof status);
}

int describe_device(const device& gpu, const info_request& asked) {
  std::array<std::uint32_t, 108> words{};
  words[0] = gpu.options.discrete ? amdgpu_personality.discrete_pci_device
                                  : amdgpu_personality.integrated_pci_device;
  words[4] = static_cast<std::uint32_t>(gpu.options.amd_family);
  return answer(asked, words.data(), sizeof words);
}

int driver_ioctl(client_state& caller, unsigned long request, void* argument) {
  if (_IOC_NR(request) != 0x45) return -EINVAL;
  return with_argument<info_request>(request, argument, false, [&](const info_request& asked) {
    if (asked.return_size == 0 || asked.return_pointer == 0) return -EINVAL;
    if (asked.query == 0x15) return read_registers(*caller.gpu, asked);
    return asked.query == 0x16 ? describe_device(*caller.gpu, asked) : -EINVAL;
  });
}

}  // namespace

const personality amdgpu_personality{.id = driver::amdgpu,
                                     .name = "amdgpu",
                                     .description = "AMD GPU",
                                     .version = {3, 59, 0},
                                     .pci_vendor = 0x1002,
                                     .integrated_pci_device = 0x1681,
                                     .discrete_pci_device = 0x73bf,
                                     .ioctl = driver_ioctl};

}  // namespace gputap::inline v2::mock::internal
