// Makes a capture of the crash ring that a dead process has left.
#pragma once

#include <gputap/capture/crash_ring.hpp>
#include <gputap/capture/reader.hpp>

namespace gputap::inline v2 {
namespace detail {

// `ending` is empty, or the kind of the capture's one trigger.
inline result<> recover(crash_ring_reader& ring, const std::string& output,
                        std::optional<trigger_kind> ending) {
  if (const result<> usable = ring.check_output(output); !usable) return usable;
  const replaceable_file place{output, capture_kind};
  if (!place.status()) return place.status();
  const auto under_final_name = [&](error failure) {
    failure.operation = "write " + output;
    return failure;
  };
  provisional_file draft{draft_path(place.path())};
  result<capture_writer> writer =
      capture_writer::open(draft.path(), capture_writer::opening::new_file, {}, place.draft_mode());
  if (!writer) return under_final_name(writer.error());
  if (result<> written = ring.write_to(*writer, ending); !written) {
    return writer->status() ? written : under_final_name(written.error());
  }
  capture_visitor checks;
  if (const result<capture> made = capture::open(draft.path()); !made || !made->visit(checks)) {
    return ring.damage();
  }
  const int failure = place.replace_with(draft.path());
  if (failure == EEXIST) {
    return make_error(std::errc::file_exists, "write " + output, "another program is writing it",
                      "Choose another output");
  }
  if (failure != 0) return errno_error(failure, "write " + output, "Give the path of a file");
  draft.commit();
  return {};
}

}  // namespace detail

// The capture holds the ring's history, up to each thread's last event; scopes that were open then
// are unfinished. It replaces only a capture or an empty file, and keeps its mode. The ring is left
// as it is, and so is an existing `output` if this fails.
inline result<> recover(const std::string& crash_ring, const std::string& output) {
  result<detail::crash_ring_reader> ring = detail::crash_ring_reader::open(crash_ring);
  if (!ring) return ring.error();
  return detail::recover(*ring, output, trigger_kind::crash);
}

}  // namespace gputap::inline v2
