// What ran during the frames that have a timeline. Each keeps only its longest slices.
#pragma once

#include "page_plan.hpp"

#include <fmt/core.h>

#include <set>

namespace gputap::command {

// page/data.js knows these three by number.
enum class lane_kind : std::uint8_t { frames, thread, samples, queue, engine };
enum class slice_kind : std::uint8_t {
  scope,
  frame,
  wait,
  gpu_span,
  own_job,
  other_job,
  gap,
  call,
  mark,
  running,
  asleep
};
enum class slice_edge : std::uint8_t {
  exact,
  estimated,
  never_ended,
  end_lost,
  begun_earlier,
  may_hold_idle
};

struct timeline_lane {
  lane_kind kind{};
  std::int32_t tid = 0;  // 0 unless it is a thread's.
  std::string name{};
};

struct timeline_slice {
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  std::string_view name{};
  std::uint32_t lane = 0;
  slice_kind kind = slice_kind::scope;
  slice_edge edge = slice_edge::exact;
  std::uint32_t depth = 0;  // How many are around it, as far as that is known.
  std::uint64_t frame = 0;  // The one that issued a GPU span.

  std::uint64_t length_ns() const { return end_ns - begin_ns; }
};

// From one frame's begin to the next one's. A slice is in each such stretch that it overlaps.
struct frame_timeline {
  std::size_t index = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  std::size_t most = 0;
  std::vector<timeline_slice> slices{};
  std::uint64_t left_out = 0;

  void keep(const timeline_slice& slice) {
    // By length, then by lot: of many alike, those kept are spread over them all.
    const auto rank = [this](const timeline_slice& one) {
      return std::pair{std::min(one.end_ns, end_ns) - std::max(one.begin_ns, begin_ns),
                       one.begin_ns * 0x9e37'79b9'7f4a'7c15};
    };
    if (slices.size() == most) {
      if (left_out++ == 0) std::ranges::make_heap(slices, std::greater{}, rank);
      if (rank(slice) <= rank(slices.front())) return;
      std::ranges::pop_heap(slices, std::greater{}, rank);
      slices.pop_back();
    }
    slices.push_back(slice);
    if (left_out != 0) std::ranges::push_heap(slices, std::greater{}, rank);
  }
};

// Its slices' names last as long as it and the findings do.
class timeline_gatherer {
 public:
  timeline_gatherer(const findings& found, const page_plan& plan)
      : found_{found}, facts_{found.diagnosis.facts()} {
    const detail::frame_stream& stream = facts_.frames.stream;
    for (std::size_t at = 0; at < plan.slices.size(); ++at) {
      if (plan.slices[at] == 0) continue;
      timelines.push_back({at, stream.empty() ? 0 : stream.begin_ns(at),
                           at + 1 < stream.size() ? stream.begin_ns(at + 1) : UINT64_MAX,
                           plan.slices[at]});
    }
  }

  // A frame's own scope may cover only its swap, so frames are drawn from the frame index.
  void add(const captured_scope& scope) {
    const bool never_ended = scope.ending == scope_ending::unfinished;
    const std::uint64_t end_ns =
        never_ended ? std::max(scope.end_ns, facts_.info.end_ns) : scope.end_ns;
    if (scope.frame != 0 || !is_wanted(scope.begin_ns, end_ns)) return;
    const slice_edge edge = never_ended                           ? slice_edge::never_ended
                            : scope.ending == scope_ending::lost  ? slice_edge::end_lost
                            : scope.ending == scope_ending::ended ? slice_edge::exact
                                                                  : slice_edge::begun_earlier;
    keep(
        {scope.begin_ns, end_ns, facts_.info.names[scope.name], lane_of_thread(scope.thread),
         detail::is_wait(facts_.info.sites[scope.site].role) ? slice_kind::wait : slice_kind::scope,
         edge, scope.depth});
  }

