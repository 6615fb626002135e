// The profiler that a module has started from the environment, and the count of its holders.
#pragma once

#include <gputap/hosted/environment_settings.hpp>
#include <gputap/hosted/own_capture.hpp>
#include <gputap/profiler.hpp>
#include <gputap/record/session/start.hpp>

namespace gputap::inline v2::detail {

// Each module has its own. Holders in any module reach it through the recorder's table.
class environment_run {
 public:
  // The caller is its first holder. Returns what to give to `release`.
  GPUTAP_DETAIL_LOCAL static result<std::uint64_t> start(const environment_settings& settings,
                                                         any_source sources, sampling when) {
    state& mine = current();
    const std::lock_guard lock{mine.mutex};
    profiler_options options = settings.options;
    // A flight recorder numbers its own files, and carries on after an earlier one's.
    result<std::string> output =
        options.flight ? expand(options.output) : next_output(options.output);
    if (!output) return output.error();
    options.output = *std::move(output);
    options.crash_ring = expand(options.crash_ring);
    static constexpr recorder::keeper keeper{retain, release};
    result<profiler> started = profiler::detail_adopt(active_session::start(
        options, std::move(sources), when, settings.needs_crash_ring, &keeper));
    if (!started) return started.error();
    mine.running.emplace(*std::move(started));
    mine.holders = 1;
    mine.run = __atomic_load_n(&this_module.last_session, __ATOMIC_RELAXED);
    count_capture(mine.pid);

    static std::atomic<bool> stops_at_exit{false};
    if (!stops_at_exit.exchange(true)) std::atexit(stop_at_exit);
    return mine.run;
  }

 private:
  struct state {
    int pid = ::getpid();
    std::mutex mutex;
    std::optional<profiler> running;
    std::uint64_t run = 0;
    std::uint64_t holders = 0;
    state* parents = nullptr;
  };

  // Never destroyed. A forked child starts afresh, since its parent's lock may have been held.
  GPUTAP_DETAIL_LOCAL static state& current() {
    std::atomic<state*>& latest = latest_state();
    state* known = latest;
    if (known != nullptr && known->pid == ::getpid()) return *known;
    auto fresh = std::make_unique<state>();
    fresh->parents = known;
    return latest.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
  }

  GPUTAP_DETAIL_LOCAL static std::atomic<state*>& latest_state() noexcept {
    static std::atomic<state*> latest{nullptr};
    return latest;
  }

  // Runs `action(state)` under its lock, unless this process has made none.
  template <class Action>
  GPUTAP_DETAIL_LOCAL static void if_started(Action action) noexcept {
    state* const mine = latest_state();
    if (mine == nullptr || mine->pid != ::getpid()) return;
    const std::lock_guard lock{mine->mutex};
    action(*mine);
  }

  static std::string expand(const std::string& pattern, std::uint32_t nth = 1) {
    return expand_output(pattern, ::getpid(), program_invocation_short_name, nth).value_or("");
  }

  // A driver that is set up twice must not write over its first capture. An `exec` forgets the
  // count, and then only the files can tell.
  GPUTAP_DETAIL_LOCAL static result<std::string> next_output(const std::string& pattern) {
    std::uint32_t nth = captures_so_far(::getpid()) + 1;
    if (is_regular_file(expand(pattern, nth))) {
      const result<session_claim> none_runs = session_claim::take();
      if (!none_runs) return none_runs.error();
      while (is_own_capture(expand(pattern, nth))) ++nth;
    }
    return expand(pattern, nth);
  }

  GPUTAP_DETAIL_LOCAL static std::uint32_t captures_so_far(int pid) {
    std::uint32_t count = 0;
    for_each_slot([&](const module_slot& slot, const char* /*path*/) {
      if (__atomic_load_n(&slot.environment_pid, __ATOMIC_ACQUIRE) != pid) return;
      count += __atomic_load_n(&slot.environment_runs, __ATOMIC_RELAXED);
    });
    return count;
  }

  GPUTAP_DETAIL_LOCAL static void count_capture(int pid) noexcept {
    const std::uint32_t before =
        this_module.environment_pid == pid ? this_module.environment_runs : 0;
    __atomic_store_n(&this_module.environment_runs, before + 1, __ATOMIC_RELAXED);
    __atomic_store_n(&this_module.environment_pid, pid, __ATOMIC_RELEASE);
  }

  GPUTAP_DETAIL_LOCAL static std::uint64_t retain() noexcept {
    std::uint64_t retained = 0;
    if_started([&](state& mine) {
      if (!mine.running) return;
      ++mine.holders;
      retained = mine.run;
    });
    return retained;
  }

  GPUTAP_DETAIL_LOCAL static void release(std::uint64_t run) noexcept {
    if_started([&](state& mine) {
      if (mine.running && mine.run == run && --mine.holders == 0) mine.running.reset();
    });
  }

  GPUTAP_DETAIL_LOCAL static void stop_at_exit() noexcept {
    if_started([](state& mine) { mine.running.reset(); });
  }
};

}  // namespace gputap::inline v2::detail
