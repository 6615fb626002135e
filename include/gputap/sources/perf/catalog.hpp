// The PMUs of this machine: those in sysfs, and the kernel's built-in events.
#pragma once

#include <gputap/os/files.hpp>
#include <gputap/sources/perf/event_syntax.hpp>

#include <linux/perf_event.h>

namespace gputap::inline v2::detail {

inline constexpr std::string_view pmu_folder = "/sys/bus/event_source/devices/";

struct builtin_event {
  std::string_view name;
  std::string_view short_name;
  std::uint32_t type;
  std::uint64_t config;
  std::string_view unit{};
  bool in_kernel_only = false;  // Counting user space alone would read a false 0.
};

inline constexpr std::array builtin_events = {
    builtin_event{"task-clock", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, "ns"},
    builtin_event{"cpu-clock", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "ns"},
    builtin_event{"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    builtin_event{"minor-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    builtin_event{"major-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    builtin_event{"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, "",
                  true},
    builtin_event{"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS,
                  "", true},
    builtin_event{"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    builtin_event{"instructions", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    builtin_event{"cache-references", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    builtin_event{"cache-misses", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    builtin_event{"branches", "branch-instructions", PERF_TYPE_HARDWARE,
                  PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    builtin_event{"branch-misses", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
};

inline const builtin_event* find_builtin_event(std::string_view name) {
  for (const builtin_event& event : builtin_events) {
    if (!name.empty() && (event.name == name || event.short_name == name)) return &event;
  }
  return nullptr;
}

inline bool is_cpu_pmu(const pmu_description& pmu) {
  return pmu.name == "cpu" || pmu.name.starts_with("cpu_") || pmu.name.starts_with("armv");
}

// As in perf, "i915" also names "i915_0000_03_00.0", and "xe" names "xe_0000_00_02.0".
inline bool pmu_answers_to(const pmu_description& pmu, std::string_view name) {
  const std::string_view full = pmu.name;
  if (full == name) return true;
  if (!full.starts_with(name) || !full.substr(name.size()).starts_with('_')) return false;
  const std::string_view suffix = full.substr(name.size() + 1);
  const bool pci_address = std::count(suffix.begin(), suffix.end(), '_') == 2 &&
                           suffix.find('.') != std::string_view::npos;
  return pci_address || suffix.find_first_of("0123456789") == 0;
}

template <kernel_policy Kernel>
std::optional<pmu_description> read_pmu(const Kernel& kernel, const std::string& name) {
  const std::string folder = concat(pmu_folder, name, "/");
  const std::optional<std::uint32_t> type = read_number<std::uint32_t>(kernel, folder + "type");
  if (!type) return std::nullopt;
  pmu_description pmu{.name = name, .type = *type};
  if (const std::optional<std::string> cpus = read_attribute(kernel, folder + "cpumask")) {
    pmu.cpu = parse_first_cpu(*cpus).value_or(0);
  }
  for (const std::string& term : directory_names(kernel, folder + "format")) {
    const std::string text = read_attribute(kernel, concat(folder, "format/", term)).value_or("");
    if (const std::optional<format_term> format = parse_format_term(text)) {
      pmu.formats.emplace(term, *format);
    }
  }
  for (const std::string& file : directory_names(kernel, folder + "events")) {
    add_event_file(pmu, file, read_attribute(kernel, concat(folder, "events/", file)).value_or(""));
  }
  return pmu;
}

template <kernel_policy Kernel>
std::vector<pmu_description> read_pmus(const Kernel& kernel) {
  std::vector<pmu_description> pmus;
  for (const std::string& name : directory_names(kernel, std::string{pmu_folder})) {
    if (std::optional<pmu_description> pmu = read_pmu(kernel, name))
      pmus.push_back(*std::move(pmu));
  }
  return pmus;
}

}  // namespace gputap::inline v2::detail
