// The words of a GPU span's two records. Its result repeats its issue, and so stands by itself.
#pragma once

#include <gputap/capture/event_word.hpp>
#include <gputap/record/scopes/abi.hpp>

#include <array>

namespace gputap::inline v2::detail {

namespace span_words {
enum : uint32_t {
  id,     // The issuing thread, above a count of its own.
  names,  // The queue's, above the span's.
  frame,
  issued_ticks,
  issue_count,
  begin_ns = issue_count,
  end_ns,
  outcome,  // The flags, above the failure.
  result_count,
};
}

inline std::array<uint64_t, span_words::result_count> words_of(const span_token& span,
                                                               const span_result& outcome) {
  return {span.id,
          word::from_halves(span.queue, span.name),
          span.frame,
          span.issued_ticks,
          outcome.begin_ns,
          outcome.end_ns,
          word::from_halves(outcome.flags, outcome.failure)};
}

}  // namespace gputap::inline v2::detail
