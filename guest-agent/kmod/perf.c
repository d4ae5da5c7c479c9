// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A counting PMU for perf_event_open(2). While a perf group is scheduled on a CPU, it is one of
 * the hypervisor's groups on that vCPU: opened when its first event is added, closed after its
 * last.
 */
#include "pmuv.h"

#include <linux/cgroup.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/slab.h>

#define PERF_SEATS BITS_PER_LONG /* groups on one CPU at a time; perf rotates any more */

/* A group that is scheduled, and what the last read of it gave. */
struct seat {
	u64 handle;
	u64 time_enabled, time_running;
	unsigned long added; /* a bit for each member; the others are only ever compared */
	struct perf_event *members[PMUV_MAX_GROUP_EVENTS];
};

/* Used with interrupts off. */
struct perf_cpu {
	unsigned long taken;
	struct seat *newest;
	unsigned long unread; /* seats that a read transaction has asked for */
	bool in_read_transaction;
	struct seat seats[PERF_SEATS];
	struct pmuv_open open;
	struct pmuv_read read;
	struct pmuv_item item;
	u64 reading[PMUV_READING_SIZE(PMUV_MAX_GROUP_EVENTS) / sizeof(u64)];
};

static DEFINE_PER_CPU(struct perf_cpu *, perf_cpus);
static struct pmu perf_pmu;

static void perf_add_to_request(struct pmuv_open *request, const struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	request->events[request->event_count++] = (struct pmuv_event){
		.type = attr->type == perf_pmu.type ? PMUV_TYPE_RAW : attr->type,
		.config = attr->config,
		.exclude = (attr->exclude_user ? PMUV_EXCLUDE_USER : 0) |
			   (attr->exclude_kernel ? PMUV_EXCLUDE_KERNEL : 0),
	};
}

/* Returns the number of our events in the group that are at least in @state, or -EINVAL. */
static int perf_gather(struct perf_event *leader, enum perf_event_state state,
		       struct perf_event **members)
{
	struct perf_event *sibling;
	int count = 0;

	if (leader->pmu == &perf_pmu && leader->state >= state)
		members[count++] = leader;
	list_for_each_entry(sibling, &leader->sibling_list, sibling_list) {
		if (sibling->pmu != &perf_pmu || sibling->state < state)
			continue;
		if (count == PMUV_MAX_GROUP_EVENTS)
			return -EINVAL;
		members[count++] = sibling;
	}
	return count;
}

static long perf_open(struct perf_cpu *cpu, struct perf_event **members, int count, u32 flags)
{
	cpu->open = (struct pmuv_open){ .vcpus = BIT_ULL(smp_processor_id()), .flags = flags };
	for (int i = 0; i < count; i++)
		perf_add_to_request(&cpu->open, members[i]);
	return pmuv_call(PMUV_CALL_GROUP_OPEN, virt_to_phys(&cpu->open), 0, 0);
}

static void perf_close(u64 *handle)
{
	pmuv_call(PMUV_CALL_GROUP_CONTROL, PMUV_CLOSE, virt_to_phys(handle), 1);
}

/* Only the hypervisor knows which events exist, and whether they can ever fit together. */
static int perf_try_group(struct perf_event *event)
{
	struct perf_event *members[PMUV_MAX_GROUP_EVENTS];
	struct perf_cpu *cpu;
	unsigned long flags;
	int count = 0;
	long error;

	if (event->group_leader != event)
		count = perf_gather(event->group_leader, PERF_EVENT_STATE_ERROR, members);
	if (count < 0 || count == PMUV_MAX_GROUP_EVENTS)
		return -EINVAL;
	members[count] = event;

	local_irq_save(flags);
	cpu = __this_cpu_read(perf_cpus);
	error = perf_open(cpu, members, count + 1, PMUV_OPEN_DISABLED);
	if (!error) {
		perf_close(&cpu->open.handle);
		error = cpu->open.unsupported ? -ENOENT : 0;
	}
	local_irq_restore(flags);
	return error == -E2BIG ? -EINVAL : error;
}

