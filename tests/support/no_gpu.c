// Makes a program that links it, and the program's children, see a machine with no GPU. It stands
// in front of the calls by which gputap looks at files. A mount namespace would need privileges
// that containers lack.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): it is for RTLD_NEXT and dladdr.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

// The C library's headers give the parameters reserved names.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

static const char* const hidden_prefixes[] = {"/dev/accel",           "/dev/dri",
                                              "/dev/nvidia",          "/sys/class/accel",
                                              "/sys/class/drm",       "/sys/bus/pci/drivers/nvidia",
                                              "/sys/kernel/debug",    "/sys/kernel/tracing",
                                              "/sys/bus/event_source"};

static bool is_hidden(const char* path) {
  for (size_t i = 0; i < sizeof hidden_prefixes / sizeof *hidden_prefixes; ++i) {
    if (strncmp(path, hidden_prefixes[i], strlen(hidden_prefixes[i])) == 0) {
      errno = ENOENT;
      return true;
    }
  }
  return false;
}

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

int open64(const char* path, int flags, ...) {
  mode_t mode = 0;
  if ((flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE) {
    va_list rest;
    va_start(rest, flags);
    mode = va_arg(rest, mode_t);
    va_end(rest);
  }
  return is_hidden(path) ? -1 : NEXT(open64)(path, flags, mode);
}

DIR* opendir(const char* path) { return is_hidden(path) ? NULL : NEXT(opendir)(path); }

ssize_t readlink(const char* path, char* target, size_t size) {
  return is_hidden(path) ? -1 : NEXT(readlink)(path, target, size);
}

// Other processes' descriptors, in /proc, also lead to a GPU.
int stat64(const char* path, struct stat64* status) {
  enum { drm_major = 226, accel_major = 261 };
  if (is_hidden(path) || NEXT(stat64)(path, status) != 0) return -1;
  const unsigned kind = major(status->st_rdev);
  if (!S_ISCHR(status->st_mode) || (kind != drm_major && kind != accel_major)) return 0;
  errno = ENOENT;
  return -1;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

__attribute__((constructor)) static void preload_into_children(void) {
  Dl_info self;
  if (dladdr(hidden_prefixes, &self) == 0 || setenv("LD_PRELOAD", self.dli_fname, 1) != 0) abort();
}
