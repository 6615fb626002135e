// Parses perf's event names and sysfs descriptions, and encodes them. No I/O.
#pragma once

#include <gputap/core/result.hpp>

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gputap::inline v2::detail {

using perf_config = std::array<std::uint64_t, 3>;  // config, config1, config2

// Where a term's value goes: its bits fill the set bits of `mask`, lowest first.
struct format_term {
  std::size_t word = 0;
  std::uint64_t mask = 0;
};

// A named event of a PMU, from its `events` folder.
struct pmu_alias {
  std::string terms{};  // "event=0x04,umask=0x1"
  std::string unit{};
  std::optional<double> scale = 1;  // Empty when the file cannot be parsed.
};

struct pmu_description {
  std::string name{};
  std::uint32_t type = 0;
  std::optional<int> cpu{};  // Set when the PMU counts for a device rather than for a task.
  std::map<std::string, format_term, std::less<>> formats{};
  std::map<std::string, pmu_alias, std::less<>> aliases{};
};

inline std::optional<std::size_t> config_word(std::string_view name) {
  if (name == "config") return 0;
  if (name == "config1") return 1;
  if (name == "config2") return 2;
  return std::nullopt;
}

// "config:0-7,32-35"
inline std::optional<format_term> parse_format_term(std::string_view text) {
  const std::optional<std::size_t> word = config_word(trim(take_until(text, ':')));
  if (!word || trim(text).empty()) return std::nullopt;
  format_term term{.word = *word};
  while (!text.empty()) {
    std::string_view range = take_until(text, ',');
    const std::optional<unsigned> low = parse_number<unsigned>(take_until(range, '-'));
    const std::optional<unsigned> high = range.empty() ? low : parse_number<unsigned>(range);
    if (!low || !high || *low > *high || *high > 63) return std::nullopt;
    term.mask |= (~std::uint64_t{0} >> (63 - *high)) & (~std::uint64_t{0} << *low);
  }
  return term;
}

// The first CPU of a list such as "0-3,8". Opening an event on each would multiply its count.
inline std::optional<int> parse_first_cpu(std::string_view list) {
  return parse_number<int>(list.substr(0, list.find_first_of(",-")));
}

// One file of the PMU's `events` folder.
inline void add_event_file(pmu_description& pmu, std::string_view file, std::string_view text) {
  if (file.ends_with(".per-pkg") || file.ends_with(".snapshot")) return;
  const std::string stem{file.substr(0, file.rfind('.'))};
  if (file.ends_with(".unit")) {
    pmu.aliases[stem].unit = text;
  } else if (file.ends_with(".scale")) {
    const std::optional<double> scale = parse_number<double>(text);
    const bool usable = scale && *scale > 0 && *scale <= std::numeric_limits<double>::max();
    pmu.aliases[stem].scale = usable ? scale : std::nullopt;
  } else {
    pmu.aliases[std::string{file}].terms = text;
  }
}

// "pmu/terms/modifiers", or "name:modifiers" with no PMU.
struct event_name {
  std::string_view pmu{};
  std::string_view terms{};
  std::string_view modifiers{};
};

inline event_name split_event_name(std::string_view text) {
  if (text.find('/') == std::string_view::npos) {
    const std::string_view name = take_until(text, ':');
    return {.terms = name, .modifiers = text};
  }
  const std::string_view pmu = take_until(text, '/');
  const std::string_view terms = take_until(text, '/');
  return {pmu, terms, text.starts_with(':') ? text.substr(1) : text};
}

struct encoded_event {
  perf_config config{};
  std::string unit{};
  double scale = 1;
};

// Applies a list of terms and named events to one PMU's configuration words.
class event_encoder {
 public:
  explicit event_encoder(const pmu_description& pmu) : pmu_{pmu} {}

  // The error's operation is left for the caller to fill in.
  result<encoded_event> encode(std::string_view terms) {
    if (trim(terms).empty()) return unknown_event(terms);
    while (!terms.empty()) {
      const std::string_view term = trim(take_until(terms, ','));
      const auto alias = pmu_.aliases.find(term);
      const result<> applied = alias == pmu_.aliases.end() ? apply(term) : expand(alias->second);
      if (!applied) return applied.error();
    }
    for (const std::string& name : required_) {
      if (std::find(given_.begin(), given_.end(), name) != given_.end()) continue;
      return invalid(concat("the event needs a value for ", name),
                     concat("Add ,", name, "=N before the last slash"));
    }
    return event_;
  }

 private:
  static error invalid(std::string_view cause, std::string_view remedy) {
    return make_error(std::errc::invalid_argument, {}, cause, remedy);
  }

  error unknown_event(std::string_view name) const {
    std::vector<std::string> known;
    known.reserve(pmu_.aliases.size());
    for (const auto& alias : pmu_.aliases)
      known.push_back(concat(pmu_.name, "/", alias.first, "/"));
    return make_error(std::errc::no_such_file_or_directory, {},
                      concat("the PMU ", pmu_.name, " has no such event"),
                      suggest_names(concat(pmu_.name, "/", name, "/"), known));
  }

  result<> expand(const pmu_alias& alias) {
    constexpr const char* report_it = "Give the raw terms instead, and report this kernel's file";
    if (!alias.scale) return invalid("its .scale file in sysfs is not a number", report_it);
    if (trim(alias.terms).empty()) return invalid("its file in sysfs is empty", report_it);
    event_.unit = alias.unit;
    event_.scale = *alias.scale;
    for (std::string_view terms = alias.terms; !terms.empty();) {
      if (const result<> applied = apply(trim(take_until(terms, ','))); !applied) {
        return invalid(concat("its file in sysfs, \"", alias.terms,
                              "\", cannot be used: ", applied.error().cause),
                       report_it);
      }
    }
    return {};
  }

  result<> apply(std::string_view term) {
    const bool has_value = term.find('=') != std::string_view::npos;
    const std::string_view name = trim(take_until(term, '='));
    if (name == "period" || name == "freq") {
      return invalid("gputap reads counters and never samples them, which GPU PMUs refuse",
                     concat("Remove the term ", name));
    }
    format_term format;
    if (const auto found = pmu_.formats.find(name); found != pmu_.formats.end()) {
      format = found->second;
    } else if (const std::optional<std::size_t> word = config_word(name)) {
      format = {*word, ~std::uint64_t{0}};
    } else {
      return has_value ? unknown_term(name) : unknown_event(name);
    }
    if (trim(term) == "?") {
      required_.emplace_back(name);
      return {};
    }
    given_.emplace_back(name);
    const std::optional<std::uint64_t> value = has_value ? parse_number<std::uint64_t>(term) : 1;
    if (!value) {
      return invalid(concat("the value of ", name, " is not a number"),
                     "Write it in decimal, or in hexadecimal after 0x");
    }
    return deposit(name, format, *value);
  }

  error unknown_term(std::string_view name) const {
    std::vector<std::string> known{"config"};
    for (const auto& format : pmu_.formats) known.push_back(format.first);
    return invalid(concat("the PMU ", pmu_.name, " has no term ", name),
                   suggest_names(name, known));
  }

  result<> deposit(std::string_view name, format_term format, std::uint64_t value) {
    std::uint64_t& word = event_.config[format.word];
    word &= ~format.mask;
    int bits = 0;
    for (std::uint64_t rest = format.mask; rest != 0; rest &= rest - 1, value >>= 1, ++bits) {
      if ((value & 1) != 0) word |= rest & ~(rest - 1);
    }
    if (value == 0) return {};
    return invalid(concat("the value of ", name, " is too large"),
                   concat("It must fit in ", std::to_string(bits), " bits"));
  }

  const pmu_description& pmu_;
  encoded_event event_;
  std::vector<std::string> required_;
  std::vector<std::string> given_;
};

}  // namespace gputap::inline v2::detail
