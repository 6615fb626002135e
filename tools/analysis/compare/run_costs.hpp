// The full pass over a run: what each scope, driver call, GPU pass and counter came to in each
// block of frames. Memory grows with the number of names alone.
#pragma once

#include <analysis/compare/metric.hpp>
#include <analysis/compare/run_threads.hpp>
#include <gputap/analysis/intervals.hpp>
#include <gputap/capture/driver_calls.hpp>
#include <gputap/capture/scope_stack.hpp>
#include <gputap/core/universal.hpp>

#include <bitset>
#include <numeric>
#include <unordered_map>

namespace gputap::inline v2::detail::compare {

class cost_collector : public capture_visitor {
 public:
  using detail_records = record_list<thread_snapshot, driver_call, call_totals>;

  cost_collector(const capture_info& info, const frame_list& frames)
      : cpu_times{info, frames},
        info_{info},
        frames_{frames},
        work_{info},
        tracker_{info},
        read_ns_(info.counter_sets.size()) {
    scopes_.resize(info.names.size());
    for (const std::vector<counter_info>& set : info.counter_sets) {
      std::vector<counter_tally*>& tallies = counters_by_set_.emplace_back(set.size());
      for (std::size_t i = 0; i < set.size(); ++i) {
        if (is_shown(set, i)) tallies[i] = &counters_[metric_of(set[i])];
      }
    }
  }

  void scope_begin(const captured_scope& scope) {
    if (scope.frame == 0) ++open_calls_[call_key(scope)];
  }

  // A scope belongs to the frame in which it began, whatever its thread.
  void scope_end(const captured_scope& scope) {
    if (scope.frame != 0) return;
    const bool outermost = --open_calls_[call_key(scope)] == 0;
    const run_frame* const frame = frames_.at(scope.begin_ns);
    if (frame == nullptr || !frame->has_all_scopes()) return;
    std::unique_ptr<time_tally>& tally = scopes_[scope.name];
    if (!tally) tally = std::make_unique<time_tally>();
    const std::size_t part = frames_.block_of(*frame);
    if (scope.ending != scope_ending::ended) tally->total_unknown.set(part);
    tally->is_wait |= is_wait(info_.sites[scope.site].role);
    if (!scope.self_ns) tally->own_unknown.set(part);
    tally->add(part, *frame, outermost ? scope.end_ns - scope.begin_ns : 0,
               scope.self_ns.value_or(0));
  }

  void called(const driver_call& call) {
    count_call(call.name, call.begin_ns, call.end_ns - call.begin_ns);
  }
  void called(const call_totals& all) {
    for (const call_total& total : all.totals) count_call(total.name, all.time_ns, total.ns);
  }

  bool saw_calls() const noexcept { return saw_calls_; }

  void threads(const thread_snapshot& snapshot) { cpu_times.add(snapshot); }

  void gpu_span(const captured_gpu_span& span) {
    if (span.failure || span.whole_frame) return;
    if (pass_tally* const tally = count(span, frames_.index.in_main_stream(span).frame))
      tally->is_wrapper |= span.is_wrapper;
  }

  void gpu_pass(const captured_gpu_pass& pass) {
    ++found_passes_;
    pass_tally* const tally = count(pass, main_frame_of(frames_.index, pass));
    if (tally != nullptr && !std::exchange(tally->is_found, true)) tally->parent = pass.parent;
  }

  // How many passes `gputap record` found and kept.
  std::uint64_t found_passes() const noexcept { return found_passes_; }

  void sampled(std::uint32_t set, std::span<const sample> samples) {
    std::uint64_t end_ns = 0;
    for (const sample& one : samples) end_ns = std::max(end_ns, one.time_ns);
    const std::optional<window> between = tracker_.next(set, samples);
    std::vector<std::uint64_t>& read_ns = read_ns_[set];
    read_ns.resize(samples.size());
    for (std::size_t i = 0; i < counters_by_set_[set].size(); ++i) {
      counter_tally* const tally = counters_by_set_[set][i];
      if (tally == nullptr || !was_read(samples[i]) || end_ns <= read_ns[i]) continue;
      const std::uint64_t begin_ns = std::exchange(read_ns[i], end_ns);
      const std::optional<double> from = frames_.progress_at(begin_ns);
      const std::optional<double> to = frames_.progress_at(end_ns);
      if (!between || !from || !to) continue;
      const counter_info& counter = info_.counter_sets[set][i];
      const std::size_t part = frames_.block_of(*frames_.at(begin_ns));
      const auto ns = static_cast<double>(end_ns - begin_ns);
      const counter_value read = (*between)[i];
      tally->add(part, read, ns,
                 counter.kind == counter_kind::total ? std::optional{*to - *from} : std::nullopt);
      if (counter.name != universal::busy_self) continue;
      // A share that is sampled, or that lacks some of the work, is too rough to gate on.
      counter_value busy_ns;
      if (read.value && read.quality == quality::exact) busy_ns.value = *read.value * ns;
      engine_times_[counter.device].add(part, busy_ns, ns, *to - *from);
    }
  }

