// Lays a capture's GPU spans out on a timeline, each with an arrow from the scope that issued it.
// Spans come in no order, so the first pass keeps them all; the walk over the scopes starts the
// arrows, and then the spans are drawn.
#pragma once

#include <gputap/capture/contents.hpp>
#include <gputap/export/timeline.hpp>

#include <map>
#include <tuple>

namespace gputap::inline v2::detail {

class issued_spans {
 public:
  struct entry {
    captured_gpu_span span;
    flow_id flow = 0;  // 0: it has no arrow.

    // One that has no times is drawn where it was issued.
    std::uint64_t begin_ns() const noexcept {
      return span.failure ? span.issued_ns : span.begin_ns;
    }
    std::uint64_t end_ns() const noexcept { return span.failure ? span.issued_ns : span.end_ns; }
  };

  explicit issued_spans(const capture_info& info) : info_{info}, by_thread_(info.threads.size()) {}

  void add(const captured_gpu_span& span) {
    by_thread_[span.thread].emplace(span.issued_ns, spans_.size());
    spans_.push_back({span});
  }

  bool waits_for(std::uint32_t thread) const noexcept { return !by_thread_[thread].empty(); }

  // Both call `start(time_ns, flow)`. In virtual time, scopes that begin at one instant are told
  // apart only by their names, and by an arrow that starts before the next of them does.
  template <class Start>
  void claim_at_begin(const captured_scope& scope, Start start) {
    waiting& mine = by_thread_[scope.thread];
    for (auto [at, last] = mine.equal_range(scope.begin_ns); at != last; ++at) {
      if (info_.names[spans_[at->second].span.name] != info_.names[scope.name]) continue;
      start_arrow(at->second, scope, start);
      mine.erase(at);
      return;
    }
  }

  template <class Start>
  void claim_at_end(const captured_scope& scope, Start start) {
    waiting& mine = by_thread_[scope.thread];
    const auto first = mine.lower_bound(scope.begin_ns);
    const auto last = mine.lower_bound(std::max(scope.begin_ns, scope.end_ns));
    for (auto at = first; at != last && scope.ending != scope_ending::lost; ++at) {
      start_arrow(at->second, scope, start);
    }
    mine.erase(first, last);
  }

  // By begin, and each before those inside it. No arrow can be claimed afterwards.
  std::vector<entry> take_in_order() {
    std::sort(spans_.begin(), spans_.end(), [](const entry& a, const entry& b) {
      return std::tuple{a.begin_ns(), b.end_ns(), a.span.issued_ns, a.flow} <
             std::tuple{b.begin_ns(), a.end_ns(), b.span.issued_ns, b.flow};
    });
    return std::move(spans_);
  }

 private:
  using waiting = std::multimap<std::uint64_t, std::size_t>;  // By time of issue.

  // An arrow cannot lead back in time.
  template <class Start>
  void start_arrow(std::size_t index, const captured_scope& scope, Start& start) {
    entry& target = spans_[index];
    if (target.begin_ns() < scope.begin_ns) return;
    target.flow = ++last_flow_;
    start(std::min(target.span.issued_ns, target.begin_ns()), target.flow);
  }

  const capture_info& info_;
  std::vector<entry> spans_;
  std::vector<waiting> by_thread_;
  flow_id last_flow_ = flow_id{1} << 40;  // Jobs have those below.
};

template <timeline_writer Writer>
class span_tracks {
 public:
  span_tracks(const capture_info& info, Writer& out, std::size_t deepest)
      : info_{info}, out_{out}, deepest_{deepest} {}

  void draw(const std::vector<issued_spans::entry>& in_order) {
    for (const issued_spans::entry& each : in_order) add(each);
    for (auto& queue : queues_) {
      for (lane& each : queue.second) close_until(each, UINT64_MAX);
    }
  }

 private:
  struct open_slice {
    std::uint64_t end_ns = 0;
    name_id name = 0;
  };
  struct lane {
    track_id track = 0;
    std::vector<open_slice> open{};
  };

  static std::vector<annotation> notes_of(const captured_gpu_span& span) {
    std::vector<annotation> notes;
    if (span.frame != 0) notes.push_back({"frame", span.frame});
    if (span.failure) {
      notes.push_back({"why", to_string(*span.failure)});
      return notes;
    }
    if (span.roughly_placed) notes.push_back({"roughly placed", "yes"});
    if (span.whole_frame) notes.push_back({"whole frame", "includes idle time"});
    return notes;
  }

  // An unknown one has another name and track, so that no query takes it for a length of 0.
  void add(const issued_spans::entry& one) {
    const captured_gpu_span& span = one.span;
    const std::string label =
        concat("GPU ", trace_text(info_.names[span.queue]), span.failure ? ": unknown" : "");
    const std::string text =
        concat(trace_text(info_.names[span.name]), span.failure ? ": unknown" : "");
    const auto [name, is_new] = names_.try_emplace(text);
    if (is_new) name->second = out_.add_name(text);
    lane& place = lane_for(label, one.begin_ns(), one.end_ns());
    out_.begin(place.track, one.begin_ns(), name->second, notes_of(span));
    if (one.flow != 0) out_.flow_in(place.track, one.begin_ns(), one.flow);
    place.open.push_back({one.end_ns(), name->second});
  }

  // The first that is free, or whose innermost slice holds this one.
  lane& lane_for(const std::string& label, std::uint64_t begin_ns, std::uint64_t end_ns) {
    std::vector<lane>& lanes = queues_[label];
    for (lane& each : lanes) {
      close_until(each, begin_ns);
      if (each.open.empty()) return each;
      if (each.open.back().end_ns >= end_ns && each.open.size() < deepest_) return each;
    }
    const std::string suffix = lanes.empty() ? "" : " #" + std::to_string(lanes.size() + 1);
    return lanes.emplace_back(lane{out_.add_lane_track(label + suffix)});
  }

  void close_until(lane& one, std::uint64_t time_ns) {
    for (; !one.open.empty() && one.open.back().end_ns <= time_ns; one.open.pop_back()) {
      out_.end(one.track, one.open.back().end_ns, one.open.back().name, {});
    }
  }

  const capture_info& info_;
  Writer& out_;
  std::size_t deepest_;
  std::map<std::string, name_id> names_;
  std::map<std::string, std::vector<lane>> queues_;
};

}  // namespace gputap::inline v2::detail
