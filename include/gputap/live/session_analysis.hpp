// Makes the live figures of one session from its chunks, with the capture's own decoder.
#pragma once

#include <gputap/analysis/counters.hpp>
#include <gputap/analysis/frames.hpp>
#include <gputap/capture/player.hpp>
#include <gputap/live/recent_hitches.hpp>

#include <numeric>

namespace gputap::inline v2::detail {

// Not thread-safe. Its memory grows with the names and the threads, and not with time.
class session_analysis {
 public:
  explicit session_analysis(std::size_t frames) : frames_{frames} {}
  session_analysis(const session_analysis&) = delete;
  session_analysis& operator=(const session_analysis&) = delete;
  ~session_analysis() = default;

  // Takes what a `chunk_tap` was given. False if that is beyond a capture's limits. A scope may
  // come before the boundary of its frame, in another thread's chunk, so the frames are read first.
  bool take(std::string_view chunks) {
    constexpr std::size_t anchors_kept = 4096;  // They span at least six minutes.
    const bool has_frames =
        for_each_chunk(chunks, [&](const chunk_header& chunk, std::string_view payload) {
          is_final_ |= chunk.type == chunk_type::done;
          return catalog_.take_in(chunk.type, chunk.subject, payload) &&
                 (chunk.type != chunk_type::events ||
                  skimmer_.play(chunk.type, chunk.subject, payload));
        });
    if (!has_frames) return false;
    frames_.update(catalog_.info, is_final_);
    const bool has_rest =
        for_each_chunk(chunks, [&](const chunk_header& chunk, std::string_view payload) {
          return player_.play(chunk.type, chunk.subject, payload);
        });
    if (!has_rest) return false;
    end_step();
    catalog_.clock.keep_latest(anchors_kept);
    return true;
  }

  void describe(live_figures& out) {
    hitches_.update(frame_table{frames_.main(), 0}, frames_);
    describe_frames(out);
    scopes_.list(out.scopes);
    passes_.list(out.passes);
    hitches_.list(out.slow_frames);
    describe_counters(out.counters);
    out.lost_events = dropped([](const loss& one) { return one.item != lost_item::name; });
    out.is_simulated = catalog_.info.simulated;
    out.is_final = is_final_;
  }

 private:
  struct events : capture_visitor {
    session_analysis& to;

    void frame_start(const captured_frame_start& start) const { to.scopes_.frame_start(start); }
    void scope_begin(const captured_scope& scope) const { to.scopes_.begin(scope); }
    void scope_end(const captured_scope& scope) const { to.scopes_.end(scope); }
    void gpu_span(const captured_gpu_span& span) const { to.passes_.add(span); }
    void gpu_pass(const captured_gpu_pass& pass) const { to.passes_.add(pass); }
    void sampled(std::uint32_t set, std::span<const sample> samples) const {
      to.counters_.sampled(set, samples);
      to.has_new_samples_ = true;
    }
    void gap(const captured_gap& lost) const { to.scopes_.lose(lost.begin_ns, lost.end_ns); }
  };

  template <class Visit>
  static bool for_each_chunk(std::string_view chunks, Visit visit) {
    for (chunk_header header; chunks.size() >= sizeof header;) {
      std::memcpy(&header, chunks.data(), sizeof header);
      if (!visit(header, chunks.substr(sizeof header, header.size))) return false;
      chunks.remove_prefix(sizeof header + header.size);
    }
    return true;
  }

  template <class Counts>
  std::uint64_t dropped(Counts counts) const {
    std::uint64_t total = 0;
    for (const loss& one : catalog_.dropped) total += counts(one) ? one.count : 0;
    return total;
  }

