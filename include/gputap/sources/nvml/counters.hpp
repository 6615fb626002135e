// The counters of an NVIDIA GPU, and the call behind each.
#pragma once

#include <gputap/core/universal.hpp>
#include <gputap/sources/nvml/processes.hpp>

#include <cmath>
#include <functional>

namespace gputap::inline v2::detail::nvml {

enum class quantity : std::uint8_t {
  shaders,
  memory_busy,
  encoder,
  decoder,
  busiest,
  frequency,
  power,
  energy,
  temperature,
  memory_used,
  memory_total,
  memory_budget,
  throttle,
  heat_throttle,
  power_throttle,
  own_memory,
  own_busiest,
};

// The first of the quantities that must be read together with this one: they come from one call,
// or `busiest` is worked out from them.
constexpr quantity read_with(quantity what) {
  if (what <= quantity::busiest) return quantity::shaders;
  if (what >= quantity::memory_used && what <= quantity::memory_budget)
    return quantity::memory_used;
  return what >= quantity::throttle && what <= quantity::power_throttle ? quantity::throttle : what;
}

// NVML has no reason for current.
constexpr throttle_state decode_clock_reasons(std::uint64_t word) {
  constexpr std::uint64_t idle = 0x1;  // That is the governor's doing.
  constexpr std::uint64_t hardware_slowdown = 0x8;
  constexpr std::uint64_t its_causes = 0x40 | 0x80;  // Heat, and the power brake.
  const throttle_bits bits{.heat = 0x20 | 0x40,
                           .power = 0x4 | 0x80,
                           .vague = (word & its_causes) == 0 ? hardware_slowdown : 0};
  return bits.decode(word & ~idle);
}

struct meaning {
  quantity what;
  std::string_view name;
  std::string_view unit;
  double scale;
  double resolution;
  bool sampled;
  std::uint64_t period_ms;       // The longest of any model; 0 for an instantaneous value.
  std::string_view description;  // Empty for a universal counter.
};

inline constexpr std::array<meaning, 21> meanings{{
    {quantity::shaders, "nvml/busy", "", 0.01, 0.01, true, 1000, "Share of time that shaders ran"},
    {quantity::memory_busy, "nvml/memory-busy", "", 0.01, 0.01, true, 1000,
     "Share of time that memory was read or written"},
    {quantity::encoder, "nvml/encoder-busy", "", 0.01, 0.01, true, 1000, "Video encoders' load"},
    {quantity::decoder, "nvml/decoder-busy", "", 0.01, 0.01, true, 1000, "Video decoders' load"},
    {quantity::frequency, "nvml/frequency", "Hz", 1e6, 1e6, true, 0, "Graphics clock frequency"},
    {quantity::power, "nvml/power", "W", 1e-3, 5, true, 1000, "Power that the board draws"},
    {quantity::energy, "nvml/energy", "J", 1e-3, 1e-3, true, 100, "Energy that the board used"},
    {quantity::temperature, "nvml/temperature", "C", 1, 1, true, 0,
     "Temperature in degrees Celsius"},
    {quantity::memory_used, "nvml/memory-used", "bytes", 1, 0, false, 0, "Video memory in use"},
    {quantity::memory_total, "nvml/memory-total", "bytes", 1, 0, false, 0, "Video memory fitted"},
    {quantity::busiest, universal::busy, "", 0.01, 0.01, true, 1000, ""},
    {quantity::frequency, universal::frequency, "", 1e6, 1e6, true, 0, ""},
    {quantity::power, universal::power, "", 1e-3, 5, true, 1000, ""},
    {quantity::memory_used, universal::memory, "", 1, 0, false, 0, ""},
    {quantity::memory_used, universal::video_memory, "", 1, 0, false, 0, ""},
    {quantity::memory_budget, universal::memory_budget, "", 1, 0, false, 0, ""},
    {quantity::throttle, counter_of(throttle_reason::any).name, "", 1, 0, true, 0, ""},
    {quantity::heat_throttle, counter_of(throttle_reason::heat).name, "", 1, 0, true, 0, ""},
    {quantity::power_throttle, counter_of(throttle_reason::power).name, "", 1, 0, true, 0, ""},
    {quantity::own_memory, universal::memory_self, "", 1, 0, false, 0, ""},
    {quantity::own_busiest, universal::busy_self, "", 0.01, 0.01, true, 1000, ""},
}};

// Appends one counter for each of `meanings`, with the device and disturbance of `like`.
inline void add_counters(std::vector<counter_info>& all, const counter_info& like) {
  for (const meaning& each : meanings) {
    counter_info info = like;
    info.name = each.name;
    info.unit = each.unit;
    info.kind = each.what == quantity::energy ? counter_kind::total : counter_kind::gauge;
    info.counting = each.sampled ? counter_class::timer_sampled : counter_class::free_running;
    const bool own = each.what == quantity::own_memory || each.what == quantity::own_busiest;
    info.owner = own ? counter_owner::client : counter_owner::device;
    info.description = each.description;
    info.scale = each.scale;
    info.resolution = each.resolution;
    info.sample_period_ns = each.period_ms * 1'000'000;
    if (each.description.empty()) info = universal::rename(info, each.name, provider::nvml);
    all.push_back(std::move(info));
  }
}

struct answer {
  status code = status::success;
  std::optional<std::uint64_t> value{};  // May be empty after a success too.
};

constexpr bool is_absent(status code) {
  return code == status::not_supported || code == status::function_not_found;
}

// One look at one GPU. Counters that share a call share its answer.
class query {
 public:
  // `is_own(pid)` picks the processes whose ".self" counters are added up.
  query(const functions& api, handle id, const instant& now, std::function<bool(int)> is_own)
      : api_{api}, id_{id}, now_{now}, is_own_{std::move(is_own)} {}

