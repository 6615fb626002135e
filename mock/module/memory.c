// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Buffers are real GEM objects with no pages, so the kernel shares them and words their totals. */
#include <drm/drm_gem.h>

#include "sim.h"

BLOCKING_NOTIFIER_HEAD(gputap_sim_memory_changes);
EXPORT_SYMBOL_GPL(gputap_sim_memory_changes);

struct sim_buffer {
	struct drm_gem_object gem;
	u64 maker_id;
	unsigned int holders; /* Under the GPU's lock. */
};

/* `change` is 1 when the file takes hold of the buffer, and -1 when it lets go. */
static void account(struct drm_gem_object *gem, struct drm_file *file, int change)
{
	struct sim_buffer *buffer = container_of(gem, struct sim_buffer, gem);
	struct sim_gpu *gpu = sim_gpu_of(gem->dev);
	struct sim_client *client = file->driver_priv;
	s64 bytes = (s64)gem->size * change;
	struct sim_memory_change totals = {
		.gpu_id = gem->dev->primary->index,
		.pid = client->pid,
		.client_id = client->id,
	};

	scoped_guard(spinlock_irqsave, &gpu->lock) {
		if (buffer->holders == (change > 0 ? 0 : 1))
			gpu->totals.device.bytes += bytes;
		buffer->holders += change;
		client->usage.bytes += bytes;
		if (client->id != buffer->maker_id)
			client->imported_bytes += bytes;
		totals.device_bytes = gpu->totals.device.bytes;
		totals.client_bytes = client->usage.bytes;
		totals.imported_bytes = client->imported_bytes;
	}
	blocking_notifier_call_chain(&gputap_sim_memory_changes, 0, &totals);
}

static int open_buffer(struct drm_gem_object *gem, struct drm_file *file)
{
	account(gem, file, 1);
	return 0;
}

static void close_buffer(struct drm_gem_object *gem, struct drm_file *file)
{
	account(gem, file, -1);
}

static void free_buffer(struct drm_gem_object *gem)
{
	drm_gem_object_release(gem);
	kfree(container_of(gem, struct sim_buffer, gem));
}

static const struct drm_gem_object_funcs buffer_functions = {
	.open = open_buffer,
	.close = close_buffer,
	.free = free_buffer,
};

int sim_allocate_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim_allocate *asked = data;
	struct sim_buffer *buffer;
	int error;

	if (!asked->bytes || !PAGE_ALIGNED(asked->bytes) || asked->bytes > 1ULL << 40)
		return -EINVAL;
	buffer = kzalloc(sizeof(*buffer), GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;
	buffer->maker_id = file->client_id;
	buffer->gem.funcs = &buffer_functions;
	drm_gem_private_object_init(drm, &buffer->gem, asked->bytes);
	error = drm_gem_handle_create(file, &buffer->gem, &asked->handle);
	drm_gem_object_put(&buffer->gem);
	return error;
}

void sim_show_memory(struct drm_printer *out, struct drm_file *file, const char *region)
{
	struct drm_memory_stats stats = {};
	struct drm_gem_object *gem;
	int handle;

	scoped_guard(spinlock, &file->table_lock) {
		idr_for_each_entry(&file->object_idr, gem, handle) {
			if (drm_gem_object_is_shared_for_memory_stats(gem))
				stats.shared += gem->size;
			else
				stats.private += gem->size;
			stats.resident += gem->size;
		}
	}
	drm_print_memory_stats(out, &stats, DRM_GEM_OBJECT_RESIDENT | DRM_GEM_OBJECT_PURGEABLE,
			       region);
}
