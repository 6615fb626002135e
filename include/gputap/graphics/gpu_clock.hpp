// Puts a GPU's timestamps on the profiler's clock.
//
// Drivers' calibrations cannot be taken on trust, but one thing always holds: work runs after it
// was issued, and before its result is seen. A calibration that breaks this is set aside, and
// spans are placed as early as it allows.
#pragma once

#include <gputap/core/gpu_span_failure.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

namespace gputap::inline v2::detail {

struct timestamp_format {
  double ns_per_tick = 1;
  unsigned valid_bits = 64;
  bool in_software = false;  // The CPU does the drawing.
};

struct timed_work {
  std::uint64_t begin_ticks = 0;
  std::uint64_t end_ticks = 0;
  std::uint64_t issued_ns = 0;
  std::uint64_t seen_ns = 0;
};

struct placed_work {
  std::optional<gpu_span_failure> failure{};
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  bool is_rough = false;
};

class gpu_clock {
 public:
  explicit gpu_clock(const timestamp_format& format) noexcept
      : format_{format},
        mask_{format.valid_bits >= 64 ? UINT64_MAX : (std::uint64_t{1} << format.valid_bits) - 1} {}

  bool is_in_software() const noexcept { return format_.in_software; }

  double ns_between(std::uint64_t from_ticks, std::uint64_t to_ticks) const noexcept {
    return length_ns({from_ticks, to_ticks});
  }

  bool wants_calibration(std::uint64_t now_ns) const noexcept {
    return now_ns >= next_due_ns_ || has_gone_back(now_ns);
  }

  // A span that is longer than any of late may hold a jump, which a calibration would show.
  bool stands_out(std::uint64_t begin_ticks, std::uint64_t end_ticks) const noexcept {
    return length_ns({begin_ticks, end_ticks}) >
           std::max(longest_ns_, longest_before_ns_) + slack_ns;
  }

  // The GPU's clock read `ticks` at some time between the other two. Empty: it cannot be read.
  void calibrate(std::uint64_t before_ns, std::optional<std::uint64_t> ticks,
                 std::uint64_t after_ns) noexcept {
    if (has_gone_back(before_ns)) forget();
    const std::uint64_t doubt_ns = (after_ns - before_ns) / 2;
    // A reading that was interrupted is tried again, with a wider tolerance each time.
    if (ticks && doubt_ns > tolerance_ns_) {
      tolerance_ns_ *= 2;
      return;
    }
    next_due_ns_ = after_ns + calibration_period_ns;
    longest_before_ns_ = std::exchange(longest_ns_, 0);
    if (!ticks) return;
    tolerance_ns_ = std::max(least_tolerance_ns, 2 * doubt_ns);
    const anchor latest{before_ns + doubt_ns, *ticks, doubt_ns};
    look_for_jump(latest);
    measure_rate(latest);
    calibrated_ = latest;
  }

  // For when the clock has jumped.
  void forget() noexcept { *this = gpu_clock{format_}; }

  // Call this for all that finished together before placing any, so that they move as one.
  void learn_from(const timed_work& work) noexcept {
    if (check(work)) return;
    const double length = length_ns(work);
    longest_ns_ = std::max(longest_ns_, length);
    const double room = std::max(0.0, window_ns(work) - length);
    if (calibrated_) {
      const double delay = delay_ns(*calibrated_, work);
      const double slack = slack_ns + static_cast<double>(calibrated_->doubt_ns);
      const bool fits = delay >= -slack && delay <= room + slack;
      fits_owed_ = fits ? fits_owed_ - std::min(fits_owed_, 1U) : fits_to_regain_trust;
      if (fits) calibrated_->ns += whole(-delay);  // Nothing begins before it is issued.
    }
    const double delay = earliest_ ? std::clamp(delay_ns(*earliest_, work), 0.0, room) : 0;
    earliest_ = {work.issued_ns + whole(delay), work.begin_ticks};
  }

  placed_work place(const timed_work& work) const noexcept {
    if (const std::optional<gpu_span_failure> failure = check(work)) return {failure};
    const bool is_rough = !calibrated_ || fits_owed_ != 0;
    const std::optional<anchor>& from = is_rough ? earliest_ : calibrated_;
    const double wanted = from ? delay_ns(*from, work) : 0;
    // Each end is rounded by itself, so that equal timestamps give equal times.
    const double delay = wanted < -0.5 ? 0 : wanted;
    return {std::nullopt, work.issued_ns + whole(delay),
            work.issued_ns + whole(delay + length_ns(work)), is_rough};
  }

  // With no profiler's clock, work has only a length, and begins at 0.
  placed_work length_of(std::uint64_t begin_ticks, std::uint64_t end_ticks) const noexcept {
    if (((end_ticks - begin_ticks) & mask_) > mask_ / 2) return {gpu_span_failure::implausible};
    return {std::nullopt, 0, whole(ns_between(begin_ticks, end_ticks))};
  }

