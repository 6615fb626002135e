#include "history.hpp"

namespace gputap::command::top {
namespace {

void push(series& values, std::optional<double> value) {
  if (values.size() == history::longest) values.pop_front();
  values.push_back(value);
}

}  // namespace

void history::add(const record& now) {
  history next;
  for (const device_record& device : now.devices) {
    const std::pair key{device.driver, device.name};
    device_history& past = next.devices_[key] = std::move(devices_[key]);
    push(past.busy, device.busy.value);
    push(past.frequency, device.frequency_hz.value);
    push(past.power, device.power_w.value);
    push(past.memory, device.memory_bytes.value);
    push(past.video_memory, device.video_memory_bytes.value);
    push(past.throttle, device.throttles[detail::throttle_reason::any].value);
    push(past.queue_depth,
         device.queue_depth ? std::optional{device.queue_depth->front()} : std::nullopt);
    for (const bool contexts : {false, true}) {
      for (const row& one : rows_of(now, device, {.contexts = contexts})) {
        const auto [entry, is_new] = next.rows_.try_emplace(one.key, std::move(rows_[one.key]));
        if (is_new) push(entry->second, one.busy.value);
      }
    }
  }
  *this = std::move(next);
}

const device_history& history::of(const device_record& device) const {
  static const device_history none;
  const auto found = devices_.find({device.driver, device.name});
  return found == devices_.end() ? none : found->second;
}

const series& history::of(const row& one) const {
  static const series none;
  const auto found = rows_.find(one.key);
  return found == rows_.end() ? none : found->second;
}

}  // namespace gputap::command::top
