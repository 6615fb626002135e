// NVIDIA's driver keeps no usage statistics in fdinfo, so its clients come from NVML.
#pragma once

#include "record.hpp"

#include <gputap/os/files.hpp>
#include <gputap/sources/nvml/processes.hpp>

namespace gputap::command::monitoring {

inline constexpr const char* nvidia_driver = "nvidia";

// The NVIDIA GPUs if all are asleep, or else none. Starting NVML would wake them.
template <detail::kernel_policy Kernel>
std::vector<std::string> sleeping_nvidia_gpus(const Kernel& kernel) {
  const std::string folder = "/sys/bus/pci/drivers/nvidia/";
  std::vector<std::string> names;
  for (const std::string& name : detail::directory_names(kernel, folder)) {
    if (name.find(':') == std::string::npos) continue;
    const std::string path = detail::concat(folder, name, "/power/runtime_status");
    if (detail::read_attribute(kernel, path) != "suspended") return {};
    names.push_back(name);
  }
  return names;
}

// A client for each process. One in another pid namespace has no name.
template <detail::kernel_policy Kernel>
void add_nvidia_gpu(record& now, const nvml_gpu& gpu, const Kernel& kernel) {
  device_record& device = now.device_named(gpu.device);
  device.driver = nvidia_driver;
  device.product = gpu.name;
  device.keeps_no_statistics = false;
  now.problems.insert(now.problems.end(), gpu.problems.begin(), gpu.problems.end());
  for (const nvml_process& process : gpu.processes) {
    const std::string name = detail::concat("/proc/", std::to_string(process.pid), "/comm");
    now.clients.push_back({.driver = nvidia_driver,
                           .device = gpu.device,
                           .pci_address = gpu.device,
                           .pids = {process.pid},
                           .user_pid = process.pid,
                           .process = detail::read_attribute(kernel, name).value_or(""),
                           .engines = {{"shaders", 1, process.shaders, true},
                                       {"encoder", 1, process.encoder, true},
                                       {"decoder", 1, process.decoder, true}},
                           .memory = {{.name = "vram", .resident_bytes = process.memory_bytes}}});
  }
}

}  // namespace gputap::command::monitoring
