// SPDX-License-Identifier: MIT
#include "ctl/channel/logs.h"

#include <errno.h>

#define LOGS_MAX_ECHO 4096 /* bytes in a line */

struct log {
	FILE *file;
	uint64_t offset;
	bool after_return; /* which is dropped if a line feed follows */
	GString *line;
};

struct logs {
	char *directory;
	bool echo;
	uint64_t boot_id;
	struct log tenants[PMUV_MAX_TENANTS];
};

struct logs *logs_new(const char *directory, bool echo)
{
	struct logs *logs = g_new0(struct logs, 1);

	logs->directory = g_strdup(directory);
	logs->echo = echo;
	return logs;
}

static void logs_close(struct logs *logs)
{
	for (struct log *log = logs->tenants; log < logs->tenants + PMUV_MAX_TENANTS; log++) {
		if (log->file) {
			fclose(log->file);
			g_string_free(log->line, true);
		}
		*log = (struct log){ 0 };
	}
}

void logs_free(struct logs *logs)
{
	logs_close(logs);
	g_free(logs->directory);
	g_free(logs);
}

static void logs_echo(struct log *log, const char *tenant, char byte)
{
	if (byte != '\n')
		g_string_append_c(log->line, byte && byte != '\t' ? byte : ' ');
	if (byte == '\n' || log->line->len == LOGS_MAX_ECHO) {
		g_autofree char *whole = g_strdup_printf("%8s | %s", tenant, log->line->str);
		g_autofree char *safe = ctl_escape(whole, strlen(whole));

		puts(safe);
		g_string_truncate(log->line, 0);
	}
}

static void logs_write(struct logs *logs, struct log *log, const char *tenant, const GString *text)
{
	for (size_t i = 0; i < text->len; i++) {
		char byte = text->str[i];

		if (log->after_return && byte != '\n' && byte != '\r')
			fputc('\r', log->file);
		log->after_return = byte == '\r';
		if (byte == '\r')
			continue;
		fputc(byte, log->file);
		if (logs->echo)
			logs_echo(log, tenant, byte);
	}
}

static bool logs_update_tenant(struct logs *logs, struct remote *remote, unsigned int index,
			       uint64_t end, GError **error)
{
	const char *tenant = remote->tenants[index].name;
	struct log *log = &logs->tenants[index];

	if (!log->file) {
		g_autofree char *path = g_strdup_printf("%s/%s.log", logs->directory, tenant);

		g_mkdir_with_parents(logs->directory, 0777);
		log->file = fopen(path, "ae");
		if (!log->file)
			return ctl_error(error, "%s: %s", path, g_strerror(errno));
		log->line = g_string_new(NULL);
	}
	for (size_t size = 1; size && log->offset < end;) {
		g_autoptr(GString) text = g_string_new(NULL);
		uint64_t lost;

		if (!remote_read_console(remote, index, &log->offset, text, &lost, error))
			return false;
		if (lost)
			fprintf(log->file, "\n[%lu bytes were overwritten before they were read]\n",
				lost);
		logs_write(logs, log, tenant, text);
		size = text->len;
	}
	fflush(stdout);
	return !fflush(log->file) || ctl_error(error, "%s.log: %s", tenant, g_strerror(errno));
}

bool logs_update(struct logs *logs, struct remote *remote, GError **error)
{
	uint64_t ends[PMUV_MAX_TENANTS];
	size_t size = remote->host.tenants * sizeof(ends[0]);
	struct message reply;

	if (logs->boot_id != remote->host.boot_id)
		logs_close(logs);
	logs->boot_id = remote->host.boot_id;
	if (!remote_call(remote, PMUV_OP_POLL, NULL, 0, &reply, size, error))
		return false;
	memcpy(ends, reply.wire.body, size);
	for (unsigned int i = 0; i < size / sizeof(ends[0]); i++)
		if (!logs_update_tenant(logs, remote, i, ends[i], error))
			return false;
	return true;
}
