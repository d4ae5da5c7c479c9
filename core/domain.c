// SPDX-License-Identifier: MIT
#include "core/domain.h"

#include <errno.h>

#define DOMAIN_BUDGET 400

size_t domain_memory_needed(const struct meter *meter, const struct domain_limits *limits)
{
	return limits->vcpus * sizeof(struct vcpu_account) + tag_memory_needed(meter, limits) +
	       group_memory_needed(limits);
}

int domain_init(struct domain *domain, const struct meter *meter,
		const struct domain_limits *limits, uint64_t seed)
{
	int error;

	*domain = (struct domain){ .meter = meter, .limits = *limits, .catalog = meter->catalog };
	usage_init(&domain->usage);
	domain->accounts = pmu_alloc(domain, limits->vcpus * sizeof(struct vcpu_account));
	if (!domain->accounts)
		return -ENOMEM;
	error = tag_tree_init(domain, seed);
	if (error)
		return error;
	for (unsigned int vcpu = 0; vcpu < limits->vcpus; vcpu++)
		account_init(&domain->accounts[vcpu], domain, vcpu, seed + vcpu);
	return group_table_init(domain);
}

void domain_begin(struct domain *domain)
{
	lock_take(&domain->lock);
	domain->budget = DOMAIN_BUDGET;
}

long domain_end(struct domain *domain, long result)
{
	if (result != -EAGAIN)
		domain->held = 0;
	lock_release(&domain->lock);
	return result;
}

int domain_settle(struct domain *domain, uint64_t vcpus)
{
	uint64_t live = 0;
	unsigned int vcpu;

	/* Half a fold is no instant in any vCPU's life, so none may be left. */
	vcpus |= domain->folding;
	domain->held |= vcpus;
	bits_for_each(vcpu, vcpus) {
		if (account_is_live(&domain->accounts[vcpu])) {
			pmu_interrupt(&domain->accounts[vcpu]);
			live |= BIT(vcpu);
		}
	}
	bits_for_each(vcpu, live)
		while (account_is_live(&domain->accounts[vcpu]))
			pmu_relax();
	bits_for_each(vcpu, vcpus)
		if (!fold_account(&domain->accounts[vcpu]))
			return -EAGAIN;
	return 0;
}

int domain_restart(struct domain *domain)
{
	if (domain_settle(domain, domain_all_vcpus(domain)) || group_close_all(domain) ||
	    tag_remove_all(domain))
		return -EAGAIN;
	for (unsigned int vcpu = 0; vcpu < domain->limits.vcpus; vcpu++)
		account_set_tag(&domain->accounts[vcpu], domain->tags.untagged);
	domain->boot++;
	return 0;
}
