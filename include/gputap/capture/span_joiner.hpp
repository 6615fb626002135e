// Tells a visitor of each GPU span once: when its result is read, or at the end if it has none.
#pragma once

#include <gputap/capture/span_words.hpp>
#include <gputap/capture/timebase.hpp>

#include <map>
#include <unordered_set>

namespace gputap::inline v2::detail {

// The two records may be in different streams, so either may be read first.
template <class Visitor>
class span_joiner {
 public:
  span_joiner(const capture_info& info, const timebase& clock, Visitor& visitor) noexcept
      : info_{info}, clock_{clock}, visitor_{visitor} {}

  // Both are false when the record makes no sense.
  bool issued(std::span<const std::uint64_t> body) {
    const std::optional<captured_gpu_span> span = describe(body);
    if (!span) return false;
    const std::uint64_t id = body[span_words::id];
    if (finished_early_.erase(id) == 0) waiting_.emplace(id, *span);
    return true;
  }

  bool finished(std::span<const std::uint64_t> body) {
    std::optional<captured_gpu_span> span = describe(body);
    if (!span || body.size() < span_words::result_count) return false;
    const std::uint64_t id = body[span_words::id];
    if (waiting_.erase(id) == 0) finished_early_.insert(id);
    const std::uint32_t failure = word::low_half(body[span_words::outcome]);
    const std::uint32_t flags = word::high_half(body[span_words::outcome]);
    span->whole_frame = (flags & span_result::whole_frame) != 0;
    span->in_software = (flags & span_result::in_software) != 0;
    if (failure != 0) {
      span->failure = static_cast<gpu_span_failure>(failure - 1);
    } else if (body[span_words::begin_ns] > body[span_words::end_ns] ||
               body[span_words::end_ns] > latest_ns) {
      span->failure = gpu_span_failure::implausible;
    } else {
      span->failure.reset();
      span->begin_ns = body[span_words::begin_ns];
      span->end_ns = body[span_words::end_ns];
      span->roughly_placed = (flags & span_result::roughly_placed) != 0;
    }
    visitor_.gpu_span(std::as_const(*span));
    return true;
  }

  void finish() {
    for (const auto& [id, span] : waiting_) visitor_.gpu_span(span);
  }

 private:
  static constexpr std::uint64_t latest_ns = std::uint64_t{1} << 62;

  std::optional<captured_gpu_span> describe(std::span<const std::uint64_t> body) const {
    if (body.size() < span_words::issue_count) return std::nullopt;
    const std::uint64_t ticks = body[span_words::issued_ticks];
    const captured_gpu_span span{.thread = word::high_half(body[span_words::id]),
                                 .name = word::low_half(body[span_words::names]),
                                 .queue = word::high_half(body[span_words::names]),
                                 .frame = body[span_words::frame],
                                 .issued_ns = clock_.around(ticks).to_ns(ticks),
                                 .failure = gpu_span_failure::not_collected};
    const bool is_defined = span.thread < info_.threads.size() && span.name != 0 &&
                            std::max(span.name, span.queue) < info_.names.size();
    return is_defined ? std::optional{span} : std::nullopt;
  }

  const capture_info& info_;
  const timebase& clock_;
  Visitor& visitor_;
  std::map<std::uint64_t, captured_gpu_span> waiting_;
  std::unordered_set<std::uint64_t> finished_early_;
};

}  // namespace gputap::inline v2::detail