static int perf_init_event(struct perf_event *event)
{
	u32 type = event->attr.type;

	if (type != PERF_TYPE_HARDWARE && type != PERF_TYPE_HW_CACHE && type != PERF_TYPE_RAW &&
	    type != perf_pmu.type)
		return -ENOENT;
	/* This is the error on which perf record turns to its clock. */
	if (is_sampling_event(event))
		return -ENOENT;
	if (has_branch_stack(event) || (event->attr.exclude_user && event->attr.exclude_kernel))
		return -EOPNOTSUPP;
	return event->parent ? 0 : perf_try_group(event);
}

/* The time of the event's context, which perf's core does not export. */
static u64 perf_context_time(struct perf_event *event)
{
#ifdef CONFIG_CGROUP_PERF
	if (event->cgrp)
		return per_cpu_ptr(event->cgrp->info, event->cpu)->time;
#endif
	return event->ctx->time;
}

/*
 * Perf takes the event to have run for as long as it was scheduled. Take off the share that the
 * hypervisor gave to other groups: a share, because perf's clock runs on while the vCPU waits.
 */
static void perf_discount(struct perf_event *event, u64 enabled, u64 running)
{
	u64 pending = perf_context_time(event) - event->tstamp, scheduled;

	event->tstamp += pending;
	event->total_time_enabled += pending;
	scheduled = event->total_time_running + pending - event->hw.last_period;
	if (running != enabled)
		scheduled = mul_u64_u64_div_u64(scheduled, running, enabled);
	event->hw.last_period += scheduled;
	event->total_time_running = event->hw.last_period;
}

static void perf_update(struct perf_cpu *cpu, struct seat *seat)
{
	const struct pmuv_reading *reading = (void *)cpu->reading;
	unsigned int i;

	cpu->item.id = seat->handle;
	if (WARN_ON_ONCE(pmuv_call(PMUV_CALL_READ, virt_to_phys(&cpu->read), 0, 0) < 0))
		return;
	for_each_set_bit(i, &seat->added, PMUV_MAX_GROUP_EVENTS)
	{
		struct perf_event *event = seat->members[i];
		u64 count = reading->values[i].count, previous;

		previous = local64_xchg(&event->hw.prev_count, count);
		if (!(event->hw.state & PERF_HES_STOPPED))
			local64_add(count - previous, &event->count);
		perf_discount(event, reading->time_enabled - seat->time_enabled,
			      reading->time_running - seat->time_running);
	}
	seat->time_enabled = reading->time_enabled;
	seat->time_running = reading->time_running;
}

static void perf_read(struct perf_event *event)
{
	struct perf_cpu *cpu = __this_cpu_read(perf_cpus);

	if (cpu->in_read_transaction)
		__set_bit(event->hw.idx, &cpu->unread);
	else
		perf_update(cpu, &cpu->seats[event->hw.idx]);
}

static void perf_start(struct perf_event *event, int flags)
{
	perf_read(event);
	event->hw.state = 0;
}

