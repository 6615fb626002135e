// Adds up one device's clients into counters.
#pragma once

#include <gputap/core/universal.hpp>
#include <gputap/os/privilege.hpp>
#include <gputap/sources/drm_clients.hpp>
#include <gputap/sources/fdinfo/memory_sum.hpp>
#include <gputap/sources/fdinfo/spared_gpus.hpp>

#include <cmath>

namespace gputap::inline v2::detail {

// Counters are fixed when they are enabled, which may be before any client exists.
struct known_driver {
  std::string_view name;
  std::string_view engines;
  bool omits_unused_engines = false;
  bool tells_evictions = false;
};

inline const known_driver* find_known_driver(std::string_view name) {
  static constexpr std::array<known_driver, 7> drivers{{
      {"amdgpu", "gfx compute dma dec enc jpeg", true, true},
      {"i915", "render copy video video-enhance compute"},
      {"msm", "gpu"},
      {"panfrost", "fragment vertex-tiler"},
      {"panthor", "panthor"},
      {"v3d", "bin render tfu csd"},
      {"xe", "rcs bcs vcs vecs ccs"},
  }};
  if (name.starts_with("msm") || name == "adreno") name = "msm";  // As sysfs has it.
  const auto* const found = std::ranges::find(drivers, name, &known_driver::name);
  return found == drivers.end() ? nullptr : found;
}

// Which of a report's clients are added up.
enum class counted_clients : std::uint8_t {
  of_task,   // All, and they are one task's.
  everyone,  // All, and they are the device's.
  own,       // Among everyone's, this process's.
};

class device_totals {
 public:
  device_totals(std::string device, std::string driver, counted_clients counted)
      : device_{std::move(device)},
        driver_{std::move(driver)},
        is_everyone_{counted == counted_clients::everyone},
        is_own_{counted == counted_clients::own} {
    if (known_ == nullptr) return;
    for (std::string_view names = known_->engines; !names.empty();)
      engine_named(take_until(names, ' '));
  }

  // Mali's drivers give engine time only while it is switched on. Older ones have neither.
  template <kernel_policy Kernel>
  void find_switch(const Kernel& kernel, const drm_device& device) {
    if (driver_ != "panfrost" && driver_ != "panthor") return;
    file_status status;
    if (kernel.stat((device.folder + "/device/profiling").c_str(), status) < 0) return;
    switch_remedy_ =
        run_as_root(kernel, concat("echo ", driver_ == "panthor" ? "3" : "1",
                                   " > /sys/bus/platform/devices/", device_, "/profiling"));
  }

  bool is_device_of(const gpu_client& client) const {
    return client.device == device_ || (client.device.empty() && client.driver == driver_);
  }

  const std::string& device() const noexcept { return device_; }

  // Whether the counted clients have ever run work on the device. Empty if the driver does not
  // tell, and for everyone's.
  std::optional<bool> is_used() const noexcept { return is_everyone_ ? std::nullopt : is_used_; }

  void expect_engines_of(const gpu_client& client) {
    for (const engine_use& use : client.engines) engine_named(use.name);
  }

  // For the look before the first `read`.
  void count_clients(const client_report& report, std::span<const client_step> steps) {
    for (std::size_t i = 0; i < report.clients.size(); ++i) {
      if (counts(report.clients[i], steps[i])) ++clients_;
    }
  }

