// Chooses each hosted capture's file, so that none destroys another. The names are FILE, FILE-2 and
// so on, and a capture takes the first that it can either create or lock and replace.
#pragma once

#include <gputap/capture/chunk_reader.hpp>
#include <gputap/capture/records.hpp>
#include <gputap/capture/writer.hpp>
#include <gputap/os/file_locks.hpp>
#include <gputap/os/process.hpp>
#include <gputap/record/options.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Who began a capture, and when.
struct capture_origin {
  int pid = 0;
  std::uint64_t started_unix_ns = 0;
  std::uint64_t started_ns = 0;  // On the monotonic clock. 0 if the capture ends before it says.

  // Empty unless the file is a capture.
  static std::optional<capture_origin> of(const std::string& path) {
    if (!is_regular_file(path)) return std::nullopt;
    const result<capture_file> file = capture_file::open(path);
    if (!file) return std::nullopt;
    chunk_reader first{*file};
    const result<bool> has_header = first.read_file_header();
    if (!has_header || !*has_header || !first.next()) return std::nullopt;
    capture_info info;
    if (first.type() != chunk_type::info || !field_reader{first.payload()}.record(info)) {
      return std::nullopt;
    }
    clock_anchor start;
    while (first.next()) {
      if (first.type() == chunk_type::anchor && field_reader{first.payload()}.record(start)) break;
    }
    return capture_origin{info.pid, info.started_unix_ns, start.ns};
  }

  // No lock and no count survives an `exec`, so only this tells of an earlier program's capture.
  // Containers reuse process ids, so the id decides alone only where there is no /proc. Either
  // clock will do, since the wall clock may have been set forward.
  bool is_this_process() const {
    if (pid != ::getpid()) return false;
    const std::optional<std::uint64_t> ticks =
        read_process_status(linux_kernel{}, "/proc/self").value_or(process_status{}).start_ticks;
    if (!ticks) return true;
    const auto tick_ns = ns_per_second / static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK));
    const std::uint64_t now_unix_ns = clock_ns(CLOCK_REALTIME);
    const std::uint64_t now_ns = monotonic_ns();
    const std::uint64_t age_ns = clock_ns(CLOCK_BOOTTIME) - *ticks * tick_ns;
    return started_unix_ns >= now_unix_ns - age_ns ||
           (started_ns != 0 && started_ns <= now_ns && now_ns - started_ns <= age_ns);
  }
};

// Not thread-safe. A capture is locked while it is written, and the process's first stays locked
// until it exits. That lock stands for the later ones too, since whoever passes over FILE replaces
// only captures that are older than FILE. After a crash, the lock lasts while any forked child has
// neither exited nor called `exec`.
class output_files {
 public:
  // Destroying it removes the file that it created, unless it has been committed.
  struct reservation {
    std::string path;
    std::uint32_t number = 0;
    file_lock lock{};
    provisional_file created{};
  };

  // A pipe, a device or a file that cannot be opened is given as it is, for the writer to use or
  // to report.
  reservation reserve(const std::string& first, bool may_replace) const {
    for (std::uint32_t number = last_number_ + 1;; ++number) {
      reservation next{number == 1 ? first : numbered_path(first, number), number};
      std::string name = next.path;  // Copied now, so that nothing throws once the file exists.
      int fd = ::open64(name.c_str(), open_flags | O_CREAT | O_EXCL, 0666);
      const bool is_new = fd >= 0;
      if (!is_new && is_regular_file(name)) {
        if (!may_replace) continue;
        fd = ::open64(name.c_str(), open_flags);
      }
      if (fd < 0) return next;
      next.lock = file_lock{fd};
      if (!next.lock.try_lock()) continue;
      if (!is_still_at(name, fd)) {
        --number;
        continue;
      }
      if (::lseek64(fd, 0, SEEK_END) != 0 && !is_outdated(next, first)) continue;
      if (is_new) next.created = provisional_file{std::move(name)};
      return next;
    }
  }

  // The capture has begun.
  void commit(reservation file) noexcept {
    file.created.commit();
    (last_number_ == 0 ? first_ : current_) = std::move(file.lock);
    last_number_ = file.number;
  }

  void end_capture() noexcept { current_ = file_lock{}; }

  void unlock_at_exit() noexcept { first_ = file_lock{}; }

 private:
  static constexpr int open_flags = O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

  // If FILE itself is no capture, the writer refuses it and says why.
  static bool is_outdated(const reservation& file, const std::string& first) {
    const std::optional<capture_origin> origin = capture_origin::of(file.path);
    if (file.number == 1) return !origin || !origin->is_this_process();
    return origin && !origin->is_this_process() &&
           origin->started_unix_ns <
               capture_origin::of(first).value_or(capture_origin{}).started_unix_ns;
  }

  std::uint32_t last_number_ = 0;
  file_lock first_;
  file_lock current_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
