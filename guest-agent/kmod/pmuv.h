/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the parts of pmuv.ko offer each other. */
#ifndef PMUV_KMOD_H
#define PMUV_KMOD_H

#undef pr_fmt
#define pr_fmt(format) "pmuv: " format

#include <linux/types.h>

#include "abi/guest.h"

#include PMUV_ARCH_HEADER

/* The architecture's header has pmuv_call() and pmuv_call_fast(). Buffers come from kmalloc(). */
bool pmuv_arch_detect(void);
int pmuv_arch_interrupt(void); /* of the agent, or 0 */

/* Each part starts and stops as a whole. */
int pmuv_tags_init(void);
void pmuv_tags_exit(void);
int pmuv_hotplug_init(void);
void pmuv_hotplug_exit(void);
int pmuv_access_init(void);
void pmuv_access_exit(void);
int pmuv_device_init(void);
void pmuv_device_exit(void);
int pmuv_perf_init(void);
void pmuv_perf_exit(void);

/* May the calling task count beyond its own processes? Returns 0 or -EACCES. */
int pmuv_access_check(void);

/* The id of the cgroup that the caller's namespace confines it to, or PMUV_UNTAGGED for none. */
u64 pmuv_access_root(void);

/* Returns 0 if the caller may see the tag with this @key, or else -ENOENT. */
int pmuv_access_check_tag(u64 key);

struct vm_area_struct;

/* @groups have the hypervisor's handles. The mapping is a page of readings, then the doorbell. */
struct pmuv_window *pmuv_window_create(void);
void pmuv_window_free(struct pmuv_window *window);
void pmuv_window_set(struct pmuv_window *window, const struct pmuv_item *groups, u32 count);
int pmuv_window_map(struct pmuv_window *window, struct vm_area_struct *area);

#endif
