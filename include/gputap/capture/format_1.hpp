// All that is particular to format 1. Its chunks are converted as they are read, from a capture or
// from a crash ring, so nothing else needs to know it. These rules never change.
#pragma once

#include <gputap/capture/history.hpp>

namespace gputap::inline v2::detail::format_1 {

// A payload that is malformed in format 1 becomes one that is malformed now.
inline constexpr std::string_view malformed = "?";

inline std::string as_record(std::string_view fields) { return field_writer{}(fields).bytes(); }

inline std::string info_record(field_reader fields) {
  capture_info info{.version = 1};
  const bool is_whole = fields(info.pid, info.simulated, info.started_unix_ns, info.process,
                               info.processor, info.gpus);
  return is_whole ? encode_record(info) : std::string{malformed};
}

inline std::string site_records(field_reader texts) {
  field_writer sites;
  for (site_definition site; texts.has_more(); sites.record(site)) {
    if (!texts(site.text)) return std::string{malformed};
  }
  return sites.bytes();
}

inline std::string sample_records(std::string_view packed) {
  constexpr std::size_t sample_size = 38;
  field_writer samples;
  for (; packed.size() >= sample_size; packed.remove_prefix(sample_size)) {
    samples(packed.substr(0, sample_size));
  }
  return samples.bytes();
}

inline bool read_losses(field_reader& fields, loss_totals& totals) {
  fields(totals.frames_begun);
  while (fields.has_more()) {
    loss& lost = totals.losses.emplace_back();
    fields(lost.item, lost.cause, lost.count);
  }
  return fields();
}

// The chunk's payload in today's format, or nothing if that is the same.
inline std::optional<std::string> upgrade_payload(chunk_type type, std::string_view payload) {
  field_reader fields{payload};
  if (type == chunk_type::info) return info_record(fields);
  if (type == chunk_type::names) return site_records(fields);
  if (type == chunk_type::samples) return sample_records(payload);
  if (type == chunk_type::losses) {
    loss_totals totals;
    return read_losses(fields, totals) ? encode_record(totals) : std::string{malformed};
  }
  if (type == record_kind<step_start>::type) {
    step_start start;
    fields(start.anchor.ticks, start.anchor.ns);
    return read_losses(fields, start.totals) ? encode_record(start) : std::string{malformed};
  }
  // These held the fields of one record, with no length before them.
  for (const chunk_type single : {chunk_type::anchor, chunk_type::thread, chunk_type::problem,
                                  chunk_type::trigger, record_kind<job_gap>::type}) {
    if (type == single) return as_record(payload);
  }
  return std::nullopt;
}

// A process had one sequence of frames, whichever threads and windows they were of.
inline void upgrade(captured_frame_start& frame) {
  frame.stream_kind = frame_stream_kind::named;
  frame.stream = 0;
}

// Only its name told the Vulkan layer's span from the passes inside it, and nothing told whether
// the GPU had been idle during a whole-frame span.
inline void upgrade(captured_gpu_span& span, const capture_info& info) {
  span.is_wrapper |= info.names[span.name] == "submit";
  span.may_hold_idle |= span.whole_frame;
}

}  // namespace gputap::inline v2::detail::format_1
