// The GPU's time for each frame, in memory that grows with the frames and not with the spans.
#pragma once

#include <gputap/analysis/covered_time.hpp>
#include <gputap/analysis/packed_table.hpp>
#include <gputap/capture/contents.hpp>

#include <map>

namespace gputap::inline v2::detail {

// From the first of some spans to the last.
struct span_extent {
  std::uint64_t issued_ns = UINT64_MAX;
  std::uint64_t begin_ns = UINT64_MAX;
  std::uint64_t done_ns = 0;

  bool empty() const noexcept { return begin_ns > done_ns; }
  void widen(std::uint64_t issued, std::uint64_t begin, std::uint64_t end) noexcept {
    issued_ns = std::min(issued_ns, issued);
    begin_ns = std::min(begin_ns, begin);
    done_ns = std::max(done_ns, end);
  }
};

struct frame_gpu_time {
  // The union of its spans over all queues. Empty unless it is known.
  std::optional<std::uint64_t> ns{};
  // The same without the spans that may hold idle time. Empty too if it has no others.
  std::optional<std::uint64_t> passes_ns{};
  bool is_unknown = false;  // With neither this nor `ns`, the frame had no GPU work that was timed.
  bool is_estimated = false;
  span_extent passes{};
  span_extent with_idle{};  // Of the spans that may hold idle time.
  std::uint64_t last_issued_ns = 0;
};

// Some spans' union. If the GPU may have been idle during part of it, it is only an upper bound.
struct gpu_union {
  std::uint64_t ns = 0;
  bool is_upper_bound = false;
};

// A frame's GPU time as it is shown and compared. Each part is empty unless it is known.
struct frame_gpu_unions {
  std::optional<gpu_union> all{};
  std::optional<gpu_union>
      in_passes{};  // Without the whole-frame spans. Empty if it has no others.
  bool has_whole_frame = false;
};

// Give it every span and gap, then the losses, and then ask. A frame takes about 13 bytes.
class frame_gpu_times {
 public:
  void add(const captured_gpu_span& span) {
    if (span.frame == 0) return;
    open_frame& mine = open(span.frame);
    tally& sums = mine.sums;
    sums.first_issued_ns = std::min(sums.first_issued_ns, span.issued_ns);
    sums.last_issued_ns = std::max(sums.last_issued_ns, span.issued_ns);
    if (span.failure) {
      sums.has_failure |= span.failure != gpu_span_failure::never_ran;
      return;
    }
    (span.may_hold_idle ? sums.with_idle : sums.passes)
        .widen(span.issued_ns, span.begin_ns, span.end_ns);
    open_stretches_ -= mine.stretches();
    bool is_whole = mine.all.add(span.begin_ns, span.end_ns);
    if (!span.may_hold_idle) is_whole &= mine.passes.add(span.begin_ns, span.end_ns);
    if (!span.whole_frame) is_whole &= mine.parts.add(span.begin_ns, span.end_ns);
    sums.kinds |= span.whole_frame     ? has_whole
                  : span.may_hold_idle ? has_parts | has_idle_parts
                                       : has_parts;
    sums.is_estimated |= span.roughly_placed || !is_whole;
    open_stretches_ += mine.stretches();
    while (open_stretches_ > 2 * most_stretches && open_.size() > 1) close_oldest();
  }

  void add(const captured_gap& gap) {
    gaps_.emplace_back(gap.begin_ns, gap.end_ns);
    events_in_gaps_ += gap.events;
  }

  void finish(std::span<const loss> losses) {
    while (!open_.empty()) close_oldest();
    bool lost_spans = false;
    std::uint64_t dropped = 0;
    for (const loss& one : losses) {
      if (one.item == lost_item::gpu_pass) continue;  // Dropping those leaves no gap.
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

  bool empty() const noexcept { return pages_.empty(); }

  frame_gpu_time of(std::uint64_t frame) const {
    const tally sums = load(frame);
    if (sums.has_failure || may_have_lost(frame, sums)) return {.is_unknown = true};
    frame_gpu_time time{
        .is_estimated = sums.is_estimated, .passes = sums.passes, .with_idle = sums.with_idle};
    if (!sums.passes.empty() || !sums.with_idle.empty()) time.ns = sums.all_ns;
    time.last_issued_ns = sums.last_issued_ns;
    if (!sums.passes.empty()) time.passes_ns = sums.passes_ns;
    return time;
  }

  frame_gpu_unions unions_of(std::uint64_t frame) const {
    const tally sums = load(frame);
    return may_have_lost(frame, sums) ? frame_gpu_unions{} : unions_in(sums);
  }

  // These two are for a reader that never comes to `finish`, and looks out for losses itself.
  frame_gpu_unions unions_so_far(std::uint64_t frame) const {
    const auto found = open_.find(frame);
    return unions_in(found == open_.end() ? load(frame) : found->second.totals());
  }
  void forget_before(std::uint64_t frame) {
    for (; !open_.empty() && open_.begin()->first < frame; open_.erase(open_.begin()))
      open_stretches_ -= open_.begin()->second.stretches();
    const auto page = pages_.find(frame / table::page_rows - 1);
    if (page != pages_.end()) rows_.clear_page(page->second);
  }

  // Calls `visit(frame, time)` for each frame of which a span was recorded, in order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [page, first_row] : pages_) {
      for (std::size_t i = 0; i < table::page_rows; ++i) {
        const std::uint64_t frame = page * table::page_rows + i;
        if (rows_.has(first_row + i)) visit(frame, of(frame));
      }
    }
  }

