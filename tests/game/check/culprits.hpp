// Scores the culprit of a verdict against the game's truth.
#pragma once

#include "judge.hpp"

namespace game::check {

// A starved thread and the GPU's work have no function to blame.
inline bool has_culprit(hitch_cause planted) {
  using enum hitch_cause;
  return planted != starved && planted != heavy_pass && planted != other_process;
}

// The activities that are true of a hitch. The first is the one to expect, and plain work has none.
inline std::vector<std::string> activities_of(hitch_cause planted) {
  switch (planted) {
    case hitch_cause::sleep: return {"sleep"};
    case hitch_cause::slow_read:
    case hitch_cause::cached_read: return {"file"};
    case hitch_cause::lock: return {"lock"};
    case hitch_cause::page_faults: return {"page_faults"};
    case hitch_cause::compile:
    case hitch_cause::draw_compile: return {"compile"};
    // The memory that it fills may be new.
    case hitch_cause::upload: return {"upload", "allocate", "page_faults"};
    // In Vulkan it is a copy, and a wait for its fence.
    case hitch_cause::readback: return {"readback", "gpu_wait"};
    default: return {};
  }
}

// An absent key is as unknown as a null one.
inline json stated(const json& object, const char* key) {
  return object.is_object() ? object.value(key, json{}) : json{};
}

inline bool is_among(const json& value, const json& list) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

// Whether a culprit names that function, on that thread.
inline score judge_place(const json& culprit, const json& function, const json& thread,
                         const json& tid) {
  for (const auto& [key, truth] : {std::pair{"thread", &thread}, std::pair{"tid", &tid}}) {
    const json given = stated(culprit, key);
    if (!given.is_null() && given != *truth) return score::wrong;
  }
  const json stack = stated(culprit, "stack"), innermost = stated(culprit, "function");
  if (stack.empty()) {
    return innermost.is_null() || innermost == function ? score::inconclusive : score::wrong;
  }
  const auto planted = std::find(stack.begin(), stack.end(), function);
  if (planted == stack.end()) return score::wrong;
  // The innermost place is in the planted function, or in something that it called.
  if (!innermost.is_null() && std::find(stack.begin(), planted + 1, innermost) == planted + 1) {
    return score::wrong;
  }
  return stated(culprit, "tid").is_null() ? score::inconclusive : score::right;
}

// A capture writes the home folder as "~".
inline bool is_same_path(std::string given, const json& path, const std::string& home) {
  if (given.starts_with("~/")) given.replace(0, 1, home);
  return path == given;
}

inline bool runs_game_code(const json& culprit) {
  const json stack = stated(culprit, "stack");
  return std::any_of(stack.begin(), stack.end(), [](const json& function) {
    return function.get<std::string>().starts_with("game::");
  });
}

// Whether the thread that is said to have been waited for was.
inline score judge_waited_for(const json& hitch, const json& other) {
  const hitch_cause planted = cause_of(hitch);
  if (planted == hitch_cause::lock) {
    if (!stated(other, "activity").is_null()) return score::wrong;  // The holder only computes.
    return judge_place(other, hitch.at("holder_function"), hitch.at("holder_thread"),
                       hitch.at("holder_tid"));
  }
  // A driver may hand its work to threads of its own.
  const bool may_be_true = other.is_null() || (calls_driver(planted) && !runs_game_code(other));
  return may_be_true ? score::right : score::wrong;
}

struct culprit_score {
  score outcome = score::left_out;  // One that is inconclusive is called unnamed.
  bool has_activity = false, has_path = false;
};

// The culprit that counts is the planted thread's, or else the last of the chain.
inline culprit_score judge_culprit(const json& hitch, const json& verdict,
                                   const std::string& home) {
  json culprit = stated(verdict, "culprit");
  while (stated(culprit, "tid") != hitch.at("tid") && !stated(culprit, "waited_for").is_null()) {
    culprit = stated(culprit, "waited_for");
  }
  const json activities = activities_of(cause_of(hitch));
  const json activity = stated(culprit, "activity"), call = stated(culprit, "call"),
             path = stated(culprit, "path");
  culprit_score found;
  found.has_activity = !activities.empty() && activity == activities[0];
  found.has_path = !path.is_null() && is_same_path(path, hitch.at("path"), home);
  const bool agrees = (activity.is_null() || is_among(activity, activities)) &&
                      (call.is_null() || is_among(call, hitch.at("calls"))) &&
                      (path.is_null() || found.has_path);
  // The scores are in order, from best to worst.
  found.outcome =
      std::max({agrees ? score::right : score::wrong,
                judge_place(culprit, hitch.at("function"), hitch.at("thread"), hitch.at("tid")),
                judge_waited_for(hitch, stated(culprit, "waited_for"))});
  return found;
}

}  // namespace game::check
