// How a failure reaches C: as false, and a line of text that its thread can ask for.
#pragma once

#include <gputap/gputap.h>
#include <gputap/core/result.hpp>
#include <gputap/os/signals.hpp>

#include <array>
#include <cstdio>

namespace gputap::inline v2::detail {

// It has no destructor, which would keep its module from being unloaded.
using error_text = std::array<char, 1024>;
GPUTAP_DETAIL_LOCAL inline thread_local error_text latest_error{};

// The middle of a long message gives way, since its remedy comes last.
inline void write_error(std::string message, error_text& out) {
  if (message.size() >= out.size()) {
    const auto character_at = [&](std::size_t at) {
      while (at != 0 && (message[at] & 0xc0) == 0x80) --at;
      return at;
    };
    const std::size_t kept = out.size() / 2 - 8;
    const std::size_t cut = character_at(kept);
    message.replace(cut, character_at(message.size() - kept) - cut, "...");
  }
  out[message.copy(out.data(), out.size() - 1)] = '\0';
}

// Runs `action`, which returns a `result<>` and may throw.
template <class Action>
bool succeeds(const char* operation, error_text& out, Action action) noexcept {
  const cancellation_block whole;
  try {
    const result<> outcome = action();
    if (outcome) return true;
    write_error(outcome.error().message(), out);
  } catch (const std::exception& thrown) {
    std::snprintf(out.data(), out.size(), "%s: %s. Check the process's limits (`ulimit -a`).",
                  operation, thrown.what());
  }
  return false;
}

// NOLINTNEXTLINE(misc-definitions-in-headers): one file of each module includes this.
extern "C" const char* gputap_error() { return latest_error.data(); }

}  // namespace gputap::inline v2::detail
