// SPDX-License-Identifier: MIT
#include "core/fold.h"

#include "core/domain.h"

static void fold_empty_tally(struct vcpu_account *account, struct tally *tally,
			     struct group_credit *credit)
{
	unsigned int counter;

	credit->events = tally->plan.events;
	bits_for_each(counter, tally->plan.counters) {
		uint64_t count = tally->hardware[counter];

		/* No counter gets that far: it has been set back, and the truth is lost. */
		if (__builtin_expect(count > INT64_MAX, 0)) {
			count = 0;
			account->domain->setbacks++;
		}
		credit->counts[tally->plan.event_on[counter]] = count;
		tally->hardware[counter] = 0;
	}
	for (unsigned int i = 0; i < PMUV_SOFTWARE_EVENTS; i++) {
		credit->counts[SOURCE_SOFTWARE + i] = tally->software[i];
		tally->software[i] = 0;
	}
	credit->rotating = tally->stamp == account->slice_stamp;
	credit->earlier_time = tally->slice_time;
	tally->slice_time =
		(uint32_t)min_u64(tally->slice_time + group_credit_time(credit), UINT32_MAX);
	tally->dirty = false;
}

static void fold_start_tag(struct vcpu_account *account, struct tag *tag)
{
	struct domain *domain = account->domain;
	struct tally *tally = account_tally(account, tag);
	const struct meter *meter = domain->meter;
	struct fold *fold = &account->fold;

	account->dirty = tally->next_dirty;
	fold_empty_tally(account, tally, &fold->credit);
	for (unsigned int column = meter->columns; column--;) {
		uint64_t count = fold->credit.counts[meter->sources[column]];

		usage_of(tag)[column] += count;
		account->usage[column] += count;
	}
	usage_touch(domain, tag);
	group_walk_start(&fold->walk, domain->groups.enabled ? tag : NULL);
}

bool fold_account(struct vcpu_account *account)
{
	struct domain *domain = account->domain;
	struct fold *fold = &account->fold;

	domain->folding |= BIT(account->vcpu);
	for (;;) {
		struct group *group;

		while ((group = group_walk_next(domain, &fold->walk, account->vcpu)))
			group_credit(domain, group, &fold->credit);
		if (!group_walk_is_done(&fold->walk))
			return false;
		if (!account->dirty)
			break;
		if (!domain_spend(domain, 2))
			return false;
		fold_start_tag(account, account->dirty);
	}
	domain->folding &= ~BIT(account->vcpu);
	return true;
}
