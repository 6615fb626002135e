// The frames of windows and swapchains. Their scopes hold only the present, so an export shows each
// from its boundary to the next instead.
#pragma once

#include <gputap/analysis/frame_index.hpp>
#include <gputap/capture/reader.hpp>

namespace gputap::inline v2::detail {

class presented_frames {
 public:
  explicit presented_frames(const capture& from) : from_{from} {}

  // Give it each frame of the export's own pass. The first that is presented costs a pass to make
  // the index, which most captures never need.
  void see(const captured_frame_start& start) {
    if (is_presented(start.stream_kind) && !std::exchange(is_indexed_, true)) make_index();
  }

  const result<>& status() const noexcept { return status_; }

  // Empty for any other frame.
  std::optional<indexed_frame> find(std::uint64_t number) const noexcept {
    const std::optional<frame_index::position> found = index_.find(number);
    return found ? std::optional{(*found->stream)[found->at]} : std::nullopt;
  }

  const std::vector<frame_stream>& streams() const noexcept { return index_.streams; }

 private:
  [[gnu::noinline]] void make_index() {
    frame_index_builder builder{from_.info()};
    if (const auto visited = from_.visit(builder); !visited) {
      status_ = visited.error();
    } else {
      index_ = builder.finish_index(/*only_presented=*/true);
    }
  }

  const capture& from_;
  frame_index index_{{}};
  bool is_indexed_ = false;
  result<> status_;
};

}  // namespace gputap::inline v2::detail
