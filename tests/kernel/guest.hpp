// The simulated GPU's kernel module, from a test that runs in the guest.
#pragma once

#include <gputap_sim_drm.h>
#include <command/run_command.hpp>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>

namespace gputap::test {

// Runs a shell script that has to succeed, and gives its output.
inline std::string run_or_fail(const std::string& script) {
  const outcome ran = shell(scratch_folder{}, script);
  REQUIRE_MESSAGE(ran.status == 0, script, ": ", ran.err);
  return ran.out;
}

// Loads the module, for as long as this lives. It refuses anywhere but in the guest.
class sim_module {
 public:
  // `drivers` is as "i915,panfrost"; they get /dev/dri/renderD128 and on, in that order.
  // `memory_layout` is "mainline" or "proposed".
  explicit sim_module(const std::string& drivers, const std::string& memory_layout = "mainline")
      : memory_module_{"gputap_sim_mem_" + memory_layout} {
    REQUIRE_MESSAGE(contains(read_file("/proc/cmdline"), "gputap_guest"),
                    "this test loads a kernel module: run it with ./dev test-kernel");
    run_or_fail("insmod /run/modules/gputap_sim.ko drivers=" + drivers +
                " && insmod /run/modules/" + memory_module_ + ".ko && chmod 666 /dev/dri/render*");
  }
  sim_module(const sim_module&) = delete;
  sim_module& operator=(const sim_module&) = delete;

  // It cannot be unloaded while a descriptor or an enabled event has leaked.
  ~sim_module() { CHECK(std::system(("rmmod " + memory_module_ + " gputap_sim").c_str()) == 0); }

 private:
  std::string memory_module_;
};

// One open file of a simulated GPU.
class sim_client {
 public:
  explicit sim_client(const std::string& node = "/dev/dri/renderD128")
      : sim_client{::open(node.c_str(), O_RDWR | O_CLOEXEC)} {}
  explicit sim_client(int owned_fd) : fd_{owned_fd} { REQUIRE(fd_ >= 0); }
  sim_client(const sim_client&) = delete;
  sim_client& operator=(const sim_client&) = delete;
  ~sim_client() { ::close(fd_); }

  int fd() const { return fd_; }

  std::uint32_t submit(sim_submit job) const { return call(DRM_IOCTL_SIM_SUBMIT, job).job; }
  std::uint32_t submit(std::chrono::nanoseconds duration, std::uint32_t engine = 0) const {
    sim_submit job{};
    job.duration_ns = static_cast<std::uint64_t>(duration.count());
    job.engine = engine;
    return submit(job);
  }

  // Once for each job.
  sim_wait wait(std::uint32_t job) const {
    sim_wait asked{};
    asked.job = job;
    asked.timeout_ns = 3 * SIM_LONGEST_JOB_NS;
    return call(DRM_IOCTL_SIM_WAIT, asked);
  }

  std::uint32_t allocate(std::uint64_t bytes) const {
    return call(DRM_IOCTL_SIM_ALLOCATE, sim_allocate{bytes, 0, 0}).handle;
  }

  sim_account account() const { return call(DRM_IOCTL_SIM_ACCOUNT, sim_account{}); }

  template <class Argument>
  Argument call(unsigned long request, Argument argument) const {
    int status = -1;
    do {
      status = ::ioctl(fd_, request, &argument);
    } while (status < 0 && errno == EINTR);
    REQUIRE_MESSAGE(status == 0, "errno is ", errno);
    return argument;
  }

 private:
  int fd_;
};

}  // namespace gputap::test
