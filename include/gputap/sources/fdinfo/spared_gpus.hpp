// Which GPUs' clients to leave unread, so that a card may sleep.
#pragma once

#include <gputap/sources/sysfs/sleep.hpp>

#include <map>
#include <memory>

namespace gputap::inline v2::detail {

// xe resumes its device to print a client's fdinfo, and that restarts the autosuspend timer.
constexpr bool fdinfo_wakes_device(std::string_view driver) { return driver == "xe"; }

template <kernel_policy Kernel>
class spared_gpus {
 public:
  // Whether to leave that device's clients out of the look at `now_ns`.
  bool spares(const Kernel& kernel, const std::string& device, std::uint64_t now_ns) {
    const auto [entry, is_new] = cards_.try_emplace(device);
    if (is_new) entry->second = find(kernel, device);
    if (entry->second == nullptr) return false;
    card& found = *entry->second;
    if (found.is_decided) return found.is_spared;
    const std::optional<std::string> status = read_attribute(kernel, found.status_path);
    const bool sleeps = status && !is_awake(*status);
    if (sleeps) found.guard.saw_sleep();
    found.is_decided = true;
    return found.is_spared = sleeps || !found.guard.allows_read(kernel, now_ns);
  }

  void saw_work(const std::string& device, std::uint64_t now_ns) {
    const auto found = cards_.find(device);
    if (found != cards_.end() && found->second != nullptr) found->second->guard.saw_work(now_ns);
  }

  void end_look() noexcept {
    for (const auto& entry : cards_) {
      if (entry.second != nullptr) entry.second->is_decided = false;
    }
  }

 private:
  struct card {
    std::string status_path;
    autosuspend_guard<Kernel> guard;
    bool is_decided = false;
    bool is_spared = false;
  };

  // Null for a device that reading does not wake.
  static std::unique_ptr<card> find(const Kernel& kernel, const std::string& name) {
    for (const drm_device& device : list_drm_devices(kernel)) {
      if (device.name != name || !fdinfo_wakes_device(device.driver)) continue;
      const std::string folder = device.folder + "/device/power";
      // The sensors' reader rests on its own schedule. A rest of twice its length overlaps one of
      // them for long enough, so the two cannot keep the card awake by turns.
      return std::make_unique<card>(card{folder + "/runtime_status", {device, folder, 2}});
    }
    return nullptr;
  }

  std::map<std::string, std::unique_ptr<card>> cards_;
};

}  // namespace gputap::inline v2::detail
