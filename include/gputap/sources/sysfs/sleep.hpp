// Lets a card that is being polled fall asleep.
#pragma once

#include <gputap/os/drm.hpp>

namespace gputap::inline v2::detail {

// Of a device's power/runtime_status. "unsupported" means that it never sleeps.
constexpr bool is_awake(std::string_view status) {
  return trim(status) == "active" || trim(status) == "unsupported";
}

// Reading a sensor can restart the driver's autosuspend timer, so a poller alone would keep a card
// awake for ever. Once the card has idled for as long as that timer runs, this stops the reads
// until the timer has had time to expire.
template <kernel_policy Kernel>
class autosuspend_guard {
 public:
  // A rest lasts `rest_factor` times as long as the timer needs.
  autosuspend_guard(const drm_device& device, std::string power_folder, unsigned rest_factor = 1)
      : card_{device.folder}, power_folder_{std::move(power_folder)}, rest_factor_{rest_factor} {}

  // Call it only while the device is awake. It reads no file that reaches the hardware.
  bool allows_read(const Kernel& kernel, std::uint64_t now_ns) {
    const std::uint64_t enough_ns = (delay_ns_ + grace_ns) * (resting_ ? rest_factor_ : 1);
    if (!last_read_ns_ || now_ns - *last_read_ns_ > enough_ns || (resting_ && is_held(kernel))) {
      restart(kernel, now_ns);
    } else if (!resting_ && *last_read_ns_ != idle_since_ns_ &&  // The last read saw no work.
               now_ns - idle_since_ns_ >= std::max(delay_ns_, grace_ns)) {
      restart(kernel, now_ns);
      resting_ = may_suspend_ && !lights_display(kernel);
    }
    if (!resting_) last_read_ns_ = now_ns;
    return !resting_;
  }

  void saw_work(std::uint64_t now_ns) { idle_since_ns_ = now_ns; }
  void saw_sleep() { last_read_ns_.reset(); }

 private:
  // The kernel rounds long timers up to a whole second, and suspending takes time to begin.
  static constexpr std::uint64_t grace_ns = 2'000'000'000;

  void restart(const Kernel& kernel, std::uint64_t now_ns) {
    const auto delay_ms = read_number<int>(kernel, power_folder_ + "/autosuspend_delay_ms");
    may_suspend_ =
        delay_ms && *delay_ms >= 0 && read_attribute(kernel, power_folder_ + "/control") != "on";
    delay_ns_ = static_cast<std::uint64_t>(std::max(delay_ms.value_or(0), 0)) * 1'000'000;
    idle_since_ns_ = now_ns;
    resting_ = false;
  }

  // Work holds a reference to the device, and then its timer does not run. Only kernels built with
  // CONFIG_PM_ADVANCED_DEBUG give the count.
  bool is_held(const Kernel& kernel) const {
    return read_number<int>(kernel, power_folder_ + "/runtime_usage").value_or(0) > 0;
  }

  // A card that shows a picture stays awake whatever we do.
  bool lights_display(const Kernel& kernel) const {
    const std::string prefix = card_.substr(card_.rfind('/') + 1) + "-";
    return std::ranges::any_of(directory_names(kernel, card_), [&](const std::string& name) {
      return name.starts_with(prefix) &&
             read_attribute(kernel, concat(card_, "/", name, "/enabled")) == "enabled" &&
             read_attribute(kernel, concat(card_, "/", name, "/dpms")) == "On";
    });
  }

  std::string card_;
  std::string power_folder_;
  unsigned rest_factor_;
  std::optional<std::uint64_t> last_read_ns_;
  std::uint64_t idle_since_ns_ = 0;
  std::uint64_t delay_ns_ = 0;
  bool may_suspend_ = false;
  bool resting_ = false;
};

}  // namespace gputap::inline v2::detail
