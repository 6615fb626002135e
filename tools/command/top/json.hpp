// A record for programs. Keys are only ever added; docs/reference/monitoring.md lists them.
#pragma once

#include "rows.hpp"

#include <span>

namespace gputap::command::top {

// One line, with no line end, and with only these of its clients.
std::string to_json(const record& now, std::span<const gpu_client* const> listed);

}  // namespace gputap::command::top
