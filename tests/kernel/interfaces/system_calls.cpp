// The real kernel's half of the checks that it shares with the mock.
#include <gputap/os/linux_kernel.hpp>

#include <kernel/guest.hpp>
#include <mock/system_calls/drm.hpp>
#include <mock/system_calls/perf.hpp>
#include <mock/system_calls/tracefs.hpp>

#include <linux/capability.h>
#include <sched.h>

namespace gputap::test::system_calls {

class linux_host {
 public:
  linux_kernel kernel;

  explicit linux_host(const host_options& options)
      : module_{"i915,amdgpu,panfrost", options.memory_per_context ? "proposed" : "mainline"} {
    REQUIRE(write_text(kernel, "/sys/module/gputap_sim/parameters/unstable_ioctls",
                       options.unstable_ioctls ? "1" : "0") == 0);
    // So that this thread's events are all in one ring.
    cpu_set_t first{};
    CPU_SET(0, &first);
    REQUIRE(sched_setaffinity(0, sizeof first, &first) == 0);
  }
  linux_host(const linux_host&) = delete;
  linux_host& operator=(const linux_host&) = delete;
  ~linux_host() { permit(as_root); }

  // The saved user stays root, so that it can come back.
  void permit(const mock::permissions& allowed) const {
    CHECK(setresuid(0, 0, 0) == 0);
    CHECK(setresgid(0, 0, 0) == 0);
    CHECK(write_text(kernel, "/proc/sys/kernel/perf_event_paranoid",
                     std::to_string(allowed.paranoid)) == 0);
    if (allowed.root) return;
    constexpr unsigned nobody = 65534;
    CHECK(setresgid(nobody, nobody, 0) == 0);
    CHECK(setresuid(nobody, nobody, 0) == 0);
    if (!allowed.cap_perfmon) return;
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    CHECK(syscall(SYS_capget, &header, sets.data()) == 0);
    sets[CAP_TO_INDEX(CAP_PERFMON)].effective = CAP_TO_MASK(CAP_PERFMON);
    CHECK(syscall(SYS_capset, &header, sets.data()) == 0);
  }

  std::uint64_t run(gpu_index gpu, const job& wanted) const {
    sim_submit asked{};
    asked.duration_ns = static_cast<std::uint64_t>(wanted.duration.count());
    asked.triangles = wanted.triangles;
    const sim_wait done = clients_[gpu].wait(clients_[gpu].submit(asked));
    return done.end_ns - done.start_ns;
  }

  void allocate(gpu_index gpu, std::uint64_t bytes) const { clients_[gpu].allocate(bytes); }
  int client_fd(gpu_index gpu) const { return clients_[gpu].fd(); }
  std::uint64_t client_id(gpu_index gpu) const { return clients_[gpu].account().client_id; }

  void unbind(gpu_index gpu) const {
    const std::string device = class_folder(gpu) + "/device";
    REQUIRE(write_text(kernel, device + "/driver/unbind", detail::link_name(kernel, device)) == 0);
  }

 private:
  sim_module module_;
  std::array<sim_client, 3> clients_{sim_client{render_node(i915)}, sim_client{render_node(amdgpu)},
                                     sim_client{render_node(panfrost)}};
};

TEST_CASE_TEMPLATE_INVOKE(drm_calls, linux_host);
TEST_CASE_TEMPLATE_INVOKE(perf_calls, linux_host);
TEST_CASE_TEMPLATE_INVOKE(tracefs_calls, linux_host);

// No uapi header has them.
TEST_CASE("the kernel lists the major numbers that gputap looks for") {
  const std::string devices = read_file("/proc/devices");
  CHECK_CONTAINS(devices, concat("\n", std::to_string(detail::drm_major), " drm\n"));
  CHECK_CONTAINS(devices, concat("\n", std::to_string(detail::accel_major), " accel\n"));
}

}  // namespace gputap::test::system_calls
