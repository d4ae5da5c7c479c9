/* SPDX-License-Identifier: MIT */
/* The collector's socket, through which commands share each host's one channel. */
#ifndef CTL_RELAY_H
#define CTL_RELAY_H

#include "ctl/channel/remote.h"

/* Serves from threads of its own until the process ends. Only the owner and group may connect. */
bool relay_start(const char *path, unsigned int channels, GError **error);

/* Make @remote known by the name that it gave at its last refresh. */
void relay_offer(struct remote *remote);

#endif
