/* SPDX-License-Identifier: MIT */
/* What all of pmuvctl's commands share: options, errors and untrusted text. */
#ifndef CTL_CTL_H
#define CTL_CTL_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define CTL_EXIT_USAGE 2

typedef unsigned __int128 uint128_t;

struct decimal {
	char digits[40];
};

struct command {
	const char *name;
	const char *operands; /* as --help shows them */
	int least_operands, most_operands;
	const char *summary;
	const GOptionEntry *options[6]; /* up to the first NULL */
	int (*run)(char **operands);
};

#define CTL_OPTION(name, type, variable, help, value)                  \
	{                                                              \
		name, 0, 0, G_OPTION_ARG_##type, variable, help, value \
	}

/* Returns false. */
bool ctl_error(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

void ctl_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
_Noreturn void ctl_die(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Dies if there is an @error. */
void ctl_check(const GError *error);

/* Dies unless @text is a whole number up to @most. */
uint64_t ctl_number(const char *what, const char *text, uint64_t most);

/* Dies unless @text is one of @words, which end with NULL. Returns which. */
unsigned int ctl_choice(const char *what, const char *text, const char *const *words);

struct decimal ctl_decimal(uint128_t number);

/* For a GTree whose keys are strings. */
int ctl_compare(const void *a, const void *b, void *unused);

/* For services. Call the first before any thread starts. After the second, a signal kills. */
void ctl_hold_stop_signals(void);
void ctl_wait_for_stop(void);

/* A copy of @size bytes, or those before a NUL, by text_escape(). */
char *ctl_escape(const char *text, size_t size);

#endif
