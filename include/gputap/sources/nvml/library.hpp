// NVIDIA's management library, loaded at run time: its structs, its errors and its lifetime.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/os/exit_gate.hpp>

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdio>

namespace gputap::inline v2::detail::nvml {

using handle = void*;

enum class status : int {
  exiting = -1,  // gputap's own: the call was not made.
  success = 0,
  not_supported = 3,
  no_permission = 4,
  not_found = 6,
  insufficient_size = 7,
  driver_not_loaded = 9,
  function_not_found = 13,
  gpu_is_lost = 15,
  reset_required = 16,
  blocked_by_system = 17,
  version_mismatch = 18,
};

struct pci_info {
  std::array<char, 16> short_bus_id;
  std::uint32_t domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;  // "00000000:0A:00.0"
};
struct utilization {
  std::uint32_t gpu, memory;
};
struct memory_info {
  std::uint64_t total, free, used;
};
struct memory_info_v2 {
  std::uint32_t version = 2U << 24 | 40U;  // The version, and the size of this struct.
  alignas(8) std::uint64_t total = 0;
  std::uint64_t reserved = 0, free = 0, used = 0;
};
struct process_info {
  std::uint32_t pid;
  std::uint64_t bytes;  // All ones if unknown.
  std::uint32_t gpu_instance, compute_instance;
};
struct process_sample {
  std::uint32_t pid;
  std::uint64_t time_us;
  std::uint32_t shaders, memory, encoder, decoder;
};
static_assert(sizeof(pci_info) == 68 && sizeof(memory_info_v2) == 40);
static_assert(sizeof(void*) != 8 || (sizeof(process_info) == 24 && sizeof(process_sample) == 32));

inline error to_error(status code, std::string_view operation) {
  const auto made = [&](std::errc kind, std::string_view cause, std::string_view remedy) {
    return make_error(kind, operation, cause, remedy);
  };
  switch (code) {
    case status::exiting:
      return made(std::errc::operation_canceled, "the process is exiting, so NVML may be gone",
                  "Read it before the exit");
    case status::not_supported:
      return made(std::errc::not_supported, "this GPU does not report it",
                  "Leave it out, or turn MIG off if it is on");
    case status::no_permission:
    case status::blocked_by_system:
      return made(std::errc::permission_denied, "NVML was refused access",
                  "Get read and write access to /dev/nvidia*; in a container, pass the GPU in");
    case status::insufficient_size:
      return made(std::errc::no_buffer_space, "NVML kept asking for a larger buffer",
                  "Try again when fewer processes are starting");
    case status::driver_not_loaded:
      return made(std::errc::no_such_device, "NVIDIA's kernel driver is not loaded",
                  "Load it with `modprobe nvidia`");
    case status::function_not_found:
      return made(std::errc::function_not_supported, "this NVML lacks the function",
                  "Update NVIDIA's driver");
    case status::gpu_is_lost:
    case status::reset_required:
      return made(std::errc::no_such_device, "the GPU is lost",
                  "Reset it with `nvidia-smi --gpu-reset`, or reboot");
    case status::version_mismatch:
      return made(std::errc::protocol_error, "NVML and the kernel driver differ in version",
                  "Reboot to finish updating the driver");
    default:
      return made(std::errc::io_error,
                  concat("NVML returned error ", std::to_string(static_cast<int>(code))),
                  "See whether `nvidia-smi` works");
  }
}

// A function that the library may lack.
template <class... Arguments>
struct function {
  status (*address)(Arguments...) = nullptr;

