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
