/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef PMUV_ARCH_ARM64_H
#define PMUV_ARCH_ARM64_H

#include <linux/arm-smccc.h>

static __always_inline long pmuv_call(enum pmuv_call call, u64 first, u64 second, u64 third)
{
	struct arm_smccc_res result;

	arm_smccc_1_1_hvc(PMUV_SMCCC_BASE + call, first, second, third, &result);
	return (long)result.a0;
}

/* For the calls of one argument, which the hypervisor answers at once. */
static __always_inline long pmuv_call_fast(enum pmuv_call call, u64 key)
{
	register u64 x0 asm("x0") = PMUV_SMCCC_BASE + call;
	register u64 x1 asm("x1") = key;

	asm volatile("hvc #0" : "+r"(x0) : "r"(x1));
	return (long)x0;
}

#endif
