// One thread's events on their way to the collector: a ring with one writer and one reader.
//
//   words_       tail_               next            limit                   words_ + capacity_
//     |   free     | unread words ->   | free, inline  | kept for ends | free  |
//                  ^ the collector     ^ the thread
//
// The thread stores an event's words and then `next`; the collector loads `next`, copies what lies
// before it, and then stores `tail_`. Neither waits for the other. A scope writes by itself while
// `next` is below `limit`, and otherwise calls `write`, which handles the wrap, a new epoch of the
// clock and a full ring, and then moves `limit` on. So lowering `limit` is how anyone who needs the
// next event to take the slow path asks for that.
#pragma once

#include <gputap/capture/ring_records.hpp>
#include <gputap/record/rings/tick_clock.hpp>
#include <gputap/record/scopes/abi.hpp>

#include <sys/mman.h>

#include <atomic>
#include <memory>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// How many of each `lost_item` were dropped.
class drop_counts {
 public:
  void add(lost_item item) noexcept {
    counts_[static_cast<std::size_t>(item)].fetch_add(1, std::memory_order_relaxed);
  }
  void reset() noexcept {
    for (auto& count : counts_) count.store(0, std::memory_order_relaxed);
  }
  void report(loss_cause cause, std::vector<loss>& losses) const {
    for (std::size_t i = 0; i < counts_.size(); ++i) {
      add_loss(losses,
               {static_cast<lost_item>(i), cause, counts_[i].load(std::memory_order_relaxed)});
    }
  }

 private:
  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(lost_item::gpu_span) + 1>
      counts_{};
};

class alignas(64) thread_ring : public ring_head {
 public:
  explicit thread_ring(recorder_table* table) noexcept
      : ring_head{session_state::closed, nullptr, nullptr, 0, table} {}

  // ---- Called with the recorder locked.

  // Gives it fresh, empty memory. No thread but the caller may be writing to it.
  // `in_file` is null, or that many bytes of a crash ring, whose mapping it then owns.
  bool map(std::size_t bytes, std::shared_ptr<const tick_clock> clock, void* in_file) noexcept {
    void* const memory = in_file != nullptr ? in_file : map_private(bytes);
    if (memory == MAP_FAILED) return false;
    is_in_file_ = in_file != nullptr;
    ::madvise(memory, bytes, MADV_WIPEONFORK);  // Or a fork would make every page fault again.
    ::madvise(memory, bytes, MADV_HUGEPAGE);
    if (words_ != nullptr) ::munmap(words_, size_bytes());
    next = limit = words_ = static_cast<std::uint64_t*>(memory);
    capacity_ = bytes / sizeof *words_;
    tail_.store(0, std::memory_order_relaxed);
    dropped_.reset();
    clock_ = std::move(clock);
    populated_ = false;
    return true;
  }

  // The caller takes over where any earlier thread left off.
  void hand_to_caller(std::uint64_t state, std::uint32_t thread) noexcept {
    thread_ = thread;
    introduced_ = false;
    gap_ = {};
    limit = words_;
    open_frame.store(0, std::memory_order_relaxed);
    statistics_.close();
    __atomic_store_n(&owner, with_thread(state), __ATOMIC_RELAXED);
  }

  void close() noexcept { __atomic_store_n(&owner, session_state::closed, __ATOMIC_RELAXED); }

  // The addresses stay valid, for a write that was already under way when the ring was closed.
  void release_memory() noexcept {
    if (std::exchange(is_in_file_, false)) leave_file();
    ::madvise(words_, size_bytes(), MADV_DONTNEED);
    statistics_.close();
  }

  // A forked child must not write to its parent's crash ring, even before its handlers have run.
  void send_scopes_to_recorder() noexcept { limit = words_; }
  void close_statistics() noexcept { statistics_.close(); }

  // ---- Called by its thread.

