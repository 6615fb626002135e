// A C driver's own counters, which it gives to whichever module's profiler is running.
#pragma once

#include <gputap/c/error_text.hpp>
#include <gputap/capture/records.hpp>

#include <set>

struct gputap_counter_set {
  std::string encoded;  // As in a capture.
  std::size_t count;
};

namespace gputap::inline v2::detail {

inline constexpr const char* describing_counters = "describe the counters";

inline result<gputap_counter_set> describe_counters(const char* device,
                                                    const gputap_counter* counters,
                                                    std::size_t count) {
  constexpr std::size_t most_counters = 4096;
  const auto text = [](const char* given) { return std::string{given == nullptr ? "" : given}; };
  const auto refuse = [](std::string_view cause, const char* remedy) {
    return make_error(std::errc::invalid_argument, describing_counters, cause, remedy);
  };
  if (text(device).empty()) return refuse("the device has no name", "Give it one");
  if (counters == nullptr || count == 0 || count > most_counters) {
    return refuse(concat("there are ", std::to_string(counters == nullptr ? 0 : count)),
                  "Give from 1 to 4096 in a set");
  }
  std::vector<counter_info> all;
  std::set<std::string> names;
  for (const gputap_counter& counter : std::span{counters, count}) {
    const std::string name = text(counter.name);
    // C lets an enumeration hold any number, which C++ may not load as one.
    std::underlying_type_t<gputap_counter_kind> kind{};
    std::memcpy(&kind, &counter.kind, sizeof kind);
    if (name.empty()) {
      return refuse(concat("counter ", std::to_string(all.size()), " has no name"), "Give it one");
    }
    if (!names.insert(name).second) {
      return refuse(concat("two are named `", name, "`"), "Rename one");
    }
    if (kind != GPUTAP_TOTAL && kind != GPUTAP_GAUGE) {
      return refuse(concat("`", name, "` is of no known kind"),
                    "Give GPUTAP_TOTAL or GPUTAP_GAUGE");
    }
    all.push_back({.device = device,
                   .name = name,
                   .unit = text(counter.unit),
                   .kind = kind == GPUTAP_GAUGE ? counter_kind::gauge : counter_kind::total,
                   .description = text(counter.description)});
  }
  std::string encoded = encode_counters(all);
  if (encoded.size() > largest_chunk) {
    return refuse("their text is too long for a capture", "Shorten it, or make several sets");
  }
  return gputap_counter_set{std::move(encoded), count};
}

// NOLINTBEGIN(misc-definitions-in-headers): one file of each module includes this.

extern "C" gputap_counter_set* gputap_describe_counters(const char* device,
                                                        const gputap_counter* counters,
                                                        size_t count) {
  gputap_counter_set* set = nullptr;
  to_c(catching(describing_counters, [&]() -> result<> {
    result<gputap_counter_set> described = describe_counters(device, counters, count);
    if (!described) return described.error();
    set = std::make_unique<gputap_counter_set>(*std::move(described)).release();
    return {};
  }));
  return set;
}

extern "C" void gputap_record_counters(const gputap_counter_set* set, const uint64_t* values) {
  recorder_table* const recorder = active_recorder();
  if (recorder == nullptr || set == nullptr || values == nullptr) return;
  recorder->give_sample(recorder, set->encoded.data(), set->encoded.size(), values, set->count);
}

extern "C" void gputap_free_counters(gputap_counter_set* set) { delete set; }

// NOLINTEND(misc-definitions-in-headers)

}  // namespace gputap::inline v2::detail
