// SPDX-License-Identifier: MIT
#include "ctl/ledger/ledger.h"

static const struct {
	const char *name, *columns, *key;
	bool has_counts;
} ledger_tables[] = {
	{ "pmuvisor", "format INTEGER NOT NULL", "format", false },
	{ "run",
	  "id INTEGER NOT NULL, boot_id TEXT NOT NULL UNIQUE, host TEXT NOT NULL,"
	  " started BIGINT NOT NULL, sequence BIGINT NOT NULL, reported BIGINT NOT NULL,"
	  " collected BIGINT NOT NULL, final INTEGER NOT NULL",
	  "id", false },
	{ "event",
	  "run INTEGER NOT NULL, position INTEGER NOT NULL, name TEXT NOT NULL,"
	  " supported INTEGER NOT NULL",
	  "run, position", false },
	{ "pass",
	  "run INTEGER NOT NULL, since BIGINT NOT NULL, until BIGINT NOT NULL,"
	  " began BIGINT NOT NULL, ended BIGINT NOT NULL, late INTEGER NOT NULL",
	  "run, until", false },
	{ "tenant",
	  "id INTEGER NOT NULL, run INTEGER NOT NULL, name TEXT NOT NULL, account TEXT NOT NULL",
	  "id", false },
	{ "source",
	  "tenant INTEGER NOT NULL, kind INTEGER NOT NULL, number BIGINT NOT NULL, parent BIGINT,"
	  " boot BIGINT, flags INTEGER, updated BIGINT, name TEXT, path TEXT",
	  "tenant, kind, number", true },
	{ "usage",
	  "tenant INTEGER NOT NULL, kind INTEGER NOT NULL, number BIGINT NOT NULL,"
	  " since BIGINT NOT NULL, until BIGINT NOT NULL",
	  "tenant, kind, number, until", true },
	{ "invoice",
	  "number INTEGER NOT NULL, account TEXT NOT NULL, since BIGINT NOT NULL,"
	  " until BIGINT NOT NULL, issued BIGINT NOT NULL, rates TEXT NOT NULL, total TEXT NOT NULL,"
	  " currency TEXT NOT NULL, as_table TEXT NOT NULL, as_csv TEXT NOT NULL,"
	  " as_json TEXT NOT NULL",
	  "number", false },
	{ "invoice_line",
	  "invoice INTEGER NOT NULL, position INTEGER NOT NULL, period_of INTEGER NOT NULL,"
	  " host TEXT NOT NULL, tenant TEXT NOT NULL, event TEXT NOT NULL,"
	  " rate INTEGER NOT NULL, count TEXT NOT NULL",
	  "invoice, position", false },
};

static const char *ledger_where;

const GOptionEntry ledger_options[] = {
	CTL_OPTION("ledger", FILENAME, &ledger_where,
		   "An SQLite file, or a postgresql:// URL (default: $PMUV_LEDGER)", "LEDGER"),
	G_OPTION_ENTRY_NULL,
};

char *ledger_columns(unsigned int count, const char *pattern)
{
	GString *list = g_string_new(NULL);

	for (unsigned int column = 0; column < count; column++) {
		for (const char *next = pattern; *next; next++) {
			if (*next == '#')
				g_string_append_printf(list, "c%u", column);
			else
				g_string_append_c(list, *next);
		}
	}
	return g_string_free(list, false);
}

static void ledger_create(struct db *db)
{
	g_autofree char *counts = ledger_columns(PMUV_MAX_METER_EVENTS, ", # BIGINT");

	for (size_t i = 0; i < G_N_ELEMENTS(ledger_tables); i++)
		db_run(db, "CREATE TABLE %s (%s%s, PRIMARY KEY (%s)) %s", ledger_tables[i].name,
		       ledger_tables[i].columns, ledger_tables[i].has_counts ? counts : "",
		       ledger_tables[i].key, db->driver->table_options);
	db_run(db, "CREATE INDEX source_unplaced ON source (tenant, number) WHERE path IS NULL");
	db_run(db, "INSERT INTO pmuvisor VALUES (%d)", LEDGER_FORMAT);
}

static void ledger_check(struct db *db, enum ledger_access access)
{
	int64_t format;

	if (access == LEDGER_CREATE) {
		db_run(db, "%s", db->driver->lock_schema);
		if (!db_query_integer(db, "%s", db->driver->count_tables))
			ledger_create(db);
	}
	if (!db_query_integer(db, "%s", db->driver->has_ledger))
		db_fail(db, "this is not a pmuvisor ledger");
	format = db_query_integer(db, "SELECT format FROM pmuvisor");
	if (format != LEDGER_FORMAT)
		db_fail(db,
			"the ledger has format %ld, but this pmuvctl knows only %d: use a newer one",
			format, LEDGER_FORMAT);
}

struct db *ledger_open(const char *where, enum ledger_access access, GError **error)
{
	struct db *db = db_open(where, access == LEDGER_CREATE, error);

	if (!db)
		return NULL;
	db_begin(db, access == LEDGER_CREATE);
	ledger_check(db, access);
	if (!db_end(db, error)) {
		db_close(db);
		return NULL;
	}
	if (access == LEDGER_CREATE && db->driver->keep)
		db->driver->keep(db);
	return db;
}

struct db *ledger_open_chosen(enum ledger_access access)
{
	const char *where = ledger_where ? ledger_where : g_getenv("PMUV_LEDGER");
	GError *error = NULL;
	struct db *db;

	if (!where)
		ctl_die("which ledger? Give --ledger FILE, or set PMUV_LEDGER");
	db = ledger_open(where, access, &error);
	ctl_check(error);
	return db;
}

void ledger_lock(struct db *db)
{
	db_run(db, "UPDATE pmuvisor SET format = format");
}
