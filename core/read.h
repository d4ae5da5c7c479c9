/* SPDX-License-Identifier: MIT */
/* Reading many groups and tags in one transaction. */
#ifndef CORE_READ_H
#define CORE_READ_H

#include "core/pmu.h"

/*
 * Write a struct pmuv_reading for each of @items to @readings, as @request asks. Returns the bytes
 * written, or an error (docs/hypercalls.md), with nothing written. Never reads @readings,
 * which is aligned to 8 bytes. There are at most PMUV_MAX_BATCH items.
 */
long read_batch(struct domain *domain, const struct pmuv_read *request,
		const struct pmuv_item *items, void *readings);

#endif
