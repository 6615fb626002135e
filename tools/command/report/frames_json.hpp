// The JSON report's members on why frames took the time they did. docs/reference/output.md lists
// them.
#pragma once

#include "../findings/findings.hpp"
#include "../json_rows.hpp"

namespace gputap::command {

json verdict_row(const frame_verdict& verdict);

void add_verdicts(document& report, const findings& found, const std::optional<frame_detail>& frame,
                  bool all_rows);

}  // namespace gputap::command
