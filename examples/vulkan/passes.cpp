// Times two Vulkan passes on the GPU; the second has four times the work of the first. It needs no
// display, and no GPU where Mesa's lavapipe is installed.
//
//   example-vulkan-passes run.gputap
//   gputap report run.gputap
#include <gputap/graphics/vulkan.hpp>
#include <gputap/profiler.hpp>

#include <iostream>

#include "compute_device.hpp"

namespace {

constexpr int frames = 60;
constexpr std::uint32_t light_groups = 128;

void run(const example::compute_device& gpu) {
  gputap::vulkan_timer timer{{.get_instance_proc_addr = vkGetInstanceProcAddr,
                              .instance = gpu.instance,
                              .physical_device = gpu.physical_device,
                              .device = gpu.device,
                              .family = gpu.family,
                              .host_query_reset = true}};
  if (const auto status = timer.status(); !status) std::cerr << status.error().message() << '\n';

  for (int frame = 0; frame < frames; ++frame) {
    GPUTAP_FRAME();
    gpu.begin_commands();
    {
      GPUTAP_VULKAN_SCOPE(timer, gpu.commands, "light");
      gpu.churn(light_groups);
    }
    {
      GPUTAP_VULKAN_SCOPE(timer, gpu.commands, "heavy");
      gpu.churn(4 * light_groups);
    }
    // The timer needs no wait. This one gives a CPU time to compare the passes' with.
    GPUTAP_SCOPE("submit and wait");
    gpu.submit_and_wait();
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 2) {
    std::cerr << "usage: example-vulkan-passes [OUTPUT]\n";
    return 2;
  }
  const example::compute_device gpu;

  // Whatever is refused, the app carries on.
  auto profiler = gputap::profiler::start({.output = argc > 1 ? argv[1] : "run.gputap"});
  if (!profiler) std::cerr << profiler.error().message() << '\n';
  run(gpu);
  std::cout << "Ran " << frames << " frames\n";
  if (profiler) {
    if (const auto stopped = profiler->stop(); !stopped) {
      std::cerr << stopped.error().message() << '\n';
    }
  }
}
