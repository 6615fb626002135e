// What record tells of hitches, while the game runs and at its end. The report's analysis and
// wording make all of it.
#pragma once

#include <gputap/core/result.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace gputap::command {

// The latest frame that has had its verdict.
struct judged_frame {
  std::uint64_t number = 0;
  std::uint64_t end_ns = 0;
};

struct recent_request {
  judged_frame judged{};
  std::uint64_t began_ns = 0;  // Of the whole recording, from which the hitches' times count.
  std::uint64_t now_ns = 0;
  bool describes = false;  // Without this, hitches are only counted.
};

struct recent_verdicts {
  judged_frame judged{};
  bool has_judged_all = false;         // But for the frame that is under way.
  std::uint64_t slow_frames = 0;       // Among those that are newly judged.
  std::vector<std::string> hitches{};  // A sentence for each streak of them, oldest first.
  std::string figures{};               // "60.0 fps  CPU 4.10 ms  GPU 9.30 ms", or empty.
};

// Judges the frames after `request.judged` whose evidence has all arrived, in a capture of the last
// few seconds.
result<recent_verdicts> judge_recent(const std::string& path, const recent_request& request);

// Lines on a whole capture's frame rate and its worst problems. `progress` may throw.
result<std::vector<std::string>> top_problems(const std::string& path,
                                              const std::function<void(double)>& progress);

}  // namespace gputap::command
