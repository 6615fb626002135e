// One thread's events on their way to the collector: a chain of blocks from the session's pool,
// with one writer and one reader.
//
//    tail_                                        next           limit
//   | read | unread |-->| unread          |-->| unread | free, inline  |  |
//          ^ the collector                             ^ the thread
//
// The thread stores an event's words and then `next`; the collector loads `next`, copies what lies
// before it, and gives back each block that it has passed. Neither waits for the other. A scope
// writes by itself while `next` is below `limit`, and otherwise calls the recorder, which handles a
// block's end, a new epoch of the clock and a full ring, and then moves `limit` on. So clearing
// `limit` is how anyone who needs the next event to take the slow path asks for that.
//
// The ring is full when it holds `ring_bytes` unread, or the pool is down to its reserve. Inner
// events are then dropped, and the reserve goes to frames and to the scopes that are long.
#pragma once

#include <gputap/record/rings/postponed_events.hpp>
#include <gputap/record/rings/session_memory.hpp>
#include <gputap/record/scopes/abi.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// How many of each `lost_item` were dropped.
class drop_counts {
 public:
  void add(lost_item item, std::uint64_t count = 1) noexcept {
    counts_[static_cast<std::size_t>(item)].fetch_add(count, std::memory_order_relaxed);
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
  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(lost_item::gpu_pass) + 1>
      counts_{};
};

// What a reader that starts between two of a ring's events must be told.
struct ring_position {
  std::uint32_t thread = 0;
  std::uint32_t epoch = 0;
  std::uint32_t offset = 0;
};

// What is dropped first when memory is short.
enum class importance : std::uint8_t {
  inner,
  outer,  // A long scope, or what completes an event that has been recorded.
  frame,
};

class alignas(64) thread_ring : public ring_head {
 public:
  explicit thread_ring(recorder_table* table) noexcept
      : ring_head{session_state::closed, nullptr, nullptr, 0, table} {}

  // ---- Called with the recorder locked.

  // Makes it that session's ring of that number, or with null no session's. No thread but the
  // caller may be writing to it.
  void attach(std::shared_ptr<session_memory> memory, std::uint32_t number = 0) noexcept {
    memory_ = std::move(memory);
    number_ = number;
    next = limit = last_block_ = tail_ = nullptr;
    consumed_.store(0, std::memory_order_relaxed);
    postponed_.clear();
    growing_ = {};
    dropped_.reset();
  }

  const std::shared_ptr<session_memory>& memory() const noexcept { return memory_; }

  // The caller takes over where any earlier thread left off.
  void hand_to_caller(std::uint64_t state, std::uint32_t thread) noexcept {
    thread_ = thread;
    introduced_ = false;
    dropped_.add(lost_item::scope, postponed_.begins());
    postponed_.clear();
    growing_ = {};
    limit = nullptr;
    open_frame.store(0, std::memory_order_relaxed);
    statistics.close();
    __atomic_store_n(&owner, with_thread(state), __ATOMIC_RELAXED);
  }

  void close() noexcept { __atomic_store_n(&owner, session_state::closed, __ATOMIC_RELAXED); }

  // A forked child must not write to its parent's crash ring, even before its handlers have run.
  void send_scopes_to_recorder() noexcept { limit = nullptr; }

  // ---- Called by its thread. None of these blocks.

  bool is_callers(std::uint64_t state) const noexcept {
    return __atomic_load_n(&owner, __ATOMIC_RELAXED) == with_thread(state);
  }
  std::uint32_t thread() const noexcept { return thread_; }
  const site_table& sites() const noexcept { return memory_->sites; }
  std::uint64_t ticks() const { return memory_->clock->ticks(); }
  std::uint64_t now_ns() const { return memory_->clock->now_ns(); }
  frame_beat& beat() noexcept { return memory_->beat; }
  thread_times times() { return memory_->clock->times(statistics, memory_->bells->sampler); }