  void end_step() {
    constexpr std::uint64_t longest_unchanged_ns = 1'000'000'000;
    const std::uint64_t spans =
        dropped([](const loss& one) { return one.item == lost_item::gpu_span; });
    if (std::exchange(dropped_spans_, spans) != spans) passes_.lose_unsettled();
    // A thread that has no ring leaves no gap to say when it lost events.
    const std::uint64_t ringless =
        dropped([](const loss& one) { return one.cause == loss_cause::no_ring; });
    if (std::exchange(dropped_ringless_, ringless) != ringless)
      scopes_.lose(step_began_ns_, UINT64_MAX);
    step_began_ns_ = catalog_.info.end_ns;
    skimmer_.spans().finish();  // It has no use for them.
    skimmer_.spans().forget_unmatched();
    player_.spans().forget_unmatched();
    player_.spans().review_waiting(
        [&](const captured_gpu_span& span) { return !is_final_ && passes_.await(span); });
    const bool is_due = is_final_ || catalog_.info.end_ns >= typical_due_ns_;
    if (is_due) typical_due_ns_ = catalog_.info.end_ns + longest_unchanged_ns;
    scopes_.update(is_due);
    passes_.update(is_due, is_final_);
  }

  void describe_frames(live_figures& out) const {
    out.stream = frames_.main().name == 0 ? "" : catalog_.info.names[frames_.main().name].c_str();
    out.frames.clear();
    out.latest_on_gpu.reset();
    duration_histogram gpu_times;
    for (std::size_t at = frames_.first(); at < frames_.end(); ++at) {
      const indexed_frame row = frames_.main()[at];
      if (!row.has_time) continue;
      live_frame& frame =
          out.frames.emplace_back(live_frame{.number = row.number,
                                             .time_ns = row.end_ns - row.begin_ns,
                                             .cpu_ns = row.spent.running_ns,
                                             .is_slow = hitches_.is_slow(row.number)});
      const std::optional<gpu_union> on_gpu = passes_.time_of(row.number);
      if (!on_gpu) continue;
      frame.gpu_ns = on_gpu->ns;
      frame.gpu_is_upper_bound = on_gpu->is_upper_bound;
      gpu_times.add(on_gpu->ns);
      out.latest_on_gpu = frame;
    }
    out.gpu_times = gpu_times.spread();
    std::vector<std::size_t> too_old(frames_.first());
    std::iota(too_old.begin(), too_old.end(), 0);
    frame_summary summary;
    measure_times(too_old, frames_.main(), summary);
    out.frame_times = summary.times;
    out.fps = summary.fps;
  }

  // A counter that is no longer sampled has no current value.
  void describe_counters(std::vector<live_counter>& out) {
    constexpr std::uint64_t shortest_life_ns = 2'000'000'000;
    if (std::exchange(has_new_samples_, false)) sampled_ = counters_.finish();
    out.resize(sampled_.size());
    for (std::size_t at = 0; at < out.size(); ++at) {
      const counter_info& about = *sampled_[at].counter;
      const counter_interval& latest = sampled_[at].latest;
      const bool is_current =
          catalog_.info.end_ns <= latest.end_ns + std::max(4 * latest.length_ns, shortest_life_ns);
      live_counter& shown = out[at];
      std::tie(shown.device, shown.name, shown.unit, shown.kind) =
          std::tie(about.device, about.name, about.unit, about.kind);
      shown.value = is_current ? latest.value : std::nullopt;
      shown.quality = shown.value ? latest.quality : quality::unknown;
    }
  }

  catalog catalog_;
  recent_frames frames_;
  recent_scopes scopes_{catalog_.info, frames_};
  recent_passes passes_{catalog_.info, frames_};
  recent_hitches hitches_{catalog_.info, scopes_, passes_};
  counter_summarizer counters_{catalog_.info};
  capture_player<recent_frames> skimmer_{catalog_, frames_};
  events events_{{}, *this};
  capture_player<events> player_{catalog_, events_};

  std::vector<counter_summary> sampled_;
  std::uint64_t step_began_ns_ = 0;
  std::uint64_t dropped_ringless_ = 0;
  std::uint64_t dropped_spans_ = 0;
  std::uint64_t typical_due_ns_ = 0;
  bool has_new_samples_ = false;
  bool is_final_ = false;
};

}  // namespace gputap::inline v2::detail
