// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Simulated GPUs made of the kernel's own subsystems, for gputap's tests. They take the names of
 * real drivers, so load this only in a guest: insmod gputap_sim.ko drivers=i915,panfrost
 */
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/platform_device.h>

#include <drm/drm_drv.h>
#include <drm/drm_gem.h>

#include "sim.h"

static const struct sim_identity *const identities[] = { &sim_i915, &sim_amdgpu, &sim_panfrost };

static char *drivers[ARRAY_SIZE(identities)];
static int driver_count;
module_param_array(drivers, charp, &driver_count, 0444);
MODULE_PARM_DESC(drivers, "One GPU for each of i915, amdgpu and panfrost that is listed");

static struct registration {
	const struct sim_identity *identity;
	struct drm_driver drm;
	struct pci_device_id pci_ids[2];
	struct pci_driver pci;
	struct platform_driver platform;
	struct platform_device *platform_device;
} registrations[ARRAY_SIZE(identities)];

static void show_fdinfo(struct drm_printer *out, struct drm_file *file)
{
	struct sim_gpu *gpu = sim_gpu_of(file->minor->dev);
	struct sim_account now;

	sim_read_account(gpu, file->driver_priv, &now);
	gpu->identity->show_usage(out, file, &now);
}

static void close_file(struct drm_device *drm, struct drm_file *file)
{
	struct sim_gpu *gpu = sim_gpu_of(drm);

	if (gpu->identity->file_closed)
		gpu->identity->file_closed(gpu, file);
	sim_close_client(file);
}

static const struct file_operations file_operations = {
	.owner = THIS_MODULE,
	DRM_GEM_FOPS,
	.show_fdinfo = drm_show_fdinfo,
};

static int add_gpu(struct device *parent, const struct registration *driver)
{
	struct sim_gpu *gpu = devm_drm_dev_alloc(parent, &driver->drm, struct sim_gpu, drm);
	int error;

	if (IS_ERR(gpu))
		return PTR_ERR(gpu);
	gpu->identity = driver->identity;
	dev_set_drvdata(parent, gpu);
	error = sim_start_engines(gpu);
	if (!error && gpu->identity->attach)
		error = gpu->identity->attach(gpu);
	return error ?: drm_dev_register(&gpu->drm, 0);
}

static void remove_gpu(struct sim_gpu *gpu)
{
	drm_dev_unplug(&gpu->drm);
	sim_stop_engines(gpu);
	if (gpu->identity->detach)
		gpu->identity->detach(gpu);
}

static int probe_pci(struct pci_dev *device, const struct pci_device_id *id)
{
	return add_gpu(&device->dev, (const struct registration *)id->driver_data);
}

static void remove_pci(struct pci_dev *device)
{
	remove_gpu(pci_get_drvdata(device));
}

static int probe_platform(struct platform_device *device)
{
	return add_gpu(&device->dev,
		       container_of(device->dev.driver, struct registration, platform.driver));
}

static void remove_platform(struct platform_device *device)
{
	remove_gpu(platform_get_drvdata(device));
}

static int register_pci(struct registration *driver, const struct sim_identity *identity)
{
	driver->pci_ids[0] = (struct pci_device_id){
		PCI_DEVICE(identity->pci_vendor, identity->pci_device),
		.driver_data = (kernel_ulong_t)driver,
	};
	driver->pci = (struct pci_driver){
		.name = identity->name,
		.id_table = driver->pci_ids,
		.probe = probe_pci,
		.remove = remove_pci,
	};
	return pci_register_driver(&driver->pci);
}

static int register_platform(struct registration *driver, const struct sim_identity *identity)
{
	int error;

	driver->platform = (struct platform_driver){
		.driver.name = identity->name,
		.probe = probe_platform,
		.remove = remove_platform,
	};
	error = platform_driver_register(&driver->platform);
	if (error)
		return error;
	driver->platform_device = platform_device_register_simple(identity->name, 0, NULL, 0);
	error = PTR_ERR_OR_ZERO(driver->platform_device);
	if (error)
		platform_driver_unregister(&driver->platform);
	return error;
}

static int register_driver(struct registration *driver, const char *name)
{
	for (int i = 0; i < ARRAY_SIZE(identities); i++) {
		const struct sim_identity *identity = identities[i];

		if (strcmp(identity->name, name))
			continue;
		driver->identity = identity;
		driver->drm = (struct drm_driver){
			.driver_features = DRIVER_RENDER | DRIVER_GEM,
			.name = (char *)identity->name,
			.desc = (char *)identity->description,
			.major = identity->major,
			.minor = identity->minor,
			.fops = &file_operations,
			.ioctls = identity->ioctls,
			.num_ioctls = DRM_COMMAND_END - DRM_COMMAND_BASE,
			.open = sim_open_client,
			.postclose = close_file,
			.show_fdinfo = show_fdinfo,
		};
		return identity->pci_vendor ? register_pci(driver, identity) :
					      register_platform(driver, identity);
	}
	pr_err(KBUILD_MODNAME ": no driver is called %s; choose i915, amdgpu or panfrost\n", name);
	return -EINVAL;
}

static void unregister_drivers(int count)
{
	while (count--) {
		struct registration *driver = &registrations[count];

		if (driver->identity->pci_vendor) {
			pci_unregister_driver(&driver->pci);
		} else {
			platform_device_unregister(driver->platform_device);
			platform_driver_unregister(&driver->platform);
		}
	}
	sim_free_pmus();
	rcu_barrier();
}

static int __init sim_init(void)
{
	for (int i = 0; i < driver_count; i++) {
		int error = register_driver(&registrations[i], drivers[i]);

		if (error) {
			unregister_drivers(i);
			return error;
		}
	}
	return 0;
}
module_init(sim_init);

static void __exit sim_exit(void)
{
	unregister_drivers(driver_count);
}
module_exit(sim_exit);

MODULE_DESCRIPTION("Simulated GPUs for gputap's tests");
MODULE_LICENSE("Dual MIT/GPL");
