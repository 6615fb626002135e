// The seccomp filter of an app that has opened all that it will ever need.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <vector>

namespace gputap::test {

// From now on, opening a file kills the process. That holds for this thread and those that it
// starts, or for every thread. False if the kernel refuses.
inline bool forbid_opening(bool on_all_threads) {
  const std::vector<unsigned> calls{
#ifdef SYS_open
      SYS_open, SYS_creat,
#endif
      SYS_openat, SYS_openat2};
  std::vector<sock_filter> steps{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)}};
  for (const unsigned call : calls) {
    steps.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, 1, call});
    steps.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_KILL_PROCESS});
  }
  steps.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW});
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                 on_all_threads ? SECCOMP_FILTER_FLAG_TSYNC : 0UL, &filter) == 0;
}

}  // namespace gputap::test
