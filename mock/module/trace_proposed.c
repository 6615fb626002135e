// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* gpu_mem_total in the proposed layout: for each context, and with imports. */
#include "sim.h"

#define CREATE_TRACE_POINTS
#include "proposed_event.h"

static void trace_change(const struct sim_memory_change *change)
{
	trace_gpu_mem_total(change->gpu_id, 0, change->device_bytes, 0);
	trace_gpu_mem_total(change->gpu_id, change->client_id, change->client_bytes,
			    change->imported_bytes);
}

#include "memory_tracer.h"
