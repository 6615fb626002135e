// Keeps exceptions from crossing gputap's API.
#pragma once

#include <gputap/core/result.hpp>

#include <exception>

namespace gputap::inline v1::detail {

// Runs `action`, which returns a result, and turns what it throws into an error.
template <class Action>
auto catching(const char* operation, Action action) noexcept -> decltype(action()) {
  using outcome = decltype(action());
  const auto failure = [&](std::errc code, const char* cause) -> outcome {
    try {
      return make_error(
          code, operation, cause,
          "Check the process's limits on memory, threads and descriptors (`ulimit -a`)");
    } catch (const std::bad_alloc&) {
      return outcome{no_memory{}};
    }
  };
  try {
    return action();
  } catch (const std::bad_alloc&) {
    return failure(std::errc::not_enough_memory, "there is no memory left");
  } catch (const std::exception& thrown) {
    return failure(std::errc::resource_unavailable_try_again, thrown.what());
  } catch (...) {
    return failure(std::errc::state_not_recoverable, "a source or a clock threw an exception");
  }
}

}  // namespace gputap::inline v1::detail