  // Gives the event's offset, or nothing when it was dropped, and counted.
  std::optional<std::uint32_t> write(lost_item item, std::uint64_t now, std::uint32_t tag,
                                     std::span<const std::uint64_t> body = {}) noexcept {
    write_growing();
    const importance rank = item == lost_item::frame ? importance::frame : importance::inner;
    if (make_room(rank, body.size())) return append(now, tag, body);
    if (item == lost_item::scope) {
      if (const auto offset = postponed_.add_begin(now, tag)) return offset;
    }
    count_dropped(item);
    postponed_.note_dropped(now);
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
    write_if_room(now, Body::type, words_of(body), importance::outer);
  }

  // False if there was none. Nothing is counted, and no gap is recorded.
  bool write_if_room(std::uint64_t now, word::record_type type, std::span<const std::uint64_t> body,
                     importance rank) noexcept {
    write_growing();
    if (!make_room(rank, body.size())) return false;
    append(now, word::long_tag(type, static_cast<std::uint32_t>(body.size())), body);
    return true;
  }

  // An end that never finds room is counted by the reader, which has its begin.
  void write_end(std::uint64_t now, std::uint32_t begun_at,
                 importance rank = importance::outer) noexcept {
    write_growing();
    const std::optional<std::uint64_t> begun = postponed_.latest_begin(begun_at);
    if (make_room(begun && is_short(now - *begun) ? importance::inner : rank)) {
      append(now, begun_at + word::end, {});
    } else if (begun) {
      postponed_.drop_latest_begin();
      count_dropped(lost_item::scope);
    } else if (postponed_.add_end(now, begun_at)) {
      count_dropped(lost_item::scope);
    }
  }

  // The scope is held back until the next event, since it may grow. A long one is written in
  // parts, so that a capture of a hang shows it.
  void extend_scope(std::uint32_t tag, std::uint64_t length_ns) noexcept {
    constexpr double longest_part_ns = 250e6;
    const double ns_per_tick = memory_->clock->ns_per_tick();
    const std::uint64_t now = ticks();
    const auto length = static_cast<std::uint64_t>(static_cast<double>(length_ns) / ns_per_tick);
    const std::uint64_t begin = now - std::min(now, length);
    if (begin > growing_.end) write_growing();
    if (growing_.tag == 0) growing_ = {tag, std::max(begin, growing_.end)};
    growing_.end = std::max(now, growing_.begin);
    limit = nullptr;
    if (static_cast<double>(growing_.end - growing_.begin) * ns_per_tick >= longest_part_ns) {
      write_growing();
    }
  }

  // What was postponed is written before the next event. Call this when there will be none.
  void flush() noexcept {
    write_growing();
    if (!postponed_.empty() && make_room(importance::frame)) write_postponed(ticks());
  }

  void count_dropped(lost_item item, std::uint64_t count = 1) noexcept {
    dropped_.add(item, count);
  }

  std::atomic<std::uint64_t> open_frame{0};  // Its number. A fiber may end it on another thread.
  scheduler_statistics statistics;

  // ---- Called by the collector.

  // How many words it has ever been given.
  std::uint64_t written() const noexcept {
    const std::uint64_t* const head = __atomic_load_n(&next, __ATOMIC_ACQUIRE);
    return head == nullptr ? 0 : memory_->blocks.position_of(head);
  }
  // The same, and where that leaves a reader. The recorder is locked. An epoch is stored before the
  // record that states it, and after every word of the one before.
  std::pair<std::uint64_t, ring_position> written_and_position() const noexcept {
    for (;;) {
      const std::uint32_t its_epoch = __atomic_load_n(&epoch, __ATOMIC_ACQUIRE);
      const std::uint64_t* const head = __atomic_load_n(&next, __ATOMIC_ACQUIRE);
      if (its_epoch != __atomic_load_n(&epoch, __ATOMIC_ACQUIRE)) continue;
      return {head == nullptr ? 0 : memory_->blocks.position_of(head),
              {thread_, its_epoch, word::offset_of(head)}};
    }
  }
  std::uint64_t consumed() const noexcept { return consumed_.load(std::memory_order_relaxed); }
  double fullness() const noexcept {
    const std::uint64_t before = consumed();
    return static_cast<double>(written() - before) / static_cast<double>(memory_->ring_words);
  }

