/* SPDX-License-Identifier: MIT */
/* A statement is the usage of a period, gathered into lines and matched with its rates. */
#ifndef CTL_STATEMENT_H
#define CTL_STATEMENT_H

#include "ctl/billing/rates.h"

#define STATEMENT_UNSUPPORTED "<not supported>"

/* Those from BY_CGROUP on divide a tenant. */
enum statement_by {
	BY_HOST,
	BY_ACCOUNT,
	BY_TENANT,
	BY_CGROUP,
	BY_VCPU,
	BY_POD,
	BY_CONTAINER,
	BY_UNIT
};

/* The part of one event's count that has one rate. */
struct item {
	const char *event;
	const struct rate *rate;
	bool unsupported, split;
	uint128_t count;
};

struct line {
	const struct tenancy *tenancy; /* one of those that it covers */
	char *part;		       /* which cgroup, vCPU, pod, container or unit */
	uint64_t instance;	       /* these three only by cgroup */
	uint32_t boot, flags;
	GArray *items;
};

/* The caller sets the first five. */
struct statement {
	struct db *db;
	struct usage_filter filter;
	struct period period;
	enum statement_by by;
	const struct rates *rates; /* or NULL */
	GArray *tenancies;
	GPtrArray *events; /* of all tenancies */
	GTree *notes;	   /* sentences that the reader must see */
};

/* Gets all the lines if they do not divide tenants, and else those of one tenant at a time. */
typedef void statement_visitor(struct line *const *lines, size_t count, void *context);

extern const char *const statement_by_names[];
extern const GOptionEntry statement_options[];

/* Set the filter and the period as statement_options say. Dies if they are bad. */
void statement_choose(struct statement *statement);

/* In a transaction of the caller's. It fails if there is a filter, and no tenant that matches. */
void statement_open(struct statement *statement);
void statement_each(struct statement *statement, statement_visitor *visit, void *context);
void statement_close(struct statement *statement);

/* The period, less any part of it in which none of its tenants existed; in whole seconds. */
struct period statement_extent(const struct statement *statement);

void statement_amount(const struct item *item, mpq_t amount);
void statement_add_amounts(const struct line *line, GTree *totals);

/* The sum of @event over @lines in digits, a marker, or nothing if they do not have that event. */
struct decimal statement_count(struct line *const *lines, size_t count, const char *event);

#endif
