// The hosted recording's life: it begins with its first holder, and ends with its last holder or
// when the process exits.
#pragma once

#include <gputap/hosted/environment_settings.hpp>
#include <gputap/hosted/output_files.hpp>
#include <gputap/hosted/planned_trace.hpp>
#include <gputap/os/process.hpp>
#include <gputap/profiler.hpp>
#include <gputap/record/session/start.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Thread-safe. Use it through `process_local`.
class hosted_recording {
 public:
  // Returns whether the caller has become a holder.
  result<bool> acquire(bool needs_output) {
    const std::lock_guard lock{mutex_};
    // A capture that has reached GPUTAP_FRAMES or GPUTAP_DURATION is not followed by another while
    // it has holders.
    const bool is_recording = profiler_.has_value() || is_profiler_running();
    if (holders_ == 0 || !is_recording) {
      result<environment_settings> settings = settings_reader{::secure_getenv}.read();
      if (!settings) return settings.error();
      if (!is_recording && needs_output && settings->options.output.empty()) return false;
      named_sources named{std::move(settings->sources)};
      if (!is_recording) {
        const result<> started = start(*settings, named);
        // The app may be starting a profiler of its own at the same moment.
        const bool is_busy = !started && started.error().code == std::errc::device_or_resource_busy;
        if (!started && !(is_busy && await_profiler())) {
          log_failure(*settings, started.error());
          return started.error();
        }
      }
      // The capture has begun, so nothing below may fail.
      if (holders_ == 0) {
        process_local<planned_trace>().open(std::move(named), settings->one_shot_frame);
      }
    }
    if (!std::exchange(has_exit_handler_, true)) {
      std::atexit([] { process_local<hosted_recording>().finish_at_exit(); });
    }
    ++holders_;
    return true;
  }

  void release() noexcept {
    const cancellation_block whole;
    const std::lock_guard lock{mutex_};
    if (holders_ == 0) return;
    if (--holders_ != 0) return;
    process_local<planned_trace>().close();
    stop();
  }

 private:
  // A forked child's slots still name its parent's session, but none of them holds the claim.
  static bool is_profiler_running() noexcept {
    return session_claim::is_taken() && active_recorder() != nullptr;
  }

  // Waits for up to a second while another thread holds the claim and has not opened its session.
  static bool await_profiler() noexcept {
    for (int waited_ms = 0; waited_ms < 1000 && session_claim::is_taken(); ++waited_ms) {
      if (active_recorder() != nullptr) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    return false;
  }

  static std::string expand(const std::string& pattern) {
    return expand_output(pattern, ::getpid(), own_process_name()).value_or("");
  }

  // An `exec` keeps the process's id, and maybe its name, but must not replace its earlier files.
  static std::string first_free(const std::string& path) {
    std::string name = path;
    for (std::uint64_t number = 2; !path.empty() && ::access(name.c_str(), F_OK) == 0; ++number) {
      name = numbered_path(path, number);
    }
    return name;
  }

  static void log_failure(const environment_settings& settings, const error& failure) {
    if (settings.log.empty()) return;
    session_log{first_free(expand(settings.log)), describe_process(/*is_simulated=*/false), {1, 1}}
        .add(recording_failure{failure});
  }

  result<> start(const environment_settings& settings, named_sources& named) {
    profiler_options options = settings.options;
    options.output = expand(options.output);
    options.crash_ring = expand(options.crash_ring);
    if (!settings.may_replace) options.crash_ring = first_free(options.crash_ring);
    // The named ones may count this thread, so they cannot be left for the sampler to open.
    session_sources sources{.open_defaults = open_default_sources<linux_kernel>};
    if (!named.empty()) sources.given.emplace(named.open());

    // A flight recorder numbers its own files, and replaces none.
    std::optional<output_files::reservation> file;
    if (!options.flight && !options.output.empty()) {
      options.output = file.emplace(outputs_.reserve(options.output, settings.may_replace)).path;
    }
    result<profiler> started = profiler::detail_adopt(
        active_session::start(options, std::move(sources),
                              {settings.needs_crash_ring, first_free(expand(settings.log))}));
    if (!started) return started.detail_status();
    profiler_.emplace(*std::move(started));
    if (file) outputs_.commit(*std::move(file));
    return {};
  }

  void stop() noexcept {
    profiler_.reset();
    outputs_.end_capture();
  }

  // The trace is not destroyed, since other threads may go on drawing while the process exits.
  void finish_at_exit() noexcept {
    const cancellation_block whole;
    process_local<planned_trace>().finish();
    const std::lock_guard lock{mutex_};
    stop();
    outputs_.unlock_at_exit();
    has_exit_handler_ = false;  // A later exit handler may start another capture.
  }

  std::mutex mutex_;  // For all below. It is taken before the trace's.
  std::uint64_t holders_ = 0;
  std::optional<profiler> profiler_;  // Empty if the holders have joined the app's own.
  output_files outputs_;
  bool has_exit_handler_ = false;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
