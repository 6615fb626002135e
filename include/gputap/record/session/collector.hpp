// Moves the rings' contents to the capture, undecoded, and reads the sources. It has no thread of
// its own: whoever drives it calls `step` at the time that the previous step returned.
#pragma once

#include <gputap/core/any_source.hpp>
#include <gputap/os/hardware.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/record/flight/flight_recorder.hpp>
#include <gputap/record/options.hpp>
#include <gputap/record/rings/session_claim.hpp>
#include <gputap/record/session/capture_sink.hpp>
#include <gputap/record/session/device_log.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Waking costs about 50 us, so rings are emptied only as often as their filling calls for.
class drain_pace {
 public:
  static constexpr std::uint64_t shortest_ns = 1'000'000;
  static constexpr std::uint64_t longest_ns = 50'000'000;  // What a crash can lose.

  // `fullness` is that of the fullest ring. Aiming low leaves the rest of it for stalls.
  std::uint64_t next_period(std::uint64_t elapsed_ns, double fullness) noexcept {
    constexpr double aim = 0.125;
    double period = 2 * static_cast<double>(period_ns_);
    if (fullness > 0) period = std::min(period, static_cast<double>(elapsed_ns) * aim / fullness);
    return period_ns_ = std::clamp(static_cast<std::uint64_t>(period), shortest_ns, longest_ns);
  }

 private:
  std::uint64_t period_ns_ = shortest_ns;
};

// Reading some drivers' statistics wakes the GPU, which an idle app should leave asleep.
enum class sampling : std::uint8_t { always, while_events_arrive };

// Not thread-safe. Making one starts the recording.
class collector {
 public:
  collector(session_claim claim, capture_sink sink, any_source sources, sampling when,
            const profiler_options& options, std::shared_ptr<const tick_clock> clock)
      : claim_{std::move(claim)},
        sink_{std::move(sink)},
        layout_{sources.layout()},
        sources_{std::move(sources)},
        clock_{std::move(clock)},
        when_{when},
        sample_period_ns_{static_cast<std::uint64_t>(options.sample_period.count())} {
    const counter_layout& layout = *layout_;
    if (layout.longest_period_ns != 0) {
      sample_period_ns_ = std::min(sample_period_ns_, layout.longest_period_ns);
    }
    capture_info info{.pid = ::getpid(),
                      .process = program_invocation_short_name,
                      .simulated = static_cast<bool>(options.clock.now_ns),
                      .started_unix_ns = clock_ns(CLOCK_REALTIME)};
    if (!info.simulated) {
      info.processor = processor_model(linux_kernel{});
      info.gpus = gpu_models(linux_kernel{});
    }
    field_writer fields;
    info_fields(fields, info);
    sink_.define(chunk_type::info, fields.bytes());
    const clock_anchor start = clock_->anchor();
    sink_.start(start);
    if (options.flight) start_flight_recorder(options.output, *options.flight);

    const bool is_simulated =
        info.simulated || std::ranges::any_of(layout.counters, &counter_info::simulated);
    log_ = std::make_shared<device_log>(start.ns, is_simulated);
    if (sources_) observe(*sources_, log_);
    claim_.open(
        {options.ring_bytes, options.max_threads, options.max_name_bytes, options.max_frames},
        clock_, sink_.memory());
    if (options.max_duration.count() != 0) {
      ends_ns_ = start.ns + static_cast<std::uint64_t>(options.max_duration.count());
    }
    if (!layout.counters.empty()) {
      set_ = claim_.events().counter_set(encode_counters(layout.counters));
      latest_.resize(layout.counters.size());
    }
  }

  // The first step. It changes no file; after `commit`, the file is a capture.
  std::uint64_t begin() { return step(drained_ns_ = next_sample_ns_ = clock_->now_ns()); }
  result<> commit() {
    result<> committed = sink_.commit_files();
    is_committed_ = static_cast<bool>(committed);
    return committed;
  }

  const std::shared_ptr<write_progress>& progress() const noexcept { return sink_.progress(); }

  // This and the next may be called while another thread is in a step.
  void close() noexcept { claim_.close(); }

  // False while they are being read.
  bool try_to_drop_sources() noexcept {
    const std::unique_lock lock{reading_, std::try_to_lock};
    if (lock) sources_.reset();
    return lock.owns_lock();
  }

  // Returns when it is next due.
  std::uint64_t step(std::uint64_t now_ns) {
    const bool is_due = now_ns >= next_sample_ns_;
    const bool takes_sample =
        is_due && (std::exchange(app_was_active_, false) || when_ == sampling::always);
    if (takes_sample) read_sources();
    if (is_due) {
      next_sample_ns_ = now_ns + sample_period_ns_ - (now_ns - next_sample_ns_) % sample_period_ns_;
      if (!set_) next_sample_ns_ = UINT64_MAX;
    }
    const double fullness = drain(takes_sample);
    look_for_triggers(/*is_last_chance=*/false);
    app_was_active_ |= fullness != 0;
    const std::uint64_t elapsed_ns = now_ns - std::min(now_ns, std::exchange(drained_ns_, now_ns));
    return std::min({now_ns + pace_.next_period(elapsed_ns, fullness), next_sample_ns_, ends_ns_});
  }

  // It has recorded as many frames, or for as long, as it was asked to.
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
  // False if it is not new.
  bool remember(const error& problem) {
    if (std::find(problems_.begin(), problems_.end(), problem) != problems_.end()) return false;
    problems_.push_back(problem);
    return true;
  }

