// Whether a capture is of a whole run that ended well. No gate passes one that is not.
#pragma once

#include <gputap/capture/reader.hpp>
#include <gputap/core/text.hpp>

namespace gputap::inline v2::detail {

inline bool has_frames(const capture& source) {
  struct : skimming_visitor {
    void frame_start(const captured_frame_start& /*start*/) { has_any = true; }
    bool has_any = false;
  } frames;
  return source.info().frames_begun != 0 || (source.visit(frames) && frames.has_any);
}

inline constexpr std::string_view drew_no_frame = "the run drew no frame";

// A clause such as "the run crashed in frame 312", or nothing. A range hides triggers, so `source`
// must not have been narrowed to one.
inline std::optional<std::string> why_run_failed(const capture& source) {
  const capture_info& whole = source.info();
  const auto in_frame = [](std::uint64_t frame) {
    return frame == 0 ? "" : " in frame " + std::to_string(frame);
  };
  for (const captured_trigger& one : whole.triggers) {
    if (one.kind == trigger_kind::crash) return "the run crashed" + in_frame(one.frame);
    if (one.kind == trigger_kind::hang) return "the run hung" + in_frame(one.frame);
    if (one.kind == trigger_kind::sudden_end)
      return "the run ended without calling `exit`" + in_frame(one.frame);
  }
  if (!whole.triggers.empty())
    return "the capture is a flight recorder's stretch, whose frames are not typical of its run";
  if (whole.damage)
    return "the run crashed or was killed before its capture was finished, or the file is damaged";
  if (!has_frames(source)) return std::string{drew_no_frame};
  return std::nullopt;
}

}  // namespace gputap::inline v2::detail
