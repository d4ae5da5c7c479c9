/* SPDX-License-Identifier: MIT */
/* A plan says which event is on which counter. This decides what goes into one. */
#ifndef CORE_PLAN_H
#define CORE_PLAN_H

#include "core/catalog.h"

struct plan {
	uint64_t events;   /* the set that is on the hardware */
	uint32_t counters; /* that are in use */
	uint8_t event_on[PMU_MAX_COUNTERS];
};

/* What the enabled groups over one tag want on one vCPU. */
struct demand {
	uint64_t flexible; /* kinds */
	uint64_t pinned;
	uint64_t pinned_since[CATALOG_MAX_KINDS]; /* serial number of each kind's oldest group */
};

/* Add all of @set, moving events between counters if that makes room, or change nothing. */
bool plan_add(struct plan *plan, const struct catalog *catalog, uint64_t set);

/*
 * Add what fits of @demand to @plan: the pinned kinds by age, then the flexible ones. These take
 * turns in rounds, in random order, and @served remembers who has had a turn in this round.
 * Returns true if some are waiting for theirs, so that the plan holds for one slice only.
 */
bool plan_fill(struct plan *plan, const struct catalog *catalog, const struct demand *demand,
	       uint64_t *served, uint64_t *random);

/* A number below @limit, from the generator whose state is @random. */
uint32_t plan_random(uint64_t *random, uint32_t limit);

#endif
