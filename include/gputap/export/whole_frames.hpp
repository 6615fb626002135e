// A frame lasts from its boundary to the next, but its scope may hold less: that of a window holds
// only the present. An export shows the whole frame, as the report measures it.
#pragma once

#include <gputap/analysis/frame_index.hpp>
#include <gputap/capture/reader.hpp>

namespace gputap::inline v2::detail {

class whole_frames {
 public:
  explicit whole_frames(const capture& from) : from_{from} {}

  // Call it once the capture is seen to have frames. The first call costs a quick pass.
  void index() {
    if (!std::exchange(is_indexed_, true)) make_index();
  }

  const result<>& status() const noexcept { return status_; }

  // The main stream comes first.
  const std::vector<frame_stream>& streams() const noexcept { return index_.streams; }

  struct found_frame : indexed_frame {
    std::size_t stream = 0;  // A position in `streams`.
    bool is_presented = false;
  };

  // Empty if its stream was one too many.
  std::optional<found_frame> find(std::uint64_t number) const noexcept {
    const std::optional<frame_index::position> found = index_.find(number);
    if (!found) return std::nullopt;
    return found_frame{(*found->stream)[found->at],
                       static_cast<std::size_t>(found->stream - index_.streams.data()),
                       is_presented(found->stream->kind)};
  }

 private:
  [[gnu::noinline]] void make_index() {
    build(/*only_presented=*/false);
    // Without the index a window's frame has no length, so windows get the room first.
    if (status_ && index_.streams_left_out != 0) build(/*only_presented=*/true);
  }

  void build(bool only_presented) {
    frame_index_builder builder{from_.info()};
    if (const auto visited = from_.visit(builder); !visited) {
      status_ = visited.error();
    } else {
      index_ = builder.finish_index(only_presented);
    }
  }

  const capture& from_;
  frame_index index_{{}};
  bool is_indexed_ = false;
  result<> status_;
};

// A frame whose scope has ended, and whose slice is still open on its thread.
struct outlasting_frame {
  std::uint32_t depth = 0;
  std::uint64_t end_ns = 0;

  bool ends_before_begin_of(const captured_scope& scope) const noexcept {
    return scope.depth <= depth && scope.begin_ns >= end_ns;
  }
  bool is_inside(const captured_scope& scope) const noexcept { return scope.depth < depth; }
};

// Finds the streams whose whole frames cannot be slices of their threads, since a scope or another
// frame lies across a boundary. Those need a track of their own, as a window's always do.
class frame_nesting : public capture_visitor {
 public:
  static result<std::vector<bool>> streams_apart(const capture& from, const whole_frames& frames) {
    frame_nesting nesting{from.info(), frames};
    if (std::ranges::count(nesting.apart_, false) == 0) return nesting.apart_;
    if (const auto visited = from.visit(nesting); !visited) return visited.error();
    return nesting.apart_;
  }

  void scope_begin(const captured_scope& scope) {
    std::optional<open_frame>& open = open_[scope.thread];
    if (!open) [[likely]] {
      return;
    }
    if (open->ends_before_begin_of(scope)) return open.reset();
    if (scope.frame == 0) return;
    const auto next = frames_.find(scope.frame);
    if (next && next->is_presented) return;
    apart_[open->stream] = true;
    open.reset();
  }

  void scope_end(const captured_scope& scope) {
    std::optional<open_frame>& open = open_[scope.thread];
    if (open) [[unlikely]] {
      const bool is_around = open->is_inside(scope);
      const bool ends_later =
          scope.ending == scope_ending::unfinished || scope.end_ns > open->end_ns;
      if (is_around ? !ends_later && scope.end_ns < open->end_ns : ends_later)
        apart_[open->stream] = true;
      if (is_around) open.reset();
    }
    if (scope.frame != 0) [[unlikely]] {
      end_frame(scope);
    }
  }

 private:
  struct open_frame : outlasting_frame {
    std::size_t stream = 0;
  };

  frame_nesting(const capture_info& info, const whole_frames& frames)
      : frames_{frames}, open_(info.threads.size()) {
    for (const frame_stream& stream : frames.streams()) apart_.push_back(is_presented(stream.kind));
  }

  [[gnu::noinline]] void end_frame(const captured_scope& scope) {
    const auto whole = frames_.find(scope.frame);
    if (!whole || !whole->has_time || apart_[whole->stream]) return;
    if (scope.ending == scope_ending::unfinished || scope.begin_ns != whole->begin_ns ||
        scope.end_ns > whole->end_ns) {
      apart_[whole->stream] = true;
    } else if (scope.end_ns < whole->end_ns) {
      open_[scope.thread] = {{scope.depth, whole->end_ns}, whole->stream};
    }
  }

  const whole_frames& frames_;
  std::vector<std::optional<open_frame>> open_;  // By thread.
  std::vector<bool> apart_;                      // By stream.
};

}  // namespace gputap::inline v2::detail
