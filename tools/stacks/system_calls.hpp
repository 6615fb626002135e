// The system calls that a thread may spend a hitch in.
#pragma once

#include <sys/syscall.h>

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace gputap::stacks {

enum class call_subject : std::uint8_t {
  none,
  descriptor,  // Its first argument is one.
  path,        // Its first argument is one.
  path_at,     // Its second argument is one.
};

struct system_call {
  long number;
  std::string_view name;
  std::string_view activity;  // As a culprit gives it.
  call_subject subject = call_subject::none;
};

#define GPUTAP_CALL(name, ...) {SYS_##name, #name, __VA_ARGS__}
inline constexpr system_call system_calls[]{
    GPUTAP_CALL(futex, "lock"),
    {449, "futex_waitv", "lock"},  // On every architecture, though older headers lack it.
    GPUTAP_CALL(flock, "lock", call_subject::descriptor),
    GPUTAP_CALL(nanosleep, "sleep"),
    GPUTAP_CALL(clock_nanosleep, "sleep"),
    GPUTAP_CALL(read, "file", call_subject::descriptor),
    GPUTAP_CALL(readv, "file", call_subject::descriptor),
    GPUTAP_CALL(pread64, "file", call_subject::descriptor),
    GPUTAP_CALL(preadv, "file", call_subject::descriptor),
    GPUTAP_CALL(write, "file", call_subject::descriptor),
    GPUTAP_CALL(writev, "file", call_subject::descriptor),
    GPUTAP_CALL(pwrite64, "file", call_subject::descriptor),
    GPUTAP_CALL(pwritev, "file", call_subject::descriptor),
    GPUTAP_CALL(fsync, "file", call_subject::descriptor),
    GPUTAP_CALL(fdatasync, "file", call_subject::descriptor),
    GPUTAP_CALL(ftruncate, "file", call_subject::descriptor),
    GPUTAP_CALL(fallocate, "file", call_subject::descriptor),
    GPUTAP_CALL(getdents64, "file", call_subject::descriptor),
    GPUTAP_CALL(close, "file"),
    GPUTAP_CALL(msync, "file"),
    GPUTAP_CALL(sync, "file"),
    GPUTAP_CALL(openat, "file", call_subject::path_at),
    GPUTAP_CALL(statx, "file", call_subject::path_at),
    GPUTAP_CALL(unlinkat, "file", call_subject::path_at),
    GPUTAP_CALL(renameat2, "file", call_subject::path_at),
    GPUTAP_CALL(ioctl, "driver", call_subject::descriptor),
    GPUTAP_CALL(wait4, "child"),
    GPUTAP_CALL(waitid, "child"),
    GPUTAP_CALL(clone, "child"),
    {435, "clone3", "child"},
    GPUTAP_CALL(connect, "socket"),
    GPUTAP_CALL(accept4, "socket"),
    GPUTAP_CALL(recvfrom, "socket"),
    GPUTAP_CALL(recvmsg, "socket"),
    GPUTAP_CALL(sendto, "socket"),
    GPUTAP_CALL(sendmsg, "socket"),
    GPUTAP_CALL(ppoll, "event"),
    GPUTAP_CALL(pselect6, "event"),
    GPUTAP_CALL(epoll_pwait, "event"),
    GPUTAP_CALL(munmap, "allocate"),
    GPUTAP_CALL(mremap, "allocate"),
    GPUTAP_CALL(madvise, "allocate"),
    GPUTAP_CALL(brk, "allocate"),
#ifdef __LP64__
    GPUTAP_CALL(mmap, "allocate"),
    GPUTAP_CALL(newfstatat, "file", call_subject::path_at),
    GPUTAP_CALL(accept, "socket"),
#endif
#ifdef __i386__
    {SYS_futex_time64, "futex", "lock"},
    {SYS_clock_nanosleep_time64, "clock_nanosleep", "sleep"},
    {SYS_ppoll_time64, "ppoll", "event"},
    {SYS_pselect6_time64, "pselect6", "event"},
    {SYS__newselect, "select", "event"},
    {SYS_mmap2, "mmap", "allocate"},
    GPUTAP_CALL(socketcall, "socket"),
#endif
#ifdef SYS_open  // Newer architectures have none of these.
    GPUTAP_CALL(open, "file", call_subject::path),
    GPUTAP_CALL(stat, "file", call_subject::path),
    GPUTAP_CALL(unlink, "file", call_subject::path),
    GPUTAP_CALL(rename, "file", call_subject::path),
    GPUTAP_CALL(vfork, "child"),
    GPUTAP_CALL(poll, "event"),
    GPUTAP_CALL(epoll_wait, "event"),
#endif
#ifdef SYS_select
    GPUTAP_CALL(select, "event"),
#endif
};
#undef GPUTAP_CALL

// These two give null for any other call.
inline const system_call* system_call_numbered(long number) {
  const auto* const found = std::ranges::find(system_calls, number, &system_call::number);
  return found == std::end(system_calls) ? nullptr : found;
}

// The C library's function may have "64" after the call's name, or lack it.
inline const system_call* system_call_made_by(std::string_view function) {
  const auto stem = [](std::string_view name) {
    return name.substr(0, name.size() - (name.ends_with("64") ? 2 : 0));
  };
  const auto* const found = std::ranges::find_if(
      system_calls, [&](const system_call& one) { return stem(one.name) == stem(function); });
  return found == std::end(system_calls) ? nullptr : found;
}

// What a call on a descriptor does, given what /proc says that the descriptor is.
inline std::string_view activity_on(const system_call& call, std::string_view target) {
  if (target.starts_with("socket:")) return "socket";
  if (target.starts_with("pipe:")) return "pipe";
  if (target.starts_with("anon_inode:")) return call.activity == "file" ? "event" : call.activity;
  return target == "/dev/ntsync" ? "lock" : call.activity;
}

}  // namespace gputap::stacks
