// Where the collector's chunks go: to a file, to a history and to taps, as far as there are any.
#pragma once

#include <gputap/capture/history_window.hpp>
#include <gputap/capture/ring_tracker.hpp>
#include <gputap/capture/writer.hpp>
#include <gputap/record/rings/recorder.hpp>
#include <gputap/record/session/tap_feed.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// All but definitions are given between `begin_step` and `end_step`.
class capture_sink {
 public:
  // Changes no existing file, until `commit_files`.
  static result<capture_sink> open(const profiler_options& options,
                                   const std::shared_ptr<const tick_clock>& clock,
                                   const std::shared_ptr<doorbells>& bells) {
    capture_sink sink;
    sink.progress_ = std::make_shared<write_progress>(options.output, options.stall_timeout);
    sink.previous_ = clock->anchor();
    if (options.flight || !options.crash_ring.empty()) {
      result<std::shared_ptr<flight_memory>> memory =
          flight_memory::create(options, sink.previous_);
      if (!memory) return memory.error();
      sink.memory_ = *std::move(memory);
      sink.past_.emplace(sink.memory_->data());
      if (!options.crash_ring.empty()) sink.past_->use_checksums();
    }
    result<std::shared_ptr<session_memory>> events = session_memory::create(
        options, sink.memory_ ? sink.memory_->take_blocks() : mapping{}, clock, bells);
    if (!events) return events.error();
    sink.events_ = *std::move(events);
    if (options.flight || options.output.empty()) return sink;
    if (sink.memory_ && sink.memory_->is_at(options.output)) {
      return make_error(std::errc::invalid_argument, "start the profiler",
                        "`crash_ring` leads to the same file as `output`",
                        "Give it a file of its own");
    }
    result<capture_writer> file =
        capture_writer::open(options.output, capture_writer::opening::held, sink.progress_);
    if (!file) return file.error();
    sink.file_.emplace(*std::move(file));
    return sink;
  }

  // Takes the place of the earlier capture and crash ring, or fails and leaves both.
  result<> commit_files() {
    result<> committed = file_ ? file_->commit() : result<>{};
    if (committed && memory_) memory_->take_place();
    return committed;
  }

  const std::shared_ptr<write_progress>& progress() const noexcept { return progress_; }
  const std::shared_ptr<flight_memory>& memory() const noexcept { return memory_; }
  const std::shared_ptr<session_memory>& events() const noexcept { return events_; }
  const std::optional<history>& past() const noexcept { return past_; }
  tap_feed& taps() noexcept { return taps_; }

  // The frames that the steps so far have held, for whoever clears the list.
  std::vector<frame_tick>& frames() noexcept { return frames_; }

  // The id of the thread that began this frame, if it has no scope or frame open as of the last
  // step. It needs a history.
  std::optional<std::int32_t> tid_if_outside_scopes(const frame_tick& frame) const noexcept {
    const auto is_inside = [&](const ring_tracker& ring) {
      return ring.is_inside_scope(frame.thread);
    };
    if (frame.thread >= tids_.size() || std::ranges::any_of(trackers_, is_inside)) return {};
    return tids_[static_cast<std::size_t>(frame.thread)];
  }

  // For what the collector defines itself. The recorder's are in the history already.
  template <class Record>
  void define(const Record& record) {
    const std::string payload = encode_record(record);
    if (file_) file_->add(record_kind<Record>::type, 0, payload);
    if (memory_) memory_->define(record_kind<Record>::type, 0, payload);
    taps_.add(record_kind<Record>::type, 0, payload);
  }

  // Before any event.
  void start(const clock_anchor& now) {
    previous_ = now;
    if (file_) file_->add(now);
  }

  // Later steps' events all come after `before`, and this one's before `now`. `totals` are those
  // that the steps so far have stated. `draft` is null, or is given all that the history is.
  void begin_step(const clock_anchor& before, const clock_anchor& now, const loss_totals& totals,
                  window_writer* draft) {
    draft_ = draft;
    now_ = now;
    totals_ = totals;
    if (past_) append_step_start();
    taps_.begin_step(previous_, totals, events_->sites, sites_written());
    previous_ = before;
    add(chunk_type::anchor, 0, encode_record(now));
  }

  void add(chunk_type type, std::uint32_t subject, std::string_view payload) {
    if (file_) file_->add(type, subject, payload);
    taps_.add(type, subject, payload);
    if (past_ && type != chunk_type::counter_set) append_to_history(type, subject, payload);
  }

  // Before the step's events.
  void add(const counter_jump& jump) {
    add(chunk_type::anchor, 0, encode_record(anchor_after_jump{now_, jump}));
    // A crash ring's last events are placed by the counter's rate since this anchor.
    if (past_) past_->header().first.ticks += jump.slept_ticks;
  }

  bool has_new(const new_definitions& defined) const noexcept {
    return defined.sites_end != sites_written() || !defined.threads.empty() ||
           !defined.chunks.empty();
  }

