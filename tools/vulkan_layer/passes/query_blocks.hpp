// A device's queries for passes, lent to its command buffers in small blocks.
#pragma once

#include "../own_objects.hpp"

#include <bit>
#include <mutex>

namespace gputap::vulkan_layer {

// A queue that only computes may not use a pool that counts anything of graphics.
enum class query_kind : std::uint8_t { timestamp, graphics, compute };
inline constexpr std::size_t query_kinds = 3;

struct query_block {
  static constexpr std::uint32_t size = 32;

  VkQueryPool pool = VK_NULL_HANDLE;
  std::uint32_t first = 0;
  std::uint32_t used = 0;  // So many have been written, from the first on.
  std::uint32_t id = 0;    // Below `query_blocks::most_blocks`.
  query_kind kind = query_kind::timestamp;
  std::uint8_t words_each = 1;  // In a query's result.
};

// Thread-safe, but for `open` and `close`.
class query_blocks {
  static constexpr std::uint32_t blocks_in_pool = 64;
  static constexpr std::uint32_t most_pools = 64;  // Of each kind.

 public:
  static constexpr std::uint32_t most_blocks = query_kinds * most_pools * blocks_in_pool;

  // False if the device lacks a function. `counts_geometry` must be false where meshes may be
  // drawn, which Vulkan forbids while vertices are counted.
  bool open(const queue_below& below, bool counts_geometry) {
    device_ = below.queue.device;
    counts_geometry_ = counts_geometry;
    const auto find = below.in_device();
    return find(make_, "vkCreateQueryPool") && find(destroy_, "vkDestroyQueryPool");
  }

  void close() const {
    for (VkQueryPool pool : pools_) destroy_(device_, pool, nullptr);
  }

  bool counts_geometry() const noexcept { return counts_geometry_; }

  // Its queries have yet to be reset.
  std::optional<query_block> take(query_kind kind) {
    const std::lock_guard lock{mutex_};
    stock& from = stocks_[static_cast<std::size_t>(kind)];
    if (from.free.empty() && !add_pool(kind, from)) return std::nullopt;
    const query_block block = from.free.back();
    from.free.pop_back();
    return block;
  }

  void give_back(query_block block) noexcept {
    const std::lock_guard lock{mutex_};
    block.used = 0;
    stocks_[static_cast<std::size_t>(block.kind)].free.push_back(block);
  }

 private:
  struct stock {
    std::vector<query_block> free;  // It has room for all.
    std::uint32_t pools = 0;
    bool was_refused = false;
  };

  VkQueryPipelineStatisticFlags statistics_of(query_kind kind) const {
    constexpr VkQueryPipelineStatisticFlags geometry =
        VK_QUERY_PIPELINE_STATISTIC_INPUT_ASSEMBLY_VERTICES_BIT |
        VK_QUERY_PIPELINE_STATISTIC_INPUT_ASSEMBLY_PRIMITIVES_BIT;
    if (kind == query_kind::timestamp) return 0;
    if (kind == query_kind::compute)
      return VK_QUERY_PIPELINE_STATISTIC_COMPUTE_SHADER_INVOCATIONS_BIT;
    return (counts_geometry_ ? geometry : 0) |
           VK_QUERY_PIPELINE_STATISTIC_FRAGMENT_SHADER_INVOCATIONS_BIT;
  }

  bool add_pool(query_kind kind, stock& to) {
    if (to.was_refused || to.pools == most_pools) return false;
    to.free.reserve((std::size_t{to.pools} + 1) * blocks_in_pool);
    pools_.reserve(pools_.size() + 1);
    auto info =
        detail::vulkan_info<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    info.pipelineStatistics = statistics_of(kind);
    info.queryType =
        info.pipelineStatistics == 0 ? VK_QUERY_TYPE_TIMESTAMP : VK_QUERY_TYPE_PIPELINE_STATISTICS;
    info.queryCount = blocks_in_pool * query_block::size;
    VkQueryPool pool = VK_NULL_HANDLE;
    to.was_refused = detail::vulkan_make(make_, device_, info, pool) != VK_SUCCESS;
    if (to.was_refused) return false;
    const auto first_id = static_cast<std::uint32_t>(pools_.size()) * blocks_in_pool;
    const auto words =
        static_cast<std::uint8_t>(std::max(1, std::popcount(info.pipelineStatistics)));
    for (std::uint32_t at = blocks_in_pool; at-- != 0;) {
      to.free.push_back({pool, at * query_block::size, 0, first_id + at, kind, words});
    }
    pools_.push_back(pool);
    ++to.pools;
    return true;
  }

  VkDevice device_ = VK_NULL_HANDLE;
  bool counts_geometry_ = false;
  std::mutex mutex_;
  std::array<stock, query_kinds> stocks_{};
  std::vector<VkQueryPool> pools_;

  PFN_vkCreateQueryPool make_ = nullptr;
  PFN_vkDestroyQueryPool destroy_ = nullptr;
};

}  // namespace gputap::vulkan_layer
