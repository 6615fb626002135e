// Scores gputap's verdicts against the game's truth.
#pragma once

#include <nlohmann/json.hpp>

#include "game/options.hpp"

namespace game::check {

using nlohmann::json;

inline constexpr int least_right_percent = 95, most_wrong_percent = 1, least_judged = 200;

enum class score { right, inconclusive, wrong, left_out };

inline hitch_cause cause_of(const json& hitch) {
  const std::string name = hitch.at("cause");
  return argument{"a hitch's cause", name}.choice<hitch_cause>(cause_names);
}

// By the game's own clocks, what took over half of the hitch: CPU time, which is the holder's for a
// lock, or sleep. It is null where neither did, as on a busy machine.
inline json cause_by_clocks(const json& hitch) {
  const auto figure = [&](const char* key) { return hitch.at(key).get<std::int64_t>(); };
  const std::int64_t wall_ns = figure("end_ns") - figure("begin_ns");
  if (cause_of(hitch) == hitch_cause::lock) {
    return 2 * figure("holder_cpu_ns") > wall_ns ? json("cpu_bound") : json();
  }
  if (2 * figure("cpu_ns") > wall_ns) return "cpu_bound";
  return 2 * (figure("cpu_ns") + figure("queued_ns")) < wall_ns ? json("blocked") : json();
}

// The hitch made a frame slow, and what was planted was the main reason.
inline bool can_be_judged(const json& hitch) {
  if (hitch.at("slow_frame").is_null()) return false;
  switch (cause_of(hitch)) {
    case hitch_cause::cpu_work:
    case hitch_cause::slow_job:
    case hitch_cause::lock: return cause_by_clocks(hitch) == "cpu_bound";
    case hitch_cause::slow_read: return cause_by_clocks(hitch) == "blocked";
    case hitch_cause::cached_read:
    case hitch_cause::page_faults:
    case hitch_cause::compile:
    case hitch_cause::draw_compile:
    case hitch_cause::upload: return !cause_by_clocks(hitch).is_null();
    default: return true;
  }
}

// The right cause is what held the frame up in the end, on whichever thread that was.
inline bool explains(const json& hitch, const json& verdict) {
  const std::string cause = verdict.at("cause");
  switch (cause_of(hitch)) {
    case hitch_cause::cpu_work:
    case hitch_cause::slow_job:
    case hitch_cause::lock: return cause == "cpu_bound";
    case hitch_cause::sleep:
    case hitch_cause::slow_read: return cause == "blocked";
    // The kernel or the driver may have slept.
    case hitch_cause::cached_read:
    case hitch_cause::page_faults:
    case hitch_cause::compile:
    case hitch_cause::draw_compile:
    case hitch_cause::upload: return cause_by_clocks(hitch) == cause;
    case hitch_cause::starved: return cause == "cpu_starved";
    case hitch_cause::heavy_pass: return cause == "gpu_bound";
    case hitch_cause::other_process: return cause == "other_client";
    // It is a wait for the GPU's copy, but a driver may do the copying, so naming the call is
    // right.
    case hitch_cause::readback:
      return cause == "gpu_bound" || verdict.at("subject") == "glReadPixels";
  }
  return false;
}

// `time_ns` is the slow frame's, by the game's clock. To miss that it was slow is wrong, and so is
// a time that is off by a fifth.
inline score judge(const json& hitch, double time_ns, const json& verdict) {
  if (verdict.is_null()) return score::inconclusive;
  if (verdict.at("slow") != true) return score::wrong;
  if (std::abs(verdict.at("time_ns").get<double>() - time_ns) > time_ns / 5) return score::wrong;
  if (verdict.at("cause") == "inconclusive") return score::inconclusive;
  return explains(hitch, verdict) ? score::right : score::wrong;
}

class tally {
 public:
  void add(score one) { ++counts_[static_cast<std::size_t>(one)]; }
  int operator[](score one) const { return counts_[static_cast<std::size_t>(one)]; }
  int planted() const { return counts_[0] + counts_[1] + counts_[2] + counts_[3]; }
  int judged() const { return planted() - (*this)[score::left_out]; }

  bool is_mostly_right() const {
    return judged() != 0 && 100 * (*this)[score::right] >= least_right_percent * judged();
  }
  bool passes() const {
    return is_mostly_right() && 100 * (*this)[score::wrong] <= most_wrong_percent * judged();
  }

 private:
  std::array<int, 4> counts_{};
};

}  // namespace game::check
