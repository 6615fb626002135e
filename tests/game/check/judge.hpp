// Scores gputap's verdicts against the game's truth.
#pragma once

#include <nlohmann/json.hpp>

#include "game/options.hpp"

namespace game::check {

using nlohmann::json;

inline constexpr int least_right_percent = 95, most_wrong_percent = 1;

enum class score { right, inconclusive, wrong, left_out };

inline hitch_cause cause_of(const json& hitch) {
  const std::string name = hitch.at("cause");
  return argument{"a hitch's cause", name}.choice<hitch_cause>(cause_names);
}

// By the game's own clocks, the hitch made a frame slow, and was the main reason. On a busy
// machine, planted work may spend most of its time waiting for a CPU.
inline bool can_be_judged(const json& hitch) {
  if (hitch.at("slow_frame").is_null()) return false;
  const hitch_cause cause = cause_of(hitch);
  if (cause != hitch_cause::cpu_work && cause != hitch_cause::slow_job) return true;
  const auto figure = [&](const char* key) { return hitch.at(key).get<std::int64_t>(); };
  return 2 * figure("cpu_ns") > figure("end_ns") - figure("begin_ns");
}

// The right cause is what held the frame up in the end, on whichever thread that was.
inline bool explains(hitch_cause planted, const json& verdict) {
  const std::string cause = verdict.at("cause");
  switch (planted) {
    case hitch_cause::cpu_work:
    case hitch_cause::slow_job: return cause == "cpu_bound";
    case hitch_cause::sleep: return cause == "blocked";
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
inline score judge(hitch_cause planted, double time_ns, const json& verdict) {
  if (verdict.is_null()) return score::inconclusive;
  if (verdict.at("slow") != true) return score::wrong;
  if (std::abs(verdict.at("time_ns").get<double>() - time_ns) > time_ns / 5) return score::wrong;
  if (verdict.at("cause") == "inconclusive") return score::inconclusive;
  return explains(planted, verdict) ? score::right : score::wrong;
}

class tally {
 public:
  void add(score one) { ++counts_[static_cast<std::size_t>(one)]; }
  int operator[](score one) const { return counts_[static_cast<std::size_t>(one)]; }
  int planted() const { return counts_[0] + counts_[1] + counts_[2] + counts_[3]; }
  int judged() const { return planted() - (*this)[score::left_out]; }

  bool passes() const {
    return judged() != 0 && 100 * (*this)[score::right] >= least_right_percent * judged() &&
           100 * (*this)[score::wrong] <= most_wrong_percent * judged();
  }

 private:
  std::array<int, 4> counts_{};
};

}  // namespace game::check
