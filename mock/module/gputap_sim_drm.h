/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The ioctls that give the simulated GPU work and ask for its own account. Every identity has
 * them, at numbers that none of the real drivers uses. Times are on CLOCK_MONOTONIC.
 */
#ifndef GPUTAP_SIM_DRM_H
#define GPUTAP_SIM_DRM_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Engine 0 is render, gfx or fragment; engine 1 is copy, dma or vertex-tiler. */
#define SIM_ENGINES 2
#define SIM_MHZ 800
#define SIM_LONGEST_JOB_NS 10000000000ULL

/* Queues a job with the DRM scheduler. */
struct sim_submit {
	__u64 duration_ns;
	__u32 engine;
	__u32 busy_flags; /* Set in amdgpu's GRBM_STATUS while it runs on engine 0. */
	__u64 triangles; /* These two reach a Mali's counters when it ends. */
	__u64 read_beats;
	__u32 job; /* Out. */
	__u32 pad;
};

/* Gives ETIME if the job has not ended in time. Otherwise it tells of the job, and forgets it. */
struct sim_wait {
	__u32 job;
	__s32 error; /* Out, as is all below the timeout. */
	__u64 timeout_ns;
	__u64 submit_ns;
	__u64 start_ns;
	__u64 end_ns;
};

/* Makes a GEM buffer, which has no pages. Close and share it with the usual DRM ioctls. */
struct sim_allocate {
	__u64 bytes; /* Whole pages. */
	__u32 handle; /* Out. */
	__u32 pad;
};

struct sim_usage {
	__u64 busy_ns[SIM_ENGINES]; /* With the part of a job that is still running. */
	__u64 jobs[SIM_ENGINES]; /* Those that ended. */
	__u64 bytes; /* A client's include its imports. */
};

/* All at one instant. */
struct sim_account {
	__u64 now_ns;
	struct sim_usage device;
	struct sim_usage client;
	__u64 client_id;
	__u64 imported_bytes;
	__u64 awake_ns; /* While any engine was busy. */
	__u64 triangles;
	__u64 read_beats;
	__u64 dumps;
	__u64 status_reads;
};

#define DRM_IOCTL_SIM_SUBMIT _IOWR('d', 0x9c, struct sim_submit)
#define DRM_IOCTL_SIM_WAIT _IOWR('d', 0x9d, struct sim_wait)
#define DRM_IOCTL_SIM_ALLOCATE _IOWR('d', 0x9e, struct sim_allocate)
#define DRM_IOCTL_SIM_ACCOUNT _IOR('d', 0x9f, struct sim_account)

#endif
