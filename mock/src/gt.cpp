#include "gt.hpp"

#include <algorithm>
#include <cmath>

namespace gputap::inline v2::mock::internal {
namespace {

constexpr std::uint64_t window_ns = 50'000'000;
constexpr std::uint64_t raise_from_percent = 90;
constexpr std::uint64_t lower_below_percent = 60;
constexpr std::uint64_t target_percent = 75;
constexpr std::uint64_t step_mhz = 50;

}  // namespace

gt::gt(const gpu_options& options, std::uint64_t now_ns)
    : options_{&options},
      truth_{.frequency_mhz = options.max_mhz, .requested_mhz = options.max_mhz},
      governed_mhz_{options.max_mhz},
      window_end_ns_{now_ns + window_ns} {}

void gt::update(std::uint64_t now_ns, bool queued, bool busy) {
  busy_ = busy;
  if (now_ns >= window_end_ns_) {
    govern();
    // Windows stay on a fixed grid, so that looking at the GPU never changes what it does.
    window_end_ns_ += ((now_ns - window_end_ns_) / window_ns + 1) * window_ns;
    window_busy_ns_ = 0;
  }

  const unsigned requested =
      std::clamp(pinned_mhz.value_or(governed_mhz_), options_->min_mhz, options_->max_mhz);
  const unsigned actual = std::clamp(cap_mhz.value_or(requested), 1U, requested);
  if (requested != truth_.requested_mhz || actual != truth_.frequency_mhz) {
    truth_.requested_mhz = requested;
    truth_.frequency_mhz = actual;
    ++truth_.frequency_changes;
  }

  const bool needed = queued || forcewake_holds > 0;
  const bool kept = now_ns < awake_until_ns;
  if (!needed && (truth_.awake || kept) && sleep_at_ns_ == never) {
    sleep_at_ns_ = later(now_ns, options_->sleep_after);
  }
  const bool awake = needed || kept || (truth_.awake && now_ns < sleep_at_ns_);
  if (needed || !awake) sleep_at_ns_ = never;
  if (awake != truth_.awake) ++truth_.power_transitions;
  truth_.awake = awake;
}

// Jumps to the top when nearly saturated, and comes down by a quarter of the range at most.
void gt::govern() {
  const std::uint64_t percent = window_busy_ns_ * 100 / window_ns;
  if (percent >= raise_from_percent) {
    governed_mhz_ = options_->max_mhz;
  } else if (percent < lower_below_percent) {
    const std::uint64_t enough = governed_mhz_ * percent / target_percent;
    const auto wanted = static_cast<unsigned>((enough + step_mhz - 1) / step_mhz * step_mhz);
    const unsigned drop = std::min((options_->max_mhz - options_->min_mhz + 3) / 4,
                                   governed_mhz_ - options_->min_mhz);
    governed_mhz_ = std::clamp(wanted, governed_mhz_ - drop, governed_mhz_);
  }
}

void gt::elapse(std::uint64_t ns) {
  if (!truth_.awake) return;
  if (busy_) window_busy_ns_ += ns;
  cycles_.add(truth_.frequency_mhz, ns);
  requested_cycles_.add(truth_.requested_mhz, ns);
  energy_.add(power_mw(), ns);
  truth_.awake_ns += ns;
  truth_.cycles = cycles_.value();
  truth_.requested_cycles = requested_cycles_.value();
}

std::uint64_t gt::next_event_ns() const {
  const bool governor_rests = !busy_ && window_busy_ns_ == 0 && governed_mhz_ == options_->min_mhz;
  return std::min(std::max(sleep_at_ns_, awake_until_ns), governor_rests ? never : window_end_ns_);
}

std::uint64_t gt::power_mw() const {
  if (!truth_.awake) return 0;
  const double clock = busy_ ? static_cast<double>(truth_.frequency_mhz) / options_->max_mhz : 0;
  const double extra = (options_->max_watts - options_->idle_watts) * clock * clock;
  return static_cast<std::uint64_t>(std::llround((options_->idle_watts + extra) * 1000));
}

}  // namespace gputap::inline v2::mock::internal
