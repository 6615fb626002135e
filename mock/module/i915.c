// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* i915's usage statistics and its uncore PMU, as of Linux 6.12. */
#include <linux/module.h>
#include <linux/perf_event.h>

#include <drm/drm_drv.h>
#include <drm/i915_drm.h>

#include "sim.h"

struct gpu_pmu {
	struct pmu pmu;
	struct sim_gpu *gpu;
	u64 born_ns;
	bool frozen;
	struct list_head link;
};

/* Events outlive an unbound device, and hold the module, so PMUs stay until it is unloaded. */
static LIST_HEAD(pmus);

static void show_usage(struct drm_printer *out, struct drm_file *file,
		       const struct sim_account *now)
{
	sim_show_memory(out, file, "system0");
	drm_printf(out, "drm-engine-render:\t%llu ns\n", now->client.busy_ns[0]);
	drm_printf(out, "drm-engine-copy:\t%llu ns\n", now->client.busy_ns[1]);
}

static int engine_total(u64 config, const struct sim_account *now, u64 *total)
{
	u8 class = config >> I915_PMU_CLASS_SHIFT;
	u8 instance = config >> I915_PMU_SAMPLE_BITS;
	u8 sample = config & I915_PMU_SAMPLE_MASK;

	if (class >= SIM_ENGINES || instance)
		return -ENODEV;
	if (sample > I915_SAMPLE_SEMA)
		return -ENOENT;
	*total = sample == I915_SAMPLE_BUSY ? now->device.busy_ns[class] : 0;
	return 0;
}

static int read_total(struct perf_event *event, u64 *total)
{
	struct gpu_pmu *pmu = container_of(event->pmu, struct gpu_pmu, pmu);
	struct sim_account now;

	sim_read_account(pmu->gpu, NULL, &now);
	if (event->attr.config < __I915_PMU_OTHER(0))
		return engine_total(event->attr.config, &now, total);
	switch (event->attr.config) {
	case I915_PMU_ACTUAL_FREQUENCY:
	case I915_PMU_REQUESTED_FREQUENCY:
		*total = now.awake_ns * SIM_MHZ / NSEC_PER_SEC;
		return 0;
	case I915_PMU_INTERRUPTS:
		*total = now.device.jobs[0] + now.device.jobs[1];
		return 0;
	case I915_PMU_RC6_RESIDENCY:
		*total = now.now_ns - pmu->born_ns - now.awake_ns;
		return 0;
	case I915_PMU_SOFTWARE_GT_AWAKE_TIME:
		*total = now.awake_ns;
		return 0;
	default:
		return -ENOENT;
	}
}

static bool is_frozen(struct perf_event *event)
{
	return READ_ONCE(container_of(event->pmu, struct gpu_pmu, pmu)->frozen);
}

static int init_event(struct perf_event *event)
{
	u64 total;

	if (event->attr.type != event->pmu->type || is_frozen(event))
		return -ENOENT;
	if (event->attr.sample_period)
		return -EINVAL;
	if (has_branch_stack(event))
		return -EOPNOTSUPP;
	if (event->cpu)
		return -EINVAL;
	return read_total(event, &total);
}

static void read_event(struct perf_event *event)
{
	u64 total;

	if (!is_frozen(event) && !read_total(event, &total))
		local64_add(total - local64_xchg(&event->hw.prev_count, total), &event->count);
}

static void start_event(struct perf_event *event, int flags)
{
	u64 total;

	if (!read_total(event, &total))
		local64_set(&event->hw.prev_count, total);
	event->hw.state = 0;
}

static void stop_event(struct perf_event *event, int flags)
{
	if (flags & PERF_EF_UPDATE)
		read_event(event);
	event->hw.state = PERF_HES_STOPPED;
}

static int add_event(struct perf_event *event, int flags)
{
	if (flags & PERF_EF_START)
		start_event(event, flags);
	return 0;
}

static void delete_event(struct perf_event *event, int flags)
{
	stop_event(event, PERF_EF_UPDATE);
}

static ssize_t show_text(struct device *device, struct device_attribute *attribute, char *page)
{
	const struct dev_ext_attribute *file = container_of(attribute, typeof(*file), attr);

	return sysfs_emit(page, "%s\n", (const char *)file->var);
}