  const instant& time() const noexcept { return now_; }
  bool is_own(int pid) const { return is_own_(pid); }

  answer operator[](quantity what) {
    std::optional<answer>& known = answers_[static_cast<std::size_t>(what)];
    if (!known) ask(what);
    return known.value_or(answer{});
  }

  // Whether the process is among the GPU's. Empty if no answer so far has told.
  std::optional<bool> lists_process() const {
    if (!processes_) return std::nullopt;
    const bool is_listed = !processes_->by_pid.empty();
    return is_listed || processes_->listed == status::success ? std::optional{is_listed}
                                                              : std::nullopt;
  }

  bool ask_if_listed() { return !own_processes().by_pid.empty(); }

  // Everyone's samples of the last `recent_ns`. Null unless an answer so far has needed them.
  const std::vector<process_sample>* recent_samples() const {
    return processes_ && processes_->samples ? &*processes_->samples : nullptr;
  }

  // Empty if the call fails. "gpu.busy.self" makes the same call, and reports why.
  std::vector<process_sample> samples_since(std::uint64_t time_ns) const {
    std::vector<process_sample> samples;
    const std::uint64_t age_ns = now_.monotonic_ns - std::min(now_.monotonic_ns, time_ns);
    fetch_samples(api_, id_, now_.wall_us_before(age_ns), samples);
    return samples;
  }

  // Whether an answer so far has told of any load.
  bool shows_work() const {
    return std::ranges::any_of(
        std::array{quantity::shaders, quantity::encoder, quantity::decoder}, [&](quantity what) {
          return answers_[static_cast<std::size_t>(what)].value_or(answer{}).value.value_or(0) != 0;
        });
  }

 private:
  void set(quantity what, status code, std::optional<std::uint64_t> value) {
    answers_[static_cast<std::size_t>(what)] = {code,
                                                code == status::success ? value : std::nullopt};
  }

  static std::optional<std::uint64_t> percent(unsigned value) {
    return value <= 100 ? std::optional<std::uint64_t>{value} : std::nullopt;
  }

