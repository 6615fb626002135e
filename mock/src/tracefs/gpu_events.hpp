// The tracepoints that follow a GPU's jobs and memory.
#pragma once

#include "../device.hpp"
#include "trace_event.hpp"

namespace gputap::inline v2::mock::internal {

void trace_jobs(device& gpu);
void trace_memory(device& gpu);

// A system call by the client: on the calling thread, if it belongs to the process under test.
trace_origin origin_of(const client_state& client);

}  // namespace gputap::inline v2::mock::internal
