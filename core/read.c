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

	if (item->reserved || item->type > PMUV_ITEM_TAG)
		return -EINVAL;
	if (item->type == PMUV_ITEM_TAG) {
		if (!tag_find(&domain->tags, item->id))
			return -ENOENT;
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

static void read_tag(const struct meter *meter, struct tag *tag, struct pmuv_reading *reading)
{
	reading->time_enabled =
		usage_of(tag)[meter->columns - PMUV_SOFTWARE_EVENTS + PMUV_CPU_CLOCK];
	reading->time_running = reading->time_enabled;
	read_counts(reading, usage_of(tag), meter->sources, meter->columns);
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
		if (items[i].type == PMUV_ITEM_TAG)
			read_tag(domain->meter, tag_find(&domain->tags, items[i].id), reading);
		else
			read_group(group_find(domain, items[i].id), reading);
		memcpy(next, reading, PMUV_READING_SIZE(reading->event_count));
		next += PMUV_READING_SIZE(reading->event_count);
	}
	return total;
}
