// SPDX-License-Identifier: MIT
#include "core/account.h"

#include <errno.h>
#include <string.h>

#include "core/domain.h"

void account_init(struct vcpu_account *account, struct domain *domain, unsigned int vcpu,
		  uint64_t seed)
{
	account->domain = domain;
	account->vcpu = vcpu;
	account->tally_offset = tag_tally_offset(domain->meter, vcpu);
	account->tag = domain->tags.untagged;
	account->slice_end = ACCOUNT_NO_DEADLINE;
	account->random = seed;
	for (unsigned int counter = 0; counter < domain->meter->shape.counters; counter++)
		account->readings[counter].wrap_mask = domain->meter->shape.wrap_mask[counter];
	account_forget_plans(account);
}

void account_set_tag(struct vcpu_account *account, struct tag *tag)
{
	account->tag = tag;
}

void account_forget_plans(struct vcpu_account *account)
{
	account->steady_stamp = account->slice_stamp + 1;
	account->slice_stamp += 2;
}

void account_set_phase(struct vcpu_account *account, enum account_phase phase, uint64_t now)
{
	/* The caller may have read the clock before another CPU set the last phase. */
	now = max_u64(now, account->since);
	account->unbilled[account->phase] += now - account->since;
	account->phase = phase;
	account->since = now;
}

static bool account_has_plan(const struct vcpu_account *account, const struct tally *tally)
{
	return tally->stamp == account->steady_stamp || tally->stamp == account->slice_stamp;
}

/* Of the current tag, whose plan is on the hardware. */
static void account_use_tally(struct vcpu_account *account, struct tally *tally)
{
	tally->epoch = account->epoch;
	if (tally->dirty)
		return;
	tally->dirty = true;
	tally->next_dirty = account->dirty;
	account->dirty = account->tag;
}

/* Counters that keep their event are left alone. */
static inline __attribute__((always_inline)) void account_load_plan(struct vcpu_account *account,
								    const struct plan *plan)
{
	const struct pmu_event *events = account->domain->catalog.events;
	struct counters *counters = account->counters;
	unsigned int counter;

	bits_for_each(counter, counters->used & ~plan->counters) {
		counters->config[counter] = 0;
		pmu_program(counter, 0);
	}
	bits_for_each(counter, plan->counters) {
		uint64_t config = events[plan->event_on[counter]].config;

		if (counters->config[counter] != config) {
			counters->config[counter] = config;
			pmu_program(counter, config);
		}
		account->readings[counter].last = pmu_read(counter);
	}
	counters->used = plan->counters;
	account->epoch++;
}

/* Unrolled, so that each read is of a counter whose number is known, which is one instruction. */
static inline __attribute__((always_inline)) void account_charge(struct vcpu_account *account,
								 struct tally *tally)
{
	uint32_t counters = tally->plan.counters;
	uint64_t now = pmu_clock();

	tally->software[PMUV_CPU_CLOCK] += now - account->since;
	account->since = now;
#pragma GCC unroll 16
	for (unsigned int counter = 0; counter < PMU_MAX_COUNTERS; counter++) {
		struct counter_reading *reading = &account->readings[counter];
		uint64_t value;

		if (!(counters & BIT(counter))) {
			if (counters >> counter)
				continue;
			break;
		}
		value = pmu_read(counter);
		tally->hardware[counter] += (value - reading->last) & reading->wrap_mask;
		reading->last = value;
	}
}

static bool account_survey(struct vcpu_account *account)
{
	struct domain *domain = account->domain;
	struct survey *survey = &account->survey;
	struct group *group;

	if (survey->tag != account->tag || survey->revision != domain->revision) {
		survey->tag = account->tag;
		survey->revision = domain->revision;
		survey->demand.flexible = 0;
		survey->demand.pinned = 0;
		group_walk_start(&survey->walk, domain->catalog.kinds_used ? account->tag : NULL);
	}
	while ((group = group_walk_next(domain, &survey->walk, account->vcpu)))
		group_add_demand(group, &survey->demand);
	return group_walk_is_done(&survey->walk);
}

