// Does a session's periodic work: it drains the rings into the capture, undecoded, with the
// sources' latest sample, and has the flight recorder look for triggers. It has no thread of its
// own: whoever drives it calls `step` at the time that the previous step returned.
#pragma once

#include <gputap/os/hardware.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/record/flight/flight_recorder.hpp>
#include <gputap/record/options.hpp>
#include <gputap/record/rings/session_claim.hpp>
#include <gputap/record/session/capture_sink.hpp>
#include <gputap/record/session/device_log.hpp>
#include <gputap/record/session/drain_pace.hpp>
#include <gputap/record/session/source_sampler.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Not thread-safe. Making one starts the recording.
class collector {
 public:
  collector(session_claim claim, capture_sink sink, any_source sources, sampling when,
            const profiler_options& options, std::shared_ptr<const tick_clock> clock)
      : claim_{std::move(claim)},
        sink_{std::move(sink)},
        sampler_{std::move(sources), when,
                 static_cast<std::uint64_t>(options.sample_period.count())},
        clock_{std::move(clock)} {
    capture_info info{.version = capture_version,
                      .pid = ::getpid(),
                      .process = program_invocation_short_name,
                      .simulated = static_cast<bool>(options.clock.now_ns),
                      .started_unix_ns = clock_ns(CLOCK_REALTIME)};
    if (!info.simulated) {
      info.processor = processor_model(linux_kernel{});
      info.gpus = gpu_models(linux_kernel{});
    }
    sink_.define(info);
    const clock_anchor start = clock_->anchor();
    sink_.start(start);
    if (options.flight) start_flight_recorder(options.output, *options.flight);

    const bool is_simulated =
        info.simulated || std::ranges::any_of(sampler_.counters(), &counter_info::simulated);
    log_ = std::make_shared<device_log>(start.ns, is_simulated);
    sampler_.report_to(log_);
    claim_.open(
        {options.ring_bytes, options.max_threads, options.max_name_bytes, options.max_frames},
        clock_, sink_.memory());
    if (options.max_duration.count() != 0) {
      ends_ns_ = start.ns + static_cast<std::uint64_t>(options.max_duration.count());
    }
    if (!sampler_.counters().empty()) {
      counter_set_ = claim_.events().counter_set(encode_counters(sampler_.counters()));
    }
  }

  // The first step. It changes no file.
  std::uint64_t begin() {
    drained_ns_ = clock_->now_ns();
    sampler_.start_at(drained_ns_);
    return step(drained_ns_);
  }

  // Replaces the earlier files with this session's, or fails and leaves them.
  result<> commit() {
    result<> committed = sink_.commit_files();
    is_committed_ = static_cast<bool>(committed);
    return committed;
  }
  bool is_committed() const noexcept { return is_committed_; }

  const std::shared_ptr<write_progress>& progress() const noexcept { return sink_.progress(); }

  // These two may be called while another thread is in a step. The first ends the recording of
  // scopes. The second fails while the sources are being read.
  void close() noexcept { claim_.close(); }
  bool try_to_drop_sources() noexcept { return sampler_.try_to_drop_sources(); }

  // Returns when the next step is due.
  std::uint64_t step(std::uint64_t now_ns) {
    const bool takes_sample = sampler_.advance(now_ns);
    if (takes_sample) read_sources();
    const double fullness = drain(takes_sample);
    look_for_triggers(/*is_last_chance=*/false);
    if (fullness != 0) sampler_.note_app_activity();
    const std::uint64_t elapsed_ns = now_ns - std::min(now_ns, std::exchange(drained_ns_, now_ns));
    return std::min(
        {now_ns + pace_.next_period(elapsed_ns, fullness), sampler_.due_ns(), ends_ns_});
  }

  // Whether it has recorded as many frames, or for as long, as it was asked to.
  bool has_enough(std::uint64_t now_ns) const noexcept {
    return now_ns >= ends_ns_ || claim_.events().state() == session_state::idle;
  }

  result<> finish() {
    claim_.close();
    read_sources();
    drain(/*must_write=*/true);
    look_for_triggers(/*is_last_chance=*/true);
    return flight_ ? flight_->first_failure() : sink_.finish();
  }

  result<> status() const noexcept { return sink_.status(); }
  std::vector<error>& problems() noexcept { return problems_; }
  std::vector<std::string>& saved() noexcept { return flight_ ? flight_->saved() : none_saved_; }

 private:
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

