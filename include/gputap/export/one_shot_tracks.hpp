// Lays one-shot traces out on a timeline: each trace, its batches, and its counters.
#pragma once

#include <gputap/analysis/one_shots.hpp>
#include <gputap/export/annotations.hpp>
#include <gputap/export/job_tracks.hpp>

#include <list>

namespace gputap::inline v2::detail {

template <timeline_writer Writer>
class one_shot_tracks {
 public:
  one_shot_tracks(const capture_info& info, Writer& out) : info_{info}, out_{out} {}

  void add(std::uint32_t set, const one_shot_trace& trace) {
    std::vector<annotation> notes{{"sequence", trace.sequence},
                                  {"polls", std::uint64_t{trace.polls.size()}},
                                  {"cut", std::string{to_string(trace.cut)}},
                                  {"unflagged jobs", "unknown"}};
    if (trace.unflagged) notes.back().value = std::uint64_t{trace.unflagged->size()};
    if (trace.frame != 0) notes.push_back({"frame", trace.frame});
    annotate(notes, set, polled_values(trace));
    slice(traces_, trace.begin_ns, trace.end_ns, "one-shot trace", notes);
    for (const traced_batch& batch : trace.batches) add_batch(set, trace, batch);
    if (trace.unflagged) {
      for (const gpu_job& job : *trace.unflagged) add_unflagged(trace, job);
    }

    counter_tracks<Writer>& counters = free_counters(set, trace);
    for_each_step(trace.polls, [&](std::size_t index, const std::optional<window>& step,
                                   std::span<const sample> samples) {
      counters.step(set, index, step, samples);
    });
    counters.interrupt(trace.end_ns);
  }

 private:
  struct counter_lane {
    std::uint32_t set;
    std::uint64_t free_ns;
    counter_tracks<Writer> tracks;
  };

  void add_batch(std::uint32_t set, const one_shot_trace& trace, const traced_batch& batch) {
    std::vector<annotation> notes{{"overlapped ns", "unknown"}};
    if (batch.overlapped_ns) notes.back().value = *batch.overlapped_ns;
    if (!batch.engine.empty()) notes.push_back({"engine", trace_text(batch.engine)});
    if (!batch.label.empty()) notes.push_back({"label", trace_text(batch.label)});
    if (!batch.begin_ns || !batch.end_ns) {
      notes.push_back({"end", concat("unknown: ", why_untimed(trace, batch))});
      return slice(batches_, batch.flagged_ns, batch.flagged_ns, trace_text(batch.name), notes);
    }
    if (batch.estimated) notes.push_back({"estimated", "yes"});
    if (batch.may_hold_idle) notes.push_back({"may hold idle time", "yes"});
    for (const batch_statistic& one : batch.statistics) {
      annotate_counter(notes, {one.counter.get(), 1}, {.value = one.value});
    }
    annotate(notes, set, polled_values(trace, &batch));
    slice(batches_, *batch.begin_ns, *batch.end_ns, trace_text(batch.name), notes);
  }

  void add_unflagged(const one_shot_trace& trace, const gpu_job& job) {
    std::vector<annotation> notes = job_notes(job);
    if (!job.end_ns) notes.push_back({"end", "unknown: it outlasted the trace"});
    slice(unflagged_, job.start_ns, job.end_ns.value_or(trace.end_ns),
          "job on " + trace_text(engine_label(job.device, job.engine)), notes);
  }

  void annotate(std::vector<annotation>& notes, std::uint32_t set,
                std::span<const counter_value> values) const {
    const std::vector<counter_info>& counters = info_.counter_sets[set];
    for (std::uint32_t i = 0; i < counters.size(); ++i) {
      if (!is_shown(counters, i)) continue;
      annotate_counter(notes, counters, {set, i, values[i]},
                       is_upper_bound(counters[i], values[i]));
    }
  }

  void slice(lanes& row, std::uint64_t begin_ns, std::uint64_t end_ns, const std::string& text,
             annotations notes) {
    const auto [name, added] = names_.try_emplace(text);
    if (added) name->second = out_.add_name(text);
    end_ns = std::max(begin_ns, end_ns);
    const track_id track = row.take(out_, begin_ns, end_ns);
    out_.begin(track, begin_ns, name->second, notes);
    out_.end(track, end_ns, name->second, {});
  }

  // Traces of the same counters share tracks, unless they overlap.
  counter_tracks<Writer>& free_counters(std::uint32_t set, const one_shot_trace& trace) {
    for (counter_lane& lane : counters_) {
      if (lane.set != set || lane.free_ns > trace.begin_ns) continue;
      lane.free_ns = trace.end_ns;
      return lane.tracks;
    }
    const std::string copy = counters_.empty() ? "" : " #" + std::to_string(counters_.size() + 1);
    counters_.push_back({set, trace.end_ns, {info_, out_, concat("one-shot", copy, ": ")}});
    return counters_.back().tracks;
  }

  const capture_info& info_;
  Writer& out_;
  lanes traces_{"one-shot traces"};
  lanes batches_{"one-shot batches"};
  lanes unflagged_{"one-shot unflagged work"};
  std::list<counter_lane> counters_;
  std::map<std::string, name_id> names_;
};

}  // namespace gputap::inline v2::detail
