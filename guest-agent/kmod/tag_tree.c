// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Keeps the host's tags equal to the cgroup2 tree. Past the tenant's quota the host refuses a tag,
 * and the cgroup is remembered, to be announced again when there is room.
 *
 * Tracepoints announce and remove tags at once, so that a cgroup's first instruction is counted.
 * They cannot allocate memory, so they queue the rest as changes for a worker.
 */
#include "hypercall.h"
#include "tags.h"

#include <linux/cgroup.h>
#include <linux/kfifo.h>
#include <linux/slab.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <trace/events/cgroup.h>

#define TREE_MAX_CHANGES 1024

struct tree_change {
	/* The change holds a reference to this cgroup. */
	struct cgroup *cgroup;
	enum tree_change_kind {
		TREE_REFUSED,
		TREE_TAGGED,
		TREE_REMOVED
	} kind;
};

DEFINE_STATIC_KEY_FALSE(pmuv_some_tags_refused);

/* The refused cgroups by id, each with a reference. A change needs the mutex. */
static DEFINE_XARRAY(tree_refused);
static DEFINE_MUTEX(tree_refused_lock);

/* This lock guards the request, the queue of changes, and whether work may be queued. */
static DEFINE_RAW_SPINLOCK(tree_lock);
static struct pmuv_announce *tree_request;
static DEFINE_KFIFO(tree_changes, struct tree_change, TREE_MAX_CHANGES);
static bool tree_running, tree_retry_wanted;

/* This is set when a refusal could not be remembered, so the worker must look at every cgroup. */
static bool tree_refusal_lost;

/* The quota, less the tags of live cgroups. With none left, a retry would only be refused. */
static atomic_t tree_room;
static u32 tree_max_tags;

static void tree_catch_up(struct work_struct *work);
static DECLARE_WORK(tree_work, tree_catch_up);

/*
 * All descendants of a refused cgroup are refused too. An exponential search from the root finds
 * the last tagged level, at a cost that does not grow with the number of refused levels.
 */
int pmuv_tag_tree_nearest(struct cgroup *cgroup)
{
	int tagged = 0, refused = cgroup->level;

	if (!xa_load(&tree_refused, cgroup_id(cgroup)))
		return cgroup->level;
	while (refused - tagged > 1) {
		int level = min(2 * tagged + 1, (tagged + refused) / 2);

		if (xa_load(&tree_refused, pmuv_tag_key_at(cgroup, level)))
			refused = level;
		else
			tagged = level;
	}
	return tagged;
}

static bool tree_is_live(struct cgroup *cgroup)
{
	return READ_ONCE(cgroup->self.flags) & CSS_ONLINE;
}

static bool tree_is_refusal(long error)
{
	return error == -ENOSPC || error == -ENOMEM;
}

static void tree_queue(struct cgroup *cgroup, enum tree_change_kind kind)
{
	struct tree_change change = { cgroup, kind };
	unsigned long flags;

	raw_spin_lock_irqsave(&tree_lock, flags);
	if (!kfifo_is_full(&tree_changes) && cgroup_tryget(cgroup))
		kfifo_put(&tree_changes, change);
	else if (kind == TREE_REFUSED)
		tree_refusal_lost = true;
	raw_spin_unlock_irqrestore(&tree_lock, flags);
	queue_work(system_freezable_wq, &tree_work);
}

static long tree_announce_one(struct cgroup *cgroup)
{
	struct cgroup *parent = cgroup_parent(cgroup);
	unsigned long flags;
	long error;

	raw_spin_lock_irqsave(&tree_lock, flags);
	*tree_request = (struct pmuv_announce){ .key = cgroup_id(cgroup) };
	if (parent) {
		/* The name comes from kmalloc(), and never changes, as cgroup2 has no renaming. */
		char *name = (__force char *)cgroup->kn->name;

		tree_request->parent = cgroup_id(parent);
		tree_request->name = virt_to_phys(name);
		tree_request->name_length = strlen(name);
	}
	error = pmuv_call_announce(tree_request);
	raw_spin_unlock_irqrestore(&tree_lock, flags);
	if (!error)
		atomic_dec(&tree_room);
	return error;
}

