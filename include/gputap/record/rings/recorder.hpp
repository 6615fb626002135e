// Hands out rings and names to the threads of a session, and their contents to its collector.
#pragma once

#include <gputap/core/exceptions.hpp>
#include <gputap/record/rings/reentry_guard.hpp>
#include <gputap/record/rings/ring_pool.hpp>
#include <gputap/record/rings/tap_list.hpp>

#include <pthread.h>
#include <sys/prctl.h>

#include <mutex>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

struct drained_ring {
  thread_ring* ring;
  std::uint64_t written;  // How many words it had been given.
  std::vector<std::uint32_t> ended_elsewhere;
  ring_position after;  // Those words.
};

// What the collector may write now. Every event of it has its definitions here, or earlier.
struct drain_result {
  std::vector<drained_ring> rings;
  new_definitions definitions;
  loss_totals totals;
};

// Serves one session after another. Never destroyed, since threads keep pointers to it and its
// rings.
class recorder : public recorder_table {
 public:
  explicit recorder(const recorder_table& table) : recorder_table{table} {}

  std::atomic<bool> was_triggered{false};  // Since the collector last looked.
  tap_list taps;

  // ---- Called by the profiler.

  // Returns 0 or an errno.
  int prepare() noexcept {
    if (has_exit_key_) return 0;
    const int failure = pthread_key_create(&exit_key_, [](void* ring) {
      auto* const mine = static_cast<pooled_ring*>(ring);
      static_cast<recorder*>(mine->recorder)->leave(*mine);
    });
    has_exit_key_ = failure == 0;
    return failure;
  }

  void open(std::uint64_t state, const profiler_options& options,
            std::shared_ptr<session_memory> memory, std::shared_ptr<flight_memory> journal) {
    const locked lock{mutex_};
    pool_.prepare(this, options.max_threads);
    directory_ = std::make_unique<directory>(*memory, journal.get());
    memory_ = std::move(memory);
    journal_ = std::move(journal);
    was_triggered = false;
    max_threads_ = options.max_threads;
    ringless_.reset();
    unnamed_ = 0;
    untimed_passes_ = 0;
    ignored_labels_ = 0;
    frames_ = 0;
    max_frames_ = options.max_frames == 0 ? UINT64_MAX : options.max_frames;
    out_of_rings_ = false;
    state_ = state;
  }

  std::uint32_t counter_set(std::string_view encoded) {
    const locked lock{mutex_};
    return directory_->counter_set(encoded);
  }

  void collect(drain_result& out) {
    std::shared_ptr<session_memory> unmapped_after_the_lock;
    const locked lock{mutex_};
    unmapped_after_the_lock = std::move(retired_);
    out_of_rings_ = false;  // There may be memory again.
    out.rings.clear();
    out.totals.losses.clear();
    for (pooled_ring* const ring : pool_.in_use()) {
      const auto [written, after] = ring->written_and_position();
      out.rings.push_back({ring, written, std::exchange(ring->ended_elsewhere, {}), after});
      ring->report_dropped(state_ == session_state::idle, out.totals.losses);
    }
    ringless_.report(loss_cause::no_ring, out.totals.losses);
    add_loss(out.totals.losses, {lost_item::name, loss_cause::too_many_names, unnamed_});
    add_loss(out.totals.losses, {lost_item::gpu_pass, loss_cause::untimed, untimed_passes_});
    add_loss(out.totals.losses, {lost_item::name, loss_cause::passing_label, ignored_labels_});
    out.totals.frames_begun = latest_frame();
    directory_->take_definitions(out.definitions);
  }

  // The caller is about to start a session. It is likely to draw the frames, and the first of them
  // would lack its wait for a CPU if the sampler had to be asked for this.
  void open_callers_statistics() {
    checked_descriptor file = scheduler_statistics::open(thread_id());
    const locked lock{mutex_};
    starter_ = thread_id();
    starters_statistics_ = std::move(file);
  }

  // Gives each thread that has asked for its statistics the result of `open(tid)`.
  template <class Open>
  void serve_statistics(Open open) {
    for (std::size_t at = 0;; ++at) {
      std::optional<locked> lock{std::in_place, mutex_};
      const std::vector<pooled_ring*>& rings = pool_.in_use();
      while (at < rings.size() && !rings[at]->statistics.wants_file()) ++at;
      if (at >= rings.size()) return;
      pooled_ring& ring = *rings[at];
      const std::int32_t tid = ring.description.tid;
      lock.reset();
      checked_descriptor file = open(tid);
      lock.emplace(mutex_);
      if (ring.in_session && ring.statistics.wants_file() && ring.description.tid == tid) {
        ring.statistics.give(std::move(file));
      }
    }
  }

  // Not on the collector's thread, which has other descriptors.
  void close_statistics() noexcept {
    const locked lock{mutex_};
    pool_.close_statistics();
    starters_statistics_.close();
  }

