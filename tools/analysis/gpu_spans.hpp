// The GPU's time for each frame, in memory that grows with the frames and not with the spans.
#pragma once

#include <gputap/capture/contents.hpp>

#include <algorithm>
#include <map>

namespace gputap::inline v2::detail {

struct frame_gpu_time {
  // The union of its spans over all queues. Empty unless it is known.
  std::optional<std::uint64_t> ns{};
  // The same without whole-frame spans, which include idle time. Empty too if it has no others.
  std::optional<std::uint64_t> passes_ns{};
  bool is_unknown = false;  // With neither this nor `ns`, the frame had no GPU work that was timed.
  bool is_estimated = false;
  bool has_whole_frame_span = false;
};

// Give it every span and gap, then the losses, and then ask.
class frame_gpu_times {
 public:
  void add(const captured_gpu_span& span) {
    if (span.frame == 0) return;
    tally& mine = frames_[span.frame];
    mine.first_issued_ns = std::min(mine.first_issued_ns, span.issued_ns);
    mine.last_issued_ns = std::max(mine.last_issued_ns, span.issued_ns);
    if (span.failure) {
      mine.has_failure |= span.failure != gpu_span_failure::never_ran;
      return;
    }
    mine.is_estimated |= span.roughly_placed;
    (span.whole_frame ? mine.has_whole_frame_span : mine.has_passes) = true;
    cover(all_, &tally::all, mine, span);
    if (!span.whole_frame) cover(passes_, &tally::passes, mine, span);
  }

  void add(const captured_gap& gap) {
    gaps_.emplace_back(gap.begin_ns, gap.end_ns);
    events_in_gaps_ += gap.events;
  }

  void finish(std::span<const loss> losses) {
    bool lost_spans = false;
    std::uint64_t dropped = 0;
    for (const loss& one : losses) {
      const bool is_span = one.item == lost_item::gpu_span && one.count != 0;
      if (one.cause == loss_cause::ring_full) {
        dropped += one.count;
        lost_spans |= is_span;
      } else {
        lost_anywhere_ |= is_span;
      }
    }
    lost_anywhere_ |= lost_spans && dropped > events_in_gaps_;
    if (!lost_spans) gaps_.clear();
    // Each then holds the latest end of those that begin no later than it does.
    std::sort(gaps_.begin(), gaps_.end());
    for (std::size_t i = 1; i < gaps_.size(); ++i) {
      gaps_[i].second = std::max(gaps_[i].second, gaps_[i - 1].second);
    }
  }

  frame_gpu_time of(std::uint64_t frame) const {
    const auto found = frames_.find(frame);
    if (may_have_lost(frame) || (found != frames_.end() && found->second.has_failure)) {
      return {.is_unknown = true};
    }
    if (found == frames_.end()) return {};
    const tally& mine = found->second;
    frame_gpu_time time{.is_estimated = mine.is_estimated,
                        .has_whole_frame_span = mine.has_whole_frame_span};
    if (mine.has_passes || mine.has_whole_frame_span) time.ns = mine.all.total_ns;
    if (mine.has_passes) time.passes_ns = mine.passes.total_ns;
    return time;
  }

  // Calls `visit(frame, time)` for each frame of which a span was recorded, in order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& each : frames_) visit(each.first, of(each.first));
  }

 private:
  static constexpr std::size_t most_stretches = 65'536;

  struct coverage {
    std::uint64_t total_ns = 0;
    std::uint64_t forgotten_until_ns = 0;
  };

  struct tally {
    coverage all;
    coverage passes;
    std::uint64_t first_issued_ns = UINT64_MAX;
    std::uint64_t last_issued_ns = 0;
    bool has_passes = false;
    bool has_whole_frame_span = false;
    bool has_failure = false;
    bool is_estimated = false;
  };

  // The begin of each stretch that is covered, by its frame and its end.
  using stretches = std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t>;

  // Only the latest stretches are kept. A span that reaches behind those is cut off there.
  void cover(stretches& kept, coverage tally::* which, tally& mine, const captured_gpu_span& span) {
    coverage& covered = mine.*which;
    mine.is_estimated |= span.begin_ns < covered.forgotten_until_ns;
    std::uint64_t begin_ns = std::max(span.begin_ns, covered.forgotten_until_ns);
    std::uint64_t end_ns = span.end_ns;
    if (end_ns <= begin_ns) return;
    auto next = kept.lower_bound({span.frame, begin_ns});
    for (; next != kept.end() && next->first.first == span.frame && next->second <= end_ns;
         next = kept.erase(next)) {
      covered.total_ns -= next->first.second - next->second;
      begin_ns = std::min(begin_ns, next->second);
      end_ns = std::max(end_ns, next->first.second);
    }
    kept.emplace_hint(next, std::pair{span.frame, end_ns}, begin_ns);
    covered.total_ns += end_ns - begin_ns;
    if (kept.size() <= most_stretches) return;
    const auto [oldest_frame, oldest_end_ns] = kept.begin()->first;
    (frames_[oldest_frame].*which).forgotten_until_ns = oldest_end_ns;
    kept.erase(kept.begin());
  }

  // A lost span does not say whose it was. A thread may work a frame ahead of the others or behind,
  // so a frame's spans are issued between the first of the frame before and the last of the next.
  bool may_have_lost(std::uint64_t frame) const {
    if (lost_anywhere_ || gaps_.empty()) return lost_anywhere_;
    const auto mine = frames_.lower_bound(frame);
    const auto after = frames_.upper_bound(frame);
    std::uint64_t from_ns = mine == frames_.begin() ? 0 : std::prev(mine)->second.first_issued_ns;
    std::uint64_t to_ns = after == frames_.end() ? UINT64_MAX : after->second.last_issued_ns;
    if (mine != after) {
      from_ns = std::min(from_ns, mine->second.first_issued_ns);
      to_ns = std::max(to_ns, mine->second.last_issued_ns);
    }
    const auto later = std::upper_bound(gaps_.begin(), gaps_.end(), gap_times{to_ns, UINT64_MAX});
    return later != gaps_.begin() && std::prev(later)->second >= from_ns;
  }

  using gap_times = std::pair<std::uint64_t, std::uint64_t>;

  std::map<std::uint64_t, tally> frames_;
  stretches all_;
  stretches passes_;
  std::vector<gap_times> gaps_;
  std::uint64_t events_in_gaps_ = 0;
  bool lost_anywhere_ = false;
};

}  // namespace gputap::inline v2::detail
