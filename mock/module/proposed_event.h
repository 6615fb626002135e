/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM gpu_mem

#if !defined(GPUTAP_SIM_PROPOSED_EVENT_H) || defined(TRACE_HEADER_MULTI_READ)
#define GPUTAP_SIM_PROPOSED_EVENT_H

#include <linux/tracepoint.h>

TRACE_EVENT(gpu_mem_total,
	TP_PROTO(u32 gpu, u32 context, u64 bytes, u64 imported),
	TP_ARGS(gpu, context, bytes, imported),
	TP_STRUCT__entry(__field(u32, gpu_id)
			 __field(u32, ctx_id)
			 __field(u64, mem_total)
			 __field(u64, import_mem_total)),
	TP_fast_assign(__entry->gpu_id = gpu;
		       __entry->ctx_id = context;
		       __entry->mem_total = bytes;
		       __entry->import_mem_total = imported;),
	TP_printk("gpu_id=%u ctx_id=%u mem_total=%llu import_mem_total=%llu", __entry->gpu_id,
		  __entry->ctx_id, __entry->mem_total, __entry->import_mem_total)
);

#endif

#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE proposed_event
#include <trace/define_trace.h>