static struct cgroup *tree_ancestor(struct cgroup *cgroup, int level)
{
	while (cgroup->level > level)
		cgroup = cgroup_parent(cgroup);
	return cgroup;
}

/* Announce @cgroup, after any ancestors that were refused or that a walk has yet to visit. */
static long tree_announce(struct cgroup *cgroup)
{
	struct cgroup *next = cgroup;
	long error = tree_announce_one(next);

	while (error == -ENOENT && cgroup_parent(next)) {
		next = cgroup_parent(next);
		error = tree_announce_one(next);
	}
	while (!error && next != cgroup) {
		tree_queue(next, TREE_TAGGED);
		next = tree_ancestor(cgroup, next->level + 1);
		error = tree_announce_one(next);
	}
	return error;
}

static void tree_remove(struct cgroup *cgroup)
{
	if (!pmuv_call(PMUV_CALL_TAG_REMOVE, cgroup_id(cgroup), 0, 0))
		atomic_inc(&tree_room);
}

/* Outside a tracepoint, the cgroup's removal may have come just before its announcement. */
static long tree_announce_if_live(struct cgroup *cgroup)
{
	long error;

	if (!tree_is_live(cgroup))
		return 0;
	error = tree_announce(cgroup);
	smp_mb();
	if (!tree_is_live(cgroup))
		tree_remove(cgroup);
	return error;
}

static void tree_on_mkdir(void *unused, struct cgroup *cgroup, const char *path)
{
	if (cgroup->root != &cgrp_dfl_root)
		pr_info_once("cgroup v1 is in use, but work is divided only by the cgroup2 tree\n");
	else if (tree_is_refusal(tree_announce(cgroup)))
		tree_queue(cgroup, TREE_REFUSED);
}

static void tree_on_rmdir(void *unused, struct cgroup *cgroup, const char *path)
{
	if (cgroup->root != &cgrp_dfl_root)
		return;
	tree_remove(cgroup);
	tree_queue(cgroup, TREE_REMOVED);
}

static struct pmuv_probe tree_probes[] = {
	PMUV_PROBE(cgroup_mkdir, tree_on_mkdir),
	PMUV_PROBE(cgroup_rmdir, tree_on_rmdir),
	{},
};

/* A lookup only tests for an entry and never follows it, so the reference can go at once. */
static void tree_forget_refusal(struct cgroup *cgroup)
{
	if (xa_erase(&tree_refused, cgroup_id(cgroup)))
		cgroup_put(cgroup);
}

static void tree_remember_refusal(struct cgroup *cgroup)
{
	int error;

	pr_warn_once("out of tags: some cgroups are charged to an ancestor (see pmuv info)\n");
	if (!tree_is_live(cgroup))
		return;
	error = xa_insert(&tree_refused, cgroup_id(cgroup), cgroup, GFP_KERNEL);
	if (!error)
		cgroup_get(cgroup);
	else if (error != -EBUSY)
		WRITE_ONCE(tree_refusal_lost, true);
}

/* The walk holds a reference to its position, so that it can sleep between two cgroups. */
static void tree_announce_all(void)
{
	struct cgroup_subsys_state *root = &cgrp_dfl_root.cgrp.self, *position = NULL, *previous;

	atomic_set(&tree_room, tree_max_tags);
	for (;;) {
		previous = position;
		rcu_read_lock();
		do
			position = css_next_descendant_pre(position, root);
		while (position && !css_tryget(position));
		rcu_read_unlock();
		if (previous)
			css_put(previous);
		if (!position)
			return;
		if (tree_is_refusal(tree_announce_if_live(position->cgroup)))
			tree_remember_refusal(position->cgroup);
		else
			tree_forget_refusal(position->cgroup);
		cond_resched();
	}
}

