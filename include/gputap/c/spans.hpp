// A C driver's own GPU spans.
#pragma once

#include <gputap/gputap.h>
#include <gputap/c/counters.hpp>
#include <gputap/record/scopes/measured_span.hpp>

#include <cstring>

namespace gputap::inline v2::detail {

static_assert(sizeof(gputap_span) == sizeof(span_token));

constexpr gpu_span_failure from_c(gputap_span_failure why) noexcept {
  return static_cast<unsigned>(why) <= GPUTAP_SPAN_DEVICE_LOST ? static_cast<gpu_span_failure>(why)
                                                               : gpu_span_failure::not_collected;
}

static_assert(from_c(GPUTAP_SPAN_NOT_COLLECTED) == gpu_span_failure::not_collected);
static_assert(from_c(GPUTAP_SPAN_NEVER_RAN) == gpu_span_failure::never_ran);
static_assert(from_c(GPUTAP_SPAN_OUT_OF_QUERIES) == gpu_span_failure::out_of_queries);
static_assert(from_c(GPUTAP_SPAN_DISJOINT) == gpu_span_failure::disjoint);
static_assert(from_c(GPUTAP_SPAN_WRAPPED) == gpu_span_failure::wrapped);
static_assert(from_c(GPUTAP_SPAN_IMPLAUSIBLE) == gpu_span_failure::implausible);
static_assert(from_c(GPUTAP_SPAN_DEVICE_LOST) == gpu_span_failure::device_lost);

// Leaves C's span standing for nothing.
inline gpu_span take_span(gputap_span* span) noexcept {
  gpu_span taken;
  if (span == nullptr) return taken;
  std::memcpy(&taken.detail_token(), span, sizeof *span);
  *span = {};
  return taken;
}

static_assert(GPUTAP_EXACT == static_cast<int>(quality::exact) &&
              GPUTAP_ESTIMATED == static_cast<int>(quality::estimated) &&
              GPUTAP_SATURATED == static_cast<int>(quality::saturated));

// C lets an enumeration hold any number, which C++ may not load as one. Such a value is unknown.
inline counter_value value_from_c(std::uint64_t value, const gputap_quality* given) noexcept {
  std::underlying_type_t<gputap_quality> number = GPUTAP_EXACT;
  if (given != nullptr) std::memcpy(&number, given, sizeof number);
  if (value == GPUTAP_UNKNOWN || number > GPUTAP_SATURATED) return {};
  return {.value = static_cast<double>(value), .quality = static_cast<quality>(number)};
}

// NOLINTBEGIN(misc-definitions-in-headers): one file of each module includes this.

extern "C" bool gputap_issue_span(gputap_span* span, const char* name, const char* queue) {
  if (span == nullptr) return false;
  gpu_span issued = gpu_span::issue(name, queue);
  std::memcpy(span, &issued.detail_token(), sizeof *span);
  return static_cast<bool>(issued);
}

extern "C" void gputap_finish_span(gputap_span* span, uint64_t begin_ns, uint64_t end_ns) {
  take_span(span).finish(begin_ns, end_ns);
}

extern "C" void gputap_finish_measured_span(gputap_span* span, uint64_t begin_ns, uint64_t end_ns,
                                            const gputap_counter_set* set, const uint64_t* values,
                                            const gputap_quality* qualities) {
  gpu_span taken = take_span(span);
  if (set == nullptr || values == nullptr) return taken.finish(begin_ns, end_ns);
  finish_measured_span(taken, {begin_ns, end_ns, 0, 0}, set->encoded, [&](auto add) {
    for (std::uint32_t i = 0; i < set->count; ++i) {
      add(i, value_from_c(values[i], qualities == nullptr ? nullptr : &qualities[i]));
    }
  });
}

extern "C" void gputap_fail_span(gputap_span* span, gputap_span_failure why) {
  take_span(span).fail(from_c(why));
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace gputap::inline v2::detail
