// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* amdgpu's usage statistics and its INFO ioctl, as of Linux 6.12. */
#include <linux/uaccess.h>

#include <drm/amdgpu_drm.h>

#include "sim.h"

#define GRBM_STATUS 0x2004
#define STATUS_IDLE 0x3028
#define STATUS_PIPE_AND_COMMAND_PROCESSOR (BIT(31) | BIT(29))
#define SHADER_ENGINES 4
#define SHADER_ARRAYS 2

static void show_usage(struct drm_printer *out, struct drm_file *file,
		       const struct sim_account *now)
{
	static const char *const engines[SIM_ENGINES] = { "gfx", "dma" };

	drm_printf(out, "drm-memory-vram:\t%llu KiB\n", now->client.bytes / 1024);
	drm_puts(out, "drm-memory-gtt: \t0 KiB\ndrm-memory-cpu: \t0 KiB\n");
	for (int i = 0; i < SIM_ENGINES; i++) {
		if (now->client.busy_ns[i])
			drm_printf(out, "drm-engine-%s:\t%llu ns\n", engines[i],
				   now->client.busy_ns[i]);
	}
}

static int answer(const struct drm_amdgpu_info *asked, const void *bytes, size_t size)
{
	size = min_t(size_t, size, asked->return_size);
	return copy_to_user(u64_to_user_ptr(asked->return_pointer), bytes, size) ? -EFAULT : 0;
}

static int read_registers(struct sim_gpu *gpu, const struct drm_amdgpu_info *asked)
{
	u8 engine = asked->read_mmr_reg.instance >> AMDGPU_INFO_MMR_SE_INDEX_SHIFT;
	u8 array = asked->read_mmr_reg.instance >> AMDGPU_INFO_MMR_SH_INDEX_SHIFT;
	u32 status;

	if ((engine != AMDGPU_INFO_MMR_SE_INDEX_MASK && engine >= SHADER_ENGINES) ||
	    (array != AMDGPU_INFO_MMR_SH_INDEX_MASK && array >= SHADER_ARRAYS) ||
	    asked->read_mmr_reg.count > 128)
		return -EINVAL;
	if (!asked->read_mmr_reg.count)
		return 0;
	if (asked->read_mmr_reg.dword_offset != GRBM_STATUS || asked->read_mmr_reg.count > 1)
		return -EFAULT;
	if (sim_read_status(gpu, &status))
		status |= STATUS_PIPE_AND_COMMAND_PROCESSOR;
	status |= STATUS_IDLE;
	return answer(asked, &status, sizeof(status));
}

static int info_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	static const struct drm_amdgpu_info_device device = { .family = AMDGPU_FAMILY_NV };
	const struct drm_amdgpu_info *asked = data;

	if (!asked->return_size || !asked->return_pointer)
		return -EINVAL;
	switch (asked->query) {
	case AMDGPU_INFO_READ_MMR_REG:
		return read_registers(sim_gpu_of(drm), asked);
	case AMDGPU_INFO_DEV_INFO:
		return answer(asked, &device, sizeof(device));
	default:
		return -EINVAL;
	}
}

static const struct drm_ioctl_desc ioctls[] = {
	DRM_IOCTL_DEF_DRV(AMDGPU_INFO, info_ioctl, DRM_RENDER_ALLOW),
	SIM_IOCTLS,
};

const struct sim_identity sim_amdgpu = {
	.name = "amdgpu",
	.description = "AMD GPU",
	.major = 3,
	.minor = 59,
	.pci_vendor = 0x1b36, /* QEMU's pci-testdev. */
	.pci_device = 0x0005,
	.rings = { "gfx_0.0.0", "sdma0" },
	.ioctls = ioctls,
	.show_usage = show_usage,
};
