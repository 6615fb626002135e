// NVIDIA's driver tells its figures through NVML and not through files, so a snapshot holds a
// transcript of them, for a person to read.
#pragma once

#include "contents.hpp"

#include <gputap/sources/nvml/description.hpp>

#include <sstream>

namespace gputap::command {

inline void write_figure(std::ostream& out, std::optional<double> value, std::string_view unit) {
  if (!value) {
    out << "unknown";
  } else {
    out << *value << (unit.empty() ? "" : " ") << unit;
  }
}

template <detail::kernel_policy Kernel>
void write_nvml_process(std::ostream& out, const nvml_process& process, const Kernel& kernel,
                        snapshot_contents& saved) {
  const std::optional<std::string> name = detail::read_attribute(
      kernel, detail::concat("/proc/", std::to_string(process.pid), "/comm"));
  if (name) saved.processes.insert(*name);
  out << "  process " << process.pid << " (" << detail::printable(name.value_or("not visible"))
      << "): memory ";
  const std::optional<std::uint64_t>& bytes = process.memory_bytes;
  write_figure(out, bytes ? std::optional{static_cast<double>(*bytes)} : std::nullopt, "bytes");
  for (const auto& [engine, share] :
       {std::pair{"shaders", process.shaders}, std::pair{"encoder", process.encoder},
        std::pair{"decoder", process.decoder}}) {
    write_figure(out << ", " << engine << ' ', share, "");
  }
  out << '\n';
}

// It starts NVML, which wakes the GPUs.
template <detail::kernel_policy Kernel>
std::string nvml_transcript(const Kernel& kernel, const nvml_options& options,
                            snapshot_contents& saved) {
  nvml_device<Kernel> lister{kernel, options};
  const result<std::vector<nvml_gpu>> gpus = lister.processes();
  if (!gpus) return detail::concat("problem: ", gpus.error().message(), "\n");

  // Named exactly, each counter that a GPU lacks is a problem that says why.
  std::vector<std::string> names;
  for (const detail::nvml::meaning& each : detail::nvml::meanings) {
    if (!each.description.empty() || read_with(each.what) == detail::nvml::quantity::throttle)
      names.emplace_back(each.name);
  }
  any_source source = select(nvml_device<Kernel>{kernel, options}, names);
  const std::vector<counter_info>& counters = source.layout()->counters;
  std::vector<sample> now(counters.size());
  source.snapshot(now, {});

  std::ostringstream out;
  out.precision(15);
  for (const nvml_gpu& gpu : *gpus) {
    if (std::ranges::count(saved.devices, gpu.device) == 0) saved.devices.push_back(gpu.device);
    out << gpu.device << ": " << detail::printable(gpu.name) << '\n';
    for (std::size_t i = 0; i < counters.size(); ++i) {
      if (counters[i].device != gpu.device) continue;
      const double value = static_cast<double>(now[i].value) * counters[i].scale;
      out << "  " << counters[i].name << ": ";
      write_figure(out, now[i].known ? std::optional{value} : std::nullopt, counters[i].unit);
      out << '\n';
    }
    for (const nvml_process& each : gpu.processes) write_nvml_process(out, each, kernel, saved);
    for (const error& problem : gpu.problems) out << "  problem: " << problem.message() << '\n';
  }
  for (const error& problem : source.problems()) out << "problem: " << problem.message() << '\n';
  return out.str();
}

template <detail::kernel_policy Kernel>
void add_nvidia(const Kernel& kernel, snapshot_contents& saved, const nvml_options& options = {}) {
  const auto copy = [&](const std::string& path) {
    std::string text;
    if (detail::read_file(kernel, path, text) >= 0) saved.files[path.substr(1)] = std::move(text);
  };
  copy("/proc/driver/nvidia/version");
  bool would_wake = false;
  for (const std::string& device : detail::nvml::bound_devices(kernel)) {
    const std::string power = detail::concat(detail::nvml::driver_folder, "/", device, "/power");
    copy(power + "/control");
    copy(power + "/runtime_status");
    if (std::ranges::count(saved.devices, device) == 0) saved.devices.push_back(device);
    const auto status = detail::read_attribute(kernel, power + "/runtime_status");
    if (!status || detail::is_awake(*status)) continue;
    if (std::ranges::count(saved.asleep, device) == 0) saved.asleep.push_back(device);
    would_wake = true;
  }
  if (detail::is_replay(kernel)) {
    copy(detail::concat("/", nvml_transcript_name));
  } else if (!would_wake && detail::nvml_description::has_driver(kernel)) {
    std::string text = nvml_transcript(kernel, options, saved);
    saved.files[nvml_transcript_name] = std::move(text);
  }
}

}  // namespace gputap::command
