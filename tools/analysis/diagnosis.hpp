// A capture's summary, and a verdict on each of its frames. It takes a quick pass and a full one,
// in memory that grows with the frames and not with the scopes.
#pragma once

#include <analysis/summary.hpp>
#include <analysis/verdict/culprit_search.hpp>
#include <analysis/verdict/pauses.hpp>
#include <analysis/verdict/slow_frame.hpp>
#include <analysis/verdict/usual_frame.hpp>
#include <gputap/analysis/pass_frames.hpp>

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
    first_pass first{source.info()};
    if (const auto skimmed = source.visit(first, part(0, first_share)); !skimmed)
      return skimmed.error();

    diagnosis made;
    made.facts_ = std::make_unique<frame_facts>(source.info(), first.finish_index(),
                                                std::move(first.own_engines), options.frame);
    second_pass both{*made.facts_};
    result<std::vector<loss>> losses = source.visit(both, part(first_share, 1 - first_share));
    if (!losses) return losses.error();
    made.summary = both.finish(*std::move(losses));
    made.facts_->finish();
    made.find_pauses();
    made.open_at_end = std::move(both.open_at_end);
    std::ranges::sort(made.open_at_end, {}, [](const captured_scope& scope) {
      return std::pair{scope.thread, scope.depth};
    });
    return made;
  }

  capture_summary summary;
  std::vector<std::size_t> pauses;          // Their positions among the frames.
  std::vector<captured_scope> open_at_end;  // Up to 256, by thread, outermost first.

  const frame_facts& facts() const noexcept { return *facts_; }
  const frame_table& frames() const noexcept { return facts_->frames; }

  // Of a frame that `has_time`. A verdict names its scope or pass only if the frame `is_detailed`.
  frame_verdict verdict(std::size_t index) const {
    const frame_row row = frames()[index];
    frame_verdict out{row.number, row.end_ns - row.begin_ns, row.is_slow};
    if (frames().is_longer(index)) out.usual_ns = frames().usual_ns(index);
    const std::optional<thread_split> split = facts_->split(index, row);
    if (!split) {
      out.missing = missing_data::thread_times;
    } else if (frames().is_longer(index) && !facts_->usual(index).split) {
      out.missing = missing_data::typical_frames;
    } else if (facts_->scopes.lost_events(index)) {
      out.missing = missing_data::events;
    } else if (was_stopped(*facts_, index, *split)) {
      blame_stop(*facts_, index, *split, out);
    } else if (frames().is_longer(index)) {
      const thread_split growth = facts_->growth(index).value_or(*split);
      slow_frame_judge{*facts_, index, *split, growth, out}.judge();
      culprit_search{*facts_, index, growth, out}.search();
    } else {
      usual_frame_judge{*facts_, index, row, *split, out}.judge();
    }
    if (!out.culprit.empty()) {
      out.culprit.thread = facts_->info.threads[row.thread].name;
      out.culprit.tid = facts_->tid_of(index);
    }
    if (facts_->gpu.is_in_software()) allow_for_software(out);
    return out;
  }

 private:
  struct first_pass : frame_index_builder {
    explicit first_pass(const capture_info& info) : frame_index_builder{info}, ownership{info} {}
    void job(const gpu_job& one) {
      if (ownership.is_own(one)) own_engines.emplace(one.device, one.engine);
    }

    job_ownership ownership;
    engine_set own_engines;
  };

  // Makes the summary, and gathers the evidence for the verdicts on the way.
  class second_pass : public summary_visitor {
   public:
    explicit second_pass(frame_facts& facts)
        : summary_visitor{facts.info, facts.all_frames, facts.gpu.times}, facts_{facts} {}

    using detail_records =
        record_list<thread_snapshot, driver_call, call_totals, code_module, code_place, call_stack,
                    stack_sample, sampled_span, run_ending>;

    // Flattened, since in a large file the compiler stops inlining before it gets to these.
    [[gnu::flatten]] void scope_begin(const captured_scope& scope) {
      summary_visitor::scope_begin(scope);
      facts_.scopes.begin(scope);
    }
    [[gnu::flatten]] void scope_end(const captured_scope& scope) {
      summary_visitor::scope_end(scope);
      facts_.scopes.end(scope);
      if (scope.ending == scope_ending::unfinished) [[unlikely]] {
        note_open(scope);
      }
    }
    void gap(const captured_gap& lost) {
      summary_visitor::gap(lost);
      facts_.scopes.add(lost);
    }
    void gpu_span(const captured_gpu_span& span) {
      summary_visitor::gpu_span(span);
      facts_.gpu.add(facts_.all_frames.in_main_stream(span));
    }
    void gpu_pass(const captured_gpu_pass& pass) {
      summary_visitor::gpu_pass(pass);
      facts_.gpu.add(pass, main_frame_of(facts_.all_frames, pass));
    }
    void job(const gpu_job& one) {
      summary_visitor::job(one);
      facts_.jobs.add(one);
    }
    void jobs_lost(std::uint64_t time_ns) {
      summary_visitor::jobs_lost(time_ns);
      facts_.jobs.jobs_lost(time_ns);
    }
    void sampled(std::uint32_t set, std::span<const sample> samples) {
      summary_visitor::sampled(set, samples);
      facts_.clock.add(set, samples);
      facts_.memory.add(set, samples);
    }
    void client(const client_event& event) {
      summary_visitor::client(event);
      facts_.sampled.add(event);
    }
    void usage(const usage_interval& interval) { facts_.sampled.add(interval); }
    void threads(const thread_snapshot& snapshot) { facts_.threads.add(snapshot); }
    void called(const auto& calls) {
      summary_visitor::called(calls);
      facts_.calls.add(calls);
    }
    bool stacks(const auto& record) { return facts_.stacks.add(record); }

    std::vector<captured_scope> open_at_end;

   private:
    [[gnu::noinline]] void note_open(const captured_scope& scope) {
      constexpr std::size_t most_open = 256;
      if (open_at_end.size() < most_open) open_at_end.push_back(scope);
    }

    frame_facts& facts_;
  };

  diagnosis() = default;

  // A pause is no frame that anybody waited for, so the frame times leave it out. A frame that
  // triggered the flight recorder is what its capture is about.
  void find_pauses() {
    for (std::size_t i = 0; i < frames().size(); ++i) {
      if (!frames().is_slow(i)) continue;
      const frame_row row = frames()[i];
      if (row.time_ns() < threshold::pause_ns ||
          std::ranges::count(facts_->info.triggers, row.number, &captured_trigger::frame) != 0 ||
          !was_idle(*facts_, i))
        continue;
      facts_->frames.call_pause(i);
      pauses.push_back(i);
    }
    if (!pauses.empty()) measure_times(pauses, frames().stream, summary.frames);
  }

  // Such a renderer has no jobs, clients or clock.
  static void allow_for_software(frame_verdict& out) {
    if (out.is_slow && out.cause == frame_cause::gpu_bound)
      out.add_note("A software renderer drew it, so a busy CPU would look the same");
    if (out.missing == missing_data::jobs || out.missing == missing_data::clients)
      out.missing = missing_data::cpu_trace;
  }

  std::unique_ptr<frame_facts> facts_;
};

}  // namespace gputap::inline v2::detail
