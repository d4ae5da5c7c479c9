// SPDX-License-Identifier: MIT
#include "ctl/billing/money.h"

#define MONEY_ENDLESS_PLACES 18
#define MONEY_TABLE_PLACES   9

void money_set_count(mpq_t number, uint128_t count)
{
	mpz_import(mpq_numref(number), 1, 1, sizeof(count), 0, 0, &count);
	mpz_set_ui(mpq_denref(number), 1);
}

char *money_round(const mpq_t amount, unsigned int places)
{
	GString *text;
	mpz_t scaled;

	mpz_init(scaled);
	mpz_ui_pow_ui(scaled, 10, places);
	mpz_mul(scaled, scaled, mpq_numref(amount));
	mpz_abs(scaled, scaled);
	mpz_mul_ui(scaled, scaled, 2);
	mpz_fdiv_q(scaled, scaled, mpq_denref(amount));
	mpz_cdiv_q_ui(scaled, scaled, 2);

	text = g_string_sized_new(mpz_sizeinbase(scaled, 10) + 2);
	g_string_set_size(text, strlen(mpz_get_str(text->str, 10, scaled)));
	while (text->len <= places)
		g_string_prepend_c(text, '0');
	if (places)
		g_string_insert_c(text, (gssize)(text->len - places), '.');
	if (mpq_sgn(amount) < 0 && mpz_sgn(scaled))
		g_string_prepend_c(text, '-');
	mpz_clear(scaled);
	return g_string_free(text, false);
}

char *money_format(const mpq_t amount)
{
	mp_bitcnt_t twos = mpz_scan1(mpq_denref(amount), 0), places;
	mpz_t rest, five;

	mpz_init(rest);
	mpz_init_set_ui(five, 5);
	mpz_fdiv_q_2exp(rest, mpq_denref(amount), twos);
	places = mpz_remove(rest, rest, five);
	places = mpz_cmp_ui(rest, 1) ? MONEY_ENDLESS_PLACES : MAX(places, twos);
	mpz_clears(rest, five, NULL);
	return money_round(amount, (unsigned int)places);
}

/* ISO 4217's minor units. */
char *money_due(const mpq_t amount, const char *currency)
{
	if (strstr("BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF", currency))
		return money_round(amount, 0);
	return money_round(amount, strstr("BHD IQD JOD KWD LYD OMR TND", currency) ? 3 : 2);
}

static void money_free_total(void *total)
{
	mpq_clear(total);
	g_free(total);
}

GTree *money_totals_new(void)
{
	return g_tree_new_full(ctl_compare, NULL, NULL, money_free_total);
}

void money_totals_add(GTree *totals, const char *currency, const mpq_t amount)
{
	mpq_ptr total = g_tree_lookup(totals, currency);

	if (!total) {
		total = g_malloc(sizeof(mpq_t));
		mpq_init(total);
		g_tree_insert(totals, (void *)currency, total);
	}
	mpq_add(total, total, amount);
}

char *money_totals_format(GTree *totals, bool due)
{
	GString *text = g_string_new(NULL);

	for (GTreeNode *node = g_tree_node_first(totals); node; node = g_tree_node_next(node)) {
		const char *currency = g_tree_node_key(node);
		g_autofree char *sum =
			due ? money_due(g_tree_node_value(node), currency) :
			      money_round(g_tree_node_value(node), MONEY_TABLE_PLACES);

		g_string_append_printf(text, "%s%s %s", text->len ? " + " : "", sum, currency);
	}
	return g_string_free(text, false);
}
