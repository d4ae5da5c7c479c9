// SPDX-License-Identifier: MIT
#include "core/read.h"

#include <errno.h>
#include <string.h>

#include "core/domain.h"

_Static_assert(PMUV_MAX_METER_EVENTS <= PMUV_MAX_GROUP_EVENTS, "one buffer serves both");

/* Returns the size of the item's reading, and adds the vCPUs that it depends on to @vcpus. */
static long read_check(struct domain *domain, const struct pmuv_item *item, uint64_t *vcpus)
{
	const struct group *group;

	if (item->reserved || item->type > PMUV_ITEM_METER)
		return -EINVAL;
	if (item->type == PMUV_ITEM_TAG && !tag_find(&domain->tags, item->id))
		return -ENOENT;
	if (item->type == PMUV_ITEM_METER && item->id & ~domain_all_vcpus(domain))
		return -ENODEV;
	if (item->type != PMUV_ITEM_GROUP) {
		*vcpus = domain_all_vcpus(domain);
		return (long)PMUV_READING_SIZE(domain->meter->columns);
	}
	group = group_find(domain, item->id);
	if (!group)
		return -EBADF;
	*vcpus |= group->vcpus;
	return (long)PMUV_READING_SIZE(group->event_count);
}

static void read_counts(struct pmuv_reading *reading, const uint64_t *counts,
			const uint8_t *sources, unsigned int count)
{
	reading->event_count = count;
	reading->unsupported = catalog_unsupported(sources, count);
	for (unsigned int i = 0; i < count; i++)
		reading->values[i] = (struct pmuv_value){ counts[i], counts[i], 0 };
}

static void read_group(struct group *group, struct pmuv_reading *reading)
{
	reading->time_enabled = group->time_enabled;
	reading->time_running = group->time_running;
	read_counts(reading, group->counts, group->sources, group->event_count);
	if (group->estimate)
		estimate_complete(group->estimate, reading);
}

static void read_meter(const struct meter *meter, const uint64_t *counts,
		       struct pmuv_reading *reading)
{
	reading->time_enabled = counts[meter->columns - PMUV_SOFTWARE_EVENTS + PMUV_CPU_CLOCK];
	reading->time_running = reading->time_enabled;
	read_counts(reading, counts, meter->sources, meter->columns);
}

static void read_item(struct domain *domain, const struct pmuv_item *item,
		      struct pmuv_reading *reading)
{
	if (item->type == PMUV_ITEM_GROUP) {
		read_group(group_find(domain, item->id), reading);
	} else if (item->type == PMUV_ITEM_TAG) {
		read_meter(domain->meter, usage_of(tag_find(&domain->tags, item->id)), reading);
	} else {
		uint64_t totals[PMUV_MAX_METER_EVENTS] = { 0 };
		unsigned int vcpu;

		bits_for_each(vcpu, domain_vcpus(domain, item->id))
			for (unsigned int column = 0; column < domain->meter->columns; column++)
				totals[column] += domain->accounts[vcpu].usage[column];
		read_meter(domain->meter, totals, reading);
	}
}

long read_batch(struct domain *domain, const struct pmuv_read *request,
		const struct pmuv_item *items, void *readings)
{
	uint64_t buffer[PMUV_READING_SIZE(PMUV_MAX_GROUP_EVENTS) / sizeof(uint64_t)];
	uint64_t vcpus = request->vcpus & domain_all_vcpus(domain);
	struct pmuv_reading *reading = (void *)buffer;
	char *next = readings;
	long total = 0;

	if (request->flags & ~PMUV_READ_CONTINUE || request->reserved)
		return -EINVAL;
	for (unsigned int i = 0; i < request->item_count; i++) {
		long size = read_check(domain, &items[i], &vcpus);

		if (size < 0)
			return size;
		total += size;
	}
	if (total > request->readings_size)
		return -ERANGE;
	if (domain_settle(domain, request->flags & PMUV_READ_CONTINUE ? 0 : vcpus))
		return -EAGAIN;

	for (unsigned int i = 0; i < request->item_count; i++) {
		read_item(domain, &items[i], reading);
		memcpy(next, reading, PMUV_READING_SIZE(reading->event_count));
		next += PMUV_READING_SIZE(reading->event_count);
	}
	return total;
}
