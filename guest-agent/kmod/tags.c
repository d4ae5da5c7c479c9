// SPDX-License-Identifier: MIT OR GPL-2.0
/* Tells the hypervisor which cgroups there are, and which one each CPU is in. Keys are their ids.
 */
#include "pmuv.h"

#include <linux/cgroup.h>
#include <linux/io.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/tracepoint.h>

/* What the hypervisor was last told. It is only compared, and may be long gone. */
static DEFINE_PER_CPU(struct cgroup *, tags_reported);
static DEFINE_PER_CPU(bool, tags_left); /* the module is being unloaded */
static DEFINE_PER_CPU(call_single_data_t, tags_refresh_call);

static DEFINE_RAW_SPINLOCK(tags_request_lock);
static struct pmuv_announce *tags_request;

/* A task's cgroup outlives its turn on the CPU, as interrupts are off. */
static struct cgroup *tags_cgroup_of(struct task_struct *task)
{
	return rcu_dereference_raw(task->cgroups)->dfl_cgrp;
}

/* A cgroup that has no tag is charged to its nearest ancestor that has one. */
static void tags_report(enum pmuv_call call, struct cgroup *cgroup)
{
	if (__this_cpu_read(tags_left))
		return;
	__this_cpu_write(tags_reported, cgroup);
	while (pmuv_call_fast(call, cgroup_id(cgroup)) && cgroup_parent(cgroup))
		cgroup = cgroup_parent(cgroup);
}

static void tags_refresh(void *unused)
{
	struct cgroup *cgroup = tags_cgroup_of(current);

	if (cgroup != __this_cpu_read(tags_reported))
		tags_report(PMUV_CALL_TAG_MOVE, cgroup);
}

static noinline void tags_switch_slowly(struct cgroup *from, struct cgroup *to)
{
	if (from != __this_cpu_read(tags_reported))
		tags_report(PMUV_CALL_TAG_MOVE, from);
	if (from != to)
		tags_report(PMUV_CALL_TAG_SWITCH, to);
}

/* This runs at every task switch. It calls nothing unless a task was moved or has no tag. */
static void notrace tags_on_switch(void *unused, bool preempt, struct task_struct *previous,
				   struct task_struct *next, unsigned int previous_state)
{
	struct cgroup *from = tags_cgroup_of(previous), *to = tags_cgroup_of(next);
	struct cgroup **reported = raw_cpu_ptr(&tags_reported);

	if (likely(from == *reported) &&
	    (from == to || likely(!pmuv_call_fast(PMUV_CALL_TAG_SWITCH, cgroup_id(to)))))
		*reported = to;
	else
		tags_switch_slowly(from, to);
}

/* Interrupts are off here, so other CPUs can only be asked, and not waited for. */
static void tags_on_attach(void *unused, struct cgroup *cgroup, const char *path,
			   struct task_struct *task, bool whole_process)
{
	int cpu;

	tags_refresh(NULL);
	if (task == current && (!whole_process || get_nr_threads(task) == 1))
		return;
	for_each_online_cpu(cpu)
		if (cpu != smp_processor_id())
			smp_call_function_single_async(cpu, per_cpu_ptr(&tags_refresh_call, cpu));
}

static long tags_announce_one(struct cgroup *cgroup)
{
	struct cgroup *parent = cgroup_parent(cgroup);
	unsigned long flags;
	long error;

	raw_spin_lock_irqsave(&tags_request_lock, flags);
	*tags_request = (struct pmuv_announce){ .key = cgroup_id(cgroup) };
	if (parent) {
		/* It is from kmalloc(), and cgroup2 has no renaming. */
		char *name = (char *)cgroup->kn->name;

		tags_request->parent = cgroup_id(parent);
		tags_request->name = virt_to_phys(name);
		tags_request->name_length = strlen(name);
	}
	error = pmuv_call(PMUV_CALL_TAG_ANNOUNCE, virt_to_phys(tags_request), 0, 0);
	raw_spin_unlock_irqrestore(&tags_request_lock, flags);
	return error;
}

