// Vulkan's pipeline statistics, as a meter's source.
#pragma once

#include <gputap/core/pipeline_statistics.hpp>
#include <gputap/graphics/query_source.hpp>
#include <gputap/graphics/vulkan_queries.hpp>

namespace gputap::inline v2 {

// Members are only ever appended.
struct vulkan_statistics_options {
  // Set it if measured scopes that nest or overlap are always outside render passes, or all in one
  // subpass. Each then has its counts. Otherwise only the outermost has.
  bool may_nest = false;

  // Set it if a measured scope may draw mesh tasks. Vulkan then forbids counting vertices and
  // primitives, so those are left out.
  bool draws_mesh_tasks = false;
};

// Counts `gpu.vertices`, `gpu.primitives` and `gpu.fragments` on a queue that draws, and
// `gpu.compute_invocations` on one that computes. It needs the features `pipelineStatisticsQuery`
// and `hostQueryReset`. Vulkan lets one such query be active in a command buffer, and cannot say
// whether the app's is: pause the meter around those.
class vulkan_statistics {
 public:
  // `queue` is the timer's. `enabled` holds the features that the device was made with.
  vulkan_statistics(const vulkan_queue& queue, const VkPhysicalDeviceFeatures& enabled,
                    const vulkan_statistics_options& options = {})
      : queue_{queue},
        is_enabled_{enabled.pipelineStatisticsQuery != VK_FALSE},
        options_{options} {}

  result<std::vector<counter_info>> open(const gpu_query_request& request) {
    const result<VkQueueFlags> abilities = examine_queue();
    if (!abilities) return abilities.error();
    auto info =
        detail::vulkan_info<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    const std::vector<counter_info> all = detail::pipeline_statistics();
    std::vector<counter_info> offered;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const bool computes = i == detail::statistic::compute_invocations;
      if ((*abilities & (computes ? VK_QUEUE_COMPUTE_BIT : VK_QUEUE_GRAPHICS_BIT)) == 0) continue;
      if (options_.draws_mesh_tasks && !computes && i != detail::statistic::fragments) continue;
      info.pipelineStatistics |= bits[i];
      offered.push_back(all[i]);
    }
    views_ = request.max_views;
    info.queryType = VK_QUERY_TYPE_PIPELINE_STATISTICS;
    // A subpass with too many views stops the timer, and must not write outside the pool first.
    info.queryCount = request.queries * views_ + detail::vulkan_queries::most_views;
    const VkResult code = detail::vulkan_make(make_, queue_.device, info, pool_);
    if (code != VK_SUCCESS) return detail::vulkan_failure(code);
    reset_(queue_.device, pool_, 0, info.queryCount);
    return offered;
  }

  void close() const { destroy_(queue_.device, pool_, nullptr); }

  bool can_split() const { return options_.may_nest; }

  void begin(VkCommandBuffer commands, std::uint32_t query) const {
    begin_(commands, pool_, query * views_, 0);
  }
  void end(VkCommandBuffer commands, std::uint32_t query) const {
    end_(commands, pool_, query * views_);
  }
  void recycle(std::uint32_t query) const { reset_(queue_.device, pool_, query * views_, views_); }

  // A multiview subpass takes a query for each view, and only their sum has a meaning. The timer
  // then asks only once the command buffer has finished, so those that are missing were not used.
  bool read(std::uint32_t query, std::span<reading> out) const {
    constexpr std::size_t stride = detail::statistic::count + 1;  // With the availability.
    for (std::uint32_t view = 0; view < views_; ++view) {
      std::array<std::uint64_t, 3 * stride> found{};  // Lavapipe writes past an unavailable query.
      const VkResult code = results_(
          queue_.device, pool_, query * views_ + view, 1, sizeof found, found.data(),
          stride * sizeof found[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WITH_AVAILABILITY_BIT);
      if (code < VK_SUCCESS) return false;
      if (found[out.size()] == 0) return view != 0;
      for (std::size_t i = 0; i < out.size(); ++i) out[i] = out[i].value + found[i];
    }
    return true;
  }

 private:
  // Results come in the order of their bits, which is that of `pipeline_statistics()`.
  static constexpr std::array<VkQueryPipelineStatisticFlags, detail::statistic::count> bits{
      VK_QUERY_PIPELINE_STATISTIC_INPUT_ASSEMBLY_VERTICES_BIT,
      VK_QUERY_PIPELINE_STATISTIC_INPUT_ASSEMBLY_PRIMITIVES_BIT,
      VK_QUERY_PIPELINE_STATISTIC_FRAGMENT_SHADER_INVOCATIONS_BIT,
      VK_QUERY_PIPELINE_STATISTIC_COMPUTE_SHADER_INVOCATIONS_BIT};

  static error refusal(std::errc code, std::string_view cause, std::string_view remedy) {
    return detail::make_error(code, "count the GPU's work with Vulkan", cause,
                              detail::concat(remedy, "; scopes are timed all the same"));
  }

  // Finds the functions, and gives what the queue can do.
  result<VkQueueFlags> examine_queue() {
    const result<detail::vulkan_finder<VkDevice>> find = detail::device_finder(queue_);
    if (!find) return find.error();
    const result<detail::vulkan_clock> clock = detail::vulkan_clock::open(queue_, find->get);
    if (!clock) return clock.error();
    if ((clock->abilities() & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)) == 0) {
      return refusal(std::errc::not_supported, "the queue neither draws nor computes",
                     "Use a timer alone on this queue");
    }
    if (!is_enabled_) {
      return refusal(std::errc::not_supported,
                     "the device was made without the feature `pipelineStatisticsQuery`",
                     "Enable it where vkGetPhysicalDeviceFeatures offers it");
    }
    if (!queue_.host_query_reset ||
        (!(*find)(reset_, "vkResetQueryPool") && !(*find)(reset_, "vkResetQueryPoolEXT"))) {
      return refusal(std::errc::not_supported, "queries cannot be reset on the host",
                     "Enable the feature `hostQueryReset`, and set `host_query_reset`");
    }
    const bool has_functions =
        (*find)(make_, "vkCreateQueryPool") && (*find)(destroy_, "vkDestroyQueryPool") &&
        (*find)(begin_, "vkCmdBeginQuery") && (*find)(end_, "vkCmdEndQuery") &&
        (*find)(results_, "vkGetQueryPoolResults");
    if (!has_functions) return detail::vulkan_clock::missing_functions();
    return clock->abilities();
  }

  vulkan_queue queue_;
  bool is_enabled_;
  vulkan_statistics_options options_;
  std::uint32_t views_ = 1;
  VkQueryPool pool_ = VK_NULL_HANDLE;

  PFN_vkCreateQueryPool make_ = nullptr;
  PFN_vkDestroyQueryPool destroy_ = nullptr;
  PFN_vkResetQueryPool reset_ = nullptr;
  PFN_vkCmdBeginQuery begin_ = nullptr;
  PFN_vkCmdEndQuery end_ = nullptr;
  PFN_vkGetQueryPoolResults results_ = nullptr;
};

static_assert(gpu_query_source<vulkan_statistics, VkCommandBuffer>);

}  // namespace gputap::inline v2
