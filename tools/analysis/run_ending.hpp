// What `gputap record` adds to the capture of a run that ended badly, where nothing else shows
// that.
#pragma once

#include <gputap/capture/records.hpp>

namespace gputap::inline v2::detail {

struct run_ending {
  enum class kind : std::uint8_t {
    frozen,   // It had long drawn no frame when a limit or a signal stopped it.
    unknown,  // It did not call `exit`, and may have crashed.
  };

  kind how = kind::frozen;
};

// " in frame 312", or nothing for frame 0.
inline std::string in_frame_clause(std::uint64_t frame) {
  return frame == 0 ? "" : " in frame " + std::to_string(frame);
}

// A clause such as "the run hung in frame 312, until it was stopped".
inline std::string ending_clause(run_ending::kind how, std::uint64_t last_frame) {
  if (how == run_ending::kind::frozen)
    return "the run hung" + in_frame_clause(last_frame) + ", until it was stopped";
  return "the run ended without calling `exit`" + in_frame_clause(last_frame) +
         ", and its launcher or pipe hid whether it crashed";
}

template <>
struct record_kind<run_ending> {
  static constexpr chunk_type type{four_letters("ENDS")};
  static void fields(auto& io, auto& ending) { io(ending.how); }
  static bool play(auto& visitor, const run_ending& ending) {
    visitor.ended(ending);
    return true;
  }
};

}  // namespace gputap::inline v2::detail
