/* SPDX-License-Identifier: MIT */
/*
 * Small numbers for the hardware events that a tenant uses, and for the sets of them that its
 * groups need. Groups that need the same set are of one kind, and are planned as one.
 */
#ifndef CORE_CATALOG_H
#define CORE_CATALOG_H

#include "core/pmu.h"

#define CATALOG_MAX_EVENTS 64
#define CATALOG_MAX_KINDS  64

/* A source says where a count comes from: a hardware event's number, or one of these. */
enum {
	SOURCE_SOFTWARE = CATALOG_MAX_EVENTS, /* plus the enum pmuv_software_event */
	SOURCE_NONE = SOURCE_SOFTWARE + PMUV_SOFTWARE_EVENTS, /* the PMU lacks the event */
	SOURCE_COUNT
};

struct catalog {
	uint64_t events_used;
	uint64_t kinds_used;
	struct pmu_event events[CATALOG_MAX_EVENTS];
	uint32_t event_users[CATALOG_MAX_EVENTS];
	uint64_t kind_events[CATALOG_MAX_KINDS];
	uint32_t kind_users[CATALOG_MAX_KINDS];
};

/*
 * Find the source of each of @count events, and take a reference on the set of hardware events
 * among them, which goes to @set. Fails whole, with -EINVAL or, if the catalog is full, -ERANGE.
 */
int catalog_get_events(struct catalog *catalog, const struct pmuv_event *events, unsigned int count,
		       uint8_t *sources, uint64_t *set);
void catalog_put_events(struct catalog *catalog, uint64_t set);

/* Returns the number of the kind that needs @set, with a reference, or -ERANGE. */
int catalog_get_kind(struct catalog *catalog, uint64_t set);
void catalog_put_kind(struct catalog *catalog, unsigned int kind);

/* A bit for each of @count sources that is SOURCE_NONE. */
uint32_t catalog_unsupported(const uint8_t *sources, unsigned int count);

#endif