  void start_flight_recorder(const std::string& output, const flight_options& options) {
    flight_.emplace(output, options, progress());
    const std::vector<counter_info>& counters = sampler_.counters();
    for (const counter_threshold& threshold : options.thresholds) {
      if (std::ranges::count(counters, threshold.counter, &counter_info::name) != 0) continue;
      note(no_such_counter("watch " + threshold.counter, threshold.counter, counters));
    }
  }

  void read_sources() {
    sampler_.read(
        [&](const window& changes, std::uint64_t now_ns) {
          if (flight_) flight_->watch().see_counters(changes, now_ns);
        },
        [&](const error& problem) { note(problem); });
    ++progress()->progress_count;  // A slow source must not be taken for a stalled disk.
  }

  // Writes everything after what it depends on, so that the file may be cut at any chunk. Returns
  // the fullness of the fullest ring.
  double drain(bool must_write) {
    const loss_totals reported = drained_.totals;
    before_drain_ = clock_->anchor();
    claim_.events().collect(drained_);
    if (sink_.memory()) {
      if (std::optional<error> problem = sink_.memory()->take_problem()) note(*problem);
    }
    must_write |= note_added_problems();
    double fullness = 0;
    for (const drained_ring& drained : drained_.rings) {
      fullness = std::max(fullness, drained.ring->fullness());
      must_write |= !drained.ended_elsewhere.empty();
    }
    const bool has_new_totals = drained_.totals != reported;
    if (!must_write && fullness == 0 && drained_.definitions.empty() && !has_new_totals) return 0;

    sink_.begin_step(before_drain_, clock_->anchor(), reported);
    for (const queued_chunk& chunk : drained_.definitions) {
      sink_.add(chunk.type, chunk.subject, chunk.payload);
    }
    if (has_new_totals) sink_.set_totals(drained_.totals);
    if (const std::span<const sample> samples = sampler_.take_unwritten(); !samples.empty()) {
      field_writer fields;
      for (const sample& one : samples) fields.record(one);
      sink_.add(chunk_type::samples, counter_set_, fields.bytes());
    }
    for (std::uint32_t i = 0; i < drained_.rings.size(); ++i) sink_.add_ring(i, drained_.rings[i]);
    add_device_events();
    sink_.end_step(drained_.rings);
    return fullness;
  }

  // A problem that a module adds holds for the whole session, and is stated once. True if any is
  // new.
  bool note_added_problems() {
    const std::size_t known = problems_.size();
    std::erase_if(drained_.definitions, [&](const queued_chunk& chunk) {
      if (chunk.type != chunk_type::problem) return false;
      if (error problem; field_reader{chunk.payload}.record(problem)) note(problem);
      return true;
    });
    return problems_.size() != known;
  }

  void add_device_events() {
    device_log::pending_events events = log_->take();
    for (const queued_chunk& chunk : events.chunks) sink_.add(chunk.type, 0, chunk.payload);
    if (events.present) sink_.set_present_clients(*std::move(events.present));
  }

  void look_for_triggers(bool is_last_chance) {
    const std::optional<history>& past = sink_.past();
    if (!flight_ || !past) return sink_.frames().clear();
    if (!is_committed_) return;
    const clock_anchor now = clock_->anchor();
    flight_->watch().see_frames(sink_.frames(), now, clock_->ns_per_tick());
    sink_.frames().clear();
    // A hang that starts in a cool-down must still be saved after it.
    if (flight_->is_listening(now.ns)) {
      flight_->watch().look_for_hang(drained_.totals.frames_begun, before_drain_);
    }
    if (claim_.events().was_triggered.exchange(false)) flight_->watch().see_call(now.ns);
    if (!flight_->is_due(*past, now.ns, is_last_chance)) return;

    // The capture must reach to now even if nothing has happened, as in a hang.
    drain(/*must_write=*/true);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): draining empties neither.
    for (const error& problem : flight_->save(*past, now.ns)) remember(problem);
  }

  session_claim claim_;
  capture_sink sink_;
  bool is_committed_ = false;
  source_sampler sampler_;
  std::uint32_t counter_set_ = 0;  // The capture's number for the sampler's counters.
  std::shared_ptr<const tick_clock> clock_;
  std::optional<flight_recorder> flight_;
  std::vector<std::string> none_saved_;

  std::shared_ptr<device_log> log_;
  drain_result drained_;
  clock_anchor before_drain_;
  drain_pace pace_;
  std::uint64_t drained_ns_ = 0;
  std::uint64_t ends_ns_ = UINT64_MAX;

  std::vector<error> problems_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