  void ask(quantity what) {
    unsigned number = 0;
    status code = status::success;
    switch (what) {
      case quantity::shaders:
      case quantity::memory_busy: {
        utilization rates{};
        code = api_.rates(id_, &rates);
        set(quantity::shaders, code, percent(rates.gpu));
        return set(quantity::memory_busy, code, percent(rates.memory));
      }
      case quantity::encoder:
      case quantity::decoder: {
        unsigned period_us = 0;
        code = (what == quantity::encoder ? api_.encoder : api_.decoder)(id_, &number, &period_us);
        return set(what, code, percent(number));
      }
      case quantity::memory_used:
      case quantity::memory_total:
      case quantity::memory_budget: return ask_memory();
      case quantity::throttle:
      case quantity::heat_throttle:
      case quantity::power_throttle: return ask_throttles();
      case quantity::energy: {
        std::uint64_t millijoules = 0;
        code = api_.energy(id_, &millijoules);
        return set(what, code, millijoules);
      }
      case quantity::frequency:
        code = api_.clock(id_, /*graphics*/ 0, &number);
        if (number == 0) return set(what, code, std::nullopt);
        break;
      case quantity::power: code = api_.power(id_, &number); break;
      case quantity::temperature: code = api_.temperature(id_, /*the die*/ 0, &number); break;
      case quantity::busiest: return ask_busiest();
      case quantity::own_memory:
      case quantity::own_busiest: return ask_own(what);
    }
    set(what, code, number);
  }

  // The first version of the call counts the driver's reserve as used, which nvidia-smi does not.
  void ask_memory() {
    memory_info_v2 memory;
    status code = api_.memory_v2(id_, &memory);
    if (is_absent(code)) {
      memory_info older{};
      code = api_.memory(id_, &older);
      memory.total = older.total;
      memory.used = older.used;
    }
    set(quantity::memory_used, code, memory.used);
    set(quantity::memory_total, code, memory.total);
    set(quantity::memory_budget, code, memory.total - std::min(memory.reserved, memory.total));
  }

  void ask_throttles() {
    std::uint64_t word = 0;
    const status code = api_.clock_reasons(id_, &word);
    const throttle_state holds = decode_clock_reasons(word);
    set(quantity::throttle, code, holds[throttle_reason::any]);
    set(quantity::heat_throttle, code, holds[throttle_reason::heat]);
    set(quantity::power_throttle, code, holds[throttle_reason::power]);
  }

  void ask_busiest() {
    answer most = (*this)[quantity::shaders];
    for (const quantity engine : {quantity::encoder, quantity::decoder}) {
      if (!most.value) break;
      const answer video = (*this)[engine];
      if (!is_absent(video.code) && (!video.value || video.value > most.value)) most = video;
    }
    set(quantity::busiest, most.code, most.value);
  }

  process_list& own_processes() {
    if (processes_) return *processes_;
    process_list& list = processes_.emplace(list_processes(api_, id_));
    std::erase_if(list.by_pid, [&](const auto& each) { return !is_own_(each.second.pid); });
    return list;
  }

  // A process that is not listed is unknown, not idle: NVML may know it by another pid.
  void ask_own(quantity what) {
    process_list& list = own_processes();
    if (list.by_pid.empty()) return set(what, list.listed, std::nullopt);
    if (what == quantity::own_memory) {
      return set(what, status::success, sum(list, &nvml_process::memory_bytes));
    }
    add_utilization(api_, id_, now_, list);
    double most = 0;
    for (const auto engine :
         {&nvml_process::shaders, &nvml_process::encoder, &nvml_process::decoder}) {
      const std::optional<double> share = sum(list, engine);
      if (!share) return set(what, list.sampled, std::nullopt);
      most = std::max(most, *share);
    }
    set(what, list.sampled, static_cast<std::uint64_t>(std::lround(std::min(most, 1.0) * 100)));
  }

  template <class Number>
  static std::optional<Number> sum(const process_list& list,
                                   std::optional<Number> nvml_process::* figure) {
    Number total = 0;
    for (const auto& entry : list.by_pid) {
      const std::optional<Number>& part = entry.second.*figure;
      if (!part) return std::nullopt;
      total += *part;
    }
    return total;
  }

  const functions& api_;
  handle id_;
  instant now_;
  std::function<bool(int)> is_own_;
  std::optional<process_list> processes_;  // Only our own.
  std::array<std::optional<answer>, static_cast<std::size_t>(quantity::own_busiest) + 1> answers_;
};

}  // namespace gputap::inline v2::detail::nvml
