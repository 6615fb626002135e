// Reads the crash ring of a process that is still recording. A ring has the recent past in a form
// that can be cut at any step, so what a look costs does not depend on how long the run has been.
#pragma once

#include "../../process_capture.hpp"

#include <gputap/capture/history_window.hpp>

#include <deque>

namespace gputap::command {

class stack_collector;

// A private copy of the end of a ring's history.
class ring_excerpt {
 public:
  // Writes it as a whole capture, with the call stacks of that time unless `stacks` is null. With
  // `was_asked_for`, it has a trigger that says so.
  result<> write_to(detail::capture_writer& out, stack_collector* stacks,
                    bool was_asked_for = false);

  std::uint64_t frames_before() const { return steps_.front().start.totals.frames_begun; }

 private:
  friend class live_ring;

  detail::history past() { return detail::history{reinterpret_cast<char*>(memory_.data())}; }

  int pid_ = 0;
  std::vector<std::uint64_t> memory_;  // Laid out as a ring is.
  std::vector<detail::history_step> steps_;
};

// It never writes to the ring, and the process never waits for it.
class live_ring {
 public:
  // Empty unless a process is recording to it, and has taken its first step.
  static std::optional<live_ring> open(const std::string& path);

  bool has_ended() const { return has_ended_; }  // As of `catch_up`.
  void catch_up();  // Notes the steps that were added since the last call.

  // Its process, and its count and times of frames, as of `catch_up`.
  const process_capture& progress() const { return progress_; }
  std::uint64_t began_ns() const { return layout_.first.ns; }

  // Everything since `from_ns`, and before that as much as fits in `lead_ns` and `lead_bytes`.
  // Later excerpts start no earlier. Empty if the ring is damaged.
  std::optional<ring_excerpt> excerpt(std::uint64_t from_ns = 0, std::uint64_t lead_ns = 0,
                                      std::uint64_t lead_bytes = 0);

 private:
  explicit live_ring(const std::string& path);

  bool read_at(std::uint64_t offset, void* into, std::uint64_t size) const;
  bool read_header(detail::history_header& header) const;

  // Moves `from` on to the oldest chunk if that is later. The copy's positions count from there.
  std::optional<ring_excerpt> copy(std::uint64_t& from, bool with_definitions) const;

  detail::descriptor<linux_kernel> file_;
  detail::history_header layout_;
  process_capture progress_;
  std::deque<detail::history_step> steps_;
  std::uint64_t read_until_ = 0;
  bool has_ended_ = false;
};

// The rings of a command's processes.
class live_rings {
 public:
  // Opens the new ones among `paths`, drops those that had ended last time, and catches up with
  // all. Returns the game's, or null if no process of that name, which may be empty, is recording.
  live_ring* find_game(const std::vector<std::filesystem::path>& paths, std::string_view process);
  bool has(const std::filesystem::path& path) const { return rings_.contains(path); }

 private:
  std::map<std::filesystem::path, live_ring> rings_;
};

}  // namespace gputap::command
