// Recognises a capture that this process wrote, even as another program before an `exec`.
#pragma once

#include <gputap/capture/chunk_reader.hpp>
#include <gputap/capture/encoding.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/process.hpp>

namespace gputap::inline v2::detail {

// Up to a clock tick early. Empty without /proc.
inline std::optional<std::uint64_t> process_start_unix_ns() {
  const std::optional<std::uint64_t> ticks =
      read_process_status(linux_kernel{}, "/proc/self").value_or(process_status{}).start_ticks;
  if (!ticks) return std::nullopt;
  const std::uint64_t tick_ns = ns_per_second / static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK));
  const std::uint64_t now_unix_ns = clock_ns(CLOCK_REALTIME);
  return now_unix_ns - (clock_ns(CLOCK_BOOTTIME) - *ticks * tick_ns);
}

// Each run in a container has the same id, so the id decides alone only where there is no /proc.
// Closing the file drops the process's lock on it, so call this only while no profiler runs.
inline bool is_own_capture(const std::string& path) {
  if (!is_regular_file(path)) return false;
  const result<capture_file> file = capture_file::open(path);
  if (!file) return false;
  chunk_reader first{*file};
  if (!first.next() || first.header().type != chunk_type::info) return false;
  capture_info info;
  field_reader fields{first.payload()};
  info_fields(fields, info);
  return info.pid == ::getpid() && info.started_unix_ns >= process_start_unix_ns().value_or(0);
}

}  // namespace gputap::inline v2::detail
