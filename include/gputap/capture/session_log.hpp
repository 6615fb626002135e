// What a process tells `gputap record` beside its captures, which it may be unable to write. A log
// is a capture with no events: it has every trigger, the records below, and as a problem any limit
// that kept a trigger from being saved.
#pragma once

#include <gputap/capture/records.hpp>
#include <gputap/capture/writer.hpp>

namespace gputap::inline v2::detail {

// The flight recorder has saved, or passed over, this many of the first triggers.
struct settled_triggers {
  std::uint64_t count = 0;
};

template <>
struct record_kind<settled_triggers> {
  static constexpr chunk_type type{four_letters("SETL")};
  static void fields(auto& io, auto& settled) { io(settled.count); }
  static bool play(auto& visitor, const settled_triggers& settled) {
    visitor.settled(settled);
    return true;
  }
};

// A capture could not be begun or written.
struct recording_failure : error {};

template <>
struct record_kind<recording_failure> : record_kind<error> {
  static constexpr chunk_type type{four_letters("FAIL")};
  static bool play(auto& visitor, const recording_failure& failure) {
    visitor.failed(failure);
    return true;
  }
};

// Its own failures are ignored, since there is nobody left to tell.
class session_log {
 public:
  session_log() = default;

  // With no path it does nothing.
  session_log(const std::string& path, const capture_info& info, const clock_anchor& start) {
    if (path.empty()) return;
    result<capture_writer> file = capture_writer::open(path, capture_writer::opening::new_file);
    if (!file) return;
    file_.emplace(*std::move(file)).add(info);
    add(start);
  }

  template <class Record>
  void add(const Record& record) {
    if (!file_) return;
    file_->add(record);
    file_->flush();
  }

 private:
  std::optional<capture_writer> file_;
};

}  // namespace gputap::inline v2::detail