  // Calls `visit(span)` for the unread words before the position `until`, in order. `visit` may
  // consume them. Blocks that lie side by side come together, up to about `enough` words.
  template <class Visit>
  void read(std::uint64_t until, std::size_t enough, Visit visit) const {
    auto left = static_cast<std::size_t>(until - consumed());
    for (std::uint64_t* at = left == 0 ? nullptr : tail_; left != 0;) {
      const std::uint64_t* const first = at;
      std::size_t count = 0;
      while (count != left && count < enough && at == first + count) {
        count += advance(at, left - count);
      }
      left -= count;
      visit(std::span{first, count});
    }
  }

  void consume(std::size_t count) noexcept {
    consumed_.store(consumed() + count, std::memory_order_relaxed);
    while (count != 0) {
      const std::uint64_t* const from = tail_;
      const std::size_t passed = advance(tail_, count);
      if (from + passed == memory_->blocks.end_of(from)) memory_->blocks.give_back(from);
      count -= passed;
    }
  }

  // Begins that are still postponed when the session is over will never be written.
  void report_dropped(bool is_over, std::vector<loss>& losses) const {
    dropped_.report(loss_cause::ring_full, losses);
    if (is_over) add_loss(losses, {lost_item::scope, loss_cause::ring_full, postponed_.begins()});
  }

 private:
  // A sync, a thread and an offset record, and the event's own word.
  static constexpr std::size_t most_overhead = 1 + 2 + 1 + 1;
  static constexpr std::size_t gap_words = most_overhead + word_count<gap_body>;

  struct growing_scope {
    std::uint32_t tag = 0;  // 0 once it has been written.
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  void write_growing() noexcept {
    if (growing_.tag == 0) return;
    const std::uint32_t tag = std::exchange(growing_.tag, 0);
    if (const auto offset = write(lost_item::scope, growing_.begin, tag)) {
      write_end(growing_.end, *offset);
    }
  }

  // Moves on by up to `most` words, but no further than the start of the next block.
  std::size_t advance(std::uint64_t*& at, std::size_t most) const noexcept {
    const auto in_block = static_cast<std::size_t>(memory_->blocks.end_of(at) - at);
    at = most < in_block ? at + most : memory_->blocks.block_after(at);
    return std::min(most, in_block);
  }

  bool is_short(std::uint64_t ticks) const noexcept {
    constexpr double shortest_kept_ns = 100'000;
    return static_cast<double>(ticks) * memory_->clock->ns_per_tick() < shortest_kept_ns;
  }

  // How many more words inner events may take.
  std::size_t allowance() const noexcept {
    if (memory_->blocks.free_blocks() <= block_pool::reserve) return 0;
    const std::uint64_t unread =
        std::min<std::uint64_t>(written() - consumed(), memory_->ring_words);
    return memory_->ring_words - static_cast<std::size_t>(unread);
  }

  // Adds blocks until the postponed events and one with that long a body fit. If it fails, the next
  // event comes to the recorder too.
  bool make_room(importance rank, std::size_t body_words = 0) noexcept {
    block_pool& pool = memory_->blocks;
    limit = nullptr;
    if ((rank == importance::inner && allowance() <= body_words) ||
        (rank == importance::outer && pool.free_blocks() <= block_pool::reserve / 4)) {
      return false;
    }
    const std::size_t records = postponed_.empty() ? 0 : 2 * postponed_.events().size() + 1;
    const std::uint64_t wanted = written() + records * gap_words + most_overhead + body_words;
    while (last_block_ == nullptr ||
           pool.position_of(last_block_) + block_pool::block_words <= wanted) {
      std::uint64_t* const block = pool.take(number_, last_block_);
      if (block == nullptr) return false;
      if (std::exchange(last_block_, block) == nullptr) {
        tail_ = block;
        __atomic_store_n(&next, block, __ATOMIC_RELEASE);
      } else if (fullness() > 0.25 || pool.free_blocks() < pool.size() / 2) {
        memory_->bells->collector.ring();
      }
    }
    return true;
  }

