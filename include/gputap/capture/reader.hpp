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
#include <gputap/capture/limits.hpp>
#include <gputap/capture/player.hpp>

namespace gputap::inline v2 {

class capture {
 public:
  // Checks the whole file. One that is cut short or damaged opens up to its last intact chunk,
  // with `info().damage` set. One beyond a limit of docs/limits.md is an error.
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
      if (!absorb(chunks.header(), chunks.payload())) {
        return exceeded_ != nullptr ? too_large(chunks) : malformed(chunks);
      }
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

  // Takes in a chunk that describes the capture. False when it makes no sense, or is too much.
  bool absorb(const detail::chunk_header& header, std::string_view payload) {
    using enum detail::chunk_type;
    namespace limit = detail::capture_limits;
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
        while (fields.has_more()) {
          if (!is_within(limit::names, info_.names.size())) return false;
          fields(info_.names.emplace_back());
          if (!is_within(limit::name_bytes, info_.names.back().size())) return false;
        }
        break;
      case thread:
        if (!is_within(limit::threads, std::uint64_t{header.subject} + 1)) return false;
        if (header.subject > info_.threads.size()) return false;
        if (header.subject == info_.threads.size()) info_.threads.emplace_back();
        detail::thread_fields(fields, info_.threads[header.subject]);
        return fields() && is_within(limit::name_bytes, info_.threads[header.subject].name.size());
      case counter_set: return header.subject == info_.counter_sets.size() && add_set(payload);
      case losses:
        fields(info_.frames_begun);
        dropped_.clear();
        while (fields.has_more()) detail::loss_fields(fields, dropped_.emplace_back());
        return fields() && is_within(limit::loss_kinds, dropped_.size());
      case events:
        return payload.size() % sizeof(std::uint64_t) == 0 &&
               is_within(limit::streams, std::uint64_t{header.subject} + 1);
      case ended_elsewhere: return is_within(limit::streams, std::uint64_t{header.subject} + 1);
      case one_shot_part: return is_within(limit::one_shot_bytes, part_bytes_ += payload.size());
      case one_shot: part_bytes_ = 0; break;
      default: break;
    }
    return fields();
  }

  bool add_set(std::string_view payload) {
    namespace limit = detail::capture_limits;
    if (!is_within(limit::counter_sets, info_.counter_sets.size() + 1)) return false;
    std::optional<std::vector<counter_info>> counters = detail::decode_counters(payload);
    if (!counters || !is_within(limit::counters, counters->size())) return false;
    for (const counter_info& counter : *counters) {
      std::size_t parts = counter.terms.size();
      detail::for_each_input(counter, [&](std::uint32_t /*position*/) { ++parts; });
      const std::size_t longest =
          std::max({counter.device.size(), counter.name.size(), counter.unit.size()});
      if (!is_within(limit::ratio_parts, parts) || !is_within(limit::name_bytes, longest)) {
        return false;
      }
      info_.simulated |= counter.simulated;
    }
    info_.counter_sets.push_back(*std::move(counters));
    return true;
  }

  bool is_within(const detail::capture_limit& limit, std::uint64_t count) noexcept {
    if (count > limit.most) exceeded_ = &limit;
    return count <= limit.most;
  }

  error too_large(const detail::chunk_reader& chunks) const {
    const std::string offset = std::to_string(chunks.offset());
    return detail::make_error(
        std::errc::value_too_large, file_.operation(),
        detail::concat("at byte ", offset, " it has more than ", std::to_string(exceeded_->most),
                       " ", exceeded_->what, ", which is the limit"),
        detail::concat("Record fewer, or read what comes before in a copy made with `head -c ",
                       offset, "`"));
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
  std::uint64_t part_bytes_ = 0;  // Of the one-shot trace that is being scanned.
  const detail::capture_limit* exceeded_ = nullptr;
};

}  // namespace gputap::inline v2
