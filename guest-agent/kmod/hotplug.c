// SPDX-License-Identifier: MIT OR GPL-2.0
/* Brings CPUs up or down when the operator changes how many the tenant is granted. */
#include "pmuv.h"

#include <linux/cpu.h>
#include <linux/interrupt.h>
#include <linux/workqueue.h>

static int hotplug_interrupt;
static unsigned int hotplug_granted;

static void hotplug_comply(struct work_struct *work)
{
	unsigned int granted = READ_ONCE(hotplug_granted), cpu;

	for (cpu = nr_cpu_ids; cpu-- && num_online_cpus() > granted;)
		if (cpu_online(cpu))
			remove_cpu(cpu);
	for_each_present_cpu(cpu)
		if (!cpu_online(cpu) && num_online_cpus() < granted)
			add_cpu(cpu);
	if (num_online_cpus() != granted)
		pr_warn("the operator asks for %u CPUs, but %u are online\n", granted,
			num_online_cpus());
}

static DECLARE_WORK(hotplug_work, hotplug_comply);

static irqreturn_t hotplug_notice(int interrupt, void *unused)
{
	WRITE_ONCE(hotplug_granted, pmuv_call(PMUV_CALL_VCPU_GRANT, 0, 0, 0));
	queue_work(system_unbound_wq, &hotplug_work);
	return IRQ_HANDLED;
}

int pmuv_hotplug_init(void)
{
	hotplug_interrupt = pmuv_arch_interrupt();
	if (!hotplug_interrupt) {
		pr_err("the firmware tables give the agent no interrupt\n");
		return -ENXIO;
	}
	return request_irq(hotplug_interrupt, hotplug_notice, 0, "pmuv", NULL);
}

void pmuv_hotplug_exit(void)
{
	free_irq(hotplug_interrupt, NULL);
	flush_work(&hotplug_work);
}