 private:
  static constexpr std::uint64_t calibration_period_ns = 250'000'000;
  static constexpr std::uint64_t least_tolerance_ns = 50'000;
  static constexpr double slack_ns = 250'000;
  static constexpr double largest_drift = 0.01;
  static constexpr unsigned fits_to_regain_trust = 64;

  struct anchor {
    std::uint64_t ns = 0;
    std::uint64_t ticks = 0;
    std::uint64_t doubt_ns = 0;
  };

  struct jump {
    std::uint64_t seen_ns = 0;
    double least_ns = 0;
  };

  static std::uint64_t whole(double ns) noexcept {
    return static_cast<std::uint64_t>(std::llround(std::clamp(ns, 0.0, 0x1p62)));
  }
  static double between(std::uint64_t from, std::uint64_t to) noexcept {
    return static_cast<double>(static_cast<std::int64_t>(to - from));
  }
  static double window_ns(const timed_work& work) noexcept {
    return between(work.issued_ns, work.seen_ns);
  }

  // A later profiler may have another clock.
  bool has_gone_back(std::uint64_t now_ns) const noexcept {
    return now_ns + calibration_period_ns < next_due_ns_;
  }

  double lap_ticks() const noexcept { return static_cast<double>(mask_) + 1; }
  double length_ns(const timed_work& work) const noexcept {
    return static_cast<double>((work.end_ticks - work.begin_ticks) & mask_) * ns_per_tick_;
  }

  // Of all the counts that a narrow clock could mean, the nearest to `about_ns`.
  double ticks_between(std::uint64_t from, std::uint64_t to, double about_ns) const noexcept {
    if (mask_ == UINT64_MAX) return between(from, to);
    const auto seen = static_cast<double>((to - from) & mask_);
    return seen + std::round((about_ns / ns_per_tick_ - seen) / lap_ticks()) * lap_ticks();
  }

  // From the work's issue to its begin.
  double delay_ns(const anchor& from, const timed_work& work) const noexcept {
    const double issued = between(from.ns, work.issued_ns);
    const double about = issued + (window_ns(work) - length_ns(work)) / 2;
    return ticks_between(from.ticks, work.begin_ticks, about) * ns_per_tick_ - issued;
  }

  std::optional<gpu_span_failure> check(const timed_work& work) const noexcept {
    const double longest = window_ns(work) * (1 + largest_drift) + ns_per_tick_ + slack_ns;
    if (length_ns(work) > longest) return gpu_span_failure::implausible;
    if (length_ns(work) + lap_ticks() * ns_per_tick_ <= longest) return gpu_span_failure::wrapped;
    if (work.issued_ns < jump_.seen_ns && length_ns(work) >= jump_.least_ns) {
      return gpu_span_failure::disjoint;
    }
    return std::nullopt;
  }

  // Only a jump ahead counts: some clocks stand still while their GPU sleeps, between spans.
  void look_for_jump(const anchor& latest) noexcept {
    const std::optional<anchor> before = std::exchange(last_reading_, latest);
    if (!before) return;
    const double elapsed = between(before->ns, latest.ns);
    const double counted =
        ticks_between(before->ticks, latest.ticks, elapsed) * format_.ns_per_tick;
    const double gained = counted - elapsed * (1 + largest_drift) -
                          static_cast<double>(before->doubt_ns + latest.doubt_ns);
    if (gained > slack_ns) jump_ = {latest.ns, gained};
  }

  // Over a stretch so long that the readings' doubt moves the rate by under 100 parts in a million.
  void measure_rate(const anchor& latest) noexcept {
    if (rate_from_) {
      const double elapsed = between(rate_from_->ns, latest.ns);
      const double doubt =
          static_cast<double>(rate_from_->doubt_ns + latest.doubt_ns) + format_.ns_per_tick;
      if (elapsed < 10'000 * doubt) return;
      const double rate = elapsed / ticks_between(rate_from_->ticks, latest.ticks, elapsed);
      if (std::abs(rate / format_.ns_per_tick - 1) <= largest_drift) ns_per_tick_ = rate;
    }
    rate_from_ = latest;
  }

  timestamp_format format_;
  double ns_per_tick_ = format_.ns_per_tick;
  std::uint64_t mask_;

  std::optional<anchor> calibrated_;
  std::optional<anchor> last_reading_;  // The same, before any span moved it.
  std::optional<anchor> rate_from_;
  std::optional<anchor> earliest_;  // The earliest placing that no work so far contradicts.
  jump jump_;
  double longest_ns_ = 0;  // Of the spans since the latest calibration, and the one before.
  double longest_before_ns_ = 0;
  unsigned fits_owed_ = 0;
  std::uint64_t next_due_ns_ = 0;
  std::uint64_t tolerance_ns_ = least_tolerance_ns;
};

}  // namespace gputap::inline v2::detail