  void add_scopes(figures& out, bool known) const {
    const frame_counts counts = count_frames([](const run_frame& f) { return f.has_all_scopes(); });
    for (std::size_t name = 0; name < scopes_.size(); ++name) {
      if (!scopes_[name]) continue;
      out[{metric_kind::scope, info_.names[name], "", "ns", true}] =
          known ? scopes_[name]->over(counts) : figure{};
    }
  }

  void add_calls(figures& out) const {
    const frame_counts counts =
        count_frames([](const run_frame& f) { return f.time_ns.has_value(); });
    for (const auto& [name, tally] : calls_)
      out[{metric_kind::call, name, "", "ns", true}] = tally.over(counts);
  }

  void add_passes(figures& out, bool knows_spans, bool knows_found) const {
    const frame_counts counts = count_frames([](const run_frame& f) { return f.has_gpu_time; });
    for (const auto& [key, tally] : passes_) {
      figure& pass =
          out[{metric_kind::pass, info_.names[key.first], info_.names[key.second], "ns", true}];
      if (tally.is_found ? knows_found : knows_spans) {
        pass = tally.over(counts);
        pass.pass.work = tally.work.per_frame(counts.all);
        pass.pass.work_in_slow = tally.work_in_slow.per_frame(counts.slow);
      }
      if (tally.parent != 0) pass.pass.parent = info_.names[tally.parent];
      pass.pass.is_found = tally.is_found;
      pass.pass.is_wrapper = tally.is_wrapper;
    }
  }

  // The process's own engine time for each frame, on the device that it used most.
  void add_engine_time(figures& out) const {
    std::optional<estimate> most;
    for (const auto& [device, tally] : engine_times_) {
      const std::optional<estimate> mean =
          tally.known_ns > tally.unknown_ns ? mean_of(tally.parts) : std::nullopt;
      if (mean && mean->value > (most ? most->value : 0)) most = mean;
    }
    if (most) out[{metric_kind::gpu, "engine"}].amount = most;
  }

  void add_counters(figures& out) const {
    for (const auto& [which, tally] : counters_) {
      const bool known = !tally.saturated && tally.known_ns > tally.unknown_ns;
      out[which].amount = known ? mean_of(tally.parts) : std::nullopt;
      if (which.kind != metric_kind::memory) continue;
      // A peak is one reading, so only other runs can tell how far it varies.
      figure& peak = out[{metric_kind::peak, which.name, which.place, which.unit}];
      if (known) peak.amount = estimate{tally.peak, error_bars{}};
    }
  }

  thread_cpu_times cpu_times;

 private:
  using block_sums = std::array<double, block_count>;

  struct frame_counts {
    block_sums all{};
    block_sums undisturbed{};
    block_sums slow{};
  };

  struct time_tally {
    block_sums total_ns{};
    block_sums own_ns{};
    block_sums own_in_slow_ns{};
    std::bitset<block_count> total_unknown;
    std::bitset<block_count> own_unknown;
    bool is_wait = false;

    void add(std::size_t part, const run_frame& frame, std::uint64_t total, std::uint64_t own) {
      total_ns[part] += static_cast<double>(total);
      if (!frame.is_disturbed) own_ns[part] += static_cast<double>(own);
      if (frame.is_slow) own_in_slow_ns[part] += static_cast<double>(own);
    }

    figure over(const frame_counts& frames) const {
      figure out{.amount = per_frame(total_ns, frames.all, total_unknown), .is_wait = is_wait};
      if (const auto own = per_frame(own_ns, frames.undisturbed, own_unknown))
        out.own_ns = own->value;
      if (const auto own = per_frame(own_in_slow_ns, frames.slow, own_unknown)) {
        out.own_in_slow_ns = own->value;
      }
      return out;
    }

    static std::optional<estimate> per_frame(const block_sums& sums, const block_sums& frames,
                                             std::bitset<block_count> unknown) {
      if (unknown.count() > block_count / 2) return std::nullopt;
      blocks parts{};
      for (std::size_t i = 0; i < block_count; ++i) {
        if (!unknown[i]) parts[i] = {sums[i], frames[i]};
      }
      return mean_of(parts);
    }
  };

  struct work_tally {
    std::array<double, statistic::count> sums{};
    std::array<std::uint64_t, statistic::count> known{};
    std::uint64_t spans = 0;

    void add(const work_counts& counts) {
      ++spans;
      for (std::size_t at = 0; at < counts.size(); ++at) {
        sums[at] += counts[at].value_or(0);
        known[at] += counts[at] ? 1 : 0;
      }
    }

    // The few spans that lack a count are taken to be like the others.
    work_counts per_frame(const block_sums& frames) const {
      const double all = std::accumulate(frames.begin(), frames.end(), 0.0);
      work_counts out;
      for (std::size_t at = 0; at < out.size(); ++at) {
        if (known[at] == 0 || !are_nearly_all_exact(spans - known[at], spans)) continue;
        out[at] = sums[at] / static_cast<double>(known[at]) * static_cast<double>(spans) / all;
      }
      return out;
    }
  };

