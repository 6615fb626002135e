// The one kernel policy of the command, so that it compiles each source only once.
#pragma once

#include <gputap/os/snapshot_kernel.hpp>

namespace gputap::command {

class any_kernel {
 public:
  template <class Kernel>
    requires(!std::same_as<Kernel, any_kernel> && detail::kernel_policy<Kernel>)
  explicit any_kernel(Kernel kernel) : held_{std::make_shared<model<Kernel>>(std::move(kernel))} {}

  int open(const char* path, int flags) const { return held_->open(path, flags); }
  int close(int fd) const { return held_->close(fd); }
  long read(int fd, void* buffer, std::size_t size) const { return held_->read(fd, buffer, size); }
  long pread(int fd, void* buffer, std::size_t size, std::uint64_t offset) const {
    return held_->pread(fd, buffer, size, offset);
  }
  long write(int fd, const void* buffer, std::size_t size) const {
    return held_->write(fd, buffer, size);
  }
  int ioctl(int fd, unsigned long request, void* argument) const {
    return held_->ioctl(fd, request, argument);
  }
  int perf_event_open(const perf_event_attr& attr, int pid, int cpu, int group_fd,
                      unsigned long flags) const {
    return held_->perf_event_open(attr, pid, cpu, group_fd, flags);
  }
  int list_directory(const char* path, std::vector<std::string>& names) const {
    return held_->list_directory(path, names);
  }
  int readlink(const char* path, std::string& target) const {
    return held_->readlink(path, target);
  }
  int stat(const char* path, detail::file_status& status) const {
    return held_->stat(path, status);
  }
  int mkdir(const char* path) const { return held_->mkdir(path); }
  int rmdir(const char* path) const { return held_->rmdir(path); }
  int getpid() const { return held_->getpid(); }
  std::uint64_t now_ns() const { return held_->now_ns(); }
  bool simulated() const { return held_->simulated(); }
  bool replays() const { return held_->replays(); }

 private:
  struct interface {
    virtual ~interface() = default;
    virtual int open(const char* path, int flags) const = 0;
    virtual int close(int fd) const = 0;
    virtual long read(int fd, void* buffer, std::size_t size) const = 0;
    virtual long pread(int fd, void* buffer, std::size_t size, std::uint64_t offset) const = 0;
    virtual long write(int fd, const void* buffer, std::size_t size) const = 0;
    virtual int ioctl(int fd, unsigned long request, void* argument) const = 0;
    virtual int perf_event_open(const perf_event_attr& attr, int pid, int cpu, int group_fd,
                                unsigned long flags) const = 0;
    virtual int list_directory(const char* path, std::vector<std::string>& names) const = 0;
    virtual int readlink(const char* path, std::string& target) const = 0;
    virtual int stat(const char* path, detail::file_status& status) const = 0;
    virtual int mkdir(const char* path) const = 0;
    virtual int rmdir(const char* path) const = 0;
    virtual int getpid() const = 0;
    virtual std::uint64_t now_ns() const = 0;
    virtual bool simulated() const = 0;
    virtual bool replays() const = 0;
  };

  template <class Kernel>
  struct model final : interface {
    explicit model(Kernel given) : kernel{std::move(given)} {}
    int open(const char* path, int flags) const override { return kernel.open(path, flags); }
    int close(int fd) const override { return kernel.close(fd); }
    long read(int fd, void* buffer, std::size_t size) const override {
      return kernel.read(fd, buffer, size);
    }
    long pread(int fd, void* buffer, std::size_t size, std::uint64_t offset) const override {
      return kernel.pread(fd, buffer, size, offset);
    }
    long write(int fd, const void* buffer, std::size_t size) const override {
      return kernel.write(fd, buffer, size);
    }
    int ioctl(int fd, unsigned long request, void* argument) const override {
      return kernel.ioctl(fd, request, argument);
    }
    int perf_event_open(const perf_event_attr& attr, int pid, int cpu, int group_fd,
                        unsigned long flags) const override {
      return kernel.perf_event_open(attr, pid, cpu, group_fd, flags);
    }
    int list_directory(const char* path, std::vector<std::string>& names) const override {
      return kernel.list_directory(path, names);
    }
    int readlink(const char* path, std::string& target) const override {
      return kernel.readlink(path, target);
    }
    int stat(const char* path, detail::file_status& status) const override {
      return kernel.stat(path, status);
    }
    int mkdir(const char* path) const override { return kernel.mkdir(path); }
    int rmdir(const char* path) const override { return kernel.rmdir(path); }
    int getpid() const override { return kernel.getpid(); }
    std::uint64_t now_ns() const override { return kernel.now_ns(); }
    bool simulated() const override { return kernel.simulated(); }
    bool replays() const override { return detail::is_replay(kernel); }

    Kernel kernel;
  };

  std::shared_ptr<const interface> held_;
};

static_assert(detail::kernel_policy<any_kernel>);

}  // namespace gputap::command
