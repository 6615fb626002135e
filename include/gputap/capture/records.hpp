// Every kind of record that a capture's chunks hold. One `record_kind` describes each, and serves
// the writer, the reader and the tests' builder alike. docs/reference/capture-format.md gives the
// bytes.
//
//   type       The chunk that holds a list of such records. A record that is only ever nested in
//              another has none.
//   fields     Calls `io` with its fields, in order. Later ones go in `io.appended(...)`.
//   is_valid   Optional. A record that fails it makes its chunk malformed.
//   play       Gives it to a visitor, if it is an event. False makes its chunk malformed.
//
// What threads write into their rings is in ring_records.hpp.
#pragma once

#include <gputap/capture/contents.hpp>
#include <gputap/capture/format.hpp>
#include <gputap/core/counter_encoding.hpp>

namespace gputap::inline v2::detail {

// ---- Records that describe the capture. `catalog` takes them in.

template <>
struct record_kind<capture_info> {
  static constexpr chunk_type type = chunk_type::info;
  static void fields(auto& io, auto& info) {
    io(info.pid, info.simulated, info.started_unix_ns, info.process, info.processor, info.gpus);
    io.appended(info.version);
  }
};

// One instant on both of a capture's clocks.
struct clock_anchor {
  std::uint64_t ticks = 0;
  std::uint64_t ns = 0;
};

template <>
struct record_kind<clock_anchor> {
  static constexpr chunk_type type = chunk_type::anchor;
  static void fields(auto& io, auto& anchor) { io(anchor.ticks, anchor.ns); }
};

// The counter ran on for `slept_ticks` while the machine was suspended. Events from before that
// have fewer ticks than `split_ticks`, and those from after it no fewer.
struct counter_jump {
  std::uint64_t split_ticks = 0;
  std::uint64_t slept_ticks = 0;

  std::uint64_t slept_between(std::uint64_t from_ticks, std::uint64_t to_ticks) const noexcept {
    if (from_ticks >= split_ticks || to_ticks < split_ticks) return 0;
    return std::min(slept_ticks, to_ticks - from_ticks);
  }
};

// An anchor's record, with the fields that only the first one after a jump has.
struct anchor_after_jump {
  clock_anchor anchor{};
  counter_jump jump{};
};

template <>
struct record_kind<anchor_after_jump> {
  static constexpr chunk_type type = chunk_type::anchor;
  static void fields(auto& io, auto& read) {
    io(read.anchor.ticks, read.anchor.ns);
    if constexpr (requires { io.rest(); }) {
      if (io.rest().size() < sizeof read.jump) return;
    }
    io(read.jump.split_ticks, read.jump.slept_ticks);
  }
};

// A name, as one place in the app gave it.
struct site_definition {
  std::string_view text{};
  std::optional<scope_role> role{};  // Empty unless the app or a hook stated it.
  std::string_view file{};
  std::uint32_t line = 0;
};

template <>
struct record_kind<site_definition> {
  static constexpr chunk_type type = chunk_type::names;
  static void fields(auto& io, auto& site) {
    io(site.text);
    io.appended(site.role, site.file, site.line);
  }
};

template <>
struct record_kind<captured_thread> {
  static constexpr chunk_type type = chunk_type::thread;
  static void fields(auto& io, auto& thread) { io(thread.tid, thread.name); }
};

template <>
struct record_kind<error> {
  static constexpr chunk_type type = chunk_type::problem;
  static void fields(auto& io, auto& problem) {
    io(problem.operation, problem.cause, problem.remedy);
  }
};

template <>
struct record_kind<captured_trigger> {
  static constexpr chunk_type type = chunk_type::trigger;
  static void fields(auto& io, auto& why) {
    io(why.kind, why.frame, why.time_ns, why.value, why.limit, why.counter);
  }
};

template <>
struct record_kind<loss> {
  static void fields(auto& io, auto& lost) { io(lost.item, lost.cause, lost.count); }
};

// Both count from the start of the capture.
struct loss_totals {
  std::uint64_t frames_begun = 0;
  std::vector<loss> losses{};

