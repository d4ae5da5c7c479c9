/* SPDX-License-Identifier: MIT */
/* Groups: a guest's own events, on the hardware together or not at all. */
#ifndef CORE_GROUP_H
#define CORE_GROUP_H

#include "core/estimate.h"
#include "core/tag.h"

struct group {
	struct list link; /* on its tag's list while it is enabled */
	struct tag *tag;
	uint64_t vcpus;
	uint64_t handle; /* its serial number, above its place in the table */
	uint64_t events; /* the set of its hardware events */
	uint64_t time_enabled;
	uint64_t time_running;
	struct estimate *estimate; /* NULL if the meter's counters serve it; it has no kind then */
	uint8_t kind;
	bool pinned : 1;
	bool own : 1; /* does not count the descendants of its tag */
	uint8_t event_count;
	uint16_t unsupported;
	uint8_t sources[PMUV_MAX_GROUP_EVENTS];
	uint64_t counts[];
};

struct group_table {
	struct group **slots;
	uint32_t *free_slots; /* a stack of max_groups - count */
	uint32_t count;
	uint32_t enabled;
	uint32_t closing; /* how far group_close_all() has got */
	uint64_t serial;
};

/* A place in a walk over the enabled groups of a tag and its ancestors. */
struct group_walk {
	struct tag *tag;
	struct list *link;
	bool in_ancestor;
};

/* What a vCPU counted in one tag under one plan. */
struct group_credit {
	uint64_t events;
	bool rotating;
	uint64_t earlier_time; /* of the same slice */
	uint64_t counts[SOURCE_COUNT];
};

#define GROUP_SLOT_BITS 20

size_t group_memory_needed(const struct domain_limits *limits);
int group_table_init(struct domain *domain);

/* These two are the hypercalls of the same names: see docs/hypercalls.md. */
int group_open(struct domain *domain, struct pmuv_open *request);
int group_control(struct domain *domain, uint64_t control, const uint64_t *handles,
		  unsigned int count);

/* All accounts must be settled. May return -EAGAIN. */
int group_close_all(struct domain *domain);

struct group *group_find(const struct domain *domain, uint64_t handle);

/* Returns the next group that covers @vcpu; NULL at the end, or if the budget has run out. */
struct group *group_walk_next(struct domain *domain, struct group_walk *walk, unsigned int vcpu);

void group_add_demand(const struct group *group, struct demand *demand);
void group_credit(struct domain *domain, struct group *group, const struct group_credit *credit);

static inline void group_walk_start(struct group_walk *walk, struct tag *tag)
{
	walk->tag = tag;
	walk->link = tag ? tag->groups.next : NULL;
	walk->in_ancestor = false;
}

static inline bool group_walk_is_done(const struct group_walk *walk)
{
	return !walk->tag;
}

static inline uint64_t group_credit_time(const struct group_credit *credit)
{
	return credit->counts[SOURCE_SOFTWARE + PMUV_CPU_CLOCK];
}

#endif
