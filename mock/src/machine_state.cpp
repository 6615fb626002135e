#include "machine_state.hpp"

#include <gputap/core/clock.hpp>

#include "drivers/drivers.hpp"

#include <algorithm>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

constexpr std::uint64_t virtual_start_ns = 1000 * detail::ns_per_second;

}  // namespace

machine_state::machine_state(const machine_options& wanted)
    : options{wanted},
      time_ns{wanted.real_time ? detail::monotonic_ns() : virtual_start_ns},
      allowed{wanted.permissions},
      perf{*this},
      trace{*this},
      processes{*this},
      published_ns_{time_ns} {
  files.add_folder("/sys/class/drm");
}

std::uint64_t machine_state::now_ns() const noexcept {
  // Pairs with the release in run_until().
  return options.real_time ? detail::monotonic_ns() : published_ns_.load(std::memory_order_acquire);
}

std::unique_lock<std::mutex> machine_state::lock() {
  std::unique_lock held{mutex_};
  if (options.real_time) run_until(detail::monotonic_ns());
  return held;
}

device& machine_state::add_device(const gpu_options& wanted) {
  device& added = *devices.emplace_back(std::make_unique<device>(*this, wanted));
  bind_driver(added);
  return added;
}

int machine_state::install(std::unique_ptr<open_file> file) {
  const int fd = processes.opened(*file);
  descriptors[fd] = std::move(file);
  return fd;
}

open_file* machine_state::find_file(int fd) const {
  const auto found = descriptors.find(fd);
  return found == descriptors.end() ? nullptr : found->second.get();
}

void machine_state::at(std::uint64_t due_ns, std::function<void()> action) {
  actions_.emplace(std::max(due_ns, time_ns), std::move(action));
}

std::uint64_t machine_state::next_event_ns() const {
  std::uint64_t next = actions_.empty() ? never : actions_.begin()->first;
  for (const auto& gpu : devices) next = std::min(next, gpu->next_event_ns());
  return next;
}

void machine_state::run_until(std::uint64_t until_ns) {
  do {
    const std::uint64_t event_ns = next_event_ns();
    const std::uint64_t next_ns = std::min(until_ns, event_ns);
    if (next_ns > time_ns) {
      for (const auto& gpu : devices) gpu->elapse(time_ns, next_ns);
      time_ns = next_ns;
      if (next_ns == event_ns) settle();
    }
    while (!actions_.empty() && actions_.begin()->first <= time_ns) {
      const std::function<void()> action = std::move(actions_.begin()->second);
      actions_.erase(actions_.begin());
      action();
    }
  } while (time_ns < until_ns);
  published_ns_.store(time_ns, std::memory_order_release);
}

void machine_state::settle() {
  // A job may take no time, and may unblock jobs of any GPU.
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto& gpu : devices) changed |= gpu->finish_due_jobs();
    for (const auto& gpu : devices) changed |= gpu->start_ready_jobs();
  }
  for (const auto& gpu : devices) gpu->update_gts();
}

}  // namespace gputap::inline v2::mock::internal
