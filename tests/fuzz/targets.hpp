// One entry point for each parser, for libFuzzer and for the test that replays its seeds. A
// target's seeds and findings are the files under tests/data/NAME.
#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gputap::fuzz {

// Each takes any bytes, and says whether its parser made something of them. It throws if what was
// made breaks a promise.
bool capture_target(std::string_view input);
bool crash_ring_target(std::string_view input);
bool packed_events_target(std::string_view input);
bool budget_target(std::string_view input);
bool module_target(std::string_view input);
bool symbol_target(std::string_view input);
bool trace_page_target(std::string_view input);
bool event_format_target(std::string_view input);
bool fdinfo_target(std::string_view input);
bool sysfs_event_target(std::string_view input);
bool gpu_metrics_target(std::string_view input);
bool broker_target(std::string_view input);

struct target {
  std::string_view name;
  bool (*run)(std::string_view);
};

inline constexpr std::array targets{target{"capture", capture_target},
                                    target{"crash_ring", crash_ring_target},
                                    target{"packed_events", packed_events_target},
                                    target{"budget", budget_target},
                                    target{"module", module_target},
                                    target{"symbol", symbol_target},
                                    target{"trace_page", trace_page_target},
                                    target{"event_format", event_format_target},
                                    target{"fdinfo", fdinfo_target},
                                    target{"sysfs_event", sysfs_event_target},
                                    target{"gpu_metrics", gpu_metrics_target},
                                    target{"broker", broker_target}};

inline void expect(bool holds, std::string_view promise) {
  if (!holds) throw std::logic_error{"broken promise: " + std::string{promise}};
}

}  // namespace gputap::fuzz
