// With the stand-in for NVML, makes a program that preloads it see one NVIDIA GPU, which the
// program uses, and whose calls spin for as long as a real driver's do:
//
//   LD_PRELOAD=$PWD/build/test/bench/libnvidia-ml.so.1 gputap record -- APP
#include "../tests/sources/nvml_stand_in.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <cstdarg>
#include <string_view>

namespace {

std::chrono::nanoseconds thread_cpu_time() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec};
}

// NVIDIA_FILES is a folder that the build makes.
std::string redirected(std::string_view path) {
  const bool is_nvidia =
      path == "/dev/nvidiactl" || path.starts_with("/sys/bus/pci/drivers/nvidia");
  return std::string{is_nvidia ? NVIDIA_FILES : ""}.append(path);
}

template <class Function>
Function* next(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

void gputap::test::prepare(fake_nvml& state) {
  const auto pid = static_cast<std::uint32_t>(getpid());
  state.gpus = {{.bus_id = "00000000:0A:00.0",
                 .name = "Stand-in",
                 .graphics = {{pid, std::uint64_t{1} << 30}},
                 .samples = {{pid, 40}}}};
  state.spend = [](std::chrono::nanoseconds cost) {
    for (const auto end = thread_cpu_time() + cost; thread_cpu_time() < end;) {
    }
  };
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int open64(const char* path, int flags, ...) {
  mode_t mode = 0;
  if ((flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE) {
    va_list rest;
    va_start(rest, flags);
    mode = va_arg(rest, mode_t);
    va_end(rest);
  }
  static const auto real = next<int(const char*, int, ...)>(nullptr, "open64");
  return real(redirected(path).c_str(), flags, mode);
}

DIR* opendir(const char* path) {
  static const auto real = next<DIR*(const char*)>(nullptr, "opendir");
  return real(redirected(path).c_str());
}

int stat64(const char* path, struct stat64* status) noexcept {
  static const auto real = next<int(const char*, struct stat64*)>(nullptr, "stat64");
  return real(redirected(path).c_str(), status);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
