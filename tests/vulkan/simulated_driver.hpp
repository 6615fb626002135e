// A Vulkan driver over the simulated GPU, in virtual time. Each command is a job, and takes effect
// when that ends. Each queue family is an engine. One driver exists at a time.
#pragma once

#include <gputap/graphics/vulkan_clock.hpp>
#include <gputap/mock/machine.hpp>

#include <doctest/doctest.h>

#include <climits>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <span>

namespace gputap::test {

struct vulkan_hardware {
  float period = 1;
  std::uint32_t valid_bits = 64;
  double drift = 0;
  std::uint64_t calibration_error_ticks = 0;
  bool calibrates = true;
  bool is_cpu = false;  // As lavapipe.
  std::uint32_t vendor = 0;
};

class simulated_driver {
 public:
  static constexpr std::chrono::nanoseconds command_cost{1000};

  struct command {
    std::function<void(std::uint64_t)> effect{};
    std::string work{};
    std::chrono::nanoseconds length = command_cost;
  };
  struct command_list {
    const void* dispatch_key = nullptr;  // A loader would put it here.
    std::vector<command> commands{};
    std::uint32_t views = 1;
    VkCommandBufferUsageFlags usage = 0;
    std::string names{};  // Of its vkCmd calls.
    mock::fence last_run{};
  };

  simulated_driver(mock::gpu gpu, const vulkan_hardware& hardware)
      : gpu_{std::move(gpu)}, hardware_{hardware} {
    self = this;
  }

  vulkan_queue queue(bool host_reset, std::uint32_t family = 0) {
    return {find<VkInstance>,
            reinterpret_cast<VkInstance>(this),
            reinterpret_cast<VkPhysicalDevice>(this),
            reinterpret_cast<VkDevice>(this),
            family,
            host_reset};
  }
  VkQueue handle(std::uint32_t family = 0) { return reinterpret_cast<VkQueue>(&engines_[family]); }
  VkCommandBuffer new_commands() {
    return reinterpret_cast<VkCommandBuffer>(&lists_.emplace_back(command_list{dispatch_key}));
  }
  static command_list& list(VkCommandBuffer commands) { return as<command_list>(commands); }

  // In a statistics query, its first statistic counts `units`, its second twice that, and so on.
  void add_work(VkCommandBuffer commands, std::chrono::nanoseconds length, std::uint64_t units) {
    list(commands).names += "work ";
    list(commands).commands.push_back(
        {[=, this](std::uint64_t) { units_ += units; }, "work", length});
  }

  mock::fence submit(VkCommandBuffer commands, std::uint32_t family = 0) {
    const std::lock_guard lock{mutex_};
    mock::fence last;
    for (const command& each : list(commands).commands) {
      last = gpu_.submit({.name = each.work, .engine = engines_[family], .fixed = each.length});
      if (each.effect) running_.emplace_back(last, each.effect);
    }
    if (!list(commands).last_run.signaled()) ++submitted_while_pending;
    return list(commands).last_run = last;
  }

  // One call of vkQueueSubmit.
  VkResult submit(std::span<const VkSubmitInfo> batches, VkFence fence) {
    if (is_lost) return VK_ERROR_DEVICE_LOST;
    ++submit_calls;
    last_stream.clear();
    for (const VkSubmitInfo& batch : batches) {
      for (VkCommandBuffer commands : std::span{batch.pCommandBuffers, batch.commandBufferCount}) {
        last_job_ = submit(commands);
        const bool is_shared =
            (list(commands).usage & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) != 0;
        last_stream += (is_shared ? "[simultaneous " : "[ ") + list(commands).names + "]";
      }
    }
    if (fence == VK_NULL_HANDLE) return VK_SUCCESS;
    const std::lock_guard lock{mutex_};
    REQUIRE(as<fence_state>(fence) == fence_state::unsignaled);
    as<fence_state>(fence) = fence_state::submitted;
    running_.emplace_back(last_job_, [=](std::uint64_t) {
      if (as<fence_state>(fence) == fence_state::submitted)
        as<fence_state>(fence) = fence_state::signaled;
    });
    return VK_SUCCESS;
  }

  template <class Handle>
  static PFN_vkVoidFunction find(Handle /*handle*/, const char* name) {
    static const function_table functions = all_functions();
    const auto found = functions.find(name);
    if (found == functions.end()) return nullptr;
    const bool is_disabled = found->first.ends_with("TimestampsEXT") && !self->hardware_.calibrates;
    return is_disabled ? nullptr : found->second;
  }

