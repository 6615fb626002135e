// The universal counters that perf PMUs provide: gpu.busy, gpu.frequency and gpu.power.
#pragma once

#include <gputap/core/universal.hpp>
#include <gputap/sources/perf/event_set.hpp>

namespace gputap::inline v2::detail {

inline std::vector<std::string_view> universal_names(const pmu_description& pmu) {
  if (is_gpu_pmu(pmu)) return {universal::busy, universal::frequency};
  if (family_of(pmu) == pmu_family::rapl && pmu.aliases.contains("energy-gpu")) {
    return {universal::power};
  }
  return {};
}

inline std::string input_name(const pmu_description& pmu, std::uint64_t config) {
  return concat(pmu.name, "/config=", std::to_string(config), "/");
}

// The kind of engine that an input of i915's `gpu.busy` counts, as fdinfo names it. Empty for any
// other counter. It reads the name that `input_name` made, which is all that a broker passes on.
inline std::string_view i915_engine_of(const counter_info& input) {
  constexpr std::array<std::string_view, 5> by_class{"render", "copy", "video", "video-enhance",
                                                     "compute"};
  std::string_view name = input.name;
  if (!take_until(name, '=').starts_with("i915")) return {};
  const auto config = parse_number<std::uint64_t>(take_until(name, '/'));
  if (!config || i915_pmu::engine_class(*config) >= by_class.size()) return {};
  return by_class[static_cast<std::size_t>(i915_pmu::engine_class(*config))];
}

// Adds one PMU's universal counter to a set, with the events that feed it.
template <kernel_policy Kernel>
class universal_builder {
 public:
  universal_builder(event_set<Kernel>& set, const pmu_description& pmu) : set_{set}, pmu_{pmu} {}

  result<> add(std::string_view name) {
    if (family_of(pmu_) == pmu_family::rapl) return over_time(name, rapl_gpu_energy, {});
    const bool i915 = family_of(pmu_) == pmu_family::i915;
    if (name == universal::busy) return i915 ? i915_busy() : xe_busy();
    if (i915) return over_time(name, i915_pmu::actual_frequency, i915_pmu::awake_time);

    const encoded_event event{.config = {xe_pmu::actual_frequency}};
    event_meaning meaning = meaning_of(pmu_, event);
    meaning.info = universal::rename(std::move(meaning.info), name, provider::perf_pmu);
    const result<std::uint32_t> added = set_.add_event(pmu_, {event}, std::move(meaning));
    return added ? result<>{} : added.error();
  }

 private:
  result<std::uint32_t> input(std::uint64_t config) {
    const encoded_event event{.config = {config}};
    event_meaning meaning = meaning_of(pmu_, event);
    meaning.info.name = input_name(pmu_, config);
    meaning.info.internal = true;
    return set_.add_event(pmu_, {event}, std::move(meaning));
  }

  // The ratio takes its device, class and disturbance from its first input.
  void add_ratio(std::string_view name, std::vector<ratio_term> terms) {
    counter_info like = set_.counters()[terms[0].numerators[0]];
    set_.add_counter(universal::ratio(std::move(like), name, provider::perf_pmu, std::move(terms)));
  }

  // Divides by the nanoseconds that `time_config` counts, or else by all the time that passed.
  result<> over_time(std::string_view name, std::uint64_t config,
                     std::optional<std::uint64_t> time_config) {
    const result<std::uint32_t> amount = input(config);
    if (!amount) return amount.error();
    const result<std::uint32_t> time = time_config ? input(*time_config) : set_.add_clock(pmu_);
    if (!time) return time.error();
    add_ratio(name, {{{*amount}, {*time}, time_config ? 1e9 : 1}});
    return {};
  }

  result<> i915_busy() {
    std::map<std::uint64_t, ratio_term> classes;
    for (const auto& alias : pmu_.aliases) {
      const result<encoded_event> event = event_encoder{pmu_}.encode(alias.first);
      if (!event || !i915_pmu::is_engine_busy(event->config[0])) continue;
      const result<std::uint32_t> busy = input(event->config[0]);
      if (!busy) return busy.error();
      ratio_term& term = classes[i915_pmu::engine_class(event->config[0])];
      term.numerators.push_back(*busy);
      term.denominators.push_back(set_.add_clock(pmu_));
      term.scale = 1e-9;
    }
    return add_busy(classes);
  }

  // The PMU does not list its engines: an absent one is refused with ENOENT.
  result<> xe_busy() {
    constexpr std::uint64_t gts = 4;
    constexpr std::uint64_t engine_classes = 5;
    constexpr std::uint64_t instances = 9;
    const std::uint64_t candidates = set_.listing() ? 1 : gts * engine_classes * instances;
    std::map<std::uint64_t, ratio_term> classes;
    for (std::uint64_t i = 0; i < candidates; ++i) {
      const std::uint64_t engine_class = i / instances % engine_classes;
      const std::uint64_t engine =
          xe_pmu::engine_bits(i / instances / engine_classes, engine_class, i % instances);
      const result<std::uint32_t> active = input(engine | xe_pmu::active_ticks);
      if (!active && active.error().code == std::errc::no_such_file_or_directory) continue;
      if (!active) return active.error();
      const result<std::uint32_t> total = input(engine | xe_pmu::total_ticks);
      if (!total) return total.error();
      classes[engine_class].numerators.push_back(*active);
      classes[engine_class].denominators.push_back(*total);
    }
    return add_busy(classes);
  }

  result<> add_busy(const std::map<std::uint64_t, ratio_term>& classes) {
    if (classes.empty()) {
      return make_error(std::errc::no_such_device, {},
                        concat("the PMU ", pmu_.name, " counts no engine's busy time"),
                        "Update the kernel and the GPU's firmware");
    }
    std::vector<ratio_term> terms;
    terms.reserve(classes.size());
    for (const auto& entry : classes) terms.push_back(entry.second);
    add_ratio(universal::busy, std::move(terms));
    return {};
  }

  event_set<Kernel>& set_;
  const pmu_description& pmu_;
};

}  // namespace gputap::inline v2::detail
