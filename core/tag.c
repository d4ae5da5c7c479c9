// SPDX-License-Identifier: MIT
#include "core/tag.h"

#include <errno.h>
#include <string.h>

#include "core/domain.h"

#define TAG_TYPICAL_NAME   128 /* a Kubernetes container's is 85 bytes */
#define TAG_MAX_CHAIN	   32  /* keys are the guest's, and a switch must stay short */
#define TAG_EVICT_BATCH	   32  /* evicting stops every vCPU, so do several at once */
#define TAG_BUCKETS_A_UNIT 16

size_t tag_tally_offset(const struct meter *meter, unsigned int vcpu)
{
	return sizeof(struct tag) + 2 * sizeof(uint64_t) * meter->columns +
	       vcpu * (sizeof(struct tally) + meter->shape.counters * sizeof(uint64_t));
}

static size_t tag_size(const struct domain *domain)
{
	return tag_tally_offset(domain->meter, domain->limits.vcpus);
}

static size_t tag_bucket_count(const struct domain_limits *limits)
{
	size_t count = TAG_BUCKETS_A_UNIT;

	while (count < limits->max_tags)
		count *= 2;
	return count;
}

size_t tag_memory_needed(const struct meter *meter, const struct domain_limits *limits)
{
	return tag_bucket_count(limits) * sizeof(struct tag *) +
	       (limits->max_tags + 1UL) *
		       (tag_tally_offset(meter, limits->vcpus) + TAG_TYPICAL_NAME);
}

static void tag_free(struct domain *domain, struct tag *tag)
{
	if (tag->name)
		pmu_free(domain, tag->name, tag->name_length);
	pmu_free(domain, tag, tag_size(domain));
}

static struct tag *tag_alloc(struct domain *domain, const char *name, size_t name_length)
{
	struct tag *tag = pmu_alloc(domain, tag_size(domain));

	if (!tag)
		return NULL;
	if (name_length) {
		tag->name = pmu_alloc(domain, name_length);
		if (!tag->name) {
			tag_free(domain, tag);
			return NULL;
		}
		memcpy(tag->name, name, name_length);
		tag->name_length = (uint16_t)name_length;
	}
	list_init(&tag->groups);
	list_init(&tag->age_link);
	list_init(&tag->usage_link);
	tag->instance = domain->tags.instances++;
	tag->boot = domain->boot;
	usage_touch(domain, tag);
	return tag;
}

static void tag_hash(struct tag_tree *tree, struct tag *tag)
{
	struct tag *_Atomic *bucket = tag_bucket(tree, tag->key);

	tag->next_in_bucket = *bucket;
	*bucket = tag;
}

/* The tag keeps its own link, on which a lookup on another CPU may be standing. */
static void tag_unhash(struct tag_tree *tree, struct tag *tag)
{
	for (struct tag *_Atomic *link = tag_bucket(tree, tag->key); *link;
	     link = &(*link)->next_in_bucket) {
		if (*link == tag) {
			*link = tag->next_in_bucket;
			return;
		}
	}
}

int tag_tree_init(struct domain *domain, uint64_t seed)
{
	struct tag_tree *tree = &domain->tags;
	size_t buckets = tag_bucket_count(&domain->limits);

	list_init(&tree->live);
	list_init(&tree->marked);
	list_init(&tree->removed);
	list_init(&tree->spent);
	/* Near 2^64 over the golden ratio, which spreads evenly spaced keys best. */
	tree->hash_multiplier = (0x9e3779b97f4a7c15ULL ^ (seed & UINT32_MAX)) | 1;
	tree->hash_shift = 64 - bits_first(buckets);
	tree->buckets = pmu_alloc(domain, buckets * sizeof(struct tag *));
	tree->untagged = tag_alloc(domain, NULL, 0);
	if (!tree->buckets || !tree->untagged)
		return -ENOMEM;
	tree->root = tree->untagged;
	tag_hash(tree, tree->untagged);
	return 0;
}

void tag_refile(struct domain *domain, struct tag *tag)
{
	if (!tag->removed)
		return;
	if (tag->holds)
		list_remove(&tag->age_link);
	else
		list_move(tag->changed ? &domain->tags.removed : &domain->tags.spent,
			  &tag->age_link);
}

void tag_release(struct domain *domain, struct tag *tag)
{
	tag->holds--;
	tag_refile(domain, tag);
}

static void tag_retire(struct domain *domain, struct tag *tag)
{
	if (tag->removed)
		return;
	tag->removed = true;
	if (domain->tags.root == tag)
		domain->tags.root = domain->tags.untagged;
	usage_touch(domain, tag);
	tag_refile(domain, tag);
}

/* All accounts are settled, so none has the tag on its dirty list. */
static void tag_evict(struct domain *domain, struct tag *tag)
{
	for (unsigned int vcpu = 0; vcpu < domain->limits.vcpus; vcpu++)
		if (domain->accounts[vcpu].tag == tag)
			account_set_tag(&domain->accounts[vcpu], tag->parent);
	if (usage_bequeath(domain, tag))
		domain->tags.folded++;
	tag_unhash(&domain->tags, tag);
	list_remove(&tag->age_link);
	tag_release(domain, tag->parent);
	tag_free(domain, tag);
	domain->tags.count--;
	domain->revision++;
}

