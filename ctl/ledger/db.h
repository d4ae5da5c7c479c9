/* SPDX-License-Identifier: MIT */
/*
 * SQL, on SQLite or PostgreSQL. All work is in a transaction. After its first error the other calls
 * do nothing, and db_end() rolls back and reports it. Only one query is open at a time.
 */
#ifndef CTL_DB_H
#define CTL_DB_H

#include "ctl/ctl.h"

struct db;

struct db_driver {
	const char *begin_reading, *begin_writing;
	const char *lock_schema;  /* against others who would create it */
	const char *count_tables; /* ours and others' */
	const char *has_ledger;
	const char *table_options;
	void (*prepare)(struct db *db); /* before a transaction */
	void (*run)(struct db *db, const char *sql);
	void (*query)(struct db *db, const char *sql);
	bool (*next)(struct db *db);
	const char *(*text)(struct db *db, int column);
	char *(*quote)(struct db *db, const char *text);
	void (*keep)(struct db *db); /* once it is known to be a ledger that we will write to */
	void (*close)(struct db *db);
};

struct db {
	const struct db_driver *driver;
	char *name; /* for messages, and so with no password */
	GError *error;
	GPtrArray *quoted;
};

struct db *db_sqlite_open(const char *path, bool create, GError **error);
struct db *db_postgres_open(const char *url, GError **error);

/* @where is a file, or a postgresql:// URL. */
struct db *db_open(const char *where, bool create, GError **error);
void db_close(struct db *db);

/* A reader sees one instant. A writer's end is durable. */
void db_begin(struct db *db, bool writing);
bool db_end(struct db *db, GError **error);

/* Ends the transaction, and dies if it has failed. */
void db_finish(struct db *db);

/* Fail the transaction, unless it has failed already. */
void db_fail(struct db *db, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A literal for valid UTF-8, which lasts until db_end(). All text goes into SQL this way. */
const char *db_quote(struct db *db, const char *text);

void db_run(struct db *db, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Call db_next() until it returns false. sum() does not overflow. */
void db_query(struct db *db, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool db_next(struct db *db);

/* Of the current row. NULL is a NULL pointer, or 0. */
const char *db_text(struct db *db, int column);
int64_t db_integer(struct db *db, int column);
uint128_t db_sum(struct db *db, int column);

/* The first column of a query's only row, or 0. */
int64_t db_query_integer(struct db *db, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