  bool operator==(const loss_totals&) const = default;
};

template <>
struct record_kind<loss_totals> {
  static constexpr chunk_type type = chunk_type::losses;
  static void fields(auto& io, auto& totals) { io(totals.frames_begun, totals.losses); }
};

// ---- Records that a visitor is given one by one.

template <>
struct record_kind<gpu_job> {
  static constexpr chunk_type type{four_letters("JOBS")};
  static void fields(auto& io, auto& job) {
    io(job.device, job.engine, job.tid, job.client_id, job.submit_ns, job.run_ns, job.start_ns,
       job.end_ns, job.estimated, job.own);
  }
  static bool is_valid(const gpu_job& job) {
    return job.start_ns <= job.end_ns.value_or(UINT64_MAX) && job.submit_ns <= job.start_ns;
  }
  // Only a job inside a one-shot trace may lack its end.
  static bool play(auto& visitor, const gpu_job& job) {
    if (job.end_ns) visitor.job(job);
    return job.end_ns.has_value();
  }
};

// Job events were lost at some time up to then.
struct job_gap {
  std::uint64_t time_ns = 0;
};

template <>
struct record_kind<job_gap> {
  static constexpr chunk_type type{four_letters("JGAP")};
  static void fields(auto& io, auto& gap) { io(gap.time_ns); }
  static bool play(auto& visitor, const job_gap& gap) {
    visitor.jobs_lost(gap.time_ns);
    return true;
  }
};

template <>
struct record_kind<client_event> {
  static constexpr chunk_type type{four_letters("CLNT")};
  static void fields(auto& io, auto& event) {
    auto& client = event.client;
    io(event.time_ns, event.arrived, client.driver, client.device, client.pci_address, client.id,
       client.user_pid, client.process, client.name, client.pids);
  }
  static bool play(auto& visitor, const client_event& event) {
    visitor.client(event);
    return true;
  }
};

template <>
struct record_kind<client_usage> {
  static void fields(auto& io, auto& use) {
    io(use.device, use.engine, use.process, use.pid, use.client_id, use.own, use.busy_ns);
  }
};

template <>
struct record_kind<usage_interval> {
  static constexpr chunk_type type{four_letters("USED")};
  static void fields(auto& io, auto& interval) {
    io(interval.begin_ns, interval.end_ns, interval.sees_all, interval.clients);
    io.appended(interval.estimated);
  }
  static bool play(auto& visitor, const usage_interval& interval) {
    if (interval.begin_ns < interval.end_ns) visitor.usage(interval);
    return true;
  }
};

// Those that `capture_visitor` has a member for. A visitor gets any other kind, which may be
// defined in any header, by listing it in its own `detail_records`.
using event_records = record_list<gpu_job, job_gap, client_event, usage_interval>;

// ---- Records that belong to a counter set.

template <>
struct record_kind<sample> {
  static constexpr chunk_type type = chunk_type::samples;
  static void fields(auto& io, auto& one) {
    io(one.value, one.time_ns, one.peak, one.gaps, one.saturations, one.estimates, one.known,
       one.peak_known);
  }
};

template <>
struct record_kind<traced_batch> {
  static void fields(auto& io, auto& batch) {
    io(batch.name, batch.tid, batch.flagged_ns, batch.begin_ns, batch.end_ns, batch.estimated,
       batch.engine, batch.overlapped_ns);
  }
  static bool is_valid(const traced_batch& batch) {
    return batch.begin_ns.has_value() == batch.end_ns.has_value() && batch.begin_ns <= batch.end_ns;
  }
};

// Its polls follow it, since they may be larger than any chunk.
template <>
struct record_kind<one_shot_trace> {
  static void fields(auto& io, auto& trace) {
    io(trace.sequence, trace.frame, trace.begin_ns, trace.end_ns, trace.cut, trace.batches,
       trace.unflagged);
  }
  static bool is_valid(const one_shot_trace& trace) { return trace.begin_ns <= trace.end_ns; }
};

inline std::string encode_one_shot(const one_shot_trace& trace) {
  return concat(encode_record(trace), bytes_in(trace.polls.bytes()));
}

inline std::optional<one_shot_trace> decode_one_shot(std::string encoded,
                                                     const std::vector<counter_info>& counters) {
  const auto owner = std::make_shared<const std::string>(std::move(encoded));
  field_reader whole{*owner};
  one_shot_trace trace;
  if (!whole.record(trace)) return std::nullopt;
  trace.polls = {counters, std::as_bytes(std::span{whole.rest()}), owner};
  return trace;
}

}  // namespace gputap::inline v2::detail
