// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* gpu_mem_total from the kernel's own header. As with msm, a process's total is one file's. */
#include "sim.h"

#define CREATE_TRACE_POINTS
#include <trace/events/gpu_mem.h>

static void trace_change(const struct sim_memory_change *change)
{
	trace_gpu_mem_total(change->gpu_id, 0, change->device_bytes);
	trace_gpu_mem_total(change->gpu_id, change->pid, change->client_bytes);
}

#include "memory_tracer.h"
