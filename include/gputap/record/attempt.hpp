// For work that gputap can do without, in headers that also build with -fno-exceptions.
#pragma once

#include <exception>

namespace gputap::inline v1::detail {

// False if `action` threw, as it does when memory runs out.
template <class Action>
bool went_through(Action action) {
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

}  // namespace gputap::inline v1::detail
