#include <gputap/mock/kernel.hpp>

#include "machine_state.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <thread>
#include <utility>

namespace gputap::inline v2::mock {
namespace {

using internal::call_subject;
using internal::machine_state;
using internal::open_file;

call_subject subject_of(const open_file* file) {
  return file != nullptr ? call_subject{file->opened_path, file->pmu_name} : call_subject{};
}

// Counts the call, and makes it unless a fault is due.
template <class Action>
int on_path(machine_state& state, call kind, const char* path, Action action) {
  const auto lock = state.lock();
  if (const int failed = state.calls.enter(kind, {path != nullptr ? path : ""})) return failed;
  return path != nullptr ? action() : -EFAULT;
}

template <class Action>
long on_file(machine_state& state, call kind, int fd, Action action) {
  const auto lock = state.lock();
  open_file* const file = state.find_file(fd);
  if (const int failed = state.calls.enter(kind, subject_of(file))) return failed;
  return file != nullptr ? action(*file) : -EBADF;
}

// `read(buffer, size)`, cut short if a test asked for that.
template <class Read>
long read_within_limit(machine_state& state, const open_file& file, void* buffer, std::size_t size,
                       Read read) {
  if (buffer == nullptr) return size == 0 ? 0 : -EFAULT;
  const std::optional<std::size_t> limit = state.calls.take_read_limit(subject_of(&file));
  if (!limit || *limit >= size) return read(buffer, size);
  if (file.pmu_name.empty()) return read(buffer, *limit);
  // A perf event refuses a small buffer, so its whole record is read and the end is dropped.
  std::vector<char> whole(size);
  const long count = std::min(read(whole.data(), size), static_cast<long>(*limit));
  if (count > 0) std::memcpy(buffer, whole.data(), static_cast<std::size_t>(count));
  return count;
}

// `read(file, buffer, size)`, and then the time that a test has said it takes.
template <class Read>
long read_in_its_time(machine_state& state, int fd, void* buffer, std::size_t size, Read read) {
  std::chrono::nanoseconds delay{};
  const long count = on_file(state, call::read, fd, [&](open_file& file) {
    const long got =
        read_within_limit(state, file, buffer, size,
                          [&](void* into, std::size_t most) { return read(file, into, most); });
    if (got != 0) delay = state.calls.take_delay(subject_of(&file));
    if (delay.count() != 0 && !state.options.real_time) {
      state.run_until(internal::later(state.time_ns, delay));
    }
    return got;
  });
  if (state.options.real_time) std::this_thread::sleep_for(delay);
  return count;
}

// An ordinary user is stopped by a folder's mode before its file system is asked.
int refusal_for(const machine_state& state, int returned) {
  return returned == -EPERM && !state.allowed.root ? -EACCES : returned;
}

}  // namespace

int kernel::open(const char* path, int flags) const {
  return on_path(*state_, call::open, path, [&] {
    std::unique_ptr<open_file> file;
    const int failed = state_->files.open(path, flags, file);
    return failed != 0 ? failed : state_->install(std::move(file));
  });
}

int kernel::close(int fd) const {
  const auto lock = state_->lock();
  open_file* const file = state_->find_file(fd);
  const int failed = state_->calls.enter(call::close, subject_of(file));
  if (file == nullptr) return failed != 0 ? failed : -EBADF;
  file->close();
  state_->processes.closed(fd);
  state_->descriptors.erase(fd);
  return failed;
}

long kernel::read(int fd, void* buffer, std::size_t size) const {
  return read_in_its_time(
      *state_, fd, buffer, size,
      [](open_file& file, void* into, std::size_t most) { return file.read(into, most); });
}

long kernel::pread(int fd, void* buffer, std::size_t size, std::uint64_t offset) const {
  return read_in_its_time(*state_, fd, buffer, size,
                          [&](open_file& file, void* into, std::size_t most) {
                            return file.pread(into, most, offset);
                          });
}

long kernel::write(int fd, const void* buffer, std::size_t size) const {
  return on_file(*state_, call::write, fd,
                 [&](open_file& file) { return file.write(buffer, size); });
}

int kernel::ioctl(int fd, unsigned long request, void* argument) const {
  return static_cast<int>(on_file(*state_, call::ioctl, fd,
                                  [&](open_file& file) { return file.ioctl(request, argument); }));
}

int kernel::perf_event_open(const perf_event_attr& attr, int pid, int cpu, int group_fd,
                            unsigned long flags) const {
  const auto lock = state_->lock();
  return state_->perf.open(attr, pid, cpu, group_fd, flags);
}

int kernel::list_directory(const char* path, std::vector<std::string>& names) const {
  names.clear();
  return on_path(*state_, call::list_directory, path,
                 [&] { return state_->files.list_directory(path, names); });
}

int kernel::readlink(const char* path, std::string& target) const {
  return on_path(*state_, call::readlink, path,
                 [&] { return state_->files.readlink(path, target); });
}

int kernel::stat(const char* path, detail::file_status& status) const {
  return on_path(*state_, call::stat, path, [&] { return state_->files.stat(path, status); });
}

int kernel::mkdir(const char* path) const {
  return on_path(*state_, call::mkdir, path,
                 [&] { return refusal_for(*state_, state_->files.mkdir(path)); });
}

int kernel::rmdir(const char* path) const {
  return on_path(*state_, call::rmdir, path,
                 [&] { return refusal_for(*state_, state_->files.rmdir(path)); });
}

int kernel::getpid() const noexcept { return state_->options.pid; }

std::uint64_t kernel::now_ns() const noexcept { return state_->now_ns(); }

}  // namespace gputap::inline v2::mock
