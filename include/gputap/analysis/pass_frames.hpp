// Which frame of the main stream a pass that `gputap record` found counts for.
#pragma once

#include <gputap/analysis/frame_index.hpp>

namespace gputap::inline v2::detail {

// It goes where its wrapper does. In a window's frame, that is the whole-frame span.
inline std::uint64_t main_frame_of(const frame_index& index, const captured_gpu_pass& pass) {
  if (index.streams.size() == 1) return pass.frame;
  const std::optional<frame_index::position> found = index.find(pass.frame);
  return index
      .in_main_stream({.frame = pass.frame,
                       .issued_ns = pass.issued_ns,
                       .whole_frame = found && found->stream->kind == frame_stream_kind::window})
      .frame;
}

}  // namespace gputap::inline v2::detail