  // For what holds for every capture of the run.
  void note(const error& problem) {
    if (!remember(problem)) return;
    field_writer fields;
    problem_fields(fields, problem);
    sink_.define(chunk_type::problem, fields.bytes());
  }

  void start_flight_recorder(const std::string& output, const flight_options& options) {
    flight_.emplace(output, options, progress());
    const std::vector<counter_info>& counters = layout_->counters;
    for (const counter_threshold& threshold : options.thresholds) {
      if (std::ranges::count(counters, threshold.counter, &counter_info::name) != 0) continue;
      note(no_such_counter("watch " + threshold.counter, threshold.counter, counters));
    }
  }

  // A user's source may throw. Sampling then ends, and scopes carry on.
  void read_sources() {
    const std::lock_guard lock{reading_};
    if (!sources_) return;
    try {
      if (set_) {
        previous_ = latest_;
        const std::uint64_t now_ns =
            sources_->snapshot(latest_, has_sampled_ ? previous_ : std::span<const sample>{});
        if (flight_ && has_sampled_) {
          flight_->watch().see_counters({layout_->counters, previous_, latest_}, now_ns);
        }
        has_sampled_ = has_unwritten_sample_ = true;
      }
      for (const error& problem : sources_->problems()) note(problem);
    } catch (const std::exception& thrown) {
      abandon_sources(thrown.what());
    } catch (...) {
      abandon_sources("of an unknown type");
    }
    ++progress()->progress_count;  // A slow source is no stalled disk.
  }

  void abandon_sources(std::string_view what) {
    set_.reset();
    note(make_error(std::errc::state_not_recoverable, "read the sources",
                    concat("one threw an exception (", what, "), so sampling has ended"),
                    "Make it return a gputap::error instead"));
  }

  // Writes everything after what it depends on, so that the file may be cut at any chunk. Returns
  // the fullness of the fullest ring.
  double drain(bool must_write) {
    const std::string reported = encoded_losses();
    before_drain_ = clock_->anchor();
    claim_.events().collect(drained_);
    if (sink_.memory()) {
      if (std::optional<error> problem = sink_.memory()->take_problem()) note(*problem);
    }
    for (const error& problem : drained_.problems) note(problem);
    must_write |= !drained_.problems.empty();
    double fullness = 0;
    for (const drain_result::stream& stream : drained_.streams) {
      fullness = std::max(fullness, stream.ring->fullness());
      must_write |= !stream.ended_elsewhere.empty();
    }
    const std::string losses = encoded_losses();
    if (!must_write && fullness == 0 && drained_.definitions.empty() && losses == reported)
      return 0;

    sink_.begin_step(before_drain_, clock_->anchor(), reported);
    for (const queued_chunk& chunk : drained_.definitions) {
      sink_.add(chunk.type, chunk.subject, chunk.payload);
    }
    if (losses != reported) sink_.add(chunk_type::losses, 0, losses);
    if (std::exchange(has_unwritten_sample_, false) && set_) {
      field_writer fields;
      for (const sample& one : latest_) sample_fields(fields, one);
      sink_.add(chunk_type::samples, *set_, fields.bytes());
    }
    for (std::uint32_t i = 0; i < drained_.streams.size(); ++i)
      sink_.add_stream(i, drained_.streams[i]);
    add_device_events();
    sink_.end_step(drained_.streams);
    return fullness;
  }

  void add_device_events() {
    const device_log::pending_events pending_events = log_->take();
    if (!pending_events.jobs.bytes().empty())
      sink_.add(chunk_type::jobs, 0, pending_events.jobs.bytes());
    if (!pending_events.clients.bytes().empty()) {
      sink_.add_clients(pending_events.clients.bytes(), pending_events.present.bytes());
    }
    if (!pending_events.usage.bytes().empty())
      sink_.add(chunk_type::usage, 0, pending_events.usage.bytes());
    if (pending_events.lost_ns)
      sink_.add(chunk_type::jobs_lost, 0, bytes_of(*pending_events.lost_ns));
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
      flight_->watch().look_for_hang(drained_.frames_begun, before_drain_);
    }
    if (claim_.events().was_triggered.exchange(false)) flight_->watch().see_call(now.ns);
    if (!flight_->is_due(*past, now.ns, is_last_chance)) return;

    // The capture must reach to now even if nothing has happened, as in a hang.
    drain(/*must_write=*/true);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): draining empties neither.
    for (const error& problem : flight_->save(*past, now.ns)) remember(problem);
  }

  std::string encoded_losses() const {
    field_writer fields;
    fields(drained_.frames_begun);
    for (const loss& lost : drained_.losses) loss_fields(fields, lost);
    return fields.bytes();
  }

  session_claim claim_;
  capture_sink sink_;
  std::shared_ptr<const counter_layout> layout_;
  std::mutex reading_;
  std::optional<any_source> sources_;
  bool is_committed_ = false;
  std::shared_ptr<const tick_clock> clock_;
  sampling when_;
  std::optional<flight_recorder> flight_;
  std::vector<std::string> none_saved_;

  std::shared_ptr<device_log> log_;
  drain_result drained_;
  clock_anchor before_drain_;
  drain_pace pace_;
  std::uint64_t drained_ns_ = 0;
  std::uint64_t ends_ns_ = UINT64_MAX;

  std::optional<std::uint32_t> set_;  // Empty when there is nothing to sample.
  std::uint64_t sample_period_ns_;
  std::uint64_t next_sample_ns_ = 0;
  std::vector<sample> previous_;
  std::vector<sample> latest_;
  bool app_was_active_ = true;  // Since a sample was last due.
  bool has_sampled_ = false;
  bool has_unwritten_sample_ = false;
  std::vector<error> problems_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
