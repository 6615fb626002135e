// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Jobs pass through the kernel's DRM scheduler to engines that are timers, and are accounted. */
#include <linux/delay.h>
#include <linux/dma-fence.h>
#include <linux/module.h>
#include <linux/slab.h>

#include <drm/drm_managed.h>

#include "sim.h"

/* More than one, so that as on hardware a job is handed over before it starts. */
#define RING_DEPTH 2

static char *ring_name;
module_param(ring_name, charp, 0444);
MODULE_PARM_DESC(ring_name, "One name for every ring, as two GPUs of one driver would have");

struct sim_job {
	struct dma_fence done; /* Owns the job. It is first, so the fence's release frees it all. */
	struct drm_sched_job scheduled;
	struct dma_fence *finished; /* The scheduler's fence, while the client knows the job. */
	struct list_head in_ring;
	struct sim_engine *engine;
	struct sim_client *client;
	struct sim_submit asked;
	u64 submit_ns, start_ns, end_ns;
};

static struct sim_job *running_job(struct sim_engine *engine)
{
	return list_first_entry_or_null(&engine->ring, struct sim_job, in_ring);
}

/* Brings the account up to now. Call it before the rings change. */
static u64 settle(struct sim_gpu *gpu)
{
	u64 now = max(ktime_get_ns(), gpu->totals.now_ns);
	u64 elapsed = now - gpu->totals.now_ns;
	bool awake = false;

	lockdep_assert_held(&gpu->lock);
	for (int i = 0; i < SIM_ENGINES; i++) {
		struct sim_job *job = running_job(&gpu->engines[i]);

		if (!job)
			continue;
		gpu->totals.device.busy_ns[i] += elapsed;
		job->client->usage.busy_ns[i] += elapsed;
		awake = true;
	}
	if (awake)
		gpu->totals.awake_ns += elapsed;
	gpu->totals.now_ns = now;
	return now;
}

void sim_read_account(struct sim_gpu *gpu, const struct sim_client *client, struct sim_account *out)
{
	guard(spinlock_irqsave)(&gpu->lock);
	settle(gpu);
	*out = gpu->totals;
	if (!client)
		return;
	out->client = client->usage;
	out->client_id = client->id;
	out->imported_bytes = client->imported_bytes;
}

bool sim_read_status(struct sim_gpu *gpu, u32 *busy_flags)
{
	struct sim_job *job;

	guard(spinlock_irqsave)(&gpu->lock);
	job = running_job(&gpu->engines[0]);
	*busy_flags = job ? job->asked.busy_flags : 0;
	gpu->totals.status_reads++;
	return job;
}

static void start_first_job(struct sim_engine *engine, u64 now)
{
	struct sim_job *job = running_job(engine);

	if (!job)
		return;
	job->start_ns = now;
	hrtimer_start(&engine->timer, now + job->asked.duration_ns, HRTIMER_MODE_ABS);
}

static void signal_job(struct sim_job *job, int error)
{
	if (error)
		dma_fence_set_error(&job->done, error);
	dma_fence_signal(&job->done);
	dma_fence_put(&job->done);
}

static enum hrtimer_restart job_interrupt(struct hrtimer *timer)
{
	struct sim_engine *engine = container_of(timer, struct sim_engine, timer);
	struct sim_gpu *gpu = engine->gpu;
	struct sim_job *job;

	scoped_guard(spinlock_irqsave, &gpu->lock) {
		if (gpu->unplugged)
			return HRTIMER_NORESTART;
		job = running_job(engine);
		job->end_ns = settle(gpu);
		list_del(&job->in_ring);
		gpu->totals.device.jobs[job->asked.engine]++;
		job->client->usage.jobs[job->asked.engine]++;
		gpu->totals.triangles += job->asked.triangles;
		gpu->totals.read_beats += job->asked.read_beats;
		start_first_job(engine, job->end_ns);
	}
	signal_job(job, 0);
	return HRTIMER_NORESTART;
}

static struct dma_fence *run_job(struct drm_sched_job *scheduled)
{
	struct sim_job *job = container_of(scheduled, struct sim_job, scheduled);
	struct sim_engine *engine = job->engine;
	u64 now;

	guard(spinlock_irqsave)(&engine->gpu->lock);
	if (engine->gpu->unplugged)
		return ERR_PTR(-ENODEV);
	now = settle(engine->gpu);
	dma_fence_get(&job->done); /* The ring's. */
	list_add_tail(&job->in_ring, &engine->ring);
	if (running_job(engine) == job)
		start_first_job(engine, now);
	return dma_fence_get(&job->done);
}

static void free_client(struct kref *references)
{
	kfree(container_of(references, struct sim_client, references));
}

static void free_job(struct drm_sched_job *scheduled)
{
	struct sim_job *job = container_of(scheduled, struct sim_job, scheduled);

	drm_sched_job_cleanup(scheduled);
	kref_put(&job->client->references, free_client);
	dma_fence_put(&job->done);
}

static const struct drm_sched_backend_ops scheduler_ops = {
	.run_job = run_job,
	.free_job = free_job,
};

static const char *fence_name(struct dma_fence *fence)
{
	return KBUILD_MODNAME;
}

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = fence_name,
	.get_timeline_name = fence_name,
};

static void forget_job(struct sim_job *job)
{
	dma_fence_put(job->finished);
	dma_fence_put(&job->done);
}

