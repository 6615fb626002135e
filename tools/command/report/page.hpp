// The report as one page of HTML. What the page does with its data is under page/.
#pragma once

#include "../findings/findings.hpp"
#include "../json_rows.hpp"
#include "budgets/told.hpp"

#include <gputap/core/text.hpp>

namespace gputap::command {

// Made from page/ by its CMakeLists.txt.
extern const char* const page_before_data;
extern const char* const page_after_data;

// Reads the capture once more. `chosen` is the position of the frame to open on.
result<std::string> page_data(const capture& source, const findings& found,
                              std::optional<std::size_t> chosen,
                              const budgeting::told_outcomes& budgets,
                              const std::function<void(double)>& progress);

void write_page(std::ostream& out, std::string_view data);

json page_tables(const findings& found);

// With control codes and broken UTF-8 spelled out, as on a terminal, and of a bounded length.
std::string page_text(std::string_view bytes);
std::string page_sentence(std::string_view bytes);  // It may quote several names, so has more room.

}  // namespace gputap::command