#define TEXT_FILE(file, text) \
	(&(&(struct dev_ext_attribute){ { { file, 0444 }, show_text }, text })->attr.attr)

static struct attribute *event_files[] = {
	TEXT_FILE("actual-frequency", "config=0x100000"),
	TEXT_FILE("actual-frequency.unit", "M"),
	TEXT_FILE("requested-frequency", "config=0x100001"),
	TEXT_FILE("requested-frequency.unit", "M"),
	TEXT_FILE("interrupts", "config=0x100002"),
	TEXT_FILE("rc6-residency", "config=0x100003"),
	TEXT_FILE("rc6-residency.unit", "ns"),
	TEXT_FILE("software-gt-awake-time", "config=0x100004"),
	TEXT_FILE("software-gt-awake-time.unit", "ns"),
	TEXT_FILE("rcs0-busy", "config=0x0"),
	TEXT_FILE("rcs0-busy.unit", "ns"),
	TEXT_FILE("rcs0-wait", "config=0x1"),
	TEXT_FILE("rcs0-wait.unit", "ns"),
	TEXT_FILE("rcs0-sema", "config=0x2"),
	TEXT_FILE("rcs0-sema.unit", "ns"),
	TEXT_FILE("bcs0-busy", "config=0x1000"),
	TEXT_FILE("bcs0-busy.unit", "ns"),
	TEXT_FILE("bcs0-wait", "config=0x1001"),
	TEXT_FILE("bcs0-wait.unit", "ns"),
	TEXT_FILE("bcs0-sema", "config=0x1002"),
	TEXT_FILE("bcs0-sema.unit", "ns"),
	NULL,
};

static struct attribute *format_files[] = { TEXT_FILE("i915_eventid", "config:0-20"), NULL };
static struct attribute *own_files[] = { TEXT_FILE("cpumask", "0"), NULL };

static const struct attribute_group *folders[] = {
	&(struct attribute_group){ .name = "events", .attrs = event_files },
	&(struct attribute_group){ .name = "format", .attrs = format_files },
	&(struct attribute_group){ .attrs = own_files },
	NULL,
};

static int attach(struct sim_gpu *gpu)
{
	struct gpu_pmu *pmu = kzalloc(sizeof(*pmu), GFP_KERNEL);
	int error;

	if (!pmu)
		return -ENOMEM;
	pmu->gpu = gpu;
	pmu->born_ns = ktime_get_ns();
	pmu->pmu = (struct pmu){
		.module = THIS_MODULE,
		.task_ctx_nr = perf_invalid_context,
		.attr_groups = folders,
		.event_init = init_event,
		.add = add_event,
		.del = delete_event,
		.start = start_event,
		.stop = stop_event,
		.read = read_event,
	};
	error = perf_pmu_register(&pmu->pmu, "i915", -1);
	if (error) {
		kfree(pmu);
		return error;
	}
	drm_dev_get(&gpu->drm);
	list_add(&pmu->link, &pmus);
	gpu->view = pmu;
	return 0;
}

/* As with the real driver, the PMU leaves sysfs, and its open events read but stand still. */
static void detach(struct sim_gpu *gpu)
{
	struct gpu_pmu *pmu = gpu->view;

	WRITE_ONCE(pmu->frozen, true);
	device_unregister(xchg(&pmu->pmu.dev, NULL));
}

void sim_free_pmus(void)
{
	struct gpu_pmu *pmu, *next;

	list_for_each_entry_safe(pmu, next, &pmus, link) {
		perf_pmu_unregister(&pmu->pmu);
		drm_dev_put(&pmu->gpu->drm);
		kfree(pmu);
	}
}

static const struct drm_ioctl_desc ioctls[] = { SIM_IOCTLS };

const struct sim_identity sim_i915 = {
	.name = "i915",
	.description = "Intel Graphics",
	.major = 1,
	.minor = 6,
	.pci_vendor = 0x8086, /* QEMU's i6300esb, so that Intel's tools find it. */
	.pci_device = 0x25ab,
	.rings = { "rcs0", "bcs0" },
	.ioctls = ioctls,
	.show_usage = show_usage,
	.attach = attach,
	.detach = detach,
};
