// Reads captures, in memory that does not grow with the number of scopes.
//
//   struct longest : gputap::capture_visitor {
//     std::uint64_t ns = 0;
//     void scope_end(const gputap::captured_scope& scope) {
//       if (scope.ending == gputap::scope_ending::ended)
//         ns = std::max(ns, scope.end_ns - scope.begin_ns);
//     }
//   } visitor;
//   auto capture = gputap::capture::open("run.gputap");
//   if (capture) auto losses = capture->visit(visitor);
#pragma once

#include <gputap/capture/chunk_reader.hpp>
#include <gputap/capture/contents.hpp>
#include <gputap/capture/player.hpp>

namespace gputap::inline v1 {

class capture {
 public:
  // Checks the whole file. One that is cut short or damaged opens up to its last intact chunk,
  // with `info().damage` set.
  static result<capture> open(const std::string& path) {
    result<detail::capture_file> file = detail::capture_file::open(path);
    if (!file) return file.error();
    capture opened{*std::move(file)};
    if (const result<> scanned = opened.scan(); !scanned) return scanned.error();
    return opened;
  }

  const capture_info& info() const noexcept { return info_; }

  // Plays the capture to a `capture_visitor`, and returns all that was lost. May be called again.
  // `progress` is given the share that is done, from 0 to 1, after each chunk.
  template <class Visitor>
  result<std::vector<loss>> visit(Visitor& visitor,
                                  const std::function<void(double)>& progress = {}) const {
    detail::capture_player<Visitor> player{info_, clock_, visitor, dropped_};
    for (detail::chunk_reader chunks{file_}; chunks.next_offset() < intact_size_;) {
      if (!chunks.next()) {
        return detail::make_error(std::errc::io_error, file_.operation(),
                                  "the file changed after it was opened", "Open it again");
      }
      if (!player.play(chunks)) return malformed(chunks);
      if (progress)
        progress(static_cast<double>(chunks.next_offset()) / static_cast<double>(intact_size_));
    }
    return player.finish();
  }

 private:
  explicit capture(detail::capture_file file) : file_{std::move(file)} {}

  result<> scan() {
    info_.version = file_.header().version;
    info_.names = {"frame"};
    detail::chunk_reader chunks{file_};
    bool done = false;
    while (!done && chunks.next()) {
      if (!absorb(chunks.header(), chunks.payload())) return malformed(chunks);
      done = chunks.header().type == detail::chunk_type::done;
    }
    intact_size_ = chunks.next_offset();
    const std::string cause =
        detail::concat(chunks.why_not(), " at byte ", std::to_string(intact_size_));
    if (clock_.empty()) {
      return detail::make_error(std::errc::illegal_byte_sequence, file_.operation(),
                                done ? "the capture has no clock" : cause + ", before any data",
                                "Record it again");
    }
    if (!done) {
      info_.damage = detail::make_error(
          std::errc::illegal_byte_sequence, file_.operation(),
          cause + ", so only what comes before is shown",
          "For a whole capture, let the profiler stop before the app exits, on a disk with room");
    }
    info_.begin_ns = clock_.begin_ns();
    info_.end_ns = clock_.end_ns();
    return {};
  }

  // Takes in a chunk that describes the capture. False when it makes no sense.
  bool absorb(const detail::chunk_header& header, std::string_view payload) {
    using enum detail::chunk_type;
    detail::field_reader fields{payload};
    switch (header.type) {
      case info: detail::info_fields(fields, info_); break;
      case problem: detail::problem_fields(fields, info_.problems.emplace_back()); break;
      case trigger: detail::trigger_fields(fields, info_.triggers.emplace_back()); break;
      case anchor: {
        detail::clock_anchor next;
        detail::anchor_fields(fields, next);
        clock_.add(next);
        break;
      }
      case names:
        if (header.subject != info_.names.size()) return false;
        while (fields.has_more()) fields(info_.names.emplace_back());
        break;
      case thread:
        if (header.subject > info_.threads.size()) return false;
        if (header.subject == info_.threads.size()) info_.threads.emplace_back();
        detail::thread_fields(fields, info_.threads[header.subject]);
        break;
      case counter_set: return header.subject == info_.counter_sets.size() && add_set(payload);
      case losses:
        fields(info_.frames_begun);
        dropped_.clear();
        while (fields.has_more()) detail::loss_fields(fields, dropped_.emplace_back());
        break;
      case events: return payload.size() % sizeof(std::uint64_t) == 0;
      default: break;
    }
    return fields();
  }

  bool add_set(std::string_view payload) {
    std::optional<std::vector<counter_info>> counters = detail::decode_counters(payload);
    if (!counters) return false;
    for (const counter_info& counter : *counters) info_.simulated |= counter.simulated;
    info_.counter_sets.push_back(*std::move(counters));
    return true;
  }

  // Its checksum was right, so no accident did this.
  error malformed(const detail::chunk_reader& chunks) const {
    return detail::make_error(
        std::errc::illegal_byte_sequence, file_.operation(),
        detail::concat("the ", detail::bytes_of(chunks.header().type), " chunk at byte ",
                       std::to_string(chunks.offset()), " breaks the format's rules"),
        "Report it to the makers of the program that wrote the file");
  }

  detail::capture_file file_;
  capture_info info_;
  detail::timebase clock_;
  std::vector<loss> dropped_;
  std::uint64_t intact_size_ = 0;
};

}  // namespace gputap::inline v1
