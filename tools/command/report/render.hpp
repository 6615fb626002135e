// The forms that a report takes.
#pragma once

#include <gputap/analysis/summary.hpp>

#include <ostream>

namespace gputap::command {

void print_text_report(std::ostream& out, const capture_info& info,
                       const detail::capture_summary& summary, bool all_rows);

void print_json_report(std::ostream& out, const capture_info& info,
                       const detail::capture_summary& summary);

}  // namespace gputap::command
