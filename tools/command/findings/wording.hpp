// The findings in words, for the text and the page alike. Names in them are the app's own bytes.
#pragma once

#include "findings.hpp"

namespace gputap::command {

// Cuts a name after about `longest` bytes, between characters, and adds "..." if it did.
std::string shortened(std::string_view name, std::size_t longest);

std::string quoted_name(std::string_view name);  // In backticks, and shortened.

std::string duration(std::optional<std::uint64_t> ns);  // In the unit that suits it.
std::string frame_rate(std::optional<double> fps);
std::string milliseconds(std::optional<double> ns);  // Always as "12.34 ms", for easy comparison.

// What a reader must know before any figure: that it is simulated, damaged or incomplete.
std::vector<std::string> caveats(const findings& found);

// The one of those which says that the run hung or may have crashed. Empty if it ended well.
std::string ending_caveat(const findings& found);

// The process, the capture's length, and its numbers of threads, frames and scopes.
std::string capture_line(const findings& found);

// A few paragraphs, of which the first may say why the capture was saved.
std::vector<std::string> plain_summary(const findings& found);

std::string cause_with_subject(const frame_verdict& verdict);  // "CPU-bound in `physics`"

// What is to blame, in a few words and without figures. Empty if only the cause is known.
std::string blame_of(const frame_verdict& verdict);

// A problem's name, without figures: its culprit if that is known, and otherwise its cause.
std::string problem_name(const frame_verdict& verdict);

// The culprit, where driver calls or stacks tell of one, and otherwise the cause.
std::string headline(const frame_verdict& verdict);

std::string time_against_usual(const frame_verdict& verdict);  // "48.20 ms (usually 8.30)"
std::string describe_problem(const problem& one);              // Its cost, frames and culprit.

// A line for each further place in the culprit's stack and chain of waits, for each piece of the
// verdict's evidence, for its note, and for what would settle it.
std::vector<std::string> reasons(const frame_verdict& verdict);

// "at most 3.00 ms", for the figure's own time or its typical one.
std::string time_of(const detail::evidence& one, std::optional<double> ns);

std::string describe_streak(const slow_streak& streak);  // Empty for one frame alone.

// Advice for when the main problems are in functions that have no names. Otherwise empty.
std::string missing_symbols(const findings& found);

inline constexpr const char* no_frame_time =
    "Its time is unknown, as the capture does not show its end.";

}  // namespace gputap::command
