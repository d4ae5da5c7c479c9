/* SPDX-License-Identifier: MIT */
/* The hypervisor's identity map and the tenants' stage 2. All are built before they are used. */
#ifndef ARM64_MMU_H
#define ARM64_MMU_H

#include <stddef.h>
#include <stdint.h>

/* Maps all RAM, with only the hypervisor's code executable, and that read-only. */
int mmu_init(void);
int mmu_map_device(uintptr_t address, size_t size);
int mmu_unmap(void *start, size_t size);

/* Make entry_cpu() ready to run with the MMU off. */
void mmu_publish(void);

/* Returns the value for VTTBR_EL2, or 0. */
uint64_t mmu_create_stage2(unsigned int vmid, uint64_t guest_address, void *memory, size_t size);
uint64_t mmu_stage2_control(void);

#endif
