// A seeded, simulated game, with noise, neighbours on its GPU, and one injected cause of slowness.
#pragma once

#include <analysis/verdict/verdict.hpp>

namespace gputap::test {

using detail::frame_cause;

enum class sources_seen : std::uint8_t {
  full,     // GPU scopes, everyone's fdinfo, the GPU's clock and every job.
  no_root,  // GPU scopes and fdinfo.

};

struct injection {
  frame_cause cause{};
  std::string subject{};  // The scope, pass or client that a right verdict names, if any.
  std::optional<frame_cause> usual{};  // Of the other frames, where that is clear-cut.
  std::string setting{};               // In words, for a failed test's message.
};

// The seed decides everything, so both kinds of source see the same run. Causes take turns.
injection play_game(std::uint64_t seed, sources_seen sources, const std::string& output);

}  // namespace gputap::test