  struct pass_tally {
    time_tally all{};
    time_tally exact{};
    time_tally inexact{};  // It counts spans, in place of nanoseconds.
    std::uint64_t spans = 0;
    std::uint64_t upper_bounds = 0;
    double exact_ns = 0;
    work_tally work{};
    work_tally work_in_slow{};
    std::uint32_t parent = 0;
    bool is_found = false;
    bool is_wrapper = false;

    void add(std::size_t part, const run_frame& frame, const captured_gpu_span& span) {
      const std::uint64_t ns = span.end_ns - span.begin_ns;
      all.add(part, frame, ns, ns);
      ++spans;
      if (span.may_hold_idle) {
        inexact.add(part, frame, 1, 1);
        ++upper_bounds;
      } else {
        exact.add(part, frame, ns, ns);
        exact_ns += static_cast<double>(ns);
      }
    }

    // Leaving out the few upper bounds would make the pass seem cheaper, so each counts as the
    // mean of the exact spans.
    figure over(const frame_counts& frames) const {
      if (!are_nearly_all_exact(upper_bounds, spans)) {
        return {.amount = all.over(frames).amount, .is_upper_bound = true};
      }
      const double mean_ns = exact_ns / static_cast<double>(spans - upper_bounds);
      time_tally filled = exact;
      for (const auto sums :
           {&time_tally::total_ns, &time_tally::own_ns, &time_tally::own_in_slow_ns}) {
        for (std::size_t i = 0; i < block_count; ++i)
          (filled.*sums)[i] += mean_ns * (inexact.*sums)[i];
      }
      return filled.over(frames);
    }
  };

  struct counter_tally {
    blocks parts{};
    double peak = 0;
    double known_ns = 0;
    double unknown_ns = 0;
    bool saturated = false;

    // A total is shared among the frames; anything else is weighted by time.
    void add(std::size_t part, const counter_value& read, double ns, std::optional<double> frames) {
      if (!read.value || !std::isfinite(*read.value) || *read.value < 0) {
        unknown_ns += ns;
        return;
      }
      known_ns += ns;
      saturated |= read.quality == quality::saturated;
      parts[part].sum += frames ? *read.value : *read.value * ns;
      parts[part].weight += frames.value_or(ns);
      peak = std::max({peak, *read.value, read.begin.value_or(0), read.peak.value_or(0)});
    }
  };

  void count_call(const std::string& name, std::uint64_t at_ns, std::uint64_t ns) {
    saw_calls_ = true;
    const run_frame* const frame = frames_.at(at_ns);
    if (frame != nullptr && frame->time_ns)
      calls_[name].add(frames_.block_of(*frame), *frame, ns, ns);
  }

  // Null if that frame does not count.
  pass_tally* count(const captured_gpu_span& span, std::uint64_t number) {
    const run_frame* const frame = frames_.numbered(number);
    if (frame == nullptr || !frame->has_gpu_time) return nullptr;
    pass_tally& tally = passes_[{span.name, span.queue}];
    tally.add(frames_.block_of(*frame), *frame, span);
    const work_counts counts = work_.counts_of(span);
    tally.work.add(counts);
    if (frame->is_slow) tally.work_in_slow.add(counts);
    return &tally;
  }

  static metric metric_of(const counter_info& counter) {
    const bool is_memory = counter.kind == counter_kind::gauge && counter.unit == "bytes";
    return {is_memory ? metric_kind::memory : metric_kind::counter, counter.name, counter.device,
            counter.unit, counter.kind == counter_kind::total};
  }

  // Time inside a call of the same name on the same thread counts once.
  static std::uint64_t call_key(const captured_scope& scope) {
    return std::uint64_t{scope.thread} << 32 | scope.name;
  }

  frame_counts count_frames(bool (*counts)(const run_frame&)) const {
    frame_counts out;
    for (const run_frame& frame : frames_.frames) {
      if (!counts(frame)) continue;
      ++out.all[frames_.block_of(frame)];
      if (!frame.is_disturbed) ++out.undisturbed[frames_.block_of(frame)];
      if (frame.is_slow) ++out.slow[frames_.block_of(frame)];
    }
    return out;
  }

  const capture_info& info_;
  const frame_list& frames_;
  std::unordered_map<std::uint64_t, std::uint32_t> open_calls_;
  std::vector<std::unique_ptr<time_tally>> scopes_;
  std::map<std::string, time_tally> calls_;
  bool saw_calls_ = false;
  std::map<std::pair<std::uint32_t, std::uint32_t>, pass_tally> passes_;
  std::uint64_t found_passes_ = 0;
  work_reader work_;
  interval_tracker tracker_;
  std::vector<std::vector<std::uint64_t>> read_ns_;  // When each counter was last read.
  std::map<metric, counter_tally> counters_;
  std::map<std::string, counter_tally> engine_times_;         // By device.
  std::vector<std::vector<counter_tally*>> counters_by_set_;  // Null for those not shown.
};

}  // namespace gputap::inline v2::detail::compare
