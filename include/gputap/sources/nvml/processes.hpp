// Who uses an NVIDIA GPU.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/sources/nvml/library.hpp>

#include <map>
#include <set>

namespace gputap::inline v2 {

// What NVML does not tell is empty. New members are only ever appended.
struct nvml_process {
  int pid = 0;  // As the driver sees it, which in a container may be the host's number.
  std::optional<std::uint64_t> memory_bytes{};
  // Estimated shares of about the last second, from 0 to 1.
  std::optional<double> shaders{};  // Graphics and compute.
  std::optional<double> encoder{};
  std::optional<double> decoder{};
};

// New members are only ever appended.
struct nvml_gpu {
  std::string device{};                   // As its counters have it.
  std::string name{};                     // The product's; may be empty.
  std::vector<nvml_process> processes{};  // By pid.
  std::vector<error> problems{};          // Why processes or their figures are missing.
};

namespace detail::nvml {

// How far back a process's load is taken.
inline constexpr std::uint64_t recent_ns = ns_per_second;

// One moment on gputap's clock, and on the wall clock, by which NVML dates its samples. That may be
// stepped, so a date is converted at once and never kept.
struct instant {
  std::uint64_t monotonic_ns = 0;
  std::uint64_t wall_us = 0;

  // Only a policy with a wall clock of its own has `wall_ns()`.
  template <class Kernel>
  static instant of(const Kernel& kernel) {
    if constexpr (requires { kernel.wall_ns(); }) {
      return {kernel.now_ns(), kernel.wall_ns() / 1000};
    } else {
      return {kernel.now_ns(), clock_ns(CLOCK_REALTIME) / 1000};
    }
  }

  // A date in the future counts as now.
  std::uint64_t monotonic_ns_of(std::uint64_t date_us) const {
    const std::uint64_t age_us = wall_us - std::min(wall_us, date_us);
    return monotonic_ns - std::min(monotonic_ns / 1000, age_us) * 1000;
  }

  std::uint64_t wall_us_before(std::uint64_t age_ns) const {
    return wall_us - std::min(wall_us, age_ns / 1000);
  }
};

// `call(items, &count)`, with room to spare, since the list may grow between calls.
template <class Item, class Call>
status fetch_list(std::vector<Item>& items, Call call) {
  constexpr std::size_t most_items = 1 << 16;
  std::size_t room = 64;
  status code = status::insufficient_size;
  for (int attempt = 0; attempt < 4 && code == status::insufficient_size; ++attempt) {
    items.assign(room, {});
    auto count = static_cast<unsigned>(room);
    code = call(items.data(), &count);
    items.resize(code == status::success ? std::min<std::size_t>(count, room) : 0);
    room = std::min(most_items, 2 * std::clamp<std::size_t>(count, room, most_items));
  }
  return code;
}

struct process_list {
  std::map<std::uint32_t, nvml_process> by_pid{};
  status listed = status::success;
  status sampled = status::success;
  std::optional<std::vector<process_sample>> samples{};  // Everyone's, once they have been read.
};

// A process may be in both lists with the same memory, and under MIG once for each instance.
inline process_list list_processes(const functions& api, handle id) {
  process_list list;
  std::set<std::array<std::uint32_t, 3>> seen;
  std::vector<process_info> found;
  for (const auto& call : {api.compute_processes, api.graphics_processes}) {
    const status code =
        fetch_list(found, [&](process_info* into, unsigned* n) { return call(id, n, into); });
    if (code != status::success) list.listed = code;
    for (const process_info& each : found) {
      if (!seen.insert({each.pid, each.gpu_instance, each.compute_instance}).second) continue;
      const nvml_process first{static_cast<int>(each.pid), 0};
      auto& bytes = list.by_pid.try_emplace(each.pid, first).first->second.memory_bytes;
      if (each.bytes == ~std::uint64_t{0}) bytes.reset();
      if (bytes) *bytes += each.bytes;
    }
  }
  return list;
}

inline status fetch_samples(const functions& api, handle id, std::uint64_t since_us,
                            std::vector<process_sample>& samples) {
  return fetch_list(samples, [&](process_sample* into, unsigned* n) {
    return api.process_samples(id, into, n, since_us);
  });
}

// Averages each process's samples of the last second. NVML gives none for a process that idled.
inline void add_utilization(const functions& api, handle id, const instant& now,
                            process_list& list) {
  std::vector<process_sample>& samples = list.samples.emplace();
  const status code = fetch_samples(api, id, now.wall_us_before(recent_ns), samples);
  list.sampled = code == status::not_found ? status::success : code;
  if (code != status::success) return;
  for (auto& entry : list.by_pid) {
    const auto mean = [&](std::uint32_t process_sample::* engine) -> std::optional<double> {
      double sum = 0;
      int count = 0;
      for (const process_sample& each : samples) {
        if (each.pid != entry.first) continue;
        if (each.*engine > 100) return std::nullopt;
        sum += each.*engine;
        ++count;
      }
      return sum / 100 / std::max(count, 1);
    };
    entry.second.shaders = mean(&process_sample::shaders);
    entry.second.encoder = mean(&process_sample::encoder);
    entry.second.decoder = mean(&process_sample::decoder);
  }
}

inline nvml_gpu describe(const functions& api, const gpu& which, const instant& now) {
  process_list list = list_processes(api, which.id);
  if (!list.by_pid.empty()) add_utilization(api, which.id, now, list);
  nvml_gpu out{which.device, which.name};
  for (const auto& entry : list.by_pid) out.processes.push_back(entry.second);
  if (list.listed != status::success) {
    out.problems.push_back(to_error(list.listed, "list the processes on " + which.device));
  }
  if (list.sampled != status::success) {
    out.problems.push_back(to_error(list.sampled, "read each process's load on " + which.device));
  }
  return out;
}

}  // namespace detail::nvml
}  // namespace gputap::inline v2
