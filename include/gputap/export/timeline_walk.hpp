// Lays a capture out on a timeline. What is drawn is decided here; a writer only encodes it.
#pragma once

#include <gputap/capture/reader.hpp>
#include <gputap/export/call_tracks.hpp>
#include <gputap/export/one_shot_tracks.hpp>
#include <gputap/export/output.hpp>
#include <gputap/export/span_tracks.hpp>
#include <gputap/export/whole_frames.hpp>

namespace gputap::inline v2::detail {

// Perfetto counts depth in a byte, and garbles a stack that outgrows it.
inline constexpr std::uint32_t deepest_slices = 250;

// A scope that has this many takes no further measurement.
inline constexpr std::size_t most_annotations = 1000;

// The kernel's PID_MAX_LIMIT, which no real tid reaches.
inline constexpr std::int32_t first_stand_in_tid = 4 << 20;

// The first pass, which finds what the scopes' arrows lead to.
struct arrow_targets : submissions {
  explicit arrow_targets(const capture_info& info) : submissions{info} {}
  void gpu_span(const captured_gpu_span& span) { spans.see(span); }
  void frame_start(const captured_frame_start& /*start*/) { has_frames = true; }

  span_arrows spans;
  bool has_frames = false;
};

template <timeline_writer Writer>
class timeline_walk : public capture_visitor {
 public:
  using detail_records = record_list<driver_call, call_totals>;

  // `apart` says which of the streams have a track of their own.
  timeline_walk(const capture_info& info, const whole_frames& frames, std::vector<bool> apart,
                arrow_targets& submitted, Writer& out)
      : info_{info},
        out_{out},
        frames_{frames},
        apart_{std::move(apart)},
        submitted_{submitted},
        counters_{info, out},
        one_shots_{info, out},
        calls_{info, out},
        shown_{shown_counters(info)},
        names_(info.names.size(), no_name) {
    std::set<std::int32_t> tids;
    std::int32_t stand_in = first_stand_in_tid;
    for (const captured_thread& thread : info.threads) {
      // Viewers know a thread by its tid alone, and would stack a later one on an earlier.
      const bool usable =
          thread.tid > 0 && thread.tid < first_stand_in_tid && tids.insert(thread.tid).second;
      const std::string tid = std::to_string(thread.tid);
      std::string label = trace_text(thread.name);
      if (!usable) label += concat(" (real tid ", tid, ")");
      const track_id track = out.add_thread_track(usable ? thread.tid : stand_in++, label);
      threads_.push_back({track, usable ? concat(label, " ", tid) : label});
    }
  }

  void scope_begin(const captured_scope& scope) {
    thread_state& thread = threads_[scope.thread];
    if (thread.outlasting && thread.outlasting->ends_before_begin_of(scope)) [[unlikely]] {
      end_outlasting(thread);
    }
    if (scope.depth >= deepest_slices) [[unlikely]] {
      ++too_deep_;
    } else if (scope.frame == 0) [[likely]] {
      out_.begin(thread.track, scope.begin_ns, name_of(scope.name), {});
      ++thread.open_slices;
    } else {
      begin_frame(thread, scope);
    }
  }

  void scope_end(const captured_scope& scope) {
    thread_state& thread = threads_[scope.thread];
    if (scope.depth >= deepest_slices) return;
    if (thread.outlasting && thread.outlasting->is_inside(scope)) [[unlikely]] {
      end_outlasting(thread);
    }
    if (scope.frame != 0) [[unlikely]] {
      return end_frame(thread, scope);
    }
    --thread.open_slices;
    if (submitted_.waits_for(scope.thread)) [[unlikely]] {
      start_arrows(scope);
    }
    if (scope.ending == scope_ending::ended && thread.measured.empty()) [[likely]] {
      out_.end(thread.track, scope.end_ns, names_[scope.name], {});
    } else {
      end_with_notes(thread, scope, names_[scope.name], take_measured(thread, scope));
    }
  }

