// Empty frames in Vulkan: see swaps.hpp.
#include "swaps.hpp"
#include "vulkan_window.hpp"

int main(int argc, char** argv) {
  try {
    const gputap::bench::vulkan_window shown;
    return gputap::bench::time_swaps(argc, argv, [&] { shown.draw([](VkCommandBuffer) {}); });
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
