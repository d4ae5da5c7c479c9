/* SPDX-License-Identifier: MIT */
/* Rows of output: aligned for a person, as CSV (RFC 4180), or as a JSON array of objects. */
#ifndef CTL_TABLE_H
#define CTL_TABLE_H

#include "ctl/ctl.h"

enum table_format {
	TABLE_TEXT,
	TABLE_CSV,
	TABLE_JSON,
	TABLE_FORMATS
};

struct table;

extern const GOptionEntry table_options[];
extern const char *table_format_name; /* as --format gave it */

enum table_format table_chosen_format(void);

/* @columns has commas between the names. A row ends when each has its cell. */
struct table *table_new(FILE *out, enum table_format format, const char *columns);
void table_finish(struct table *table);

/* @text has been through ctl_escape(). No spreadsheet will take it for a formula. */
void table_text(struct table *table, const char *text);
void table_number(struct table *table, uint64_t number);

/* A count or an amount, or a marker in its place. JSON has it as a string unless it is an int64. */
void table_figure(struct table *table, const char *figure);
void table_amount(struct table *table, const char *decimal);

#endif