int sim_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim_client *client = file->driver_priv;
	struct sim_submit *asked = data;
	struct sim_job *job;
	int error;

	if (asked->engine >= SIM_ENGINES || asked->duration_ns > SIM_LONGEST_JOB_NS)
		return -EINVAL;
	job = kzalloc(sizeof(*job), GFP_KERNEL);
	if (!job)
		return -ENOMEM;
	job->engine = &sim_gpu_of(drm)->engines[asked->engine];
	job->client = client;
	job->asked = *asked;

	guard(mutex)(&client->submitting);
	error = xa_alloc_cyclic(&client->jobs, &asked->job, NULL, xa_limit_31b, &client->next_job,
				GFP_KERNEL);
	if (error >= 0)
		error = drm_sched_job_init(&job->scheduled, &client->entities[asked->engine], 1,
					   NULL, client->id);
	if (error < 0) {
		kfree(job);
		return error;
	}
	dma_fence_init(&job->done, &fence_ops, &job->engine->gpu->fence_lock,
		       dma_fence_context_alloc(1), 1);
	kref_get(&client->references);
	drm_sched_job_arm(&job->scheduled);
	job->finished = dma_fence_get(&job->scheduled.s_fence->finished);
	dma_fence_get(&job->done); /* The client's. */
	job->submit_ns = ktime_get_ns();
	drm_sched_entity_push_job(&job->scheduled);
	xa_store(&client->jobs, asked->job, job, GFP_KERNEL);
	return 0;
}

int sim_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim_client *client = file->driver_priv;
	struct sim_wait *asked = data;
	struct dma_fence *finished;
	struct sim_job *job;
	long left;

	scoped_guard(mutex, &client->submitting) {
		job = xa_load(&client->jobs, asked->job);
		if (!job)
			return -ENOENT;
		finished = dma_fence_get(job->finished);
	}
	left = asked->timeout_ns ? dma_fence_wait_timeout(finished, true,
							  nsecs_to_jiffies(asked->timeout_ns) + 1) :
				   dma_fence_is_signaled(finished);
	asked->error = -finished->error;
	dma_fence_put(finished);
	if (left <= 0)
		return left ?: -ETIME;

	guard(mutex)(&client->submitting);
	job = xa_erase(&client->jobs, asked->job);
	if (!job)
		return -ENOENT;
	asked->submit_ns = job->submit_ns;
	asked->start_ns = job->start_ns;
	asked->end_ns = job->end_ns;
	forget_job(job);
	return 0;
}

int sim_account_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	sim_read_account(sim_gpu_of(drm), file->driver_priv, data);
	return 0;
}

int sim_open_client(struct drm_device *drm, struct drm_file *file)
{
	struct sim_client *client = kzalloc(sizeof(*client), GFP_KERNEL);

	if (!client)
		return -ENOMEM;
	kref_init(&client->references);
	mutex_init(&client->submitting);
	xa_init_flags(&client->jobs, XA_FLAGS_ALLOC1);
	client->id = file->client_id;
	client->pid = task_tgid_nr(current);
	for (int i = 0; i < SIM_ENGINES; i++) {
		struct drm_gpu_scheduler *scheduler = &sim_gpu_of(drm)->engines[i].scheduler;

		/* It fails only for a bad argument. */
		WARN_ON(drm_sched_entity_init(&client->entities[i], DRM_SCHED_PRIORITY_NORMAL,
					      &scheduler, 1, NULL));
	}
	file->driver_priv = client;
	return 0;
}

void sim_close_client(struct drm_file *file)
{
	struct sim_client *client = file->driver_priv;
	struct sim_job *job;
	unsigned long number;

	for (int i = 0; i < SIM_ENGINES; i++)
		drm_sched_entity_destroy(&client->entities[i]);
	xa_for_each(&client->jobs, number, job)
		forget_job(job);
	xa_destroy(&client->jobs);
	kref_put(&client->references, free_client);
}

static void finish_scheduler(struct drm_device *drm, void *data)
{
	struct drm_gpu_scheduler *scheduler = data;

	/* Jobs that have ended, or run on after their file was closed, are freed by its worker. */
	while (!list_empty_careful(&scheduler->pending_list))
		usleep_range(1000, 2000);
	drm_sched_fini(scheduler);
}

int sim_start_engines(struct sim_gpu *gpu)
{
	spin_lock_init(&gpu->lock);
	spin_lock_init(&gpu->fence_lock);
	for (int i = 0; i < SIM_ENGINES; i++) {
		struct sim_engine *engine = &gpu->engines[i];
		const struct drm_sched_init_args arguments = {
			.ops = &scheduler_ops,
			.num_rqs = DRM_SCHED_PRIORITY_COUNT,
			.credit_limit = RING_DEPTH,
			.timeout = MAX_SCHEDULE_TIMEOUT,
			.name = ring_name ?: gpu->identity->rings[i],
			.dev = gpu->drm.dev,
		};
		int error;

		engine->gpu = gpu;
		INIT_LIST_HEAD(&engine->ring);
		hrtimer_init(&engine->timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
		engine->timer.function = job_interrupt;
		error = drm_sched_init(&engine->scheduler, &arguments) ?:
				drmm_add_action_or_reset(&gpu->drm, finish_scheduler,
							 &engine->scheduler);
		if (error)
			return error;
	}
	return 0;
}

/* The schedulers stay until the last file is closed, and fail each job that is still queued. */
void sim_stop_engines(struct sim_gpu *gpu)
{
	struct sim_job *job, *next;
	LIST_HEAD(abandoned);

	scoped_guard(spinlock_irqsave, &gpu->lock) {
		settle(gpu);
		gpu->unplugged = true;
		for (int i = 0; i < SIM_ENGINES; i++)
			list_splice_tail_init(&gpu->engines[i].ring, &abandoned);
	}
	for (int i = 0; i < SIM_ENGINES; i++)
		hrtimer_cancel(&gpu->engines[i].timer);
	list_for_each_entry_safe(job, next, &abandoned, in_ring)
		signal_job(job, -ENODEV);
}