  // No event is accepted after this. What the rings hold can still be collected.
  void close() noexcept {
    const locked lock{mutex_};
    if (pooled_ring* const mine = held_ring(); mine != nullptr && mine->is_callers(state_)) {
      mine->flush();
    }
    state_ = session_state::idle;
    for (pooled_ring* const ring : pool_.in_use()) ring->close();
  }

  void release_memory() noexcept {
    const locked lock{mutex_};
    end_session();
    directory_.reset();
    journal_.reset();
    retired_.reset();
    memory_.reset();
  }

  // Around a fork. The child has one thread and empty rings, and its session is over.
  void before_fork() noexcept {
    mutex_.lock();
    forking_.emplace();  // Another handler may hold a scope.
    if (pooled_ring* const mine = has_exit_key_ ? held_ring() : nullptr)
      mine->send_scopes_to_recorder();
  }
  void after_fork(bool in_child) noexcept {
    if (in_child) {
      const cancellation_block whole;
      state_ = session_state::idle;
      taps.clear();
      pool_.close_all();
      pool_.close_statistics();
      starters_statistics_.close();
      end_session();
    }
    forking_.reset();
    mutex_.unlock();
  }

  // ---- Called by recording threads.

  std::uint64_t state() const noexcept { return state_; }
  std::uint64_t latest_frame() const noexcept {
    return std::min<std::uint64_t>(frames_, max_frames_);
  }

  // The frame after the last that was asked for gets no number, and ends the recording.
  std::optional<std::uint64_t> next_frame() noexcept {
    if (const std::uint64_t number = ++frames_; number <= max_frames_) return number;
    close();
    return std::nullopt;
  }

  void count_ringless(lost_item item) noexcept { ringless_.add(item); }

  void count_left_out(std::uint64_t passes, std::uint64_t labels) noexcept {
    if (passes != 0) untimed_passes_ += passes;
    if (labels != 0) ignored_labels_ += labels;
  }

  // The caller's ring, of whichever session, or null.
  pooled_ring* held_ring() const noexcept {
    return static_cast<pooled_ring*>(pthread_getspecific(exit_key_));
  }

  // The caller's ring in the session `state`, made if need be. Null when there can be none.
  pooled_ring* ring_for(std::uint64_t state, thread_slot& slot) {
    if (slot.ring->recorder == this && static_cast<pooled_ring*>(slot.ring)->is_callers(state)) {
      return static_cast<pooled_ring*>(slot.ring);
    }
    pooled_ring* ring = held_ring();
    if (ring == nullptr || !ring->is_callers(state)) ring = join(state, ring);
    if (ring == nullptr) return nullptr;
    name_thread(state, *ring, slot);
    slot.ring = ring;
    return ring;
  }

  void name_thread(std::uint64_t state, pooled_ring& ring, const thread_slot& slot) {
    auto& name = ring.description.name;
    if (slot.name[0] == '\0' || std::string_view{name.data()} == slot.name) return;
    const locked lock{mutex_};
    if (state_ != state || directory_->has_too_many_threads()) return;
    std::memcpy(name.data(), slot.name, name.size() - 1);
    directory_->describe_thread(ring.description);
  }

  // The session's state plus the name's tag. Empty when the session is over.
  std::optional<std::uint64_t> key_for(std::uint64_t state, pooled_ring& ring,
                                       const given_name& name) {
    const std::string_view text{name.text, name.size};
    const auto key_of = [&](std::uint32_t number) { return state + (number << word::site_shift); };
    if (name.site == nullptr) {
      if (const std::uint32_t known = ring.sites().find({text})) return key_of(known);
    } else if (__atomic_load_n(&name.site->state, __ATOMIC_ACQUIRE) == state) {
      return state + __atomic_load_n(&name.site->tag, __ATOMIC_RELAXED);
    }
    const locked lock{mutex_};
    if (state_ != state) return std::nullopt;
    const std::uint32_t number = name.site != nullptr ? directory_->constant_site(text, name.origin)
                                                      : directory_->run_time_site(text);
    if (number == 0) {
      ++unnamed_;
      return key_of(directory_->stand_in_site());
    }
    // The lock orders the definition before any event of a thread that sees this tag.
    if (name.site != nullptr) {
      __atomic_store_n(&name.site->tag, number << word::site_shift, __ATOMIC_RELAXED);
      __atomic_store_n(&name.site->state, state, __ATOMIC_RELEASE);
    }
    return key_of(number);
  }

  void add_one_shot(std::string_view counters, std::vector<queued_chunk> parts) {
    const locked lock{mutex_};
    if (state_ == session_state::idle) return;
    if (directory_->is_backed_up()) return ringless_.add(lost_item::measurement);
    parts.push_back({chunk_type::one_shot, directory_->counter_set(counters)});
    directory_->queue(std::move(parts));
  }

