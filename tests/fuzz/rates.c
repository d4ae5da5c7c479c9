// SPDX-License-Identifier: MIT
/* A card that is taken must also survive being frozen in an invoice. */
#include "ctl/billing/rates.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) bytes = g_string_new_len((const char *)data, (gssize)size);
	struct rates *rates = rates_parse("card", bytes, NULL), *thawed;
	g_autofree char *frozen = NULL, *again = NULL;

	if (!rates)
		return 0;
	frozen = rates_format(rates);
	thawed = rates_parse("frozen", g_string_assign(bytes, frozen), NULL);
	assert(thawed);
	again = rates_format(thawed);
	assert(g_str_equal(frozen, again));
	rates_free(thawed);
	rates_free(rates);
	return 0;
}
