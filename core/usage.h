/* SPDX-License-Identifier: MIT */
/* The meter's totals for each tag, and which of them the operator has yet to be told. */
#ifndef CORE_USAGE_H
#define CORE_USAGE_H

#include "core/tag.h"

/* Every tag is on one of the three lists. A new one follows its parent. */
struct usage {
	struct list changed;
	struct list due; /* in the pass that is under way */
	struct list reported;
	uint32_t edition;			 /* grows when the operator needs it all again */
	uint64_t evicted[PMUV_MAX_METER_EVENTS]; /* what was reported of tags that are gone */
};

void usage_init(struct usage *usage);

/* The tag's own counts, by the meter's columns. */
static inline uint64_t *usage_of(struct tag *tag)
{
	return tag->rows;
}

/* Note that there is something new to report about @tag. */
void usage_touch(struct domain *domain, struct tag *tag);

/* Take a tag off the books. Returns true if its parent inherits counts that were not reported. */
bool usage_bequeath(struct domain *domain, struct tag *tag);

/* Begin a pass over all that has changed until now, or over @everything. May return -EAGAIN. */
int usage_start_pass(struct domain *domain, bool everything);

/* The next tag of the pass, or NULL. It stays the next until usage_reported(). */
struct tag *usage_next(struct domain *domain);
bool usage_needs_name(const struct domain *domain, const struct tag *tag);

/* From now on the caller answers for getting these counts to the operator. */
void usage_reported(struct domain *domain, struct tag *tag);

#endif
