// A program that reads NVML as it exits, as a profiler does. The stand-in aborts if it is called
// after one of its destructors. With an argument, another thread opens the source.
#include <gputap/sources/nvml_device.hpp>

#include "nvml_stand_in.hpp"

#include <thread>

namespace {

struct open_source {
  gputap::nvml_device<> device{gputap::nvml_options{NVML_STAND_IN}};
  gputap::result<gputap::lease> held = device.enable({"nvml/power"});
};
open_source* source = nullptr;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "Failed: %s\n", what);
  _exit(1);
}

gputap::reading read_power() {
  std::array<gputap::reading, 1> power{};
  require(static_cast<bool>(source->device.read(power)), "a read reports no problem");
  return power[0];
}

void open_nvml() {
  void* const library = dlopen(NVML_STAND_IN, RTLD_NOW);
  require(library != nullptr, "the stand-in loads");
  const auto state = reinterpret_cast<gputap::test::fake_nvml* (*)()>(dlsym(library, "stand_in"));
  state()->gpus = {{"00000000:0A:00.0"}};
  source = new open_source;
  require(static_cast<bool>(source->held), "the counter is enabled");
  require(read_power().quality != gputap::quality::unknown, "it is known before the exit");
}

void read_at_exit() {
  require(read_power().put_off, "it is not read during the exit");
  delete source;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): that fails the test.
int main(int count, char** /*arguments*/) {
  std::atexit(read_at_exit);
  if (count == 1) {
    open_nvml();
  } else {
    std::thread{open_nvml}.join();
  }
}
