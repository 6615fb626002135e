// Walks the records of one page of the kernel's ring buffer.
#pragma once

#include <gputap/sources/tracefs/format.hpp>

namespace gputap::inline v2::detail {

// Never reads outside the page, whatever it holds.
class page_cursor {
 public:
  page_cursor() = default;

  page_cursor(std::span<const std::byte> page, const page_format& format) noexcept {
    corrupt_ = page.size() < format.data_offset;
    if (corrupt_) return;
    time_ns_ = load<std::uint64_t>(page.data());
    const auto commit = load<std::uint32_t>(page.data() + format.commit_offset);
    const std::size_t length = commit & length_mask;
    const std::size_t room = page.size() - format.data_offset;
    corrupt_ = length > room;
    if (corrupt_) return;
    at_ = page.data() + format.data_offset;
    end_ = at_ + length;
    follows_loss_ = (commit & lost_flag) != 0;
    if (follows_loss_ && (commit & count_flag) != 0 && room - length >= format.commit_size) {
      lost_ = load_number(end_, format.commit_size, false);
    }
  }

  // The kernel overwrote records before this page, and maybe says how many.
  bool follows_loss() const noexcept { return follows_loss_; }
  std::optional<std::uint64_t> lost() const noexcept { return lost_; }

  // False at the end of the page, or of what can be trusted of it.
  [[gnu::always_inline]] bool next() noexcept {
    while (end_ - at_ >= 4) {
      const auto header = load<std::uint32_t>(at_);
      const std::uint32_t kind = header & 31;
      const std::uint32_t delta = header >> 5;
      if (kind - 1 < longest_short_record) [[likely]] {
        return take(4, std::size_t{kind} * 4, delta);
      }
      if (kind == padding && delta == 0) break;
      if (end_ - at_ < 8) return give_up();
      const auto more = load<std::uint32_t>(at_ + 4);
      if (kind == 0) return more < 4 ? give_up() : take(8, more - 4, delta);
      if (kind == padding) {
        if (more < 4 ? give_up() : take(8, more - 4, delta)) continue;
        return false;
      }
      const std::uint64_t wide = (std::uint64_t{more} << 27) + delta;
      time_ns_ = kind == time_extend ? time_ns_ + wide : (time_ns_ >> 59 << 59) | wide;
      at_ += 8;
    }
    at_ = end_;
    return false;
  }

  std::uint64_t time_ns() const noexcept { return time_ns_; }
  std::span<const std::byte> payload() const noexcept { return payload_; }
  bool corrupt() const noexcept { return corrupt_; }

  // For a caller that finds a record to be nonsense. Returns false.
  bool give_up() noexcept {
    corrupt_ = true;
    at_ = end_;
    return false;
  }

 private:
  static constexpr std::uint32_t lost_flag = 1U << 31;
  static constexpr std::uint32_t count_flag = 1U << 30;
  static constexpr std::uint32_t length_mask = count_flag - 1;
  static constexpr std::uint32_t longest_short_record = 28;
  static constexpr std::uint32_t padding = 29;
  static constexpr std::uint32_t time_extend = 30;  // And 31 is an absolute time.

  [[gnu::always_inline]] bool take(std::size_t header, std::size_t size,
                                   std::uint32_t delta) noexcept {
    if (size > static_cast<std::size_t>(end_ - at_) - header) [[unlikely]] {
      return give_up();
    }
    time_ns_ += delta;
    payload_ = {at_ + header, size};
    at_ += header + size;
    return true;
  }

  const std::byte* at_ = nullptr;
  const std::byte* end_ = nullptr;
  std::uint64_t time_ns_ = 0;
  std::span<const std::byte> payload_;
  std::optional<std::uint64_t> lost_;
  bool follows_loss_ = false;
  bool corrupt_ = false;
};

}  // namespace gputap::inline v2::detail
