// SPDX-License-Identifier: MIT
#include "core/read.h"

#include <errno.h>

#include "core/domain.h"

/* Returns the size of the reading of an item that is no group. */
static long read_check_meter(struct domain *domain, const struct pmuv_item *item)
{
	if (item->reserved || item->type > PMUV_ITEM_METER)
		return -EINVAL;
	if (item->type == PMUV_ITEM_TAG && !tag_find(&domain->tags, item->id))
		return -ENOENT;
	if (item->type == PMUV_ITEM_METER && item->id & ~domain_all_vcpus(domain))
		return -ENODEV;
	return (long)PMUV_READING_SIZE(domain->meter->columns);
}

/* These return where the next reading goes. */
static void *read_exact(struct pmuv_reading *reading, const uint64_t *counts, unsigned int events)
{
	reading->event_count = events;
	for (unsigned int i = 0; i < events; i++)
		reading->values[i] = (struct pmuv_value){ counts[i], counts[i], 0 };
	return reading->values + events;
}

static void *read_group(struct group *group, struct pmuv_reading *reading)
{
	uint64_t enabled = group->time_enabled, running = group->time_running;

	reading->time_enabled = enabled;
	reading->time_running = running;
	reading->unsupported = group->unsupported;
	if (running == enabled || !running)
		return read_exact(reading, group->counts, group->event_count);
	reading->event_count = group->event_count;
	for (unsigned int i = 0; i < group->event_count; i++)
		reading->values[i] =
			estimate_value(group->estimate, i, group->counts[i], enabled, running);
	return reading->values + group->event_count;
}

static void *read_meter(struct domain *domain, const struct pmuv_item *item,
			struct pmuv_reading *reading)
{
	const struct meter *meter = domain->meter;
	uint64_t totals[PMUV_MAX_METER_EVENTS] = { 0 };
	const uint64_t *counts = totals;
	unsigned int vcpu;

	if (item->type == PMUV_ITEM_TAG)
		counts = usage_of(tag_find(&domain->tags, item->id));
	else
		bits_for_each(vcpu, domain_vcpus(domain, item->id))
			for (unsigned int column = 0; column < meter->columns; column++)
				totals[column] += domain->accounts[vcpu].usage[column];
	reading->time_enabled = reading->time_running =
		counts[meter->columns - PMUV_SOFTWARE_EVENTS + PMUV_CPU_CLOCK];
	reading->unsupported = meter_unsupported(meter);
	return read_exact(reading, counts, meter->columns);
}

long read_batch(struct domain *domain, const struct pmuv_read *request,
		const struct pmuv_item *items, void *readings)
{
	uint64_t vcpus = request->vcpus & domain_all_vcpus(domain);
	unsigned int count = request->item_count;
	struct group *groups[PMUV_MAX_BATCH];
	long total = 0;

	if (request->flags & ~PMUV_READ_CONTINUE || request->reserved)
		return -EINVAL;
	for (unsigned int i = 0; i < count; i++) {
		bool is_group = items[i].type == PMUV_ITEM_GROUP && !items[i].reserved;
		long size;

		groups[i] = is_group ? group_find(domain, items[i].id) : NULL;
		if (groups[i])
			size = (long)PMUV_READING_SIZE(groups[i]->event_count);
		else
			size = is_group ? -EBADF : read_check_meter(domain, &items[i]);
		if (size < 0)
			return size;
		vcpus |= groups[i] ? groups[i]->vcpus : domain_all_vcpus(domain);
		total += size;
	}
	if (total > request->readings_size)
		return -ERANGE;
	if (domain_settle(domain, request->flags & PMUV_READ_CONTINUE ? 0 : vcpus))
		return -EAGAIN;

	for (unsigned int i = 0; i < count; i++)
		readings = groups[i] ? read_group(groups[i], readings) :
				       read_meter(domain, &items[i], readings);
	return total;
}
