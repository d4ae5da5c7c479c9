/* SPDX-License-Identifier: MIT */
/* The hypervisor's identity map and the tenants' stage 2. All are built before they are used. */
#ifndef ARM64_MMU_H
#define ARM64_MMU_H

#include <stddef.h>
#include <stdint.h>

#define MMU_MEMORY_TYPES 0x04ffUL /* index 0 is write-back, and 1 is Device-nGnRE */
#define MMU_48_BITS	 5	  /* as a size of physical addresses */

/* A walk of cached, shared tables; then one for the 39 bits of a guest. TCRs and the SMMU agree. */
#define MMU_WALK(bits) ((64UL - (bits)) | 1UL << 8 | 1UL << 10 | 3UL << 12)
#define MMU_GUEST_WALK MMU_WALK(39)

/* Maps all RAM, with only the hypervisor's code executable, and that read-only. */
int mmu_init(void);
int mmu_unmap(void *start, size_t size);

/* Make entry_cpu() ready to run with the MMU off. */
void mmu_publish(void);

/* Returns the value for VTTBR_EL2, or 0. */
uint64_t mmu_create_stage2(unsigned int vmid, uint64_t guest_address, void *memory, size_t size);
uint64_t mmu_stage2_control(void);
int mmu_give_device(uint64_t vttbr, uint64_t guest_address, uint64_t address, uint64_t size);

/* A stage-1 table for a tenant's devices: its memory, and one page for their messages. */
uint64_t *mmu_create_dma(uint64_t guest_address, void *memory, size_t size, uint64_t guest_mailbox,
			 uint64_t mailbox);

#endif
