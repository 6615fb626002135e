// Owns a Mali's counters, which one open file on the whole machine can do at a time.
#pragma once

#include <gputap/os/signals.hpp>
#include <gputap/sources/mali/device.hpp>

#include <sys/resource.h>

#include <atomic>

namespace gputap::inline v2::detail::mali {

template <kernel_policy Kernel>
class session {
 public:
  session(Kernel kernel, device<Kernel> gpu, unsigned counter_set)
      : kernel_{std::move(kernel)}, gpu_{std::move(gpu)}, counter_set_{counter_set} {}
  session(const session&) = delete;
  session& operator=(const session&) = delete;

  // A forked child shares the open file, so it only closes its descriptor. The parent disables
  // outright, or a child that lives on would keep the counters from everyone.
  ~session() {
    if (kernel_.getpid() == pid_) stop();
  }

  result<> start() {
    if (const int status = set_enabled(true); status < 0) return explain_refusal(-status);
    running_ = true;
    holder() = pid_;
    return {};
  }

  result<> dump(std::span<std::uint32_t> out) {
    if (out.size() < gpu_.layout.words()) {
      return failure(EINVAL, "the span is shorter than a dump", "Pass dump_format().words words");
    }
    if (kernel_.getpid() != pid_) {
      return failure(EPERM, "a dump in this forked child would take its parent's counts",
                     "Measure in the parent");
    }
    if (!running_) {
      if (result<> started = start(); !started) return started;
    }
    std::uint32_t& enable_mask = out[gpu_.layout.enable_mask_word()];
    enable_mask = 0;
    using request = panfrost_uapi::perfcnt_dump;
    request dump{.buffer = reinterpret_cast<std::uintptr_t>(out.data())};
    const int number = -without_signals(dump);

    // Before Linux 7.3 a reset turns counting off, and only the empty enable mask shows it.
    const bool dead =
        (dump.state & request::session_dead) != 0 || (number == 0 && enable_mask == 0);
    if (dead || number == ETIMEDOUT || number == EIO) stop();  // The next dump starts afresh.
    if (dead || dump.state != 0 || number == EAGAIN) {
      return failure(EIO, "the GPU was reset, and lost its counts",
                     "Measure again; the kernel's log says what hung");
    }
    return number == 0 ? result<>{} : explain_lost_dump(number);
  }

 private:
  static constexpr std::uint64_t shortest_stop_ns = 5'000'000;

  // A signal after the sample loses its counts, and with SA_RESTART the kernel would hide that by
  // dumping again. A stop cannot be blocked, and does the same. It shows as a long dump in which
  // the thread slept more than the once that it waits for the GPU.
  int without_signals(panfrost_uapi::perfcnt_dump& dump) {
    const signal_block blocked{asynchronous_signals()};
    const long sleeps_before = sleeps();
    const std::uint64_t began_ns = kernel_.now_ns();
    const int status = kernel_.ioctl(gpu_.file.get(), panfrost_uapi::perfcnt_dump::request, &dump);
    const bool was_stopped =
        kernel_.now_ns() - began_ns >= shortest_stop_ns && sleeps() - sleeps_before > 1;
    return status == 0 && was_stopped ? -EINTR : status;
  }

  // How often this thread has given up its CPU. In a simulation that says nothing of the dump.
  long sleeps() const {
    rusage usage{};
    return !kernel_.simulated() && getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
  }

  int set_enabled(bool enable) {
    panfrost_uapi::perfcnt_enable request{.enable = enable ? 1U : 0U, .counter_set = counter_set_};
    return drm_ioctl(kernel_, gpu_.file.get(), panfrost_uapi::perfcnt_enable::request, &request);
  }

  void stop() {
    if (!std::exchange(running_, false)) return;
    holder() = 0;
    set_enabled(false);
  }

  // The pid that holds this GPU's counters, if a source of this module does. It only chooses
  // between two explanations of EBUSY.
  std::atomic<int>& holder() const {
    static std::array<std::atomic<int>, 64> holders{};
    return holders[std::hash<std::string>{}(gpu_.name) % holders.size()];
  }

  error failure(int number, std::string_view cause, std::string_view remedy) const {
    return make_error(static_cast<std::errc>(number), "dump the counters of " + gpu_.name, cause,
                      remedy);
  }

  error explain_lost_dump(int number) const {
    switch (number) {
      case EINTR:
        return failure(number, "the dump was interrupted, and lost its counts", "Measure again");
      case ETIMEDOUT:
        return failure(number, "the GPU did not answer within a second",
                       "Measure again; the kernel's log says whether it hung");
      case ENOSYS: return explain_refusal(number);
      default:
        return failure(number, std::generic_category().message(number),
                       "Check in the kernel's log that panfrost still drives the GPU");
    }
  }

  error explain_refusal(int number) const {
    error out = errno_error(number, "enable the counters of " + gpu_.name,
                            "Check in the kernel's log that panfrost still drives the GPU");
    if (number == ENOSYS) {
      out.cause = "panfrost's module parameter unstable_ioctls is off";
      out.remedy =
          "Run `echo 1 | sudo tee /sys/module/panfrost/parameters/unstable_ioctls`, or boot with "
          "panfrost.unstable_ioctls=1; either taints the kernel";
    } else if (number == EBUSY && holder() == pid_) {
      out.cause = "another source in this process holds them, and only one can";
      out.remedy = "Make one panfrost_perfcnt, pass it to gputap::share, and copy the handle";
    } else if (number == EBUSY) {
      out.cause = "another process holds them, and only one can";
      out.remedy = "Stop the other profiler; `fuser -v /dev/dri/*` lists who has the GPU open";
    } else if (number == EINVAL && counter_set_ != 0) {
      out.cause = concat("this GPU has no counter set ", std::to_string(counter_set_));
      out.remedy = "Use set 0, or from Bifrost on set 1";
    }
    return out;
  }

  [[no_unique_address]] Kernel kernel_;
  device<Kernel> gpu_;
  unsigned counter_set_;
  int pid_ = kernel_.getpid();
  bool running_ = false;
};

}  // namespace gputap::inline v2::detail::mali
