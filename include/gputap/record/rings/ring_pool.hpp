// Every ring that a process has made, and those of them that its session uses.
#pragma once

#include <gputap/record/rings/directory.hpp>
#include <gputap/record/rings/thread_ring.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

struct pooled_ring : thread_ring {
  using thread_ring::thread_ring;

  thread_description description{};
  std::vector<std::uint32_t> ended_elsewhere;  // The offsets of their begins.
  std::uint32_t spans_issued = 0;
  bool has_thread = false;
  bool in_session = false;
};

// Not thread-safe. No ring is ever freed.
class ring_pool {
 public:
  const std::vector<pooled_ring*>& in_use() const noexcept { return in_use_; }

  // Makes rings in advance, since a thread's first allocation costs more than all else in its first
  // scope.
  void prepare(recorder_table* table, std::size_t threads) {
    while (spare_.size() < std::min(threads, directory::threads_prepared_for)) make_spare(table);
  }

  // A ring whose thread has exited serves the next, so short-lived threads need no more memory.
  // Null if there is none, and there may be no more.
  pooled_ring* take(recorder_table* table, const std::shared_ptr<session_memory>& memory,
                    std::size_t max_threads) {
    const bool may_add = in_use_.size() < max_threads;
    if (!vacant_.empty() && (!may_add || vacant_.front()->fullness() < 0.5)) {
      pooled_ring* const longest_vacant = vacant_.front();
      vacant_.erase(vacant_.begin());
      return longest_vacant;
    }
    if (!may_add) return nullptr;
    if (spare_.empty()) make_spare(table);
    pooled_ring* const ring = spare_.back();
    spare_.pop_back();
    ring->attach(memory, static_cast<std::uint32_t>(in_use_.size()));
    ring->ended_elsewhere.clear();
    ring->in_session = true;
    in_use_.push_back(ring);
    return ring;
  }

  // Its thread will write to it no more.
  void give_back(pooled_ring& ring) noexcept {
    ring.has_thread = false;
    if (!ring.in_session) ring.attach(nullptr);
    (ring.in_session ? vacant_ : spare_).push_back(&ring);
  }

  void end_session() noexcept {
    vacant_.clear();
    for (pooled_ring* const ring : in_use_) {
      ring->in_session = false;
      if (!ring->has_thread) give_back(*ring);
    }
    in_use_.clear();
  }

  void close_statistics() noexcept {
    for (const std::unique_ptr<pooled_ring>& ring : all_) ring->statistics.close();
  }

  void close_all() noexcept {
    for (const std::unique_ptr<pooled_ring>& ring : all_) ring->close();
  }

 private:
  // Every list has room for every ring, so nothing else here allocates.
  void make_spare(recorder_table* table) {
    for (std::vector<pooled_ring*>* const list : {&in_use_, &vacant_, &spare_}) {
      list->reserve(std::bit_ceil(all_.size() + 1));
    }
    all_.push_back(std::make_unique<pooled_ring>(table));
    spare_.push_back(all_.back().get());
  }

  std::vector<std::unique_ptr<pooled_ring>> all_;
  std::vector<pooled_ring*> in_use_;  // By their numbers in the session.
  std::vector<pooled_ring*> vacant_;  // Those of them that have no thread.
  std::vector<pooled_ring*> spare_;   // Of no session and no thread.
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
