// What each frame has of the figures that budgets are set on. A figure is a pair of bounds, so that
// what is unknown or may hold idle time counts against a budget, and never for it.
#pragma once

#include <analysis/budget/budget.hpp>
#include <analysis/diagnosis.hpp>

#include <deque>
#include <set>

namespace gputap::inline v2::detail::budgets {

struct bounds {
  double least = 0;
  double most = HUGE_VAL;

  static constexpr bounds exactly(double value) { return {value, value}; }

  bounds& operator+=(const bounds& more) {
    least += more.least;
    most += more.most;
    return *this;
  }
};

struct frame_figures {
  std::vector<bounds> frames{};  // By position in the main stream.
  std::size_t first = 0;         // Only these positions count, unless the statistic is a total.
  std::size_t end = 0;
  bounds before_frames = bounds::exactly(0);
  // For a kind of driver call: the function that took longest, in each frame that has one.
  std::unordered_map<std::size_t, call_total> longest_calls{};

  std::string why_unknown{};  // Why any figure is not exact, in a sentence with no full stop.

  void forget(std::string why) {
    for (bounds& one : frames) one.most = HUGE_VAL;
    why_unknown = std::move(why);
  }
};

// Visit the capture with it if it `needs_visit`, and then call `finish`.
class figure_collector : public capture_visitor {
 public:
  using detail_records = record_list<driver_call, call_totals>;

  figure_collector(const diagnosis& judged, const std::set<measure>& wanted)
      : judged_{judged},
        info_{judged.facts().info},
        stream_{judged.frames().stream},
        intervals_{info_},
        by_name_(info_.names.size()) {
    for (const measure& what : wanted) {
      tally& one = tallies_.emplace_back(tally{what});
      one.figures.frames.assign(stream_.size(), bounds::exactly(0));
      // The last frame may lack the wait that ends it.
      one.figures.end =
          stream_.size() - (stream_.empty() || stream_.time_ns(stream_.size() - 1) ? 0 : 1);
      const auto name = std::ranges::find(info_.names, what.name);
      if (name != info_.names.end())
        by_name_[static_cast<std::size_t>(name - info_.names.begin())].push_back(&one);
    }
  }

  bool needs_visit() const {
    return std::ranges::any_of(tallies_,
                               [](const tally& one) { return one.what.subject >= subject::calls; });
  }

  void scope_begin(const captured_scope& scope) {
    for (tally* const one : by_name_[scope.name]) ++one->open_by_thread[scope.thread];
  }

  // A scope belongs to the frame in which it began, whatever its thread.
  void scope_end(const captured_scope& scope) {
    for (tally* const one : by_name_[scope.name]) {
      const bool is_outermost = --one->open_by_thread[scope.thread] == 0;
      if (one->what.subject != subject::scope || scope.frame != 0 ||
          scope.ending == scope_ending::begun_earlier)
        continue;
      bounds time = bounds::exactly(is_outermost ? length_of(scope) : 0);
      if (scope.ending == scope_ending::lost) time = {};
      if (scope.ending == scope_ending::unfinished) {
        time.most = HUGE_VAL;
        one->figures.why_unknown = "In some frames it began, and never ended";
      }
      one->add(stream_.at_time(scope.begin_ns), 1, time);
    }
  }

  void gpu_span(const captured_gpu_span& span) {
    if (by_name_[span.name].empty()) return;
    add_pass(span, judged_.facts().all_frames.in_main_stream(span).frame, /*is_found=*/false);
  }
  void gpu_pass(const captured_gpu_pass& pass) {
    if (by_name_[pass.name].empty()) return;
    add_pass(pass, main_frame_of(judged_.facts().all_frames, pass), /*is_found=*/true);
  }

  void called(const driver_call& call) {
    add_calls(call.begin_ns, {call.tid, call.name, call.kind, 1, call.end_ns - call.begin_ns});
  }
  void called(const call_totals& all) {
    for (const call_total& total : all.totals) {
      // Such a query is timed because it may await a compile. A quick one did not.
      if (total.kind != call_kind::compile || !total.name.starts_with("glGet"))
        add_calls(all.time_ns, total);
    }
  }

