// A simulated machine with two NVIDIA GPUs, whose NVML is the stand-in.
#pragma once

#include <gputap/mock/machine.hpp>
#include <gputap/sources/nvml/description.hpp>

#include "nvml_stand_in.hpp"
#include "sampling.hpp"

namespace gputap::test {

inline const std::string first = "0000:0a:00.0";
inline const std::string second = "0001:c1:00.0";

struct [[gnu::visibility("hidden")]] nvidia {
  explicit nvidia(std::string path = NVML_STAND_IN) : library{std::move(path)} {
    void* const loaded = dlopen(library.c_str(), RTLD_NOW | RTLD_NODELETE);
    REQUIRE(loaded != nullptr);
    nvml = reinterpret_cast<fake_nvml* (*)()>(dlsym(loaded, "stand_in"))();
    *nvml = {.gpus = {{"00000000:0A:00.0", "Card A"}, {"00000001:C1:00.0", "Card B"}}};
    set_control(first, "on");
    set_control(second, "on");
    host.add_file("/sys/bus/pci/drivers/nvidia/bind", "");
  }
  ~nvidia() {
    CHECK(nvml->users == 0);
    nvml->spend = nullptr;
    nvml->wall_us = nullptr;
  }

  void set_control(const std::string& device, const std::string& text) const {
    host.add_file("/sys/bus/pci/drivers/nvidia/" + device + "/power/control", text + "\n");
  }
  void set_status(const std::string& text) const {
    set_control(second, "auto");
    host.add_file("/sys/bus/pci/drivers/nvidia/" + second + "/power/runtime_status", text + "\n");
  }
  any_source as_default() const {
    return select(nvml_device<mock::kernel>::detail_as_default(host.kernel(), {library, 30}));
  }
  nvml_device<mock::kernel> source(int pid = 0) const {
    return nvml_device{host.kernel(), {library, pid}};
  }
  any_source open(const selection& wanted = {}, int pid = 0) const {
    return select(source(pid), wanted);
  }
  error refusal(const selection& wanted = {}) const {
    const result<lease> granted = source().enable(wanted);
    REQUIRE_FALSE(granted);
    return granted.error();
  }
  std::vector<nvml_gpu> listed() const {
    result<std::vector<nvml_gpu>> gpus = source().processes();
    REQUIRE(gpus);
    return *std::move(gpus);
  }
  // As a profiler samples it by default, for process 30.
  sampling_run paced() const {
    return {host, detail::paced_source{open({}, 30), usual_budget(), "nvml"}};
  }
  fake_gpu& gpu(std::size_t index = 0) const { return nvml->gpus[index]; }

  std::string library;
  mock::machine host;
  fake_nvml* nvml;
};

}  // namespace gputap::test
