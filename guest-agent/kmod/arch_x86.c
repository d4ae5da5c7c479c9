// SPDX-License-Identifier: MIT OR GPL-2.0
#include "pmuv.h"

#include <asm/processor.h>
#include <linux/acpi.h>

bool pmuv_arch_detect(void)
{
	return boot_cpu_has(X86_FEATURE_HYPERVISOR) &&
	       hypervisor_cpuid_base(PMUV_CPUID_SIGNATURE, 0);
}

int pmuv_arch_interrupt(void)
{
	return max(acpi_register_gsi(NULL, PMUV_AGENT_GSI, ACPI_LEVEL_SENSITIVE, ACPI_ACTIVE_HIGH),
		   0);
}
