#include "kernel_choice.hpp"

#include <gputap/mock/scenario.hpp>

namespace gputap::command {
namespace {

struct simulated_snapshot : snapshot_kernel {
  static bool simulated() noexcept { return true; }
};

result<chosen_kernel> replay(const std::string& folder) {
  detail::file_status status;
  int failure = -linux_kernel::stat(folder.c_str(), status);
  if (failure == 0 && !S_ISDIR(status.mode)) failure = ENOTDIR;
  if (failure != 0) {
    return detail::errno_error(failure, "replay " + folder,
                               "Give a folder that holds a copy of `sys/` or `proc/`");
  }
  const snapshot_kernel snapshot{folder};
  if (snapshot.stat(detail::concat("/", simulated_marker).c_str(), status) == 0) {
    return chosen_kernel{.kernel = any_kernel{simulated_snapshot{snapshot}}, .snapshot = snapshot};
  }
  return chosen_kernel{.kernel = any_kernel{snapshot}, .snapshot = snapshot};
}

result<chosen_kernel> simulate(const std::string& scenario,
                               const std::optional<std::string>& driver, bool real_time) {
  result<mock::scenario> plan = mock::load_scenario(scenario);
  if (!plan) return plan.error();
  if (driver) {
    const result<mock::driver> parsed = mock::parse_driver(*driver);
    if (!parsed) return parsed.error();
    plan->gpu.driver = *parsed;
  }
  plan->machine.real_time = real_time;
  const mock::gpu gpu = mock::simulate(*plan);
  return chosen_kernel{any_kernel{gpu.kernel()}, gpu};
}

}  // namespace

void kernel_choice::add_arguments(std::vector<argument>& to, bool may_replay) {
  to.push_back({"--mock", &scenario_,
                "Use a simulated GPU instead of the real ones. SCENARIO is idle, game, desktop or "
                "a JSON file",
                "SCENARIO"});
  to.push_back({"--driver", &driver_,
                "With --mock, simulate this kernel driver: i915, xe, amdgpu, panfrost or msm "
                "(default: the scenario's own)",
                "NAME"});
  if (!may_replay) return;
  to.push_back({"--replay", &snapshot_,
                "Read a folder of saved kernel files, such as `gputap snapshot` makes, instead of "
                "this machine's",
                "DIR"});
}

result<chosen_kernel> kernel_choice::open(bool real_time) const {
  if (scenario_ && snapshot_) {
    return argument_error("--mock and --replay exclude each other", "Give one of them");
  }
  if (driver_ && !scenario_) {
    return argument_error("--driver chooses a simulated driver", "Add --mock SCENARIO");
  }
  if (scenario_) return simulate(*scenario_, driver_, real_time);
  if (snapshot_) return replay(*snapshot_);
  return chosen_kernel{any_kernel{linux_kernel{}}};
}

}  // namespace gputap::command
