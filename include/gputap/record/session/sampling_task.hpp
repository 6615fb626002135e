// A session's sampling, apart from its collector, so that a slow source delays nothing else.
#pragma once

#include <gputap/os/fork.hpp>
#include <gputap/os/sandbox.hpp>
#include <gputap/record/flight/thresholds.hpp>
#include <gputap/record/session/device_log.hpp>
#include <gputap/record/session/source_sampler.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

struct session_sources {
  // With these, samples are taken from the start, whether or not events arrive.
  std::optional<any_source> given{};
  // It may block for long, so the sampler calls it. Without `given`, that waits for the first
  // events, by when the app has opened the GPU that it will use.
  any_source (*open_defaults)(const profiler_options&) = nullptr;
};

// What has been sampled since the collector last asked.
struct sampled_data {
  std::string counters{};              // Encoded. It comes once, before any sample.
  std::vector<std::string> samples{};  // Likewise encoded.
  std::uint64_t lost_samples = 0;      // Since the start.
  std::vector<error> problems{};
  std::vector<captured_trigger> crossings{};
};

// It has no thread of its own. Its driver is a `sampler_loop`, or on a schedule the collector.
class sampling_task {
 public:
  sampling_task(session_sources sources, const profiler_options& options)
      : options_{options},
        when_{sources.given ? sampling::always : sampling::while_events_arrive},
        unopened_{std::move(sources)},
        thresholds_{options.flight ? options.flight->thresholds
                                   : std::vector<counter_threshold>{}} {
    if (unopened_.open_defaults == nullptr) open();
  }

  bool has_given_sources() const noexcept { return when_ == sampling::always; }

  // ---- Called by the collector.

  void begin(std::uint64_t start_ns) noexcept {
    start_ns_ = start_ns;
    has_begun_ = true;
  }

  bool awaits_activity() const noexcept { return awaits_activity_; }
  void note_app_activity() noexcept { app_was_active_ = true; }

  // A frame has run late, or is overdue. Sources that keep a history then read the second before
  // the next step, and a little after it. So call it again at least once a second while a frame
  // lasts. Thread-safe, and the cost of those reads is bounded however often it is called.
  void note_slow_frame() noexcept {
    frame_was_slow_ = true;
    note_app_activity();
  }

  sampled_data take() {
    const std::lock_guard lock{mutex_};
    return std::exchange(data_, {.lost_samples = data_.lost_samples});
  }

  device_log::pending_events take_device_events() {
    const std::lock_guard lock{mutex_};
    return log_ == nullptr ? device_log::pending_events{} : log_->take();
  }

  // ---- Called by the driver.

  bool has_begun() const noexcept { return has_begun_; }

  // Call it first, on a thread of gputap's own.
  void watch_sandbox() noexcept { sandbox_.emplace(); }

  bool may_open_files() const noexcept { return !sandbox_ || sandbox_->may_open_files(); }

  // Ends sampling if the app has made it unsafe. Returns whether this thread may open files.
  bool check_sandbox() {
    if (!sandbox_) return true;
    const bool may_open = sandbox_->may_open_files();
    if (!sandbox_->were_descriptors_closed()) {
      if (!may_open) end_with(sandbox_watch::refusal("go on reading the counters"));
      return may_open;
    }
    // Many programs do it once, as they start. After that, one that does it may be counting on the
    // numbers that it gets next, so nothing more is opened beside it.
    const bool is_start_up = unopened_.open_defaults != nullptr && !unopened_.given;
    if (is_start_up && may_open) {
      sandbox_.emplace();
      return true;
    }
    end_with(make_error(std::errc::bad_file_descriptor, "go on reading the counters",
                        "the app has closed their descriptors",
                        "Close descriptors before the profiler starts, or spare gputap's"));
    return false;
  }

  // Returns when the next step is due.
  std::uint64_t step(std::uint64_t now_ns) {
    const bool was_active = app_was_active_.exchange(false);
    if (unopened_.open_defaults != nullptr && (was_active || has_given_sources())) {
      check_sandbox();
      if (unopened_.open_defaults != nullptr) open();
    }
    if (sampler_ == nullptr) return UINT64_MAX;
    if (log_ == nullptr) start_sampler(now_ns);
    if (frame_was_slow_.exchange(false)) log_->note_slow_frame(now_ns);
    if (was_active) sampler_->note_app_activity();
    if (sampler_->advance(now_ns)) read();
    return sampler_ == nullptr ? UINT64_MAX : sampler_->due_ns();
  }

