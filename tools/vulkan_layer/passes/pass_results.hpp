// Brings the results of one queue's passes to the capture.
//
// A command buffer may be submitted again before its results are read. So each batch ends with a
// buffer of the layer's that copies them, to words that are this batch's alone.
#pragma once

#include "pass_replay.hpp"

namespace gputap::vulkan_layer {

// Not thread-safe. Only `close` frees what it has made, which is nothing until a batch has passes.
class pass_results {
 public:
  pass_results(const queue_below& below, std::uint32_t slots) : below_{below}, batches_(slots) {}

  // The queue is idle, or the device lost.
  void close() const {
    commands_.close();
    words_.close();
  }

  // The buffer to end the slot's batch with. Null if its passes cannot be timed, or it has none.
  VkCommandBuffer prepare(std::uint32_t slot, std::span<const shared_pass_list> lists,
                          const queue_labels& labels) {
    const auto has_queries = [](const shared_pass_list& list) { return !list->blocks().empty(); };
    if (std::ranges::none_of(lists, has_queries) || !is_ready()) return VK_NULL_HANDLE;
    batch& made = batches_[slot];
    made.labels = labels;
    const std::size_t size = lay_out(lists, made);
    if (size == 0 || !find_room(size, made)) return VK_NULL_HANDLE;
    const VkResult code = commands_.fill(made.copy, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT,
                                         [&](VkCommandBuffer buffer) {
                                           copy_results(buffer, lists, made);
                                           words_.publish(buffer, made.first_word, size);
                                         });
    if (code != VK_SUCCESS) {
      is_ready_ = false;
      return VK_NULL_HANDLE;
    }
    made.lists.assign(lists.begin(), lists.end());
    taken_ = made.taken_after;
    ++batches_in_flight_;
    return made.copy;
  }

  // The slot's batch has finished.
  void record(std::uint32_t slot, const detail::span_placement& wrapper) {
    const batch& done = batches_[slot];
    if (done.lists.empty()) return;
    freed_ = done.taken_after;
    replay_.begin(wrapper, done.labels);
    std::span offsets{done.offsets};
    for (const shared_pass_list& list : done.lists) {
      replay_.play(*list, [&](query_place query, std::size_t word) -> std::optional<std::uint64_t> {
        if (query.block == query_place::none || offsets[query.block] == not_copied) return {};
        const std::size_t each = list->blocks()[query.block].words_each;
        return words_[done.first_word + offsets[query.block] + query.index * each + word];
      });
      offsets = offsets.subspan(list->blocks().size());
    }
    replay_.finish();
  }

  // The slot's batch has finished, or will never run.
  void release(std::uint32_t slot) noexcept {
    batch& done = batches_[slot];
    if (done.lists.empty()) return;
    done.lists.clear();
    if (--batches_in_flight_ == 0) taken_ = freed_ = 0;
  }

 private:
  // Batches take these in turn, as a ring. A pass needs up to five.
  static constexpr std::size_t ring_words = 131'072;
  static constexpr std::size_t not_copied = SIZE_MAX;

  struct batch {
    std::vector<shared_pass_list> lists;  // Empty unless it is in flight.
    std::vector<std::size_t> offsets;     // From `first_word`, for each block of each list.
    queue_labels labels;                  // As they were before it.
    std::size_t first_word = 0;
    std::uint64_t taken_after = 0;
    VkCommandBuffer copy = VK_NULL_HANDLE;
  };

  bool is_ready() {
    if (!is_ready_) {
      last_use_.resize(query_blocks::most_blocks);
      is_ready_ = commands_.find_functions(below_) && words_.find_functions(below_) &&
                  commands_.open(VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT) == VK_SUCCESS &&
                  words_.open(ring_words) == VK_SUCCESS;
    }
    return *is_ready_;
  }

  // Returns how many words it needs. Of a buffer that runs twice in the batch, only the last run's
  // results are left to copy.
  std::size_t lay_out(std::span<const shared_pass_list> lists, batch& made) {
    made.offsets.clear();
    std::size_t size = 0;
    for (const shared_pass_list& list : lists) {
      for (const query_block& block : list->blocks()) {
        const std::uint64_t use = ++uses_;
        const std::uint64_t back = use - std::exchange(last_use_[block.id], use);
        if (back <= made.offsets.size()) {
          std::size_t& earlier = made.offsets[made.offsets.size() - static_cast<std::size_t>(back)];
          made.offsets.push_back(std::exchange(earlier, not_copied));
        } else {
          made.offsets.push_back(size);
          size += std::size_t{block.used} * block.words_each;
        }
      }
    }
    return size;
  }

  bool find_room(std::size_t size, batch& made) const {
    const auto next = static_cast<std::size_t>(taken_ % ring_words);
    const bool wraps = next + size > ring_words;
    made.first_word = wraps ? 0 : next;
    made.taken_after = taken_ + (wraps ? ring_words - next : 0) + size;
    return made.taken_after - freed_ <= ring_words;
  }

  void copy_results(VkCommandBuffer buffer, std::span<const shared_pass_list> lists,
                    const batch& made) const {
    auto offset = made.offsets.begin();
    for (const shared_pass_list& list : lists) {
      for (const query_block& block : list->blocks()) {
        if (const std::size_t at = *offset++; at != not_copied && block.used != 0) {
          words_.copy(buffer, block.pool, block.first, block.used, made.first_word + at,
                      block.words_each);
        }
      }
    }
  }

  queue_below below_;
  std::optional<bool> is_ready_;
  own_commands commands_;
  result_buffer words_;
  std::uint64_t taken_ = 0;  // These two count words.
  std::uint64_t freed_ = 0;
  std::vector<batch> batches_;
  std::size_t batches_in_flight_ = 0;
  std::vector<std::uint64_t> last_use_;  // By block, as counted by `uses_`.
  std::uint64_t uses_ = 0;
  pass_replay replay_;
};

}  // namespace gputap::vulkan_layer
