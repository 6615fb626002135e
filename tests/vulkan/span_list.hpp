// A capture with its GPU spans, and the passes inside them.
#pragma once

#include "record/played.hpp"

namespace gputap::test {

struct found_pass : captured_gpu_pass {
  std::map<std::string, double> counts;

  std::uint64_t length_ns() const { return end_ns - begin_ns; }
};

struct span_list : played {
  explicit span_list(const std::string& path) : played{path} {
    struct : capture_visitor {
      void gpu_span(const captured_gpu_span& span) { spans.push_back(span); }
      void gpu_pass(const captured_gpu_pass& pass) {
        passes.push_back({pass, {}});
        for (const captured_value& count : std::exchange(passes.back().values, {})) {
          passes.back().counts[of->counter_sets[count.set][count.counter].name] =
              *count.value.value;
        }
      }
      void one_shot(std::uint32_t /*set*/, const one_shot_trace& trace) {
        traced.emplace_back(trace.frame, trace.batches.size());
      }
      const capture_info* of = nullptr;
      std::vector<captured_gpu_span> spans;
      std::vector<found_pass> passes;
      std::vector<std::pair<std::uint64_t, std::size_t>> traced;
    } found;
    found.of = &info;
    REQUIRE(static_cast<bool>(capture::open(path)->visit(found)));
    spans = std::move(found.spans);
    passes = std::move(found.passes);
    traced = std::move(found.traced);
  }

  std::size_t count(std::optional<gpu_span_failure> failure) const {
    return static_cast<std::size_t>(std::count_if(
        spans.begin(), spans.end(), [&](const auto& span) { return span.failure == failure; }));
  }
  std::size_t known() const { return count(std::nullopt); }

  // The passes' names in order, each with a dot for each label around it.
  std::string pass_outline() const {
    std::string text;
    for (const found_pass& pass : passes) {
      text.append(text.empty() ? "" : ", ").append(pass.depth, '.').append(info.names[pass.name]);
    }
    return text;
  }

  std::vector<captured_gpu_span> spans;
  std::vector<found_pass> passes;
  std::vector<std::pair<std::uint64_t, std::size_t>> traced;  // Each trace's frame and batches.
};

}  // namespace gputap::test
