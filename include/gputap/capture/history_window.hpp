// Writes a history, from one of its steps on, as a capture that stands by itself.
#pragma once

#include <gputap/capture/history.hpp>
#include <gputap/capture/writer.hpp>

#include <map>
#include <set>

namespace gputap::inline v2::detail {

struct history_step {
  std::uint64_t position = 0;
  step_start start{};
};

// Oldest first.
inline std::vector<history_step> steps_in(const history& past) {
  std::vector<history_step> steps;
  past.for_each_chunk(past.header().oldest, [&](std::uint64_t position, const chunk_header& chunk) {
    if (chunk.type != step_chunk) return;
    const std::string payload = past.payload_at(position);
    step_start start;
    if (field_reader{payload}(start.anchor.ticks, start.anchor.ns, start.frames_begun)) {
      steps.push_back({position, start});
    }
  });
  return steps;
}

class window_writer {
 public:
  window_writer(const history& past, capture_writer& out) noexcept : past_{past}, out_{out} {}

  void write_from(const history_step& first) {
    write_definitions(first.start.anchor);
    past_.for_each_chunk(first.position, [&](std::uint64_t position, const chunk_header& chunk) {
      write_chunk(chunk, past_.payload_at(position));
    });
  }

  // What the chunks so far have said.
  const clock_anchor& last_anchor() const noexcept { return last_anchor_; }
  std::uint64_t frames_begun() const noexcept { return frames_begun_; }
  const std::map<std::uint32_t, std::uint64_t>& tails() const noexcept { return tails_; }

  void write_anchor(const clock_anchor& anchor) {
    field_writer fields;
    anchor_fields(fields, anchor);
    out_.add(chunk_type::anchor, 0, fields.bytes());
    last_anchor_ = anchor;
  }

  void write_problem(const error& problem) {
    field_writer fields;
    problem_fields(fields, problem);
    out_.add(chunk_type::problem, 0, fields.bytes());
  }

  result<> finish(std::span<const captured_trigger> triggers, std::uint64_t frames_begun) {
    field_writer totals;
    totals(frames_begun);
    for (loss lost : losses_) {
      for (const loss& before : losses_before_) {
        if (before.item != lost.item || before.cause != lost.cause) continue;
        lost.count -= std::min(lost.count, before.count);
      }
      if (lost.count != 0) loss_fields(totals, lost);
    }
    out_.add(chunk_type::losses, 0, totals.bytes());
    for (const captured_trigger& trigger : triggers) {
      field_writer fields;
      trigger_fields(fields, trigger);
      out_.add(chunk_type::trigger, 0, fields.bytes());
    }
    return out_.finish();
  }

 private:
  void write(chunk_type type, std::uint32_t subject, std::string_view payload) {
    out_.add(type, subject, payload);
    unflushed_ += sizeof(chunk_header) + payload.size();
    if (unflushed_ < std::size_t{64} << 10) return;
    out_.flush();
    unflushed_ = 0;
  }

  void write_definitions(const clock_anchor& start) {
    std::uint32_t names = 1;
    std::uint32_t threads = 0;
    for (std::string_view rest = past_.definitions(); rest.size() >= sizeof(chunk_header);) {
      chunk_header chunk;
      std::memcpy(&chunk, rest.data(), sizeof chunk);
      const std::string_view payload = rest.substr(sizeof chunk, chunk.size);
      rest.remove_prefix(sizeof chunk + payload.size());
      if (chunk.type == chunk_type::names) ++names;
      if (chunk.type == chunk_type::thread) threads = std::max(threads, chunk.subject + 1);
      if (chunk.type == chunk_type::info) {
        write_info(payload, start);
      } else {
        write(chunk.type, chunk.subject, payload);
      }
    }
    history_header& header = past_.header();
    for (const std::uint64_t all = published(header.names); names <= all;) {
      write(chunk_type::names, names++, field_writer{}("(too many names)").bytes());
    }
    for (const std::uint64_t all = published(header.threads); threads < all;) {
      write(chunk_type::thread, threads++,
            field_writer{}(std::int32_t{0}, "(too many threads)").bytes());
    }
    write_anchor(start);
  }

  // The capture starts later than its run did.
  void write_info(std::string_view payload, const clock_anchor& start) {
    capture_info info;
    field_reader fields{payload};
    info_fields(fields, info);
    info.started_unix_ns += start.ns - std::min(start.ns, past_.header().first.ns);
    field_writer moved;
    info_fields(moved, info);
    out_.add(chunk_type::info, 0, moved.bytes());
  }

  void read_losses(field_reader fields) {
    fields(frames_begun_);
    losses_.clear();
    while (fields.has_more()) loss_fields(fields, losses_.emplace_back());
  }

  void write_chunk(const chunk_header& chunk, std::string_view payload) {
    field_reader fields{payload};
    if (chunk.type == step_chunk) {
      if (++steps_ != 1) return;
      read_losses(field_reader{payload.substr(sizeof(clock_anchor))});
      losses_before_ = losses_;
    } else if (chunk.type == resume_chunk) {
      if (resumed_.insert(chunk.subject).second)
        out_.add(chunk_type::events, chunk.subject, payload);
    } else if (chunk.type == present_chunk) {
      if (steps_ == 1) write(chunk_type::clients, 0, payload);
    } else if (chunk.type == tail_chunk) {
      fields(tails_[chunk.subject]);
    } else if (chunk.type == chunk_type::losses) {
      read_losses(fields);
    } else {
      if (chunk.type == chunk_type::anchor) anchor_fields(fields, last_anchor_);
      write(chunk.type, chunk.subject, payload);
    }
  }

  const history& past_;
  capture_writer& out_;
  std::size_t unflushed_ = 0;
  std::uint64_t steps_ = 0;
  std::set<std::uint32_t> resumed_;
  std::map<std::uint32_t, std::uint64_t> tails_;
  clock_anchor last_anchor_;
  std::uint64_t frames_begun_ = 0;
  std::vector<loss> losses_before_;
  std::vector<loss> losses_;
};

}  // namespace gputap::inline v2::detail