static void account_make_plan(struct vcpu_account *account, struct tally *tally, uint64_t now)
{
	struct domain *domain = account->domain;
	uint32_t slice = domain->limits.slice_ns;

	tally->plan = domain->meter->plan;
	tally->slice_time = 0;
	tally->stamp = account->steady_stamp;
	if (!plan_fill(&tally->plan, &domain->catalog, &account->survey.demand, &tally->served,
		       &account->random))
		return;
	tally->stamp = account->slice_stamp;
	if (account->slice_end == ACCOUNT_NO_DEADLINE)
		account->slice_end = now + slice / 2 + plan_random(&account->random, slice);
}

static int account_prepare(struct vcpu_account *account, struct tally *tally)
{
	struct domain *domain = account->domain;
	uint64_t now = pmu_clock();
	bool slice_over = now >= account->slice_end;

	/* A tally is in its plan's terms, so it is folded before that plan may change. */
	if ((slice_over || domain->folding & BIT(account->vcpu)) && !fold_account(account))
		return -EAGAIN;
	if (domain->held & BIT(account->vcpu))
		return -EBUSY;
	if (slice_over) {
		account->slice_stamp++;
		account->slice_end = ACCOUNT_NO_DEADLINE;
	}
	if (account_has_plan(account, tally))
		return 0;
	if (!account_survey(account))
		return -EAGAIN;
	account_make_plan(account, tally, pmu_clock());
	return 0;
}

int account_start(struct vcpu_account *account, struct counters *counters)
{
	struct domain *domain = account->domain;
	struct tally *tally;
	int error;

	domain_begin(domain);
	tally = account_tally(account, account->tag);
	error = account_prepare(account, tally);
	if (!error) {
		account->counters = counters;
		account_load_plan(account, &tally->plan);
		account_use_tally(account, tally);
		account_set_phase(account, ACCOUNT_HYPERVISOR, pmu_clock());
		tally->software[PMUV_STEAL_CLOCK] += account->unbilled[ACCOUNT_STOLEN];
		tally->software[PMUV_HYPERVISOR_CLOCK] += account->unbilled[ACCOUNT_HYPERVISOR];
		account->unbilled[ACCOUNT_STOLEN] = 0;
		account->unbilled[ACCOUNT_HYPERVISOR] = 0;
		atomic_store_explicit(&account->live, true, memory_order_relaxed);
	}
	/* Not domain_end(): a start ends nobody's operation, and so releases no vCPU. */
	lock_release(&domain->lock);
	return error;
}

void account_stop(struct vcpu_account *account)
{
	account_charge(account, account_tally(account, account->tag));
	atomic_store_explicit(&account->live, false, memory_order_release);
}

static bool account_same_plan(const struct plan *a, const struct plan *b)
{
	return a->counters == b->counters &&
	       !__builtin_memcmp(a->event_on, b->event_on, sizeof(a->event_on));
}

/* The rest of a switch, to a tag that has not run since the last start or change of plan. */
static __attribute__((noinline)) bool account_enter_tag(struct vcpu_account *account,
							const struct tally *from, struct tally *to)
{
	if (!account_has_plan(account, to)) {
		atomic_store_explicit(&account->live, false, memory_order_release);
		return false;
	}
	if (!account_same_plan(&from->plan, &to->plan))
		account_load_plan(account, &to->plan);
	account_use_tally(account, to);
	return true;
}

bool account_switch_tag(struct vcpu_account *account, struct tag *next, unsigned int switches)
{
	struct tally *from = account_tally(account, account->tag),
		     *to = account_tally(account, next);
	uint64_t calls = atomic_load_explicit(&account->tag_calls, memory_order_relaxed);

	atomic_store_explicit(&account->tag_calls, calls + 1, memory_order_relaxed);
	account->tag = next;
	from->software[PMUV_CGROUP_SWITCHES] += switches;
	account_charge(account, from);
	return to->epoch == account->epoch || account_enter_tag(account, from, to);
}
