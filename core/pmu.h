/* SPDX-License-Identifier: MIT */
/* All that core/ needs from the machine. The hypervisor provides it, and so do the tests. */
#ifndef CORE_PMU_H
#define CORE_PMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/guest.h"

#define PMU_MAX_COUNTERS 16

struct domain;
struct vcpu_account;

struct pmu_shape {
	unsigned int counters;
	uint64_t wrap_mask[PMU_MAX_COUNTERS]; /* the bits that each counter has */
};

struct pmu_event {
	uint64_t config;   /* never 0; two events with one config share a counter */
	uint32_t counters; /* a bit for each that can count it; the lowest is preferred */
};

/* Returns false if the PMU lacks @event, which is not a software event. */
bool pmu_resolve(const struct pmuv_event *event, struct pmu_event *resolved);

/*
 * These two work on the calling CPU. A counter counts only while a guest runs, and @config 0 stops
 * it. It must not wrap twice between two reads.
 */
void pmu_program(unsigned int counter, uint64_t config);
uint64_t pmu_read(unsigned int counter);

/* Nanoseconds, the same on all CPUs. */
uint64_t pmu_clock(void);

/* Make the CPU on which @account is live call account_stop() soon. May take no lock. */
void pmu_interrupt(struct vcpu_account *account);

/* One turn of a loop that waits for another CPU. */
void pmu_relax(void);

/* Zeroed memory from the tenant's quota, or NULL. Called with the domain locked. */
void *pmu_alloc(struct domain *domain, size_t size);
void pmu_free(struct domain *domain, void *object, size_t size);

#endif
