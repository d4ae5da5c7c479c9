// SPDX-License-Identifier: MIT
#include "ctl/channel/remote.h"

#define REMOTE_DEFAULT_SOCKET "/run/pmuvisor/socket"
#define REMOTE_RETRY	      (50 * G_TIME_SPAN_MILLISECOND)

#define REMOTE_TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static const char *remote_socket, *remote_host;

const GOptionEntry remote_options[] = {
	CTL_OPTION(
		"socket", FILENAME, &remote_socket,
		"The collector's socket, or a channel itself (default: $PMUV_SOCKET, or " REMOTE_DEFAULT_SOCKET
		")",
		"ADDRESS"),
	CTL_OPTION("host", STRING, &remote_host, "Which of the collector's hosts", "NAME"),
	G_OPTION_ENTRY_NULL,
};

struct remote *remote_new(const char *address)
{
	struct remote *remote = g_new0(struct remote, 1);

	g_mutex_init(&remote->lock);
	link_init(&remote->link, address, -1);
	return remote;
}

void remote_free(struct remote *remote)
{
	link_close(&remote->link);
	g_mutex_clear(&remote->lock);
	g_free(remote);
}

struct remote *remote_connect(unsigned int seconds)
{
	gint64 deadline = g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
	const char *address = remote_socket ? remote_socket : g_getenv("PMUV_SOCKET");
	struct remote *remote = remote_new(address ? address : REMOTE_DEFAULT_SOCKET);
	struct message reply;

	for (;; g_usleep(REMOTE_RETRY)) {
		g_autoptr(GError) error = NULL;

		if ((!remote_host || remote_call(remote, PMUV_OP_SELECT, remote_host,
						 MIN(strlen(remote_host), PMUV_OP_MAX_REQUEST),
						 &reply, 0, &error)) &&
		    remote_refresh(remote, &error))
			return remote;
		if (g_get_monotonic_time() >= deadline)
			ctl_die("%s%s", error->message,
				address ? "" : " (start 'pmuvctl collect', or give --socket)");
	}
}

unsigned int remote_find_tenant(const struct remote *remote, const char *name)
{
	GString *known = g_string_new(NULL);

	for (unsigned int i = 0; i < remote->host.tenants; i++) {
		if (!g_ascii_strcasecmp(remote->tenants[i].name, name)) {
			g_string_free(known, true);
			return i;
		}
		g_string_append_printf(known, " %s", remote->tenants[i].name);
	}
	ctl_die("there is no tenant '%s'; there are:%s", name, known->str);
}

bool remote_relay(struct remote *remote, struct message *message, GError **error)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&remote->lock);
	const struct message *reply = &remote->link.received;

	(void)locked;
	if (!link_exchange(&remote->link, message, error))
		return false;
	memcpy(&message->wire, &reply->wire, sizeof(reply->wire.header) + reply->size);
	message->size = reply->size;
	return true;
}

bool remote_call(struct remote *remote, enum pmuv_op type, const void *body, size_t size,
		 struct message *reply, size_t least, GError **error)
{
	reply->wire.header =
		(struct pmuv_op_header){ .version = PMUV_OP_VERSION, .type = (__u8)type };
	reply->size = size;
	if (size)
		memcpy(reply->wire.body, body, size);
	if (!remote_relay(remote, reply, error))
		return false;
	if (reply->wire.header.flags & PMUV_OP_FAILED)
		return ctl_error(error, "%.*s", (int)reply->size, reply->wire.body);
	if (reply->wire.header.version != PMUV_OP_VERSION || reply->size < least)
		return ctl_error(error, "%s: the reply to request %d is malformed",
				 remote->link.address, type);
	return true;
}

static bool remote_refresh_tenant(struct remote *remote, unsigned int index, GError **error)
{
	struct pmuv_op_tenant *tenant = &remote->tenants[index];
	struct pmuv_op_target target = { .index = index };
	struct message reply;

	if (!remote_call(remote, PMUV_OP_TENANT, &target, sizeof(target), &reply, sizeof(*tenant),
			 error))
		return false;
	memcpy(tenant, reply.wire.body, sizeof(*tenant));
	REMOTE_TERMINATE(tenant->name);
	REMOTE_TERMINATE(tenant->account);
	/* It names the tenant's log file. */
	if (!g_ascii_isalnum(tenant->name[0]) || strchr(tenant->name, '/'))
		return ctl_error(error, "%s: tenant %u has a bad name", remote->link.address,
				 index);
	return true;
}

bool remote_refresh(struct remote *remote, GError **error)
{
	struct pmuv_op_host *host;
	struct message reply;

	if (!remote_call(remote, PMUV_OP_HOST, NULL, 0, &reply, sizeof(*host), error))
		return false;
	host = (void *)reply.wire.body;
	if (host->tenants > PMUV_MAX_TENANTS || host->pcpus > PMUV_MAX_PCPUS ||
	    host->meter_events > PMUV_MAX_METER_EVENTS || host->meter_events < PMUV_SOFTWARE_EVENTS)
		return ctl_error(error, "%s: the host is past the channel's limits",
				 remote->link.address);
	REMOTE_TERMINATE(host->name);
	for (unsigned int i = 0; i < PMUV_MAX_METER_EVENTS; i++)
		REMOTE_TERMINATE(host->meter[i]);
	remote->host = *host;
	for (unsigned int i = 0; i < host->tenants; i++)
		if (!remote_refresh_tenant(remote, i, error))
			return false;
	return true;
}

bool remote_tenants_are_off(const struct remote *remote)
{
	for (unsigned int i = 0; i < remote->host.tenants; i++)
		if (remote->tenants[i].state < PMUV_TENANT_OFF)
			return false;
	return true;
}

bool remote_read_console(struct remote *remote, unsigned int tenant, uint64_t *offset,
			 GString *text, uint64_t *lost, GError **error)
{
	struct pmuv_op_target target = { .index = tenant, .value = *offset };
	struct message reply;
	uint64_t start;

	if (!remote_call(remote, PMUV_OP_CONSOLE_READ, &target, sizeof(target), &reply,
			 sizeof(start), error))
		return false;
	memcpy(&start, reply.wire.body, sizeof(start));
	g_string_append_len(text, (char *)reply.wire.body + sizeof(start),
			    (gssize)(reply.size - sizeof(start)));
	*lost = start - MIN(start, *offset);
	*offset = start + reply.size - sizeof(start);
	return true;
}
