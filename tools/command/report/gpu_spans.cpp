// The text report's GPU time, by frame and by pass.
#include "text_section.hpp"

namespace gputap::command {
namespace {

class gpu_spans : text_section {
 public:
  gpu_spans(const text_section& page, const capture_info& info,
            const detail::capture_summary& summary)
      : text_section{page},
        info_{info},
        frames_{summary.gpu_frames},
        passes_{summary.gpu_passes},
        lost_{detail::count_lost(summary.losses, lost_item::gpu_span)} {}

  void print() const {
    print_frames();
    print_passes();
    print_failures();
  }

 private:
  void print_frames() const {
    if (frames_.count == 0 && frames_.unknown == 0) return;
    table rows{"GPU time per frame",
               {{"frames"}, {"unknown"}, {"mean"}, {"min"}, {"p50"}, {"p90"}, {"p99"}, {"max"}},
               all_rows_};
    const auto add = [&](const char* title, std::uint64_t count,
                         const std::optional<duration_spread>& times) {
      const auto figure = [&](auto field) {
        return (times && frames_.estimated != 0 ? "~" : "") + duration(times, field);
      };
      rows.add_row({title, format_count(count), format_count(frames_.unknown),
                    figure(&duration_spread::mean_ns), figure(&duration_spread::min_ns),
                    figure(&duration_spread::p50_ns), figure(&duration_spread::p90_ns),
                    figure(&duration_spread::p99_ns), figure(&duration_spread::max_ns)});
    };
    if (frames_.whole_frame != 0) {
      add(frames_.whole_frame == frames_.count ? "whole frame" : "all spans", frames_.count,
          frames_.times);
    }
    if (frames_.whole_frame == 0 || frames_.pass_times) {
      add("in passes", frames_.with_passes, frames_.pass_times);
    }
    print_table(rows, 0);
    if (frames_.slowest && frames_.times && frames_.times->min_ns != frames_.times->max_ns) {
      note(fmt::format("The GPU took longest over frame {}.", *frames_.slowest));
    }
    if (frames_.whole_frame != 0) {
      note(
          "A whole-frame span runs from a frame's first command to its last, so it includes any "
          "time for which the GPU was idle in between.");
    }
    if (frames_.estimated != 0) {
      note("~ includes spans whose lengths hold, but whose places, and so overlaps, are rough.");
    }
  }

  void print_passes() const {
    if (passes_.empty()) return;
    table rows{"GPU passes",
               {{"count"}, {"unknown"}, {"total"}, {"mean"}, {"p50"}, {"p99"}, {"max"}},
               all_rows_};
    std::optional<std::uint32_t> queue;
    for (const detail::gpu_pass_summary& pass : shown(passes_)) {
      if (std::exchange(queue, pass.queue) != pass.queue) rows.add_heading(info_.names[pass.queue]);
      const bool is_partial = std::ranges::any_of(pass.why_unknown, [](const auto& why) {
        return why.first != gpu_span_failure::never_ran;
      });
      const char* bound = pass.total_ns && (is_partial || lost_ != 0) ? ">=" : "";
      const std::string& name = info_.names[pass.name];
      rows.add_row({name + (pass.whole_frame && name != "whole frame" ? " (whole frame)" : ""),
                    format_count(pass.count), format_count(pass.unknown),
                    bound + duration(pass.total_ns),
                    duration(pass.times, &duration_spread::mean_ns),
                    duration(pass.times, &duration_spread::p50_ns),
                    duration(pass.times, &duration_spread::p99_ns),
                    duration(pass.times, &duration_spread::max_ns)});
    }
    print_table(rows, passes_.size());
    if (lost_ != 0) {
      note(fmt::format("These lack {}, so the totals are lower bounds. See Losses.",
                       format_count(lost_, "lost GPU span")));
    }
  }

  void print_failures() const {
    detail::failure_counts all;
    for (const detail::gpu_pass_summary& pass : passes_) {
      for (const auto& [why, count] : pass.why_unknown) all[why] += count;
    }
    for (const auto& [why, count] : all) {
      note(fmt::format("{} unknown: {}. {}.", format_count(count), to_string(why),
                       detail::remedy_for(why)));
    }
  }

  const capture_info& info_;
  const detail::gpu_frames_summary& frames_;
  const std::vector<detail::gpu_pass_summary>& passes_;
  std::uint64_t lost_;
};

}  // namespace

void print_gpu_spans(const text_section& page, const capture_info& info,
                     const detail::capture_summary& summary) {
  gpu_spans{page, info, summary}.print();
}

}  // namespace gputap::command
