// The fields of each payload. One list serves the writer and the reader, so they cannot disagree.
#pragma once

#include <gputap/capture/contents.hpp>
#include <gputap/capture/format.hpp>
#include <gputap/core/counter_encoding.hpp>

namespace gputap::inline v2::detail {

// One instant on both of a capture's clocks.
struct clock_anchor {
  std::uint64_t ticks = 0;
  std::uint64_t ns = 0;
};

void anchor_fields(auto&& io, auto& anchor) { io(anchor.ticks, anchor.ns); }
void thread_fields(auto&& io, auto& thread) { io(thread.tid, thread.name); }
void loss_fields(auto&& io, auto& lost) { io(lost.item, lost.cause, lost.count); }

void info_fields(auto&& io, auto& info) {
  io(info.pid, info.simulated, info.started_unix_ns, info.process, info.processor, info.gpus);
}

void problem_fields(auto&& io, auto& problem) {
  io(problem.operation, problem.cause, problem.remedy);
}

void sample_fields(auto&& io, auto& one) {
  io(one.value, one.time_ns, one.peak, one.gaps, one.saturations, one.estimates, one.known,
     one.peak_known);
}

void job_fields(auto&& io, auto& job) {
  io(job.device, job.engine, job.tid, job.client_id, job.submit_ns, job.run_ns, job.start_ns,
     job.end_ns, job.estimated, job.own);
}

void trigger_fields(auto&& io, auto& trigger) {
  io(trigger.kind, trigger.frame, trigger.time_ns, trigger.value, trigger.limit, trigger.counter);
}

// Then its clients, each wrapped.
void interval_fields(auto&& io, auto& interval) {
  io(interval.begin_ns, interval.end_ns, interval.sees_all);
}

void usage_fields(auto&& io, auto& use) {
  io(use.device, use.engine, use.process, use.pid, use.client_id, use.own, use.busy_ns);
}

// Then its pids, as one text.
void client_fields(auto&& io, auto& event) {
  auto& client = event.client;
  io(event.time_ns, event.arrived, client.driver, client.device, client.pci_address, client.id,
     client.user_pid, client.process, client.name);
}

void batch_fields(auto&& io, auto& batch) {
  io(batch.name, batch.tid, batch.flagged_ns, batch.begin_ns, batch.end_ns, batch.estimated,
     batch.engine, batch.overlapped_ns);
}

inline std::string encode_job(const gpu_job& job) {
  field_writer fields;
  job_fields(fields, job);
  return fields.bytes();
}

inline bool decode_job(field_reader& fields, gpu_job& job) {
  job_fields(fields, job);
  return job.start_ns <= job.end_ns.value_or(UINT64_MAX) && job.submit_ns <= job.start_ns;
}

inline std::string encode_one_shot(const one_shot_trace& trace) {
  field_writer batches;
  for (const traced_batch& batch : trace.batches) {
    field_writer one;
    batch_fields(one, batch);
    batches(one.bytes());
  }
  field_writer jobs;
  if (trace.unflagged) {
    for (const gpu_job& job : *trace.unflagged) jobs(encode_job(job));
  }
  field_writer head;
  head(trace.sequence, trace.frame, trace.begin_ns, trace.end_ns, trace.cut, batches.bytes(),
       trace.unflagged.has_value(), jobs.bytes());
  return concat(field_writer{}(head.bytes()).bytes(), bytes_in(trace.polls.bytes()));
}

inline std::optional<one_shot_trace> decode_one_shot(std::string encoded,
                                                     const std::vector<counter_info>& counters) {
  const auto owner = std::make_shared<const std::string>(std::move(encoded));
  field_reader whole{*owner};
  std::string_view head;
  whole(head);
  one_shot_trace trace;
  std::string_view batches;
  std::string_view jobs;
  bool knows_jobs = false;
  const auto add_batch = [&](field_reader& fields) {
    traced_batch& batch = trace.batches.emplace_back();
    batch_fields(fields, batch);
    return batch.begin_ns.has_value() == batch.end_ns.has_value() && batch.begin_ns <= batch.end_ns;
  };
  std::vector<gpu_job> others;
  if (!field_reader{head}(trace.sequence, trace.frame, trace.begin_ns, trace.end_ns, trace.cut,
                          batches, knows_jobs, jobs) ||
      trace.begin_ns > trace.end_ns || !decode_list(batches, add_batch) ||
      !decode_list(
          jobs, [&](field_reader& fields) { return decode_job(fields, others.emplace_back()); })) {
    return std::nullopt;
  }
  if (knows_jobs) trace.unflagged = std::move(others);
  trace.polls = {counters, std::as_bytes(std::span{whole.rest()}), owner};
  return trace;
}

// One counter of a measurement record.
struct value_words {
  enum : std::uint8_t { has_value = 1, has_begin = 2, has_peak = 4 };

  std::uint32_t counter = 0;
  gputap::quality quality = gputap::quality::unknown;
  std::uint8_t present = 0;
  std::uint16_t reserved = 0;
  double value = 0;
  double resolution = 0;
  double begin = 0;
  double peak = 0;

  static constexpr std::size_t count = 5;

  static value_words encode(std::uint32_t position, const counter_value& from) {
    const int flags =
        (from.value ? has_value : 0) | (from.begin ? has_begin : 0) | (from.peak ? has_peak : 0);
    return {position,
            from.quality,
            static_cast<std::uint8_t>(flags),
            0,
            from.value.value_or(0),
            from.resolution,
            from.begin.value_or(0),
            from.peak.value_or(0)};
  }

  counter_value decode() const {
    counter_value out{.why_unknown = "it was unknown when it was recorded"};
    if ((present & has_value) != 0 && quality < quality::unknown) {
      out = {.value = value, .quality = quality, .resolution = resolution};
    }
    if ((present & has_begin) != 0) out.begin = begin;
    if ((present & has_peak) != 0) out.peak = peak;
    return out;
  }
};
static_assert(sizeof(value_words) == value_words::count * sizeof(std::uint64_t));

}  // namespace gputap::inline v2::detail
