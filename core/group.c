// SPDX-License-Identifier: MIT
#include "core/group.h"

#include <errno.h>
#include <string.h>

#include "core/domain.h"

#define GROUP_TYPICAL_EVENTS 6

static size_t group_size(unsigned int events)
{
	return sizeof(struct group) + events * sizeof(uint64_t);
}

static uint32_t group_slot(uint64_t handle)
{
	return (uint32_t)(handle & bits_below(GROUP_SLOT_BITS));
}

size_t group_memory_needed(const struct domain_limits *limits)
{
	return limits->max_groups *
	       (sizeof(struct group *) + sizeof(uint32_t) + group_size(GROUP_TYPICAL_EVENTS) +
		estimate_size(GROUP_TYPICAL_EVENTS));
}

int group_table_init(struct domain *domain)
{
	struct group_table *table = &domain->groups;
	uint32_t capacity = domain->limits.max_groups;

	table->slots = pmu_alloc(domain, capacity * sizeof(struct group *));
	table->free_slots = pmu_alloc(domain, capacity * sizeof(uint32_t));
	if (!table->slots || !table->free_slots)
		return -ENOMEM;
	for (uint32_t slot = 0; slot < capacity; slot++)
		table->free_slots[slot] = slot;
	return 0;
}

struct group *group_find(const struct domain *domain, uint64_t handle)
{
	struct group *group;

	if (group_slot(handle) >= domain->limits.max_groups)
		return NULL;
	group = domain->groups.slots[group_slot(handle)];
	return group && group->handle == handle ? group : NULL;
}

static bool group_is_enabled(const struct group *group)
{
	return !list_is_empty(&group->link);
}

/* The group's vCPUs are settled. */
static void group_set_enabled(struct domain *domain, struct group *group, bool enabled)
{
	unsigned int vcpu;

	if (group_is_enabled(group) == enabled)
		return;
	if (enabled) {
		list_move(&group->tag->groups, &group->link);
		domain->groups.enabled++;
	} else {
		list_remove(&group->link);
		domain->groups.enabled--;
	}
	domain->revision++;
	if (group->estimate)
		bits_for_each(vcpu, group->vcpus)
			account_forget_plans(&domain->accounts[vcpu]);
}

static void group_reset(struct group *group)
{
	group->time_enabled = 0;
	group->time_running = 0;
	memset(group->counts, 0, group->event_count * sizeof(uint64_t));
	if (group->estimate)
		memset(group->estimate, 0, estimate_size(group->event_count));
}

static void group_free(struct domain *domain, struct group *group)
{
	if (group->estimate) {
		catalog_put_kind(&domain->catalog, group->kind);
		pmu_free(domain, group->estimate, estimate_size(group->event_count));
	}
	catalog_put_events(&domain->catalog, group->events);
	pmu_free(domain, group, group_size(group->event_count));
}

static void group_close(struct domain *domain, struct group *group)
{
	struct group_table *table = &domain->groups;

	group_set_enabled(domain, group, false);
	table->slots[group_slot(group->handle)] = NULL;
	table->free_slots[--table->count] = group_slot(group->handle);
	tag_release(domain, group->tag);
	group_free(domain, group);
}

/* Whatever this takes before it fails, group_free() gives back. */
static int group_take_events(struct domain *domain, struct group *group, struct pmuv_open *request)
{
	struct plan plan = domain->meter->plan;
	uint64_t events, extra;
	int kind, error;

	error = catalog_get_events(&domain->catalog, request->events, group->event_count,
				   group->sources, &events);
	if (error)
		return error;
	group->events = events;
	extra = events & ~plan.events;
	request->unsupported = catalog_unsupported(group->sources, group->event_count);
	group->unsupported = (uint16_t)request->unsupported;
	request->counters_needed = (uint16_t)bits_count(extra);
	request->counters_free =
		(uint16_t)(domain->meter->shape.counters - bits_count(plan.counters));
	if (!extra)
		return 0;
	if (!plan_add(&plan, &domain->catalog, extra))
		return -E2BIG;

	kind = catalog_get_kind(&domain->catalog, extra);
	if (kind < 0)
		return kind;
	group->kind = (uint8_t)kind;
	group->estimate = pmu_alloc(domain, estimate_size(group->event_count));
	if (!group->estimate) {
		catalog_put_kind(&domain->catalog, group->kind);
		return -ENOMEM;
	}
	return 0;
}

