// Exports a capture as a Perfetto trace. Needs protozero. See docs/reference/output.md.
#pragma once

#include <gputap/export/perfetto_writer.hpp>
#include <gputap/export/timeline_walk.hpp>

namespace gputap::inline v2 {
namespace detail {

// `add(writer)` may draw more after the capture's own events.
template <class Add>
result<> write_perfetto(const capture& from, std::ostream& stream, Add add) {
  const capture_info& info = from.info();
  export_output output{stream};
  perfetto_writer writer{output, info.pid, trace_text(process_label(info)), info.begin_ns};
  if (result<> walked = walk_timeline(from, writer); !walked) return walked;
  add(writer);
  return output.finish("write the Perfetto trace");
}

}  // namespace detail

// Writes and flushes the whole trace, in memory that does not grow with the number of scopes. After
// an error, what the stream holds is incomplete.
inline result<> export_perfetto(const capture& from, std::ostream& stream) {
  return detail::write_perfetto(from, stream, [](auto& /*writer*/) {});
}

}  // namespace gputap::inline v2