  const void* dispatch_key = nullptr;
  bool is_lost = false;
  int query_pools_left = INT_MAX;
  int copies_without_result = 0;  // A GPU would wait for ever.
  int live_objects = 0;
  int stamps_without_reset = 0;
  int submit_calls = 0;
  int submitted_while_pending = 0;
  int host_reads = 0;  // Calls of vkGetQueryPoolResults.
  int misused_fences =
      0;  // Polls of one that is not submitted or is gone; resets of a pending one.
  std::string last_stream;  // The commands of the last submit, each buffer's in brackets.

 private:
  enum class fence_state { unsignaled, submitted, signaled, gone };

  using function_table = std::map<std::string, PFN_vkVoidFunction>;
  using queries = std::vector<std::optional<std::uint64_t>>;
  using words = std::vector<std::uint64_t>;

  template <class Object, class Handle>
  static Object& as(Handle handle) {
    return *reinterpret_cast<Object*>(handle);
  }
  template <class Object, class Handle>
  VkResult make(Handle* handle, Object object) {
    objects_.push_back(std::make_shared<Object>(std::move(object)));
    *handle = static_cast<Handle>(objects_.back().get());
    ++live_objects;
    return VK_SUCCESS;
  }
  static void add(VkCommandBuffer commands, const char* name,
                  std::function<void(std::uint64_t)> effect) {
    list(commands).names += std::string{name} + " ";
    list(commands).commands.push_back({std::move(effect)});
  }

