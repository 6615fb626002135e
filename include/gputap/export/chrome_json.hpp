// Exports a capture in Chrome's Trace Event Format. Needs nlohmann/json. See docs/export.md.
#pragma once

#include <gputap/export/chrome_json_writer.hpp>
#include <gputap/export/timeline_walk.hpp>

namespace gputap::inline v2 {

// Writes and flushes the whole trace, in memory that does not grow with the number of scopes. After
// an error, what the stream holds is incomplete.
inline result<> export_chrome_json(const capture& from, std::ostream& stream) {
  detail::export_output output{stream};
  detail::chrome_json_writer writer{output, from.info().pid,
                                    detail::trace_text(detail::process_label(from.info()))};
  if (result<> walked = detail::walk_timeline(from, writer); !walked) return walked;
  writer.finish();
  return output.finish("write the JSON trace");
}

}  // namespace gputap::inline v2
