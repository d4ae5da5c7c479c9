/* SPDX-License-Identifier: MIT */
/* CSV as spreadsheets save it: in any of their encodings and separators, and under any title. */
#ifndef CTL_SHEET_H
#define CTL_SHEET_H

#include <gmp.h>

#include "ctl/ctl.h"

struct sheet_row {
	unsigned int line;
	GPtrArray *cells; /* trimmed */
};

struct sheet {
	const char *name;
	char separator;
	char decimal_mark; /* that its numbers show, or 0 */
	struct sheet_row header;
	GArray *rows; /* of struct sheet_row: those after the header that are not empty */
};

/* All of a file, or of standard input for "-". Fails past @limit bytes. */
GString *sheet_load(const char *path, size_t limit, GError **error);

/* The header is the first row that has all the @required names, which end with NULL. */
struct sheet *sheet_parse(const char *name, const GString *bytes, const char *const *required,
			  GError **error);
void sheet_free(struct sheet *sheet);

/* -1 if there is no such column. Names match in any letter case. */
int sheet_column(const struct sheet *sheet, const char *name);

/* Empty if the row has no such cell. */
const char *sheet_cell(const struct sheet_row *row, int column);

/* Let @text's decimal mark, if it shows one, settle those of the sheet's other numbers. */
void sheet_learn_number(struct sheet *sheet, const char *text);

/* Returns NULL, or what is wrong with @text. */
const char *sheet_number(const struct sheet *sheet, const char *text, mpq_t number);

/* Returns false. */
bool sheet_fail(const struct sheet *sheet, unsigned int line, GError **error, const char *format,
		...) G_GNUC_PRINTF(4, 5);

#endif
