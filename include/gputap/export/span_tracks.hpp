// Lays a capture's GPU spans out on a timeline, each with an arrow from the scope that issued it,
// and the passes that were found inside them.
// Spans and scopes come in no common order, so this takes three passes: `span_arrows` finds the
// spans that can have no arrow, the walk over the scopes starts the others, and `span_tracks`
// draws.
#pragma once

#include <gputap/capture/contents.hpp>
#include <gputap/export/annotations.hpp>
#include <gputap/export/timeline.hpp>

#include <algorithm>
#include <bitset>
#include <deque>
#include <map>
#include <vector>

namespace gputap::inline v2::detail {

// Takes at most a bit for each span.
class span_arrows {
 public:
  // An arrow cannot lead back in time.
  void see(const captured_gpu_span& span) {
    has_spans_ = true;
    if (!span.failure && span.begin_ns < span.issued_ns) backwards_.insert(span.id);
  }
  bool has_spans() const noexcept { return has_spans_; }

  // The arrow to draw from the scope that is open as the span is issued, if it can have one.
  std::optional<flow_id> start(std::uint64_t span) {
    if (backwards_.contains(span)) return std::nullopt;
    started_.insert(span);
    return started(span);
  }

  std::optional<flow_id> started(std::uint64_t span) const {
    constexpr flow_id first = flow_id{1} << 40;  // Jobs have those below.
    return started_.contains(span) ? std::optional{first + span} : std::nullopt;
  }

 private:
  // Each thread counts its spans, so their ids come in long rows.
  class id_set {
   public:
    void insert(std::uint64_t id) { pages_[id / page_size][id % page_size] = true; }
    bool contains(std::uint64_t id) const {
      const auto page = pages_.find(id / page_size);
      return page != pages_.end() && page->second[id % page_size];
    }

   private:
    static constexpr std::size_t page_size = 4096;
    std::map<std::uint64_t, std::bitset<page_size>> pages_;
  };

  id_set backwards_;
  id_set started_;
  bool has_spans_ = false;
};

template <timeline_writer Writer>
class span_tracks : public skimming_visitor {
 public:
  span_tracks(const capture_info& info, const span_arrows& arrows, Writer& out, std::size_t deepest)
      : info_{info}, arrows_{arrows}, out_{out}, deepest_{deepest}, shown_{shown_counters(info)} {}

  void gpu_span(const captured_gpu_span& span) { hold(span, 0); }
  void gpu_pass(const captured_gpu_pass& pass) { hold(pass, pass.depth + 1); }

  void finish() {
    while (!waiting_.empty()) draw_earliest();
    for (auto& queue : queues_) {
      for (lane& each : queue.second) close_until(each, UINT64_MAX);
    }
    if (left_out_ == 0) return;
    constexpr std::string_view label = "GPU spans left out (too many lanes)";
    const track_id track = out_.add_slice_track(label);
    const name_id name = out_.add_name(label);
    const annotation count{"count", left_out_};
    out_.begin(track, info_.end_ns, name, {&count, 1});
    out_.end(track, info_.end_ns, name, {});
  }

 private:
  // Results arrive only roughly in order, so this many are held back and sorted. One that is later
  // still is drawn on a lane of its own.
  static constexpr std::size_t most_waiting = 32'768;
  static constexpr std::size_t most_lanes = 256;     // Of a queue.
  static constexpr std::size_t most_counters = 256;  // Of a span.

  // One that has no times is drawn where it was issued.
  static std::uint64_t begin_of(const captured_gpu_span& span) noexcept {
    return span.failure ? span.issued_ns : span.begin_ns;
  }
  static std::uint64_t end_of(const captured_gpu_span& span) noexcept {
    return span.failure ? span.issued_ns : span.end_ns;
  }

  struct held_span : captured_gpu_span {
    std::uint32_t level = 0;  // 0 for a span. A pass has 1, and 1 more for each label around it.
    std::vector<captured_value> counted{};  // Its `values`, which do not outlast the reader's call.
  };

  // The order is by begin, with each span before those inside it.
  struct comes_after {
    bool operator()(const held_span& a, const held_span& b) const noexcept {
      return std::tuple{begin_of(a), end_of(b), a.issued_ns, a.id, a.level} >
             std::tuple{begin_of(b), end_of(a), b.issued_ns, b.id, b.level};
    }
  };

