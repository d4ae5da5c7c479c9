// SPDX-License-Identifier: MIT
#include "core/usage.h"

#include <errno.h>
#include <string.h>

#include "core/domain.h"

static uint64_t *usage_reported_of(const struct domain *domain, struct tag *tag)
{
	return tag->rows + domain->meter->columns;
}

void usage_init(struct usage *usage)
{
	list_init(&usage->changed);
	list_init(&usage->due);
	list_init(&usage->reported);
	usage->edition = 1;
}

void usage_touch(struct domain *domain, struct tag *tag)
{
	if (tag->changed)
		return;
	tag->changed = true;
	list_move(&domain->usage.changed, &tag->usage_link);
	tag_refile(domain, tag);
}

bool usage_bequeath(struct domain *domain, struct tag *tag)
{
	const uint64_t *reported = usage_reported_of(domain, tag);
	bool inherited = false;

	for (unsigned int column = 0; column < domain->meter->columns; column++) {
		uint64_t rest = usage_of(tag)[column] - reported[column];

		domain->usage.evicted[column] += reported[column];
		usage_of(tag->parent)[column] += rest;
		inherited |= rest != 0;
	}
	list_remove(&tag->usage_link);
	if (inherited) {
		tag->parent->absorbed = true;
		usage_touch(domain, tag->parent);
	}
	return inherited;
}

int usage_start_pass(struct domain *domain, bool everything)
{
	struct usage *usage = &domain->usage;

	if (domain_settle(domain, domain_all_vcpus(domain)))
		return -EAGAIN;
	if (everything) {
		usage->edition++;
		list_splice(&usage->due, &usage->reported);
	}
	list_splice(&usage->due, &usage->changed);
	return 0;
}

struct tag *usage_next(struct domain *domain)
{
	return list_first(&domain->usage.due, struct tag, usage_link);
}

bool usage_needs_name(const struct domain *domain, const struct tag *tag)
{
	return tag->named_in != domain->usage.edition;
}

void usage_reported(struct domain *domain, struct tag *tag)
{
	memcpy(usage_reported_of(domain, tag), usage_of(tag),
	       domain->meter->columns * sizeof(uint64_t));
	tag->named_in = domain->usage.edition;
	tag->changed = false;
	list_move(&domain->usage.reported, &tag->usage_link);
	tag_refile(domain, tag);
}