int group_open(struct domain *domain, struct pmuv_open *request)
{
	uint64_t vcpus = domain_vcpus(domain, request->vcpus);
	struct tag *tag = tag_find(&domain->tags, request->tag);
	bool enabled = !(request->flags & PMUV_OPEN_DISABLED);
	struct group_table *table = &domain->groups;
	struct group *group;
	uint32_t slot;
	int error;

	if (request->flags & ~(PMUV_OPEN_PINNED | PMUV_OPEN_DISABLED | PMUV_OPEN_OWN) ||
	    request->reserved || !request->event_count ||
	    request->event_count > PMUV_MAX_GROUP_EVENTS)
		return -EINVAL;
	if (vcpus & ~domain_all_vcpus(domain))
		return -ENODEV;
	if (!tag)
		return -ENOENT;
	if (table->count == domain->limits.max_groups)
		return -ENOSPC;
	if (enabled && domain_settle(domain, vcpus))
		return -EAGAIN;

	group = pmu_alloc(domain, group_size(request->event_count));
	if (!group)
		return -ENOMEM;
	group->event_count = (uint8_t)request->event_count;
	error = group_take_events(domain, group, request);
	if (error) {
		group_free(domain, group);
		return error;
	}
	list_init(&group->link);
	group->tag = tag;
	group->vcpus = vcpus;
	group->pinned = request->flags & PMUV_OPEN_PINNED;
	group->own = request->flags & PMUV_OPEN_OWN;
	tag->holds++;
	tag_refile(domain, tag);

	slot = table->free_slots[table->count++];
	table->slots[slot] = group;
	group->handle = ++table->serial << GROUP_SLOT_BITS | slot;
	request->handle = group->handle;
	group_set_enabled(domain, group, enabled);
	return 0;
}

int group_control(struct domain *domain, uint64_t control, const uint64_t *handles,
		  unsigned int count)
{
	uint64_t vcpus = 0;

	if (control > PMUV_CLOSE)
		return -EINVAL;
	for (unsigned int i = 0; i < count; i++) {
		const struct group *group = group_find(domain, handles[i]);

		if (!group)
			return -EBADF;
		if (control == PMUV_ENABLE || group_is_enabled(group))
			vcpus |= group->vcpus;
	}
	if (domain_settle(domain, vcpus))
		return -EAGAIN;
	for (unsigned int i = 0; i < count; i++) {
		struct group *group = group_find(domain, handles[i]);

		if (!group) /* it was listed twice, and is closed */
			continue;
		if (control == PMUV_RESET)
			group_reset(group);
		else if (control == PMUV_CLOSE)
			group_close(domain, group);
		else
			group_set_enabled(domain, group, control == PMUV_ENABLE);
	}
	return 0;
}

int group_close_all(struct domain *domain)
{
	struct group_table *table = &domain->groups;

	for (; table->count; table->closing++) {
		if (!domain_spend(domain, 2))
			return -EAGAIN;
		if (table->slots[table->closing])
			group_close(domain, table->slots[table->closing]);
	}
	table->closing = 0;
	return 0;
}

struct group *group_walk_next(struct domain *domain, struct group_walk *walk, unsigned int vcpu)
{
	while (!group_walk_is_done(walk) && domain_spend(domain, 1)) {
		struct group *group;

		if (walk->link == &walk->tag->groups) {
			group_walk_start(walk, walk->tag->parent);
			walk->in_ancestor = true;
			continue;
		}
		group = container_of(walk->link, struct group, link);
		walk->link = walk->link->next;
		if (group->vcpus & BIT(vcpu) && !(group->own && walk->in_ancestor))
			return group;
	}
	return NULL;
}

void group_add_demand(const struct group *group, struct demand *demand)
{
	uint64_t kind = BIT(group->kind);

	if (!group->estimate)
		return;
	if (!group->pinned) {
		demand->flexible |= kind;
	} else if (!(demand->pinned & kind) || group->handle < demand->pinned_since[group->kind]) {
		demand->pinned |= kind;
		demand->pinned_since[group->kind] = group->handle;
	}
}

void group_credit(struct domain *domain, struct group *group, const struct group_credit *credit)
{
	uint64_t time = group_credit_time(credit), counts[PMUV_MAX_GROUP_EVENTS];

	group->time_enabled += time;
	if (group->events & ~credit->events) {
		group->estimate->shut_out |= time && (group->pinned || !credit->rotating);
		return;
	}
	group->time_running += time;
	for (unsigned int i = 0; i < group->event_count; i++) {
		counts[i] = credit->counts[group->sources[i]];
		group->counts[i] += counts[i];
	}
	if (group->estimate && credit->rotating && !group->pinned) {
		estimate_sample(group->estimate, counts, group->event_count, time,
				credit->earlier_time);
		domain_spend(domain, group->event_count);
	}
}
