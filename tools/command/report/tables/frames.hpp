// The table of frame rates and frame times.
#pragma once

#include "../../findings/wording.hpp"
#include "cells.hpp"

namespace gputap::command {

inline void frames_table(const table_context& report) {
  const detail::frame_summary& frames = report.summary.frames;
  if (frames.count == 0) {
    if (report.info.frames_begun != 0) return;
    return report.draw(
        {.title = "No frames. To get frame times, put GPUTAP_FRAME() in the main loop.",
         .role = report_table::role::remark});
  }
  report_table out{"Frames", spread_cells::titles_after(
                                 {text_column("count"), {"fps"}, {"1% low"}, {"0.1% low"}})};
  out.row_count = 1;
  out.row = [&](std::size_t) {
    const auto rate = [](std::optional<double> fps) { return figure_cell(frame_rate(fps), fps); };
    return spread_cells{frames.times}.after({count_cell(frames.count), rate(frames.fps),
                                             rate(frames.low_1_percent_fps),
                                             rate(frames.low_0_1_percent_fps)});
  };
  if (frames.slowest && frames.times && frames.times->min_ns != frames.times->max_ns) {
    out.notes.push_back(fmt::format("The slowest is frame {}.", *frames.slowest));
  }
  if (frames.unknown_time != 0) {
    out.notes.push_back(fmt::format("The times leave out {} whose end the capture does not show.",
                                    format_count(frames.unknown_time, "frame")));
  }
  report.draw(out);
}

}  // namespace gputap::command
