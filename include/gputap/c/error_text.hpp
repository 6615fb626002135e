// How a failure reaches C: as false, and a line of text that its thread can ask for.
#pragma once

#include <gputap/gputap.h>
#include <gputap/core/exceptions.hpp>

#include <array>
#include <cstdio>

namespace gputap::inline v2::detail {

// It has no destructor, which would keep its module from being unloaded.
using error_text = std::array<char, 1024>;
GPUTAP_DETAIL_LOCAL inline thread_local error_text latest_error{};

// A long message is shortened in the middle, since its remedy comes last.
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

// Returns whether it is a success. A failure becomes this thread's `latest_error`.
GPUTAP_DETAIL_LOCAL inline bool to_c(const result<>& outcome) noexcept {
  if (outcome) return true;
  const error& failure = outcome.error();
  if (!ran_without_throwing([&] { write_error(failure.message(), latest_error); })) {
    std::snprintf(latest_error.data(), latest_error.size(), "Cannot %s: %s. %s.",
                  failure.operation.c_str(), failure.cause.c_str(), failure.remedy.c_str());
  }
  return false;
}

// NOLINTNEXTLINE(misc-definitions-in-headers): one file of each module includes this.
extern "C" const char* gputap_error() { return latest_error.data(); }

}  // namespace gputap::inline v2::detail
