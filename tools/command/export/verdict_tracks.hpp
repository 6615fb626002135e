// Lays the verdicts on the main stream's frames out on a timeline.
#pragma once

#include "../findings/wording.hpp"

#include <gputap/export/timeline.hpp>

namespace gputap::command {

template <detail::timeline_writer Writer>
class verdict_tracks {
 public:
  verdict_tracks(const detail::diagnosis& diagnosis, Writer& out)
      : diagnosis_{diagnosis}, out_{out} {}

  void draw() {
    const detail::frame_table& table = diagnosis_.frames();
    for (std::size_t index = 0; index < table.size(); ++index) {
      const detail::frame_row row = table[index];
      if (!row.has_time) continue;
      const frame_verdict verdict = diagnosis_.verdict(index);
      if (verdict.is_slow) draw_slow_frame(row, verdict);
      const std::string_view cause =
          table.is_pause(index) ? "pause" : detail::words_for(verdict.cause).text;
      if (cause != run_.cause || row.begin_ns != run_.end_ns) {
        draw_run();
        run_ = {cause, row.number, row.number, row.begin_ns};
      }
      run_.last = row.number;
      run_.end_ns = row.end_ns;
    }
    draw_run();
  }

 private:
  // Frames that follow one another, and have one cause.
  struct frame_run {
    std::string_view cause{};
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    std::uint64_t begin_ns = 0;
    std::uint64_t end_ns = 0;
  };

  void draw_run() {
    if (run_.cause.empty()) return;
    if (!verdicts_) verdicts_ = out_.add_lane_track("verdicts");
    const std::array<detail::annotation, 2> notes{
        {{"first frame", run_.first}, {"last frame", run_.last}}};
    slice(*verdicts_, run_.begin_ns, run_.end_ns, std::string{run_.cause}, notes);
  }

  void draw_slow_frame(const detail::frame_row& row, const frame_verdict& verdict) {
    if (!slow_frames_) slow_frames_ = out_.add_lane_track("slow frames");
    const detail::cause_words& cause = detail::words_for(verdict.cause);
    std::vector<std::string> story = reasons(verdict);
    story.insert(story.begin(), headline(verdict));
    const std::array<detail::annotation, 4> notes{
        {{"frame", verdict.frame},
         {"cause", std::string{cause.key}},
         {"usual ms", verdict.usual_ns / 1e6},
         {"why", detail::trace_text(detail::join(story, "\n"))}}};
    const std::string blame = blame_of(verdict);
    slice(*slow_frames_, row.begin_ns, row.end_ns, blame.empty() ? std::string{cause.text} : blame,
          notes);
  }

  void slice(detail::track_id track, std::uint64_t begin_ns, std::uint64_t end_ns,
             const std::string& text, detail::annotations notes) {
    const detail::name_id name = names_.find_or_add(out_, text);
    out_.begin(track, begin_ns, name, notes);
    out_.end(track, end_ns, name, {});
  }

  const detail::diagnosis& diagnosis_;
  Writer& out_;
  detail::slice_names names_;
  std::optional<detail::track_id> verdicts_;
  std::optional<detail::track_id> slow_frames_;
  frame_run run_;
};

}  // namespace gputap::command
