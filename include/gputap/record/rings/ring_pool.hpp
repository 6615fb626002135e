// Every ring that a process has made, and those of them that are the streams of its session.
#pragma once

#include <gputap/record/rings/directory.hpp>
#include <gputap/record/rings/thread_ring.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

struct recording_limits {
  std::size_t ring_bytes = 0;
  std::size_t max_threads = 0;
  std::size_t max_name_bytes = 0;
  std::uint64_t max_frames = 0;  // 0: no limit.
};

struct pooled_ring : thread_ring {
  using thread_ring::thread_ring;

  name_cache names;
  std::string thread_name;
  std::vector<std::uint32_t> ended_elsewhere;  // The offsets of their begins.
  std::uint32_t spans_issued = 0;
  bool has_thread = false;
  bool in_session = false;
};

// Not thread-safe. No ring is ever freed.
class ring_pool {
 public:
  const std::vector<pooled_ring*>& in_use() const noexcept { return in_use_; }

  // A ring whose thread has exited serves the next, so short-lived threads need no more memory.
  pooled_ring* vacant(recorder_table* table, const recording_limits& limits,
                      const std::shared_ptr<const tick_clock>& clock, flight_memory* memory) {
    pooled_ring* emptiest = nullptr;
    for (pooled_ring* const ring : in_use_) {
      if (ring->has_thread) continue;
      if (emptiest == nullptr || ring->fullness() < emptiest->fullness()) emptiest = ring;
    }
    if (emptiest != nullptr && emptiest->fullness() < 0.5) return emptiest;
    if (in_use_.size() >= limits.max_threads) return emptiest;

    const auto is_spare = [](const auto& ring) { return !ring->has_thread && !ring->in_session; };
    auto spare = std::find_if(all_.begin(), all_.end(), is_spare);
    if (spare == all_.end()) spare = all_.insert(spare, std::make_unique<pooled_ring>(table));
    in_use_.reserve(all_.size());
    void* const in_file = memory == nullptr ? nullptr : memory->map_thread_ring(in_use_.size());
    if (!(*spare)->map(limits.ring_bytes, clock, in_file)) return emptiest;
    (*spare)->names = {};
    (*spare)->ended_elsewhere.clear();
    in_use_.push_back(spare->get());
    (*spare)->in_session = true;
    return spare->get();
  }

  void end_session() noexcept {
    for (pooled_ring* const ring : in_use_) {
      ring->release_memory();
      ring->in_session = false;
    }
    in_use_.clear();
  }

  void close_all() noexcept {
    for (const std::unique_ptr<pooled_ring>& ring : all_) ring->close();
  }

 private:
  std::vector<std::unique_ptr<pooled_ring>> all_;
  std::vector<pooled_ring*> in_use_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
