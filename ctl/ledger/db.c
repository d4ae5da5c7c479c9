// SPDX-License-Identifier: MIT
#include "ctl/ledger/db.h"

#define DB_FORMAT(format)                                        \
	({                                                       \
		va_list arguments;                               \
		char *formatted;                                 \
		va_start(arguments, format);                     \
		formatted = g_strdup_vprintf(format, arguments); \
		va_end(arguments);                               \
		formatted;                                       \
	})

struct db *db_open(const char *where, bool create, GError **error)
{
	bool is_url =
		g_str_has_prefix(where, "postgresql://") || g_str_has_prefix(where, "postgres://");
	struct db *db =
		is_url ? db_postgres_open(where, error) : db_sqlite_open(where, create, error);

	if (db)
		db->quoted = g_ptr_array_new_with_free_func(g_free);
	return db;
}

void db_close(struct db *db)
{
	db->driver->close(db);
	g_clear_error(&db->error);
	g_ptr_array_unref(db->quoted);
	g_free(db->name);
	g_free(db);
}

void db_fail(struct db *db, const char *format, ...)
{
	g_autofree char *cause = DB_FORMAT(format);

	ctl_error(&db->error, "%s: %s", db->name, g_strchomp(g_strdelimit(cause, "\n\t", ' ')));
}

void db_begin(struct db *db, bool writing)
{
	if (db->driver->prepare)
		db->driver->prepare(db);
	db_run(db, "%s", writing ? db->driver->begin_writing : db->driver->begin_reading);
}

bool db_end(struct db *db, GError **error)
{
	db_run(db, "COMMIT");
	g_ptr_array_set_size(db->quoted, 0);
	if (!db->error)
		return true;
	db->driver->run(db, "ROLLBACK");
	g_propagate_error(error, g_steal_pointer(&db->error));
	return false;
}

void db_finish(struct db *db)
{
	GError *error = NULL;

	db_end(db, &error);
	ctl_check(error);
}

const char *db_quote(struct db *db, const char *text)
{
	char *literal = db->driver->quote(db, text);

	g_ptr_array_add(db->quoted, literal);
	return literal;
}

void db_run(struct db *db, const char *format, ...)
{
	g_autofree char *sql = DB_FORMAT(format);

	if (!db->error)
		db->driver->run(db, sql);
}

void db_query(struct db *db, const char *format, ...)
{
	g_autofree char *sql = DB_FORMAT(format);

	if (!db->error)
		db->driver->query(db, sql);
}

bool db_next(struct db *db)
{
	return db->driver->next(db);
}

const char *db_text(struct db *db, int column)
{
	return db->driver->text(db, column);
}

int64_t db_integer(struct db *db, int column)
{
	const char *text = db_text(db, column);

	return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

uint128_t db_sum(struct db *db, int column)
{
	uint128_t sum = 0;

	for (const char *digit = db_text(db, column); digit && *digit; digit++) {
		if (!g_ascii_isdigit(*digit))
			db_fail(db, "the ledger is damaged: a count is not a whole number");
		sum = sum * 10 + (uint8_t)(*digit - '0');
	}
	return sum;
}

int64_t db_query_integer(struct db *db, const char *format, ...)
{
	g_autofree char *sql = DB_FORMAT(format);
	int64_t integer = 0;

	for (db_query(db, "%s", sql); db_next(db);)
		integer = db_integer(db, 0);
	return integer;
}
