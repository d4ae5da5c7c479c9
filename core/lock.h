/* SPDX-License-Identifier: MIT */
/* Spinlocks. docs/architecture.md has the order in which they nest. */
#ifndef CORE_LOCK_H
#define CORE_LOCK_H

#include <stdatomic.h>

#include "core/pmu.h"

struct lock {
	atomic_bool taken;
};

static inline bool lock_try(struct lock *lock)
{
	return !atomic_exchange_explicit(&lock->taken, true, memory_order_acquire);
}

static inline void lock_take(struct lock *lock)
{
	while (!lock_try(lock))
		while (atomic_load_explicit(&lock->taken, memory_order_relaxed))
			pmu_relax();
}

static inline void lock_release(struct lock *lock)
{
	atomic_store_explicit(&lock->taken, false, memory_order_release);
}

#endif
