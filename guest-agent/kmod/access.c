// SPDX-License-Identifier: MIT OR GPL-2.0
/* Who may count what. The rules are those of perf_event_open(2). */
#include "pmuv.h"

#include <linux/capability.h>
#include <linux/cgroup.h>
#include <linux/fs.h>
#include <linux/mount.h>
#include <linux/nsproxy.h>

/* The kernel does not export the setting, and a caller's own /proc could say anything. */
static struct vfsmount *access_proc;

static bool access_is_open_to_all(void)
{
	struct file *file =
		file_open_root_mnt(access_proc, "sys/kernel/perf_event_paranoid", O_RDONLY, 0);
	char text[16] = "";
	loff_t position = 0;
	int level;

	if (IS_ERR(file))
		return false;
	kernel_read(file, text, sizeof(text) - 1, &position);
	filp_close(file, NULL);
	return !kstrtoint(text, 10, &level) && level <= 0;
}

int pmuv_access_check(void)
{
	return perfmon_capable() || access_is_open_to_all() ? 0 : -EACCES;
}

static struct cgroup *access_root_cgroup(void)
{
	return current->nsproxy->cgroup_ns->root_cset->dfl_cgrp;
}

u64 pmuv_access_root(void)
{
	struct cgroup *root = access_root_cgroup();

	return cgroup_parent(root) ? cgroup_id(root) : PMUV_UNTAGGED;
}

int pmuv_access_check_tag(u64 key)
{
	struct cgroup *cgroup;
	bool visible;

	if (pmuv_access_root() == PMUV_UNTAGGED)
		return 0;
	cgroup = cgroup_get_from_id(key);
	if (IS_ERR_OR_NULL(cgroup))
		return -ENOENT;
	visible = cgroup_is_descendant(cgroup, access_root_cgroup());
	cgroup_put(cgroup);
	return visible ? 0 : -ENOENT;
}

int pmuv_access_init(void)
{
	struct file_system_type *type = get_fs_type("proc");

	if (!type)
		return -ENOENT;
	access_proc = kern_mount(type);
	return PTR_ERR_OR_ZERO(access_proc);
}

void pmuv_access_exit(void)
{
	kern_unmount(access_proc);
}