static int tag_make_room(struct domain *domain)
{
	struct tag_tree *tree = &domain->tags;
	struct tag *victim;

	if (list_is_empty(&tree->spent) && list_is_empty(&tree->removed))
		return -ENOSPC;
	if (domain_settle(domain, domain_all_vcpus(domain)))
		return -EAGAIN;
	if (list_is_empty(&tree->spent)) {
		tag_evict(domain, container_of(tree->removed.next, struct tag, age_link));
		return 0;
	}
	for (unsigned int left = TAG_EVICT_BATCH;
	     left && (victim = list_first(&tree->spent, struct tag, age_link)); left--)
		tag_evict(domain, victim);
	return 0;
}

static bool tag_bucket_is_full(const struct tag_tree *tree, uint64_t key)
{
	unsigned int length = 0;

	for (struct tag *tag = *tag_bucket(tree, key); tag; tag = tag->next_in_bucket)
		length++;
	return length >= TAG_MAX_CHAIN;
}

static int tag_create(struct domain *domain, const char *name, size_t name_length, struct tag **tag)
{
	struct tag_tree *tree = &domain->tags;
	int error;

	if (tree->count < domain->limits.max_tags) {
		*tag = tag_alloc(domain, name, name_length);
		if (*tag)
			return 0;
		/* Uncollected tags may not even free the right size, so they are not given up. */
		if (list_is_empty(&tree->spent))
			return -ENOMEM;
	}
	error = tag_make_room(domain);
	if (error)
		return error;
	*tag = tag_alloc(domain, name, name_length);
	return *tag ? 0 : -ENOMEM;
}

static bool tag_name_is_valid(uint64_t parent_key, const char *name, size_t length)
{
	if (parent_key == PMUV_UNTAGGED)
		return !length;
	return length && length <= PMUV_MAX_TAG_NAME && !memchr(name, '/', length) &&
	       !memchr(name, '\0', length);
}

int tag_announce(struct domain *domain, uint64_t key, uint64_t parent_key, const char *name,
		 size_t name_length)
{
	struct tag_tree *tree = &domain->tags;
	struct tag *parent = tag_find(tree, parent_key), *tag = tag_find(tree, key);
	int error;

	if (key == PMUV_UNTAGGED || key == parent_key ||
	    !tag_name_is_valid(parent_key, name, name_length))
		return -EINVAL;
	if (!parent || parent->removed)
		return -ENOENT;
	if (tag && !tag->removed && tag->parent == parent && tag->name_length == name_length &&
	    (!name_length || !memcmp(tag->name, name, name_length))) {
		list_move(&tree->live, &tag->age_link);
		return 0;
	}
	if (tag) {
		/* The guest has given the key to another cgroup. */
		tag_retire(domain, tag);
		tag_unhash(tree, tag);
	}

	error = tag_bucket_is_full(tree, key) ? -ENOSPC :
						tag_create(domain, name, name_length, &tag);
	if (error && error != -EAGAIN) {
		tree->refused++;
		parent->absorbed = true;
		usage_touch(domain, parent);
	}
	if (error)
		return error;
	tag->key = key;
	tag->parent = parent;
	parent->holds++;
	tree->count++;
	if (parent == tree->untagged)
		tree->root = tag;
	list_move(&tree->live, &tag->age_link);
	tag_hash(tree, tag);
	return 0;
}

int tag_remove(struct domain *domain, uint64_t key)
{
	struct tag *tag = tag_find(&domain->tags, key);

	if (key == PMUV_UNTAGGED)
		return -EINVAL;
	if (!tag)
		return -ENOENT;
	tag_retire(domain, tag);
	return 0;
}

void tag_mark(struct domain *domain)
{
	list_splice(&domain->tags.marked, &domain->tags.live);
}

int tag_sweep(struct domain *domain)
{
	struct tag *tag;

	while ((tag = list_first(&domain->tags.marked, struct tag, age_link))) {
		if (!domain_spend(domain, 1))
			return -EAGAIN;
		tag_retire(domain, tag);
	}
	return 0;
}

int tag_remove_all(struct domain *domain)
{
	struct tag_tree *tree = &domain->tags;

	tag_mark(domain);
	if (tag_sweep(domain))
		return -EAGAIN;
	while (tree->buckets_cleared < tag_bucket_count(&domain->limits)) {
		if (!domain_spend(domain, 1))
			return -EAGAIN;
		for (unsigned int i = 0; i < TAG_BUCKETS_A_UNIT; i++)
			tree->buckets[tree->buckets_cleared++] = NULL;
	}
	tree->buckets_cleared = 0;
	tag_hash(tree, tree->untagged);
	return 0;
}
