/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The simulated GPU's state. Each driver identity is a view of it. */
#ifndef GPUTAP_SIM_H
#define GPUTAP_SIM_H

#include <linux/hrtimer.h>
#include <linux/notifier.h>
#include <linux/xarray.h>

#include <drm/drm_device.h>
#include <drm/drm_file.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_print.h>
#include <drm/gpu_scheduler.h>

#include "gputap_sim_drm.h"

struct sim_gpu;
struct sim_job;

struct sim_identity {
	const char *name;
	const char *description;
	int major, minor;
	/* The emulated device that it takes. None: a platform device. */
	u16 pci_vendor, pci_device;
	const char *rings[SIM_ENGINES];
	const struct drm_ioctl_desc *ioctls; /* With SIM_IOCTLS last. */
	void (*show_usage)(struct drm_printer *out, struct drm_file *file,
			   const struct sim_account *now);

	/* Optional. */
	int (*attach)(struct sim_gpu *gpu);
	void (*detach)(struct sim_gpu *gpu);
	void (*file_closed)(struct sim_gpu *gpu, struct drm_file *file);
};

extern const struct sim_identity sim_i915, sim_amdgpu, sim_panfrost;

struct sim_engine {
	struct sim_gpu *gpu;
	struct drm_gpu_scheduler scheduler;
	struct hrtimer timer;
	struct list_head ring; /* The jobs handed over. The first is running. */
};

struct sim_gpu {
	struct drm_device drm;
	const struct sim_identity *identity;
	void *view; /* The identity's own. */
	struct sim_engine engines[SIM_ENGINES];

	spinlock_t fence_lock; /* Of the engines' fences. */
	spinlock_t lock; /* For the rings, all below, and each client's usage. */
	struct sim_account totals; /* The device's part, as of `now_ns`. */
	bool unplugged;
};

struct sim_client {
	struct kref references; /* Its file's, and its jobs'. */
	struct drm_sched_entity entities[SIM_ENGINES];
	struct mutex submitting; /* Keeps fence numbers in the order of the queue. */
	struct xarray jobs;
	u32 next_job;
	u64 id;
	pid_t pid;
	struct sim_usage usage;
	u64 imported_bytes;
};

/* Sent after each change, with a client's totals and the device's. */
struct sim_memory_change {
	u32 gpu_id, pid, client_id;
	u64 device_bytes, client_bytes, imported_bytes;
};

extern struct blocking_notifier_head gputap_sim_memory_changes;

static inline struct sim_gpu *sim_gpu_of(struct drm_device *drm)
{
	return container_of(drm, struct sim_gpu, drm);
}

int sim_start_engines(struct sim_gpu *gpu);
void sim_stop_engines(struct sim_gpu *gpu);
int sim_open_client(struct drm_device *drm, struct drm_file *file);
void sim_close_client(struct drm_file *file);

/* Safe in an interrupt. `client` may be null. */
void sim_read_account(struct sim_gpu *gpu, const struct sim_client *client,
		      struct sim_account *out);

/* Counts one read of the status register. False if engine 0 is idle. */
bool sim_read_status(struct sim_gpu *gpu, u32 *busy_flags);

void sim_show_memory(struct drm_printer *out, struct drm_file *file, const char *region);
void sim_free_pmus(void);

drm_ioctl_t sim_submit_ioctl, sim_wait_ioctl, sim_allocate_ioctl, sim_account_ioctl;

#define SIM_IOCTLS \
	DRM_IOCTL_DEF_DRV(SIM_SUBMIT, sim_submit_ioctl, DRM_RENDER_ALLOW), \
		DRM_IOCTL_DEF_DRV(SIM_WAIT, sim_wait_ioctl, DRM_RENDER_ALLOW), \
		DRM_IOCTL_DEF_DRV(SIM_ALLOCATE, sim_allocate_ioctl, DRM_RENDER_ALLOW), \
		DRM_IOCTL_DEF_DRV(SIM_ACCOUNT, sim_account_ioctl, DRM_RENDER_ALLOW)

#endif
