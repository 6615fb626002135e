// The frames of one window, or of one loop of the app, in order.
#pragma once

#include <gputap/analysis/packed_table.hpp>
#include <gputap/capture/contents.hpp>

namespace gputap::inline v2::detail {

// A frame lasts from its boundary to the next one of its stream.
struct indexed_frame {
  std::uint64_t number = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;  // The same as `begin_ns`, unless it `has_time`.
  thread_times spent{};  // By its thread: in that time, or if another began the next, in its scope.
  std::uint32_t thread = 0;
  bool has_time = false;

  double time_ns() const noexcept { return static_cast<double>(end_ns - begin_ns); }
};

// Frames are found by position, which counts from 0. Their numbers and begins rise with it.
// Searches start where the last one ended, so it is for one thread at a time.
class frame_stream {
 public:
  frame_stream_kind kind = frame_stream_kind::thread;
  std::uint32_t name = 0;  // 0 if it has none.

  std::size_t size() const noexcept { return rows_.size() - (is_cropped_ ? 1 : 0); }
  bool empty() const noexcept { return size() == 0; }

  std::uint64_t number(std::size_t at) const noexcept { return rows_.get(at, skipped_column) + at; }
  std::uint64_t begin_ns(std::size_t at) const noexcept { return rows_.get(at, begin_column); }
  std::uint32_t thread(std::size_t at) const noexcept {
    return static_cast<std::uint32_t>(rows_.get(at, thread_column));
  }

  // Whether the stream has a next frame, and none was lost before it.
  bool has_successor(std::size_t at) const noexcept { return at + 1 < size() && has_next_row(at); }

  std::optional<std::uint64_t> time_ns(std::size_t at) const noexcept {
    if (has_next_row(at)) return begin_ns(at + 1) - begin_ns(at);
    return at + 1 == size() ? last_time_ns_ : std::nullopt;
  }

  indexed_frame operator[](std::size_t at) const noexcept {
    const table::row row = rows_.get(at);
    indexed_frame frame{row[skipped_column] + at, row[begin_column], row[begin_column]};
    frame.thread = static_cast<std::uint32_t>(row[thread_column]);
    if (!has_next_row(at)) {
      frame.has_time = at + 1 == size() && last_time_ns_;
      if (frame.has_time) frame.end_ns += last_time_ns_.value_or(0);
      return frame;
    }
    const table::row next = rows_.get(at + 1);
    frame.has_time = true;
    frame.end_ns = next[begin_column];
    if (next[thread_column] != row[thread_column]) {
      const auto in_scope = [&](std::size_t column) -> std::optional<std::uint64_t> {
        if (row[column] == 0) return std::nullopt;
        return std::min(row[column] - 1, frame.end_ns - frame.begin_ns);
      };
      frame.spent = {in_scope(scope_running_column), in_scope(scope_run_queue_column)};
      return frame;
    }
    const auto growth = [&](std::size_t column) -> std::optional<std::uint64_t> {
      if (row[column] == 0 || next[column] < row[column]) return std::nullopt;
      return std::min(next[column] - row[column], frame.end_ns - frame.begin_ns);
    };
    frame.spent = {growth(running_column), growth(run_queue_column)};
    return frame;
  }

  // The last frame to begin at or before then.
  std::optional<std::size_t> at_time(std::uint64_t ns) const noexcept {
    return last_up_to(ns, time_hint_, [this](std::size_t at) { return begin_ns(at); });
  }

  std::optional<std::size_t> numbered(std::uint64_t wanted) const noexcept {
    const std::optional<std::size_t> found =
        last_up_to(wanted, number_hint_, [this](std::size_t at) { return number(at); });
    return found && number(*found) == wanted ? found : std::nullopt;
  }

  // Calls `visit(position, overlap_ns)` for each frame that the stretch overlaps.
  template <class Visit>
  void for_each_overlap(std::uint64_t from_ns, std::uint64_t to_ns, Visit visit) const {
    for (std::size_t at = at_time(from_ns).value_or(0); at < size() && begin_ns(at) < to_ns; ++at) {
      const std::uint64_t from = std::max(from_ns, begin_ns(at));
      const std::uint64_t to = std::min(to_ns, begin_ns(at) + time_ns(at).value_or(0));
      if (from < to) visit(at, static_cast<double>(to - from));
    }
  }

 private:
  friend class frame_stream_builder;

  // The thread's times are its totals at the boundary, plus 1, so that 0 is unknown.
  enum : std::uint8_t {
    skipped_column,  // Its number less its position.
    begin_column,
    running_column,
    run_queue_column,
    thread_column,
    follows_loss_column,
    scope_running_column,
    scope_run_queue_column,
    columns
  };
  using table = packed_table<columns>;

  bool has_next_row(std::size_t at) const noexcept {
    return at + 1 < rows_.size() && rows_.get(at + 1, follows_loss_column) == 0;
  }

  template <class Key>
  std::optional<std::size_t> last_up_to(std::uint64_t limit, std::size_t& hint,
                                        Key key) const noexcept {
    // The answer lies in [low, high). Steps away from the hint double until they enclose it.
    if (empty() || key(0) > limit) return std::nullopt;
    std::size_t low = hint;
    std::size_t high = hint + 1;
    for (std::size_t step = 1; key(low) > limit; step *= 2) {
      high = low;
      low -= std::min(low, step);
    }
    for (std::size_t step = 1; high < size() && key(high) <= limit; step *= 2) {
      low = high;
      high = std::min(high + step, size());
    }
    while (high - low > 1) {
      const std::size_t middle = low + (high - low) / 2;
      (key(middle) <= limit ? low : high) = middle;
    }
    return hint = low;
  }

