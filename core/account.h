/* SPDX-License-Identifier: MIT */
/* An account follows one vCPU: which tag it is in, and what the counters see there. */
#ifndef CORE_ACCOUNT_H
#define CORE_ACCOUNT_H

#include "core/fold.h"
#include "core/tag.h"

#define ACCOUNT_NO_DEADLINE UINT64_MAX

/* What one pCPU's counters are set to. Zero it whenever the PMU is reset. */
struct counters {
	uint32_t used;
	uint64_t config[PMU_MAX_COUNTERS];
};

/* Where a vCPU's time goes while it does not run its guest. */
enum account_phase {
	ACCOUNT_IDLE, /* or offline */
	ACCOUNT_STOLEN,
	ACCOUNT_HYPERVISOR,
	ACCOUNT_PHASES
};

/* An unfinished walk that finds out what the groups over the current tag want. */
struct survey {
	struct tag *tag;
	uint64_t revision;
	struct group_walk walk;
	struct demand demand;
};

struct counter_reading {
	uint64_t last, wrap_mask;
};

struct vcpu_account {
	struct domain *domain;
	unsigned int vcpu;
	size_t tally_offset;

	/* These belong to whoever schedules the vCPU. */
	uint64_t since;
	enum account_phase phase;
	uint64_t unbilled[ACCOUNT_PHASES];
	_Atomic uint64_t tag_calls;

	/* The rest belongs to the vCPU's pCPU while this is set, and else to the domain's lock. */
	atomic_bool live;
	struct tag *tag;
	struct tag *dirty; /* tags whose tallies await a fold */
	struct counters *counters;
	struct counter_reading readings[PMU_MAX_COUNTERS];
	uint64_t epoch;	       /* see struct tally */
	uint64_t steady_stamp; /* of plans that hold until the groups change */
	uint64_t slice_stamp;  /* of plans that hold for this slice */
	uint64_t slice_end;
	uint64_t random;
	uint64_t usage[PMUV_MAX_METER_EVENTS]; /* the meter's totals, as of the last fold */
	struct fold fold;
	struct survey survey;
};

void account_init(struct vcpu_account *account, struct domain *domain, unsigned int vcpu,
		  uint64_t seed);

/*
 * Start counting on this CPU, as the last thing before it enters the guest, which it must leave
 * again by account->slice_end. Fails with -EAGAIN if it has more folding or planning to do, or
 * -EBUSY while another vCPU's operation holds it. Take no lock until account_stop().
 */
int account_start(struct vcpu_account *account, struct counters *counters);
void account_stop(struct vcpu_account *account);

/*
 * Charge what the counters saw to the current tag, then make @next current; @switches is 1 for a
 * task switch and 0 for a move. The account is live. Never locks, allocates, folds or fails, but
 * returns false if @next has no plan yet: then the account has stopped, and needs a new start.
 */
bool account_switch_tag(struct vcpu_account *account, struct tag *next, unsigned int switches);

/* Say where the time of a stopped account goes from @now on. Its next start charges it. */
void account_set_phase(struct vcpu_account *account, enum account_phase phase, uint64_t now);

/* These two need the domain's lock and a stopped account; the second, a settled one. */
void account_set_tag(struct vcpu_account *account, struct tag *tag);
void account_forget_plans(struct vcpu_account *account);

static inline bool account_is_live(struct vcpu_account *account)
{
	return atomic_load_explicit(&account->live, memory_order_acquire);
}

static inline struct tally *account_tally(const struct vcpu_account *account, struct tag *tag)
{
	return (void *)((char *)tag + account->tally_offset);
}

#endif
