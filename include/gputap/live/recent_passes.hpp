// What the GPU took for each recent frame, and for each of its passes. Their times come some frames
// late, so a frame has none until all are in.
#pragma once

#include <gputap/analysis/frame_gpu_times.hpp>
#include <gputap/analysis/frame_table.hpp>
#include <gputap/analysis/pass_frames.hpp>
#include <gputap/live/frame_sums.hpp>

namespace gputap::inline v2::detail {

struct live_pass_sum : frame_sum {
  bool is_wrapper = false;
  std::uint64_t begin_ns = 0;  // Of the longest.
  std::uint64_t end_ns = 0;
};

class recent_passes {
 public:
  recent_passes(const capture_info& info, const recent_frames& frames)
      : info_{info}, frames_{frames} {}

  void add(const captured_gpu_span& span) { place({{span}, false}); }
  void add(const captured_gpu_pass& pass) { place({pass, true}); }
  void lose(std::uint64_t frame) { sums_.lose(frame); }

  // Spans were dropped, and nothing says whose they were.
  void lose_unsettled() {
    const frame_stream& stream = frames_.main();
    for (std::size_t at = stream.size(); at != 0 && stream.number(at - 1) > settled_until_; --at)
      lose(stream.number(at - 1));
  }

  // After each step, call this for each span that has no result yet, and then `update`. Returns
  // whether the span is still of interest.
  bool await(const captured_gpu_span& span) {
    const std::uint64_t frame = frames_.index().in_main_stream(span).frame;
    latest_issued_ = std::max(latest_issued_, frames_.main().numbered(frame) ? frame : 0);
    if (awaited_.empty() || awaited_.back() != frame) awaited_.push_back(frame);
    return !frames_.main().empty() && span.issued_ns >= frames_.main().begin_ns(0);
  }

  void update(bool is_due, bool is_final) {
    for (const arrival& one : std::exchange(early_, {})) place(one);
    std::ranges::sort(awaited_);
    times_.forget_before(frames_.oldest_number());
    sums_.update(frames_, is_due, [&](std::uint64_t number) {
      if (!frames_.has_time(number) || std::ranges::binary_search(awaited_, number)) return false;
      // A thread that works behind the others may issue more, until it goes on to a later frame.
      if (!is_final && number >= latest_issued_ && !is_old(number)) return false;
      settled_until_ = std::max(settled_until_, number);
      return true;
    });
    awaited_.clear();
  }

  std::optional<gpu_union> time_of(std::uint64_t frame) const {
    return sums_.find(frame) == nullptr ? std::nullopt : times_.unions_so_far(frame).all;
  }

  // Whether no more times are expected for the frame.
  bool is_settled(std::uint64_t frame) const noexcept {
    return frame <= settled_until_ || (latest_issued_ < frame && is_old(frame));
  }

  const frame_sums<live_pass_sum>& sums() const noexcept { return sums_; }
  const std::string& name_of(std::uint32_t id) const { return info_.names[keys_[id].second]; }

  void list(std::vector<live_scope>& out) const {
    sums_.list(out, [&](std::uint32_t id, live_scope& pass) {
      pass.name = name_of(id);
      pass.queue = info_.names[keys_[id].first];
    });
  }

 private:
  static constexpr std::size_t most_early = 65'536;

  using queue_and_name = std::pair<std::uint32_t, std::uint32_t>;

  struct arrival {
    captured_gpu_pass pass;  // Its values are gone.
    bool is_found;           // By `gputap record`, inside a span.
  };

  bool is_old(std::uint64_t number) const noexcept {
    return frames_.main().numbered(number).value_or(0) + most_in_flight < frames_.end();
  }

  void place(const arrival& one) {
    const frame_stream& stream = frames_.main();
    if (stream.empty() || one.pass.frame == 0) return;
    captured_gpu_span span = frames_.index().in_main_stream(one.pass);
    if (one.is_found) span.frame = main_frame_of(frames_.index(), one.pass);
    if (!stream.numbered(span.frame)) {
      // Which main frame another stream's span counts for is known only once that has ended.
      const std::size_t recent = stream.size() - std::min(stream.size(), most_in_flight);
      if (span.issued_ns >= stream.begin_ns(recent) && early_.size() < most_early)
        early_.push_back(one);
      return;
    }
    latest_issued_ = std::max(latest_issued_, span.frame);
    if (!one.is_found) times_.add(span);
    count(span, one.is_found ? one.pass.depth + 1 : 0);
  }

  void count(const captured_gpu_span& span, std::uint32_t depth) {
    const auto [id, is_new] =
        ids_.try_emplace({span.queue, span.name}, static_cast<std::uint32_t>(keys_.size()));
    if (is_new) keys_.push_back(id->first);
    live_pass_sum* const sum = sums_.sum_in(sums_.open(span.frame), id->second);
    if (sum == nullptr || span.failure == gpu_span_failure::never_ran) return;
    if (sum->calls++ == 0) sum->depth = static_cast<std::uint16_t>(depth);
    sum->is_unknown |= span.failure.has_value();
    sum->is_upper_bound |= span.may_hold_idle;
    sum->is_wrapper |= span.is_wrapper;
    sum->ns += span.end_ns - span.begin_ns;
    if (span.end_ns - span.begin_ns < sum->end_ns - sum->begin_ns) return;
    sum->begin_ns = span.begin_ns;
    sum->end_ns = span.end_ns;
  }

  const capture_info& info_;
  const recent_frames& frames_;
  frame_gpu_times times_;
  frame_sums<live_pass_sum> sums_;
  std::map<queue_and_name, std::uint32_t> ids_;
  std::vector<queue_and_name> keys_;  // By id.
  std::vector<arrival> early_;
  std::vector<std::uint64_t> awaited_;  // These three are numbers of main frames.
  std::uint64_t latest_issued_ = 0;
  std::uint64_t settled_until_ = 0;
};

}  // namespace gputap::inline v2::detail
