// SPDX-License-Identifier: MIT
/* Numbers as spreadsheets write them: 0.002, 0,002, 1.00E+09, 1,000,000, 1 000 000,5. */
#include "ctl/billing/money.h"
#include "ctl/billing/sheet.h"

#define NUMBER_MAX_LENGTH 64

/* Groups: the whole part, its separator, the fraction and the exponent. */
#define NUMBER_PATTERN(mark, other)                                                       \
	"^\\+?(?=\\" mark "?\\d)(\\d*|[1-9]\\d{0,2}([" other " '_])\\d{3}(?:\\2\\d{3})*)" \
	"(?:\\" mark "(\\d*))?(?:[eE]([-+]?\\d{1,2}))?$"

static GMatchInfo *number_match(const char *text, char mark)
{
	static GRegex *with_point, *with_comma;
	g_autoptr(GMatchInfo) match = NULL;

	if (!with_point) {
		with_point = g_regex_new(NUMBER_PATTERN(".", ","), G_REGEX_RAW, 0, NULL);
		with_comma = g_regex_new(NUMBER_PATTERN(",", "."), G_REGEX_RAW, 0, NULL);
	}
	if (strlen(text) > NUMBER_MAX_LENGTH ||
	    !g_regex_match(mark == '.' ? with_point : with_comma, text, 0, &match))
		return NULL;
	return g_steal_pointer(&match);
}

static bool number_read(const char *text, char mark, mpq_t number)
{
	g_autoptr(GMatchInfo) match = number_match(text, mark);
	g_autofree char *fraction = match ? g_match_info_fetch(match, 3) : NULL;
	g_autofree char *exponent = match ? g_match_info_fetch(match, 4) : NULL;
	mpz_ptr digits = mpq_numref(number), divisor = mpq_denref(number);
	long power;

	if (!match)
		return false;
	mpz_set_ui(digits, 0);
	for (; *text && g_ascii_tolower(*text) != 'e'; text++) {
		if (g_ascii_isdigit(*text)) {
			mpz_mul_ui(digits, digits, 10);
			mpz_add_ui(digits, digits, (unsigned long)(*text - '0'));
		}
	}
	power = (exponent ? g_ascii_strtoll(exponent, NULL, 10) : 0) -
		(long)(fraction ? strlen(fraction) : 0);
	mpz_ui_pow_ui(divisor, 10, (unsigned long)ABS(power));
	if (power > 0) {
		mpz_mul(digits, digits, divisor);
		mpz_set_ui(divisor, 1);
	}
	mpq_canonicalize(number);
	return true;
}

void sheet_learn_number(struct sheet *sheet, const char *text)
{
	g_autoptr(GMatchInfo) with_point = number_match(text, '.'),
			      with_comma = number_match(text, ',');
	char mark = with_point ? '.' : ',';

	if (!with_point != !with_comma)
		sheet->decimal_mark =
			!sheet->decimal_mark || sheet->decimal_mark == mark ? mark : '?';
}

const char *sheet_number(const struct sheet *sheet, const char *text, mpq_t number)
{
	g_autoptr(GMatchInfo) with_point = number_match(text, '.'),
			      with_comma = number_match(text, ',');
	const char *mark = strpbrk(text, ".,");
	char chosen = with_point ? '.' : ',';
	g_autofree char *plain = NULL;

	if (with_point && with_comma && mark) {
		chosen = sheet->decimal_mark;
		if (!chosen && sheet->separator == ',' && *mark == '.')
			chosen = '.';
		/* Nobody sets off thousands before an exponent. */
		if (strpbrk(text, "eE"))
			chosen = *mark;
		if (chosen != '.' && chosen != ',')
			return "is ambiguous: its mark could set off thousands or decimals; leave it out, or add a fourth decimal";
	}
	if (!number_read(text, chosen, number))
		return *text == '-' ? "is negative" : "is not a number such as 0.002 or 1E9";
	/* An invoice keeps it as a plain decimal, and must be able to read that again. */
	plain = money_format(number);
	return strlen(plain) > NUMBER_MAX_LENGTH ? "has more than 64 characters in full" : NULL;
}