  void add(const captured_gap& gap) {
    keep({gap.begin_ns, gap.end_ns, "events lost", lane_of_thread(gap.thread), slice_kind::gap});
  }

  void add(const captured_point& mark) {
    if (!is_wanted(mark.time_ns, mark.time_ns)) return;
    keep({mark.time_ns, mark.time_ns, facts_.info.names[mark.name], lane_of_thread(mark.thread),
          slice_kind::mark});
  }

  void add(const detail::driver_call& call) {
    if (!is_wanted(call.begin_ns, call.end_ns)) return;
    keep({call.begin_ns, call.end_ns, kept_name(call.name), lane_of(lane_kind::thread, call.tid),
          slice_kind::call, slice_edge::exact, UINT16_MAX});
  }

  void add(const captured_gpu_span& span) {
    add(span, span.whole_frame ? 0 : span.is_wrapper ? 1 : own_span_depth);
  }

  void add(const captured_gpu_pass& pass) { add(pass, own_span_depth + 1 + pass.depth); }

  void add(const captured_gpu_span& span, std::uint32_t depth) {
    if (span.failure || !is_wanted(span.begin_ns, span.end_ns)) return;
    keep({span.begin_ns, span.end_ns, facts_.info.names[span.name],
          lane_of(lane_kind::queue, 0, facts_.info.names[span.queue]), slice_kind::gpu_span,
          span.may_hold_idle    ? slice_edge::may_hold_idle
          : span.roughly_placed ? slice_edge::estimated
                                : slice_edge::exact,
          depth, span.frame});
  }

  void add(const gpu_job& job) {
    const std::uint64_t end_ns = job.end_ns.value_or(job.start_ns);
    if (!is_wanted(job.start_ns, end_ns)) return;
    const bool is_own = facts_.jobs.ownership.is_own(job);
    const std::string engine = job.device.empty() ? job.engine : job.engine + ", " + job.device;
    keep({job.start_ns, end_ns, is_own ? "own job" : kept_name(submitter_of(job)),
          lane_of(lane_kind::engine, 0, kept_name(engine)),
          is_own ? slice_kind::own_job : slice_kind::other_job,
          job.estimated ? slice_edge::estimated : slice_edge::exact});
  }

  // After the pass over the capture.
  void finish() {
    add_other_streams();
    const std::set<std::int32_t> sleepers = threads_whose_sleep_matters();
    for (const auto& [tid, name] : facts_.stacks.threads()) {
      add_samples(tid, detail::sample_kind::running);
      if (sleepers.contains(tid)) add_samples(tid, detail::sample_kind::asleep);
    }
    for (frame_timeline& one : timelines) drop_scopes_of_calls(one.slices);
  }

  // Empty if that frame has no timeline.
  std::span<const timeline_slice> in(std::size_t index) const {
    const auto found = std::ranges::lower_bound(timelines, index, {}, &frame_timeline::index);
    if (found == timelines.end() || found->index != index) return {};
    return found->slices;
  }

  // One thread's scopes and driver calls, cut to the frame.
  std::vector<timeline_slice> scopes_in(std::size_t index, std::int32_t tid) const {
    const detail::frame_row row = facts_.frames[index];
    std::vector<timeline_slice> out;
    for (timeline_slice one : in(index)) {
      one.begin_ns = std::max(one.begin_ns, row.begin_ns);
      one.end_ns = std::min(one.end_ns, row.end_ns);
      const timeline_lane& lane = lanes[one.lane];
      if (lane.kind == lane_kind::thread && lane.tid == tid && one.begin_ns < one.end_ns)
        out.push_back(one);
    }
    return out;
  }

