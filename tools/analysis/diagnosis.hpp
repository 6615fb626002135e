// A capture's summary, and a verdict on each of its frames. It takes a quick pass and a full one,
// in memory that grows with the frames and not with the scopes.
#pragma once

#include <analysis/summary.hpp>
#include <analysis/verdict/slow_frame.hpp>
#include <analysis/verdict/usual_frame.hpp>

namespace gputap::inline v2::detail {

struct diagnosis_options {
  std::uint64_t frame = 0;  // One to keep the scopes and passes of, even if it is not slow.
  std::function<void(double)> progress{};  // Given the share that is done, now and then.
};

// Refers to its capture's `info()`.
class diagnosis {
 public:
  static result<diagnosis> of(const capture& source, const diagnosis_options& options = {}) {
    constexpr double first_share = 0.2;
    const auto part = [&](double from, double share) {
      return [&, from, share](double done) {
        if (options.progress) options.progress(from + share * done);
      };
    };
    frame_table frames{source.info()};
    if (const auto skimmed = source.visit(frames, part(0, first_share)); !skimmed)
      return skimmed.error();
    frames.finish(options.frame);

    diagnosis made;
    made.facts_ = std::make_unique<frame_facts>(source.info(), std::move(frames));
    gatherer both{*made.facts_};
    result<std::vector<loss>> losses = source.visit(both, part(first_share, 1 - first_share));
    if (!losses) return losses.error();
    made.summary = both.finish(*std::move(losses));
    if (made.summary.frames.last_is_partial) made.facts_->frames.untime_last_frame();
    made.facts_->finish(both.gpu_times());
    made.usual_ = std::make_unique<usual_frame_judge>(*made.facts_);
    made.open_at_end = std::move(both.open_at_end);
    std::ranges::sort(made.open_at_end, {}, [](const captured_scope& scope) {
      return std::pair{scope.thread, scope.depth};
    });
    return made;
  }

  capture_summary summary;
  std::vector<captured_scope> open_at_end;  // Up to 256, by thread, outermost first.

  const frame_facts& facts() const noexcept { return *facts_; }
  const std::vector<frame_row>& frames() const noexcept { return facts_->frames.rows; }

  // Of a frame that `has_time`. A verdict names its scope or pass only if the frame `is_detailed`.
  frame_verdict verdict(std::size_t index) const {
    const frame_row& row = frames()[index];
    frame_verdict out{row.number, row.end_ns - row.begin_ns, row.is_slow};
    const std::optional<thread_split> split = facts_->split(index);
    const std::optional<thread_split> usual = facts_->usual_split;
    if (!split || !usual) {
      out.missing = lacking::thread_times;
    } else if (facts_->scopes.lost_events(index)) {
      out.missing = lacking::events;
    } else if (row.is_slow) {
      slow_frame_judge{*facts_, index, *split, *usual, out}.judge();
    } else {
      usual_->judge(index, *split, out);
    }
    if (facts_->gpu.is_in_software()) allow_for_software(out);
    return out;
  }

  // The positions of up to `count` slow frames, slowest first.
  std::vector<std::size_t> worst(std::size_t count) const {
    std::vector<std::size_t> slow;
    for (std::size_t i = 0; i < frames().size(); ++i) {
      if (frames()[i].is_slow) slow.push_back(i);
    }
    const auto kept = slow.begin() + static_cast<std::ptrdiff_t>(std::min(count, slow.size()));
    std::ranges::partial_sort(slow, kept, {},
                              [&](std::size_t i) { return std::pair{-frames()[i].time_ns(), i}; });
    slow.erase(kept, slow.end());
    return slow;
  }

 private:
  class gatherer : public summary_visitor {
   public:
    explicit gatherer(frame_facts& facts) : summary_visitor{facts.info}, facts_{facts} {}

    // Flattened, since in a large file the compiler stops inlining before it gets to these.
    [[gnu::flatten]] void scope_end(const captured_scope& scope) {
      summary_visitor::scope_end(scope);
      if (scope.frame == 0 && scope.ending == scope_ending::ended) [[likely]] {
        facts_.scopes.add(first_alike(scope.name), scope);
      } else {
        end_unusual(scope);
      }
    }
    void gap(const captured_gap& lost) {
      summary_visitor::gap(lost);
      facts_.scopes.add(lost);
    }
    void gpu_span(const captured_gpu_span& span) {
      summary_visitor::gpu_span(span);
      facts_.gpu.add(first_alike(span.name), span);
    }
    void job(const gpu_job& one) {
      summary_visitor::job(one);
      facts_.gpu.add(one);
    }
    void jobs_lost(std::uint64_t time_ns) {
      summary_visitor::jobs_lost(time_ns);
      facts_.gpu.jobs_lost(time_ns);
    }
    void sampled(std::uint32_t set, std::span<const sample> samples) {
      summary_visitor::sampled(set, samples);
      facts_.sampled.add(set, samples);
    }
    void client(const client_event& event) {
      summary_visitor::client(event);
      facts_.sampled.add(event);
    }
    void usage(const usage_interval& interval) { facts_.sampled.add(interval); }

    std::vector<captured_scope> open_at_end;

   private:
    [[gnu::noinline]] void end_unusual(const captured_scope& scope) {
      constexpr std::size_t most_open = 256;
      if (scope.ending == scope_ending::unfinished && open_at_end.size() < most_open)
        open_at_end.push_back(scope);
      const std::vector<frame_row>& rows = facts_.frames.rows;
      if (scope.ending == scope_ending::ended && !rows.empty() &&
          rows.back().begin_ns == scope.begin_ns &&
          rows.back().number >= facts_.info.frames_begun) {
        facts_.frames.end_last_frame(scope.end_ns);
      }
    }

    frame_facts& facts_;
  };

  diagnosis() = default;

  // Such a renderer has no jobs, clients or clock, and its own threads are not followed.
  static void allow_for_software(frame_verdict& out) {
    if (out.is_slow && out.cause == frame_cause::gpu_bound)
      out.add_note("A software renderer drew it, so a busy CPU would look the same");
    if (out.missing == lacking::jobs || out.missing == lacking::clients)
      out.missing = lacking::cpu_trace;
  }

  std::unique_ptr<frame_facts> facts_;
  std::unique_ptr<usual_frame_judge> usual_;
};

}  // namespace gputap::inline v2::detail
