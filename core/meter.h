/* SPDX-License-Identifier: MIT */
/* The meter: the operator's events, which every plan starts from. One serves all tenants. */
#ifndef CORE_METER_H
#define CORE_METER_H

#include "core/plan.h"

#define METER_MAX_HARDWARE_EVENTS (PMUV_MAX_METER_EVENTS - PMUV_SOFTWARE_EVENTS)

/* Its columns are the events that the operator chose, then the software events. */
struct meter {
	struct pmu_shape shape;
	unsigned int columns;
	uint8_t sources[PMUV_MAX_METER_EVENTS];
	struct catalog catalog; /* each tenant's starts as a copy */
	struct plan plan;
};

/* Fails with -E2BIG if the events do not fit; meter_counters_needed() still works then. */
int meter_init(struct meter *meter, const struct pmu_shape *shape, const struct pmuv_event *events,
	       unsigned int count);

unsigned int meter_counters_needed(const struct meter *meter);

/* A bit for each column whose event the PMU lacks. */
uint32_t meter_unsupported(const struct meter *meter);

#endif
