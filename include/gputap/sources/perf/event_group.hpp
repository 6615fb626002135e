// The open events of one PMU, read with one system call.
#pragma once

#include <gputap/core/counter.hpp>
#include <gputap/os/files.hpp>

#include <linux/perf_event.h>

#include <cmath>
#include <span>

namespace gputap::inline v2::detail {

inline constexpr std::uint64_t perf_read_format =
    PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

template <kernel_policy Kernel>
class event_group {
 public:
  // Once a device is gone its events read as frozen rather than failing. `watched` is one of its
  // sysfs files, which does fail from then on, even if the driver binds again. It is closed for
  // PMUs that stay.
  event_group(Kernel kernel, std::uint32_t pmu_type, std::string name, descriptor<Kernel> watched)
      : kernel_{std::move(kernel)},
        pmu_type_{pmu_type},
        name_{std::move(name)},
        watched_{std::move(watched)} {}

  std::uint32_t pmu_type() const noexcept { return pmu_type_; }
  bool empty() const noexcept { return members_.empty(); }
  int leader() const noexcept { return empty() ? -1 : members_.front().fd.get(); }

  // Where the group's own clock, in ns, is delivered, if anywhere.
  std::optional<std::uint32_t>& clock_slot() noexcept { return clock_slot_; }

  void add(descriptor<Kernel> fd, std::uint32_t slot, bool adds_level) {
    members_.push_back({std::move(fd), slot, adds_level ? phase::adds_level : phase::steady});
  }

  // Closes the events that deliver to `first_slot` or later.
  void truncate(std::size_t first_slot) {
    while (!members_.empty() && members_.back().slot >= first_slot) members_.pop_back();
    if (clock_slot_ >= first_slot) clock_slot_.reset();
  }

  // The leader is opened disabled: members added to a running group read 0 in short regions.
  result<> start(bool now) {
    buffer_.resize(header_words + members_.size());
    bytes_ = buffer_.size() * sizeof(std::uint64_t);
    if (!now) return {};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): this ioctl takes a flag, not an address.
    void* const whole_group = reinterpret_cast<void*>(std::uintptr_t{PERF_IOC_FLAG_GROUP});
    const int enabled = kernel_.ioctl(leader(), PERF_EVENT_IOC_ENABLE, whole_group);
    if (enabled >= 0) return {};
    return errno_error(-enabled, "start the events of " + name_, "Enable them again");
  }

  // Whether it delivers all `count` counters of its source, each a running total.
  bool is_all_of(std::size_t count) const noexcept {
    return members_.size() == count && std::ranges::none_of(members_, [](const member& event) {
             return event.state == phase::adds_level;
           });
  }

  // Makes the system call. Pass its result to `deliver` or `try_fast_path`.
  [[gnu::always_inline]] long fetch() {
    return kernel_.read(members_.front().fd.get(), buffer_.data(), bytes_);
  }

  // Leaves `out` alone when it fails.
  result<> deliver(long got, std::span<reading> out) {
    while (got == -EINTR) got = fetch();
    if (!is_usable(got)) {
      missed_a_read_ = true;
      return failure(got);
    }
    const std::uint64_t enabled = buffer_[1] - std::exchange(enabled_ns_, buffer_[1]);
    const std::uint64_t running = buffer_[2] - std::exchange(running_ns_, buffer_[2]);
    const std::uint64_t* raw = &buffer_[header_words];
    for (member& event : members_) {
      const std::uint64_t now = *raw++;
      if (event.state == phase::adds_level) {
        out[event.slot] = level(event, now);
      } else if (running < enabled || event.state == phase::dipped || is_dip(event, now)) {
        out[event.slot] = estimate(event, now, enabled, running);
        all_exact_ = false;
      } else {
        event.raw = now;
        out[event.slot] = now + event.added;
      }
    }
    if (clock_slot_) out[*clock_slot_] = enabled_ns_;
    missed_a_read_ = false;
    return {};
  }