  // The history has the sites, threads and counter sets already.
  void add(const new_definitions& defined) {
    for (std::uint32_t at = sites_written(); file_ && at != defined.sites_end;) {
      field_writer sites;
      const std::uint32_t first = events_->sites.encode(at, defined.sites_end, sites);
      file_->write(chunk_type::names, first, sites.bytes());
    }
    taps_.add_sites(events_->sites, sites_written(), defined.sites_end);
    sites_end_ = defined.sites_end;
    for (const thread_description& thread : defined.threads) {
      if (past_ && tids_.size() <= thread.number) tids_.resize(thread.number + std::size_t{1});
      if (past_) tids_[thread.number] = thread.tid;
      if (file_) file_->add(captured_thread{thread.tid, thread.name.data()}, thread.number);
      taps_.add_thread(thread.number);
    }
    for (const queued_chunk& chunk : defined.chunks) add(chunk.type, chunk.subject, chunk.payload);
  }

  void set_totals(const loss_totals& totals) {
    add(chunk_type::losses, 0, encode_record(totals));
    totals_ = totals;
  }

  // The arrivals of the clients that are there after this step, for a capture that starts later.
  void set_present_clients(std::string arrivals) noexcept { present_ = std::move(arrivals); }

  void add_ring(std::uint32_t number, const drained_ring& drained) {
    if (past_) append_resumption(number);
    drained.ring->read(drained.written, words_per_chunk, [&](std::span<const std::uint64_t> words) {
      if (file_) file_->write(chunk_type::events, number, bytes_in(words));
      taps_.add(chunk_type::events, number, bytes_in(words));
      if (past_) {
        append_to_history(chunk_type::events, number, bytes_in(words));
        trackers_[number].follow(words, frames_);
      }
      if (!is_crash_ring()) drained.ring->consume(words.size());
    });
    if (drained.written != 0) taps_.note_position(number, drained.after);
    for (std::span<const std::uint32_t> rest = drained.ended_elsewhere; !rest.empty();) {
      const auto offsets = rest.first(std::min(rest.size(), words_per_chunk));
      add(chunk_type::ended_elsewhere, number, bytes_in(offsets));
      rest = rest.subspan(offsets.size());
    }
    if (!past_) return;
    for (const std::uint32_t offset : drained.ended_elsewhere)
      trackers_[number].ended_elsewhere(offset);
    append_tail(number, drained);
  }

  // A crash ring's blocks are given back only once the history has them, so that a crash at any
  // moment finds each in one place or the other.
  void end_step(std::span<const drained_ring> rings) {
    if (draft_ != nullptr) std::exchange(draft_, nullptr)->flush();
    if (file_) file_->flush();
    if (!fits_) restart_history(rings);
    if (!past_) return;
    past_->commit();
    for (const drained_ring& drained : rings) {
      drained.ring->consume(static_cast<std::size_t>(drained.written - drained.ring->consumed()));
    }
  }

  result<> finish() { return file_ ? file_->finish() : result<>{}; }
  result<> status() const noexcept { return file_ ? file_->status() : result<>{}; }

 private:
  // Small enough to stay in the cache between its checksum and its copy.
  static constexpr std::size_t words_per_chunk = 24'576;

  capture_sink() = default;

  bool is_crash_ring() const noexcept { return events_->blocks.is_in_file(); }
  std::uint32_t sites_written() const noexcept {
    return std::max(sites_end_, events_->sites.begin());
  }

  void append_to_history(chunk_type type, std::uint32_t subject, std::string_view payload) {
    if (draft_ != nullptr) draft_->append({0, type, subject, 0}, payload);
    fits_ = fits_ && past_ && past_->append(type, subject, payload);
  }

  void append_step_start() {
    append_to_history(record_kind<step_start>::type, 0,
                      encode_record(step_start{previous_, totals_}));
    if (!present_.empty()) append_to_history(present_chunk, 0, present_);
  }

  void append_resumption(std::uint32_t number) {
    if (trackers_.size() <= number) trackers_.resize(number + 1);
    trackers_[number].resuming_words(resuming_);
    append_to_history(resume_chunk, number, bytes_in(std::span{resuming_}));
  }

  void append_tail(std::uint32_t number, const drained_ring& drained) {
    if (is_crash_ring()) append_to_history(tail_chunk, number, bytes_of(drained.written));
  }

  // A step too large for the history has pushed out all earlier ones, so no hole is left. An empty
  // one takes its place, which still says what is open.
  void restart_history(std::span<const drained_ring> rings) {
    if (!past_) return;
    past_->abandon_step();
    fits_ = true;
    append_step_start();
    append_to_history(chunk_type::anchor, 0, encode_record(now_));
    for (std::uint32_t number = 0; number < rings.size(); ++number) {
      append_resumption(number);
      append_tail(number, rings[number]);
    }
    if (!std::exchange(fits_, true) && past_) past_->abandon_step();
  }

  std::shared_ptr<write_progress> progress_;
  std::optional<capture_writer> file_;
  std::shared_ptr<flight_memory> memory_;
  std::shared_ptr<session_memory> events_;
  std::optional<history> past_;
  window_writer* draft_ = nullptr;
  tap_feed taps_;
  std::uint32_t sites_end_ = 0;
  clock_anchor previous_;
  clock_anchor now_;
  loss_totals totals_;
  std::string present_;
  bool fits_ = true;  // The step so far.
  std::vector<ring_tracker> trackers_;
  std::vector<std::int32_t> tids_;  // By the threads' numbers.
  std::vector<std::uint64_t> resuming_;
  std::vector<frame_tick> frames_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
