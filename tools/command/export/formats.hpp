// The exports that need a capture's verdicts or stacks, which only the command can work out. Each
// writes and flushes all of its format. See docs/reference/output.md.
#pragma once

#include <analysis/diagnosis.hpp>

#include <ostream>

namespace gputap::command {

struct diagnosed_capture {
  const capture& source;
  const detail::diagnosis& diagnosis;
};

result<> write_perfetto_trace(const diagnosed_capture& from, std::ostream& stream);
result<> write_json_trace(const diagnosed_capture& from, std::ostream& stream);

// These two write nothing, and return an error, if there is nothing for them to show.
result<> write_frame_rows(const diagnosed_capture& from, std::ostream& stream);
result<> write_folded_stacks(const diagnosed_capture& from, std::ostream& stream);

}  // namespace gputap::command
