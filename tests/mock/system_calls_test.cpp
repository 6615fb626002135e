// The mock's half of the checks that it shares with a real kernel.
#include <gputap/mock/mock.hpp>

#include "system_calls/drm.hpp"
#include "system_calls/perf.hpp"
#include "system_calls/tracefs.hpp"

namespace gputap::test::system_calls {

struct mock_host {
  mock::machine machine;
  mock::kernel kernel = machine.kernel();
  std::vector<mock::gpu> gpus;

  explicit mock_host(const host_options& options)
      : machine{{.permissions = as_root,
                 .cpus = 2,
                 .tracefs = {.access = mock::tracefs_access::forbidden,
                             .memory_per_context = options.memory_per_context}}} {
    machine.add_process(1, "init", {.other_user = true});
    for (const auto driver : {mock::driver::i915, mock::driver::amdgpu, mock::driver::panfrost}) {
      gpus.push_back(machine.add_gpu(
          {.driver = driver,
           .engines = {mock::engine_class::render, mock::engine_class::copy},
           .min_mhz = 800,
           .max_mhz = 800,
           .mali = {.shader_present = 0b1011, .unstable_ioctls = options.unstable_ioctls},
           .traces_memory = true}));
      gpus.back().self();
    }
  }

  void permit(const mock::permissions& allowed) const { machine.set_permissions(allowed); }

  std::uint64_t run(gpu_index gpu, const job& wanted) const {
    const mock::fence done =
        gpus[gpu].submit({.fixed = wanted.duration, .triangles = wanted.triangles});
    REQUIRE(done.wait());
    return done.job()->end_ns - done.job()->start_ns;
  }

  void allocate(gpu_index gpu, std::uint64_t bytes) const { gpus[gpu].self().allocate(bytes); }
  int client_fd(gpu_index gpu) const { return gpus[gpu].self().fd(); }
  std::uint64_t client_id(gpu_index gpu) const { return gpus[gpu].self().truth().id; }
  void unbind(gpu_index gpu) const { gpus[gpu].unbind(); }
};

TEST_CASE_TEMPLATE_INVOKE(drm_calls, mock_host);
TEST_CASE_TEMPLATE_INVOKE(perf_calls, mock_host);
TEST_CASE_TEMPLATE_INVOKE(tracefs_calls, mock_host);

}  // namespace gputap::test::system_calls
