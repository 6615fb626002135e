// Reads a capture in one pass as it arrives: a file that a profiler is still writing, or a pipe.
//
//   auto live = gputap::follow("run.gputap", visitor);
//   while (live && !live->is_complete() && live->poll()) std::this_thread::sleep_for(100ms);
#pragma once

#include <gputap/capture/catalog.hpp>
#include <gputap/capture/player.hpp>

#include <memory>

namespace gputap::inline v2 {

// For one thread at a time. The visitor must outlive it.
template <class Visitor>
class capture_follower {
 public:
  // gputap's own. Call `follow`.
  capture_follower(detail::capture_file file, Visitor& visitor)
      : state_{std::make_unique<state>(std::move(file), visitor)} {}

  // Plays all that has arrived since the last call, and never waits for more. A chunk that is cut
  // short or fails its checksum is taken as not yet written. It fails if the capture is
  // malformed or replaced, or a pipe's writer has gone, and then returns the same. A file whose
  // writer has crashed simply never becomes complete.
  result<> poll() {
    if (state_->status) state_->status = play_what_has_arrived();
    return state_->status;
  }

  // Whether the profiler has finished the capture, and all of it has been played.
  bool is_complete() const noexcept { return state_->is_complete; }

  // All that has been defined so far, which includes whatever the visitor is being told of. Its
  // lists grow during `poll`, and a thread's name may change.
  const capture_info& info() const noexcept { return state_->definitions.info; }

  // Call it once, last. It ends the scopes and GPU spans that are still open, as the end of a
  // capture does, and returns all that was lost.
  std::vector<loss> finish() { return state_->player.finish(); }

 private:
  struct state {
    state(detail::capture_file opened, Visitor& visitor)
        : file{std::move(opened)}, chunks{file, file.is_pipe()}, player{definitions, visitor} {}

    detail::capture_file file;
    detail::chunk_reader chunks;
    detail::catalog definitions;
    detail::capture_player<Visitor> player;
    result<> status;
    bool has_header = false;
    bool is_complete = false;
  };

  result<> play_what_has_arrived() {
    state& now = *state_;
    now.chunks.discard_read_ahead();
    if (!now.has_header) {
      const result<bool> begun = now.chunks.read_file_header();
      if (!begun) return begun.error();
      now.has_header = *begun;
    }
    while (now.has_header && !now.is_complete && now.chunks.next()) {
      if (result<> added = now.definitions.add(now.chunks); !added) return added;
      if (!now.player.play(now.chunks)) return now.chunks.malformed();
      now.is_complete = now.chunks.type() == detail::chunk_type::done;
    }
    return now.has_header && !now.is_complete ? now.chunks.check_more_may_come() : result<>{};
  }

  std::unique_ptr<state> state_;
};

// Opens the file, which may still be empty, and reads nothing yet.
template <class Visitor>
result<capture_follower<Visitor>> follow(const std::string& path, Visitor& visitor) {
  result<detail::capture_file> file = detail::capture_file::open(path);
  if (!file) return file.error();
  return capture_follower<Visitor>{*std::move(file), visitor};
}

}  // namespace gputap::inline v2
