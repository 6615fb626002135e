// Exports a capture in Chrome's Trace Event Format. Needs nlohmann/json. See
// docs/reference/output.md.
#pragma once

#include <gputap/export/chrome_json_writer.hpp>
#include <gputap/export/timeline_walk.hpp>

namespace gputap::inline v2 {
namespace detail {

// `add(writer)` may draw more after the capture's own events.
template <class Add>
result<> write_chrome_json(const capture& from, std::ostream& stream, Add add) {
  export_output output{stream};
  chrome_json_writer writer{output, from.info().pid, trace_text(process_label(from.info()))};
  if (result<> walked = walk_timeline(from, writer); !walked) return walked;
  add(writer);
  writer.finish();
  return output.finish("write the JSON trace");
}

}  // namespace detail

// Writes and flushes the whole trace, in memory that does not grow with the number of scopes. After
// an error, what the stream holds is incomplete.
inline result<> export_chrome_json(const capture& from, std::ostream& stream) {
  return detail::write_chrome_json(from, stream, [](auto& /*writer*/) {});
}

}  // namespace gputap::inline v2