  // The passes and labels that a frame issued, which the GPU may run some frames later.
  std::vector<timeline_slice> passes_of(std::size_t issuer) const {
    const std::uint64_t number = facts_.frames.stream.number(issuer);
    std::vector<timeline_slice> out;
    std::uint64_t seen_until_ns = 0;
    for (auto at = std::ranges::lower_bound(timelines, issuer, {}, &frame_timeline::index);
         at != timelines.end() && detail::first_in_flight(at->index) <= issuer; ++at) {
      for (const timeline_slice& one : at->slices) {
        if (one.frame == number && one.depth >= own_span_depth && one.begin_ns >= seen_until_ns)
          out.push_back(one);
      }
      seen_until_ns = at->end_ns;
    }
    return out;
  }

  std::string thread_title(std::int32_t tid) const {
    const auto known = std::ranges::find(facts_.info.threads, tid, &captured_thread::tid);
    const auto sampled = facts_.stacks.threads().find(tid);
    const std::string name = known != facts_.info.threads.end()         ? known->name
                             : sampled != facts_.stacks.threads().end() ? sampled->second
                                                                        : "";
    return fmt::format("Thread {}{}{}", tid, name.empty() ? "" : " ", name);
  }

  std::vector<frame_timeline> timelines;  // In order of time.
  std::vector<timeline_lane> lanes;

 private:
  static constexpr std::uint32_t own_span_depth = 2;  // A whole frame and a submit are around it.

  std::string_view kept_name(const std::string& name) { return *names_.insert(name).first; }

  std::uint32_t lane_of_thread(std::uint32_t thread) {
    return lane_of(lane_kind::thread, facts_.info.threads[thread].tid);
  }

  std::uint32_t lane_of(lane_kind kind, std::int32_t tid, std::string_view name = {}) {
    const auto [found, is_new] =
        lane_numbers_.try_emplace({kind, tid, name}, static_cast<std::uint32_t>(lanes.size()));
    if (is_new) lanes.push_back({kind, tid, lane_title(kind, tid, name)});
    return found->second;
  }

  std::string lane_title(lane_kind kind, std::int32_t tid, std::string_view name) const {
    if (kind == lane_kind::frames) return detail::concat("Frames of ", name);
    if (kind == lane_kind::queue) return detail::concat("GPU queue ", name);
    if (kind == lane_kind::engine) return detail::concat("GPU jobs on ", name);
    return thread_title(tid) + (kind == lane_kind::samples ? ", stack samples" : "");
  }

  std::string submitter_of(const gpu_job& job) const {
    std::string process = facts_.sampled.process_of(job.tid, job.client_id);
    if (!process.empty()) return process;
    return job.tid == 0 ? "unknown submitter" : fmt::format("thread {}", job.tid);
  }

  // The position of the first timeline that ends after then. Events mostly come in order.
  std::size_t first_after(std::uint64_t ns) {
    const bool holds = (hint_ == 0 || timelines[hint_ - 1].end_ns <= ns) &&
                       (hint_ == timelines.size() || ns < timelines[hint_].end_ns);
    if (!holds) {
      hint_ = static_cast<std::size_t>(
          std::ranges::upper_bound(timelines, ns, {}, &frame_timeline::end_ns) - timelines.begin());
    }
    return hint_;
  }

  bool reaches(std::size_t at, std::uint64_t begin_ns, std::uint64_t end_ns) const {
    return at < timelines.size() && begin_ns <= end_ns &&
           (timelines[at].begin_ns < end_ns || timelines[at].begin_ns <= begin_ns);
  }

  bool is_wanted(std::uint64_t begin_ns, std::uint64_t end_ns) {
    return reaches(first_after(begin_ns), begin_ns, end_ns);
  }

  void keep(const timeline_slice& slice) {
    for (std::size_t at = first_after(slice.begin_ns); reaches(at, slice.begin_ns, slice.end_ns);
         ++at)
      timelines[at].keep(slice);
  }