  void measured(const captured_scope& scope, std::span<const captured_value> values) {
    if (scope.depth >= deepest_slices) return;
    std::vector<annotation>& notes = threads_[scope.thread].measured[scope.depth];
    if (notes.size() >= most_annotations) {
      ++too_many_measurements_;
      return;
    }
    for (const captured_value& value : values) {
      if (shown_[value.set][value.counter]) {
        annotate_counter(notes, info_.counter_sets[value.set], value);
      }
    }
  }

  void detail_gpu_issue(std::uint32_t thread, std::uint64_t id, std::uint64_t time_ns) {
    if (threads_[thread].open_slices == 0) return;
    if (const std::optional<flow_id> flow = submitted_.spans.start(id)) {
      out_.flow_out(threads_[thread].track, time_ns, *flow);
    }
  }

  void mark(const captured_point& point) {
    thread_state& thread = threads_[point.thread];
    // Perfetto nests instants that share a time, without limit. Empty slices look the same.
    if (std::exchange(thread.last_mark_ns, point.time_ns) == point.time_ns) {
      slice(thread.track, point.time_ns, point.time_ns, name_of(point.name), {});
    } else {
      out_.instant(thread.track, point.time_ns, name_of(point.name));
    }
  }

  // A gap does not nest with the scopes of its thread, so it has a track of its own.
  void gap(const captured_gap& lost) {
    thread_state& thread = threads_[lost.thread];
    if (!thread.gaps) {
      const std::string label = "events lost on " + thread.label;
      thread.gaps = {out_.add_slice_track(label), out_.add_name(label)};
    }
    gap_track& gaps = *thread.gaps;
    const annotation count{"count", lost.events};
    const std::uint64_t begin_ns = std::max(lost.begin_ns, gaps.last_end_ns);
    gaps.last_end_ns = std::max(lost.end_ns, begin_ns);
    slice(gaps.track, begin_ns, gaps.last_end_ns, gaps.name, {&count, 1});
  }

  void plot(const captured_point& point) { counters_.plot(point); }
  void sampled(std::uint32_t set, std::span<const sample> samples) {
    counters_.sampled(set, samples);
  }
  void one_shot(std::uint32_t set, const one_shot_trace& trace) { one_shots_.add(set, trace); }
  void called(const auto& calls) { calls_.add(calls); }

  void finish(std::span<const loss> losses, const std::optional<capture_range>& range) {
    counters_.finish();
    if (range) {
      note(info_.begin_ns + range->from_ns, range_label(*range),
           {{"from_ns", range->from_ns}, {"to_ns", range->to_ns}});
    }
    for (thread_state& thread : threads_) end_outlasting(thread);
    for (std::size_t at = 0; at < apart_.size(); ++at) {
      const frame_stream& frames = frames_.streams()[at];
      if (frames.empty()) continue;
      if (apart_[at]) draw(frames);
      draw_times(frames, at == 0 ? "frame time" : "frame time of " + label_of(frames));
    }
    for (const error& problem : info_.problems) {
      note(info_.begin_ns, "counter problem", {{"message", problem.message()}});
    }
    for (const captured_trigger& why : info_.triggers) {
      std::vector<annotation> notes{{"frame", why.frame}};
      if (has_values(why)) notes.insert(notes.end(), {{"value", why.value}, {"limit", why.limit}});
      note(std::clamp(why.time_ns, info_.begin_ns, info_.end_ns), trace_text(trigger_label(why)),
           notes);
    }
    for (const loss& lost : losses) note(info_.end_ns, loss_label(lost), {{"count", lost.count}});
    if (too_deep_ != 0) {
      note(info_.end_ns, "scopes left out (nested too deep)", {{"count", too_deep_}});
    }
    if (too_many_measurements_ != 0) {
      note(info_.end_ns, "measurements left out (too many on one scope)",
           {{"count", too_many_measurements_}});
    }
    if (info_.damage) {
      note(info_.end_ns, "capture incomplete", {{"message", info_.damage->message()}});
    }
  }

