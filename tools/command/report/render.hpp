// The forms that a report takes.
#pragma once

#include "../findings/findings.hpp"

#include <analysis/budget/outcome.hpp>

#include <ostream>

namespace gputap::command {

// How many rows of a table the text shows without --all.
inline constexpr std::size_t most_rows = 30;

// The caveats, and a line that says what the capture is of.
void print_heading(std::ostream& out, const findings& found);

// The summary and the worst frames, which `print_text_report` begins with.
void print_lead(std::ostream& out, const findings& found, bool all_rows);

void print_text_report(std::ostream& out, const findings& found, bool all_rows);

void print_frame_report(std::ostream& out, const findings& found, const frame_detail& frame,
                        bool all_rows);

void print_json_report(std::ostream& out, const findings& found,
                       const std::optional<frame_detail>& frame,
                       const std::optional<detail::budgets::outcomes>& budgets, bool all_rows);

}  // namespace gputap::command
