// What a thread holds back while its ring is full, so that its outer scopes survive.
#pragma once

#include <gputap/capture/ring_records.hpp>

#include <atomic>
#include <span>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// A scope that begins in a full ring is worth its room only if it turns out to be long, so its
// begin waits here until that is known. Ends that find no room wait here too, and the latest are
// kept, since the outermost scopes end last. For one thread, except for `begins`.
class postponed_events {
 public:
  struct event {
    gap_body dropped_before;
    std::uint64_t ticks;
    std::uint32_t tag;
    std::uint32_t offset;  // The one that a begin is to have. 0 for an end.
  };

  bool empty() const noexcept { return count_ == 0 && is_none(dropped_); }
  std::span<const event> events() const noexcept { return {events_.data(), count_}; }
  const gap_body& dropped_after() const noexcept { return dropped_; }
  std::uint32_t begins() const noexcept { return begins_.load(std::memory_order_relaxed); }

  static bool is_none(const gap_body& gap) noexcept { return gap.events == 0 && gap.ends == 0; }

  void clear() noexcept {
    count_ = 0;
    dropped_ = {};
    begins_.store(0, std::memory_order_relaxed);
  }

  void note_dropped(std::uint64_t now) noexcept { dropped_ = joined(dropped_, {now, 1, 0}); }

  // Returns the offset by which its end will know it. It is no word's, since those are multiples of
  // 8. Empty if too many are waiting.
  std::optional<std::uint32_t> add_begin(std::uint64_t now, std::uint32_t tag) noexcept {
    if (count_ >= events_.size() / 2) return std::nullopt;
    last_offset_ += sizeof(std::uint64_t);
    events_[count_++] = {std::exchange(dropped_, {}), now, tag, last_offset_};
    count_begins(1);
    return last_offset_;
  }

  // When the scope began, if its begin is the latest event here.
  std::optional<std::uint64_t> latest_begin(std::uint32_t offset) const noexcept {
    if (count_ == 0 || events_[count_ - 1].offset != offset || offset == 0) return std::nullopt;
    return events_[count_ - 1].ticks;
  }

  void drop_latest_begin() noexcept {
    dropped_ = joined(as_dropped(events_[--count_]), dropped_);
    count_begins(-1);
  }

  // Returns whether that has pushed out a begin.
  bool add_end(std::uint64_t now, std::uint32_t begun_at) noexcept {
    const bool loses_begin = count_ == events_.size() && events_[0].offset != 0;
    if (count_ == events_.size()) {
      events_[1].dropped_before = joined(as_dropped(events_[0]), events_[1].dropped_before);
      std::copy(events_.begin() + 1, events_.end(), events_.begin());
      --count_;
    }
    if (loses_begin) count_begins(-1);
    events_[count_++] = {std::exchange(dropped_, {}), now, begun_at + word::end, 0};
    return loses_begin;
  }

 private:
  static gap_body joined(const gap_body& first, const gap_body& second) noexcept {
    return {is_none(first) ? second.since_ticks : first.since_ticks, first.events + second.events,
            first.ends + second.ends};
  }

  static gap_body as_dropped(const event& lost) noexcept {
    const std::uint64_t begins = lost.offset != 0 ? 1 : 0;
    return joined(lost.dropped_before, {lost.ticks, begins, 1 - begins});
  }

  void count_begins(int more) noexcept {
    begins_.store(begins() + static_cast<std::uint32_t>(more), std::memory_order_relaxed);
  }

  std::size_t count_ = 0;
  gap_body dropped_;  // Since the last of the events.
  std::uint32_t last_offset_ = sizeof(std::uint64_t) / 2;
  std::atomic<std::uint32_t> begins_{0};
  std::array<event, 32> events_{};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