  table rows_;
  bool is_cropped_ = false;  // The last row is beyond a range, and only ends the frame before it.
  std::optional<std::uint64_t> last_time_ns_;
  mutable std::size_t time_hint_ = 0;
  mutable std::size_t number_hint_ = 0;
};

// A frame as it was recorded.
struct frame_boundary {
  std::uint64_t number = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t running = 0;  // These three are nanoseconds plus 1, so that 0 is unknown.
  std::uint64_t run_queue = 0;
  std::uint64_t scope_length = 0;
  std::uint64_t thread = 0;
  std::uint64_t scope_running = 0;  // Within its scope. They too are nanoseconds plus 1.
  std::uint64_t scope_run_queue = 0;

  std::uint64_t scope_end_ns() const noexcept {
    return begin_ns + (scope_length == 0 ? 0 : scope_length - 1);
  }
};

class frame_stream_builder {
 public:
  frame_stream_builder(frame_stream_kind kind, std::uint32_t name) {
    stream_.kind = kind;
    stream_.name = name;
  }

  // Keeps only the frames numbered from `begin` and below `end`, with the times that they have in
  // the whole stream.
  void crop(std::uint64_t begin, std::uint64_t end) {
    begin_number_ = begin;
    end_number_ = end;
  }

  // In order of number. No frame of any stream has been lost from `unbroken_since` on.
  void add(const frame_boundary& frame, std::uint64_t unbroken_since) {
    if (std::exchange(latest_number_, frame.number) < unbroken_since) {
      flush(0);
      follows_loss_ = last_.number != 0;
    }
    // Two threads can take their numbers in one order and read the clock in the other. Time then
    // decides which has which.
    recent_.push_back(frame);
    for (std::size_t at = recent_.size() - 1;
         at != 0 && recent_[at - 1].begin_ns > recent_[at].begin_ns; --at) {
      std::swap(recent_[at - 1], recent_[at]);
      std::swap(recent_[at - 1].number, recent_[at].number);
    }
    if (recent_.size() == 2 * reorder_depth) flush(reorder_depth);
  }

  // No frame has been lost from `unbroken_since` to the end of the capture.
  frame_stream finish(std::uint64_t unbroken_since,
                      std::span<const captured_trigger> triggers = {}) {
    flush(0);
    const bool hangs_after_scope = std::ranges::any_of(triggers, [&](const captured_trigger& one) {
      return one.kind == trigger_kind::hang && one.frame == last_.number &&
             one.time_ns > last_.scope_end_ns();
    });
    if (latest_number_ >= unbroken_since && last_.scope_length != 0 && !hangs_after_scope &&
        !stream_.is_cropped_)
      time_last_frame(last_.scope_length - 1);
    return std::move(stream_);
  }

 private:
  static constexpr std::size_t reorder_depth = 64;
  static constexpr std::size_t fewest_to_tell = 10;

  void flush(std::size_t left) {
    const auto end = recent_.end() - static_cast<std::ptrdiff_t>(left);
    for (auto frame = recent_.begin(); frame != end; ++frame) append(*frame);
    recent_.erase(recent_.begin(), end);
  }

  void append(frame_boundary frame) {
    frame.begin_ns = std::max(frame.begin_ns, last_.begin_ns);
    if (!follows_loss_ && last_.scope_length != 0) {
      const std::uint64_t time_ns = frame.begin_ns - last_.begin_ns;
      ++measured_;
      if (last_.scope_length - 1 < time_ns - time_ns / 10) ++partial_;
    }
    last_ = frame;
    const bool follows_loss = std::exchange(follows_loss_, false);
    if (frame.number < begin_number_ || stream_.is_cropped_) return;
    stream_.rows_.push_back({frame.number - stream_.size(), frame.begin_ns, frame.running,
                             frame.run_queue, frame.thread, follows_loss ? 1U : 0U,
                             frame.scope_running, frame.scope_run_queue});
    stream_.is_cropped_ = frame.number >= end_number_;
  }

  // No boundary follows the last frame, so it lasts as long as its scope. If scopes hold only a
  // part of their frames, that would pass for a very quick frame. One that is long already still
  // counts.
  void time_last_frame(std::uint64_t scope_ns) {
    const bool is_partial =
        is_presented(stream_.kind) || (measured_ >= fewest_to_tell && 2 * partial_ > measured_);
    std::size_t timed = 0;
    std::size_t longer = 0;
    for (std::size_t at = 0; is_partial && at < stream_.size(); ++at) {
      const std::optional<std::uint64_t> time_ns = stream_.time_ns(at);
      if (time_ns) ++timed;
      if (time_ns > scope_ns) ++longer;
    }
    if (!is_partial || (timed != 0 && 2 * longer <= timed)) {
      stream_.last_time_ns_ = scope_ns;
    }
  }

  frame_stream stream_;
  std::vector<frame_boundary> recent_;
  frame_boundary last_;  // Of those in the stream.
  std::uint64_t latest_number_ = 0;
  std::uint64_t begin_number_ = 0;
  std::uint64_t end_number_ = UINT64_MAX;
  bool follows_loss_ = false;
  std::size_t measured_ = 0;  // Frames of which both the time and the scope's length are known.
  std::size_t partial_ = 0;   // Those of them that spent over a tenth of it outside the scope.
};

}  // namespace gputap::inline v2::detail