  status operator()(Arguments... arguments) const {
    if (address == nullptr) return status::function_not_found;
    return exit_gate::call(status::exiting, address, arguments...);
  }
};

struct functions {
  function<> init, shutdown;
  function<unsigned*> count;
  function<unsigned, handle*> by_index;
  function<handle, pci_info*> pci;
  function<handle, char*, unsigned> name;
  function<handle, utilization*> rates;
  function<handle, unsigned*, unsigned*> encoder, decoder;
  function<handle, memory_info*> memory;
  function<handle, memory_info_v2*> memory_v2;
  function<handle, unsigned*> power;
  function<handle, std::uint64_t*> energy, clock_reasons;
  function<handle, int, unsigned*> clock, temperature;
  function<handle, unsigned*, process_info*> compute_processes, graphics_processes;
  function<handle, process_sample*, unsigned*, std::uint64_t> process_samples;
};

// Loading alone touches no GPU. The library stays mapped, because it may start threads.
inline result<functions> load(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) {
    const char* const cause = dlerror();
    return make_error(std::errc::no_such_device, "load " + path,
                      cause != nullptr ? cause : "dlopen failed",
                      "For an NVIDIA GPU, install its driver's libnvidia-ml.so.1");
  }
  exit_gate::close_before_earlier_handlers();
  const auto find = [&](auto& wanted, const char* name) {
    wanted.address = reinterpret_cast<decltype(wanted.address)>(dlsym(library, name));
    return wanted.address != nullptr;
  };
  const char* missing = nullptr;
  const auto need = [&](auto& wanted, const char* name) {
    if (!find(wanted, name) && missing == nullptr) missing = name;
  };
  functions api;
  need(api.init, "nvmlInit_v2");
  need(api.shutdown, "nvmlShutdown");
  need(api.count, "nvmlDeviceGetCount_v2");
  need(api.by_index, "nvmlDeviceGetHandleByIndex_v2");
  need(api.pci, "nvmlDeviceGetPciInfo_v3");
  find(api.name, "nvmlDeviceGetName");
  find(api.rates, "nvmlDeviceGetUtilizationRates");
  find(api.encoder, "nvmlDeviceGetEncoderUtilization");
  find(api.decoder, "nvmlDeviceGetDecoderUtilization");
  find(api.memory, "nvmlDeviceGetMemoryInfo");
  find(api.memory_v2, "nvmlDeviceGetMemoryInfo_v2");
  find(api.power, "nvmlDeviceGetPowerUsage");
  find(api.energy, "nvmlDeviceGetTotalEnergyConsumption");
  find(api.clock, "nvmlDeviceGetClockInfo");
  if (!find(api.clock_reasons, "nvmlDeviceGetCurrentClocksEventReasons")) {
    find(api.clock_reasons, "nvmlDeviceGetCurrentClocksThrottleReasons");
  }
  find(api.temperature, "nvmlDeviceGetTemperature");
  find(api.compute_processes, "nvmlDeviceGetComputeRunningProcesses_v3");
  find(api.graphics_processes, "nvmlDeviceGetGraphicsRunningProcesses_v3");
  find(api.process_samples, "nvmlDeviceGetProcessUtilization");
  dlclose(library);
  if (missing != nullptr) {
    return make_error(std::errc::function_not_supported, "load " + path,
                      concat("it has no ", missing),
                      "Update NVIDIA's driver, or give the path of its libnvidia-ml.so.1");
  }
  return api;
}

// NVML's "00000000:0A:00.0" as sysfs writes it: "0000:0a:00.0". Empty if it is no address.
inline std::string pci_address(std::string_view bus_id) {
  std::array<unsigned, 4> parts{};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto part = parse_number<unsigned>(concat("0x", take_until(bus_id, i < 2 ? ':' : '.')));
    if (!part) return {};
    parts[i] = *part;
  }
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", parts[0], parts[1], parts[2],
                parts[3]);
  return text.data();
}

template <std::size_t Size>
std::string_view text_of(const std::array<char, Size>& field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

struct gpu {
  handle id = nullptr;
  std::string device{};
  std::string name{};
};

// NVML while it is initialised. It counts its users, so sessions may overlap.
class session {
 public:
  static result<std::shared_ptr<const session>> start(const functions& api) {
    if (const status code = api.init(); code != status::success) {
      return to_error(code, "start NVML");
    }
    auto started = std::make_shared<session>(api);
    unsigned count = 0;
    if (const status code = api.count(&count); code != status::success) {
      return to_error(code, "count NVIDIA's GPUs");
    }
    for (unsigned index = 0; index < std::min(count, most_gpus); ++index) started->add(index);
    if (!started->gpus.empty()) return std::shared_ptr<const session>{std::move(started)};
    if (!started->unreachable.empty()) return started->unreachable.front();
    return make_error(std::errc::no_such_device, "find an NVIDIA GPU", "NVML lists none",
                      "In a container, pass the GPU in");
  }

  explicit session(const functions& initialised) : api{initialised} {}
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  ~session() {
    if (getpid() == owner_) api.shutdown();  // A forked child shares its parent's connection.
  }

  functions api;
  std::vector<gpu> gpus;
  std::vector<error> unreachable;

 private:
  static constexpr unsigned most_gpus = 1024;

  void add(unsigned index) {
    const std::string operation = "open NVIDIA GPU " + std::to_string(index);
    handle id = nullptr;
    pci_info pci{};
    status code = api.by_index(index, &id);
    if (code == status::success) code = api.pci(id, &pci);
    if (code != status::success) return unreachable.push_back(to_error(code, operation));
    std::string device = pci_address(text_of(pci.bus_id));
    if (device.empty()) device = "nvidia" + std::to_string(index);
    std::array<char, 96> name{};
    if (api.name(id, name.data(), unsigned{name.size()}) != status::success) name = {};
    gpus.push_back({id, std::move(device), std::string{text_of(name)}});
  }

  pid_t owner_ = getpid();
};

}  // namespace gputap::inline v2::detail::nvml
