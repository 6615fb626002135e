// Finding tracefs, and a trace buffer of one's own in it. The global buffer is never touched.
#pragma once

#include <gputap/os/privilege.hpp>

#include <atomic>

namespace gputap::inline v2::detail {

template <kernel_policy Kernel>
std::string_view tracefs_access_remedy(const Kernel& kernel) {
  if (is_root(kernel)) return "A container, a security module or lockdown forbids it: run outside";
  return "Run as root, or have root give tracefs to this user: "
         "`mount -o remount,uid=USER /sys/kernel/tracing`";
}

template <kernel_policy Kernel>
result<std::string> find_tracefs(const Kernel& kernel) {
  std::vector<std::string> names;
  const int usual = kernel.list_directory("/sys/kernel/tracing/events", names);
  if (usual >= 0) return std::string{"/sys/kernel/tracing"};
  if (kernel.list_directory("/sys/kernel/debug/tracing/events", names) >= 0) {
    return std::string{"/sys/kernel/debug/tracing"};
  }
  const char* const operation = "open /sys/kernel/tracing";
  if (usual != -ENOENT) return errno_error(-usual, operation, tracefs_access_remedy(kernel));
  return make_error(std::errc::no_such_file_or_directory, operation, "tracefs is not mounted",
                    run_as_root(kernel, "mount -t tracefs nodev /sys/kernel/tracing"));
}

template <kernel_policy Kernel>
class trace_instance {
 public:
  // Also removes any that a dead gputap process left.
  static result<trace_instance> create(const Kernel& kernel, const std::string& root) {
    const std::string instances = root + "/instances/";
    remove_abandoned(kernel, instances);

    std::string path;
    int made = -EEXIST;
    for (int attempt = 0; attempt < 1000 && made == -EEXIST; ++attempt) {
      path =
          concat(instances, prefix, std::to_string(kernel.getpid()), "-", std::to_string(serial++));
      made = kernel.mkdir(path.c_str());
    }
    if (made >= 0) return trace_instance{kernel, std::move(path)};
    return errno_error(-made, "make the trace instance " + path,
                       made == -ENOMEM ? "Free some memory" : tracefs_access_remedy(kernel));
  }

  trace_instance(trace_instance&& other) noexcept
      : kernel_{std::move(other.kernel_)},
        path_{std::exchange(other.path_, {})},
        pid_{other.pid_},
        lifeline_{std::move(other.lifeline_)} {}
  trace_instance& operator=(trace_instance&&) = delete;

  // Close its files first. If a forked child still holds them, the instance cannot be removed and
  // is only stopped.
  ~trace_instance() {
    if (path_.empty() || kernel_.getpid() != pid_) return;
    lifeline_.close();
    if (kernel_.rmdir(path_.c_str()) < 0) static_cast<void>(set("events/enable", "0"));
  }

  const std::string& path() const noexcept { return path_; }

  // The kernel stops tracing and frees the buffers when `free_buffer` is closed, as it is when the
  // process is killed. Tracing works without this, so a failure is no error.
  void end_with_process() {
    if (!set("options/disable_on_free", "1")) return;
    lifeline_ = {kernel_, kernel_.open((path_ + "/free_buffer").c_str(), O_WRONLY)};
  }

  result<> set(std::string_view file, std::string_view value) const {
    const std::string path = concat(path_, "/", file);
    const descriptor fd{kernel_, kernel_.open(path.c_str(), O_WRONLY)};
    const long wrote = fd ? kernel_.write(fd.get(), &value.front(), value.size()) : fd.get();
    if (wrote >= 0) return {};
    const bool refused = wrote == -EACCES || wrote == -EPERM;
    return errno_error(static_cast<int>(-wrote), concat("write ", value, " to ", path),
                       refused            ? tracefs_access_remedy(kernel_)
                       : wrote == -ENOMEM ? "Lower `buffer_bytes`"
                                          : "Check `dmesg`");
  }

 private:
  static constexpr std::string_view prefix = "gputap-";
  static inline std::atomic<unsigned> serial{0};

  trace_instance(Kernel kernel, std::string path)
      : kernel_{std::move(kernel)}, path_{std::move(path)}, pid_{kernel_.getpid()} {}

  // A live owner may look dead, from another pid namespace or by having this process's pid, but its
  // open files make the kernel refuse.
  static void remove_abandoned(const Kernel& kernel, const std::string& instances) {
    for (const std::string& name : directory_names(kernel, instances)) {
      if (!name.starts_with(prefix)) continue;
      std::string_view rest = std::string_view{name}.substr(prefix.size());
      const std::string_view pid = take_until(rest, '-');
      if (!parse_number<unsigned>(pid) || !parse_number<unsigned>(rest)) continue;
      file_status status;
      const bool has_my_pid = parse_number<int>(pid) == kernel.getpid();
      if (!has_my_pid && kernel.stat(concat("/proc/", pid).c_str(), status) != -ENOENT) continue;
      if (has_my_pid && parse_number<unsigned>(rest) < serial) continue;  // Made by this process.
      kernel.rmdir((instances + name).c_str());
    }
  }

  [[no_unique_address]] Kernel kernel_;
  std::string path_;
  int pid_;
  descriptor<Kernel> lifeline_{kernel_, -EBADF};
};

// One CPU's `trace_pipe_raw`, a page at a time.
template <kernel_policy Kernel>
class page_pipe {
 public:
  page_pipe(Kernel kernel, descriptor<Kernel> fd, std::size_t page_size)
      : kernel_{std::move(kernel)}, fd_{std::move(fd)}, page_(page_size) {}

  std::span<const std::byte> next() {
    long got = -EINTR;
    while (got == -EINTR) got = kernel_.read(fd_.get(), page_.data(), page_.size());
    // ENODEV: a CPU that has never been online.
    if (got < 0 && got != -EAGAIN && got != -ENODEV) failure_ = static_cast<int>(-got);
    return {page_.data(), static_cast<std::size_t>(std::max(got, 0L))};
  }

  int take_failure() noexcept { return std::exchange(failure_, 0); }

 private:
  [[no_unique_address]] Kernel kernel_;
  descriptor<Kernel> fd_;
  std::vector<std::byte> page_;
  int failure_ = 0;
};

}  // namespace gputap::inline v2::detail
