// What the manual's C++ snippets take for granted: headers, and their app's names.
#include <gputap/capture/reader.hpp>
#include <gputap/capture/recover.hpp>
#include <gputap/environment.hpp>
#include <gputap/export/perfetto.hpp>
#include <gputap/gpu_span.hpp>
#include <gputap/gputap.hpp>
#include <gputap/graphics/gl.hpp>
#include <gputap/graphics/vulkan.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/mock/timestamps.hpp>
#include <gputap/os/snapshot_kernel.hpp>
#include <gputap/sources/mali_xml.hpp>

#include <EGL/egl.h>
#include <GLES3/gl3.h>

#include <fstream>
#include <iostream>

using namespace std::chrono_literals;
namespace mock = gputap::mock;

extern bool running, key_pressed;
extern int pid;
extern std::uint64_t begin_ns, end_ns;
extern gputap::any_source source;
extern gputap::measurement cost;

void step_physics();
void draw();
void draw_shadows();
void swap_buffers();
void wait_for_gpu();
void fail(const gputap::error&);
void complain(const std::string&);
void show(const gputap::gpu_client&);
void show(const gputap::measurement&);
void show(const std::string&, double);

extern VkInstance instance;
extern VkPhysicalDevice physical_device;
extern VkDevice device;
extern std::uint32_t family;
extern VkQueue queue;
extern VkCommandBuffer commands;
extern VkCommandBufferBeginInfo once;
extern VkPhysicalDeviceFeatures enabled_features;

VkFence submit();
VkFence submit_shadows();
bool is_signaled(VkFence);
void draw_shadows(VkCommandBuffer);
void submit_and_present(VkCommandBuffer);

void vendor_make_queries(std::uint32_t);
void vendor_begin_query(std::uint32_t);
void vendor_end_query(std::uint32_t);
bool vendor_has_result(std::uint32_t);
std::uint64_t vendor_result(std::uint32_t);
