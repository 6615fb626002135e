// GPU work that you time yourself, as a driver can. For GL and Vulkan, see graphics/. Also C++17.
//
//   auto span = gputap::gpu_span::issue("blit", "copy");   // Where the work is submitted.
//   span.finish(begin_ns, end_ns);                         // Frames later, on any thread.
#pragma once

#include <gputap/core/gpu_span_failure.hpp>
#include <gputap/scope.hpp>

namespace gputap {
inline namespace v2 {

// A plain value. Finish or fail it once; one that gets neither is reported as not collected. It
// costs what a scope with a run-time name does, and nothing while no profiler runs.
class gpu_span {
 public:
  gpu_span() = default;

  // Both names are copied. Each is a C string, std::string or std::string_view.
  template <class Name, class Queue>
  GPUTAP_DETAIL_LOCAL static gpu_span issue(const Name& name, const Queue& queue,
                                            frame_id frame = current_frame()) noexcept {
    gpu_span span;
    if (detail::recorder_table* const recorder = detail::active_recorder()) {
      const detail::given_name names[]{detail::dynamic_name(name), detail::dynamic_name(queue)};
      recorder->issue_span(recorder, &detail::this_thread, &names[0], &names[1], frame.number,
                           &span.token_);
    }
    return span;
  }

  // Whether it is being recorded, and so is worth timing.
  explicit operator bool() const noexcept { return token_.state != detail::session_state::idle; }

  // Nanoseconds of CLOCK_MONOTONIC, or of the profiler's virtual clock.
  GPUTAP_DETAIL_LOCAL void finish(uint64_t begin_ns, uint64_t end_ns) noexcept {
    detail_finish_with({begin_ns, end_ns, 0, 0});
  }

  GPUTAP_DETAIL_LOCAL void fail(gpu_span_failure why) noexcept {
    detail_finish_with({0, 0, static_cast<uint32_t>(why) + 1, 0});
  }

  // gputap's own, from here on.
  detail::span_token& detail_token() noexcept { return token_; }

  GPUTAP_DETAIL_LOCAL void detail_finish_with(const detail::span_result& outcome) noexcept {
    detail::recorder_table* const recorder = *this ? detail::active_recorder() : nullptr;
    if (recorder != nullptr) {
      recorder->finish_span(recorder, &detail::this_thread, &token_, &outcome);
    }
    token_.state = detail::session_state::idle;
  }

 private:
  detail::span_token token_{};
};

}  // namespace v2
}  // namespace gputap
