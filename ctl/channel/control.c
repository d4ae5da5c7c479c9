// SPDX-License-Identifier: MIT
/* Commands that look at a running host, or change it and wait for the change. */
#include <stdlib.h>

#include "ctl/channel/remote.h"
#include "ctl/commands.h"
#include "ctl/table.h"

#define CONTROL_POLL (10 * G_TIME_SPAN_MILLISECOND)

static const char *control_timeout;
static gboolean control_until_off;

static const GOptionEntry control_change_options[] = {
	CTL_OPTION("timeout", STRING, &control_timeout, "How long to wait (default: 30)",
		   "SECONDS"),
	G_OPTION_ENTRY_NULL,
};

static unsigned int control_seconds(void)
{
	return control_timeout ? (unsigned int)ctl_number("--timeout", control_timeout, INT32_MAX) :
				 30;
}

/* Look again after a pause. Returns false once the command's time is up. */
static bool control_look_again(struct remote *remote, gint64 start)
{
	GError *error = NULL;

	if (g_get_monotonic_time() - start > control_seconds() * G_TIME_SPAN_SECOND)
		return false;
	g_usleep(CONTROL_POLL);
	remote_refresh(remote, &error);
	ctl_check(error);
	return true;
}

static void control_order(struct remote *remote, enum pmuv_op type, unsigned int index,
			  uint64_t value)
{
	struct pmuv_op_target target = { .index = index, .value = value };
	struct message reply;
	GError *error = NULL;

	if (remote_call(remote, type, &target, sizeof(target), &reply, 0, &error))
		remote_refresh(remote, &error);
	ctl_check(error);
}

static const char *control_word(const char *const *words, size_t count, size_t index)
{
	return index < count ? words[index] : "unknown";
}

static void control_print_host(const struct pmuv_op_host *host)
{
	static const char *const states[] = { "offline", "starting", "online", "stopping",
					      "failed" };
	g_autofree char *name = ctl_escape(host->name, sizeof(host->name));

	printf("host %s, boot id %016llx, up %llu.%03llu s%s\nmeter:", name, host->boot_id,
	       host->time / 1000000000, host->time / 1000000 % 1000,
	       host->flags & PMUV_HOST_LOCKSTEP ? ", in lockstep" : "");
	for (unsigned int i = 0; i < host->meter_events; i++) {
		g_autofree char *event = ctl_escape(host->meter[i], PMUV_NAME_SIZE);

		printf("%s %s%s", i ? "," : "", event,
		       host->meter_unsupported & 1U << i ? " <not supported>" : "");
	}
	printf("\ncounters: %u\nlongest pause: %llu ns\npCPUs:", host->counters,
	       host->longest_busy);
	for (unsigned int i = 0; i < host->pcpus; i++)
		printf("%s %u %s", i ? "," : "", i,
		       control_word(states, G_N_ELEMENTS(states), host->pcpu_state[i]));
	puts("\n");
}

static void control_add_tenant(struct table *table, const struct pmuv_op_tenant *tenant)
{
	static const char *const states[] = { "loading", "running", "stopping", "off", "crashed" };
	g_autofree char *name = ctl_escape(tenant->name, sizeof(tenant->name));
	bool complies =
		tenant->state != PMUV_TENANT_RUNNING || tenant->vcpus_online <= tenant->vcpus;

	table_text(table, name);
	table_text(table, control_word(states, G_N_ELEMENTS(states), tenant->state));
	table_number(table, tenant->boot);
	table_number(table, tenant->vcpus);
	table_number(table, tenant->vcpus_online);
	table_number(table, tenant->max_vcpus);
	table_number(table, tenant->memory >> 20);
	table_number(table, tenant->tags);
	table_number(table, tenant->groups);
	table_number(table, tenant->refused_tags);
	table_number(table, tenant->folded_tags);
	table_number(table, tenant->migrations);
	table_text(table, complies ? "" : "does not comply: more vCPUs online than granted");
}

