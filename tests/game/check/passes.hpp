// Compares gputap's passes with the game's own, and scores the naming of a heavier one.
#pragma once

#include <optional>

#include "culprits.hpp"
#include "recorded_passes.hpp"

namespace game::check {

inline constexpr double most_pass_error = 0.05;

inline std::optional<double> median_of(std::vector<double> all) {
  std::ranges::sort(all);
  return all.empty() ? std::nullopt : std::optional{all[all.size() / 2]};
}

// Of a frame or a pass in the game's log.
inline std::optional<double> gpu_time_of(const json& logged) {
  if (logged.at("gpu_end_ns").is_null()) return std::nullopt;
  return static_cast<double>(logged.at("gpu_end_ns").get<std::int64_t>() -
                             logged.at("gpu_begin_ns").get<std::int64_t>());
}

// One of the game's passes, over all the frames of a run.
struct compared_pass {
  std::string name;
  bool has_statistics = false, lacks_invocations = false;
  int drawn = 0, found = 0;  // Frames. A run's first and last few may have no results.
  int close = 0, counted_right = 0;
  std::optional<double> own_ns{}, reported_ns{};  // Medians.

  // The median over the frames of the size of the difference, as a share of the game's time. A
  // software driver's thread can lose its CPU between two timestamps that are side by side.
  std::optional<double> median_error{};

  bool agrees() const {
    return 100 * found >= least_right_percent * drawn && median_error &&
           *median_error <= most_pass_error && (!has_statistics || counted_right == found);
  }
};

// softpipe counts work groups in place of compute invocations, so those may be unknown.
inline bool has_known_counts(const json& logged, const recorded_pass& pass, const json& run) {
  return std::ranges::all_of(
      std::array<std::string, 4>{"vertices", "primitives", "fragments", "compute_invocations"},
      [&](const std::string& key) {
        const auto found = pass.counts.find("gpu." + key);
        if (found != pass.counts.end()) return logged.at(key) == found->second;
        return key == "compute_invocations" && logged.at(key) != 0 &&
               run.at("device") == "softpipe";
      });
}

// A frame that has a name twice has not found its pass. Passes that the game could not time are
// left out.
inline std::vector<compared_pass> compare_passes(const json& run, const std::vector<json>& logged,
                                                 const std::vector<recorded_pass>& recorded) {
  std::multimap<std::pair<std::string, std::uint64_t>, const recorded_pass*> by_game_frame;
  for (const recorded_pass& pass : recorded) {
    by_game_frame.emplace(std::pair{pass.name, pass.frame + 1}, &pass);
  }
  struct figures {
    compared_pass sums;
    std::vector<double> own_ns, reported_ns, errors;
  };
  std::map<std::string, figures> by_name;
  for (const json& one : logged) {
    const std::optional<double> own_ns = gpu_time_of(one);
    if (!own_ns) continue;
    const std::pair key{one.at("name").get<std::string>(), one.at("frame").get<std::uint64_t>()};
    figures& of_pass = by_name[key.first];
    ++of_pass.sums.drawn;
    if (by_game_frame.count(key) != 1) continue;
    const recorded_pass& pass = *by_game_frame.find(key)->second;
    of_pass.own_ns.push_back(*own_ns);
    of_pass.reported_ns.push_back(pass.time_ns);
    of_pass.errors.push_back(std::abs(pass.time_ns - *own_ns) / std::max(*own_ns, 1.0));
    ++of_pass.sums.found;
    of_pass.sums.close += of_pass.errors.back() <= most_pass_error ? 1 : 0;
    of_pass.sums.counted_right += has_known_counts(one, pass, run) ? 1 : 0;
    of_pass.sums.lacks_invocations |= !pass.counts.contains("gpu.compute_invocations");
  }
  std::vector<compared_pass> all;
  for (const auto& [name, of_pass] : by_name) {
    compared_pass& added = all.emplace_back(of_pass.sums);
    added.name = name;
    added.has_statistics = run.at("has_statistics");
    added.own_ns = median_of(of_pass.own_ns);
    added.reported_ns = median_of(of_pass.reported_ns);
    added.median_error = median_of(of_pass.errors);
  }
  return all;
}

// The first pass that the chain of culprits names must be the planted one.
inline score judge_heavier_pass(const json& hitch, const json& verdict) {
  for (json culprit = stated(verdict, "culprit"); !culprit.is_null();
       culprit = stated(culprit, "waited_for")) {
    const json pass = stated(culprit, "pass");
    if (!pass.is_null()) return pass == hitch.at("gpu_work") ? score::right : score::wrong;
  }
  return score::inconclusive;
}

}  // namespace game::check