 private:
  static constexpr name_id no_name = ~name_id{0};

  static constexpr const char* no_next_frame = "unknown: the next frame was not recorded";

  struct open_frame : outlasting_frame {
    std::vector<annotation> notes{};
  };

  struct gap_track {
    track_id track = 0;
    name_id name = 0;
    std::uint64_t last_end_ns = 0;
  };

  struct thread_state {
    track_id track = 0;
    std::string label;
    std::uint32_t open_slices = 0;
    std::optional<open_frame> outlasting{};
    std::map<std::uint32_t, std::vector<annotation>> measured{};  // By depth, until the end.
    std::optional<std::uint64_t> last_mark_ns{};
    std::optional<gap_track> gaps{};
  };

  name_id name_of(std::uint32_t captured) {
    if (names_[captured] == no_name) [[unlikely]] {
      add_name(captured);
    }
    return names_[captured];
  }

  [[gnu::noinline]] void add_name(std::uint32_t captured) {
    names_[captured] = out_.add_name(trace_text(info_.names[captured]));
  }

  [[gnu::noinline]] void start_arrows(const captured_scope& scope) {
    submitted_.claim(scope, [&](std::uint64_t time_ns, flow_id flow) {
      out_.flow_out(threads_[scope.thread].track, time_ns, flow);
    });
  }

  // Beside a whole frame on its stream's track, the app's own scope keeps a slice by another name.
  // A window's scope has none, since the present inside it says all.
  std::optional<name_id> frame_name(const std::optional<whole_frames::found_frame>& whole) {
    if (!whole || !apart_[whole->stream]) return name_of(0);
    if (whole->is_presented) return std::nullopt;
    if (!frame_scope_name_) frame_scope_name_ = out_.add_name("frame scope");
    return frame_scope_name_;
  }

  [[gnu::noinline]] void begin_frame(thread_state& thread, const captured_scope& scope) {
    const std::optional<name_id> name = frame_name(frames_.find(scope.frame));
    if (!name) return;
    const annotation number{"number", scope.frame};
    out_.begin(thread.track, scope.begin_ns, *name, {&number, 1});
    ++thread.open_slices;
  }

  [[gnu::noinline]] void end_frame(thread_state& thread, const captured_scope& scope) {
    const auto whole = frames_.find(scope.frame);
    const std::optional<name_id> name = frame_name(whole);
    std::vector<annotation> notes = take_measured(thread, scope);
    if (!name) return;
    --thread.open_slices;
    start_arrows(scope);
    const bool is_on_thread = whole && !apart_[whole->stream];
    if (is_on_thread && whole->has_time && whole->end_ns > scope.end_ns) {
      thread.outlasting = {{scope.depth, whole->end_ns}, std::move(notes)};
      return;
    }
    if (is_on_thread && !whole->has_time && scope.ending == scope_ending::ended)
      notes.push_back({"end", no_next_frame});
    end_with_notes(thread, scope, *name, std::move(notes));
  }

  [[gnu::noinline]] void end_outlasting(thread_state& thread) {
    if (const std::optional<open_frame> frame = std::exchange(thread.outlasting, {}))
      out_.end(thread.track, frame->end_ns, name_of(0), frame->notes);
  }

  static std::vector<annotation> take_measured(thread_state& thread, const captured_scope& scope) {
    auto entry = thread.measured.extract(scope.depth);
    return entry ? std::move(entry.mapped()) : std::vector<annotation>{};
  }

  [[gnu::noinline]] void end_with_notes(thread_state& thread, const captured_scope& scope,
                                        name_id name, std::vector<annotation> notes) {
    if (scope.ending == scope_ending::unfinished) {
      // Only an end could carry these to the slice, which has to stay open.
      if (notes.empty()) return;
      return note(scope.end_ns, "measured in unfinished " + trace_text(info_.names[scope.name]),
                  notes);
    }
    if (scope.ending == scope_ending::begun_earlier) {
      notes.push_back({"begin", "unknown: it was before the capture, so the scope was longer"});
    }
    if (scope.ending == scope_ending::lost) {
      notes.push_back({"end", "unknown: it was lost, so this duration is not the scope's"});
    }
    out_.end(thread.track, scope.end_ns, name, notes);
  }

