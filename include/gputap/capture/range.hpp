// A stretch of a capture, and the filter that hides the rest of it from a visitor.
#pragma once

#include <gputap/capture/contents.hpp>

#include <algorithm>

namespace gputap::inline v2::detail {

// Where it has frames, it runs from one boundary of the main stream to another. Frames are numbered
// in order of time over all streams, so the numbers bound every stream.
struct capture_range {
  std::uint64_t begin_ns = 0;  // 0 if it starts with the capture.
  std::uint64_t end_ns = UINT64_MAX;
  std::uint64_t begin_number = 0;
  std::uint64_t end_number = UINT64_MAX;  // The first that it leaves out.
  bool has_gaps = true;  // False if every ring that filled is known to have done so outside it.

  // What a reader is told. Times count from the start of the capture.
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = 0;
  std::uint64_t whole_ns = 0;     // The length of the capture.
  std::uint64_t first_frame = 0;  // Of the main stream. Both are 0 if it has none.
  std::uint64_t last_frame = 0;

  bool has_time(std::uint64_t ns) const noexcept { return ns >= begin_ns && ns < end_ns; }
  bool has_frame(std::uint64_t number) const noexcept {
    return number >= begin_number && number < end_number;
  }
  // What belongs to a frame goes with it, and anything else by its time.
  bool has(std::uint64_t frame, std::uint64_t ns) const noexcept {
    return frame != 0 ? has_frame(frame) : has_time(ns);
  }
  bool overlaps(std::uint64_t from, std::uint64_t to) const noexcept {
    return has_time(from) || (from < begin_ns && to > begin_ns);
  }
};

struct thread_snapshot;
struct job_gap;

// A scope counts whole if it began in the range. One that was already open is played as in a flight
// recorder's capture, from the range's begin and as `begun_earlier`.
//
// A visitor that has `crop_to(range)` is given every frame, and leaves the others out itself.
template <class Visitor>
class range_filter : public std::conditional_t<std::derived_from<Visitor, skimming_visitor>,
                                               skimming_visitor, capture_visitor> {
 public:
  // With no range, everything passes.
  range_filter(Visitor& visitor, const capture_range* range) : visitor_{visitor}, range_{range} {
    if constexpr (crops) {
      if (range != nullptr) visitor.crop_to(*range);
    }
  }

  [[gnu::always_inline]] void scope_begin(const captured_scope& scope) {
    if (range_ == nullptr || admit_begin(scope)) visitor_.scope_begin(scope);
  }
  [[gnu::always_inline]] void scope_end(const captured_scope& scope) {
    if (range_ == nullptr || admit_end(scope)) visitor_.scope_end(scope);
  }
  void measured(const captured_scope& scope, std::span<const captured_value> values) {
    if (has(scope.frame, scope.begin_ns)) visitor_.measured(scope, values);
  }

  void frame_start(const captured_frame_start& start) {
    if (crops || admit(start.thread, start.frame, start.time_ns)) visitor_.frame_start(start);
  }
  void frame_scope_end(std::uint32_t thread, std::uint64_t time_ns) {
    if (crops || has(0, time_ns)) visitor_.frame_scope_end(thread, time_ns);
  }
  void frame_end_times(std::uint32_t thread, const thread_times& times) {
    visitor_.frame_end_times(thread, times);
  }
  void speed_probe(std::uint64_t begin_ns, std::uint64_t end_ns) {
    if (has(0, begin_ns)) visitor_.speed_probe(begin_ns, end_ns);
  }

  void mark(const captured_point& point) {
    if (admit(point.thread, 0, point.time_ns)) visitor_.mark(point);
  }
  void plot(const captured_point& point) {
    if (admit(point.thread, 0, point.time_ns)) visitor_.plot(point);
  }
  void detail_gpu_issue(std::uint32_t thread, std::uint64_t id, std::uint64_t time_ns) {
    if (admit(thread, 0, time_ns)) visitor_.detail_gpu_issue(thread, id, time_ns);
  }
  void gpu_span(const captured_gpu_span& span) {
    if (has(span.frame, span.issued_ns)) visitor_.gpu_span(span);
  }
  void gpu_pass(const captured_gpu_pass& pass) {
    if (has(pass.frame, pass.issued_ns)) visitor_.gpu_pass(pass);
  }
  void one_shot(std::uint32_t set, const one_shot_trace& trace) {
    if (has(trace.frame, trace.begin_ns)) visitor_.one_shot(set, trace);
  }

  // A snapshot at the very end closes the range's last interval.
  void sampled(std::uint32_t set, std::span<const sample> samples) {
    if (range_ != nullptr) {
      std::uint64_t time_ns = 0;
      for (const sample& one : samples) time_ns = std::max(time_ns, one.time_ns);
      if (time_ns < range_->begin_ns || time_ns > range_->end_ns) return;
    }
    visitor_.sampled(set, samples);
  }

  // Losses are totals of the whole run, and analysis checks them against the gaps. So either all of
  // both are given, or none.
  void gap(const captured_gap& lost) {
    if (range_ == nullptr || range_->has_gaps) visitor_.gap(lost);
  }
  void remove_outside(std::vector<loss>& losses) const {
    if (range_ == nullptr || range_->has_gaps) return;
    std::erase_if(losses, [](const loss& one) {
      return one.cause == loss_cause::ring_full && one.item != lost_item::gpu_pass;
    });
  }

  // A record goes by its `begin_ns` and `end_ns`, or its `time_ns`. One with neither is a
  // definition. Clients and snapshots of threads tell of a state, which the range starts in.
  template <class Record>
  bool passes(const Record& record) const {
    constexpr std::uint64_t noticed_within_ns = 1'000'000'000;
    if (range_ == nullptr) return true;
    if constexpr (std::same_as<Record, gpu_job>) {
      return range_->overlaps(record.start_ns, record.end_ns.value_or(UINT64_MAX));
    } else if constexpr (std::same_as<Record, job_gap>) {
      return range_->overlaps(record.time_ns - std::min(record.time_ns, noticed_within_ns),
                              record.time_ns);
    } else if constexpr (requires { record.begin_ns; }) {
      return range_->overlaps(record.begin_ns, record.end_ns);
    } else if constexpr (requires { record.time_ns; }) {
      return std::same_as<Record, client_event> || std::same_as<Record, thread_snapshot> ||
             range_->has_time(record.time_ns);
    } else {
      return true;
    }
  }

 private:
  static constexpr bool crops = requires(Visitor& one) { one.crop_to(capture_range{}); };

  bool has(std::uint64_t frame, std::uint64_t ns) const {
    return range_ == nullptr || range_->has(frame, ns);
  }

  bool admit(std::uint32_t thread, std::uint64_t frame, std::uint64_t ns) {
    if (!has(frame, ns)) return false;
    if (thread < earlier_.size() && !earlier_[thread].empty()) resume(thread);
    return true;
  }

  bool is_earlier(const captured_scope& scope) const {
    return scope.frame == 0 && scope.begin_ns < range_->begin_ns;
  }

  [[gnu::noinline]] bool admit_begin(const captured_scope& scope) {
    if (!is_earlier(scope)) return admit(scope.thread, scope.frame, scope.begin_ns);
    if (scope.thread >= earlier_.size()) earlier_.resize(std::size_t{scope.thread} + 1);
    earlier_[scope.thread].push_back(scope);
    return false;
  }

  [[gnu::noinline]] bool admit_end(const captured_scope& scope) {
    if (!is_earlier(scope)) return range_->has(scope.frame, scope.begin_ns);
    std::vector<captured_scope>& unplayed = earlier_[scope.thread];
    if (!unplayed.empty() && scope.end_ns <= range_->begin_ns &&
        scope.ending != scope_ending::unfinished) {
      unplayed.pop_back();
      return false;
    }
    resume(scope.thread);
    captured_scope cut = scope;
    cut.begin_ns = range_->begin_ns;
    cut.end_ns = std::max(cut.begin_ns, std::min(cut.end_ns, range_->end_ns));
    cut.self_ns.reset();
    if (cut.ending == scope_ending::ended) cut.ending = scope_ending::begun_earlier;
    visitor_.scope_end(std::as_const(cut));
    return false;
  }

  [[gnu::noinline]] void resume(std::uint32_t thread) {
    for (captured_scope& scope : earlier_[thread]) {
      scope.begin_ns = range_->begin_ns;
      visitor_.scope_begin(std::as_const(scope));
    }
    earlier_[thread].clear();
  }

  Visitor& visitor_;
  const capture_range* range_;
  // By thread: the open scopes that began before the range, and have not been played.
  std::vector<std::vector<captured_scope>> earlier_;
};

}  // namespace gputap::inline v2::detail
