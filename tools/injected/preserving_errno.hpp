// For work beside a call of the app's. Running out of memory costs only the measurement.
#pragma once

#include <gputap/core/exceptions.hpp>

#include <cerrno>

namespace gputap::injected {

template <class Action>
void preserving_errno(Action action) {
  const int apps_errno = errno;
  detail::ran_without_throwing(action);
  errno = apps_errno;
}

}  // namespace gputap::injected