static int control_status(char **operands)
{
	enum table_format format = table_chosen_format();
	struct remote *remote = remote_connect(0);
	struct table *table;

	(void)operands;
	if (format == TABLE_TEXT)
		control_print_host(&remote->host);
	table = table_new(
		stdout, format,
		"tenant,state,boot,vcpus,online,max_vcpus,memory_mib,tags,groups,refused_tags,folded_tags,migrations,note");
	for (unsigned int i = 0; i < remote->host.tenants; i++)
		control_add_tenant(table, &remote->tenants[i]);
	table_finish(table);
	remote_free(remote);
	return EXIT_SUCCESS;
}

static int control_vcpus(char **operands)
{
	uint64_t count = ctl_number("COUNT", operands[1], UINT32_MAX);
	struct remote *remote = remote_connect(0);
	unsigned int index = remote_find_tenant(remote, operands[0]);
	const struct pmuv_op_tenant *tenant = &remote->tenants[index];
	gint64 start = g_get_monotonic_time();

	control_order(remote, PMUV_OP_SET_VCPUS, index, count);
	while (tenant->vcpus_online != count || tenant->state != PMUV_TENANT_RUNNING)
		if (tenant->state >= PMUV_TENANT_OFF || !control_look_again(remote, start))
			ctl_die("tenant %s does not comply: it has %u vCPUs online, not %lu, and stays metered (is its pmuv module loaded?)",
				tenant->name, tenant->vcpus_online, count);
	remote_free(remote);
	return EXIT_SUCCESS;
}

static int control_pcpu(char **operands)
{
	static const char *const words[] = { "offline", "online", NULL };
	unsigned int online = ctl_choice("the state", operands[0], words);
	unsigned int index = (unsigned int)ctl_number("N", operands[1], PMUV_MAX_PCPUS - 1);
	struct remote *remote = remote_connect(0);
	const __u8 *state = &remote->host.pcpu_state[index];
	gint64 start = g_get_monotonic_time();

	control_order(remote, PMUV_OP_SET_PCPU, index, online);
	while ((*state == PMUV_PCPU_STARTING || *state == PMUV_PCPU_STOPPING) &&
	       control_look_again(remote, start))
		;
	if (online ? *state != PMUV_PCPU_ONLINE :
		     *state != PMUV_PCPU_OFFLINE && *state != PMUV_PCPU_FAILED)
		ctl_die("pCPU %u has not gone %s: see the hypervisor's log", index, words[online]);
	remote_free(remote);
	return EXIT_SUCCESS;
}

static int control_wait(char **operands)
{
	gint64 start = g_get_monotonic_time();
	struct remote *remote = remote_connect(control_seconds());

	(void)operands;
	while (control_until_off && !remote_tenants_are_off(remote)) {
		g_usleep(5 * CONTROL_POLL);
		if (!control_look_again(remote, start))
			ctl_die("some tenants are still running");
	}
	remote_free(remote);
	return EXIT_SUCCESS;
}

static const GOptionEntry control_wait_options[] = {
	CTL_OPTION("off", NONE, &control_until_off, "Then wait until every tenant is off", NULL),
	G_OPTION_ENTRY_NULL,
};

const struct command status_command = {
	.name = "status",
	.operands = "",
	.summary = "Show a host's pCPUs and tenants",
	.options = { remote_options, table_options },
	.run = control_status,
};

const struct command vcpus_command = {
	.name = "vcpus",
	.operands = "TENANT COUNT",
	.least_operands = 2,
	.most_operands = 2,
	.summary = "Change how many vCPUs a tenant has",
	.options = { remote_options, control_change_options },
	.run = control_vcpus,
};

const struct command pcpu_command = {
	.name = "pcpu",
	.operands = "offline|online N",
	.least_operands = 2,
	.most_operands = 2,
	.summary = "Power a physical CPU off or on",
	.options = { remote_options, control_change_options },
	.run = control_pcpu,
};

const struct command wait_command = {
	.name = "wait",
	.operands = "",
	.summary = "Wait until the hypervisor answers",
	.options = { remote_options, control_change_options, control_wait_options },
	.run = control_wait,
};
