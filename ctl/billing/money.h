/* SPDX-License-Identifier: MIT */
/* Money is a fraction of two integers, until it is printed. */
#ifndef CTL_MONEY_H
#define CTL_MONEY_H

#include <gmp.h>

#include "ctl/ctl.h"

/* A fraction that frees itself. */
#define MONEY(name)                                      \
	__attribute__((cleanup(money_free))) mpq_t name; \
	mpq_init(name)

static inline void money_free(mpq_t *money)
{
	mpq_clear(*money);
}

void money_set_count(mpq_t number, uint128_t count);

/* With this many places. A half goes away from zero. */
char *money_round(const mpq_t amount, unsigned int places);

/* A plain decimal: exact if it ends, and else to 18 places. */
char *money_format(const mpq_t amount);

/* As an invoice's total: to the smallest unit of @currency. */
char *money_due(const mpq_t amount, const char *currency);

/* Sums by currency, which is interned. */
GTree *money_totals_new(void);
void money_totals_add(GTree *totals, const char *currency, const mpq_t amount);

/* Such as "0.123456789 USD". With @due, each sum is rounded as by money_due(). */
char *money_totals_format(GTree *totals, bool due);

#endif
