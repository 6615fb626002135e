// What measured GPU scopes gave, to the app and to a capture, by their names.
#pragma once

#include <gputap/capture/reader.hpp>
#include <gputap/graphics/query_source.hpp>

#include <map>

#include "support/measurement_text.hpp"
#include "support/support.hpp"

namespace gputap::test {

template <class Meter>
std::map<std::string, gpu_measurement> poll_all(Meter& meter) {
  std::map<std::string, gpu_measurement> all;
  while (const std::optional<gpu_measurement> done = meter.poll()) {
    CHECK(all.emplace(done->name, *done).second);
  }
  return all;
}

// Each is as `describe` gives it.
inline std::map<std::string, std::string> measured_spans(const std::string& path) {
  const result<capture> opened = capture::open(path);
  if (!opened) FAIL(opened.error().message());
  struct : capture_visitor {
    void gpu_span(const captured_gpu_span& span) {
      std::string& text = texts[info->names[span.name]] = {};
      for (const captured_value& each : span.values) {
        describe_value(text, info->counter_sets.at(each.set).at(each.counter).name, each.value);
      }
    }
    const capture_info* info = nullptr;
    std::map<std::string, std::string> texts;
  } found;
  found.info = &opened->info();
  REQUIRE(static_cast<bool>(opened->visit(found)));
  return std::move(found.texts);
}

}  // namespace gputap::test
