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
  // With `keeps_tails`, the file can be completed from a crash ring if the process dies first.
  window_writer(const history& past, capture_writer& out, bool keeps_tails = false) noexcept
      : past_{past}, out_{out}, keeps_tails_{keeps_tails} {}

  void write_from(const history_step& first) {
    start_ = first.start.anchor;
    write_new_definitions();
    out_.add(last_anchor_ = start_);
    before_ = totals_ = first.start.totals;
    past_.for_each_chunk(first.position, [&](std::uint64_t position, const chunk_header& chunk) {
      write_chunk(chunk, past_.payload_at(position));
    });
  }

  // Adds a chunk of a later step, as the history is given it.
  void append(const chunk_header& chunk, std::string_view payload) {
    if (chunk.type == record_kind<step_start>::type) write_new_definitions();
    write_chunk(chunk, payload);
  }

  // The file then has every step so far.
  void flush() {
    out_.add(losses(totals_.frames_begun));
    out_.flush();
  }

  // What the chunks so far have said.
  const clock_anchor& last_anchor() const noexcept { return last_anchor_; }
  std::uint64_t frames_begun() const noexcept { return totals_.frames_begun; }

  // For a capture that was written as the session went, and has these already.
  void write_definitions_beyond(const capture_info& defined) {
    names_ = static_cast<std::uint32_t>(defined.sites.size() - 1);
    threads_ = static_cast<std::uint32_t>(defined.threads.size());
    write_new_definitions(&defined);
  }

  result<> finish(std::span<const captured_trigger> triggers, std::uint64_t frames_begun) {
    out_.add(losses(frames_begun));
    for (const captured_trigger& trigger : triggers) out_.add(trigger);
    return out_.finish();
  }

 private:
  // The capture's are those since its first step.
  loss_totals losses(std::uint64_t frames_begun) const {
    loss_totals since{frames_begun};
    for (loss lost : totals_.losses) {
      for (const loss& before : before_.losses) {
        if (before.item != lost.item || before.cause != lost.cause) continue;
        lost.count -= std::min(lost.count, before.count);
      }
      if (lost.count != 0) since.losses.push_back(lost);
    }
    return since;
  }

  // Names and threads that were counted before the definitions were read, and are not among them,
  // have found no room.
  void write_new_definitions(const capture_info* defined = nullptr) {
    const std::uint64_t all_names = published(past_.header().names);
    const std::uint64_t all_threads = published(past_.header().threads);
    const std::string_view all = past_.definitions();
    for (std::string_view rest = all.substr(std::exchange(definitions_size_, all.size()));
         rest.size() >= sizeof(chunk_header);) {
      chunk_header chunk;
      std::memcpy(&chunk, rest.data(), sizeof chunk);
      const std::string_view stored = rest.substr(sizeof chunk, chunk.size);
      rest.remove_prefix(sizeof chunk + stored.size());
      if (defined != nullptr && is_among(*defined, chunk)) continue;
      const std::string payload = past_.converted(chunk.type, std::string{stored});
      if (chunk.type == chunk_type::names) ++names_;
      if (chunk.type == chunk_type::thread) threads_ = std::max(threads_, chunk.subject + 1);
      if (chunk.type == chunk_type::info) {
        write_info(payload);
      } else {
        out_.write(chunk.type, chunk.subject, payload);
      }
    }
    while (names_ < all_names) {
      out_.write(chunk_type::names, ++names_, encode_record(site_definition{"(too many names)"}));
    }
    while (threads_ < all_threads) {
      out_.write(chunk_type::thread, threads_++,
                 encode_record(captured_thread{0, "(too many threads)"}));
    }
  }

  // A thread's definition may be a new name for it, so all are written again.
  static bool is_among(const capture_info& defined, const chunk_header& chunk) noexcept {
    if (chunk.type == chunk_type::names) return chunk.subject < defined.sites.size();
    if (chunk.type == chunk_type::counter_set) return chunk.subject < defined.counter_sets.size();
    return chunk.type != chunk_type::thread;
  }

  // The capture starts later than its session did.
  void write_info(std::string_view payload) {
    capture_info info;
    field_reader{payload}.record(info);
    info.started_unix_ns += start_.ns - std::min(start_.ns, past_.header().first.ns);
    out_.add(info);
  }

  void write_chunk(const chunk_header& chunk, std::string_view payload) {
    field_reader fields{payload};
    if (chunk.type == record_kind<step_start>::type) {
      ++steps_;
    } else if (chunk.type == resume_chunk) {
      if (resumed_.insert(chunk.subject).second)
        out_.write(chunk_type::events, chunk.subject, payload);
    } else if (chunk.type == present_chunk) {
      if (steps_ == 1) out_.write(record_kind<client_event>::type, 0, payload);
    } else if (chunk.type == chunk_type::losses) {
      fields.record(totals_);
    } else if (chunk.type != tail_chunk || keeps_tails_) {
      if (chunk.type == chunk_type::anchor) fields.record(last_anchor_);
      out_.write(chunk.type, chunk.subject, payload);
    }
  }

  const history& past_;
  capture_writer& out_;
  bool keeps_tails_;
  clock_anchor start_;
  std::size_t definitions_size_ = 0;  // These three tell how many have been written.
  std::uint32_t names_ = 0;
  std::uint32_t threads_ = 0;
  std::uint64_t steps_ = 0;
  std::set<std::uint32_t> resumed_;
  clock_anchor last_anchor_;
  loss_totals before_;  // As of the first step.
  loss_totals totals_;
};

}  // namespace gputap::inline v2::detail
