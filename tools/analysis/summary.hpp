// All that `gputap report` says of a capture, from its frame index and one full pass. Memory grows
// with the numbers of names, threads, frames and traced batches, and not with the number of scopes,
// spans or jobs. docs/reference/output.md defines each figure.
#pragma once

#include <analysis/clients.hpp>
#include <analysis/driver_calls.hpp>
#include <analysis/engines.hpp>
#include <analysis/gpu_passes.hpp>
#include <analysis/losses.hpp>
#include <analysis/measurements.hpp>
#include <analysis/points.hpp>
#include <analysis/run_ending.hpp>
#include <analysis/scopes.hpp>
#include <gputap/analysis/counters.hpp>
#include <gputap/analysis/frame_index.hpp>
#include <gputap/analysis/frames.hpp>
#include <gputap/analysis/one_shots.hpp>
#include <gputap/capture/reader.hpp>

namespace gputap::inline v2::detail {

// Refers to its capture's `info()`, for names and counters.
struct capture_summary {
  frame_summary frames{};               // Of the main stream.
  std::vector<scope_summary> scopes{};  // Frames are not among them.
  std::vector<mark_summary> marks{};
  std::vector<plot_summary> plots{};
  std::vector<counter_summary> counters{};
  std::vector<measurement_summary> measurements{};
  std::vector<loss> losses{};  // In order of cause, then of item.
  std::vector<engine_summary> engines{};
  std::uint64_t job_gaps = 0;  // How often job events were lost.
  std::vector<one_shot_summary> one_shots{};
  client_summary clients{};
  std::vector<gpu_pass_summary> gpu_passes{};
  gpu_frames_summary gpu_frames{};
  std::vector<frame_summary> other_streams{};
  std::size_t streams_left_out = 0;  // The smallest, where there are very many.
  std::vector<driver_call_summary> driver_calls{};
  std::optional<capture_range>
      range{};  // With one, only the losses and clients are the whole run's.
  std::optional<run_ending::kind> ending{};  // Of the whole run, if it ended badly.
};

class summary_visitor : public capture_visitor {
 public:
  using detail_records = record_list<driver_call, call_totals, run_ending>;

  // It fills `gpu_times`, which the verdicts use too.
  summary_visitor(const capture_info& info, const frame_index& index, frame_gpu_times& gpu_times)
      : info_{info},
        index_{index},
        scopes_{info},
        counters_{info},
        measurements_{info},
        jobs_{info},
        gpu_passes_{info},
        gpu_times_{gpu_times} {
    for (const frame_stream& stream : index.streams) frames_.push_back(summarize_frames(stream));
  }

  void scope_begin(const captured_scope& scope) {
    if (scope.frame == 0) scopes_.begin(scope);
  }
  void scope_end(const captured_scope& scope) {
    if (scope.frame == 0) [[likely]] {
      scopes_.end(scope);
    } else if (scope.ending != scope_ending::ended) {
      add_unusual_end(scope);
    }
  }
  void measured(const captured_scope& scope, std::span<const captured_value> values) {
    measurements_.add(scope.name, values);
  }
  void mark(const captured_point& point) { points_.mark(point.name); }
  void plot(const captured_point& point) { points_.plot(point); }
  void sampled(std::uint32_t set, std::span<const sample> samples) {
    counters_.sampled(set, samples);
  }
  void job(const gpu_job& one) { jobs_.add(one); }
  void jobs_lost(std::uint64_t /*time_ns*/) { ++job_gaps_; }
  void client(const client_event& event) { clients_.add(event); }
  void called(const driver_call& call) { calls_.add(call); }
  void called(const call_totals& totals) { calls_.add(totals); }
  void ended(const run_ending& its) { ending_ = its.how; }
  void gpu_span(const captured_gpu_span& span) {
    gpu_passes_.add(span);
    gpu_times_.add(index_.in_main_stream(span));
  }
  void gpu_pass(const captured_gpu_pass& pass) { gpu_passes_.add(pass); }
  void gap(const captured_gap& lost) { gpu_times_.add(lost); }
  void one_shot(std::uint32_t set, const one_shot_trace& trace) {
    one_shots_.push_back(summarize_one_shot(info_.counter_sets[set], trace));
  }

  capture_summary finish(std::vector<loss> losses) {
    std::sort(losses.begin(), losses.end(), [](const loss& a, const loss& b) {
      return std::pair{a.cause, a.item} < std::pair{b.cause, b.item};
    });
    gpu_times_.finish(losses);
    return {frames_.front(),
            scopes_.finish(info_),
            points_.marks(info_),
            points_.plots(info_),
            counters_.finish(index_.range ? index_.range->from_ns : 0),
            measurements_.finish(),
            std::move(losses),
            jobs_.finish(),
            job_gaps_,
            std::move(one_shots_),
            clients_.finish(),
            gpu_passes_.finish(),
            summarize_gpu_frames(gpu_times_),
            {frames_.begin() + 1, frames_.end()},
            index_.streams_left_out,
            calls_.finish(),
            index_.range,
            ending_};
  }

 private:
  [[gnu::noinline]] void add_unusual_end(const captured_scope& frame) {
    const std::optional<frame_index::position> found = index_.find(frame.frame);
    if (!found) return;
    frames_[static_cast<std::size_t>(found->stream - index_.streams.data())].add_unusual_end(
        frame.ending, found->stream->time_ns(found->at).has_value());
  }

  const capture_info& info_;
  const frame_index& index_;
  std::vector<frame_summary> frames_;  // By stream.
  scope_summarizer scopes_;
  point_summarizer points_;
  counter_summarizer counters_;
  measurement_summarizer measurements_;
  job_summarizer jobs_;
  std::uint64_t job_gaps_ = 0;
  std::vector<one_shot_summary> one_shots_;
  client_summarizer clients_;
  gpu_pass_summarizer gpu_passes_;
  driver_call_summarizer calls_;
  std::optional<run_ending::kind> ending_;
  frame_gpu_times& gpu_times_;
};

}  // namespace gputap::inline v2::detail
