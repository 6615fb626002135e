// Owns a history's memory: private, or a crash ring's file, which outlives the process.
#pragma once

#include <gputap/capture/history.hpp>
#include <gputap/os/checked_descriptor.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/signals.hpp>
#include <gputap/record/options.hpp>
#include <gputap/record/rings/block_pool.hpp>

#include <cstdio>
#include <mutex>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

class flight_memory {
 public:
  static result<std::shared_ptr<flight_memory>> create(const profiler_options& options,
                                                       const clock_anchor& now) {
    const std::size_t blocks = block_pool::blocks_for(options.ring_bytes, options.max_threads);
    const history_header header{
        .blocks = static_cast<std::uint32_t>(blocks),
        .definitions_capacity = aligned_size(
            std::min(options.max_name_bytes, options.history_bytes / 4) + 2 * kept_for_counters),
        .history_capacity = aligned_size(options.history_bytes),
        .block_bytes = block_pool::block_bytes,
        .first = now};
    auto made = std::make_shared<flight_memory>();
    const auto size = static_cast<std::size_t>(header.block_area_offset());
    if (options.crash_ring.empty()) {
      made->memory_ = mapping{size};
    } else {
      const std::size_t area = block_area::bytes(blocks, block_pool::block_bytes);
      const result<> opened = made->open_file(options.crash_ring, header, size + area);
      if (!opened) return opened.error();
      made->blocks_ = mapping{area, made->file_.get(), size};
      if (made->blocks_) made->memory_ = mapping{size, made->file_.get(), 0};
    }
    if (!made->memory_) {
      return errno_error(errno, "make room for the history", "Lower `history_bytes`");
    }
    // The app's threads write the definitions. On the history's first lap, faults on small pages
    // would be a third of the collector's time.
    made->memory_.use_huge_pages(false);
    made->memory_.populate(history_alignment, history_alignment);
    made->memory_.use_huge_pages(true, static_cast<std::size_t>(header.history_offset()));
    new (made->data()) history_header{header};
    return made;
  }

  flight_memory() = default;
  flight_memory(const flight_memory&) = delete;
  flight_memory& operator=(const flight_memory&) = delete;
  ~flight_memory() {
    if (!path_.empty() && pid_ == ::getpid()) ::unlink(path_.c_str());
  }

  char* data() const noexcept { return memory_.data(); }

  // The area for the rings' blocks. It is false unless this is a crash ring.
  mapping take_blocks() noexcept { return std::move(blocks_); }

  // A ring that an earlier crash left is kept, as PATH.old. If it cannot be moved, this one stays
  // beside it.
  void take_place() noexcept {
    if (taken_path_.empty()) return;
    if (std::rename(taken_path_.c_str(), old_path_.c_str()) == 0 &&
        std::rename(path_.c_str(), taken_path_.c_str()) == 0) {
      path_.swap(taken_path_);
    } else {
      is_displaced_ = true;
    }
    taken_path_.clear();
  }

  // Thread-safe. Once names and threads have used up their room, later ones are only counted.
  void define(chunk_type type, std::uint32_t subject, std::string_view payload) noexcept {
    const std::lock_guard lock{mutex_};
    history_header& header = history{data()}.header();
    const chunk_header chunk =
        with_checksum({0, type, subject, static_cast<std::uint32_t>(payload.size())}, payload);
    const std::uint64_t end = header.definitions_size + sizeof chunk + payload.size();
    const bool is_name = type == chunk_type::names || type == chunk_type::thread;
    is_full_ |= is_name && end + kept_for_counters > header.definitions_capacity;
    if (is_name && is_full_) {
      lacks_a_name_ = true;
    } else if (end <= header.definitions_capacity) {
      char* const at = data() + history_alignment + header.definitions_size;
      std::memcpy(at, &chunk, sizeof chunk);
      payload.copy(at + sizeof chunk, payload.size());
      publish(header.definitions_size, end);
    }
    // These come last, so that one which is counted and not defined has found no room.
    if (type == chunk_type::names) publish(header.names, subject);
    if (type == chunk_type::thread && subject >= header.threads)
      publish(header.threads, subject + 1);
  }

