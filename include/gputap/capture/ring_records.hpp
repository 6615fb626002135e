// The bodies of the long records that threads write into their rings. Each struct is the words
// that follow the record's first, so it serves the recorder, the reader and the tests' builder
// alike. A later version may append words; an earlier one's missing words read as 0.
#pragma once

#include <gputap/capture/event_word.hpp>
#include <gputap/core/frame_stream_kind.hpp>
#include <gputap/core/window.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

namespace gputap::inline v2::detail {

// Words in a buffer of bytes, where they need not be aligned.
class word_view {
 public:
  word_view() = default;
  explicit word_view(std::string_view bytes) noexcept
      : bytes_{bytes.data()}, size_{bytes.size() / sizeof(std::uint64_t)} {}

  std::size_t size() const noexcept { return size_; }
  std::string_view bytes() const noexcept { return {bytes_, size_ * sizeof(std::uint64_t)}; }

  std::uint64_t operator[](std::size_t index) const noexcept {
    std::uint64_t value = 0;
    std::memcpy(&value, bytes_ + index * sizeof value, sizeof value);
    return value;
  }

  word_view part(std::size_t first, std::size_t count) const noexcept {
    return word_view{{bytes_ + first * sizeof(std::uint64_t), count * sizeof(std::uint64_t)}};
  }
  word_view from(std::size_t first) const noexcept { return part(first, size_ - first); }

  // The struct that the first words hold.
  template <class Body>
  Body as() const noexcept {
    std::array<std::uint64_t, sizeof(Body) / sizeof(std::uint64_t)> words{};
    for (std::size_t i = 0; i < std::min(words.size(), size_); ++i) words[i] = (*this)[i];
    return std::bit_cast<Body>(words);
  }

 private:
  const char* bytes_ = nullptr;
  std::size_t size_ = 0;
};

template <class Body>
inline constexpr std::uint32_t word_count = sizeof(Body) / sizeof(std::uint64_t);

template <class Body>
auto words_of(const Body& body) noexcept {
  return std::bit_cast<std::array<std::uint64_t, word_count<Body>>>(body);
}

// A time that may be unknown is stored as nanoseconds plus 1, so that 0 is unknown.
constexpr std::uint64_t stored_time(std::optional<std::uint64_t> ns) noexcept {
  return ns ? *ns + 1 : 0;
}
constexpr std::optional<std::uint64_t> time_in(std::uint64_t stored) noexcept {
  return stored == 0 ? std::nullopt : std::optional{stored - 1};
}

// A frame's boundary. It also begins the frame's scope, which ends as any other does.
struct frame_body {
  static constexpr word::record_type type = word::record_type::frame;

  std::uint64_t number = 0;
  // The thread's totals so far, each a `stored_time`.
  std::uint64_t running = 0;
  std::uint64_t run_queue = 0;
  std::uint32_t stream_site = 0;  // 0 for the thread's own sequence, which has no name.
  std::uint32_t stream_kind = 0;  // A `frame_stream_kind`.
};

// The thread's totals just before its frame's scope ends, stored as in `frame_body`.
struct frame_end_body {
  static constexpr word::record_type type = word::record_type::frame_end;

  std::uint64_t running = 0;
  std::uint64_t run_queue = 0;
};

// The thread ran `run_speed_probe` from then until the record's time.
struct speed_probe_body {
  static constexpr word::record_type type = word::record_type::speed_probe;

  std::uint64_t begin_ticks = 0;
};

struct plot_body {
  static constexpr word::record_type type = word::record_type::plot;

  std::uint64_t site = 0;
  double value = 0;
};

// The ring was full from `since_ticks` until this record.
struct gap_body {
  static constexpr word::record_type type = word::record_type::gap;

  std::uint64_t since_ticks = 0;
  std::uint64_t events = 0;
  std::uint64_t ends = 0;  // Each closes an open scope as lost.
};

struct span_issue_body {
  static constexpr word::record_type type = word::record_type::gpu_issue;

  std::uint64_t id = 0;  // The issuing thread in the high half, and a count of its own in the low.
  std::uint32_t site = 0;
  std::uint32_t queue_site = 0;
  std::uint64_t frame = 0;
  std::uint64_t issued_ticks = 0;
};

// It repeats the issue, and so stands by itself in a capture that starts between the two. If the
// span was measured, a word with the counter set follows, and one `value_words` for each counter.
struct span_result_body {
  static constexpr word::record_type type = word::record_type::gpu_result;

  span_issue_body issue{};
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  std::uint32_t failure = 0;  // 0 if the times hold, or else 1 more than a `gpu_span_failure`.
  std::uint32_t flags = 0;    // Of `span_flag`.
};

// The head of some of a wrapper's passes. A `pass_words` for each follows.
struct passes_body {
  static constexpr word::record_type type = word::record_type::gpu_passes;

  span_issue_body wrapper{};
  std::uint64_t set = 0;  // Of the counts, if there are any.
};

// One pass. A word follows for each bit of `stored`; a count that is only `known` is 0.
struct pass_words {
  std::uint32_t site = 0;
  std::uint32_t parent_site = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  std::uint16_t flags = 0;  // Of `span_flag`.
  std::uint16_t depth = 0;
  std::uint16_t known = 0;  // These two have a bit for each position in the set.
  std::uint16_t stored = 0;
};

// The head of a measurement. One `value_words` for each of its counters follows.
struct measurement_body {
  static constexpr word::record_type type = word::record_type::measurement;

  std::uint32_t set = 0;
  std::uint32_t scope_offset = 0;
};

// One counter of a measurement record.
struct value_words {
  enum : std::uint8_t { has_value = 1, has_begin = 2, has_peak = 4 };

  std::uint32_t counter = 0;
  gputap::quality quality = gputap::quality::unknown;
  std::uint8_t present = 0;
  std::uint16_t reserved = 0;
  double value = 0;
  double resolution = 0;
  double begin = 0;
  double peak = 0;

  static value_words encode(std::uint32_t position, const counter_value& from) {
    const int flags =
        (from.value ? has_value : 0) | (from.begin ? has_begin : 0) | (from.peak ? has_peak : 0);
    return {position,
            from.quality,
            static_cast<std::uint8_t>(flags),
            0,
            from.value.value_or(0),
            from.resolution,
            from.begin.value_or(0),
            from.peak.value_or(0)};
  }

  counter_value decode() const {
    counter_value out{.why_unknown = "it was unknown when it was recorded"};
    if ((present & has_value) != 0 && quality < quality::unknown) {
      out = {.value = value, .quality = quality, .resolution = resolution};
    }
    if ((present & has_begin) != 0) out.begin = begin;
    if ((present & has_peak) != 0) out.peak = peak;
    return out;
  }
};
static_assert(sizeof(value_words) == 5 * sizeof(std::uint64_t));

}  // namespace gputap::inline v2::detail
