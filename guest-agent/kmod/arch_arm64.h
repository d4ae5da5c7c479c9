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

#endif