  void sampled(std::uint32_t set, std::span<const sample> samples) {
    const std::optional<window> between = intervals_.next(set, samples);
    const std::vector<counter_info>& counters = info_.counter_sets[set];
    for (tally& one : tallies_) {
      if (one.what.subject != subject::memory) continue;
      for (std::size_t at = 0; at < counters.size(); ++at) {
        if (counters[at].name != one.what.name || !is_memory(counters[at]) ||
            !is_shown(counters, at) || !was_read(samples[at]))
          continue;
        const std::uint64_t before_ns = std::exchange(one.read_ns[{set, at}], samples[at].time_ns);
        if (between && before_ns != 0)
          add_level(one, before_ns, samples[at].time_ns, (*between)[at]);
      }
    }
  }

  std::map<measure, frame_figures> finish() {
    std::map<measure, frame_figures> out;
    for (tally& one : tallies_) {
      switch (one.what.subject) {
        case subject::frame: fill_frame_times(one.figures); break;
        case subject::cpu: fill_cpu_times(one.figures); break;
        case subject::gpu: fill_gpu_times(one.figures); break;
        case subject::hitch: fill_hitches(one); break;
        case subject::calls: finish_calls(one); break;
        case subject::scope: finish_scope(one); break;
        case subject::pass: finish_pass(one); break;
        case subject::memory: finish_memory(one); break;
      }
      out.emplace(one.what, std::move(one.figures));
    }
    return out;
  }

 private:
  // A run ends before the GPU has finished its last few frames.
  static constexpr std::size_t most_uncollected = 2 * most_in_flight;

  struct tally {
    measure what;
    frame_figures figures{};
    bool was_seen = false;
    bool is_found_pass = false;
    std::unordered_map<std::uint32_t, std::uint32_t> open_by_thread{};
    std::map<std::pair<std::uint32_t, std::size_t>, std::uint64_t> read_ns{};  // By counter.

    void add(std::optional<std::size_t> frame, std::uint64_t count, const bounds& ns) {
      was_seen = true;
      (frame ? figures.frames[*frame] : figures.before_frames) +=
          what.unit == unit::count ? bounds::exactly(static_cast<double>(count)) : ns;
    }
  };

  static double length_of(const auto& span) {
    return static_cast<double>(span.end_ns - span.begin_ns);
  }

  static bool is_memory(const counter_info& counter) {
    return counter.kind == counter_kind::gauge && counter.unit == "bytes";
  }

  bool has_lost(lost_item item) const { return count_lost(judged_.summary.losses, item) != 0; }

  static std::string lost(std::string_view items) {
    return concat("Some ", items, " were lost; the report's table of losses gives the remedy");
  }

  static std::string absent(std::string_view kind, const measure& what,
                            std::span<const std::string> names) {
    return concat("There is no ", kind, " `", what.name, "`. ",
                  names.empty() ? "The capture has none" : suggest_names(what.name, names));
  }

  void add_pass(const captured_gpu_span& span, std::uint64_t number, bool is_found) {
    const std::optional<std::size_t> frame = stream_.numbered(number);
    if (!frame || span.failure) return;  // A failure makes all of its frame's GPU time unknown.
    for (tally* const one : by_name_[span.name]) {
      if (one->what.subject != subject::pass) continue;
      one->is_found_pass |= is_found;
      one->add(frame, 1, {span.may_hold_idle ? 0 : length_of(span), length_of(span)});
      if (span.may_hold_idle) one->figures.why_unknown = may_be_idle;
    }
  }

  void add_calls(std::uint64_t time_ns, const call_total& total) {
    has_calls_ = true;
    for (tally& one : tallies_) {
      if (one.what.subject != subject::calls || one.what.calls != total.kind) continue;
      const std::optional<std::size_t> frame = stream_.at_time(time_ns);
      one.add(frame, total.count, bounds::exactly(static_cast<double>(total.ns)));
      if (!frame) continue;
      call_total& longest = one.figures.longest_calls[*frame];
      if (total.ns >= longest.ns) longest = total;
    }
  }

