// The frames of windows and swapchains. Their scopes hold only the present, so an export shows each
// from its boundary to the next instead.
#pragma once

#include <gputap/analysis/frame_index.hpp>
#include <gputap/capture/reader.hpp>

namespace gputap::inline v2::detail {

class presented_frames {
 public:
  static result<presented_frames> of(const capture& from) {
    // Most captures have none, and need no index.
    struct : skimming_visitor {
      void frame_start(const captured_frame_start& start) {
        has_any |= is_presented(start.stream_kind);
      }
      bool has_any = false;
    } finder;
    if (const auto visited = from.visit(finder); !visited) return visited.error();
    presented_frames found;
    if (!finder.has_any) return found;
    frame_index_builder builder{from.info()};
    if (const auto visited = from.visit(builder); !visited) return visited.error();
    found.index_ = builder.finish_index();
    std::erase_if(found.index_.streams,
                  [](const frame_stream& stream) { return !is_presented(stream.kind); });
    return found;
  }

  // Empty for any other frame.
  std::optional<indexed_frame> find(std::uint64_t number) const noexcept {
    const std::optional<frame_index::position> found = index_.find(number);
    return found ? std::optional{(*found->stream)[found->at]} : std::nullopt;
  }

  const std::vector<frame_stream>& streams() const noexcept { return index_.streams; }

 private:
  frame_index index_{{}};
};

}  // namespace gputap::inline v2::detail
