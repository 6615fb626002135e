// Finds what a name means among this machine's PMUs, and adds it to an event set.
#pragma once

#include <gputap/core/selection.hpp>
#include <gputap/sources/perf/universal.hpp>

namespace gputap::inline v2::detail {

template <kernel_policy Kernel>
class event_resolver {
 public:
  event_resolver(event_set<Kernel>& set, std::span<const pmu_description> pmus)
      : set_{set}, pmus_{pmus} {}

  // Every name that this machine's PMUs offer, once.
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const pmu_description& pmu : pmus_) {
      for (const std::string_view name : universal_names(pmu)) {
        if (std::find(all.begin(), all.end(), name) == all.end()) all.emplace_back(name);
      }
    }
    const bool has_cpu_pmu = std::any_of(pmus_.begin(), pmus_.end(), is_cpu_pmu);
    for (const builtin_event& event : builtin_events) {
      if (event.type == PERF_TYPE_SOFTWARE || has_cpu_pmu) all.emplace_back(event.name);
    }
    for (const pmu_description& pmu : pmus_) {
      for (const auto& alias : pmu.aliases) all.push_back(concat(pmu.name, "/", alias.first, "/"));
    }
    return all;
  }

  // Each name once. A pattern that matches nothing is kept, to be reported like any unknown name.
  std::vector<std::string> expand(const selection& wanted) const {
    std::vector<std::string> chosen;
    const auto choose = [&](const std::string& name) {
      if (std::find(chosen.begin(), chosen.end(), name) == chosen.end()) chosen.push_back(name);
    };
    for (const std::string& pattern : wanted.names()) {
      bool matched = false;
      for (const std::string& name : names_as_in(pattern)) {
        if (!name_matches(pattern, name)) continue;
        choose(name);
        matched = true;
      }
      if (!matched) choose(pattern);
    }
    return chosen;
  }

  // Adds the counter for each device that has it. Failures go to `skipped`.
  void add(const std::string& name, std::vector<error>& skipped) {
    const event_name parts = split_event_name(name);
    if (const builtin_event* event =
            parts.pmu.empty() ? find_builtin_event(parts.terms) : nullptr) {
      return attempt(name, skipped, [&] { return add_builtin(name, *event, parts.modifiers); });
    }
    std::size_t matches = 0;
    std::vector<error> failures;
    for (const pmu_description& pmu : pmus_) {
      const std::vector<std::string_view> universal = universal_names(pmu);
      if (std::find(universal.begin(), universal.end(), name) != universal.end()) {
        ++matches;
        attempt(name, failures, [&] { return universal_builder{set_, pmu}.add(name); });
      } else if (parts.pmu.empty() ? pmu.aliases.contains(parts.terms) : takes(pmu, parts.pmu)) {
        ++matches;
        attempt(name, failures, [&] { return add_named(name, pmu, parts); });
      }
    }
    if (matches == 0) attempt(name, failures, [&] { return result<>{not_found(name, parts)}; });
    skipped.insert(skipped.end(), failures.begin(), failures.end());
  }

  // The universal counters that disturb nothing.
  void add_defaults(std::vector<error>& skipped) {
    for (const pmu_description& pmu : pmus_) {
      for (const std::string_view name : universal_names(pmu)) {
        attempt(name, skipped, [&]() -> result<> {
          if (family_of(pmu) != pmu_family::xe) return universal_builder{set_, pmu}.add(name);
          return make_error(std::errc::operation_canceled, {},
                            concat("the events of ", pmu.name, " keep the GPU awake"),
                            "Select the counter by name to accept that", error_kind::would_disturb);
        });
      }
    }
  }

 private:
  // A PMU's exact name wins over those that only start with it.
  bool takes(const pmu_description& pmu, std::string_view name) const {
    const auto exact = [&](const pmu_description& other) { return other.name == name; };
    return exact(pmu) || (pmu_answers_to(pmu, name) && std::ranges::none_of(pmus_, exact));
  }

  // The names that a pattern may match. "xe/gt-*" spells its PMU short, and so do they.
  std::vector<std::string> names_as_in(std::string_view pattern) const {
    if (pattern.find('*') == std::string_view::npos) return {};
    const std::string_view spelled = split_event_name(pattern).pmu;
    std::vector<std::string> found;
    for (const pmu_description& pmu : pmus_) {
      if (!takes(pmu, spelled)) continue;
      for (const auto& alias : pmu.aliases) found.push_back(concat(spelled, "/", alias.first, "/"));
    }
    return found.empty() ? names() : found;
  }

  template <class Add>
  void attempt(std::string_view name, std::vector<error>& skipped, Add add_counters) {
    const std::size_t before = set_.counters().size();
    const result<> added = add_counters();
    if (added) return;
    set_.truncate(before);
    skipped.push_back(about_counter(name, added.error()));
    skipped.back().operation = concat("open perf event ", name);
  }

  error not_found(const std::string& name, const event_name& parts) const {
    error out = make_error(std::errc::no_such_file_or_directory, {}, "no event has that name",
                           suggest_names(name, names()));
    if (name == universal::busy || name == universal::frequency || name == universal::power) {
      out.code = std::make_error_code(std::errc::no_such_device);
      out.cause = "no PMU on this machine provides it";
      out.remedy = name == universal::power ? "It needs an integrated Intel GPU"
                                            : "It needs an Intel GPU, on i915 or xe";
    } else if (!parts.pmu.empty()) {
      std::vector<std::string> present;
      present.reserve(pmus_.size());
      for (const pmu_description& pmu : pmus_) present.push_back(pmu.name);
      out.code = std::make_error_code(std::errc::no_such_device);
      out.cause = concat("there is no PMU named ", parts.pmu, " in ", pmu_folder);
      out.remedy = concat("Check that its driver is loaded. ", suggest_names(parts.pmu, present));
    }
    return out;
  }

  result<> add_builtin(const std::string& name, const builtin_event& event,
                       std::string_view modifiers) {
    const pmu_description pmu{.name = event.type == PERF_TYPE_SOFTWARE ? "software" : "cpu",
                              .type = event.type};
    return add_request(name, pmu, {{.config = {event.config}, .unit = std::string{event.unit}}},
                       modifiers);
  }

  result<> add_named(const std::string& name, const pmu_description& pmu, const event_name& parts) {
    const result<encoded_event> event = event_encoder{pmu}.encode(parts.terms);
    if (!event) return event.error();
    return add_request(name, pmu, {*event}, parts.modifiers);
  }

  result<> add_request(const std::string& name, const pmu_description& pmu, event_request request,
                       std::string_view modifiers) {
    if (modifiers.find_first_not_of("uk") != std::string_view::npos) {
      return make_error(std::errc::invalid_argument, {},
                        concat("\"", modifiers, "\" is not a modifier that counting supports"),
                        "Use u for user space, k for the kernel, or neither");
    }
    if (!modifiers.empty()) {
      request.user = modifiers.find('u') != std::string_view::npos;
      request.kernel = modifiers.find('k') != std::string_view::npos;
    }
    request.in_kernel_only = std::ranges::any_of(builtin_events, [&](const builtin_event& event) {
      return event.in_kernel_only && event.type == pmu.type &&
             event.config == request.event.config[0];
    });
    event_meaning meaning = meaning_of(pmu, request.event);
    meaning.info.name = name;
    counter_info level = meaning.info;
    meaning.info.internal = meaning.behaviour == perf_behaviour::total_over_time;
    const result<std::uint32_t> slot = set_.add_event(pmu, request, meaning);
    if (!slot) return slot.error();
    if (meaning.info.internal) {
      level.kind = counter_kind::ratio;
      level.unit = "Hz";
      level.scale = 1;
      level.resolution = 0;
      level.coarsest = 100 * hz_per_mhz;
      level.terms = {{{*slot}, {set_.add_clock(pmu)}}};
      set_.add_counter(std::move(level));
    }
    return {};
  }

  event_set<Kernel>& set_;
  std::span<const pmu_description> pmus_;
};

}  // namespace gputap::inline v2::detail
