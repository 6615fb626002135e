// The passes of a capture, and each frame's as one line of text.
#pragma once

#include <gputap/capture/reader.hpp>

#include "support.hpp"

#include <map>

namespace gputap::test {

struct outlined_pass : captured_gpu_pass {
  std::string label;
  std::map<std::string, std::uint64_t> counts;

  std::uint64_t length_ns() const { return end_ns - begin_ns; }
};

struct pass_outline : capture_visitor {
  explicit pass_outline(const std::string& path) {
    const result<capture> opened = capture::open(path);
    if (!opened) FAIL(opened.error().message());
    info = opened->info();
    const result<std::vector<loss>> visited = opened->visit(*this);
    if (!visited) FAIL(visited.error().message());
    for (const loss& each : *visited) lost[each.cause] += each.count;
  }

  void gpu_pass(const captured_gpu_pass& pass) {
    outlined_pass kept{pass, info.names[pass.name], {}};
    for (const captured_value& each : pass.values) {
      if (const std::optional<double> count = each.value.value) {
        kept.counts[info.counter_sets[each.set][each.counter].name] =
            static_cast<std::uint64_t>(*count);
      }
    }
    kept.values = {};
    frames[pass.frame].push_back(std::move(kept));
  }

  // As "a, >b, >c, d", where b and c are inside a.
  std::string of(std::uint64_t frame) {
    std::string text;
    for (const outlined_pass& pass : frames[frame]) {
      text += (text.empty() ? "" : ", ") + std::string(pass.depth, '>') + pass.label;
    }
    return text;
  }

  const outlined_pass& only(std::uint64_t frame, const std::string& label) {
    INFO(label, " in ", of(frame));
    REQUIRE(std::ranges::count(frames[frame], label, &outlined_pass::label) == 1);
    return *std::ranges::find(frames[frame], label, &outlined_pass::label);
  }

  capture_info info;
  std::map<std::uint64_t, std::vector<outlined_pass>> frames;
  std::map<loss_cause, std::uint64_t> lost;
};

}  // namespace gputap::test