  bool is_callers(std::uint64_t state) const noexcept {
    return __atomic_load_n(&owner, __ATOMIC_RELAXED) == with_thread(state);
  }
  std::uint32_t thread() const noexcept { return thread_; }
  std::uint64_t ticks() const { return clock_->ticks(); }
  std::uint64_t now_ns() const { return clock_->now_ns(); }
  thread_times times() { return clock_->times(statistics_); }

  // Takes the page faults now, rather than inside the app's scopes.
  void populate() noexcept {
    if (std::exchange(populated_, true)) return;
    constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, from Linux 5.14.
    if (::madvise(words_, size_bytes(), populate_write) != 0) std::fill_n(words_, capacity_, 0);
  }

  // Never blocks. Gives the event's offset, or nothing when it was dropped, and counted.
  std::optional<std::uint32_t> write(lost_item item, std::uint64_t now, std::uint32_t tag,
                                     std::span<const std::uint64_t> body = {}) noexcept {
    if (has_room(body.size() + words_kept_for_ends)) return append(now, tag, body);
    count_dropped(item);
    extend_gap(now).events += 1;
    return std::nullopt;
  }

  template <class Body>
  std::optional<std::uint32_t> write_record(lost_item item, std::uint64_t now,
                                            const Body& body) noexcept {
    return write(item, now, word::long_tag(Body::type, word_count<Body>), words_of(body));
  }

  // For a record that completes an earlier one. The reader sees by itself that it is missing.
  template <class Body>
  void write_record_if_room(std::uint64_t now, const Body& body) noexcept {
    if (!has_room(word_count<Body> + most_overhead)) return;
    append(now, word::long_tag(Body::type, word_count<Body>), words_of(body));
  }

  // An end that finds no room is counted by the reader, which has its begin.
  void write_end(std::uint64_t now, std::uint32_t begun_at) noexcept {
    if (has_room(most_overhead)) {
      append(now, begun_at + word::end, {});
    } else {
      extend_gap(now).ends += 1;
    }
  }

  // A gap is written before the next event. Call this when there will be none.
  void write_pending_gap() noexcept {
    if (has_gap() && has_room(0)) append(ticks(), std::nullopt, {});
  }

  void count_dropped(lost_item item) noexcept { dropped_.add(item); }

  std::atomic<std::uint64_t> open_frame{0};  // Its number. A fiber may end it on another thread.

  // ---- Called by the collector.

  std::size_t head() const noexcept {
    return static_cast<std::size_t>(__atomic_load_n(&next, __ATOMIC_ACQUIRE) - words_);
  }
  std::size_t used(std::size_t head_at) const noexcept {
    const std::size_t tail = tail_.load(std::memory_order_acquire);  // Pairs with `consume`.
    return head_at >= tail ? head_at - tail : head_at + capacity_ - tail;
  }
  double fullness() const noexcept {
    return static_cast<double>(used(head())) / static_cast<double>(capacity_);
  }

  // The words before `head_at`, oldest first, in two parts if the ring wraps among them.
  std::array<std::span<std::uint64_t>, 2> unread(std::size_t head_at) const noexcept {
    const std::size_t tail = tail_.load(std::memory_order_relaxed);
    if (head_at >= tail) return {{{words_ + tail, head_at - tail}, {}}};
    return {{{words_ + tail, capacity_ - tail}, {words_, head_at}}};
  }
  bool is_in_file() const noexcept { return is_in_file_; }
  void consume(std::size_t count) noexcept {
    tail_.store((tail_.load(std::memory_order_relaxed) + count) % capacity_,
                std::memory_order_release);
  }

  const drop_counts& dropped() const noexcept { return dropped_; }

 private:
  // Begins stop short of a full ring, so that the scopes which are open can still end.
  static constexpr std::size_t words_kept_for_ends = 1024;
  // A sync, a thread, a gap and an offset record, the event's own word, and one that stays empty.
  static constexpr std::size_t most_overhead = 1 + 2 + 4 + 1 + 1 + 1;

