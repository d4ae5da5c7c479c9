/* SPDX-License-Identifier: MIT */
/*
 * A domain is one tenant's counting state.
 *
 * Its lock covers all of it, except a live account and that vCPU's tallies: those belong to the
 * CPU that runs the vCPU, so that a tag switch takes no lock. Whoever needs them stops the account
 * first, by domain_settle().
 *
 * Work under the lock has a budget. A function that runs out of it returns -EAGAIN, having made
 * progress but changed nothing that can be seen. Call domain_end(), and try again.
 */
#ifndef CORE_DOMAIN_H
#define CORE_DOMAIN_H

#include "core/account.h"
#include "core/group.h"
#include "core/lock.h"
#include "core/meter.h"
#include "core/tag.h"
#include "core/usage.h"

struct domain_limits {
	unsigned int vcpus;
	uint32_t max_tags;
	uint32_t max_groups;
	uint32_t slice_ns;
};

struct domain {
	struct lock lock;
	int budget;
	uint64_t held;	   /* vCPUs that may not start until an unfinished operation ends */
	uint64_t folding;  /* vCPUs whose fold has begun, and must end before they start */
	uint64_t revision; /* grows when a walk over tags and groups may no longer be valid */
	uint32_t boot;
	_Atomic uint32_t setbacks; /* tallies dropped because a counter had run backwards */
	const struct meter *meter;
	struct domain_limits limits;
	struct vcpu_account *accounts;
	struct tag_tree tags;
	struct group_table groups;
	struct usage usage;
	struct catalog catalog;
};

/* The memory that a domain of ordinary tags and groups needs to reach its limits. */
size_t domain_memory_needed(const struct meter *meter, const struct domain_limits *limits);

int domain_init(struct domain *domain, const struct meter *meter,
		const struct domain_limits *limits, uint64_t seed);

/* These bracket every other call on a domain, except account_ ones. Returns @result. */
void domain_begin(struct domain *domain);
long domain_end(struct domain *domain, long result);

/* Stop @vcpus, with one interrupt each at most, and bring all totals up to date with them. */
int domain_settle(struct domain *domain, uint64_t vcpus);

/* Prepare for a boot of the tenant: close its groups and remove its tags. The meter goes on. */
int domain_restart(struct domain *domain);

static inline uint64_t domain_all_vcpus(const struct domain *domain)
{
	return bits_below(domain->limits.vcpus);
}

/* A set of vCPUs as a guest gives it. */
static inline uint64_t domain_vcpus(const struct domain *domain, uint64_t vcpus)
{
	return vcpus == PMUV_ALL_VCPUS ? domain_all_vcpus(domain) : vcpus;
}

/* A unit is about a hundred instructions. Returns false, and takes none, once all are spent. */
static inline bool domain_spend(struct domain *domain, int units)
{
	if (domain->budget <= 0)
		return false;
	domain->budget -= units;
	return true;
}

#endif
