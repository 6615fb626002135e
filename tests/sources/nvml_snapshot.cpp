// What `gputap snapshot` saves of NVIDIA's driver.
#include <command/snapshot/nvidia.hpp>

#include "nvml_machine.hpp"

namespace gputap::test {
namespace {

struct nvidia_to_save : nvidia {
  nvidia_to_save() {
    host.add_file("/dev/nvidiactl", "");
    host.add_file("/proc/driver/nvidia/version", "NVRM version: 580.178.04\n");
  }

  command::snapshot_contents save() const {
    command::snapshot_contents saved;
    command::add_nvidia(host.kernel(), saved, {library});
    return saved;
  }
};

TEST_CASE_FIXTURE(nvidia_to_save, "a snapshot holds what NVML says, and what it refuses") {
  host.add_process(30, "game");
  gpu().graphics = {{30, 4096}, {31, ~0ULL}};
  gpu().samples = {{30, 25}};
  gpu(1).errors["Temperature"] = 3;
  const command::snapshot_contents saved = save();
  CHECK(saved.devices == std::vector{first, second});
  CHECK(saved.processes == std::set<std::string>{"game"});
  CHECK_CONTAINS(saved.files.at("proc/driver/nvidia/version"), "580.178.04");
  CHECK(saved.files.at("sys/bus/pci/drivers/nvidia/" + first + "/power/control") == "on\n");
  for (const char* line :
       {"0000:0a:00.0: Card A\n  nvml/busy: 0.4\n", "nvml/memory-used: 6442450944 bytes\n",
        "nvml/power: 123.5 W\n", "gpu.throttle.heat: 0\n",
        "process 30 (game): memory 4096 bytes, shaders 0.25, encoder 0,",
        "process 31 (not visible): memory unknown",
        "nvml/temperature of 0001:c1:00.0: this GPU does not report it"}) {
    CHECK_CONTAINS(saved.files.at("nvml.txt"), line);
  }
}

TEST_CASE_FIXTURE(nvidia_to_save, "a snapshot says why NVML does not start") {
  nvml->init_error = 18;
  CHECK_CONTAINS(save().files.at("nvml.txt"), "differ in version");
}

TEST_CASE_FIXTURE(nvidia_to_save, "a snapshot leaves a sleeping NVIDIA GPU asleep") {
  set_status("suspended");
  const command::snapshot_contents saved = save();
  CHECK(nvml->inits == 0);
  CHECK(saved.asleep == std::vector{second});
  CHECK_FALSE(saved.files.contains("nvml.txt"));
}

}  // namespace
}  // namespace gputap::test
