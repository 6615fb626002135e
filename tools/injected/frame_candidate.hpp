// What a process that has had no frame tells `gputap record` that it could make frames of.
#pragma once

#include <gputap/capture/records.hpp>

namespace gputap::inline v2::detail {

struct frame_candidate {
  std::string name{};  // A call, a label, or empty for swaps and presents.
  bool is_label = false;
  std::uint64_t count = 0;  // So far.
};

template <>
struct record_kind<frame_candidate> {
  static constexpr chunk_type type{four_letters("CAND")};
  static void fields(auto& io, auto& seen) { io(seen.name, seen.is_label, seen.count); }
  static bool play(auto& visitor, const frame_candidate& seen) {
    visitor.candidate(seen);
    return true;
  }
};

}  // namespace gputap::inline v2::detail
