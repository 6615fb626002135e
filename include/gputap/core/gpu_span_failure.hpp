// Why a span of GPU work has no times. Also C++17.
#pragma once

#include <stdint.h>

namespace gputap {
inline namespace v2 {

// Captures store these by number: append only.
enum class gpu_span_failure : uint8_t {
  not_collected,   // The recording or its timer ended first, or the ring had no room for its times.
  never_ran,       // Its commands were not submitted.
  out_of_queries,  // Too many others were waiting for their times.
  disjoint,        // The driver says that the GPU's clock was disturbed meanwhile.
  wrapped,         // It was read so late that a narrow timestamp may have come round again.
  implausible,     // Its timestamps ran backwards, or span more time than had passed.
  device_lost,
};

constexpr const char* to_string(gpu_span_failure failure) {
  switch (failure) {
    case gpu_span_failure::not_collected: return "not collected";
    case gpu_span_failure::never_ran: return "never ran";
    case gpu_span_failure::out_of_queries: return "out of queries";
    case gpu_span_failure::disjoint: return "disjoint";
    case gpu_span_failure::wrapped: return "wrapped";
    case gpu_span_failure::implausible: return "implausible";
    case gpu_span_failure::device_lost: return "device lost";
  }
  return "unknown";
}

}  // namespace v2
}  // namespace gputap