  // Writes the samples directly, for a group that `is_all_of` its source's counters. Returns false
  // once any reading has been inexact; the caller must then pass the same fetch to `deliver`.
  [[gnu::always_inline]] bool try_fast_path(long got, std::span<sample> out, std::uint64_t time_ns,
                                            std::uint64_t sequence) noexcept {
    const std::uint64_t* raw = &buffer_[header_words];
    const std::uint64_t enabled_ns = buffer_[1];
    if (!is_usable(got) || !all_exact_ || buffer_[2] != enabled_ns) [[unlikely]]
      return false;
    sample* next = out.data();
    for (member& event : members_) {
      const std::uint64_t now = *raw++;
      if (is_dip(event, now)) [[unlikely]]
        return false;
      event.raw = now;
      *next++ = {.value = now, .time_ns = time_ns, .sequence = sequence, .known = true};
    }
    enabled_ns_ = running_ns_ = enabled_ns;
    return true;
  }

 private:
  static constexpr std::size_t header_words = 3;  // Count, time enabled, time running.

  enum class phase : std::uint8_t { steady, dipped, adds_level };

  struct member {
    descriptor<Kernel> fd;
    std::uint32_t slot;
    phase state;
    std::uint64_t raw = 0;    // The highest count read.
    std::uint64_t added = 0;  // What scaling has added to it.
  };

  static bool is_dip(const member& event, std::uint64_t raw) noexcept {
    return static_cast<std::int64_t>(raw - event.raw) < 0;
  }

  // A step that dipped or was multiplexed. Scaling step by step means that a window is estimated
  // only if it was multiplexed itself.
  static reading estimate(member& event, std::uint64_t raw, std::uint64_t enabled,
                          std::uint64_t running) noexcept {
    // Busy time can go backwards briefly. The high value is held, so the next step is too small.
    event.state = is_dip(event, raw) ? phase::dipped : phase::steady;
    const std::uint64_t step =
        event.state == phase::dipped ? 0 : raw - std::exchange(event.raw, raw);
    if (running >= enabled) return {event.raw + event.added, quality::estimated};
    if (running == 0) {
      reading never_scheduled{event.raw + event.added};
      never_scheduled.gap = true;
      return never_scheduled;
    }
    const double share = static_cast<double>(running) / static_cast<double>(enabled);
    const double scaled = std::min(static_cast<double>(step) / share, 0x1p63);
    event.added += std::max(static_cast<std::uint64_t>(std::nearbyint(scaled)), step) - step;
    return {event.raw + event.added, quality::estimated};
  }

  // After a failed read it is not known how many levels were added. A group that is not
  // running adds none.
  reading level(member& event, std::uint64_t raw) const noexcept {
    const std::uint64_t step = raw - std::exchange(event.raw, raw);
    return missed_a_read_ || step == 0 ? reading{} : reading{step};
  }

  [[gnu::always_inline]] bool is_usable(long got) {
    if (got != static_cast<long>(bytes_)) [[unlikely]]
      return false;
    if (watched_) [[unlikely]]
      return device_is_present();
    return true;
  }

  // Looks at most once a millisecond of the group's clock, so short regions pay for no second call.
  [[gnu::noinline]] bool device_is_present() {
    constexpr std::uint64_t period_ns = 1'000'000;
    const bool clock_stopped = buffer_[1] == enabled_ns_;
    if (present_ && (clock_stopped || buffer_[1] - checked_ns_ >= period_ns)) {
      char first = 0;
      present_ = kernel_.pread(watched_.get(), &first, 1, 0) != -ENODEV;
      checked_ns_ = buffer_[1];
    }
    return present_;
  }

  error failure(long got) const {
    const std::string operation = "read the events of " + name_;
    if (!present_) {
      return make_error(std::errc::no_such_device, operation,
                        "the device was removed, or its driver unbound",
                        "Enable the counters again once it is back", error_kind::stale_counters);
    }
    const char* const remedy = "Values are unknown until a read succeeds; check `dmesg`";
    if (got < 0) return errno_error(static_cast<int>(-got), operation, remedy);
    return make_error(std::errc::io_error, operation, "the kernel returned part of the group",
                      remedy);
  }

  [[no_unique_address]] Kernel kernel_;
  std::uint32_t pmu_type_;
  std::string name_;
  descriptor<Kernel> watched_;
  std::vector<member> members_;
  std::vector<std::uint64_t> buffer_;
  std::size_t bytes_ = 0;  // Of the buffer.
  std::optional<std::uint32_t> clock_slot_;
  std::uint64_t enabled_ns_ = 0;
  std::uint64_t running_ns_ = 0;
  std::uint64_t checked_ns_ = 0;
  bool all_exact_ = true;
  bool present_ = true;
  bool missed_a_read_ = false;
};

}  // namespace gputap::inline v2::detail
