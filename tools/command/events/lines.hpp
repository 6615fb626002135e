// An event, or a loss of events, as one line with its line feed. docs/reference/output.md gives the
// forms.
#pragma once

#include <gputap/core/trace_record.hpp>

namespace gputap::command {

enum class line_style { text, json };

std::string event_line(line_style style, const event_type& type, const trace_record& record);
std::string gap_line(line_style style, const trace_gap& lost);

}  // namespace gputap::command