static void tags_announce(struct cgroup *cgroup)
{
	long error = tags_announce_one(cgroup);

	/* An ancestor was refused, or is yet to be visited. */
	if (error == -ENOENT) {
		error = 0;
		for (int level = 0; level <= cgroup->level && !error; level++)
			error = tags_announce_one(cgroup->ancestors[level]);
	}
	if (error == -ENOSPC || error == -ENOMEM)
		pr_warn_once(
			"out of tags: some cgroups are charged to an ancestor (see pmuv info)\n");
}

static void tags_on_mkdir(void *unused, struct cgroup *cgroup, const char *path)
{
	if (cgroup->root == &cgrp_dfl_root)
		tags_announce(cgroup);
}

static void tags_on_rmdir(void *unused, struct cgroup *cgroup, const char *path)
{
	if (cgroup->root == &cgrp_dfl_root)
		pmuv_call(PMUV_CALL_TAG_REMOVE, cgroup_id(cgroup), 0, 0);
}

/* Those that an earlier load announced keep their tags, or lose them if they have gone since. */
static void tags_announce_all(void)
{
	struct cgroup_subsys_state *state;

	pmuv_call(PMUV_CALL_TAG_MARK, 0, 0, 0);
	rcu_read_lock();
	css_for_each_descendant_pre(state, &cgrp_dfl_root.cgrp.self) {
		if (!(READ_ONCE(state->flags) & CSS_ONLINE))
			continue;
		tags_announce(state->cgroup);
		/* Its removal may have come just before the announcement. */
		smp_mb();
		if (!(READ_ONCE(state->flags) & CSS_ONLINE))
			tags_on_rmdir(NULL, state->cgroup, NULL);
	}
	rcu_read_unlock();
	pmuv_call(PMUV_CALL_TAG_SWEEP, 0, 0, 0);
}

static struct tags_probe {
	const char *name;
	void *function;
	struct tracepoint *tracepoint; /* while it is registered */
} tags_tree_probes[] = { { "cgroup_mkdir", tags_on_mkdir }, { "cgroup_rmdir", tags_on_rmdir }, {} },
  tags_task_probes[] = { { "sched_switch", tags_on_switch },
			 { "cgroup_attach_task", tags_on_attach },
			 {} };

static void tags_try_tracepoint(struct tracepoint *tracepoint, void *data)
{
	struct tags_probe *probe = data;

	if (!strcmp(tracepoint->name, probe->name) &&
	    !tracepoint_probe_register(tracepoint, probe->function, NULL))
		probe->tracepoint = tracepoint;
}

/* The kernel does not export these tracepoints by name. */
static int tags_register(struct tags_probe *probe)
{
	for (; probe->name; probe++) {
		for_each_kernel_tracepoint(tags_try_tracepoint, probe);
		if (!probe->tracepoint) {
			pr_err("cannot attach to the tracepoint %s\n", probe->name);
			return -ENOENT;
		}
	}
	return 0;
}

static void tags_unregister(struct tags_probe *probe)
{
	for (; probe->tracepoint; probe++)
		tracepoint_probe_unregister(probe->tracepoint, probe->function, NULL);
}

static void tags_leave(void *unused)
{
	__this_cpu_write(tags_left, true);
	__this_cpu_write(tags_reported, NULL);
	pmuv_call_fast(PMUV_CALL_TAG_MOVE, PMUV_UNTAGGED);
}

int pmuv_tags_init(void)
{
	int cpu, error;

	tags_request = kmalloc(sizeof(*tags_request), GFP_KERNEL);
	if (!tags_request)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		INIT_CSD(per_cpu_ptr(&tags_refresh_call, cpu), tags_refresh, NULL);
	error = tags_register(tags_tree_probes);
	if (!error) {
		tags_announce_all();
		error = tags_register(tags_task_probes);
	}
	if (error)
		pmuv_tags_exit();
	else
		on_each_cpu(tags_refresh, NULL, true);
	return error;
}

void pmuv_tags_exit(void)
{
	/* First, or a CPU would keep its last tag for other tasks once the probes are gone. */
	on_each_cpu(tags_leave, NULL, true);
	tags_unregister(tags_task_probes);
	tags_unregister(tags_tree_probes);
	tracepoint_synchronize_unregister();
	/* Each CPU takes its calls in order, so no refresh comes after this. */
	on_each_cpu(tags_leave, NULL, true);
	kfree(tags_request);
}
