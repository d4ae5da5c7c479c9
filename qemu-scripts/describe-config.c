// SPDX-License-Identifier: MIT
/* Reads a pmuvisor.conf with the hypervisor's own parser, and prints what the runner needs of it.
 */
#include <stdio.h>
#include <stdlib.h>

#include "abi/text.h"
#include "hv/config.h"

/* More than the hypervisor takes for a tenant's quotas and console. */
static uint64_t describe_overhead(const struct tenant_config *tenant)
{
	return tenant->max_tags.value * (512 + 256 * tenant->max_vcpus.value) +
	       tenant->max_groups.value * 512 + 8 * MEBIBYTE;
}

int main(void)
{
	static char text[CONFIG_MAX_SIZE + 2];
	static struct config config;
	char error[TEXT_ESCAPED_SIZE(sizeof(config.error))];

	if (config_parse(&config, text, fread(text, 1, sizeof(text) - 1, stdin))) {
		puts(text_escape(error, config.error, strlen(config.error), ""));
		return EXIT_FAILURE;
	}
	printf("%u %u %u\n", config.lockstep.line, config.channel.line, config.cmdline.line);
	for (unsigned int i = 0; i < config.tenant_count; i++) {
		const struct tenant_config *tenant = &config.tenants[i];

		printf("%s\t%u\t%lu\t%lu\t%u\t%s\t%u\t%s\n", tenant->name,
		       tenant->memory.line ? tenant->memory.line : tenant->line,
		       (tenant->memory.value + describe_overhead(tenant)) / MEBIBYTE,
		       tenant->agent.value, tenant->kernel.line, tenant->kernel.value,
		       tenant->initrd.line, tenant->initrd.line ? tenant->initrd.value : "-");
	}
	return EXIT_SUCCESS;
}
