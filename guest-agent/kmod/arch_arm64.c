// SPDX-License-Identifier: MIT OR GPL-2.0
#include "pmuv.h"

#include <linux/of.h>
#include <linux/of_irq.h>

bool pmuv_arch_detect(void)
{
	struct arm_smccc_res uid;

	/* With any other conduit, an HVC is an undefined instruction. */
	if (arm_smccc_1_1_get_conduit() != SMCCC_CONDUIT_HVC)
		return false;
	arm_smccc_1_1_hvc(ARM_SMCCC_VENDOR_HYP_CALL_UID_FUNC_ID, &uid);
	return (u32)uid.a0 == PMUV_UID_0 && (u32)uid.a1 == PMUV_UID_1 &&
	       (u32)uid.a2 == PMUV_UID_2 && (u32)uid.a3 == PMUV_UID_3;
}

int pmuv_arch_interrupt(void)
{
	struct device_node *node = of_find_compatible_node(NULL, NULL, "pmuvisor,agent");
	int interrupt = node ? irq_of_parse_and_map(node, 0) : 0;

	of_node_put(node);
	return interrupt;
}