  // Call once, after `expect_engines_of`. `read` fills them in this order.
  std::vector<counter_info> describe(bool simulated, bool spares_sleepers) {
    named_ = engines_.size();
    const counter_info like{.device = device_,
                            .unit = "ns",
                            .owner = is_everyone_ ? counter_owner::device : counter_owner::client,
                            .disturbs = fdinfo_wakes_device(driver_) && !spares_sleepers
                                            ? disturbance::wakes_device
                                            : disturbance::passive,
                            .simulated = simulated};
    std::vector<counter_info> counters;
    for (const engine& each : engines_) {
      counters.push_back(like);
      counters.back().name = "fdinfo/" + each.name;
      counters.back().description = "Time on the engines of that kind";
    }
    // Engines that appear later take the spare places.
    engines_.reserve(places_ = named_ + spare_places);
    std::vector<ratio_term> terms;
    for (std::size_t i = 0; i < places_; ++i) {
      terms.push_back({{static_cast<std::uint32_t>(counters.size())}, {}, 1e-9});
      counters.push_back(like);
      counters.back().name = "fdinfo/engine " + std::to_string(i);
      counters.back().resolution = 1e6;  // Many drivers add a job's time only when it ends.
      counters.back().internal = true;
    }
    counters.push_back(universal::ratio(like, is_everyone_ ? universal::busy : universal::busy_self,
                                        provider::fdinfo, std::move(terms)));
    if (has_evictions()) {
      counters.push_back(universal::rename(like, universal::evicted_self, provider::fdinfo));
      counters.back().kind = counter_kind::gauge;
    }
    counters.push_back(universal::rename(like, universal::memory_self, provider::fdinfo));
    counters.back().kind = counter_kind::gauge;
    // Over everyone it is no one task's memory.
    counters.back().internal = is_everyone_;
    return counters;
  }

  std::size_t counter_count() const noexcept {
    return named_ + places_ + (has_evictions() ? 3 : 2);
  }

  // The error says why engine time is unknown, if it is.
  result<> read(const client_report& report, std::span<const client_step> steps,
                const look_gaps& gaps, std::span<reading> out) {
    for (engine& each : engines_) each.trust = quality::exact;
    trust_ = is_everyone_ ? quality::saturated : quality::exact;
    bool is_silent = is_own_ ? gaps.own_silent.contains(device_)
                             : std::ranges::count(report.silent_devices, device_) != 0;
    bool hides_work = false;
    std::size_t clients = 0;
    std::size_t new_clients = 0;
    bool tells_memory = !is_silent;
    memory_sum memory;
    reading evicted{0};
    // With no client, 0 is true only if the device cannot be used without one.
    bool has_memory = known_ != nullptr || has_told_engines_;
    for (std::size_t i = 0; i < report.clients.size(); ++i) {
      const gpu_client& client = report.clients[i];
      if (!counts(client, steps[i])) continue;
      ++clients;
      new_clients += steps[i].is_new ? 1U : 0U;
      hides_work |= steps[i].hides_work;
      if (steps[i].is_unread) continue;
      add(client, steps[i], report.interval_ns);
      if (steps[i].has_worked()) is_used_ = true;
      is_silent |= client.engines.empty() && (known_ == nullptr || !known_->omits_unused_engines);
      has_told_engines_ |= !client.engines.empty();
      tells_memory &= memory.add(client);
      has_memory = true;
      evicted.value += steps[i].evicted_bytes.value_or(0);
      if (!steps[i].evicted_bytes) evicted.quality = quality::unknown;
    }
    // A client that closed took with it the time that it used since the previous refresh.
    if (std::exchange(clients_, clients) > clients - new_clients) trust_ = quality::saturated;
    const bool misses_some =
        is_own_ ? gaps.own_is_partial : report.is_partial || report.hidden_processes != 0;
    if (misses_some || hides_work || gaps.has_ended_process) trust_ = quality::saturated;
    if ((is_own_ ? gaps.own_unread : gaps.unread).contains(device_)) {
      // The next reading must still tell what this step lacked.
      for (const engine& each : engines_) untold_ = std::max({untold_, trust_, each.trust});
      return {};
    }
    trust_ = std::max(trust_, std::exchange(untold_, quality::exact));
    if (is_used_ != true) {
      is_used_ =
          known_ != nullptr && !is_silent && !hides_work ? std::optional{false} : std::nullopt;
    }

    if (has_memory && tells_memory) {
      out.back() = {memory.bytes(), misses_some ? quality::saturated : memory.trust()};
    }
    if (has_evictions() && tells_memory) {
      // A buffer that two clients share counts in both.
      if (clients > 1) evicted.quality = std::max(evicted.quality, quality::estimated);
      if (misses_some) evicted.quality = std::max(evicted.quality, quality::saturated);
      out[out.size() - 2] = evicted;
    }
    if (is_silent) return silence();
    if (hides_work && !is_everyone_ && is_used_ != true) {
      return make_error(std::errc::not_supported, "read the engine time of " + device_,
                        "fdinfo leaves out the work of ROCm and HIP", "Use the device's gpu.busy");
    }
    if (known_ != nullptr || has_told_engines_) fill(out);
    return {};
  }

