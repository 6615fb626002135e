// The text that the report leads with, and the text on one frame.
#include "../findings/culprit_wording.hpp"
#include "../findings/wording.hpp"
#include "../layout.hpp"
#include "../units.hpp"
#include "render.hpp"

#include <fmt/core.h>

namespace gputap::command {
namespace {

void print_verdict(std::ostream& out, const frame_verdict& verdict, std::size_t indent) {
  print_paragraph(out,
                  fmt::format("Frame {} took {}: {}", verdict.frame, time_against_usual(verdict),
                              headline(verdict)),
                  indent, 4);
  for (const std::string& line : reasons(verdict)) print_paragraph(out, line, indent + 2, 2);
}

void print_against_typical(std::ostream& out, std::string title,
                           std::span<const detail::evidence> figures, bool all_rows,
                           std::span<const std::optional<std::size_t>> parents = {}) {
  if (figures.empty()) return;
  table rows{std::move(title), {{"this frame"}, {"typical"}, {"change"}}, all_rows};
  const std::size_t count = all_rows ? figures.size() : std::min(figures.size(), most_rows);
  for (const auto [at, depth] : nested_rows(parents, count)) {
    const detail::evidence& one = figures[at];
    // In hundredths of a millisecond, so that no change is "-0.00".
    const auto change =
        static_cast<double>(std::llround((one.ns - one.typical_ns.value_or(0)) / 1e4));
    const std::string_view name = one.name.empty() ? one.what : one.name;
    rows.add_row({detail::concat(std::string(2 * depth, ' '), name), time_of(one, one.ns),
                  time_of(one, one.typical_ns),
                  one.typical_ns && !one.is_upper_bound ? fmt::format("{:+.2f} ms", change / 100)
                                                        : unknown_text});
  }
  out << '\n';
  rows.print(out);
  if (count < figures.size())
    out << "  ... and " << format_count(figures.size() - count) << " more; --all shows them.\n";
}

void print_problems(std::ostream& out, const findings& found, bool all_rows) {
  const std::size_t count =
      all_rows ? found.problems.size() : std::min(found.problems.size(), most_problems);
  out << "\nProblems, by the time that they cost\n";
  for (std::size_t rank = 0; rank < count; ++rank)
    print_paragraph(out, fmt::format("{}. {}", rank + 1, describe_problem(found.problems[rank])), 2,
                    3);
  if (count == found.problems.size()) return;
  double rest_ns = 0;
  for (const problem& one : std::span{found.problems}.subspan(count)) rest_ns += one.lost_ns;
  out << fmt::format("  ... and {} more, which cost {}; --all shows them.\n",
                     format_count(found.problems.size() - count), format_duration(rest_ns));
}

void print_stacks(std::ostream& out, std::span<const thread_stack> stacks, bool all_rows) {
  if (stacks.empty()) return;
  out << "\nIts stacks, by their share of the samples\n";
  const std::size_t count = all_rows ? stacks.size() : std::min(stacks.size(), most_stacks);
  for (const thread_stack& one : stacks.first(count)) {
    print_paragraph(out, heading_of(one), 2, 2);
    for (const std::string& line :
         all_rows ? lines_of(one.frames, /*is_whole=*/true) : first_lines_of(one.frames))
      print_paragraph(out, line, 6, 2);
  }
  if (count < stacks.size())
    out << "  ... and " << format_count(stacks.size() - count) << " more; --all shows them.\n";
}

}  // namespace

void print_heading(std::ostream& out, const findings& found) {
  for (const std::string& line : caveats(found)) print_paragraph(out, line);
  print_paragraph(out, capture_line(found));
}

void print_lead(std::ostream& out, const findings& found, bool all_rows) {
  print_heading(out, found);
  const std::vector<std::string> summary = plain_summary(found);
  if (!summary.empty()) out << '\n';
  for (const std::string& paragraph : summary) print_paragraph(out, paragraph);
  if (found.streaks.empty()) return;

  if (found.slow_frames > 1) print_problems(out, found, all_rows);
  out << "\nWorst frames\n";
  std::uint64_t left_out = found.slow_frames;
  for (const slow_streak& streak :
       found.worst(all_rows ? found.streaks.size() : most_worst_frames)) {
    print_verdict(out, streak.verdict, 2);
    print_paragraph(out, describe_streak(streak), 4);
    left_out -= streak.frames;
  }
  if (left_out != 0)
    out << "  ... and " << format_count(left_out, "more slow frame") << "; --all shows them.\n";
  out << "  Add --frame N to see one frame in detail.\n";
  print_paragraph(out, missing_symbols(found), 2);
}

void print_frame_report(std::ostream& out, const findings& found, const frame_detail& frame,
                        bool all_rows) {
  print_heading(out, found);
  out << '\n';
  if (frame.verdict) {
    print_verdict(out, *frame.verdict, 0);
  } else {
    print_paragraph(out, fmt::format("Frame {}. {}", frame.row.number, no_frame_time));
  }
  const captured_thread& thread = found.info.threads[frame.row.thread];
  std::string place = fmt::format("It began {} into the capture, in thread {}{}.",
                                  duration(found.time_into(frame.row.begin_ns)), thread.tid,
                                  thread.name.empty() ? "" : " (" + thread.name + ")");
  const detail::frame_table& table = found.diagnosis.frames();
  if (const double usual_ns = table.usual_ns(frame.index); frame.verdict && usual_ns > 0) {
    place += fmt::format(" It is {}: the frames nearby take {}.",
                         table.is_pause(frame.index) ? "a pause"
                         : frame.row.is_slow         ? "slow"
                                                     : "not slow",
                         milliseconds(usual_ns));
  }
  print_paragraph(out, place);
  print_against_typical(out, "Its thread", frame.thread, all_rows);
  print_against_typical(out, "Its longest scopes, by self time", frame.scopes, all_rows);
  print_against_typical(out, "Its driver calls", frame.calls, all_rows);
  print_against_typical(out, "Its GPU work", frame.gpu, all_rows);
  print_against_typical(out, "Its GPU passes", frame.passes, all_rows, frame.pass_parents);
  print_stacks(out, frame.stacks, all_rows);
}

}  // namespace gputap::command
