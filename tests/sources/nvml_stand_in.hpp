// What the stand-in for NVML answers. A test reaches it through the symbol `stand_in`.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace gputap::test {

struct fake_process {
  std::uint32_t pid = 0;
  std::uint64_t bytes = 0;
  std::uint32_t instance = ~0U;
};

struct fake_sample {
  std::uint32_t pid = 0, shaders = 0, encoder = 0, decoder = 0;
  std::uint64_t age_us = 0;
  std::uint64_t date_us = 0;  // If set, it is of that time on the wall clock, whenever it is read.
};

struct fake_gpu {
  std::string bus_id{};
  std::string name{};
  unsigned busy = 40, encoder = 10, decoder = 20, mhz = 1500;
  std::uint64_t millijoules = 1000;
  std::vector<fake_process> compute{}, graphics{};
  std::vector<fake_sample> samples{};
  std::map<std::string, int> errors{};  // By the function's name after "nvmlDeviceGet", or "*".
  std::map<std::string, int> calls{};   // By the same names.
  std::uint64_t clock_reasons = 0;
};

struct fake_nvml {
  std::vector<fake_gpu> gpus{};
  int init_error = 0;
  int inits = 0;
  int users = 0;
  int device_calls = 0;
  // If set, it is given the CPU time that each call took on an H100 with driver 580.178.04.
  std::function<void(std::chrono::nanoseconds)> spend{};
  std::function<std::uint64_t()> wall_us{};  // Empty: the real wall clock.
};

// Only the stand-in that is preloaded has it, and calls it when NVML is first started.
void prepare(fake_nvml& state);

}  // namespace gputap::test
