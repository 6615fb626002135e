// A GT's clock, governor, sleep and energy.
#pragma once

#include <gputap/mock/options.hpp>
#include <gputap/mock/truth.hpp>

#include "units.hpp"

#include <cstdint>
#include <optional>

namespace gputap::inline v2::mock::internal {

class gt {
 public:
  // `options` must be in range, and outlive this.
  gt(const gpu_options& options, std::uint64_t now_ns);

  // Inputs. They take effect at the next update().
  std::optional<unsigned> pinned_mhz;
  std::optional<unsigned> cap_mhz;
  clock_limit cap_reason = clock_limit::heat;
  unsigned forcewake_holds = 0;
  std::uint64_t awake_until_ns = 0;  // While it is awake, raising this needs no update().

  // `queued`: an engine has a job, perhaps a blocked one. `busy`: an engine is running one.
  void update(std::uint64_t now_ns, bool queued, bool busy);

  // Must not pass next_event_ns().
  void elapse(std::uint64_t ns);
  std::uint64_t next_event_ns() const;

  const gt_truth& truth() const { return truth_; }
  // What holds the clock below the request, if anything does.
  std::optional<clock_limit> limit() const {
    const bool is_held = truth_.awake && truth_.frequency_mhz < truth_.requested_mhz;
    return is_held ? std::optional{cap_reason} : std::nullopt;
  }
  std::uint64_t power_mw() const;
  std::uint64_t energy_nj() const { return energy_.value(); }

 private:
  void govern();

  const gpu_options* options_;
  gt_truth truth_;
  integral cycles_, requested_cycles_, energy_;
  bool busy_ = false;
  std::uint64_t sleep_at_ns_ = never;
  unsigned governed_mhz_;
  std::uint64_t window_end_ns_;
  std::uint64_t window_busy_ns_ = 0;
};

}  // namespace gputap::inline v2::mock::internal
