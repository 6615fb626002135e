// Does a session's periodic work: it drains the rings into the capture, undecoded, with the
// sources' samples, and has the flight recorder look for triggers. It has no thread of its
// own: whoever drives it calls `step` at the time that the previous step returned.
#pragma once

#include <gputap/os/hardware.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/process.hpp>
#include <gputap/record/flight/flight_recorder.hpp>
#include <gputap/record/options.hpp>
#include <gputap/record/rings/session_claim.hpp>
#include <gputap/record/session/capture_sink.hpp>
#include <gputap/record/session/drain_pace.hpp>
#include <gputap/record/session/sampler_loop.hpp>
#include <gputap/record/session/thread_log.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// What the hosted recording asks for, beyond `profiler_options`.
struct hosting_options {
  bool needs_crash_ring = true;  // Or else it records without one, if there can be none.
  std::string log{};             // The path of a `session_log`.
};

inline capture_info describe_process(bool is_simulated) {
  capture_info info{.version = capture_version,
                    .pid = ::getpid(),
                    .process = own_process_name(),
                    .simulated = is_simulated,
                    .started_unix_ns = clock_ns(CLOCK_REALTIME)};
  if (!is_simulated) {
    info.processor = processor_model(linux_kernel{});
    info.gpus = gpu_models(linux_kernel{});
  }
  return info;
}

// Not thread-safe. Making one starts the recording.
class collector {
 public:
  // With no `sampler`, it drives the sampling itself.
  collector(session_claim claim, capture_sink sink, std::shared_ptr<sampling_task> sampling,
            std::shared_ptr<sampler_loop> sampler, const profiler_options& options,
            const hosting_options& hosting)
      : claim_{std::move(claim)},
        sink_{std::move(sink)},
        sampling_{std::move(sampling)},
        sampler_{std::move(sampler)},
        clock_{sink_.events()->clock},
        threads_{options.clock} {
    const capture_info info = describe_process(!clock_->is_real());
    sink_.define(info);
    const clock_anchor start = clock_->anchor();
    started_ns_ = start.ns;
    sink_.start(start);
    log_ = session_log{hosting.log, info, start};
    if (const std::optional<history>& past = sink_.past(); past && options.flight) {
      flight_.emplace(options.output, *options.flight, *past, progress(), log_,
                      sampler_ != nullptr);
    }
    if (sampler_ != nullptr) sink_.events()->blocks.populate_more();
    claim_.open(options, sink_.events(), sink_.memory());
    if (options.max_duration.count() != 0) {
      ends_ns_ = start.ns + static_cast<std::uint64_t>(options.max_duration.count());
    }
    sink_.taps().open(claim_.events().taps, claim_.events().state());
    sampling_->begin(start.ns);
  }

  collector(const collector&) = delete;
  collector& operator=(const collector&) = delete;
  ~collector() {
    sink_.taps().finish();
    if (sampler_ != nullptr) sampler_->ask_to_end(sampler_loop::ending::by_itself);
  }

  // The first step. It changes no file.
  std::uint64_t begin() {
    drained_ns_ = clock_->now_ns();
    sink_.events()->bells->sampler.ring();
    return drain_due_ns_ = drain_step(drained_ns_, /*must_write=*/true);
  }

  // Replaces the earlier files with this session's, or fails and leaves them.
  result<> commit() {
    result<> committed = sink_.commit_files();
    is_committed_ = static_cast<bool>(committed);
    return committed;
  }
  bool is_committed() const noexcept { return is_committed_; }

  const std::shared_ptr<write_progress>& progress() const noexcept { return sink_.progress(); }

  // Ends the recording of scopes. It may be called while another thread is in a step.
  void close() noexcept { claim_.close(); }

  // Returns when the next step is due. An urgent one drains the rings even before that is due.
  std::uint64_t step(std::uint64_t now_ns, bool is_urgent) {
    const std::uint64_t look_due_ns =
        threads_.step(*clock_, sink_.events()->beat, claim_.events().latest_frame());
    if (threads_.take_saw_hitch()) sampling_->note_slow_frame();
    // A drain that would fall just before the next look is made now, which saves a wake-up.
    const bool is_near = sampler_ != nullptr && look_due_ns > drain_due_ns_ &&
                         2 * now_ns > drained_ns_ + drain_due_ns_;
    if (is_urgent || is_near || now_ns >= drain_due_ns_)
      drain_due_ns_ = drain_step(now_ns, /*must_write=*/false);
    return std::min(drain_due_ns_, look_due_ns);
  }

  // Whether it has recorded as many frames, or for as long, as it was asked to.
  bool has_enough(std::uint64_t now_ns) const noexcept {
    return now_ns >= ends_ns_ || claim_.events().state() == session_state::idle;
  }

