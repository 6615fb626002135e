// How long a thread has run, and how long it has waited for a CPU.
#pragma once

#include <gputap/core/text.hpp>
#include <gputap/os/checked_descriptor.hpp>
#include <gputap/os/linux_kernel.hpp>

#include <atomic>

namespace gputap::inline v2::detail {

// `fields` is the text of a thread's `schedstat`. A kernel that keeps no such figures gives zeros.
inline std::optional<std::uint64_t> run_queue_in(std::string_view fields) {
  take_until(fields, ' ');
  const auto waited_ns = parse_number<std::uint64_t>(take_until(fields, ' '));
  return parse_number<std::uint64_t>(fields).value_or(0) != 0 ? waited_ns : std::nullopt;
}

// The thread reads its own file, but another opens it, since the app's sandbox may forbid that.
// `give` and `close` are for any thread, one at a time, and neither they nor `read` ever wait.
class scheduler_statistics {
 public:
  static checked_descriptor open(int tid) {
    const std::string path = concat("/proc/self/task/", std::to_string(tid), "/schedstat");
    return checked_descriptor::open(path.c_str());
  }

  // Three system calls. The file's own running time lags by up to a tick, so the clock gives that.
  // With no file, the wait is unknown, and `ask_for_file()` is called once.
  template <class Ask>
  thread_times read(Ask ask_for_file) noexcept {
    std::array<char, 80> text{};
    long size = 0;
    if (change(state::ready, state::in_use)) {
      const int fd = file_.get();
      size = linux_kernel::pread(fd, text.data(), text.size(), 0);
      if (fd < 0) file_.close();  // It forgets the number, which the next file may get.
      if (!change(state::in_use, fd < 0 ? state::closed : state::ready)) file_.close();
    }
    if (change(state::closed, state::wanted)) ask_for_file();
    return {clock_ns(CLOCK_THREAD_CPUTIME_ID),
            run_queue_in({text.data(), static_cast<std::size_t>(std::max(size, 0L))})};
  }

  bool wants_file() const noexcept { return state_ == state::wanted; }

  // While it `wants_file`, or before its first `read`.
  void give(checked_descriptor file) noexcept {
    file_ = std::move(file);
    state_ = file_ ? state::ready : state::missing;
  }

  void close() noexcept {
    if (state_.exchange(state::closed) == state::ready) file_.close();
  }

 private:
  enum class state : std::uint8_t { closed, wanted, ready, in_use, missing };

  bool change(state from, state to) noexcept { return state_.compare_exchange_strong(from, to); }

  std::atomic<state> state_{state::closed};
  checked_descriptor file_;
};

}  // namespace gputap::inline v2::detail
