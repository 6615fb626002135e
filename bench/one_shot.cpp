// How fast a one-shot trace can poll the simulated GPU, and what it costs unarmed.
#include <gputap/mock/machine.hpp>
#include <gputap/one_shot.hpp>
#include <gputap/sources/amdgpu_idle_flags.hpp>

#include <thread>

#include "harness.hpp"

namespace gputap::bench {
namespace {

using namespace std::chrono_literals;

struct rate {
  double ns_per_poll;
  double megabytes_per_second;
};

// Nothing is lost if the trace is whole, and holds a row for every read of the register.
rate poll_flat_out() {
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}, {.real_time = true}};
  one_shot shot{amdgpu_idle_flags{gpu.kernel()},
                {.period = 0ns, .buffer_bytes = std::size_t{64} << 20}};
  const std::uint64_t ioctls_before = gpu.machine().calls(mock::call::ioctl);
  if (const result<> armed = shot.arm(); !armed) throw std::runtime_error{armed.error().message()};
  {
    const one_shot::frame_scope frame{shot};
    const mock::fence done = gpu.submit({.fixed = 20ms, .units = {.color = 0.5, .depth = 0.3}});
    shot.flag("batch", [done] { return done.signaled(); });
  }
  std::optional<one_shot_trace> trace;
  while (!(trace = shot.take())) std::this_thread::sleep_for(10ms);
  const std::size_t polls = trace->polls.size();
  if (trace->cut != trace_cut::none ||
      polls != gpu.machine().calls(mock::call::ioctl) - ioctls_before) {
    throw std::runtime_error{
        detail::concat("the trace lost polls; its cut is ", to_string(trace->cut))};
  }
  const auto ns = static_cast<double>(trace->end_ns - trace->begin_ns);
  return {ns / static_cast<double>(polls),
          static_cast<double>(trace->polls.bytes().size()) / ns * 1e3};
}

outcome unarmed() {
  constexpr std::uint64_t calls = 10'000'000;
  static one_shot* current = nullptr;
  one_shot shot{{}, {.buffer_bytes = 4096}};
  current = &shot;
  const double ns = thread_ns_per_call([] { const one_shot::frame_scope frame{*current}; }, calls);
  current = nullptr;
  return {ns, ns / thread_ns_per_call([] { asm volatile(""); }, calls)};
}

[[maybe_unused]] const bool one_shot_benchmarks[] = {
    add(
        "one_shot/throughput",
        [] {
          const rate measured = poll_flat_out();
          return outcome{measured.ns_per_poll, measured.megabytes_per_second};
        },
        7),
    add(
        "one_shot/poll", [] { return outcome{poll_flat_out().ns_per_poll}; }, 7),
    add("one_shot/unarmed", unarmed),
};

}  // namespace
}  // namespace gputap::bench
