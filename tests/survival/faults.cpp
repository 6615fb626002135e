#include "survival/faults.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <new>

namespace gputap::test::faults {

// Declares `real_NAME`, and `wrapped_NAME` which the linker puts in its place.
#define WRAPPED(result, name, symbol, ...)                   \
  result real_##name(__VA_ARGS__) __asm__("__real_" symbol); \
  result wrapped_##name(__VA_ARGS__) __asm__("__wrap_" symbol)

// NOLINTBEGIN(bugprone-macro-parentheses)
WRAPPED(void*, new, "_Znwm", std::size_t);
WRAPPED(void*, nothrow_new, "_ZnwmRKSt9nothrow_t", std::size_t, const std::nothrow_t&);
WRAPPED(void*, aligned_new, "_ZnwmSt11align_val_t", std::size_t, std::align_val_t);
WRAPPED(void, delete, "_ZdlPv", void*);
WRAPPED(void, sized_delete, "_ZdlPvm", void*, std::size_t);
WRAPPED(void*, mmap, "mmap", void*, std::size_t, int, int, int, off_t);
WRAPPED(void*, mmap64, "mmap64", void*, std::size_t, int, int, int, off64_t);
WRAPPED(ssize_t, writev, "writev", int, const iovec*, int);
WRAPPED(int, clock_gettime, "clock_gettime", clockid_t, timespec*);
// NOLINTEND(bugprone-macro-parentheses)

namespace {

// Relaxed throughout, or these would order the threads and hide their races.
constexpr std::memory_order relaxed = std::memory_order_relaxed;

bool is_refused() {
  for (std::int64_t left = allocations_left.load(relaxed);;) {
    if (left <= 0) return false;
    if (left == 1 && keeps_failing.load(relaxed)) break;
    if (!allocations_left.compare_exchange_weak(left, left - 1, relaxed)) continue;
    if (left != 1) return false;
    break;
  }
  has_failed.store(true, relaxed);
  errno = ENOMEM;
  return true;
}

void* counted(void* block, int sign) {
  heap_bytes.fetch_add(sign * static_cast<std::int64_t>(malloc_usable_size(block)), relaxed);
  return block;
}

}  // namespace

void* wrapped_new(std::size_t size) {
  if (is_refused()) throw std::bad_alloc{};
  return counted(real_new(size), 1);
}

void* wrapped_nothrow_new(std::size_t size, const std::nothrow_t& tag) {
  return is_refused() ? nullptr : counted(real_nothrow_new(size, tag), 1);
}

void* wrapped_aligned_new(std::size_t size, std::align_val_t alignment) {
  if (is_refused()) throw std::bad_alloc{};
  return real_aligned_new(size, alignment);
}

void wrapped_delete(void* block) { real_delete(counted(block, -1)); }
void wrapped_sized_delete(void* block, std::size_t size) {
  real_sized_delete(counted(block, -1), size);
}

void* wrapped_mmap(void* at, std::size_t size, int access, int flags, int fd, off_t offset) {
  mappings_made.fetch_add(1, relaxed);
  return is_refused() ? MAP_FAILED : real_mmap(at, size, access, flags, fd, offset);
}

void* wrapped_mmap64(void* at, std::size_t size, int access, int flags, int fd, off64_t offset) {
  mappings_made.fetch_add(1, relaxed);
  return is_refused() ? MAP_FAILED : real_mmap64(at, size, access, flags, fd, offset);
}

ssize_t wrapped_writev(int fd, const iovec* parts, int count) {
  for (; is_disk_stalled.load(relaxed); usleep(1000)) is_write_stuck.store(true, relaxed);
  is_write_stuck.store(false, relaxed);
  const std::int64_t room = disk_room.load(relaxed);
  if (room < 0) return real_writev(fd, parts, count);
  if (room == 0) {
    errno = ENOSPC;
    return -1;
  }
  iovec fitting = parts[parts[0].iov_len == 0 ? 1 : 0];
  fitting.iov_len = std::min(fitting.iov_len, static_cast<std::size_t>(room));
  const ssize_t wrote = real_writev(fd, &fitting, 1);
  disk_room.fetch_sub(wrote, relaxed);
  return wrote;
}

int wrapped_clock_gettime(clockid_t clock, timespec* now) {
  const std::atomic<std::int64_t>* const asleep = asleep_ns.load(relaxed);
  if (clock != CLOCK_MONOTONIC || asleep == nullptr) return real_clock_gettime(clock, now);
  std::int64_t left_out_ns = -1;
  while (left_out_ns != asleep->load(relaxed)) {
    left_out_ns = asleep->load(relaxed);
    real_clock_gettime(clock, now);
  }
  constexpr std::int64_t second = 1'000'000'000;
  const std::int64_t ns = now->tv_sec * second + now->tv_nsec - left_out_ns;
  *now = {ns / second, ns % second};
  return 0;
}

}  // namespace gputap::test::faults
