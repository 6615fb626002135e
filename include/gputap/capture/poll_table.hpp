// The snapshots of a one-shot trace, packed in rows of one size.
#pragma once

#include <gputap/core/measurement.hpp>

namespace gputap::inline v2 {
namespace detail {

// A row is its u64 time, then for each counter but ratios a u64 value, a u32 of flags below its
// delay in ns after that time, and for gauges a u64 peak. Flags tell of the step since the last
// row.
class poll_row {
 public:
  poll_row() = default;
  explicit poll_row(std::span<const counter_info> counters) {
    for (std::uint32_t i = 0; i < counters.size(); ++i) {
      if (counters[i].kind == counter_kind::ratio) continue;
      columns_.push_back({i, counters[i].kind == counter_kind::gauge});
      size_ += columns_.back().has_peak ? 20U : 12U;
    }
  }

  std::size_t size() const noexcept { return size_; }

  void write(std::byte* row, std::uint64_t time_ns, std::span<const sample> before,
             std::span<const sample> now) const noexcept {
    const auto put = [&](auto value) {
      std::memcpy(row, &value, sizeof value);
      row += sizeof value;
    };
    put(time_ns);
    for (const column& each : columns_) {
      const sample& from = before[each.counter];
      const sample& to = now[each.counter];
      const std::uint64_t delay_ns = to.time_ns - time_ns;
      const bool timely = delay_ns < std::uint64_t{1} << (32 - flag_bits);
      put(to.value);
      put((timely ? static_cast<std::uint32_t>(delay_ns) << flag_bits : 0) |
          (to.known ? known : 0) | (to.gaps != from.gaps ? gap : 0) |
          (to.saturations != from.saturations ? saturated : 0) |
          (to.estimates != from.estimates || !timely ? estimated : 0) |
          (to.peak_known ? peak_known : 0));
      if (each.has_peak) put(to.peak);
    }
  }

  // Moves `samples` on by one row. A peak becomes that of all steps since it was last cleared.
  void read(const std::byte* row, std::span<sample> samples) const noexcept {
    const auto time_ns = load<std::uint64_t>(row);
    row += 8;
    for (sample& one : samples) one.time_ns = time_ns;  // Ratios have no column.
    for (const column& each : columns_) {
      sample& to = samples[each.counter];
      const auto flags = load<std::uint32_t>(row + 8);
      to.value = load<std::uint64_t>(row);
      to.time_ns = time_ns + (flags >> flag_bits);
      to.known = (flags & known) != 0;
      to.gaps += (flags & gap) != 0 ? 1U : 0U;
      to.saturations += (flags & saturated) != 0 ? 1U : 0U;
      to.estimates += (flags & estimated) != 0 ? 1U : 0U;
      to.peak_known &= (flags & peak_known) != 0;
      if (each.has_peak) to.peak = std::max(to.peak, load<std::uint64_t>(row + 12));
      row += each.has_peak ? 20 : 12;
    }
  }

  static void clear_peaks(std::span<sample> samples) noexcept {
    for (sample& one : samples) {
      one.peak = 0;
      one.peak_known = true;
    }
  }

 private:
  static constexpr std::uint32_t known = 1, gap = 2, saturated = 4, estimated = 8, peak_known = 16;
  static constexpr int flag_bits = 5;

  struct column {
    std::uint32_t counter;
    bool has_peak;
  };

  std::vector<column> columns_;
  std::size_t size_ = 8;
};

}  // namespace detail

// Copies share the memory, and a one-shot's buffer is held until the last of them is gone.
class poll_table {
 public:
  poll_table() = default;

  // gputap's own.
  poll_table(std::vector<counter_info> counters, std::span<const std::byte> rows,
             std::shared_ptr<const void> owner)
      : counters_{std::move(counters)}, row_{counters_}, rows_{rows}, owner_{std::move(owner)} {}

  std::span<const counter_info> counters() const noexcept { return counters_; }
  std::size_t size() const noexcept { return rows_.size() / row_.size(); }
  std::span<const std::byte> bytes() const noexcept { return rows_; }  // Their form may change.
  std::uint64_t time_ns(std::size_t poll) const noexcept {
    return detail::load<std::uint64_t>(row(poll));
  }

  // Calls `visit(std::span<const sample>)` for the first poll, every `stride`th, and the last.
  template <class Visit>
  void for_each(Visit visit, std::size_t stride = 1) const {
    std::vector<sample> samples(counters_.size());
    for (std::size_t poll = 0; poll < size(); ++poll) {
      row_.read(row(poll), samples);
      if (poll % std::max<std::size_t>(stride, 1) != 0 && poll + 1 != size()) continue;
      visit(std::span<const sample>{samples});
      detail::poll_row::clear_peaks(samples);
    }
  }

  // What the counters did from the poll at or before `begin_ns` to the one at or after `end_ns`.
  // Unless polls fall on both, values are estimates, and unknown for a span of under four polls.
  measurement between(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    const std::size_t after_begin = count_until(begin_ns, /*inclusive=*/true);
    const std::size_t last = count_until(end_ns, /*inclusive=*/false);
    counter_layout layout{.counters = counters_};
    if (begin_ns >= end_ns || after_begin == 0 || last == size() || last < after_begin) {
      return detail::measurement_access::unknown(std::move(layout));
    }
    const std::size_t first = after_begin - 1;
    std::vector<sample> begin(counters_.size());
    row_.read(row(first), begin);
    std::vector<sample> end = begin;
    detail::poll_row::clear_peaks(end);
    for (std::size_t poll = first + 1; poll <= last; ++poll) row_.read(row(poll), end);

    if (time_ns(first) != begin_ns || time_ns(last) != end_ns) {
      const std::uint64_t period_ns =
          std::max(time_ns(first + 1) - time_ns(first), time_ns(last) - time_ns(last - 1));
      for (counter_info& counter : layout.counters) {
        counter.sample_period_ns = std::max(counter.sample_period_ns, period_ns);
      }
      for (sample& one : end) ++one.estimates;
    }
    return detail::measurement_access::between(std::move(layout), std::move(begin), std::move(end),
                                               time_ns(first), time_ns(last));
  }

  // What they did from the first poll of that span to its last. Unknown unless it holds two.
  measurement within(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    const std::size_t first = count_until(begin_ns, /*inclusive=*/false);
    const std::size_t after_last = count_until(end_ns, /*inclusive=*/true);
    return first < after_last ? between(time_ns(first), time_ns(after_last - 1)) : between(0, 0);
  }

 private:
  const std::byte* row(std::size_t poll) const noexcept {
    return rows_.data() + poll * row_.size();
  }

  // How many polls come before that time.
  std::size_t count_until(std::uint64_t limit_ns, bool inclusive) const noexcept {
    std::size_t low = 0;
    for (std::size_t high = size(); low < high;) {
      const std::size_t middle = low + (high - low) / 2;
      if (time_ns(middle) < limit_ns || (inclusive && time_ns(middle) == limit_ns)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  std::vector<counter_info> counters_;
  detail::poll_row row_;
  std::span<const std::byte> rows_;
  std::shared_ptr<const void> owner_;
};

}  // namespace gputap::inline v2
