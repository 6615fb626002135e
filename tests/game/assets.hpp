// The files that the game reads, in a temporary folder of its own.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "neighbour.hpp"

namespace game {

class temporary_folder {
 public:
  temporary_folder() {
    if (mkdtemp(path_.data()) == nullptr) {
      throw std::system_error{errno, std::generic_category(), "make " + path_};
    }
  }
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;
  ~temporary_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const char* name) const { return path_ + "/" + name; }

 private:
  // It is canonical, as the kernel gives the path of an open file.
  std::string path_ =
      std::filesystem::canonical(std::filesystem::temp_directory_path()) / "game-XXXXXX";
};

class open_file {
 public:
  open_file(std::string path, int flags)
      : path_{std::move(path)}, descriptor_{open(path_.c_str(), flags | O_CLOEXEC, 0600)} {
    require(descriptor_ >= 0, "open ");
  }
  open_file(const open_file&) = delete;
  open_file& operator=(const open_file&) = delete;
  ~open_file() { close(descriptor_); }

  const std::string& path() const { return path_; }

  // It reads from the start, if the file has one.
  void read_into(std::span<char> bytes) const {
    lseek(descriptor_, 0, SEEK_SET);
    require(read(descriptor_, bytes.data(), bytes.size()) > 0, "read ");
  }

  void write_from(std::span<const char> bytes) const {
    require(write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes), "write ");
    fdatasync(descriptor_);
  }

 private:
  void require(bool has_worked, const char* what) const {
    if (!has_worked) throw std::system_error{errno, std::generic_category(), what + path_};
  }

  std::string path_;
  int descriptor_;
};

// It forks, so make it before any thread or any use of a driver.
class assets {
 public:
  // Makes the files, which the other functions need.
  void install() {
    contents_ = std::make_unique<contents>();
    std::ranges::fill(contents_->bytes, 'x');
    cached_ = std::make_unique<open_file>(folder_ / "level.pak", O_RDWR | O_CREAT);
    cached_->write_from(contents_->bytes);
    if (open_on_disk()) return;
    mkfifo(pipe_path_.c_str(), 0600);  // Opening it reports a failure.
    slow_ = std::make_unique<open_file>(pipe_path_, O_RDWR);
    is_piped_ = true;
  }

  const std::string& cached_path() const { return cached_->path(); }
  const std::string& slow_path() const { return slow_->path(); }

  // The kernel only copies.
  void read_cached() const { cached_->read_into(contents_->bytes); }

  // The thread sleeps: for one read of the disk, or else until that time.
  void read_slow(std::int64_t until_ns) const {
    if (is_piped_) server_.tell({until_ns, 0, {}});
    slow_->read_into(contents_->bytes);
  }

 private:
  struct contents {
    alignas(4096) std::array<char, 16 << 20> bytes;  // O_DIRECT needs whole blocks.
  };

  // False unless reading past the cache really sleeps, which it does not on tmpfs.
  bool open_on_disk() {
    open_file{folder_ / "music.pak", O_WRONLY | O_CREAT}.write_from(contents_->bytes);
    try {
      slow_ = std::make_unique<open_file>(folder_ / "music.pak", O_RDONLY | O_DIRECT);
      const thread_times before = thread_times::now();
      read_slow(0);
      const thread_times spent = thread_times::now() - before;
      return 4 * (spent.cpu_ns + spent.queued_ns) < spent.wall_ns &&
             spent.wall_ns < 20 * millisecond;  // A slower disk would decide the hitch's size.
    } catch (const std::system_error&) {
      return false;
    }
  }

  temporary_folder folder_;
  std::string pipe_path_ = folder_ / "music.fifo";
  neighbour server_{"file-server", [this](const order& next) {
                      sleep_until(next.until_ns);
                      open_file{pipe_path_, O_WRONLY}.write_from(std::string_view{"music"});
                    }};
  std::unique_ptr<contents> contents_;
  std::unique_ptr<open_file> cached_, slow_;
  bool is_piped_ = false;
};

}  // namespace game
