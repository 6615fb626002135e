// Whether a capture is of a whole run that ended well. No gate passes one that is not.
#pragma once

#include <analysis/run_ending.hpp>
#include <gputap/capture/reader.hpp>
#include <gputap/core/text.hpp>

namespace gputap::inline v2::detail {

struct run_outline : skimming_visitor {
  using detail_records = record_list<run_ending>;

  void frame_start(const captured_frame_start& /*start*/) { has_frames = true; }
  void ended(const run_ending& its) { ending = its.how; }

  bool has_frames = false;
  std::optional<run_ending::kind> ending{};
};

inline constexpr std::string_view drew_no_frame = "the run drew no frame";

// A clause such as "the run crashed in frame 312", or nothing. A range hides triggers, so `source`
// must not have been narrowed to one.
inline std::optional<std::string> why_run_failed(const capture& source) {
  const capture_info& whole = source.info();
  for (const captured_trigger& one : whole.triggers) {
    if (one.kind == trigger_kind::crash) return "the run crashed" + in_frame_clause(one.frame);
    if (one.kind == trigger_kind::hang) return "the run hung" + in_frame_clause(one.frame);
    if (one.kind == trigger_kind::sudden_end)
      return "the run ended without calling `exit`" + in_frame_clause(one.frame);
  }
  if (!whole.triggers.empty())
    return "the capture is a flight recorder's stretch, whose frames are not typical of its run";
  if (whole.damage)
    return "the run crashed or was killed before its capture was finished, or the file is damaged";
  run_outline run;
  if (const auto read = source.visit(run); !read)
    return "its capture cannot be read: " + read.error().cause;
  if (run.ending) return ending_clause(*run.ending, whole.frames_begun);
  if (whole.frames_begun == 0 && !run.has_frames) return std::string{drew_no_frame};
  return std::nullopt;
}

}  // namespace gputap::inline v2::detail
