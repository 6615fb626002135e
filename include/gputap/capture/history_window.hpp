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
    if (chunk.type != record_kind<step_start>::type) return;
    const std::string payload = past.payload_at(position);
    if (step_start start; field_reader{payload}.record(start)) {
      steps.push_back({position, std::move(start)});
    }
  });
  return steps;
}

class window_writer {
 public:
  window_writer(const history& past, capture_writer& out) noexcept : past_{past}, out_{out} {}

  void write_from(const history_step& first) {
    write_definitions(first.start.anchor);
    before_ = totals_ = first.start.totals;
    past_.for_each_chunk(first.position, [&](std::uint64_t position, const chunk_header& chunk) {
      write_chunk(chunk, past_.payload_at(position));
    });
  }

  // What the chunks so far have said.
  const clock_anchor& last_anchor() const noexcept { return last_anchor_; }
  std::uint64_t frames_begun() const noexcept { return totals_.frames_begun; }
  const std::map<std::uint32_t, std::uint64_t>& tails() const noexcept { return tails_; }

  void write_anchor(const clock_anchor& anchor) {
    out_.add(anchor);
    last_anchor_ = anchor;
  }

  // The capture's losses are those since its first step.
  result<> finish(std::span<const captured_trigger> triggers, std::uint64_t frames_begun) {
    loss_totals since{frames_begun};
    for (loss lost : totals_.losses) {
      for (const loss& before : before_.losses) {
        if (before.item != lost.item || before.cause != lost.cause) continue;
        lost.count -= std::min(lost.count, before.count);
      }
      if (lost.count != 0) since.losses.push_back(lost);
    }
    out_.add(since);
    for (const captured_trigger& trigger : triggers) out_.add(trigger);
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
      const std::string_view stored = rest.substr(sizeof chunk, chunk.size);
      rest.remove_prefix(sizeof chunk + stored.size());
      const std::string payload = past_.converted(chunk.type, std::string{stored});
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
      write(chunk_type::names, names++, encode_record(site_definition{"(too many names)"}));
    }
    for (const std::uint64_t all = published(header.threads); threads < all;) {
      write(chunk_type::thread, threads++, encode_record(captured_thread{0, "(too many threads)"}));
    }
    write_anchor(start);
  }

  // The capture starts later than its session did.
  void write_info(std::string_view payload, const clock_anchor& start) {
    capture_info info;
    field_reader{payload}.record(info);
    info.started_unix_ns += start.ns - std::min(start.ns, past_.header().first.ns);
    out_.add(info);
  }

  void write_chunk(const chunk_header& chunk, std::string_view payload) {
    field_reader fields{payload};
    if (chunk.type == record_kind<step_start>::type) {
      ++steps_;
    } else if (chunk.type == resume_chunk) {
      if (resumed_.insert(chunk.subject).second)
        out_.add(chunk_type::events, chunk.subject, payload);
    } else if (chunk.type == present_chunk) {
      if (steps_ == 1) write(record_kind<client_event>::type, 0, payload);
    } else if (chunk.type == tail_chunk) {
      fields(tails_[chunk.subject]);
    } else if (chunk.type == chunk_type::losses) {
      fields.record(totals_);
    } else {
      if (chunk.type == chunk_type::anchor) fields.record(last_anchor_);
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
  loss_totals before_;  // As of the first step.
  loss_totals totals_;
};

}  // namespace gputap::inline v2::detail