  std::uint32_t append(std::uint64_t now, std::uint32_t tag,
                       std::span<const std::uint64_t> body) noexcept {
    if (!postponed_.empty()) write_postponed(now);
    const std::uint32_t offset = store(now, tag, body);
    // Scopes may go by themselves until two words before the block's end.
    const auto in_block = static_cast<std::size_t>(memory_->blocks.end_of(next) - next);
    if (in_block > 2 && !offset_is_due_ && memory_->clock->is_cpu_counter()) {
      limit = next + std::min(in_block - 2, allowance());
    }
    return offset;
  }

  [[gnu::noinline]] void write_postponed(std::uint64_t now) noexcept {
    const auto store_gap = [&](std::uint64_t end, const gap_body& gap) {
      if (postponed_events::is_none(gap)) return;
      store(end, word::long_tag(gap_body::type, word_count<gap_body>), words_of(gap));
    };
    for (const postponed_events::event& event : postponed_.events()) {
      store_gap(event.ticks, event.dropped_before);
      store(event.ticks, event.tag, {}, event.offset);
    }
    store_gap(now, postponed_.dropped_after());
    postponed_.clear();
  }

  // Writes one event, after whatever the reader needs to know first, and returns its offset. That
  // is `given_offset`, unless it is 0.
  std::uint32_t store(std::uint64_t now, std::uint32_t tag, std::span<const std::uint64_t> body,
                      std::uint32_t given_offset = 0) noexcept {
    using word::record_type;
    // The first word is stored last, so that a crash ring holds all of these or none.
    std::uint64_t* at = next;
    std::uint64_t first = 0;
    const auto put = [&](std::uint64_t value) {
      (at == next ? first : *at) = value;
      const std::uint64_t* const beside = at + 1;
      advance(at, 1);
      offset_is_due_ |= at != beside;
    };
    if (word::high_half(now) != epoch || !introduced_) {
      __atomic_store_n(&epoch, word::high_half(now), __ATOMIC_RELEASE);
      put(word::from_halves(epoch, word::long_tag(record_type::sync, 0)));
    }
    const std::uint64_t time = word::from_halves(word::low_half(now), 0);
    if (!std::exchange(introduced_, true)) {
      put(time + word::long_tag(record_type::thread, 1));
      put(thread_);
      offset_is_due_ = true;
    }
    if (offset_is_due_ || given_offset != 0) {
      std::uint64_t* event = at;
      advance(event, 1);
      put(word::from_halves(given_offset != 0 ? given_offset : word::offset_of(event),
                            word::long_tag(record_type::ring_offset, 0)));
      offset_is_due_ = given_offset != 0;
    }
    const std::uint32_t offset = word::offset_of(at);
    put(time + tag);
    for (const std::uint64_t field : body) put(field);
    __atomic_store_n(next, first, __ATOMIC_RELEASE);
    __atomic_store_n(&next, at, __ATOMIC_RELEASE);
    return offset;
  }

  std::shared_ptr<session_memory> memory_;
  std::uint64_t* last_block_ = nullptr;  // It may lie beyond the one that `next` is in.
  std::uint32_t number_ = 0;
  std::uint32_t thread_ = 0;
  bool introduced_ = false;     // Whether a record has said which thread follows.
  bool offset_is_due_ = false;  // The next word's offset is not the one that a reader would count.
  drop_counts dropped_;
  postponed_events postponed_;
  growing_scope growing_;

  alignas(64) std::uint64_t* tail_ = nullptr;  // The collector's, from the first store of `next`.
  std::atomic<std::uint64_t> consumed_{0};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