  std::uint64_t ticks_at(std::uint64_t ns) const {
    const double ticks = static_cast<double>(ns) * (1 + hardware_.drift) / double{hardware_.period};
    return (static_cast<std::uint64_t>(ticks) + 12'345) & UINT64_MAX >> (64 - hardware_.valid_bits);
  }

  std::unique_lock<std::mutex> catch_up() {
    std::unique_lock lock{mutex_};
    std::erase_if(running_, [](const auto& entry) {
      const std::optional<mock::job_record> job = entry.first.job();
      if (job) entry.second(job->end_ns);
      return job.has_value();
    });
    return lock;
  }

  VkResult status_of(VkFence fence) {
    const auto lock = catch_up();
    if (is_lost) return VK_ERROR_DEVICE_LOST;
    if (as<fence_state>(fence) == fence_state::signaled) return VK_SUCCESS;
    if (as<fence_state>(fence) != fence_state::submitted) ++misused_fences;
    return VK_NOT_READY;
  }

  void set_state(VkFence fence, fence_state state, bool may_be_pending = false) {
    const auto lock = catch_up();
    const fence_state was = std::exchange(as<fence_state>(fence), state);
    if (was == fence_state::submitted && !may_be_pending) ++misused_fences;
  }

  static void clear(VkQueryPool pool, std::uint32_t first, std::uint32_t count) {
    for (std::uint32_t i = first; i < first + count; ++i) as<queries>(pool).at(i).reset();
  }

  static function_table all_functions() {
    function_table table;
#define PROVIDE(name, ...) \
  table[#name] = reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(__VA_ARGS__))
    const auto succeed = [](auto...) { return VK_SUCCESS; };
    const auto make_flag = [](auto, auto, auto, auto* out) { return self->make(out, false); };
    const auto destroy = [](auto...) { --self->live_objects; };
    PROVIDE(vkGetDeviceProcAddr, find<VkDevice>);
    PROVIDE(vkGetPhysicalDeviceProperties, [](auto, auto* out) {
      out->vendorID = self->hardware_.vendor;
      out->limits.timestampPeriod = self->hardware_.period;
      if (self->hardware_.is_cpu) out->deviceType = VK_PHYSICAL_DEVICE_TYPE_CPU;
    });
    PROVIDE(vkGetPhysicalDeviceQueueFamilyProperties, [](auto, auto* count, auto* out) {
      *count = 2;
      if (out == nullptr) return;
      out[0] = {VK_QUEUE_GRAPHICS_BIT, 1, self->hardware_.valid_bits, {}};
      out[1] = {VK_QUEUE_TRANSFER_BIT, 1, self->hardware_.valid_bits, {}};
    });
    PROVIDE(vkGetPhysicalDeviceMemoryProperties, [](auto, auto* out) {
      out->memoryTypeCount = 1;
      out->memoryTypes[0].propertyFlags = UINT32_MAX;
    });
    PROVIDE(vkGetPhysicalDeviceCalibrateableTimeDomainsEXT, [](auto, auto* count, auto* out) {
      *count = 1;
      *out = VK_TIME_DOMAIN_DEVICE_EXT;
      return VK_SUCCESS;
    });
    PROVIDE(vkGetCalibratedTimestampsEXT, [](auto, auto, auto, auto* out, auto) {
      *out = self->ticks_at(self->gpu_.now_ns()) + self->hardware_.calibration_error_ticks;
      return VK_SUCCESS;
    });
    // A new pool holds rubbish that claims to be available.
    PROVIDE(vkCreateQueryPool, [](auto, auto* info, auto, auto* out) {
      if (self->query_pools_left-- <= 0) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
      return self->make(out, queries(info->queryCount, 77));
    });
    PROVIDE(vkResetQueryPool, [](auto, auto pool, auto first, auto count) {
      const auto lock = self->catch_up();
      clear(pool, first, count);
    });
    PROVIDE(vkCmdResetQueryPool, [](auto commands, auto pool, auto first, auto count) {
      add(commands, "reset", [=](std::uint64_t) { clear(pool, first, count); });
    });
    // Each view has a timestamp of its own.
    PROVIDE(vkCmdWriteTimestamp, [](auto commands, auto, auto pool, auto first) {
      add(commands, "stamp", [=, views = list(commands).views](std::uint64_t ns) {
        for (std::uint32_t i = first; i < first + views; ++i) {
          if (as<queries>(pool).at(i)) ++self->stamps_without_reset;
          as<queries>(pool)[i] = self->ticks_at(ns);
        }
      });
    });
    PROVIDE(vkGetQueryPoolResults,
            [](auto, auto pool, auto first, auto count, auto, void* data, auto stride, auto flags) {
              ++self->host_reads;
              const auto lock = self->catch_up();
              if (self->is_lost) return VK_ERROR_DEVICE_LOST;
              auto* out = static_cast<std::uint64_t*>(data);
              VkResult code = VK_SUCCESS;
              for (std::uint32_t i = first; i < first + count; ++i, out += stride / 8) {
                const std::optional<std::uint64_t> ticks = as<queries>(pool).at(i);
                out[0] = ticks.value_or(out[0]);
                if ((flags & VK_QUERY_RESULT_WITH_AVAILABILITY_BIT) != 0) {
                  out[1] = ticks ? 1 : 0;
                } else {
                  for (std::size_t word = 1; word < stride / 8; ++word)
                    out[word] = out[0] * (word + 1);
                }
                if (!ticks) code = VK_NOT_READY;
              }
              return code;
            });
    PROVIDE(vkCmdCopyQueryPoolResults, [](auto commands, auto pool, auto first, auto count, auto to,
                                          auto offset, auto stride, auto) {
      add(commands, "copy", [=](std::uint64_t) {
        const std::size_t each = stride / 8;
        for (std::size_t i = 0; i < count * each; ++i) {
          const std::optional<std::uint64_t> found = as<queries>(pool).at(first + i / each);
          if (!found) ++self->copies_without_result;
          as<words>(to).at(offset / 8 + i) = found.value_or(0) * (i % each + 1);
        }
      });
    });
    PROVIDE(vkCmdBeginQuery, [](auto commands, auto pool, auto query, auto) {
      add(commands, "count", [=](std::uint64_t) {
        if (as<queries>(pool).at(query)) ++self->stamps_without_reset;
        self->units_ = 0;
      });
    });
    PROVIDE(vkCmdEndQuery, [](auto commands, auto pool, auto query) {
      add(commands, "counted", [=](std::uint64_t) { as<queries>(pool).at(query) = self->units_; });
    });
    PROVIDE(vkAllocateCommandBuffers, [](auto, auto* info, auto* out) {
      for (std::uint32_t i = 0; i < info->commandBufferCount; ++i) out[i] = self->new_commands();
      return VK_SUCCESS;
    });
    PROVIDE(vkBeginCommandBuffer, [](auto commands, auto* info) {
      list(commands) = {.dispatch_key = self->dispatch_key, .usage = info->flags};
      return VK_SUCCESS;
    });
    PROVIDE(vkQueueSubmit, [](auto, auto count, auto* batches, auto fence) {
      return self->submit({batches, count}, fence);
    });
    PROVIDE(vkCreateFence,
            [](auto, auto, auto, auto* out) { return self->make(out, fence_state::unsignaled); });
    PROVIDE(vkGetFenceStatus, [](auto, auto fence) { return self->status_of(fence); });
    PROVIDE(vkResetFences, [](auto, auto, auto* fence) {
      self->set_state(*fence, fence_state::unsignaled);
      return VK_SUCCESS;
    });
    // The file takes the fence's payload with it.
    PROVIDE(vkGetFenceFdKHR, [](auto, auto* info, auto) {
      self->set_state(info->fence, fence_state::unsignaled, /*may_be_pending=*/true);
      return VK_SUCCESS;
    });
    PROVIDE(vkDestroyFence, [](auto, auto fence, auto) {
      self->set_state(fence, fence_state::gone);
      --self->live_objects;
    });
    PROVIDE(vkGetBufferMemoryRequirements,
            [](auto, auto buffer, auto* out) { *out = {as<words>(buffer).size() * 8, 8, 1}; });
    PROVIDE(vkCreateBuffer, [](auto, auto* info, auto, auto* out) {
      return self->make(out, words(info->size / 8));
    });
    PROVIDE(vkAllocateMemory,
            [](auto, auto, auto, auto* out) { return self->make(out, VkBuffer{}); });
    PROVIDE(vkBindBufferMemory, [](auto, auto buffer, auto memory, auto) {
      as<VkBuffer>(memory) = buffer;
      return VK_SUCCESS;
    });
    PROVIDE(vkMapMemory, [](auto, auto memory, auto, auto, auto, void** out) {
      *out = as<words>(as<VkBuffer>(memory)).data();
      return VK_SUCCESS;
    });
    PROVIDE(vkCmdPipelineBarrier,
            [](auto commands, auto...) { list(commands).names += "barrier "; });
    PROVIDE(vkEndCommandBuffer, succeed);
    PROVIDE(vkCreateCommandPool, make_flag);
    PROVIDE(vkResetCommandPool, succeed);
    PROVIDE(vkFreeCommandBuffers, [](auto...) {});
    PROVIDE(vkCreateImageView, make_flag);
    PROVIDE(vkCreateImage, make_flag);
    PROVIDE(vkCreateFramebuffer, make_flag);
    PROVIDE(vkCreateRenderPass, make_flag);
    PROVIDE(vkDestroyImageView, destroy);
    PROVIDE(vkDestroyImage, destroy);
    PROVIDE(vkDestroyFramebuffer, destroy);
    PROVIDE(vkDestroyRenderPass, destroy);
    const auto open_pass = [](auto commands, auto...) { list(commands).names += "{ "; };
    const auto close_pass = [](auto commands) { list(commands).names += "} "; };
    PROVIDE(vkCmdBeginRenderPass, open_pass);
    PROVIDE(vkCmdBeginRendering, open_pass);
    PROVIDE(vkCmdNextSubpass, [](auto commands, auto) { list(commands).names += "| "; });
    PROVIDE(vkCmdEndRenderPass, close_pass);
    PROVIDE(vkCmdEndRendering, close_pass);
    // Each group, and each byte, takes a microsecond.
    PROVIDE(vkCmdDispatch, [](auto commands, auto groups, auto, auto) {
      self->add_work(commands, std::chrono::microseconds{groups}, groups);
    });
    PROVIDE(vkCmdFillBuffer, [](auto commands, auto, auto, auto bytes, auto) {
      self->add_work(commands, std::chrono::microseconds{bytes}, 0);
    });
    PROVIDE(vkCmdExecuteCommands, [](auto commands, auto count, auto* secondaries) {
      for (VkCommandBuffer each : std::span{secondaries, count}) {
        list(commands).names += "( " + list(each).names + ") ";
        std::ranges::copy(list(each).commands, std::back_inserter(list(commands).commands));
      }
    });
    const auto ignore = [](auto...) {};
    PROVIDE(vkCmdBeginDebugUtilsLabelEXT, ignore);
    PROVIDE(vkCmdEndDebugUtilsLabelEXT, ignore);
    PROVIDE(vkQueueBeginDebugUtilsLabelEXT, ignore);
    PROVIDE(vkQueueEndDebugUtilsLabelEXT, ignore);
    PROVIDE(vkGetPhysicalDeviceFeatures,
            [](auto, auto* out) { out->pipelineStatisticsQuery = VK_TRUE; });
    PROVIDE(vkDestroyQueryPool, destroy);
    PROVIDE(vkDestroyCommandPool, destroy);
    PROVIDE(vkDestroyBuffer, destroy);
    PROVIDE(vkFreeMemory, destroy);
#undef PROVIDE
    return table;
  }

  static inline simulated_driver* self = nullptr;

  mock::gpu gpu_;
  vulkan_hardware hardware_;
  std::array<mock::engine_class, 2> engines_{mock::engine_class::render, mock::engine_class::copy};
  std::mutex mutex_;
  std::deque<command_list> lists_;
  std::vector<std::shared_ptr<void>> objects_;
  std::vector<std::pair<mock::fence, std::function<void(std::uint64_t)>>> running_;
  mock::fence last_job_;
  std::uint64_t units_ = 0;  // Of work, since the latest statistics query began.
};

}  // namespace gputap::test