  void add_other_streams() {
    for (const detail::frame_stream& stream : facts_.all_frames.streams) {
      if (&stream == &facts_.frames.stream || stream.empty()) continue;
      const std::int32_t tid = facts_.info.threads[stream.thread(0)].tid;
      const std::string name =
          stream.name != 0 ? facts_.info.names[stream.name] : fmt::format("thread {}", tid);
      const std::uint32_t lane = lane_of(lane_kind::frames, 0, kept_name(name));
      for (std::size_t at = 0; at < stream.size(); ++at) {
        const detail::indexed_frame one = stream[at];
        if (one.has_time) keep({one.begin_ns, one.end_ns, "frame", lane, slice_kind::frame});
      }
    }
  }

  // Most threads sleep most of the time. These are the app's that record, or that held a frame up.
  std::set<std::int32_t> threads_whose_sleep_matters() const {
    std::set<std::int32_t> tids;
    for (const captured_thread& thread : facts_.info.threads) tids.insert(thread.tid);
    for (const problem& one : found_.problems) {
      for (const detail::culprit* at = &one.worst.culprit; at != nullptr; at = at->waited_for.get())
        tids.insert(at->tid);
    }
    return tids;
  }

  // The innermost of the app's own, or else the innermost of all.
  std::string_view function_of(std::uint32_t stack) {
    const auto [found, is_new] = functions_.try_emplace(stack, "unknown code");
    if (!is_new) return found->second;
    const detail::stack_table& table = facts_.stacks.table;
    const std::vector<detail::stack_table::entry> entries = table.entries(stack);
    if (entries.empty()) return found->second;
    const auto own =
        std::ranges::find_if(entries, [&](const auto& one) { return table[one].is_own; });
    const detail::stack_frame& frame = table[own == entries.end() ? entries.front() : *own];
    const bool has_name = frame.has_name || frame.is_own || frame.module.empty();
    return found->second = has_name ? frame.function : frame.module;
  }

  // Samples in one function that follow each other become one slice.
  void add_samples(std::int32_t tid, detail::sample_kind kind) {
    constexpr std::uint64_t widest_gap_ns = 200'000;
    std::optional<timeline_slice> run;
    for (const detail::stack_sample& sample : facts_.stacks.of(tid, kind)) {
      if (!is_wanted(sample.begin_ns, sample.end_ns)) continue;
      const std::string_view name = function_of(sample.stack);
      if (run && run->name == name && sample.begin_ns - run->end_ns <= widest_gap_ns) {
        run->end_ns = sample.end_ns;
        continue;
      }
      if (run) keep(*run);
      run = timeline_slice{
          sample.begin_ns, sample.end_ns, name, lane_of(lane_kind::samples, tid),
          kind == detail::sample_kind::running ? slice_kind::running : slice_kind::asleep};
    }
    if (run) keep(*run);
  }

  // A long driver call is mostly recorded as a scope too.
  static void drop_scopes_of_calls(std::vector<timeline_slice>& slices) {
    std::map<std::tuple<std::uint32_t, std::string_view, std::uint64_t>, std::uint64_t> begins;
    for (const timeline_slice& one : slices) {
      if (one.kind == slice_kind::call) begins[{one.lane, one.name, one.end_ns}] = one.begin_ns;
    }
    std::erase_if(slices, [&](const timeline_slice& one) {
      const std::uint64_t middle_ns = one.begin_ns + one.length_ns() / 2;
      const auto call = begins.lower_bound({one.lane, one.name, middle_ns});
      return one.kind != slice_kind::call && call != begins.end() && call->second <= middle_ns &&
             std::get<0>(call->first) == one.lane && std::get<1>(call->first) == one.name;
    });
  }

  const findings& found_;
  const detail::frame_facts& facts_;
  std::set<std::string> names_;
  std::map<std::tuple<lane_kind, std::int32_t, std::string_view>, std::uint32_t> lane_numbers_;
  std::unordered_map<std::uint32_t, std::string_view> functions_;  // By stack.
  std::size_t hint_ = 0;
};

}  // namespace gputap::command
