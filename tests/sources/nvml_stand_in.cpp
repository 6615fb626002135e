// Stands in for libnvidia-ml.so.1. It writes bytes at the documented offsets, and shares no struct
// with gputap. With OLD_NVML it has only the functions that find GPUs, and read memory and the
// clock's reasons.
#include "nvml_stand_in.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <string_view>

using namespace gputap::test;

namespace {

// A call crashes once any of the library's static objects has been destroyed.
std::atomic<bool> is_dead{false};
struct mortal {
  ~mortal() { is_dead = true; }
};

fake_nvml state;
const mortal made_at_load;
constexpr std::uint64_t reserved_bytes = std::uint64_t{480} << 20;

template <class Value>
void put(void* base, std::size_t offset, Value value) {
  std::memcpy(static_cast<char*>(base) + offset, &value, sizeof value);
}

// Medians, measured while a game ran. The clock's reasons are taken to cost what the clock does.
std::chrono::microseconds cost_of(std::string_view name) {
  using namespace std::chrono_literals;
  if (name == "TotalEnergyConsumption") return 2700us;
  if (name == "ProcessUtilization") return 1700us;
  if (name == "GraphicsRunningProcesses") return 270us;
  if (name == "ComputeRunningProcesses") return 190us;
  return name == "MemoryInfo" ? 120us : 60us;
}

template <class Answer>
int call(fake_gpu* gpu, const char* name, Answer answer) {
  if (is_dead) std::abort();
  ++state.device_calls;
  ++gpu->calls[name];
  if (state.spend) state.spend(cost_of(name));
  if (state.users == 0) return 1;
  for (const char* key : {name, "*"}) {
    if (gpu->errors.contains(key)) return gpu->errors.at(key);
  }
  return answer();
}

template <class Value>
int give(fake_gpu* gpu, const char* name, Value* out, Value value) {
  return call(gpu, name, [&] {
    *out = value;
    return 0;
  });
}

[[maybe_unused]] int list(const std::vector<fake_process>& processes, unsigned* count, void* out) {
  const unsigned room = *count;
  *count = static_cast<unsigned>(processes.size());
  if (room < *count) return 7;
  for (std::size_t i = 0; i < processes.size(); ++i) {
    put(out, 24 * i, processes[i].pid);
    put(out, 24 * i + 8, processes[i].bytes);
    put(out, 24 * i + 16, processes[i].instance);
    put(out, 24 * i + 20, processes[i].instance);
  }
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

fake_nvml* stand_in() { return &state; }

int nvmlInit_v2() {
  if (is_dead) std::abort();
#ifdef NVIDIA_FILES
  if (state.inits == 0) prepare(state);
#endif
  ++state.inits;
  if (state.init_error == 0) ++state.users;
  return state.init_error;
}
int nvmlShutdown() {
  if (is_dead) std::abort();
  return --state.users < 0 ? 1 : 0;
}
int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(state.gpus.size());
  return 0;
}
int nvmlDeviceGetHandleByIndex_v2(unsigned index, fake_gpu** out) {
  return give(&state.gpus[index], "HandleByIndex", out, &state.gpus[index]);
}
int nvmlDeviceGetPciInfo_v3(fake_gpu* gpu, char* out) {
  std::memset(out, 0, 68);
  gpu->bus_id.copy(out + 36, 32);
  return 0;
}
int nvmlDeviceGetMemoryInfo(fake_gpu* gpu, void* out) {
  return call(gpu, "MemoryInfo", [&] {
    put(out, 0, std::uint64_t{24} << 30);
    put(out, 8, (std::uint64_t{18} << 30) - reserved_bytes);
    put(out, 16, (std::uint64_t{6} << 30) + reserved_bytes);
    return 0;
  });
}

#ifdef OLD_NVML
int nvmlDeviceGetCurrentClocksThrottleReasons(fake_gpu* gpu, std::uint64_t* out) {
  return give(gpu, "ClockReasons", out, gpu->clock_reasons);
}
#else
int nvmlDeviceGetCurrentClocksEventReasons(fake_gpu* gpu, std::uint64_t* out) {
  return give(gpu, "ClockReasons", out, gpu->clock_reasons);
}
int nvmlDeviceGetMemoryInfo_v2(fake_gpu* gpu, void* out) {
  return call(gpu, "MemoryInfo", [&] {
    if (*static_cast<const std::uint32_t*>(out) != 0x0200'0028) return 25;
    put(out, 8, std::uint64_t{24} << 30);
    put(out, 16, reserved_bytes);
    put(out, 24, (std::uint64_t{18} << 30) - reserved_bytes);
    put(out, 32, std::uint64_t{6} << 30);
    return 0;
  });
}
int nvmlDeviceGetName(fake_gpu* gpu, char* out, unsigned size) {
  out[gpu->name.copy(out, size - 1)] = '\0';
  return 0;
}
int nvmlDeviceGetUtilizationRates(fake_gpu* gpu, unsigned* out) {
  out[1] = 7;
  return give(gpu, "UtilizationRates", out, gpu->busy);
}
int nvmlDeviceGetEncoderUtilization(fake_gpu* gpu, unsigned* out, unsigned* period_us) {
  *period_us = 167'000;
  return give(gpu, "EncoderUtilization", out, gpu->encoder);
}
int nvmlDeviceGetDecoderUtilization(fake_gpu* gpu, unsigned* out, unsigned* period_us) {
  *period_us = 167'000;
  return give(gpu, "DecoderUtilization", out, gpu->decoder);
}
int nvmlDeviceGetPowerUsage(fake_gpu* gpu, unsigned* out) {
  static const mortal made_at_first_use;
  return give(gpu, "PowerUsage", out, 123'500U);
}
int nvmlDeviceGetTotalEnergyConsumption(fake_gpu* gpu, std::uint64_t* out) {
  return give(gpu, "TotalEnergyConsumption", out, gpu->millijoules);
}
int nvmlDeviceGetClockInfo(fake_gpu* gpu, int clock, unsigned* out) {
  return clock == 0 ? give(gpu, "ClockInfo", out, gpu->mhz) : 2;
}
int nvmlDeviceGetTemperature(fake_gpu* gpu, int sensor, unsigned* out) {
  return sensor == 0 ? give(gpu, "Temperature", out, 61U) : 2;
}
int nvmlDeviceGetComputeRunningProcesses_v3(fake_gpu* gpu, unsigned* count, void* out) {
  return call(gpu, "ComputeRunningProcesses", [&] { return list(gpu->compute, count, out); });
}
int nvmlDeviceGetGraphicsRunningProcesses_v3(fake_gpu* gpu, unsigned* count, void* out) {
  return call(gpu, "GraphicsRunningProcesses", [&] { return list(gpu->graphics, count, out); });
}
int nvmlDeviceGetProcessUtilization(fake_gpu* gpu, void* out, unsigned* count,
                                    std::uint64_t since_us) {
  return call(gpu, "ProcessUtilization", [&] {
    const auto real_us = static_cast<std::uint64_t>(
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds{1});
    const std::uint64_t now_us = state.wall_us ? state.wall_us() : real_us;
    std::vector<fake_sample> recent = gpu->samples;
    for (fake_sample& s : recent) s.date_us = s.date_us != 0 ? s.date_us : now_us - s.age_us;
    std::erase_if(
        recent, [&](const fake_sample& s) { return s.date_us <= since_us || s.date_us > now_us; });
    if (recent.empty()) return 6;
    const unsigned room = *count;
    *count = static_cast<unsigned>(recent.size());
    if (out == nullptr || room < *count) return 7;
    for (std::size_t i = 0; i < recent.size(); ++i) {
      put(out, 32 * i, recent[i].pid);
      put(out, 32 * i + 8, recent[i].date_us);
      put(out, 32 * i + 16, recent[i].shaders);
      put(out, 32 * i + 20, 99U);
      put(out, 32 * i + 24, recent[i].encoder);
      put(out, 32 * i + 28, recent[i].decoder);
    }
    return 0;
  });
}
#endif
}
// NOLINTEND(readability-identifier-naming)
