// The two ways in which gputap keeps exceptions from reaching its host.
#pragma once

#include <gputap/core/result.hpp>

#include <exception>
#include <new>

namespace gputap::inline v2::detail {

// For work that gputap can do without. False if `action` threw, as it does when memory runs out.
// It also builds with -fno-exceptions.
template <class Action>
bool ran_without_throwing(Action action) {
#ifdef __cpp_exceptions
  try {
    action();
  } catch (const std::exception&) {
    return false;
  }
#else
  action();
#endif
  return true;
}

#ifdef __cpp_exceptions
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
#endif

}  // namespace gputap::inline v2::detail
