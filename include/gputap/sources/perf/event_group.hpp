// The open events of one PMU, read with one system call.
#pragma once

#include <gputap/core/counter.hpp>
#include <gputap/os/files.hpp>

#include <linux/perf_event.h>

#include <cmath>
#include <span>

namespace gputap::inline v1::detail {

inline constexpr std::uint64_t perf_read_format =
    PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

template <kernel_policy Kernel>
class event_group {
 public:
  // `watched_path` vanishes when the device does, after which its events read as frozen rather
  // than failing. Empty for PMUs that stay.
  event_group(Kernel kernel, std::uint32_t pmu_type, std::string name, std::string watched_path)
      : kernel_{std::move(kernel)},
        pmu_type_{pmu_type},
        name_{std::move(name)},
        watched_path_{std::move(watched_path)} {}

  std::uint32_t pmu_type() const noexcept { return pmu_type_; }
  bool empty() const noexcept { return members_.empty(); }
  int leader() const noexcept { return empty() ? -1 : members_.front().fd.get(); }

  // Where the group's own clock, in ns, is delivered, if anywhere.
  std::optional<std::uint32_t>& clock_slot() noexcept { return clock_slot_; }

  void add(descriptor<Kernel> fd, std::uint32_t slot, bool adds_level) {
    members_.push_back({std::move(fd), slot, adds_level});
  }

  // Closes the events that deliver to `first_slot` or later.
  void truncate(std::size_t first_slot) {
    while (!members_.empty() && members_.back().slot >= first_slot) members_.pop_back();
    if (clock_slot_ >= first_slot) clock_slot_.reset();
  }

  // The leader is opened disabled: members added to a running group read 0 in short regions.
  result<> start(bool now) {
    buffer_.resize(header_words + members_.size());
    if (!now) return {};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): this ioctl takes a flag, not an address.
    void* const whole_group = reinterpret_cast<void*>(std::uintptr_t{PERF_IOC_FLAG_GROUP});
    const int enabled = kernel_.ioctl(leader(), PERF_EVENT_IOC_ENABLE, whole_group);
    if (enabled >= 0) return {};
    return errno_error(-enabled, "start the events of " + name_, "Enable them again");
  }

  result<> read(std::span<reading> out) {
    const auto size = static_cast<long>(buffer_.size() * sizeof(std::uint64_t));
    long got = -EINTR;
    while (got == -EINTR) got = kernel_.read(leader(), buffer_.data(), static_cast<size_t>(size));
    if (got != size || buffer_[0] != members_.size()) [[unlikely]] {
      return read_failure(got);
    }
    if (!watched_path_.empty() && !device_is_present()) [[unlikely]] {
      return make_error(std::errc::no_such_device, "read the events of " + name_,
                        "the device was removed, or its driver unbound",
                        "Enable the counters again once it is back");
    }
    const std::uint64_t enabled = buffer_[1] - std::exchange(enabled_ns_, buffer_[1]);
    const std::uint64_t running = buffer_[2] - std::exchange(running_ns_, buffer_[2]);
    for (std::size_t i = 0; i < members_.size(); ++i) {
      member& event = members_[i];
      const std::uint64_t raw = buffer_[header_words + i];
      out[event.slot] = event.adds_level ? level(event, raw) : total(event, raw, enabled, running);
    }
    if (clock_slot_) out[*clock_slot_] = enabled_ns_;
    missed_a_read_ = false;
    return {};
  }

 private:
  static constexpr std::size_t header_words = 3;  // Count, time enabled, time running.

  struct member {
    descriptor<Kernel> fd;
    std::uint32_t slot;
    bool adds_level;
    bool dipped = false;
    std::uint64_t raw = 0;
    std::uint64_t total = 0;
  };

  // Multiplexing is scaled step by step, so a window is estimated only if it was multiplexed.
  static reading total(member& event, std::uint64_t raw, std::uint64_t enabled,
                       std::uint64_t running) noexcept {
    // Busy time can dip: hold the high value. The step that catches up is short by as much.
    const bool dips = static_cast<std::int64_t>(raw - event.raw) < 0;
    const bool doubtful = std::exchange(event.dipped, dips) || dips;
    const std::uint64_t step = dips ? 0 : raw - std::exchange(event.raw, raw);
    if (running >= enabled) [[likely]] {
      return {event.total += step, doubtful ? quality::estimated : quality::exact};
    }
    if (running == 0) {
      reading never_scheduled{event.total};
      never_scheduled.gap = true;
      return never_scheduled;
    }
    const double share = static_cast<double>(running) / static_cast<double>(enabled);
    const double scaled = std::min(static_cast<double>(step) / share, 0x1p63);
    return {event.total += static_cast<std::uint64_t>(std::nearbyint(scaled)), quality::estimated};
  }

  // After a failed read it is not known how many levels were added.
  reading level(member& event, std::uint64_t raw) const noexcept {
    const std::uint64_t step = raw - std::exchange(event.raw, raw);
    return missed_a_read_ ? reading{} : reading{step};
  }

  // Looks at most once a millisecond of the group's clock, so short regions pay for no second call.
  bool device_is_present() {
    constexpr std::uint64_t period_ns = 1'000'000;
    const bool clock_stopped = buffer_[1] == enabled_ns_;
    if (present_ && (clock_stopped || buffer_[1] - checked_ns_ >= period_ns)) {
      file_status status;
      present_ = kernel_.stat(watched_path_.c_str(), status) != -ENOENT;
      checked_ns_ = buffer_[1];
    }
    return present_;
  }

  error read_failure(long got) {
    missed_a_read_ = true;
    const std::string operation = "read the events of " + name_;
    const char* const remedy = "Values are unknown until a read succeeds; check `dmesg`";
    if (got < 0) return errno_error(static_cast<int>(-got), operation, remedy);
    return make_error(std::errc::io_error, operation, "the kernel returned part of the group",
                      remedy);
  }

  [[no_unique_address]] Kernel kernel_;
  std::uint32_t pmu_type_;
  std::string name_;
  std::string watched_path_;
  std::vector<member> members_;
  std::vector<std::uint64_t> buffer_;
  std::optional<std::uint32_t> clock_slot_;
  std::uint64_t enabled_ns_ = 0;
  std::uint64_t running_ns_ = 0;
  std::uint64_t checked_ns_ = 0;
  bool present_ = true;
  bool missed_a_read_ = false;
};

}  // namespace gputap::inline v1::detail