  result<> finish() {
    claim_.close();
    if (sampler_ == nullptr) {
      sampling_->last_step();
    } else if (sampler_->ask_to_end(sampler_loop::ending::by_itself)) {
      sampler_->await(sampler_loop::stage::ended, sampler_loop::last_sample_wait);
    }
    drain(/*must_write=*/true);
    look_for_triggers(/*is_last_chance=*/true);
    sink_.taps().finish();
    return flight_ ? flight_->first_failure() : sink_.finish();
  }

  result<> status() const noexcept { return sink_.status(); }
  std::vector<error>& problems() noexcept { return problems_; }
  flight_recorder* flight() noexcept { return flight_ ? &*flight_ : nullptr; }

  // The session has ended with this error. A flight recorder logs its own as they happen.
  void log_failure(const error& failure) {
    if (is_committed_ && (!flight_ || flight_->first_failure()))
      log_.add(recording_failure{failure});
  }

 private:
  // Returns when the next one is due.
  std::uint64_t drain_step(std::uint64_t now_ns, bool must_write) {
    constexpr std::uint64_t first_events_period_ns = 8'000'000;
    std::uint64_t due_ns = sampler_ == nullptr ? sampling_->step(now_ns) : UINT64_MAX;
    const double fullness = drain(must_write);
    look_for_triggers(/*is_last_chance=*/false);
    const std::uint64_t taps_period_ns = sink_.taps().deliver();
    if (fullness != 0) sampling_->note_app_activity();
    if (sampling_->awaits_activity()) {
      if (fullness != 0) sink_.events()->bells->sampler.ring();
      if (fullness == 0) due_ns = now_ns + first_events_period_ns;
    }
    // A crash ring's small pages are slow to fault in and to free, and a process that soon exits
    // never needs them. So while little is recorded, they get one part at each drain.
    constexpr double busy_fullness = 1.0 / 64;
    block_pool& blocks = sink_.events()->blocks;
    if (sampler_ != nullptr && is_committed_ && blocks.populate_more() &&
        (!blocks.is_in_file() || fullness > busy_fullness)) {
      due_ns = now_ns;
    }
    const std::uint64_t elapsed_ns = now_ns - std::min(now_ns, std::exchange(drained_ns_, now_ns));
    const std::uint64_t period_ns =
        std::min(pace_.next_period(elapsed_ns, fullness), taps_period_ns);
    return std::min({now_ns + period_ns, due_ns, ends_ns_});
  }

  // Adds it to `problems()`. Returns false if it is there already.
  bool remember(const error& problem) {
    if (std::find(problems_.begin(), problems_.end(), problem) != problems_.end()) return false;
    problems_.push_back(problem);
    return true;
  }

  // Also puts it in the capture, and so in each one that a flight recorder saves from now on.
  void note(const error& problem) {
    if (remember(problem)) sink_.define(problem);
  }

  // Returns the samples. Their counter set is among the recorder's next definitions.
  std::vector<std::string> take_samples() {
    sampled_data data = sampling_->take();
    if (!data.counters.empty()) counter_set_ = claim_.events().counter_set(data.counters);
    for (const error& problem : data.problems) note(problem);
    for (captured_trigger& crossing : data.crossings) {
      if (flight_) flight_->watch().see(std::move(crossing));
    }
    lost_samples_ = data.lost_samples;
    return std::move(data.samples);
  }

