/* SPDX-License-Identifier: MIT */
/* Times are nanoseconds since 1970, UTC. */
#ifndef CTL_UTC_H
#define CTL_UTC_H

#include "ctl/ctl.h"

#define NS_PER_US     1000L
#define NS_PER_SECOND 1000000000L
#define NS_PER_HOUR   (3600 * NS_PER_SECOND)
#define NS_PER_DAY    (24 * NS_PER_HOUR)
#define UTC_NEVER     INT64_MAX

/* The start is in it, and the end is not. */
struct period {
	int64_t since, until;
};

#define PERIOD_ALWAYS ((struct period){ 0, UTC_NEVER })

struct utc_text {
	char text[32];
};

int64_t utc_now(void);

/* ISO 8601, from a month down to a fraction of a second. With no zone, it is UTC. */
bool utc_parse(const char *text, int64_t *time);

/* Dies unless @text, if there is one, is a time. */
int64_t utc_option(const char *option, const char *text, int64_t otherwise);

/* As 2026-01-31T23:59:59Z. */
struct utc_text utc_format(int64_t time);

#endif
