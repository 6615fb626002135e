// A track of slices that may overlap, spread over as many lanes as that takes.
#pragma once

#include <gputap/export/timeline.hpp>

namespace gputap::inline v2::detail {

class lanes {
 public:
  explicit lanes(std::string label) : label_{std::move(label)} {}

  // The first lane whose slices have all ended by `begin_ns`, which is then taken until `end_ns`.
  template <timeline_writer Writer>
  track_id take(Writer& out, std::uint64_t begin_ns, std::uint64_t end_ns) {
    for (lane& each : lanes_) {
      if (each.free_ns > begin_ns) continue;
      each.free_ns = end_ns;
      return each.track;
    }
    const std::string suffix = lanes_.empty() ? "" : " #" + std::to_string(lanes_.size() + 1);
    lanes_.push_back({out.add_lane_track(label_ + suffix), end_ns});
    return lanes_.back().track;
  }

 private:
  struct lane {
    track_id track = 0;
    std::uint64_t free_ns = 0;
  };

  std::string label_;
  std::vector<lane> lanes_;
};

}  // namespace gputap::inline v2::detail
