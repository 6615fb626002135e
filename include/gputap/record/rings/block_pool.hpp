// The memory of all rings: blocks of one size, which threads take and the collector gives back.
#pragma once

#include <gputap/capture/history.hpp>
#include <gputap/os/mapping.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Lock-free. A block is named by the address of any of its words.
class block_pool {
 public:
  static constexpr std::size_t block_words = 2048;
  static constexpr std::size_t block_bytes = block_words * sizeof(std::uint64_t);

  // Beside what one thread may fill, and the block that each is writing to, this many are kept for
  // frames and outer scopes.
  static constexpr std::size_t reserve = 64;

  static std::size_t blocks_for(std::size_t ring_bytes, std::size_t max_threads) noexcept {
    constexpr std::size_t most_threads = 256;  // Any more take their blocks from `ring_bytes`.
    return ring_bytes / block_bytes + 2 + std::min(max_threads, most_threads) + reserve;
  }

  // `memory` is zeros, laid out as `block_area` says.
  block_pool(mapping memory, std::size_t blocks)
      : memory_{std::move(memory)},
        owners_{reinterpret_cast<std::uint64_t*>(memory_.data())},
        words_{reinterpret_cast<std::uint64_t*>(memory_.data() + block_area::table_bytes(blocks))},
        following_(blocks),
        free_(blocks),
        given_{blocks} {
    for (std::uint32_t index = 0; index < blocks; ++index) {
      free_[index].store(index, std::memory_order_relaxed);
    }
    memory_.use_huge_pages(true);
  }

  std::size_t size() const noexcept { return free_.size(); }
  bool is_in_file() const noexcept { return memory_.is_of_file(); }

  // ---- Called by recording threads.

  std::size_t free_blocks() const noexcept {
    const std::uint64_t taken = taken_.load(std::memory_order_acquire);
    return static_cast<std::size_t>(given_.load(std::memory_order_acquire) - taken);
  }

  // Makes a block that ring's next, after `previous` unless that is null. Null if none is free.
  // The one that has been free longest goes first, since a scope is known by its begin's address,
  // and two open scopes that share one could be confused.
  std::uint64_t* take(std::uint32_t ring, const std::uint64_t* previous) noexcept {
    std::uint64_t taken = taken_.load(std::memory_order_acquire);
    std::uint32_t index = 0;
    do {
      if (taken == given_.load(std::memory_order_acquire)) return nullptr;
      index = slot(taken).load(std::memory_order_relaxed);
    } while (!taken_.compare_exchange_weak(taken, taken + 1, std::memory_order_acq_rel));
    const std::uint64_t sequence = previous == nullptr ? 0 : sequence_of(previous) + 1;
    publish(owners_[index], block_area::owner(ring, sequence));
    if (previous != nullptr) following_[index_of(previous)] = index;
    return words_ + index * block_words;
  }

  // ---- Called by a ring's thread and by the collector, for the blocks of that ring.

  std::uint64_t* end_of(const std::uint64_t* word) const noexcept {
    return words_ + (index_of(word) + 1) * block_words;
  }
  std::uint64_t* block_after(const std::uint64_t* word) const noexcept {
    return words_ + following_[index_of(word)] * block_words;
  }

  // How many words its ring has had before that one.
  std::uint64_t position_of(const std::uint64_t* word) const noexcept {
    return sequence_of(word) * block_words + static_cast<std::size_t>(word - words_) % block_words;
  }

  // ---- Called by the collector.

  // In a crash ring the block is cleared, so that its next ring's words end at the first zero.
  void give_back(const std::uint64_t* word) noexcept {
    const std::size_t index = index_of(word);
    publish(owners_[index], 0);
    if (is_in_file()) std::fill_n(words_ + index * block_words, block_words, 0);
    const std::uint64_t given = given_.load(std::memory_order_relaxed);
    slot(given).store(static_cast<std::uint32_t>(index), std::memory_order_relaxed);
    given_.store(given + 1, std::memory_order_release);
  }

  // Takes the next pages' faults, so that no scope has to. False once none is left. It goes in
  // parts, since the app cannot map memory meanwhile.
  bool populate_more() noexcept {
    constexpr std::size_t part = std::size_t{2} << 20;
    if (populated_ >= memory_.size()) return false;
    memory_.populate(populated_, part);
    populated_ += part;
    return true;
  }

  void discard() const noexcept { memory_.discard(); }

 private:
  std::size_t index_of(const std::uint64_t* word) const noexcept {
    return static_cast<std::size_t>(word - words_) / block_words;
  }
  std::uint64_t sequence_of(const std::uint64_t* word) const noexcept {
    return block_area::sequence_of(published(owners_[index_of(word)]));
  }
  std::atomic<std::uint32_t>& slot(std::uint64_t count) noexcept {
    return free_[static_cast<std::size_t>(count % free_.size())];
  }

  mapping memory_;
  std::uint64_t* owners_;
  std::uint64_t* words_;
  std::size_t populated_ = 0;
  std::vector<std::uint32_t> following_;  // A ring's release of `next` publishes these.

  // A circular queue of the free blocks, and how many have ever left and entered it.
  std::vector<std::atomic<std::uint32_t>> free_;
  std::atomic<std::uint64_t> taken_{0};
  std::atomic<std::uint64_t> given_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
