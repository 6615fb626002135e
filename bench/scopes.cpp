// What a scope costs its thread and its process, and how many can be kept.
#include <gputap/scope.hpp>

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "harness.hpp"

namespace gputap::bench {

void scope_in_executable() { GPUTAP_SCOPE("scope"); }

subject scope_in_library() {
  void* const library = dlopen(GPUTAP_BENCH_LIBRARY, RTLD_NOW);
  if (library == nullptr) throw std::runtime_error{dlerror()};
  return reinterpret_cast<subject>(dlsym(library, "one_scope"));
}

namespace {

constexpr std::size_t mib = std::size_t{1} << 20;

void empty_call() { asm volatile(""); }

void eight_stages() {
  GPUTAP_STAGES(pass, "1");
  GPUTAP_STAGE(pass, "2");
  GPUTAP_STAGE(pass, "3");
  GPUTAP_STAGE(pass, "4");
  GPUTAP_STAGE(pass, "5");
  GPUTAP_STAGE(pass, "6");
  GPUTAP_STAGE(pass, "7");
  GPUTAP_STAGE(pass, "8");
}

void scope_with_run_time_name() {
  static const std::string name = "materials/brick";
  GPUTAP_SCOPE_DYNAMIC(name);
}

outcome calling_thread(subject call, std::uint64_t scopes_per_call) {
  constexpr std::uint64_t scopes = 1'000'000;
  recording run{{.output = "thread.gputap"}};
  const cost measured = against_floor([&] {
    return thread_ns_per_call(call, scopes / scopes_per_call) /
           static_cast<double>(scopes_per_call);
  });
  run.stop();
  run.require_scopes(scopes);
  return measured;
}

// Every thread's time, in the kernel too, from the first scope until the file is closed.
outcome whole_process(const std::string& output) {
  constexpr std::uint64_t scopes = 4'000'000;
  // A stall of the machine overruns the ring. Dropped scopes are cheap, so such a run is repeated.
  for (int tries_left = 2;; --tries_left) {
    recording run{{.output = output, .ring_bytes = 32 * mib}};
    const cost measured = against_floor([&] {
      const auto record = [&] {
        repeat(scope_in_executable, scopes);
        run.stop();
      };
      return cpu_ns(CLOCK_PROCESS_CPUTIME_ID, record) / scopes;
    });
    if (run.scopes_delivered() == scopes) return measured;
    if (tries_left == 0) run.require_scopes(scopes);  // Throws, with the count.
  }
}

outcome to_cached_file() {
  if (!std::filesystem::exists(scratch_path("cached.gputap"))) whole_process("cached.gputap");
  return whole_process("cached.gputap");
}

outcome to_fresh_file() {
  std::filesystem::remove(scratch_path("fresh.gputap"));
  return whole_process("fresh.gputap");
}

outcome with_no_profiler() {
  constexpr std::uint64_t calls = 10'000'000;
  const double ns = thread_ns_per_call(scope_in_executable, calls);
  return {ns, ns / thread_ns_per_call(empty_call, calls)};
}

// The figure is the number lost in two seconds, after a quiet spell has slowed the sampler down.
outcome lost_at_rate(std::uint64_t per_second, std::size_t ring_bytes) {
  constexpr std::uint64_t bursts = 20'000;
  constexpr std::uint64_t burst_ns = 100'000;
  const std::uint64_t per_burst = per_second * burst_ns / detail::ns_per_second;
  recording run{{.output = "rate.gputap", .ring_bytes = ring_bytes}};
  std::this_thread::sleep_for(std::chrono::milliseconds{200});
  const std::uint64_t start = detail::monotonic_ns();
  for (std::uint64_t burst = 0; burst < bursts; ++burst) {
    while (detail::monotonic_ns() < start + burst * burst_ns) continue;
    repeat(scope_in_executable, per_burst);
  }
  const auto elapsed = static_cast<double>(detail::monotonic_ns() - start);
  run.stop();
  if (elapsed > 1.05 * bursts * burst_ns) throw std::runtime_error{"the rate was not reached"};
  return {elapsed, static_cast<double>(bursts * per_burst - run.scopes_delivered())};
}

// Two runs of different lengths, so that starting and stopping cancel out.
outcome instructions(const std::string& where) {
  const auto count = [&](int scopes) {
    const std::string profile = scratch_path("callgrind.out");
    run_child({"valgrind", "--tool=callgrind", "--callgrind-out-file=" + profile,
               "--toggle-collect=*scope_in_executable*", "--toggle-collect=one_scope",
               std::filesystem::read_symlink("/proc/self/exe"), "--just-record", where,
               std::to_string(scopes)});
    std::ifstream lines{profile};
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("totals:")) return std::stod(line.substr(7));
    }
    throw std::runtime_error{"callgrind counted nothing"};
  };
  return {0, (count(110'000) - count(10'000)) / 100'000};
}

[[maybe_unused]] const bool scope_benchmarks[] = {
    add("floor", [] { return outcome{floor_ns()}; }),
    add("scope/executable", [] { return calling_thread(scope_in_executable, 1); }),
    add("scope/library", [] { return calling_thread(scope_in_library(), 1); }),
    add("scope/c", [] { return calling_thread(scope_in_c, 1); }),
    add("scope/run_time_name", [] { return calling_thread(scope_with_run_time_name, 1); }),
    add("scope/stage", [] { return calling_thread(eight_stages, 8); }),
    add("scope/no_profiler", with_no_profiler),
    add("process/cached_file", to_cached_file),
    add("process/fresh_file", to_fresh_file),
    add(
        "lost/1M_per_second", [] { return lost_at_rate(1'000'000, profiler_options{}.ring_bytes); },
        1),
    add(
        "lost/10M_per_second", [] { return lost_at_rate(10'000'000, 16 * mib); }, 1),
    add(
        "instructions/executable", [] { return instructions("executable"); }, 1),
    add(
        "instructions/library", [] { return instructions("library"); }, 1),
};

}  // namespace
}  // namespace gputap::bench