  // The frames between two readings get the higher of them.
  void add_level(tally& one, std::uint64_t from_ns, std::uint64_t to_ns,
                 const counter_value& read) {
    bounds level = bounds::exactly(
        std::max({read.value.value_or(0), read.begin.value_or(0), read.peak.value_or(0)}));
    if (!read.value || read.quality == quality::saturated) {
      level.most = HUGE_VAL;
      one.figures.why_unknown = "In some frames its reading failed, or is only a lower bound";
    }
    stream_.for_each_overlap(from_ns, to_ns, [&](std::size_t at, double /*ns*/) {
      frame_figures& out = one.figures;
      if (!std::exchange(one.was_seen, true)) out.first = out.end = at;
      out.first = std::min(out.first, at);
      out.end = std::max(out.end, at + 1);
      out.frames[at] = {std::max(out.frames[at].least, level.least),
                        std::max(out.frames[at].most, level.most)};
    });
  }

  void fill_frame_times(frame_figures& out) const {
    for (std::size_t at = 0; at < out.end; ++at) {
      const std::optional<std::uint64_t> ns = stream_.time_ns(at);
      out.frames[at] = ns ? bounds::exactly(static_cast<double>(*ns)) : bounds{};
    }
  }

  void fill_cpu_times(frame_figures& out) const {
    // No boundary follows a run's last frame, so its thread's clock was not read again.
    if (out.end == stream_.size() && out.end != 0 && !judged_.facts().split(out.end - 1)) --out.end;
    for (std::size_t at = 0; at < out.end; ++at) {
      const std::optional<thread_split> split = judged_.facts().split(at);
      out.frames[at] = {};
      if (!split) {
        out.why_unknown = "The capture lacks the CPU time of some frames";
        continue;
      }
      // The kernel does not say how much of the running was spinning in a wait. Lost events may
      // hide a wait altogether.
      const double outside_waits_ns =
          split->working_ns + split->blocked_ns + split->starved_ns - split->starved_in_wait_ns;
      out.frames[at] = {judged_.facts().scopes.lost_events(at) ? 0 : std::round(split->working_ns),
                        std::round(std::min(split->cpu_ns, outside_waits_ns))};
      if (out.why_unknown.empty())
        out.why_unknown = "It is not known how much of the thread's running was inside its waits";
    }
  }

  void fill_gpu_times(frame_figures& out) const {
    leave_out_uncollected(out);
    for (std::size_t at = 0; at < out.end; ++at) {
      const std::optional<frame_work> work = judged_.facts().gpu.work(at);
      out.frames[at] = work ? bounds{work->busy_ns, work->most_ns} : bounds{};
      if (!work) out.why_unknown = lacks_gpu_time;
      if (work && work->is_bound() && out.why_unknown.empty()) out.why_unknown = may_be_idle;
    }
  }

  void leave_out_uncollected(frame_figures& out) const {
    const std::optional<capture_range>& range = judged_.summary.range;
    if (range && range->end_number != UINT64_MAX) return;
    std::size_t end = out.end;
    while (end != 0 && out.end - end < most_uncollected && !judged_.facts().gpu.work(end - 1))
      --end;
    if (end != 0 && judged_.facts().gpu.work(end - 1)) out.end = end;
  }

  // A pause is a hitch too, since a gate cannot tell it from a freeze.
  void fill_hitches(tally& one) const {
    const frame_table& table = judged_.frames();
    for (std::size_t at = 0; at < one.figures.end; ++at) {
      if (!stream_.time_ns(at)) one.figures.frames[at] = {};
      if (table.is_slow(at) || table.is_pause(at))
        one.add(at, 1, bounds::exactly(table[at].time_ns() - table.usual_ns(at)));
    }
  }