  // Writes everything after what it depends on, so that the file may be cut at any chunk. Returns
  // the fullness of the fullest ring, or of all together.
  double drain(bool must_write) {
    const loss_totals reported = drained_.totals;
    const std::size_t known_problems = problems_.size();
    const std::vector<std::string> samples = take_samples();
    before_drain_ = clock_->anchor();
    claim_.events().collect(drained_);
    add_loss(drained_.totals.losses,
             {lost_item::measurement, loss_cause::ring_full, lost_samples_});
    if (sink_.memory()) {
      if (std::optional<error> problem = sink_.memory()->take_problem()) note(*problem);
    }
    note_added_problems();
    const device_log::pending_events devices = sampling_->take_device_events();
    const std::string snapshots = threads_.take_snapshots();
    const clock_anchor now = clock_->anchor();
    const std::optional<counter_jump> jump = take_jump();
    std::uint64_t most_words = 0;
    std::uint64_t all_words = 0;
    for (const drained_ring& drained : drained_.rings) {
      const std::uint64_t words = drained.written - drained.ring->consumed();
      most_words = std::max(most_words, words);
      all_words += words;
      must_write |= !drained.ended_elsewhere.empty();
    }
    const bool has_new_totals = drained_.totals != reported;
    must_write |= all_words != 0 || has_new_totals || problems_.size() != known_problems ||
                  !samples.empty() || !snapshots.empty() || !devices.chunks.empty() ||
                  devices.present || jump || sink_.has_new(drained_.definitions);
    if (!must_write) return 0;

    window_writer* const draft =
        flight_ && is_committed_
            ? flight_->before_step(all_words * sizeof(std::uint64_t), drained_.totals.frames_begun)
            : nullptr;
    sink_.begin_step(before_drain_, now, reported, draft);
    if (jump) sink_.add(*jump);
    sink_.add(drained_.definitions);
    if (has_new_totals) sink_.set_totals(drained_.totals);
    for (const std::string& sample : samples) sink_.add(chunk_type::samples, counter_set_, sample);
    for (std::uint32_t i = 0; i < drained_.rings.size(); ++i) sink_.add_ring(i, drained_.rings[i]);
    for (const queued_chunk& chunk : devices.chunks) sink_.add(chunk.type, 0, chunk.payload);
    if (!snapshots.empty()) sink_.add(record_kind<thread_snapshot>::type, 0, snapshots);
    if (devices.present) sink_.set_present_clients(*devices.present);
    sink_.end_step(drained_.rings);
    const session_memory& memory = *sink_.events();
    return std::max(static_cast<double>(most_words) / static_cast<double>(memory.ring_words),
                    static_cast<double>(all_words) /
                        static_cast<double>(memory.blocks.size() * block_pool::block_words));
  }

  // Gives a suspend that can be taken out of the events' times, and notes one that cannot.
  std::optional<counter_jump> take_jump() {
    constexpr double least_noted_ns = 10'000;  // Below this, the counter has stood still.
    const std::optional<short_suspend> suspend = clock_->take_suspend();
    if (!suspend) return std::nullopt;
    const std::optional<counter_jump> jump = suspend->jump();
    const double slept_ns = static_cast<double>(suspend->slept_ticks) * clock_->ns_per_tick();
    if (jump && flight_) flight_->watch().see_jump(*jump);
    if (!jump && slept_ns >= least_noted_ns) {
      const std::uint64_t ms = (suspend->after.ns - started_ns_) / 1'000'000;
      note(make_error(std::errc::interrupted, "give exact times to the events around a suspend",
                      concat("those within 200 ms of ", std::to_string(ms),
                             " ms into the run may be off by up to ",
                             std::to_string(static_cast<std::uint64_t>(slept_ns / 1e6) + 1), " ms"),
                      "Disregard those frames"));
    }
    return jump;
  }

  // A problem that a module adds holds for the whole session, and is stated once.
  void note_added_problems() {
    std::erase_if(drained_.definitions.chunks, [&](const queued_chunk& chunk) {
      if (chunk.type != chunk_type::problem) return false;
      if (error problem; field_reader{chunk.payload}.record(problem)) note(problem);
      return true;
    });
  }

  void look_for_triggers(bool is_last_chance) {
    if (!flight_) return sink_.frames().clear();
    if (!is_committed_) return;
    const clock_anchor now = clock_->anchor();
    flight_->watch().see_frames(sink_.frames(), now, clock_->ns_per_tick());
    sink_.frames().clear();
    if (is_last_chance) flight_->watch().see_last_frames();
    flight_->watch().look_for_hang(
        drained_.totals.frames_begun, before_drain_, [&](const frame_tick& frame) {
          const std::optional<std::int32_t> tid = sink_.tid_if_outside_scopes(frame);
          return tid && threads_.is_idle(*tid, now.ns);
        });
    if (claim_.events().was_triggered.exchange(false)) {
      flight_->watch().see({.kind = trigger_kind::call, .time_ns = now.ns});
    }
    flight_recorder& flight = *flight_;
    if (flight.is_due(now.ns, is_last_chance)) {
      drain(/*must_write=*/true);  // The capture must reach to now, even in a hang.
      flight.save(now.ns);
    }
    for (const error& problem : flight.take_problems()) remember(problem);
  }

  session_claim claim_;
  capture_sink sink_;
  bool is_committed_ = false;
  std::shared_ptr<sampling_task> sampling_;
  std::shared_ptr<sampler_loop> sampler_;
  std::uint64_t lost_samples_ = 0;
  std::uint32_t counter_set_ = 0;  // The capture's number for the sampler's counters.
  std::shared_ptr<const tick_clock> clock_;
  thread_log threads_;
  session_log log_;
  std::optional<flight_recorder> flight_;

  drain_result drained_;
  clock_anchor before_drain_;
  drain_pace pace_;
  std::uint64_t started_ns_ = 0;
  std::uint64_t drained_ns_ = 0;
  std::uint64_t drain_due_ns_ = 0;
  std::uint64_t ends_ns_ = UINT64_MAX;

  std::vector<error> problems_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
