/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Makes a module of the including file's `trace_change`, which hears of each change of memory. */
#include <linux/module.h>

static int memory_changed(struct notifier_block *block, unsigned long unused, void *change)
{
	trace_change(change);
	return NOTIFY_OK;
}

static struct notifier_block listener = { .notifier_call = memory_changed };

static int __init start_listening(void)
{
	return blocking_notifier_chain_register(&gputap_sim_memory_changes, &listener);
}
module_init(start_listening);

static void __exit stop_listening(void)
{
	blocking_notifier_chain_unregister(&gputap_sim_memory_changes, &listener);
}
module_exit(stop_listening);

MODULE_DESCRIPTION("gpu_mem_total for gputap's simulated GPUs");
MODULE_LICENSE("Dual MIT/GPL");