  void last_step() {
    if (log_ == nullptr || sampler_ == nullptr || skips_last_step_) return;
    sampler_->read_everything_next();
    read();
  }
  void skip_last_step() noexcept { skips_last_step_ = true; }

  // Not during a step, and never on a thread that has a descriptor table of its own. Sources whose
  // descriptors the app has closed are leaked, since their numbers may now be the app's.
  void drop_sources() noexcept {
    if (sandbox_ && sandbox_->were_descriptors_closed()) {
      if (sampler_ != nullptr) leak(std::move(sampler_));
      if (unopened_.given) leak(std::move(unopened_));
    }
    sampler_.reset();
    unopened_ = {};
    awaits_activity_ = false;
  }

  void end_sandbox_watch() noexcept { sandbox_.reset(); }

 private:
  void open() {
    session_sources sources = std::exchange(unopened_, {});
    awaits_activity_ = false;
    if (sources.open_defaults != nullptr) {
      any_source defaults = sources.open_defaults(options_);
      if (sources.given) defaults.add(*std::move(sources.given));
      sources.given = std::move(defaults);
    }
    if (!sources.given) sources.given.emplace();
    const std::shared_ptr<const counter_layout> layout = sources.given->layout();
    std::string counters = layout->counters.empty() ? "" : encode_counters(layout->counters);
    sampler_ = std::make_unique<source_sampler>(
        *std::move(sources.given), when_,
        static_cast<std::uint64_t>(options_.sample_period.count()));
    {
      const std::lock_guard lock{mutex_};
      data_.counters = std::move(counters);
    }
    for (const error& problem : thresholds_.problems_with(layout->counters)) report(problem);
    for (const error& problem : layout->skipped) report(problem);
  }

  void start_sampler(std::uint64_t now_ns) {
    const bool is_simulated = options_.clock.now_ns ||
                              std::ranges::any_of(sampler_->counters(), &counter_info::simulated);
    auto log = std::make_shared<device_log>(start_ns_, is_simulated);
    sampler_->report_to(log);
    sampler_->start_at(now_ns);
    const std::lock_guard lock{mutex_};
    log_ = std::move(log);
  }

  void read() {
    constexpr std::size_t most_waiting = 4096;
    if (sampler_ != nullptr && !sampler_->counters().empty()) check_sandbox();
    if (sampler_ == nullptr) return;
    std::vector<captured_trigger> crossings;
    sampler_->read([&](const window& changes,
                       std::uint64_t now_ns) { thresholds_.see(changes, now_ns, crossings); },
                   [&](const error& problem) { report(problem); });
    field_writer fields;
    for (const sample& one : sampler_->take_unwritten()) fields.record(one);

    const std::lock_guard lock{mutex_};
    if (data_.samples.size() == most_waiting) {
      ++data_.lost_samples;
    } else if (!fields.bytes().empty()) {
      data_.samples.push_back(fields.bytes());
      data_.crossings.insert(data_.crossings.end(), crossings.begin(), crossings.end());
    }
  }

  void end_with(const error& why) {
    const bool had_counters =
        sampler_ != nullptr ? !sampler_->counters().empty() : unopened_.open_defaults != nullptr;
    drop_sources();
    if (had_counters) report(why);
  }

  void report(const error& problem) {
    if (std::ranges::count(reported_, problem) != 0) return;
    reported_.push_back(problem);
    const std::lock_guard lock{mutex_};
    data_.problems.push_back(problem);
  }

  const profiler_options options_;
  const sampling when_;
  std::uint64_t start_ns_ = 0;
  std::atomic<bool> skips_last_step_{false};
  std::atomic<bool> has_begun_{false};
  std::atomic<bool> awaits_activity_{true};
  std::atomic<bool> app_was_active_{false};
  std::atomic<bool> frame_was_slow_{false};

  // The driver's.
  session_sources unopened_;
  std::unique_ptr<source_sampler> sampler_;
  threshold_watch thresholds_;
  std::optional<sandbox_watch> sandbox_;
  std::vector<error> reported_;

  std::mutex mutex_;  // For these two. The driver may read `log_` without it.
  sampled_data data_;
  std::shared_ptr<device_log> log_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
