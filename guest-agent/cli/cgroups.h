/* SPDX-License-Identifier: MIT */
/* Finding cgroups. A path here starts with a slash. */
#ifndef CLI_CGROUPS_H
#define CLI_CGROUPS_H

#include "guest-agent/cli/cli.h"

#define CGROUPS_MAX_PATH 16384 /* those with a longer one are passed over */

struct cgroup {
	char *path;
	__u64 key;
	size_t parent; /* its index, or its own for the first */
};

/* A parent comes before its children. */
struct cgroups {
	struct cgroup *all;
	size_t count;
};

/* Told of each cgroup, and its open directory, before its children are looked for. */
typedef void cgroups_hook(const char *path, int directory);

/* The cgroup at @path and its descendants, or none if it has gone. @hook may be NULL. */
struct cgroups cgroups_scan(const char *path, cgroups_hook *hook);
void cgroups_free(struct cgroups *cgroups);

char *cgroups_join(const char *parent, const char *name);

/* By the meter's columns. */
struct metered {
	uint64_t counts[PMUV_MAX_METER_EVENTS];
};

/*
 * Read the own counts of each that has a tag into @own, and then @items, in one transaction.
 * Returns the readings of @items.
 */
const struct pmuv_reading *cgroups_read_meter(const struct cgroups *cgroups, struct metered *own,
					      const struct pmuv_item *items, size_t item_count);

#endif