  static void* map_private(std::size_t bytes) noexcept {
    return ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }

  // Not by MAP_FIXED, which may leave a hole when memory is short, and which TSan takes for a
  // write.
  void leave_file() noexcept {
    const std::size_t bytes = size_bytes();
    void* const blank = map_private(bytes);
    if (blank == MAP_FAILED) return;
    if (::mremap(blank, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, words_) == MAP_FAILED) {
      ::munmap(blank, bytes);
    }
  }

  std::size_t size_bytes() const noexcept { return capacity_ * sizeof *words_; }

  bool has_gap() const noexcept { return gap_.events != 0 || gap_.ends != 0; }

  gap_body& extend_gap(std::uint64_t now) noexcept {
    if (!has_gap()) gap_.since_ticks = now;
    limit = words_;  // The next event must come here, to record the gap before itself.
    return gap_;
  }

  bool has_room(std::size_t more) const noexcept {
    return capacity_ - used(static_cast<std::size_t>(next - words_)) >= most_overhead + more;
  }

  std::uint32_t append(std::uint64_t now, std::optional<std::uint32_t> tag,
                       std::span<const std::uint64_t> body) noexcept {
    using word::record_type;
    auto at = static_cast<std::size_t>(next - words_);
    const auto after = [&](std::size_t index) { return index + 1 == capacity_ ? 0 : index + 1; };
    // The first word is stored last, so that a crash ring holds all of these or none.
    const std::size_t first_at = at;
    std::uint64_t first = 0;
    const auto put = [&](std::uint64_t value) {
      (at == first_at ? first : words_[at]) = value;
      at = after(at);
      offset_is_due_ |= at == 0;
    };
    if (word::high_half(now) != epoch || !introduced_) {
      epoch = word::high_half(now);
      put(word::from_halves(epoch, word::long_tag(record_type::sync, 0)));
    }
    const std::uint64_t time = word::from_halves(word::low_half(now), 0);
    if (!std::exchange(introduced_, true)) {
      put(time + word::long_tag(record_type::thread, 1));
      put(thread_);
      offset_is_due_ = true;
    }
    if (has_gap()) {
      put(time + word::long_tag(gap_body::type, word_count<gap_body>));
      for (const std::uint64_t field : words_of(gap_)) put(field);
      gap_ = {};
    }
    if (offset_is_due_) {
      put(word::from_halves(word::offset_of(words_ + after(at)),
                            word::long_tag(record_type::ring_offset, 0)));
      offset_is_due_ = false;
    }
    const std::uint32_t offset = word::offset_of(words_ + at);
    if (tag) put(time + *tag);
    for (const std::uint64_t field : body) put(field);
    __atomic_store_n(words_ + first_at, first, __ATOMIC_RELEASE);
    __atomic_store_n(&next, words_ + at, __ATOMIC_RELEASE);
    limit = words_ + inline_limit(at);
    return offset;
  }

  // How far scopes may go by themselves: not to the wrap, nor into the words kept for ends.
  std::size_t inline_limit(std::size_t at) const noexcept {
    const std::size_t room = capacity_ - used(at);
    const std::size_t kept = words_kept_for_ends + most_overhead;
    if (room <= kept || offset_is_due_ || !clock_->is_cpu_counter()) return 0;
    return std::min(at + room - kept, capacity_ - 2);
  }

  std::uint64_t* words_ = nullptr;
  std::size_t capacity_ = 0;
  std::shared_ptr<const tick_clock> clock_;
  gap_body gap_;
  std::uint32_t thread_ = 0;
  bool introduced_ = false;     // Whether a record has said which thread follows.
  bool offset_is_due_ = false;  // The ring has wrapped since it last stated an offset.
  bool populated_ = false;
  bool is_in_file_ = false;
  scheduler_statistics statistics_;
  drop_counts dropped_;
  alignas(64) std::atomic<std::size_t> tail_{0};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