 private:
  static constexpr std::size_t spare_places = 6;

  struct engine {
    std::string name;
    double busy_ns = 0;
    double busy_ns_each = 0;         // Divided by the capacity.
    quality trust = quality::exact;  // Of the latest step.
  };

  bool has_evictions() const noexcept {
    return !is_everyone_ && known_ != nullptr && known_->tells_evictions;
  }

  bool counts(const gpu_client& client, const client_step& step) const {
    return is_device_of(client) && (!is_own_ || step.is_own);
  }

  // Null when there is no place left.
  engine* engine_named(std::string_view name) {
    const auto found = std::ranges::find(engines_, name, &engine::name);
    if (found != engines_.end()) return &*found;
    if (places_ != 0 && engines_.size() == places_) return nullptr;
    return &engines_.emplace_back(engine{std::string{name}});
  }

  void add(const gpu_client& client, const client_step& step,
           std::optional<std::uint64_t> interval_ns) {
    for (std::size_t i = 0; i < client.engines.size(); ++i) {
      engine* const total = engine_named(client.engines[i].name);
      if (total == nullptr) trust_ = quality::saturated;
      if (total == nullptr || !interval_ns)
        continue;  // The first look only sets the starting point.
      const busy_step& busy = step.engines[i];
      const auto capacity = static_cast<double>(client.engines[i].capacity);
      // A new client's time belongs to this step only if the client is no older than the step.
      const bool is_older =
          !step.just_opened || busy.ns > static_cast<double>(*interval_ns) * capacity;
      if (!busy.ns || (step.is_new && busy.ns != 0 && is_older)) {
        total->trust = quality::saturated;
        continue;
      }
      total->busy_ns += *busy.ns;
      total->busy_ns_each += *busy.ns / capacity;
      if (busy.estimated) total->trust = std::max(total->trust, quality::estimated);
    }
  }

  void fill(std::span<reading> out) const {
    const auto whole = [](double ns) {
      return static_cast<std::uint64_t>(std::min(std::nearbyint(ns), 0x1p63));
    };
    for (std::size_t i = 0; i < places_; ++i) {
      const engine none;
      const engine& each = i < engines_.size() ? engines_[i] : none;
      const quality trust = std::max(trust_, each.trust);
      if (i < named_) out[i] = {whole(each.busy_ns), trust};
      out[named_ + i] = {whole(each.busy_ns_each), trust};
    }
  }

  error silence() const {
    return make_error(
        std::errc::not_supported, "read the engine time of " + device_,
        concat("the ", driver_, " driver gives none in fdinfo"),
        switch_remedy_.empty() ? "Update the kernel, or use another source" : switch_remedy_);
  }

  std::string device_;
  std::string driver_;
  std::string switch_remedy_;
  bool is_everyone_;
  bool is_own_;
  const known_driver* known_ = find_known_driver(driver_);
  std::vector<engine> engines_;
  std::size_t named_ = 0;
  std::size_t places_ = 0;
  bool has_told_engines_ = false;
  std::size_t clients_ = 0;  // At the latest look.
  std::optional<bool> is_used_;
  quality untold_ = quality::exact;  // The worst of the steps since the last reading.
  quality trust_ = quality::exact;   // Of the latest step, for every engine.
};

}  // namespace gputap::inline v2::detail
