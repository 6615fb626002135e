// Keeps a thread that is inside the recorder from coming back in.
#pragma once

#include <cerrno>
#include <utility>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Set while a thread is inside the recorder. If the app has scopes in its allocator, the recorder's
// own allocations must not come back in. It also leaves errno as the app had it.
class reentry_guard {
 public:
  reentry_guard() noexcept : was_inside_{std::exchange(inside(), true)} {}
  reentry_guard(const reentry_guard&) = delete;
  reentry_guard& operator=(const reentry_guard&) = delete;
  ~reentry_guard() {
    inside() = was_inside_;
    errno = errno_before_;
  }

  bool is_reentry() const noexcept { return was_inside_; }

 private:
  static bool& inside() noexcept {
    static thread_local bool flag = false;
    return flag;
  }
  bool was_inside_;
  int errno_before_ = errno;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
