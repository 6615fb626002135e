#include "verdicts.hpp"

#include "../findings/wording.hpp"
#include "../units.hpp"

#include <fmt/core.h>

namespace gputap::command {
namespace {

// Of the last second's frames. The two times are medians.
std::string recent_figures(const detail::diagnosis& recent) {
  const detail::frame_facts& facts = recent.facts();
  const detail::frame_stream& frames = facts.frames.stream;
  std::vector<double> cpu_ns;
  std::vector<double> gpu_ns;
  bool is_upper_bound = false;
  double count = 0;
  double length_ns = 0;
  for (std::size_t at = frames.size(); at-- != 0 && length_ns < 1e9;) {
    if (!frames.has_successor(at) || facts.frames.is_pause(at)) continue;
    ++count;
    length_ns += frames[at].time_ns();
    if (const auto split = facts.split(at)) cpu_ns.push_back(split->cpu_ns);
    if (const auto gpu = facts.gpu.times.unions_of(frames.number(at)).all) {
      gpu_ns.push_back(static_cast<double>(gpu->ns));
      is_upper_bound |= gpu->is_upper_bound;
    }
  }
  if (length_ns == 0) return {};
  const auto typical = [](const std::vector<double>& ns) {
    return milliseconds(ns.empty() ? std::nullopt : std::optional{detail::median_of(ns)});
  };
  return fmt::format("{} fps  CPU {}  GPU {}{}", frame_rate(count * 1e9 / length_ns),
                     typical(cpu_ns), is_upper_bound ? "<=" : "", typical(gpu_ns));
}

// Whether the latest frames are mostly slow. That is either a long hitch or a new pace, as from a
// menu to play, and only its length will tell.
bool ends_in_slowdown(const detail::frame_table& table) {
  const std::size_t count = std::min(table.size(), detail::threshold::block_frames);
  std::size_t slow = 0;
  for (std::size_t at = table.size() - count; at < table.size(); ++at) slow += table.is_slow(at);
  return 2 * slow > count;
}

// The position after the last frame whose verdict is unlikely to change. Its GPU times come some
// frames after it, and its stacks at the sampler's next look, which is later in a long frame.
std::size_t settled_end(const detail::frame_table& table, std::size_t first, std::uint64_t now_ns) {
  constexpr std::size_t frames_after = 6;
  constexpr double least_age_ns = 250e6;
  constexpr double longest_wait_ns = 1e9;
  constexpr double slowdown_age_ns = 1.5 * detail::threshold::phase_ns;
  const bool may_be_new_pace = ends_in_slowdown(table);
  std::size_t at = first;
  for (; at + 1 < table.size(); ++at) {
    const detail::frame_row row = table[at];
    const double wait_ns = may_be_new_pace ? slowdown_age_ns
                           : at + frames_after >= table.size()
                               ? longest_wait_ns
                               : std::min(row.time_ns() / 3, longest_wait_ns);
    if (static_cast<double>(now_ns - std::min(now_ns, row.end_ns)) < least_age_ns + wait_ns) break;
  }
  return at;
}

// A late frame counts as paced only if the usual ones are steady, and a few seconds can look steady
// in a run that is not.
std::string live_problem_name(frame_verdict verdict) {
  if (verdict.cause == frame_cause::paced) verdict.give_up(detail::missing_data::display);
  return problem_name(verdict);
}

// A streak is told when its slowest frame is among [first, end).
std::vector<std::string> tell_of_streaks(const findings& found, std::size_t first, std::size_t end,
                                         std::uint64_t began_ns) {
  constexpr std::size_t most_lines = 4;
  std::map<std::size_t, const slow_streak*> worst;
  std::uint64_t left_out = 0;
  for (const slow_streak& streak : found.streaks) {
    if (streak.index < first || streak.index >= end) continue;
    if (worst.size() < most_lines) {
      worst[streak.index] = &streak;
    } else {
      ++left_out;
    }
  }
  std::vector<std::string> lines;
  for (const auto& [index, streak] : worst) {
    const std::uint64_t begin_ns = found.diagnosis.frames().stream.begin_ns(index);
    lines.push_back(fmt::format(
        "At {:.1f} s, frame {} took {}{}: {}",
        static_cast<double>(begin_ns - std::min(begin_ns, began_ns)) / 1e9, streak->verdict.frame,
        time_against_usual(streak->verdict),
        streak->frames > 1 ? fmt::format(", the worst of {} similar frames", streak->frames) : "",
        live_problem_name(streak->verdict)));
  }
  if (left_out != 0) {
    lines.push_back(left_out == 1 ? "There was also 1 shorter hitch around then."
                                  : fmt::format("There were also {} shorter hitches around then.",
                                                format_count(left_out)));
  }
  return lines;
}

}  // namespace

result<recent_verdicts> judge_recent(const std::string& path, const recent_request& request) {
  const result<capture> opened = capture::open(path);
  if (!opened) return opened.error();
  const result<detail::diagnosis> recent = detail::diagnosis::of(*opened);
  if (!recent) return recent.error();
  const detail::frame_table& table = recent->frames();

  // By number, since times may shift by a little from one excerpt to the next.
  std::size_t first = table.size();
  while (first != 0 && table.stream.number(first - 1) > request.judged.number) --first;
  const std::size_t end = settled_end(table, first, request.now_ns);
  recent_verdicts out{request.judged, end + 1 >= table.size()};
  out.figures = recent_figures(*recent);
  if (end != first) out.judged = {table.stream.number(end - 1), table.stream.begin_ns(end)};
  for (std::size_t at = first; at < end; ++at) out.slow_frames += table.is_slow(at);
  if (request.describes)
    out.hitches = tell_of_streaks(findings{opened->info(), *recent}, first, end, request.began_ns);
  return out;
}

result<std::vector<std::string>> top_problems(const std::string& path,
                                              const std::function<void(double)>& progress) {
  constexpr std::size_t most = 3;
  const result<capture> opened = capture::open(path);
  if (!opened) return opened.error();
  const result<detail::diagnosis> whole = detail::diagnosis::of(*opened, {.progress = progress});
  if (!whole) return whole.error();
  const findings found{opened->info(), *whole};
  std::vector<std::string> lines;
  if (found.was_frozen()) lines.push_back(ending_caveat(found));
  if (found.slow_frames + found.other_frames < 2) return lines;

  lines.push_back(fmt::format(
      "It ran at {} fps, and {} of {} {} slow.{}", frame_rate(whole->summary.frames.fps),
      found.slow_frames == 0 ? "none" : format_count(found.slow_frames),
      format_count(found.slow_frames + found.other_frames, "frame"),
      found.slow_frames > 1 ? "were" : "was",
      found.problems.size() > 1 ? " These problems cost the most time:" : ""));
  for (std::size_t rank = 0; rank < std::min(found.problems.size(), most); ++rank)
    lines.push_back(fmt::format("  {}. {}", rank + 1, describe_problem(found.problems[rank])));
  return lines;
}

}  // namespace gputap::command
