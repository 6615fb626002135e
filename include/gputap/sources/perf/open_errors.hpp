// Turns perf_event_open's errno into a cause and a remedy.
#pragma once

#include <gputap/core/result.hpp>

#include <cerrno>
#include <optional>

namespace gputap::inline v2::detail {

struct refused_event {
  int number = 0;  // The errno.
  std::optional<int> paranoid{};
  bool device_wide = false;
  bool needs_kernel = false;  // It cannot be confined to user space.
  bool other_process = false;
  bool cpu_hardware = false;
  bool is_root = false;
};

inline void explain_permission(const refused_event& event, error& out) {
  const int needed = event.device_wide ? 0 : event.needs_kernel ? 1 : 2;
  const std::string lower =
      concat("`sudo sysctl kernel.perf_event_paranoid=", std::to_string(needed), "`");
  const std::string grant = "CAP_PERFMON (`sudo setcap cap_perfmon=ep PROGRAM`)";
  const int level = event.paranoid.value_or(-1);
  if (event.is_root) {
    out.remedy =
        "A container or security module denies root perf_event_open: allow it, with CAP_PERFMON "
        "and CAP_SYS_ADMIN, or run outside";
  } else if (level >= 3) {
    out.cause = concat("kernel.perf_event_paranoid is ", std::to_string(level),
                       ", which denies every perf event without CAP_SYS_ADMIN; at this level "
                       "CAP_PERFMON is not enough");
    out.remedy = concat("Run ", lower, ", or run as root");
    if (needed < 2) out.remedy += concat(", or set it to 2 and grant ", grant);
  } else if (level > needed) {
    out.cause =
        concat("kernel.perf_event_paranoid is ", std::to_string(level), ", which denies ",
               event.device_wide ? "device-wide" : "kernel-side", " events to unprivileged users");
    out.remedy = concat("Grant ", grant, ", or run ", lower);
  } else if (event.other_process) {
    out.remedy = concat("Run as that process's user, or grant ", grant);
  } else {
    out.remedy = "A sandbox or security module forbids perf_event_open: allow it, or run outside";
  }
}

// The operation is left for the caller to fill in.
inline error explain_refusal(const refused_event& event) {
  error out = errno_error(event.number, {}, "Check the event with `perf stat -e`");
  switch (event.number) {
    case EACCES:
    case EPERM: explain_permission(event, out); break;
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
      out.cause = event.cpu_hardware ? "this CPU does not count it; virtual machines often have "
                                       "no hardware counters"
                                     : "the device has no such event or engine";
      out.remedy = event.cpu_hardware ? "Use a software event such as task-clock"
                                      : "Check the event's terms against the device's engines";
      break;
    case EINVAL:
      out.cause = "the PMU rejects this configuration";
      out.remedy = "Check the event's terms, and remove any :u or :k";
      break;
    case ESRCH: out.remedy = "Give the id of a running process or thread"; break;
    case EMFILE:
    case ENFILE:
      out.remedy = "Raise the descriptor limit (`ulimit -n`), or pick fewer events";
      break;
    case EBUSY: out.remedy = "Stop the other program that holds this PMU"; break;
    case ENOSYS:
      out.cause = "this kernel has no perf events";
      out.remedy = "Use a kernel built with CONFIG_PERF_EVENTS";
      break;
    default: break;
  }
  return out;
}

}  // namespace gputap::inline v2::detail