 private:
  // Only the latest frames remember which stretches their spans cover. A span of an earlier frame
  // is cut off where it reaches among those, and makes its time an estimate.
  static constexpr std::size_t most_open = 4096;
  static constexpr std::size_t most_stretches = 65'536;

  struct tally {
    std::uint64_t first_issued_ns = UINT64_MAX;
    std::uint64_t last_issued_ns = 0;
    span_extent passes{};
    span_extent with_idle{};
    std::uint64_t passes_ns = 0;
    std::uint64_t all_ns = 0;
    std::uint64_t parts_ns = 0;  // A part is any span but a whole-frame one.
    unsigned kinds = 0;          // Of `has_whole`, `has_parts` and `has_idle_parts`.
    bool has_failure = false;
    bool is_estimated = false;
  };

  struct open_frame {
    tally sums;
    covered_time<most_stretches> all;
    covered_time<most_stretches> passes;
    covered_time<most_stretches> parts;

    std::size_t stretches() const noexcept {
      return all.stretches() + std::max(passes.stretches(), parts.stretches());
    }
    tally totals() const noexcept {
      tally whole = sums;
      whole.all_ns = all.total_ns();
      whole.passes_ns = passes.total_ns();
      whole.parts_ns = parts.total_ns();
      return whole;
    }
  };

  // Each column is a difference that is small, and mostly 0.
  using table = packed_table<12>;
  static constexpr unsigned failed = 1, estimated = 2, has_passes = 4, has_idle = 8;
  static constexpr unsigned has_whole = 16, has_parts = 32, has_idle_parts = 64;

  static frame_gpu_unions unions_in(const tally& sums) {
    if (sums.kinds == 0 || sums.has_failure) return {};
    // A span holds no idle time where exact ones cover it.
    const bool is_bound = sums.all_ns != sums.passes_ns;
    frame_gpu_unions unions{gpu_union{sums.all_ns, is_bound}, {}, (sums.kinds & has_whole) != 0};
    if ((sums.kinds & has_parts) != 0) {
      unions.in_passes = gpu_union{sums.parts_ns, is_bound && (sums.kinds & has_idle_parts) != 0};
    }
    return unions;
  }

  static table::row pack(const tally& sums) noexcept {
    const std::uint64_t first_ns = sums.first_issued_ns;
    table::row row{(sums.has_failure ? failed : 0U) | (sums.is_estimated ? estimated : 0U) |
                       (sums.passes.empty() ? 0U : has_passes) |
                       (sums.with_idle.empty() ? 0U : has_idle) | sums.kinds,
                   first_ns, sums.last_issued_ns - first_ns};
    const auto put = [&](const span_extent& extent, std::size_t column) {
      if (extent.empty()) return;
      row[column] = extent.issued_ns - first_ns;
      row[column + 1] = extent.begin_ns - first_ns;
      row[column + 2] = extent.done_ns - extent.begin_ns;
    };
    put(sums.passes, 3);
    put(sums.with_idle, 6);
    row[9] = row[5] - sums.passes_ns;
    row[10] = sums.all_ns - std::max(sums.passes_ns, row[8]);
    row[11] = (sums.kinds & has_whole) != 0 ? sums.parts_ns : sums.all_ns - sums.parts_ns;
    return row;
  }

  static tally unpack(const table::row& row) noexcept {
    const std::uint64_t first_ns = row[1];
    const auto extent = [&](unsigned flag, std::size_t column) {
      if ((row[0] & flag) == 0) return span_extent{};
      const std::uint64_t begin_ns = first_ns + row[column + 1];
      return span_extent{first_ns + row[column], begin_ns, begin_ns + row[column + 2]};
    };
    const std::uint64_t passes_ns = row[5] - row[9];
    const std::uint64_t all_ns = row[10] + std::max(passes_ns, row[8]);
    return {first_ns,
            first_ns + row[2],
            extent(has_passes, 3),
            extent(has_idle, 6),
            passes_ns,
            all_ns,
            (row[0] & has_whole) != 0 ? row[11] : all_ns - row[11],
            static_cast<unsigned>(row[0] & (has_whole | has_parts | has_idle_parts)),
            (row[0] & failed) != 0,
            (row[0] & estimated) != 0};
  }