  // A driver may also compile inside a draw, which only a slow frame's stacks show.
  void finish_calls(tally& one) const {
    const frame_table& table = judged_.frames();
    for (std::size_t at = 0; at < table.size(); ++at) {
      if (!table.is_longer(at)) continue;
      const frame_verdict verdict = judged_.verdict(at);
      const culprit& last = verdict.culprit.last();
      if (last.activity != to_string(one.what.calls)) continue;
      const double late_ns = static_cast<double>(verdict.time_ns) - verdict.usual_ns;
      const double ns = last.detail ? last.detail->ns.value_or(late_ns) : late_ns;
      // Samples inside a timed call are not among those of such a culprit.
      const bool is_more = one.what.unit == unit::ns && last.detail && last.detail->is_sampled;
      if (is_more || one.figures.frames[at].least == 0) one.add(at, 1, bounds::exactly(ns));
    }
    // Only `gputap record` makes a window's stream, and it always times the calls.
    const bool were_timed = has_calls_ || std::ranges::any_of(judged_.facts().all_frames.streams,
                                                              [](const frame_stream& each) {
                                                                return is_presented(each.kind);
                                                              });
    if (!were_timed)
      one.figures.forget("The capture has no driver calls; `gputap record` adds them");
    if (has_lost(lost_item::measurement)) one.figures.forget(lost("records"));
  }

  // "No such scope in this range" needs no call of it, but a misspelt name must not pass.
  void finish_scope(tally& one) const {
    if (has_lost(lost_item::scope)) one.figures.forget(lost("scopes"));
    const auto is_of_gpu = [&](const gpu_pass_summary& pass) {
      return info_.names[pass.name] == one.what.name || info_.names[pass.queue] == one.what.name;
    };
    const bool is_known = std::ranges::count(info_.names, one.what.name) != 0 &&
                          std::ranges::none_of(judged_.summary.gpu_passes, is_of_gpu);
    if (one.was_seen || (is_known && one.what.unit == unit::count)) return;
    std::vector<std::string> names;
    names.reserve(judged_.summary.scopes.size());
    for (const scope_summary& scope : judged_.summary.scopes)
      names.push_back(info_.names[scope.name]);
    one.figures.forget(absent("scope", one.what, names));
  }

  void finish_pass(tally& one) const {
    frame_figures& out = one.figures;
    leave_out_uncollected(out);
    // A lost pass does not say whose it was, but its frame's GPU time still holds it.
    const bool may_be_lost = one.is_found_pass && has_lost(lost_item::gpu_pass);
    if (may_be_lost) out.why_unknown = lost("passes");
    for (std::size_t at = 0; at < out.end; ++at) {
      const std::optional<std::uint64_t> all_ns =
          judged_.facts().gpu.times.of(stream_.number(at)).ns;
      bounds& known = out.frames[at];
      if (!all_ns) out.why_unknown = lacks_gpu_time;
      if (!all_ns || (may_be_lost && one.what.unit == unit::count)) known.most = HUGE_VAL;
      if (all_ns && may_be_lost) known.most = std::max(known.most, static_cast<double>(*all_ns));
    }
    if (one.was_seen) return;
    std::vector<std::string> names;
    for (const gpu_pass_summary& pass : judged_.summary.gpu_passes) {
      if (pass.count != 0) names.push_back(info_.names[pass.name]);
    }
    out.forget(absent("timed pass", one.what, names));
  }

  void finish_memory(tally& one) const {
    if (one.was_seen) return;
    std::vector<std::string> names;
    for (const counter_summary& each : judged_.summary.counters) {
      if (is_memory(*each.counter)) names.push_back(each.counter->name);
    }
    one.figures.forget(std::ranges::count(names, one.what.name) != 0
                           ? "It was not read twice during these frames"
                           : absent("counter of memory", one.what, names));
  }

  static constexpr const char* may_be_idle =
      "The GPU may have been idle for part of what was timed, which gives only an upper bound";
  static constexpr const char* lacks_gpu_time = "The capture lacks the GPU time of some frames";

  const diagnosis& judged_;
  const capture_info& info_;
  const frame_stream& stream_;
  interval_tracker intervals_;
  std::deque<tally> tallies_;
  std::vector<std::vector<tally*>> by_name_;
  bool has_calls_ = false;
};

}  // namespace gputap::inline v2::detail::budgets