  // The time is read under the lock, so that a set's samples are in order whoever gives them.
  void add_sample(std::string_view counters, std::span<const std::uint64_t> values) {
    const locked lock{mutex_};
    if (state_ == session_state::idle) return;
    if (directory_->is_backed_up()) return ringless_.add(lost_item::measurement);
    const std::uint64_t now_ns = memory_->clock->now_ns();
    field_writer fields;
    for (const std::uint64_t value : values) {
      fields.record(sample{.value = value, .time_ns = now_ns, .known = value != UINT64_MAX});
    }
    directory_->queue({{chunk_type::samples, directory_->counter_set(counters), fields.bytes()}});
  }

  void add_records(chunk_type type, std::string_view records) {
    const locked lock{mutex_};
    if (state_ == session_state::idle) return;
    if (directory_->is_backed_up() || records.size() > largest_chunk) {
      return ringless_.add(lost_item::measurement);
    }
    directory_->queue({{type, 0, std::string{records}}});
  }

  void alert() noexcept {
    const locked lock{mutex_};
    if (state_ == session_state::idle) return;
    memory_->beat.note_alert();
    memory_->bells->collector.ring();
  }

  // A fiber took the scope to another thread, which may not write to its ring.
  void note_end_elsewhere(pooled_ring& ring, std::uint64_t key) noexcept {
    if (state_ != session_state::of(key)) return;
    const locked lock{mutex_};
    try {
      if (state_ == session_state::of(key)) ring.ended_elsewhere.push_back(word::low_half(key));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it stays unfinished.
    }
  }

  std::optional<std::uint32_t> counter_set(std::uint64_t state, std::string_view encoded) {
    const locked lock{mutex_};
    if (state_ != state) return std::nullopt;
    return directory_->counter_set(encoded);
  }

 private:
  struct locked {
    explicit locked(std::mutex& mutex) : lock{mutex} {}
    cancellation_block whole;
    reentry_guard guard;
    std::lock_guard<std::mutex> lock;
  };

  static std::int32_t thread_id() noexcept {
    return static_cast<std::int32_t>(::syscall(SYS_gettid));
  }

  // `former` is the caller's ring from an earlier session.
  pooled_ring* join(std::uint64_t state, pooled_ring* former) {
    if (out_of_rings_) return nullptr;
    const locked lock{mutex_};
    if (state_ != state) return nullptr;
    if (former != nullptr) {
      retired_ = former->memory();
      pool_.give_back(*former);
    }
    pthread_setspecific(exit_key_, nullptr);
    pooled_ring* const ring =
        directory_->has_too_many_threads() ? nullptr : pool_.take(this, memory_, max_threads_);
    out_of_rings_ = ring == nullptr;
    if (ring == nullptr) return nullptr;
    ring->description = {.tid = thread_id()};
    ::prctl(PR_GET_NAME, ring->description.name.data());
    if (!ran_without_throwing([&] { directory_->add_thread(ring->description); }) ||
        pthread_setspecific(exit_key_, ring) != 0) {
      pool_.give_back(*ring);
      return nullptr;
    }
    ring->has_thread = true;
    ring->hand_to_caller(state, ring->description.number);
    if (ring->description.tid == starter_ && starters_statistics_) {
      ring->statistics.give(std::move(starters_statistics_));
    }
    return ring;
  }

  void leave(pooled_ring& ring) noexcept {
    const locked lock{mutex_};
    if (ring.is_callers(state_)) ring.flush();
    ring.close();
    ring.statistics.close();
    pool_.give_back(ring);
    out_of_rings_ = false;
  }

  void end_session() noexcept {
    pool_.end_session();
    if (memory_ == nullptr) return;
    memory_->blocks.discard();
    memory_->sites.discard();
  }

  std::atomic<std::uint64_t> state_{session_state::idle};
  std::atomic<bool> out_of_rings_{false};  // Spares threads that have none the lock.
  pthread_key_t exit_key_{};
  bool has_exit_key_ = false;

  alignas(64) std::atomic<std::uint64_t> frames_{0};
  std::atomic<std::uint64_t> max_frames_{UINT64_MAX};
  drop_counts ringless_;
  std::atomic<std::uint64_t> untimed_passes_{0};
  std::atomic<std::uint64_t> ignored_labels_{0};

  std::mutex mutex_;  // For all below, and for each ring's place in the pool.
  std::optional<reentry_guard> forking_;
  std::size_t max_threads_ = 0;
  std::shared_ptr<session_memory> memory_;
  std::shared_ptr<flight_memory> journal_;  // Null unless a history is kept.
  // An earlier session's, which a thread has let go of. Unmapping it would hold that thread up.
  std::shared_ptr<session_memory> retired_;
  std::unique_ptr<directory> directory_;
  std::int32_t starter_ = 0;
  checked_descriptor starters_statistics_;
  std::uint64_t unnamed_ = 0;
  ring_pool pool_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
