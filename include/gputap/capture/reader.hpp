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
//
// To read one while it is being written, see <gputap/capture/follow.hpp>.
#pragma once

#include <gputap/capture/catalog.hpp>
#include <gputap/capture/contents.hpp>
#include <gputap/capture/player.hpp>
#include <gputap/capture/traced_passes.hpp>

#include <functional>

namespace gputap::inline v2 {

class capture {
 public:
  // Checks the whole file. One that is cut short or damaged opens up to its last intact chunk,
  // with `info().damage` set. One beyond a limit of docs/reference/capture-format.md is an error.
  static result<capture> open(const std::string& path) {
    result<detail::capture_file> file = detail::capture_file::open(path);
    if (!file) return file.error();
    capture opened{*std::move(file)};
    if (const result<> scanned = opened.scan(); !scanned) return scanned.error();
    return opened;
  }

  const capture_info& info() const noexcept { return catalog_.info; }

  // Plays the capture to a `capture_visitor`, and returns all that was lost. May be called again.
  // `progress` is given the share that is done, from 0 to 1, after every 64 KiB or so.
  template <class Visitor>
  result<std::vector<loss>> visit(Visitor& visitor,
                                  const std::function<void(double)>& progress = {}) const {
    if constexpr (requires { requires ignores_traces<decltype(&Visitor::one_shot)>; }) {
      return play(visitor, progress, {});
    } else {
      return play_with_traced_passes(visitor, progress);
    }
  }

  // gputap's own. Later visits are given only that range. `info()` then ends where it does, and has
  // only its triggers. Times still count from the start of the capture.
  void detail_narrow(const detail::capture_range& range) {
    range_ = range;
    capture_info& info = catalog_.info;
    info.end_ns = info.begin_ns + range.to_ns;
    std::erase_if(info.triggers,
                  [&](const captured_trigger& why) { return !range.has(why.frame, why.time_ns); });
  }
  const std::optional<detail::capture_range>& detail_range() const noexcept { return range_; }

 private:
  explicit capture(detail::capture_file file) : file_{std::move(file)} {}

  template <class Member>
  static constexpr bool ignores_traces = std::same_as<Member, decltype(&capture_visitor::one_shot)>;

  template <class Visitor>
  result<std::vector<loss>> play(Visitor& visitor, const std::function<void(double)>& progress,
                                 std::function<void(one_shot_trace&)> complete_trace) const {
    constexpr std::uint64_t progress_step = std::uint64_t{64} << 10;
    detail::chunk_reader chunks{file_};
    if (const result<bool> begun = chunks.read_file_header(); !begun || !*begun)
      return chunks.changed();
    if (chunks.salt() != salt_) return chunks.changed();
    detail::capture_player<Visitor> player{catalog_, visitor, std::move(complete_trace),
                                           range_ ? &*range_ : nullptr};
    for (std::uint64_t due = 0; chunks.next_offset() < intact_size_;) {
      if (!chunks.next()) return chunks.changed();
      if (!player.play(chunks)) return chunks.malformed();
      if (!progress || chunks.next_offset() < due) continue;
      due = std::min(chunks.next_offset() + progress_step, intact_size_);
      progress(static_cast<double>(chunks.next_offset()) / static_cast<double>(intact_size_));
    }
    return player.finish();
  }

  // The first trace that has no flagged batch costs two quick passes, which most captures never
  // need. A template, so that only the files which use them compile them.
  template <class Visitor, class Passes = detail::traced_passes>
  result<std::vector<loss>> play_with_traced_passes(
      Visitor& visitor, const std::function<void(double)>& progress) const {
    std::unique_ptr<Passes> passes;
    result<> gathered;
    result<std::vector<loss>> losses = play(visitor, progress, [&](one_shot_trace& trace) {
      if (!Passes::lacks_batches(trace)) return;
      if (passes == nullptr) {
        passes = std::make_unique<Passes>(info());
        gathered = play(*passes, {}, {}).detail_status();
        passes->begin_second_play();
        if (gathered) gathered = play(*passes, {}, {}).detail_status();
      }
      passes->join(trace);
    });
    if (!gathered) return gathered.error();
    return losses;
  }

  result<> scan() {
    detail::chunk_reader chunks{file_};
    const result<bool> begun = chunks.read_file_header();
    if (!begun) return begun.error();
    if (!*begun) return chunks.not_a_capture();
    salt_ = chunks.salt();
    bool done = false;
    while (!done && chunks.next()) {
      if (result<> added = catalog_.add(chunks); !added) return added;
      done = chunks.type() == detail::chunk_type::done;
    }
    intact_size_ = chunks.next_offset();
    const std::string cause =
        detail::concat(chunks.why_not(), " at byte ", std::to_string(intact_size_));
    if (catalog_.clock.empty()) {
      return detail::make_error(std::errc::illegal_byte_sequence, file_.operation(),
                                done ? "the capture has no clock" : cause + ", before any data",
                                "Record it again");
    }
    if (!done) {
      catalog_.info.damage = detail::make_error(
          std::errc::illegal_byte_sequence, "read all of " + file_.path(),
          cause + ", so only what comes before is shown",
          "For a whole capture, let the profiler stop before the app exits, on a disk with room");
    }
    return {};
  }

  detail::capture_file file_;
  detail::catalog catalog_;
  std::optional<detail::capture_range> range_;
  std::uint32_t salt_ = 0;
  std::uint64_t intact_size_ = 0;
};

}  // namespace gputap::inline v2