  // Numbers may start anywhere and have holes, so only the pages that are in use have rows.
  std::optional<std::size_t> row_of(std::uint64_t frame) const {
    const std::uint64_t page = frame / table::page_rows;
    if (page != latest_page_.first) {
      const auto found = pages_.find(page);
      if (found == pages_.end()) return std::nullopt;
      latest_page_ = *found;
    }
    const std::size_t row = latest_page_.second + frame % table::page_rows;
    return rows_.has(row) ? std::optional{row} : std::nullopt;
  }

  tally load(std::uint64_t frame) const {
    const std::optional<std::size_t> row = row_of(frame);
    return row ? unpack(rows_.get(*row)) : tally{};
  }

  open_frame& open(std::uint64_t frame) {
    const bool is_newest = open_.empty() || frame > open_.rbegin()->first;
    if (const auto found = is_newest ? open_.end() : open_.find(frame); found != open_.end()) {
      return found->second;
    }
    const bool is_new = frame > highest_closed_;
    // The oldest frame's memory serves the next, so a long capture allocates nothing here.
    open_frames::node_type spare =
        open_.size() == most_open ? close_oldest() : open_frames::node_type{};
    if (spare) spare.key() = frame;
    open_frame& mine = (spare ? open_.insert(open_.end(), std::move(spare))
                              : open_.try_emplace(open_.end(), frame))
                           ->second;
    const tally& sums = mine.sums = is_new ? tally{} : load(frame);
    const std::uint64_t done_ns = std::max(sums.passes.done_ns, sums.with_idle.done_ns);
    mine.all.restart(sums.all_ns, done_ns);
    mine.parts.restart(sums.parts_ns, done_ns);
    mine.passes.restart(sums.passes_ns, sums.passes.done_ns);
    return mine;
  }

  using open_frames = std::map<std::uint64_t, open_frame>;

  open_frames::node_type close_oldest() {
    const auto oldest = open_.begin();
    const std::uint64_t frame = oldest->first;
    const open_frame& mine = oldest->second;
    open_stretches_ -= mine.stretches();
    highest_closed_ = std::max(highest_closed_, frame);
    const std::uint64_t page = frame / table::page_rows;
    if (page != latest_page_.first) {
      latest_page_ = *pages_.try_emplace(page, pages_.size() * table::page_rows).first;
    }
    rows_.set(latest_page_.second + frame % table::page_rows, pack(mine.totals()));
    return open_.extract(oldest);
  }

  // The nearest frame on that side of which a span was recorded.
  std::optional<tally> neighbor(std::uint64_t frame, bool is_later) const {
    const std::uint64_t step = is_later ? 1 : UINT64_MAX;
    for (frame += step; frame != 0; frame += step) {
      if (row_of(frame)) return load(frame);
      const std::uint64_t page = frame / table::page_rows;
      const auto nearest = pages_.lower_bound(page);
      if (nearest != pages_.end() && nearest->first == page) continue;
      if (nearest == (is_later ? pages_.end() : pages_.begin())) break;
      frame = is_later ? nearest->first * table::page_rows - 1
                       : (std::prev(nearest)->first + 1) * table::page_rows;
    }
    return std::nullopt;
  }

  // A lost span does not say whose it was. A thread may work a frame ahead of the others or behind,
  // so a frame's spans are issued between the first of the frame before and the last of the next.
  bool may_have_lost(std::uint64_t frame, const tally& mine) const {
    if (lost_anywhere_ || gaps_.empty()) return lost_anywhere_;
    const std::optional<tally> before = frame == 0 ? std::nullopt : neighbor(frame, false);
    const std::optional<tally> after = neighbor(frame, true);
    const std::uint64_t from_ns =
        std::min(before ? before->first_issued_ns : 0, mine.first_issued_ns);
    const std::uint64_t to_ns =
        std::max(after ? after->last_issued_ns : UINT64_MAX, mine.last_issued_ns);
    const auto later = std::upper_bound(gaps_.begin(), gaps_.end(), gap_times{to_ns, UINT64_MAX});
    return later != gaps_.begin() && std::prev(later)->second >= from_ns;
  }

  using gap_times = std::pair<std::uint64_t, std::uint64_t>;

  open_frames open_;
  std::size_t open_stretches_ = 0;
  std::uint64_t highest_closed_ = 0;

  table rows_;
  std::map<std::uint64_t, std::size_t> pages_;  // The first row of each page of frame numbers.
  mutable std::pair<std::uint64_t, std::size_t> latest_page_{UINT64_MAX, 0};

  std::vector<gap_times> gaps_;
  std::uint64_t events_in_gaps_ = 0;
  bool lost_anywhere_ = false;
};

}  // namespace gputap::inline v2::detail
