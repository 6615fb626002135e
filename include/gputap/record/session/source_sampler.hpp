// Reads a session's sources at a fixed period, and holds the latest sample until it is written.
#pragma once

#include <gputap/core/any_source.hpp>
#include <gputap/core/sample_history.hpp>
#include <gputap/core/window.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Reading some drivers' statistics wakes the GPU, which an idle app should leave asleep.
enum class sampling : std::uint8_t { always, while_events_arrive };

// For one thread at a time.
class source_sampler {
 public:
  // The period is shortened if a source would otherwise lose counts.
  source_sampler(any_source sources, sampling when, std::uint64_t period_ns)
      : layout_{sources.layout()},
        sources_{std::move(sources)},
        when_{when},
        period_ns_{period_ns},
        is_sampling_{!layout_->counters.empty()},
        latest_(layout_->counters.size()) {
    if (layout_->longest_period_ns != 0) {
      period_ns_ = std::min(period_ns_, layout_->longest_period_ns);
    }
  }

  const std::vector<counter_info>& counters() const noexcept { return layout_->counters; }

  void report_to(const std::weak_ptr<device_observer>& observer) { sources_.observe(observer); }

  void start_at(std::uint64_t now_ns) noexcept { due_ns_ = now_ns; }
  std::uint64_t due_ns() const noexcept { return due_ns_; }
  void note_app_activity() noexcept { app_was_active_ = true; }

  // Moves the schedule on to `now_ns`, and returns whether the sources should be read now.
  bool advance(std::uint64_t now_ns) noexcept {
    if (now_ns < due_ns_) return false;
    due_ns_ = is_sampling_ ? now_ns + period_ns_ - (now_ns - due_ns_) % period_ns_ : UINT64_MAX;
    return std::exchange(app_was_active_, false) || when_ == sampling::always;
  }

  // The next read is also of what the budget has put off. That suits a session's last, so that
  // every total covers the whole run.
  void read_everything_next() noexcept { reads_everything_ = true; }

  // Calls `on_window(window, now_ns)` with what has changed since the previous read, if there was
  // one, and `on_problem(error)` for each of the sources' problems so far. If a user's source
  // throws, that is a problem too, and sampling ends.
  template <class OnWindow, class OnProblem>
  void read(OnWindow on_window, OnProblem on_problem) {
    try {
      if (is_sampling_) {
        if (std::exchange(reads_everything_, false)) sources_.detail_catch_up();
        const bool is_first = history_.empty();
        const std::uint64_t now_ns = sources_.snapshot(latest_, history_.latest());
        history_.add(latest_);
        if (!is_first) on_window(window{counters(), history_.before(), latest_}, now_ns);
        has_unwritten_sample_ = std::ranges::any_of(latest_, was_read);
      }
      for (const error& problem : sources_.problems()) on_problem(problem);
    } catch (const std::exception& thrown) {
      on_problem(end_sampling(thrown.what()));
    } catch (...) {
      on_problem(end_sampling("of an unknown type"));
    }
  }

  // The latest sample of each counter. Empty if they have been taken already.
  std::span<const sample> take_unwritten() noexcept {
    if (!std::exchange(has_unwritten_sample_, false) || !is_sampling_) return {};
    return latest_;
  }

 private:
  error end_sampling(std::string_view what) {
    is_sampling_ = false;
    return make_error(std::errc::state_not_recoverable, "read the sources",
                      concat("one threw an exception (", what, "), so sampling has ended"),
                      "Make it return a gputap::error instead");
  }

  std::shared_ptr<const counter_layout> layout_;
  any_source sources_;

  sampling when_;
  std::uint64_t period_ns_;
  std::uint64_t due_ns_ = 0;
  bool app_was_active_ = true;  // Since a sample was last due.
  bool reads_everything_ = false;

  bool is_sampling_;
  bool has_unwritten_sample_ = false;
  sample_history history_;
  std::vector<sample> latest_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
