// Throttle reasons as a text that a test can compare.
#pragma once

#include <gputap/core/measurement.hpp>
#include <gputap/core/throttle.hpp>

namespace gputap::test {

// Those that hold, and with a question mark those that are unknown: "any heat current?".
inline std::string words_of(const detail::throttle_state& state) {
  std::vector<std::string> words;
  for (const detail::throttle_counter& each : detail::throttle_counters) {
    const std::optional<bool> holds = state[each.reason];
    if (holds != false) words.push_back(detail::concat(each.word, holds ? "" : "?"));
  }
  return detail::join(words, " ");
}

inline std::string words_of(const measurement& cost, std::string_view device = {}) {
  detail::throttle_state state;
  for (const detail::throttle_counter& each : detail::throttle_counters) {
    const result<counter_value> found = cost.find(each.name, device);
    if (found && found->value) state[each.reason] = found->value == 1.0;
  }
  return words_of(state);
}

inline const std::string unknown_reasons = "any? heat? current? power?";

}  // namespace gputap::test
