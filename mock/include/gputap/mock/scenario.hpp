// A simulated machine described as data: its GPU, the other programs that use it, and what goes
// wrong when. docs/reference/mock.md gives the JSON form. Times count from the start of the
// simulation.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/mock/machine.hpp>
#include <gputap/mock/options.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2::mock {

// A job submitted once a period. Like a swap chain, it skips its turn while three are unfinished.
struct periodic_job {
  std::string name{};
  engine_class engine = engine_class::render;
  std::chrono::nanoseconds work{};  // As in job_options.
  std::chrono::nanoseconds fixed{};
  std::chrono::nanoseconds period{16'666'667};  // At least 100 us.
  std::chrono::nanoseconds offset{};            // Of the first, from its client's start.
  double jitter = 0;                            // Each job's size varies by up to this share.
  std::optional<std::uint64_t> count{};         // Of turns. Empty: no end.
};

// A process that holds a client's descriptor without using it, as a login manager does.
struct descriptor_holder {
  std::string name{};
  std::optional<int> pid{};  // Empty: a new process.
};

struct background_client {
  std::string name{};
  std::optional<int> pid{};  // Empty: a new process.
  std::uint64_t memory_bytes = 0;
  std::vector<periodic_job> jobs{};
  std::chrono::nanoseconds start{};
  std::optional<std::chrono::nanoseconds> stop{};
  std::vector<descriptor_holder> shared_with{};
};

enum class fault_kind {
  hang,       // The next job to start hangs. After `lasting`, the GPU is reset.
  reset,      // gpu::reset
  unbind,     // gpu::unbind
  throttle,   // gpu::throttle to `mhz`, by `limit`
  pin,        // gpu::pin_frequency at `mhz`
  dip,        // gpu::dip_busy by `amount`
  multiplex,  // machine::multiplex of the GPU's PMU, to `share`
  fail,       // machine::fail with `failure`
};

struct timed_fault {
  std::chrono::nanoseconds at{};
  fault_kind kind = fault_kind::reset;
  std::optional<std::chrono::nanoseconds> lasting{};  // Empty: for good.
  unsigned mhz = 0;
  std::chrono::nanoseconds amount{};
  double share = 1;
  call_fault failure{};
  clock_limit limit = clock_limit::heat;
};

// Change any member before simulating it: `gpu.driver` and `machine.real_time`, say.
struct scenario {
  std::string name{};
  std::string description{};
  std::uint64_t seed = 1;  // The same seed gives the same jobs, on any platform.
  machine_options machine{};
  gpu_options gpu{};
  std::vector<background_client> clients{};
  std::vector<timed_fault> faults{};
};

// Makes a machine that plays the scenario as its time passes, and returns its GPU.
gpu simulate(const scenario& plan);

// A built-in name, in any letter case, or else the path of a JSON file.
result<scenario> load_scenario(std::string_view name_or_path);

// `origin` names the text in errors.
result<scenario> parse_scenario(std::string_view text, std::string_view origin);

std::vector<std::string> builtin_scenarios();

// "i915", "xe", "amdgpu", "panfrost" or "msm", in any letter case.
result<driver> parse_driver(std::string_view name);

}  // namespace gputap::inline v2::mock
