// The recorder's entries for GPU spans, and for the passes inside them.
#pragma once

#include <gputap/record/rings/entry_guards.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail::entry {

inline span_issue_body issue_of(const span_token& span) noexcept {
  return {span.id, span.name, span.queue, span.frame, span.issued_ticks};
}

inline span_result_body result_of(const span_token& span, const span_result& outcome) noexcept {
  return {issue_of(span), outcome.begin_ns, outcome.end_ns, outcome.failure, outcome.flags};
}

inline void issue_span(recorder_table* table, thread_slot* slot, const given_name* name,
                       const given_name* queue, std::uint64_t frame, span_token* out) noexcept {
  *out = {};
  with_name(table, slot, name, lost_item::gpu_span, [&](pooled_ring& ring, std::uint64_t key) {
    const std::uint64_t state = session_state::of(key);
    const std::optional<std::uint64_t> queue_key = self(table).key_for(state, ring, *queue);
    if (!queue_key) return;
    const span_token span{state,
                          word::from_halves(ring.thread(), ring.spans_issued++),
                          frame,
                          ring.ticks(),
                          ring.now_ns(),
                          word::site_of(key),
                          word::site_of(*queue_key)};
    if (ring.write_record(lost_item::gpu_span, span.issued_ticks, issue_of(span))) *out = span;
  });
}

inline void finish_span(recorder_table* table, thread_slot* slot, const span_token* span,
                        const span_result* outcome) noexcept {
  with_ring(self(table), *slot, std::nullopt, [&](std::uint64_t state, pooled_ring& ring) {
    if (state != span->state) return;
    ring.write_record_if_room(ring.ticks(), result_of(*span, *outcome));
  });
}

// If the values cannot be kept, the times still are.
inline void finish_measured_span(recorder_table* table, thread_slot* slot, const span_token* span,
                                 const span_result* outcome, const char* counters,
                                 std::size_t counters_size, const void* values,
                                 std::size_t values_size) noexcept {
  constexpr std::size_t head = word_count<span_result_body> + 1;
  const std::size_t length = head + values_size / sizeof(std::uint64_t);
  bool is_written = false;
  with_ring(
      self(table), *slot, lost_item::measurement, [&](std::uint64_t state, pooled_ring& ring) {
        if (state != span->state || length == head) return;
        const bool fits = length < word::length_limit && counters_size <= largest_chunk;
        if (const auto set = fits && counters != nullptr
                                 ? self(table).counter_set(state, {counters, counters_size})
                                 : std::nullopt) {
          std::vector<std::uint64_t> body(length);
          std::ranges::copy(words_of(result_of(*span, *outcome)), body.begin());
          body[head - 1] = *set;
          std::memcpy(&body[head], values, (length - head) * sizeof(std::uint64_t));
          is_written =
              ring.write_if_room(ring.ticks(), span_result_body::type, body, importance::inner);
        }
        if (!is_written) ring.count_dropped(lost_item::measurement);
      });
  if (!is_written) finish_span(table, slot, span, outcome);
}

// One that is lost is not counted, since the passes in it are.
constexpr bool is_label(std::uint32_t flags) noexcept { return (flags & span_flag::group) != 0; }

// Writes a wrapper's passes to a ring, a few dozen to a record.
class pass_writer {
 public:
  pass_writer(pooled_ring& ring, const passes_body& head) noexcept : ring_{ring} {
    std::ranges::copy(words_of(head), words_.begin());
  }

  void add(pass_words pass, std::span<const std::uint64_t> counts) noexcept {
    if (size_ + word_count<pass_words> + counts.size() > words_.size()) flush();
    std::uint64_t* const first = &words_[size_];
    size_ += word_count<pass_words>;
    for (std::size_t at = 0; at < counts.size(); ++at) {
      if ((pass.known >> at & 1) == 0 || counts[at] == 0) continue;
      pass.stored |= static_cast<std::uint16_t>(1U << at);
      words_[size_++] = counts[at];
    }
    std::ranges::copy(words_of(pass), first);
    passes_ += is_label(pass.flags) ? 0U : 1U;
  }

  void flush() noexcept {
    const std::span body{words_.data(), std::exchange(size_, word_count<passes_body>)};
    const std::uint64_t passes = std::exchange(passes_, 0);
    if (body.size() > word_count<passes_body> &&
        !ring_.write_if_room(ring_.ticks(), passes_body::type, body, importance::inner))
      ring_.count_dropped(lost_item::gpu_pass, passes);
  }

 private:
  pooled_ring& ring_;
  std::array<std::uint64_t, 256> words_{};
  std::size_t size_ = word_count<passes_body>;
  std::uint64_t passes_ = 0;
};

inline void add_passes(recorder_table* table, thread_slot* slot, const span_token* span,
                       const given_passes* given) noexcept {
  recorder& owner = self(table);
  const std::span passes{given->passes, given->count};
  std::uint64_t untimed = given->untimed;
  for (const given_pass& pass : passes) untimed += is_label(pass.flags) ? 0U : 1U;
  with_ring(owner, *slot, std::nullopt, [&](std::uint64_t state, pooled_ring& ring) {
    if (span == nullptr || state != span->state) return;
    const bool has_counts =
        std::ranges::any_of(passes, [](const given_pass& pass) { return pass.known != 0; });
    const std::optional<std::uint32_t> set =
        has_counts ? owner.counter_set(state, {given->counters, given->counters_size}) : 0;
    if (!set) return;
    pass_writer out{ring, {issue_of(*span), *set}};
    std::array<std::uint32_t, given_pass::deepest + 1> open{};  // Sites, by depth plus 1.
    for (const given_pass& pass : passes) {
      const auto key = owner.key_for(state, ring, {nullptr, pass.name, pass.name_size, {}});
      if (!key || pass.depth >= given_pass::deepest) break;
      open[pass.depth + 1] = word::site_of(*key);
      if (!pass.is_timed) continue;
      out.add({word::site_of(*key), open[pass.depth], pass.begin_ns, pass.end_ns,
               static_cast<std::uint16_t>(pass.flags), static_cast<std::uint16_t>(pass.depth),
               static_cast<std::uint16_t>(pass.known)},
              pass.counts);
      untimed -= is_label(pass.flags) ? 0U : 1U;
    }
    out.flush();
  });
  if (owner.state() != session_state::idle) owner.count_left_out(untimed, given->ignored_labels);
}

}  // namespace gputap::inline v2::detail::entry
#pragma GCC visibility pop