  void slice(track_id track, std::uint64_t begin_ns, std::uint64_t end_ns, name_id name,
             annotations notes) {
    out_.begin(track, begin_ns, name, notes);
    out_.end(track, end_ns, name, {});
  }

  std::string label_of(const frame_stream& frames) const {
    return frames.name == 0 ? threads_[frames.thread(0)].label
                            : trace_text(info_.names[frames.name]);
  }

  // Each frame's time holds for as long as the frame does.
  void draw_times(const frame_stream& frames, const std::string& label) {
    const track_id track = counters_.add_track(label, "ms");
    for (std::size_t at = 0; at < frames.size(); ++at) {
      const std::optional<std::uint64_t> ns = frames.time_ns(at);
      const std::uint64_t begin_ns = frames.begin_ns(at);
      out_.value(track, begin_ns,
                 ns ? std::optional{static_cast<double>(*ns) / 1e6} : std::nullopt);
      if (ns && at + 1 == frames.size()) out_.value(track, begin_ns + *ns, std::nullopt);
    }
  }

  void draw(const frame_stream& frames) {
    const track_id track = out_.add_lane_track("frames of " + label_of(frames));
    for (std::size_t at = 0; at < frames.size(); ++at) {
      const indexed_frame frame = frames[at];
      std::vector<annotation> notes{{"number", frame.number}};
      if (!frame.has_time) notes.push_back({"end", no_next_frame});
      slice(track, frame.begin_ns, frame.end_ns, name_of(0), notes);
    }
  }

  // Something that whoever reads the trace should know about the capture.
  void note(std::uint64_t time_ns, const std::string& text, const std::vector<annotation>& notes) {
    if (!notes_track_) notes_track_ = out_.add_slice_track("capture notes");
    slice(*notes_track_, time_ns, time_ns, out_.add_name(text), notes);
  }

  const capture_info& info_;
  Writer& out_;
  const whole_frames& frames_;
  std::vector<bool> apart_;
  arrow_targets& submitted_;
  counter_tracks<Writer> counters_;
  one_shot_tracks<Writer> one_shots_;
  call_tracks<Writer> calls_;
  std::vector<std::vector<bool>> shown_;
  std::vector<name_id> names_;
  std::vector<thread_state> threads_;
  std::optional<track_id> notes_track_;
  std::optional<name_id> frame_scope_name_;
  std::uint64_t too_deep_ = 0;
  std::uint64_t too_many_measurements_ = 0;
};

template <timeline_writer Writer>
result<> walk_timeline(const capture& from, Writer& out) {
  arrow_targets submitted{from.info()};
  if (const auto found = from.visit(submitted); !found) return found.error();
  whole_frames frames{from};
  if (submitted.has_frames) frames.index();
  if (!frames.status()) return frames.status();
  result<std::vector<bool>> apart = frame_nesting::streams_apart(from, frames);
  if (!apart) return apart.error();
  timeline_walk<Writer> walk{from.info(), frames, *std::move(apart), submitted, out};
  const result<std::vector<loss>> losses = from.visit(walk);
  if (!losses) return losses.error();
  walk.finish(*losses, from.detail_range());
  if (submitted.spans.has_spans()) {
    span_tracks<Writer> spans{from.info(), submitted.spans, out, deepest_slices};
    if (const auto drawn = from.visit(spans); !drawn) return drawn.error();
    spans.finish();
  }
  if (!submitted.tells_of_jobs()) return {};
  job_tracks<Writer> jobs{submitted, out};
  if (const auto drawn = from.visit(jobs); !drawn) return drawn.error();
  return {};
}

}  // namespace gputap::inline v2::detail
