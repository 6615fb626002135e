// A made-up capture with a pass that may hold idle time.
#pragma once

#include <support/crafted_capture.hpp>

namespace gputap::test {

// The pass "ui" is open while its thread works for 4 ms and then waits 6 ms for the GPU. Frame 40
// works for 50 ms more, and frame 60 waits for 50 ms more. It is drawn in software, so that no
// other client can be to blame.
inline std::string record_idle_pass(crafted_capture& made) {
  constexpr std::uint64_t millisecond = 1'000'000;
  namespace flag = detail::span_flag;
  made.thread(701, "render");
  made.define({"wait for GPU", scope_role::gpu_wait});
  std::uint64_t now = 0;
  std::uint64_t running_ns = 0;
  for (std::uint64_t number = 1; number <= 100; ++number) {
    const std::uint64_t issued = now + (number == 40 ? 54 : 4) * millisecond;
    const std::uint64_t done = issued + (number == 60 ? 56 : 6) * millisecond;
    made.begin_frame(now, number, running_ns, 0);
    made.pass(now, number, "whole frame",
              {now, done, 0, flag::whole_frame | flag::may_hold_idle | flag::in_software});
    made.passes_inside(now, {{"ui", now, done, flag::named_by_app | flag::may_hold_idle}});
    made.scope(issued, done, "wait for GPU");
    made.end_frame(done);
    running_ns += issued - std::exchange(now, done);
  }
  made.last_until(now + millisecond);
  made.close();
  return made.path();
}

}  // namespace gputap::test
