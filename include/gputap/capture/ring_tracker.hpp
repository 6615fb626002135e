// Follows one ring's words just enough to find its frames, and to resume it from the middle.
#pragma once

#include <gputap/capture/ring_records.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace gputap::inline v2::detail {

// A frame's begin, or with `end_ticks` the end of its scope.
struct frame_tick {
  std::uint64_t number = 0;
  std::uint64_t ticks = 0;
  std::uint64_t stream = 0;  // Its kind and site. It is 0 for the sequences of all threads.
  std::uint64_t thread = 0;
  std::uint64_t end_ticks = 0;
};

class ring_tracker {
 public:
  // A record may straddle two calls. Frames that begin or end are added to `frames`.
  void follow(std::span<const std::uint64_t> words, std::vector<frame_tick>& frames) {
    for (std::size_t at = 0; at < words.size(); ++at) {
      if (body_left_ == 0) at += pass_leaves(words.subspan(at));
      if (at == words.size()) break;
      const std::uint64_t next = words[at];
      const std::uint32_t offset = offset_;
      offset_ += sizeof next;
      const std::uint64_t kind = next & word::kind_mask;
      if (body_left_ != 0) [[unlikely]] {
        const std::uint32_t index = word::length_of(record_) - body_left_;
        if (index < body_.size()) body_[index] = next;
        if (--body_left_ == 0) finish_record(frames);
      } else if (kind == word::long_record) [[unlikely]] {
        record_ = next;
        body_ = {};
        record_offset_ = offset;
        body_left_ = word::length_of(next);
        if (body_left_ == 0) finish_record(frames);
      } else {
        latest_low_ = word::high_half(next);
        if (kind == word::begin) begin({offset, word::site_of(next)});
        if (kind == word::end) end(word::low_half(next) - word::end, frames);
      }
    }
  }

  void ended_elsewhere(std::uint32_t offset) {
    std::erase_if(open_, [&](const open_scope& scope) { return scope.offset == offset; });
  }

  std::uint64_t latest_ticks() const noexcept { return word::from_halves(epoch_, latest_low_); }

  bool is_inside_scope(std::uint64_t thread) const noexcept {
    return thread_ == thread && !open_.empty();
  }

  bool take_has_seen_gap() noexcept { return std::exchange(has_seen_gap_, false); }

  // Words after which the ring's next ones make sense.
  void resuming_words(std::vector<std::uint64_t>& out) const {
    using enum word::record_type;
    out.clear();
    if (!thread_) return;
    const auto put = [&](word::record_type type, std::uint32_t high, std::uint32_t length) {
      out.push_back(word::from_halves(high, word::long_tag(type, length)));
    };
    put(sync, 0, 0);  // Times before a capture's first anchor are taken as its start.
    put(thread, 0, 1);
    out.push_back(*thread_);
    for (const open_scope& scope : open_) {
      put(ring_offset, scope.offset, 0);
      put(resumed, 0, 1);
      out.push_back(scope.site);
    }
    put(sync, epoch_, 0);
    put(ring_offset, offset_, 0);
  }

 private:
  // Scopes further in are only counted.
  static constexpr std::size_t deepest = 256;

  struct open_scope {
    std::uint32_t offset;
    std::uint32_t site;  // 0 for a frame.
  };

  // A scope with none inside it leaves the open scopes as they were, and so can be passed over.
  // Returns how many of the first words are such scopes.
  std::size_t pass_leaves(std::span<const std::uint64_t> words) noexcept {
    std::size_t count = 0;
    std::uint32_t offset = offset_;
    while (count + 1 < words.size() && word::is_leaf(words[count], offset, words[count + 1])) {
      count += 2;
      offset += 2 * sizeof(std::uint64_t);
    }
    offset_ = offset;
    if (count != 0) latest_low_ = word::high_half(words[count - 1]);
    return count;
  }

  void begin(open_scope scope) {
    if (open_.size() < deepest) return open_.push_back(scope);
    ++further_in_;
  }

  void end(std::uint32_t offset, std::vector<frame_tick>& frames) {
    for (std::size_t depth = open_.size(); depth != 0; --depth) {
      if (open_[depth - 1].offset != offset) continue;
      if (open_[depth - 1].site == 0 && frame_.number != 0) {
        frames.emplace_back(std::exchange(frame_, {})).end_ticks = latest_ticks();
      }
      return unwind(open_.size() - depth + 1 + further_in_);
    }
    if (further_in_ != 0) --further_in_;
  }

  void unwind(std::uint64_t scopes) noexcept {
    const std::uint64_t counted = std::min(scopes, further_in_);
    further_in_ -= counted;
    open_.resize(open_.size() - std::min<std::uint64_t>(scopes - counted, open_.size()));
  }

  void finish_record(std::vector<frame_tick>& frames) {
    using enum word::record_type;
    const std::uint32_t high = word::high_half(record_);
    const word::record_type type = word::type_of(record_);
    if (type == ring_offset) {
      offset_ = high;
    } else if (type == sync) {
      epoch_ = high;
      latest_low_ = 0;
    } else {
      latest_low_ = high;
    }
    if (type == thread) {
      thread_ = body_[0];
      unwind(UINT64_MAX);
    } else if (type == gap) {
      has_seen_gap_ = true;
      unwind(body_[2]);
    } else if (type == frame) {
      begin({record_offset_, 0});
      const auto begun = std::bit_cast<frame_body>(body_);
      frame_ = {begun.number, latest_ticks(),
                word::from_halves(begun.stream_kind, begun.stream_site), thread_.value_or(0)};
      frames.push_back(frame_);
    }
  }

  std::optional<std::uint64_t> thread_;
  std::uint32_t epoch_ = 0;
  std::uint32_t latest_low_ = 0;
  std::uint32_t offset_ = 0;
  std::vector<open_scope> open_;
  frame_tick frame_;  // The one that is open.
  std::uint64_t further_in_ = 0;
  bool has_seen_gap_ = false;

  std::uint64_t record_ = 0;  // The first word of the latest long record.
  std::uint32_t record_offset_ = 0;
  std::uint32_t body_left_ = 0;
  std::array<std::uint64_t, word_count<frame_body>> body_{};  // Its first words.
};

}  // namespace gputap::inline v2::detail
