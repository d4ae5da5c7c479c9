/* SPDX-License-Identifier: MIT */
/* Rate cards, which docs/billing.md describes. */
#ifndef CTL_RATES_H
#define CTL_RATES_H

#include "ctl/billing/money.h"
#include "ctl/ledger/usage.h"

#define RATES_MAX_SIZE (4UL << 20)

/* Its texts are interned. */
struct rate {
	unsigned int index, line;
	const char *event, *currency;
	const char *tenant, *account; /* empty for any */
	int64_t since;
	mpq_t per, price;
};

struct rates;

extern const GOptionEntry rates_options[];

struct rates *rates_parse(const char *name, const GString *bytes, GError **error);
void rates_free(struct rates *rates);

/* The card that rates_options name. Dies if there is none, or if it is bad. */
struct rates *rates_load_chosen(void);
bool rates_are_chosen(void);

/* As plain CSV, from which rates_parse() gives the same rates at the same indexes. */
char *rates_format(const struct rates *rates);

/* These two return NULL if there is no such rate. */
const struct rate *rates_at(const struct rates *rates, int64_t index);
const struct rate *rates_find(const struct rates *rates, const struct tenancy *tenancy,
			      const char *event, int64_t time);

/* When the next of @tenancy's rates starts after @time, or UTC_NEVER. */
int64_t rates_next_change(const struct rates *rates, const struct tenancy *tenancy, int64_t time);

bool rates_mention(const struct rates *rates, const char *event);

/* Multiply a count by the rate, which is 0 if there is none. */
void rates_apply(const struct rate *rate, mpq_t count);

#endif