static void perf_stop(struct perf_event *event, int flags)
{
	perf_read(event);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static bool perf_join(struct perf_cpu *cpu, struct seat *seat, struct perf_event *event)
{
	for (unsigned int i = 0; seat && i < PMUV_MAX_GROUP_EVENTS; i++) {
		if (seat->members[i] == event) {
			__set_bit(i, &seat->added);
			event->hw.idx = seat - cpu->seats;
			event->hw.event_base = i;
			return true;
		}
	}
	return false;
}

static struct seat *perf_take_seat(struct perf_cpu *cpu, struct perf_event *leader)
{
	struct seat *seat;
	int count;

	if (cpu->taken == ULONG_MAX)
		return NULL;
	seat = &cpu->seats[ffz(cpu->taken)];
	*seat = (struct seat){};
	count = perf_gather(leader, PERF_EVENT_STATE_INACTIVE, seat->members);
	if (perf_open(cpu, seat->members, count, leader->attr.pinned ? PMUV_OPEN_PINNED : 0))
		return NULL;
	seat->handle = cpu->open.handle;
	__set_bit(seat - cpu->seats, &cpu->taken);
	return seat;
}

/* A group's events are added in a row, though not in a transaction if its leader is not ours. */
static int perf_add(struct perf_event *event, int flags)
{
	struct perf_cpu *cpu = __this_cpu_read(perf_cpus);

	if (!perf_join(cpu, cpu->newest, event)) {
		cpu->newest = perf_take_seat(cpu, event->group_leader);
		if (!perf_join(cpu, cpu->newest, event))
			return -EAGAIN;
	}
	local64_set(&event->hw.prev_count, 0);
	event->hw.last_period = event->total_time_running;
	event->hw.state = flags & PERF_EF_START ? 0 : PERF_HES_STOPPED | PERF_HES_UPTODATE;
	return 0;
}

static void perf_del(struct perf_event *event, int flags)
{
	struct perf_cpu *cpu = __this_cpu_read(perf_cpus);
	struct seat *seat = &cpu->seats[event->hw.idx];

	perf_update(cpu, seat);
	cpu->newest = NULL;
	__clear_bit(event->hw.event_base, &seat->added);
	if (!seat->added) {
		perf_close(&seat->handle);
		__clear_bit(event->hw.idx, &cpu->taken);
	}
}

static void perf_start_transaction(struct pmu *pmu, unsigned int flags)
{
	__this_cpu_read(perf_cpus)->in_read_transaction = flags & PERF_PMU_TXN_READ;
}

static int perf_commit_transaction(struct pmu *pmu)
{
	struct perf_cpu *cpu = __this_cpu_read(perf_cpus);
	unsigned int index;

	for_each_set_bit(index, &cpu->unread, PERF_SEATS) perf_update(cpu, &cpu->seats[index]);
	cpu->unread = 0;
	cpu->in_read_transaction = false;
	return 0;
}

static void perf_cancel_transaction(struct pmu *pmu)
{
	perf_commit_transaction(pmu);
}

PMU_FORMAT_ATTR(event, "config:0-15");

static struct attribute *perf_format_attributes[] = { &format_attr_event.attr, NULL };
static const struct attribute_group perf_format = { .name = "format",
						    .attrs = perf_format_attributes };
static const struct attribute_group *perf_attribute_groups[] = { &perf_format, NULL };

static struct pmu perf_pmu = {
	.module = THIS_MODULE,
	/* Before Linux 6.2, a hardware context would point to this structure after an unload. */
	.task_ctx_nr = perf_sw_context,
	.attr_groups = perf_attribute_groups,
	.event_init = perf_init_event,
	.add = perf_add,
	.del = perf_del,
	.start = perf_start,
	.stop = perf_stop,
	.read = perf_read,
	.start_txn = perf_start_transaction,
	.commit_txn = perf_commit_transaction,
	.cancel_txn = perf_cancel_transaction,
};

static void perf_free_cpus(void)
{
	int index;

	for_each_possible_cpu(index)
		kfree(per_cpu(perf_cpus, index));
}

int pmuv_perf_init(void)
{
	int index, error = 0;

	for_each_possible_cpu(index) {
		struct perf_cpu *cpu = kzalloc(sizeof(*cpu), GFP_KERNEL);

		if (!cpu) {
			error = -ENOMEM;
			break;
		}
		cpu->read = (struct pmuv_read){
			.items = virt_to_phys(&cpu->item),
			.readings = virt_to_phys(cpu->reading),
			.item_count = 1,
			.readings_size = sizeof(cpu->reading),
		};
		per_cpu(perf_cpus, index) = cpu;
	}
	error = error ?: perf_pmu_register(&perf_pmu, "pmuv", -1);
	if (error)
		perf_free_cpus();
	return error;
}

void pmuv_perf_exit(void)
{
	perf_pmu_unregister(&perf_pmu);
	perf_free_cpus();
}
