/* SPDX-License-Identifier: MIT */
/* Copies a host's consoles to a file for each tenant. */
#ifndef CTL_LOGS_H
#define CTL_LOGS_H

#include "ctl/channel/remote.h"

struct logs;

/* With @echo, each line also goes to standard output, escaped, after its tenant's name. */
struct logs *logs_new(const char *directory, bool echo);
void logs_free(struct logs *logs);

/* Take all that there is now. The caller is the one that refreshes @remote. */
bool logs_update(struct logs *logs, struct remote *remote, GError **error);

#endif