  struct open_slice {
    std::uint64_t end_ns = 0;
    name_id name = 0;
  };
  struct lane {
    track_id track = 0;
    std::vector<open_slice> open{};
    std::uint64_t drawn_until_ns = 0;  // Its latest begin or end.
  };

  void hold(const captured_gpu_span& span, std::uint32_t level) {
    held_span& held = waiting_.emplace_back(held_span{span, level});
    for (const captured_value& value : std::exchange(held.values, {})) {
      if (shown_[value.set][value.counter] && held.counted.size() < most_counters)
        held.counted.push_back(value);
    }
    std::push_heap(waiting_.begin(), waiting_.end(), comes_after{});
    if (waiting_.size() > most_waiting) draw_earliest();
  }

  std::vector<annotation> notes_of(const held_span& span) const {
    std::vector<annotation> notes;
    if (span.frame != 0) notes.push_back({"frame", span.frame});
    if (span.failure) {
      notes.push_back({"why", to_string(*span.failure)});
      return notes;
    }
    if (span.roughly_placed) notes.push_back({"roughly placed", "yes"});
    if (span.whole_frame) notes.push_back({"whole frame", "yes"});
    if (span.may_hold_idle) notes.push_back({"length", "upper bound: it may hold idle time"});
    for (const captured_value& value : span.counted)
      annotate_counter(notes, info_.counter_sets[value.set], value);
    return notes;
  }

  // An unknown one has another name and track, so that no query takes it for a length of 0.
  void draw_earliest() {
    std::pop_heap(waiting_.begin(), waiting_.end(), comes_after{});
    const held_span span = std::move(waiting_.back());
    waiting_.pop_back();
    const bool is_unknown = span.failure.has_value();
    const auto [name, is_new] = names_.try_emplace({span.name, is_unknown});
    if (is_new) name->second = out_.add_name(text_of(span.name, is_unknown));
    lane* const found = lane_for(span);
    if (found == nullptr) {
      ++left_out_;
      return;
    }
    lane& place = *found;
    out_.begin(place.track, begin_of(span), name->second, notes_of(span));
    if (const std::optional<flow_id> flow = arrows_.started(span.id); flow && span.level == 0) {
      out_.flow_in(place.track, begin_of(span), *flow);
    }
    place.open.push_back({end_of(span), name->second});
    place.drawn_until_ns = begin_of(span);
  }

  std::string text_of(std::uint32_t name, bool is_unknown) const {
    return concat(trace_text(info_.names[name]), is_unknown ? ": unknown" : "");
  }

  // The first of its queue's that is free, or whose innermost slice holds it. Null if there is no
  // room for another.
  lane* lane_for(const captured_gpu_span& span) {
    std::vector<lane>& lanes = queues_[{span.queue, span.failure.has_value()}];
    for (lane& each : lanes) {
      if (each.drawn_until_ns > begin_of(span)) continue;
      close_until(each, begin_of(span));
      if (each.open.empty()) return &each;
      if (each.open.back().end_ns >= end_of(span) && each.open.size() < deepest_) return &each;
    }
    if (lanes.size() == most_lanes) return nullptr;
    const std::string suffix = lanes.empty() ? "" : " #" + std::to_string(lanes.size() + 1);
    return &lanes.emplace_back(lane{out_.add_lane_track(
        concat("GPU ", text_of(span.queue, span.failure.has_value()), suffix))});
  }

  void close_until(lane& one, std::uint64_t time_ns) {
    for (; !one.open.empty() && one.open.back().end_ns <= time_ns; one.open.pop_back()) {
      out_.end(one.track, one.open.back().end_ns, one.open.back().name, {});
      one.drawn_until_ns = one.open.back().end_ns;
    }
  }

  using name_key = std::pair<std::uint32_t, bool>;  // With whether the span's times are unknown.

  const capture_info& info_;
  const span_arrows& arrows_;
  Writer& out_;
  std::size_t deepest_;
  std::vector<std::vector<bool>> shown_;
  std::uint64_t left_out_ = 0;
  std::deque<held_span> waiting_;  // A heap, with the earliest on top.
  std::map<name_key, name_id> names_;
  std::map<name_key, std::vector<lane>> queues_;
};

}  // namespace gputap::inline v2::detail
