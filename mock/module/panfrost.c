// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* panfrost's usage statistics and counter dumps, as of Linux 6.12, on a G52 with cores 0, 1, 3. */
#include <linux/module.h>
#include <linux/uaccess.h>

#include <drm/drm_managed.h>
#include <drm/panfrost_drm.h>

#include "sim.h"

static bool unstable_ioctls = true;
module_param(unstable_ioctls, bool, 0600);
MODULE_PARM_DESC(unstable_ioctls, "Without it, panfrost's counter ioctls give ENOSYS");

#define CORE_MASK 0xbUL
#define BLOCK_WORDS 64
#define HEADER_WORDS 4

enum block { JOB_MANAGER, TILER, L2, FIRST_CORE, BLOCKS = FIRST_CORE + 4 };

struct counters {
	struct mutex lock; /* For all of this. */
	struct drm_file *owner;
	u32 set;
	u64 now[BLOCKS][BLOCK_WORDS];
	u64 when_cleared[BLOCKS][BLOCK_WORDS];
	u32 dump[BLOCKS][BLOCK_WORDS];
};

static u64 cycles(u64 ns)
{
	return ns * SIM_MHZ / 1000;
}

static void show_usage(struct drm_printer *out, struct drm_file *file,
		       const struct sim_account *now)
{
	static const char *const engines[SIM_ENGINES] = { "fragment", "vertex-tiler" };

	for (int i = 0; i < SIM_ENGINES; i++) {
		drm_printf(out, "drm-engine-%s:\t%llu ns\n", engines[i], now->client.busy_ns[i]);
		drm_printf(out, "drm-cycles-%s:\t%llu\n", engines[i],
			   cycles(now->client.busy_ns[i]));
		drm_printf(out, "drm-maxfreq-%s:\t%u Hz\n", engines[i], SIM_MHZ * 1000000);
		drm_printf(out, "drm-curfreq-%s:\t%u Hz\n", engines[i], SIM_MHZ * 1000000);
	}
	sim_show_memory(out, file, "memory");
}

static void read_hardware(struct sim_gpu *gpu, u64 words[BLOCKS][BLOCK_WORDS])
{
	const unsigned long cores = CORE_MASK;
	struct sim_account now;
	int core;

	sim_read_account(gpu, NULL, &now);
	words[JOB_MANAGER][6] = cycles(now.awake_ns);
	words[JOB_MANAGER][8] = now.device.jobs[0];
	words[JOB_MANAGER][10] = cycles(now.device.busy_ns[0]);
	words[JOB_MANAGER][18] = cycles(now.device.busy_ns[1]);
	words[TILER][4] = cycles(now.device.busy_ns[1]);
	words[TILER][6] = now.triangles;
	words[L2][32] = now.read_beats;
	for_each_set_bit(core, &cores, BLOCKS - FIRST_CORE) {
		words[FIRST_CORE + core][4] = cycles(now.device.busy_ns[0]);
		words[FIRST_CORE + core][22] = cycles(now.device.busy_ns[1]);
	}
}

/* Clears the counters, which saturate. An absent core's block holds junk. */
static void take_dump(struct sim_gpu *gpu, struct counters *counters)
{
	read_hardware(gpu, counters->now);
	for (int block = 0; block < BLOCKS; block++) {
		bool absent = block >= FIRST_CORE && !(CORE_MASK & BIT(block - FIRST_CORE));

		counters->dump[block][2] = 0xffff; /* One bit for each four enabled words. */
		for (int i = HEADER_WORDS; i < BLOCK_WORDS; i++) {
			u64 count = counters->now[block][i] - counters->when_cleared[block][i];

			counters->dump[block][i] = absent	 ? 0xdead0000 + i :
						   counters->set ? 0 :
								   min_t(u64, count, U32_MAX);
		}
	}
	memcpy(counters->when_cleared, counters->now, sizeof(counters->now));
	guard(spinlock_irqsave)(&gpu->lock);
	gpu->totals.dumps++;
}

static int get_param_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	static const u64 values[DRM_PANFROST_PARAM_AFBC_FEATURES + 1] = {
		[DRM_PANFROST_PARAM_GPU_PROD_ID] = 0x7212,
		[DRM_PANFROST_PARAM_SHADER_PRESENT] = CORE_MASK,
		[DRM_PANFROST_PARAM_TILER_PRESENT] = 1,
		[DRM_PANFROST_PARAM_L2_PRESENT] = 1,
		[DRM_PANFROST_PARAM_L2_FEATURES] = 0x07110206, /* A bus of 128 bits. */
		[DRM_PANFROST_PARAM_MEM_FEATURES] = 1, /* One slice. */
	};
	struct drm_panfrost_get_param *asked = data;

	if (asked->pad || asked->param >= ARRAY_SIZE(values))
		return -EINVAL;
	asked->value = values[asked->param];
	return 0;
}

static int enable_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	const struct drm_panfrost_perfcnt_enable *asked = data;
	struct counters *counters = sim_gpu_of(drm)->view;

	if (!unstable_ioctls)
		return -ENOSYS;
	if (asked->counterset > 1)
		return -EINVAL;
	guard(mutex)(&counters->lock);
	if (!asked->enable)
		return cmpxchg(&counters->owner, file, NULL) == file ? 0 : -EINVAL;
	if (counters->owner)
		return counters->owner == file ? 0 : -EBUSY;
	counters->owner = file;
	counters->set = asked->counterset;
	read_hardware(sim_gpu_of(drm), counters->when_cleared);
	return 0;
}

static int dump_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	const struct drm_panfrost_perfcnt_dump *asked = data;
	struct counters *counters = sim_gpu_of(drm)->view;

	if (!unstable_ioctls)
		return -ENOSYS;
	guard(mutex)(&counters->lock);
	if (counters->owner != file)
		return -EINVAL;
	take_dump(sim_gpu_of(drm), counters);
	if (copy_to_user(u64_to_user_ptr(asked->buf_ptr), counters->dump, sizeof(counters->dump)))
		return -EFAULT;
	return 0;
}

static int attach(struct sim_gpu *gpu)
{
	struct counters *counters = drmm_kzalloc(&gpu->drm, sizeof(*counters), GFP_KERNEL);

	if (!counters)
		return -ENOMEM;
	mutex_init(&counters->lock);
	gpu->view = counters;
	return 0;
}

static void file_closed(struct sim_gpu *gpu, struct drm_file *file)
{
	struct counters *counters = gpu->view;

	guard(mutex)(&counters->lock);
	if (counters->owner == file)
		counters->owner = NULL;
}

static const struct drm_ioctl_desc ioctls[] = {
	DRM_IOCTL_DEF_DRV(PANFROST_GET_PARAM, get_param_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(PANFROST_PERFCNT_ENABLE, enable_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(PANFROST_PERFCNT_DUMP, dump_ioctl, DRM_RENDER_ALLOW),
	SIM_IOCTLS,
};

const struct sim_identity sim_panfrost = {
	.name = "panfrost",
	.description = "panfrost DRM",
	.major = 1,
	.minor = 2,
	.rings = { "pan_js", "pan_js" }, /* As the real driver names them. */
	.ioctls = ioctls,
	.show_usage = show_usage,
	.attach = attach,
	.file_closed = file_closed,
};