/* The oldest cgroup has the lowest id, and goes first. Returns whether any has gained a tag. */
static bool tree_retry_refused(void)
{
	struct cgroup *cgroup;
	bool tagged = false;
	unsigned long id;

	xa_for_each(&tree_refused, id, cgroup) {
		if (atomic_read(&tree_room) <= 0 || tree_announce_if_live(cgroup))
			break;
		tree_forget_refusal(cgroup);
		tagged = true;
		cond_resched();
	}
	return tagged;
}

static bool tree_next_change(struct tree_change *change)
{
	bool found;

	raw_spin_lock_irq(&tree_lock);
	found = kfifo_get(&tree_changes, change);
	raw_spin_unlock_irq(&tree_lock);
	return found;
}

static void tree_catch_up(struct work_struct *work)
{
	bool retry = xchg(&tree_retry_wanted, false), tagged = false;
	struct tree_change change;

	mutex_lock(&tree_refused_lock);
	while (tree_next_change(&change)) {
		if (change.kind == TREE_REFUSED)
			tree_remember_refusal(change.cgroup);
		else
			tree_forget_refusal(change.cgroup);
		if (change.kind == TREE_REMOVED)
			pmuv_removed_add(change.cgroup);
		retry |= change.kind == TREE_REMOVED;
		tagged |= change.kind == TREE_TAGGED;
		cgroup_put(change.cgroup);
	}
	if (retry && xchg(&tree_refusal_lost, false)) {
		tree_announce_all();
		tagged = true;
	} else if (retry) {
		tagged |= tree_retry_refused();
	}
	if (xa_empty(&tree_refused))
		static_branch_disable(&pmuv_some_tags_refused);
	else
		static_branch_enable(&pmuv_some_tags_refused);
	mutex_unlock(&tree_refused_lock);
	if (tagged)
		pmuv_tag_switch_refresh();
}

void pmuv_tag_tree_retry(void)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&tree_lock, flags);
	if (tree_running && !xa_empty(&tree_refused)) {
		tree_retry_wanted = true;
		queue_work(system_freezable_wq, &tree_work);
	}
	raw_spin_unlock_irqrestore(&tree_lock, flags);
}

void pmuv_tag_tree_flush(void)
{
	flush_work(&tree_work);
}

/* Tags that an earlier load announced are kept, or removed if their cgroups have gone since. */
static void tree_replace_all(void)
{
	mutex_lock(&tree_refused_lock);
	pmuv_call(PMUV_CALL_TAG_MARK, 0, 0, 0);
	tree_announce_all();
	pmuv_call(PMUV_CALL_TAG_SWEEP, 0, 0, 0);
	mutex_unlock(&tree_refused_lock);
}

int pmuv_tag_tree_start(u32 max_tags)
{
	int error;

	tree_max_tags = max_tags;
	tree_request = kmalloc(sizeof(*tree_request), GFP_KERNEL);
	if (!tree_request)
		return -ENOMEM;
	error = pmuv_probes_attach(tree_probes);
	if (error)
		return error;
	tree_replace_all();
	WRITE_ONCE(tree_running, true);
	/* The sweep may have made room for a cgroup that the walk was refused. */
	pmuv_tag_tree_retry();
	return 0;
}

void pmuv_tag_tree_stop(void)
{
	struct tree_change change;
	struct cgroup *cgroup;
	unsigned long id;

	if (!tree_request)
		return;
	pmuv_probes_detach(tree_probes);
	raw_spin_lock_irq(&tree_lock);
	tree_running = false;
	raw_spin_unlock_irq(&tree_lock);
	cancel_work_sync(&tree_work);
	while (tree_next_change(&change))
		cgroup_put(change.cgroup);
	xa_for_each(&tree_refused, id, cgroup)
		tree_forget_refusal(cgroup);
	static_branch_disable(&pmuv_some_tags_refused);
	pmuv_removed_forget_all();
	tree_refusal_lost = false;
	kfree(tree_request);
	tree_request = NULL;
}
