// Every frame's place in time, from a quick first pass, so that the second can sort events by
// frame.
#pragma once

#include <analysis/frames.hpp>

#include <set>

namespace gputap::inline v2::detail {

// The middle of `count` values, of which those not given are 0.
inline double median_of(std::vector<double>& values, std::size_t count) {
  const std::size_t zeros = count - std::min(count, values.size());
  if (count / 2 < zeros || values.empty()) return 0;
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(count / 2 - zeros);
  std::ranges::nth_element(values, middle);
  return *middle;
}
inline double median_of(std::vector<double> values) { return median_of(values, values.size()); }

struct frame_row {
  std::uint64_t number = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;  // The next frame's begin.
  thread_times spent{};      // By its thread, in that time.
  std::uint32_t thread = 0;
  bool has_time = false;
  bool is_slow = false;
  bool is_example = false;   // One of the few hundred that stand for typical frames.
  bool is_detailed = false;  // Its scopes and passes are kept by name.

  double time_ns() const noexcept { return static_cast<double>(end_ns - begin_ns); }
};

class frame_table : public skimming_visitor {
 public:
  explicit frame_table(const capture_info& info) : own_tids_{info.pid} {
    for (const captured_thread& thread : info.threads) own_tids_.insert(thread.tid);
    own_tids_.erase(0);
  }

  void frame_start(const captured_frame_start& start) {
    rows.push_back({start.frame, start.time_ns, start.time_ns, start.times, start.thread});
  }
  void job(const gpu_job& one) {
    if (is_own(one)) own_engines_.emplace(one.device, one.engine);
  }

  // After the first pass. `wanted` is a frame to keep the details of, whether or not it is slow.
  void finish(std::uint64_t wanted) {
    put_frames_in_order(std::span{rows});
    std::vector<double> times;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const bool has_next = i + 1 < rows.size() && rows[i + 1].number == rows[i].number + 1;
      measure(rows[i], has_next ? &rows[i + 1] : nullptr);
      if (has_next) times.push_back(rows[i].time_ns());
    }
    median_ns = median_of(std::move(times));
    std::vector<std::size_t> usual;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      frame_row& row = rows[i];
      row.is_slow = row.has_time && row.time_ns() > slow_above_ns();
      row.is_detailed = row.is_slow || row.number == wanted || i + 1 == rows.size();
      if (row.has_time && std::abs(row.time_ns() - median_ns) <= 0.1 * median_ns)
        usual.push_back(i);
    }
    const std::size_t count = std::min(usual.size(), most_examples);
    for (std::size_t i = 0; i < count; ++i) {
      frame_row& row = rows[examples.emplace_back(usual[i * usual.size() / count])];
      row.is_example = row.is_detailed = true;
    }
  }

  // The last frame's time is its own length, which only the second pass sees.
  void end_last_frame(std::uint64_t end_ns) {
    frame_row& row = rows.back();
    row.end_ns = std::max(end_ns, row.begin_ns);
    row.has_time = true;
    row.is_slow = !examples.empty() && row.time_ns() > slow_above_ns();
  }

  void untime_last_frame() {
    if (rows.empty()) return;
    frame_row& row = rows.back();
    row.end_ns = row.begin_ns;
    row.has_time = row.is_slow = false;
  }

  double slow_above_ns() const noexcept { return std::max(1.3 * median_ns, median_ns + 500'000); }

  // The last frame to begin at or before then.
  std::optional<std::size_t> at_time(std::uint64_t ns) const noexcept {
    const auto after = std::ranges::upper_bound(rows, ns, {}, &frame_row::begin_ns);
    if (after == rows.begin()) return std::nullopt;
    return static_cast<std::size_t>(after - rows.begin()) - 1;
  }

  std::optional<std::size_t> numbered(std::uint64_t number) const noexcept {
    const auto found = std::ranges::lower_bound(rows, number, {}, &frame_row::number);
    if (found == rows.end() || found->number != number) return std::nullopt;
    return static_cast<std::size_t>(found - rows.begin());
  }

  // Calls `visit(index, overlap_ns)` for each frame that the stretch overlaps.
  template <class Visit>
  void for_each_overlap(std::uint64_t begin_ns, std::uint64_t end_ns, Visit visit) const {
    for (std::size_t i = at_time(begin_ns).value_or(0);
         i < rows.size() && rows[i].begin_ns < end_ns; ++i) {
      const std::uint64_t from = std::max(begin_ns, rows[i].begin_ns);
      const std::uint64_t to = std::min(end_ns, rows[i].end_ns);
      if (from < to) visit(i, static_cast<double>(to - from));
    }
  }

  // The median over the examples that have such a figure.
  template <class Figure>
  std::optional<double> typical(Figure figure) const {
    std::vector<double> values;
    for (const std::size_t index : examples) {
      if (const std::optional<double> value = figure(index)) values.push_back(*value);
    }
    return values.empty() ? std::nullopt : std::optional{median_of(std::move(values))};
  }

  bool is_own(const gpu_job& one) const { return one.own || own_tids_.contains(one.tid); }
  bool shares_our_engine(const gpu_job& one) const {
    return own_engines_.contains({one.device, one.engine});
  }
  bool has_own_jobs() const noexcept { return !own_engines_.empty(); }

  std::vector<frame_row> rows;  // By number.
  std::vector<std::size_t> examples;
  double median_ns = 0;

 private:
  static constexpr std::size_t most_examples = 200;

  // Until now `spent` has held the totals at the frame's begin.
  static void measure(frame_row& row, const frame_row* next) {
    const thread_times before = std::exchange(row.spent, {});
    if (next == nullptr) return;
    row.end_ns = next->begin_ns;
    row.has_time = true;
    if (next->thread != row.thread) return;
    const auto grown = [&](std::optional<std::uint64_t> from, std::optional<std::uint64_t> to) {
      if (!from || !to || *to < *from) return std::optional<std::uint64_t>{};
      return std::optional{std::min(*to - *from, row.end_ns - row.begin_ns)};
    };
    row.spent = {grown(before.running_ns, next->spent.running_ns),
                 grown(before.run_queue_ns, next->spent.run_queue_ns)};
  }

  std::set<std::int32_t> own_tids_;
  std::set<std::pair<std::string, std::string>> own_engines_;
};

}  // namespace gputap::inline v2::detail
