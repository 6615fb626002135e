// Which of an app's waits are polls. It needs nothing of the C++ runtime.
#pragma once

#include <cstdint>

namespace gputap::injected {

// No call returns sooner than this, so a time-out of 1 ns, which many apps pass, is one of 0.
constexpr bool only_asks(std::uint64_t timeout_ns) { return timeout_ns < 100; }

}  // namespace gputap::injected
