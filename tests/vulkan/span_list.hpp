// A capture with its GPU spans.
#pragma once

#include "record/played.hpp"

namespace gputap::test {

struct span_list : played {
  explicit span_list(const std::string& path) : played{path} {
    struct : capture_visitor {
      void gpu_span(const captured_gpu_span& span) { spans.push_back(span); }
      void one_shot(std::uint32_t /*set*/, const one_shot_trace& trace) {
        traced.emplace_back(trace.frame, trace.batches.size());
      }
      std::vector<captured_gpu_span> spans;
      std::vector<std::pair<std::uint64_t, std::size_t>> traced;
    } found;
    REQUIRE(static_cast<bool>(capture::open(path)->visit(found)));
    spans = std::move(found.spans);
    traced = std::move(found.traced);
  }

  std::size_t count(std::optional<gpu_span_failure> failure) const {
    return static_cast<std::size_t>(std::count_if(
        spans.begin(), spans.end(), [&](const auto& span) { return span.failure == failure; }));
  }
  std::size_t known() const { return count(std::nullopt); }

  std::vector<captured_gpu_span> spans;
  std::vector<std::pair<std::uint64_t, std::size_t>> traced;  // Each trace's frame and batches.
};

}  // namespace gputap::test
