// SPDX-License-Identifier: MIT
#include "ctl/channel/relay.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define RELAY_MAX_CLIENTS 256

struct client {
	struct link link;
	struct remote *remote;
	struct message reply;
};

static GMutex relay_lock;
static GHashTable *relay_names; /* by remote */
static unsigned int relay_channels;
static gint relay_clients;

void relay_offer(struct remote *remote)
{
	g_mutex_lock(&relay_lock);
	if (relay_names)
		g_hash_table_insert(relay_names, remote, g_strdup(remote->host.name));
	g_mutex_unlock(&relay_lock);
}

/* With no @name, the only one. */
static struct remote *relay_find(const char *name, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);
	void *remote, *its_name, *found = NULL;
	unsigned int matches = 0;
	GHashTableIter next;

	g_mutex_lock(&relay_lock);
	g_hash_table_iter_init(&next, relay_names);
	while (g_hash_table_iter_next(&next, &remote, &its_name)) {
		g_string_append_printf(known, " %s", (char *)its_name);
		if (name ? g_str_equal(name, its_name) : relay_channels == 1) {
			found = remote;
			matches++;
		}
	}
	g_mutex_unlock(&relay_lock);
	if (matches == 1)
		return found;
	if (!known->len)
		ctl_error(error, "no hypervisor has answered the collector yet");
	else if (matches)
		ctl_error(error,
			  "several hosts are called %s: give each its own name in pmuvisor.conf",
			  name);
	else
		ctl_error(error, "choose a host with --host; the collector has:%s", known->str);
	return NULL;
}

static bool relay_forward(struct client *client, GError **error)
{
	struct message *message = &client->reply;

	if (message->size > PMUV_OP_MAX_REQUEST)
		return ctl_error(error, "the request is too long: the limit is %d bytes",
				 PMUV_OP_MAX_REQUEST);
	if (message->wire.header.type == PMUV_OP_SELECT) {
		g_autofree char *name = g_strndup((char *)message->wire.body, message->size);

		message->size = 0;
		client->remote = relay_find(name, error);
		return client->remote;
	}
	/* Its acknowledgements would be for counts that this collector's ledger never got. */
	if (message->wire.header.type == PMUV_OP_REPORT)
		return ctl_error(error,
				 "this is a collector's socket: collect from the channel itself");
	if (!client->remote)
		client->remote = relay_find(NULL, error);
	return client->remote && remote_relay(client->remote, message, error);
}

static bool relay_answer(struct client *client)
{
	struct pmuv_op_header request = client->link.received.wire.header;
	struct pmuv_op_header *header = &client->reply.wire.header;
	g_autoptr(GError) error = NULL;

	if (header->flags & PMUV_OP_REPLY && header->id == request.id &&
	    header->type == request.type)
		return link_send(&client->link, &client->reply);
	client->reply = client->link.received;
	header->flags = 0;
	if (!relay_forward(client, &error)) {
		header->flags = PMUV_OP_FAILED;
		client->reply.size = MIN(strlen(error->message), PMUV_OP_MAX_BODY);
		memcpy(client->reply.wire.body, error->message, client->reply.size);
	}
	header->flags |= PMUV_OP_REPLY;
	header->id = request.id;
	return link_send(&client->link, &client->reply);
}

static void *relay_serve(void *argument)
{
	g_autofree struct client *client = argument;
	enum link_result result;

	do {
		result = link_receive(&client->link, -1);
	} while (result != LINK_CLOSED && (result != LINK_MESSAGE || relay_answer(client)));
	link_close(&client->link);
	g_atomic_int_add(&relay_clients, -1);
	return NULL;
}

static void *relay_accept(void *argument)
{
	for (;;) {
		int fd = accept4(GPOINTER_TO_INT(argument), NULL, NULL, SOCK_CLOEXEC);
		struct client *client;

		if (fd < 0) {
			g_usleep(100 * G_TIME_SPAN_MILLISECOND);
		} else if (g_atomic_int_get(&relay_clients) == RELAY_MAX_CLIENTS) {
			close(fd);
		} else {
			g_atomic_int_inc(&relay_clients);
			client = g_new0(struct client, 1);
			link_init(&client->link, "client", fd);
			g_thread_unref(g_thread_new("client", relay_serve, client));
		}
	}
	return NULL;
}

/* A socket that nobody listens on is what a killed collector leaves. */
static void relay_remove_stale(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct stat status;

	if (!lstat(address->sun_path, &status) && S_ISSOCK(status.st_mode) &&
	    connect(fd, (const void *)address, sizeof(*address)) && errno == ECONNREFUSED)
		unlink(address->sun_path);
	close(fd);
}

bool relay_start(const char *path, unsigned int channels, GError **error)
{
	struct sockaddr_un address;
	mode_t old_mask;
	int fd, failed;

	if (!link_unix_address(&address, path, error))
		return false;
	relay_remove_stale(&address);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	old_mask = umask(S_IXUSR | S_IXGRP | S_IRWXO);
	failed = bind(fd, (const void *)&address, sizeof(address)) || listen(fd, SOMAXCONN);
	umask(old_mask);
	if (failed) {
		ctl_error(error, "cannot listen on %s: %s", path, g_strerror(errno));
		close(fd);
		return false;
	}
	relay_channels = channels;
	relay_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_thread_unref(g_thread_new("relay", relay_accept, GINT_TO_POINTER(fd)));
	return true;
}
