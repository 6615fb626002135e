// Brings the results of one queue's passes to the capture.
//
// The host reads them once the batch has finished, if each of its command buffers runs only once.
// Any other may be submitted again before then. So its batch ends with a buffer of the layer's that
// copies them, to words that are this batch's alone. That makes some GPUs drain their pipeline.
#pragma once

#include "pass_replay.hpp"

namespace gputap::vulkan_layer {

// Not thread-safe. Only `close` frees what it has made, which is nothing until a batch needs a
// copy.
class pass_results {
 public:
  // `always_copies` is for a driver that waits for the whole device when the host reads a query.
  pass_results(const queue_below& below, std::uint32_t slots, bool always_copies)
      : below_{below}, batches_(slots) {
    if (!always_copies) below.in_device()(get_results_, "vkGetQueryPoolResults");
  }

  // The queue is idle, or the device lost.
  void close() const {
    commands_.close();
    words_.close();
  }

  // Gives the buffer to end the slot's batch with, which is null if it needs none. Empty if the
  // batch has no passes, or they cannot be timed.
  std::optional<VkCommandBuffer> prepare(std::uint32_t slot,
                                         std::span<const shared_pass_list> lists,
                                         const queue_labels& labels) {
    const auto has_queries = [](const shared_pass_list& list) { return !list->blocks().empty(); };
    const auto needs_copy = [&](const shared_pass_list& list) {
      return has_queries(list) && (get_results_ == nullptr || !list->runs_once());
    };
    if (std::ranges::none_of(lists, has_queries)) return std::nullopt;
    batch& made = batches_[slot];
    made.labels = labels;
    made.is_copied = std::ranges::any_of(lists, needs_copy);
    lay_out(lists, made);
    if (made.is_copied && !record_copy(lists, made)) return std::nullopt;
    made.lists.assign(lists.begin(), lists.end());
    ++batches_in_flight_;
    if (!made.is_copied) return VkCommandBuffer{};
    taken_ = made.taken_after;
    return made.copy;
  }

  // The slot's batch has finished.
  void record(std::uint32_t slot, const detail::span_placement& wrapper) {
    batch& done = batches_[slot];
    if (done.lists.empty()) return;
    if (done.is_copied) freed_ = done.taken_after;
    const std::span<const std::uint64_t> words =
        done.is_copied ? words_.words(done.first_word, done.size) : read_on_host(done);
    replay_.begin(wrapper, done.labels);
    std::span offsets{done.offsets};
    for (const shared_pass_list& list : done.lists) {
      replay_.play(*list, [&](query_place query, std::size_t word) -> std::optional<std::uint64_t> {
        if (query.block == query_place::none || offsets[query.block] == no_results) return {};
        const std::size_t each = list->blocks()[query.block].words_each;
        return words[offsets[query.block] + query.index * each + word];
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
  static constexpr std::size_t no_results = SIZE_MAX;

  struct batch {
    std::vector<shared_pass_list> lists;  // Empty unless it is in flight.
    std::vector<std::size_t> offsets;     // In its words, for each block of each list.
    queue_labels labels;                  // As they were before it.
    std::size_t size = 0;                 // In words.
    bool is_copied = false;               // The rest is only for one that is.
    std::size_t first_word = 0;
    std::uint64_t taken_after = 0;
    VkCommandBuffer copy = VK_NULL_HANDLE;
  };

  bool is_ready() {
    if (!is_ready_) {
      is_ready_ = commands_.find_functions(below_) && words_.find_functions(below_) &&
                  commands_.open(VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT) == VK_SUCCESS &&
                  words_.open(ring_words) == VK_SUCCESS;
    }
    return *is_ready_;
  }

  // Of a buffer that runs twice in the batch, only the last run's results are left.
  void lay_out(std::span<const shared_pass_list> lists, batch& made) {
    made.offsets.clear();
    made.size = 0;
    last_use_.resize(query_blocks::most_blocks);
    for (const shared_pass_list& list : lists) {
      for (const query_block& block : list->blocks()) {
        const std::uint64_t use = ++uses_;
        const std::uint64_t back = use - std::exchange(last_use_[block.id], use);
        if (back <= made.offsets.size()) {
          std::size_t& earlier = made.offsets[made.offsets.size() - static_cast<std::size_t>(back)];
          made.offsets.push_back(std::exchange(earlier, no_results));
        } else {
          made.offsets.push_back(made.size);
          made.size += std::size_t{block.used} * block.words_each;
        }
      }
    }
  }

  bool find_room(batch& made) const {
    const auto next = static_cast<std::size_t>(taken_ % ring_words);
    const bool wraps = next + made.size > ring_words;
    made.first_word = wraps ? 0 : next;
    made.taken_after = taken_ + (wraps ? ring_words - next : 0) + made.size;
    return made.taken_after - freed_ <= ring_words;
  }

  // Calls `visit(block, offset)` for each that has results.
  template <class Visit>
  static void for_each_block(std::span<const shared_pass_list> lists, batch& of, Visit visit) {
    auto next = of.offsets.begin();
    for (const shared_pass_list& list : lists) {
      for (const query_block& block : list->blocks()) {
        if (std::size_t& offset = *next++; offset != no_results && block.used != 0)
          visit(block, offset);
      }
    }
  }

  bool record_copy(std::span<const shared_pass_list> lists, batch& made) {
    if (made.size == 0 || !is_ready() || !find_room(made)) return false;
    const auto copy_all = [&](VkCommandBuffer buffer) {
      for_each_block(lists, made, [&](const query_block& block, std::size_t offset) {
        words_.copy(buffer, block.pool, block.first, block.used, made.first_word + offset,
                    block.words_each);
      });
      words_.publish(buffer, made.first_word, made.size);
    };
    is_ready_ = commands_.fill(made.copy, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT, copy_all) ==
                VK_SUCCESS;
    return *is_ready_;
  }

  std::span<const std::uint64_t> read_on_host(batch& done) {
    read_.resize(done.size);
    for_each_block(done.lists, done, [&](const query_block& block, std::size_t& offset) {
      const std::size_t stride = block.words_each * sizeof(std::uint64_t);
      if (get_results_(below_.queue.device, block.pool, block.first, block.used,
                       block.used * stride, &read_[offset], stride,
                       VK_QUERY_RESULT_64_BIT) != VK_SUCCESS)
        offset = no_results;
    });
    return read_;
  }

  queue_below below_;
  PFN_vkGetQueryPoolResults get_results_ = nullptr;
  std::vector<std::uint64_t> read_;  // Kept for its memory.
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
