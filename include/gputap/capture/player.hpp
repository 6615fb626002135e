// Plays the chunks that hold a capture's events to a visitor.
#pragma once

#include <gputap/capture/chunk_reader.hpp>
#include <gputap/capture/stream_decoder.hpp>

#include <map>

namespace gputap::inline v2::detail {

template <class Visitor>
class capture_player {
 public:
  capture_player(const capture_info& info, const timebase& clock, Visitor& visitor,
                 std::vector<loss> dropped)
      : info_{info}, clock_{clock}, visitor_{visitor}, losses_{std::move(dropped)} {}

  // False when the chunk makes no sense.
  bool play(const chunk_reader& chunk) {
    using enum chunk_type;
    const std::uint32_t subject = chunk.header().subject;
    switch (chunk.header().type) {
      case events: return stream(subject).decode(chunk.words());
      case ended_elsewhere: return play_ends(subject, field_reader{chunk.payload()});
      case samples: return play_samples(subject, field_reader{chunk.payload()});
      case jobs:
        return decode_list(chunk.payload(), [&](field_reader& job) { return play_job(job); });
      case jobs_lost: return play_job_loss(field_reader{chunk.payload()});
      case clients:
        return decode_list(chunk.payload(), [&](field_reader& one) { return play_client(one); });
      case usage:
        return decode_list(chunk.payload(), [&](field_reader& one) { return play_usage(one); });
      case one_shot_part: one_shot_ += chunk.payload(); return true;
      case one_shot: return play_one_shot(subject);
      default: return true;
    }
  }

  std::vector<loss> finish() {
    for (auto& each : streams_) each.second.finish();
    spans_.finish();
    return losses_;
  }

 private:
  stream_decoder<Visitor>& stream(std::uint32_t number) {
    return streams_.try_emplace(number, info_, clock_, visitor_, losses_, spans_).first->second;
  }

  bool play_ends(std::uint32_t number, field_reader places) {
    for (std::uint32_t place = 0; places(place);) stream(number).ended_elsewhere(place);
    return true;
  }

  bool play_samples(std::uint32_t set, field_reader fields) {
    if (set >= info_.counter_sets.size()) return false;
    samples_.assign(info_.counter_sets[set].size(), {});
    for (sample& one : samples_) sample_fields(fields, one);
    if (fields()) visitor_.sampled(set, std::span<const sample>{samples_});
    return fields();
  }

  bool play_job(field_reader& fields) {
    gpu_job job;
    if (!decode_job(fields, job) || !fields() || !job.end_ns) return false;
    visitor_.job(std::as_const(job));
    return true;
  }

  bool play_client(field_reader& fields) {
    client_event event;
    client_fields(fields, event);
    std::string_view packed;
    if (!fields(packed)) return false;
    field_reader pids{packed};
    for (std::int32_t pid = 0; pids(pid);) event.client.pids.push_back(pid);
    visitor_.client(std::as_const(event));
    return true;
  }

  bool play_usage(field_reader& fields) {
    usage_interval interval;
    interval_fields(fields, interval);
    std::string_view clients;
    const auto add_client = [&](field_reader& one) {
      usage_fields(one, interval.clients.emplace_back());
      return true;
    };
    if (!fields(clients) || !decode_list(clients, add_client)) return false;
    if (interval.begin_ns < interval.end_ns) visitor_.usage(std::as_const(interval));
    return true;
  }

  bool play_job_loss(field_reader fields) {
    std::uint64_t time_ns = 0;
    if (fields(time_ns)) visitor_.jobs_lost(time_ns);
    return fields();
  }

  bool play_one_shot(std::uint32_t set) {
    if (set >= info_.counter_sets.size()) return false;
    const std::optional<one_shot_trace> trace =
        decode_one_shot(std::exchange(one_shot_, {}), info_.counter_sets[set]);
    if (trace) visitor_.one_shot(set, *trace);
    return trace.has_value();
  }

  const capture_info& info_;
  const timebase& clock_;
  Visitor& visitor_;
  std::vector<loss> losses_;
  span_joiner<Visitor> spans_{info_, clock_, visitor_};
  std::map<std::uint32_t, stream_decoder<Visitor>> streams_;
  std::vector<sample> samples_;
  std::string one_shot_;  // Its parts so far.
};

}  // namespace gputap::inline v2::detail
