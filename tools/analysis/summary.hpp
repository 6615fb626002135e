// All that `gputap report` says of a capture, from one pass over it. Memory grows with the numbers
// of names, threads, frames and traced batches, and not with the number of scopes, spans or jobs.
// docs/command.md defines each figure.
#pragma once

#include <analysis/clients.hpp>
#include <analysis/counters.hpp>
#include <analysis/frames.hpp>
#include <analysis/gpu_passes.hpp>
#include <analysis/losses.hpp>
#include <analysis/measurements.hpp>
#include <analysis/points.hpp>
#include <analysis/scopes.hpp>
#include <gputap/analysis/jobs.hpp>
#include <gputap/analysis/one_shots.hpp>
#include <gputap/capture/reader.hpp>

namespace gputap::inline v2::detail {

// Refers to its capture's `info()`, for names and counters.
struct capture_summary {
  frame_summary frames{};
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
};

class summary_visitor : public capture_visitor {
 public:
  explicit summary_visitor(const capture_info& info)
      : info_{info}, scopes_{info}, counters_{info}, measurements_{info}, jobs_{info} {
    // The format lets a text have several numbers. Name 0 is the frames' own, whatever the others.
    std::unordered_map<std::string_view, std::uint32_t> seen(info.names.size());
    for (std::uint32_t name = 1; name < info.names.size(); ++name) {
      first_alike_.push_back(seen.try_emplace(info.names[name], name).first->second);
    }
  }

  void scope_begin(const captured_scope& scope) {
    if (scope.frame == 0) scopes_.begin(first_alike_[scope.name], scope);
  }
  void scope_end(const captured_scope& scope) {
    if (scope.frame == 0) [[likely]] {
      scopes_.end(scope);
    } else {
      frames_.add(scope);
    }
  }
  void measured(const captured_scope& scope, std::span<const captured_value> values) {
    measurements_.add(first_alike_[scope.name], values);
  }
  void mark(const captured_point& point) { points_.mark(first_alike_[point.name]); }
  void plot(const captured_point& point) { points_.plot(first_alike_[point.name], point); }
  void sampled(std::uint32_t set, std::span<const sample> samples) {
    counters_.sampled(set, samples);
  }
  void job(const gpu_job& one) { jobs_.add(one); }
  void jobs_lost(std::uint64_t /*time_ns*/) { ++job_gaps_; }
  void client(const client_event& event) { clients_.add(event); }
  void gpu_span(const captured_gpu_span& span) {
    gpu_passes_.add(first_alike_[span.name], first_alike_[span.queue], span);
    gpu_times_.add(span);
  }
  void gap(const captured_gap& lost) { gpu_times_.add(lost); }
  void one_shot(std::uint32_t set, const one_shot_trace& trace) {
    one_shots_.push_back(summarize_one_shot(info_.counter_sets[set], trace));
  }

  capture_summary finish(std::vector<loss> losses) {
    std::sort(losses.begin(), losses.end(), [](const loss& a, const loss& b) {
      return std::pair{a.cause, a.item} < std::pair{b.cause, b.item};
    });
    gpu_times_.finish(losses);
    return {frames_.finish(info_.frames_begun),
            scopes_.finish(info_),
            points_.marks(info_),
            points_.plots(info_),
            counters_.finish(),
            measurements_.finish(),
            std::move(losses),
            jobs_.finish(),
            job_gaps_,
            std::move(one_shots_),
            clients_.finish(),
            gpu_passes_.finish(info_),
            summarize_gpu_frames(gpu_times_)};
  }

  std::uint32_t first_alike(std::uint32_t name) const noexcept { return first_alike_[name]; }
  const frame_gpu_times& gpu_times() const noexcept { return gpu_times_; }

 private:
  const capture_info& info_;
  std::vector<std::uint32_t> first_alike_{0};
  frame_summarizer frames_;
  scope_summarizer scopes_;
  point_summarizer points_;
  counter_summarizer counters_;
  measurement_summarizer measurements_;
  job_summarizer jobs_;
  std::uint64_t job_gaps_ = 0;
  std::vector<one_shot_summary> one_shots_;
  client_summarizer clients_;
  gpu_pass_summarizer gpu_passes_;
  frame_gpu_times gpu_times_;
};

inline result<capture_summary> summarize(const capture& source) {
  summary_visitor visitor{source.info()};
  result<std::vector<loss>> losses = source.visit(visitor);
  if (!losses) return losses.error();
  return visitor.finish(*std::move(losses));
}

}  // namespace gputap::inline v2::detail
