// Reads the process's own memory with no risk of a fault.
#pragma once

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace gputap::stacks {

// It stops at the first page that is not mapped. Returns how many bytes it has read.
inline std::size_t read_memory(void* to, std::uint64_t from, std::size_t size) {
  const iovec local{to, size};
  const iovec remote{reinterpret_cast<void*>(from), size};  // NOLINT(performance-no-int-to-ptr)
  // A bare call, since a sanitizer in the app would check the bytes. It names this thread, since
  // the first may have ended.
  const long got = ::syscall(SYS_process_vm_readv, ::syscall(SYS_gettid), &local, 1, &remote, 1, 0);
  return static_cast<std::size_t>(std::max(got, 0L));
}

}  // namespace gputap::stacks