  // Whether `path` leads to the crash ring.
  bool is_at(const std::string& path) const noexcept {
    const auto leads_to = [&](const std::string& own) {
      struct stat64 ring{};
      struct stat64 other{};
      return ::stat64(own.c_str(), &ring) == 0 && ::stat64(path.c_str(), &other) == 0 &&
             ring.st_dev == other.st_dev && ring.st_ino == other.st_ino;
    };
    return leads_to(path_) || leads_to(taken_path_);
  }

  std::optional<error> take_problem() {
    if (std::exchange(is_displaced_, false)) {
      return make_error(std::errc::file_exists, "move an earlier crash ring aside",
                        "it cannot be renamed, so this run's is " + path_,
                        "Remove it and " + old_path_);
    }
    if (!lacks_a_name_.exchange(false)) return std::nullopt;
    return make_error(std::errc::no_buffer_space, "keep every name in the history",
                      "there is no room, so later names and threads bear a stand-in",
                      "Raise `history_bytes`, or use fewer run-time names and threads");
  }

 private:
  // Space is taken in advance, since touching a mapped page that has none raises SIGBUS.
  int reserve(std::uint64_t bytes) const noexcept {
    const write_signal_guard quiet;
    const signal_block uninterrupted{asynchronous_signals()};
    const int failure = ::posix_fallocate64(file_.get(), 0, static_cast<off64_t>(bytes));
    quiet.discard_signal_for(failure);
    return failure;
  }

  // Whether a crash has left a ring there. Any other file is not ours to move.
  static result<bool> holds_dead_ring(const std::string& path) {
    const descriptor old{linux_kernel{}, linux_kernel::open(path.c_str(), O_RDONLY | O_NONBLOCK)};
    if (!old) return false;
    std::array<char, 8> magic{};
    struct flock writer{};
    writer.l_type = F_RDLCK;
    const bool is_live = ::fcntl(old.get(), F_OFD_GETLK, &writer) == 0 && writer.l_type != F_UNLCK;
    linux_kernel::pread(old.get(), magic.data(), magic.size(), 0);
    struct stat64 status{};
    const bool is_file = ::fstat64(old.get(), &status) == 0 && S_ISREG(status.st_mode);
    // An empty one is from a process that died as it made the file.
    const bool is_ring = is_file && (magic == history_magic || status.st_size == 0);
    if (is_live || !is_ring) {
      return make_error(
          std::errc::file_exists, "make the crash ring " + path,
          is_live ? "another process is recording to it" : "another kind of file is there",
          "Choose another `crash_ring`");
    }
    return true;
  }

  result<> open_file(const std::string& path, const history_header& header, std::uint64_t size) {
    const result<bool> is_taken = holds_dead_ring(path);
    if (!is_taken) return is_taken.error();
    std::string own = absolute_path(path);
    if (*is_taken) {  // The earlier ring stays where it is until the start has succeeded.
      old_path_ = own + ".old";
      taken_path_ = std::exchange(own, own + ".new");
      if (const result<bool> older = holds_dead_ring(old_path_); !older) return older.error();
      const result<bool> was_begun = holds_dead_ring(own);
      if (!was_begun) return was_begun.error();
      if (*was_begun) ::unlink(own.c_str());
    }
    const int fd = ::open64(own.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (const int number = errno; fd < 0) {
      return errno_error(
          number, "make the crash ring " + path,
          "Choose a `crash_ring` in a folder that this user may write, such as /dev/shm");
    }
    file_ = checked_descriptor{fd};
    path_ = std::move(own);
    struct flock whole_file{};
    whole_file.l_type = F_WRLCK;
    ::fcntl(fd, F_SETLK, &whole_file);
    // The header comes first, so that the next run knows the file however early this one dies.
    const write_signal_guard quiet;
    int failure = ::pwrite64(fd, &header, sizeof header, 0) < 0 ? errno : 0;
    quiet.discard_signal_for(failure);
    if (failure == 0) failure = reserve(size);
    if (failure == 0) return {};
    return errno_error(failure, "make the crash ring " + path,
                       "Free some space there, or lower `history_bytes` or `ring_bytes`");
  }

  int pid_ = ::getpid();
  std::string path_;
  std::string taken_path_;  // Where it belongs, while an earlier ring is there.
  std::string old_path_;
  bool is_displaced_ = false;
  checked_descriptor file_;  // It holds the lock.
  mapping memory_;
  mapping blocks_;
  std::atomic<bool> lacks_a_name_{false};
  std::mutex mutex_;
  bool is_full_ = false;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
