// Exports a capture as a Perfetto trace. Needs protozero. See docs/export.md.
#pragma once

#include <gputap/export/perfetto_writer.hpp>
#include <gputap/export/timeline_walk.hpp>

namespace gputap::inline v2 {

// Writes and flushes the whole trace, in memory that does not grow with the number of scopes. After
// an error, what the stream holds is incomplete.
inline result<> export_perfetto(const capture& from, std::ostream& stream) {
  const capture_info& info = from.info();
  detail::export_output output{stream};
  detail::perfetto_writer writer{output, info.pid, detail::trace_text(detail::process_label(info)),
                                 info.begin_ns};
  if (result<> walked = detail::walk_timeline(from, writer); !walked) return walked;
  return output.finish("write the Perfetto trace");
}

}  // namespace gputap::inline v2
