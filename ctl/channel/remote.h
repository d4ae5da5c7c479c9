/* SPDX-License-Identifier: MIT */
/* A hypervisor at the other end of a link. All that it sends is checked here or by the ledger. */
#ifndef CTL_REMOTE_H
#define CTL_REMOTE_H

#include "ctl/channel/link.h"

/* Threads may share one. Its texts end in NUL, but still need escaping. */
struct remote {
	GMutex lock;
	struct link link;
	struct pmuv_op_host host;			 /* these belong to whoever */
	struct pmuv_op_tenant tenants[PMUV_MAX_TENANTS]; /* calls remote_refresh() */
};

extern const GOptionEntry remote_options[];

struct remote *remote_new(const char *address);
void remote_free(struct remote *remote);

/* The one that remote_options name, refreshed. Dies if it cannot be had within @seconds. */
struct remote *remote_connect(unsigned int seconds);

/* The index of a tenant. Dies if there is none of this @name. */
unsigned int remote_find_tenant(const struct remote *remote, const char *name);

/* Replaces @message by its reply, which may be a refusal. */
bool remote_relay(struct remote *remote, struct message *message, GError **error);

/* Fails on a refusal, or if the reply has fewer than @least bytes. */
bool remote_call(struct remote *remote, enum pmuv_op type, const void *body, size_t size,
		 struct message *reply, size_t least, GError **error);

bool remote_refresh(struct remote *remote, GError **error);
bool remote_tenants_are_off(const struct remote *remote);

/* Appends a piece of console output from @offset, which moves on. @lost is what was skipped. */
bool remote_read_console(struct remote *remote, unsigned int tenant, uint64_t *offset,
			 GString *text, uint64_t *lost, GError **error);

#endif
