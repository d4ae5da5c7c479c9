// SPDX-License-Identifier: MIT
/* compare: a gate for CI, between the counts of two runs, or of two suites. */
#include <math.h>
#include <stdlib.h>

#include "ctl/commands.h"
#include "ctl/compare/outcome.h"

#define COMPARE_EXIT_REFUSED 2

struct comparison {
	GString *rows;
	const char *scenario; /* NULL unless suites are compared */
	unsigned int compared, failed;
	GHashTable *events; /* that were seen */
};

/* In the first two, each is [EVENT=]NUMBER. */
static char **compare_thresholds, **compare_floors, **compare_events;
static gboolean compare_all;

static const char *compare_number_of(const char *setting)
{
	const char *equals = strrchr(setting, '=');

	return equals ? equals + 1 : setting;
}

static bool compare_names(const char *setting, const char *event)
{
	size_t length = (size_t)(compare_number_of(setting) - setting);

	return length == strlen(event) + 1 && !g_ascii_strncasecmp(setting, event, length - 1);
}

/* The last setting that names @event; or with @general, else the last that names none. */
static double compare_find(char **settings, const char *event, bool general, double usual)
{
	double named = NAN;

	for (; settings && *settings; settings++) {
		double number = g_ascii_strtod(compare_number_of(*settings), NULL);

		if (compare_names(*settings, event))
			named = number;
		else if (general && !strchr(*settings, '='))
			usual = number;
	}
	return isnan(named) ? usual : named;
}

/* Waiting for a pCPU is no work, and varies too much to judge unasked. */
static double compare_threshold(const char *event)
{
	bool is_work = !g_str_equal(event, "steal-clock");

	return compare_find(compare_thresholds, event, is_work, is_work ? 1 : INFINITY);
}

/* docs/ci.md has the noise that these lie above. */
static double compare_floor(const char *event)
{
	double usual = 5e6;

	if (g_str_has_suffix(event, ":u"))
		usual = 1e4;
	else if (g_str_equal(event, "hypervisor-clock"))
		usual = 2e6;
	else if (g_str_equal(event, "cgroup-switches"))
		usual = 100;
	return compare_find(compare_floors, event, true, usual);
}

static bool compare_check_numbers(const char *option, char **settings, const char *unit,
				  GError **error)
{
	for (; settings && *settings; settings++) {
		const char *text = compare_number_of(*settings);
		char *end;
		double number = g_ascii_strtod(text, &end);

		if (end == text || isnan(number) || number < 0 || (*end && !g_str_equal(end, unit)))
			return ctl_error(error, "--%s %s is not [EVENT=]NUMBER, such as %s", option,
					 *settings, *unit ? "0.5%" : "cycles=1E6");
	}
	return true;
}

/* A misspelt event would leave a gate that nothing can fail. */
static bool compare_check_events(GHashTable *seen, char **settings, bool with_number,
				 GError **error)
{
	for (; settings && *settings; settings++) {
		gssize length = with_number ? compare_number_of(*settings) - *settings - 1 : -1;
		g_autofree char *event = g_ascii_strdown(*settings, length);

		if ((!with_number || length >= 0) && !g_hash_table_contains(seen, event))
			return ctl_error(error, "these runs have no count of '%s'", event);
	}
	return true;
}

static bool compare_wants(const char *event)
{
	for (char **wanted = compare_events; wanted && *wanted; wanted++)
		if (!g_ascii_strcasecmp(*wanted, event))
			return true;
	return !compare_events;
}

/* As code, in which only these two characters could do anything. */
static void compare_add_text(GString *row, const char *text)
{
	g_autofree char *safe = ctl_escape(text, strlen(text));

	g_string_append(row, "| `");
	for (const char *next = safe; *next; next++)
		g_string_append_printf(row, strchr("`|", *next) ? "\\x%02x" : "%c", *next);
	g_string_append(row, "` ");
}

/* NULL if the change is within its limits. Failures are in bold. */
static const char *compare_judge(const char *event, const uint128_t *base, const uint128_t *new)
{
	long double before = base ? (long double)*base : 0, after = new ? (long double)*new : 0;
	double percent = compare_threshold(event);

	if (!new)
		return "**lost**";
	if (isinf(percent) || fabsl(after - before) <= compare_floor(event) ||
	    100 * fabsl(after - before) <= percent * before)
		return base ? NULL : "new";
	return after > before ? "**more**" : "less";
}

static void compare_row(struct comparison *comparison, const char *key, const uint128_t *base,
			const uint128_t *new)
{
	g_auto(GStrv) names = g_strsplit(key, "\t", 3);
	const char *verdict = compare_judge(names[2], base, new);
	GString *rows = comparison->rows;

	g_hash_table_add(comparison->events, g_strdup(names[2]));
	if (!compare_wants(names[2]))
		return;
	comparison->compared++;
	comparison->failed += verdict && *verdict == '*';
	if (!verdict && !compare_all && !g_str_equal(names[1], OUTCOME_TOTAL))
		return;
	if (comparison->scenario)
		compare_add_text(rows, comparison->scenario);
	for (char **name = names; *name; name++)
		compare_add_text(rows, *name);
	g_string_append_printf(rows, "| %s | %s | ", base ? ctl_decimal(*base).digits : "",
			       new ? ctl_decimal(*new).digits : "");
	if (base && new &&*base)
		g_string_append_printf(rows, "%+.3Lf%%",
				       100 * (long double)*new / (long double)*base - 100);
	g_string_append_printf(rows, " | %s |\n", verdict ? verdict : "ok");
}

static void compare_counts(struct comparison *comparison, GTree *base, GTree *new)
{
	GTreeNode *left = g_tree_node_first(base), *right = g_tree_node_first(new);

	while (left || right) {
		int order = !left  ? 1 :
			    !right ? -1 :
				     strcmp(g_tree_node_key(left), g_tree_node_key(right));

		compare_row(comparison, g_tree_node_key(order <= 0 ? left : right),
			    order <= 0 ? g_tree_node_value(left) : NULL,
			    order >= 0 ? g_tree_node_value(right) : NULL);
		left = order <= 0 ? g_tree_node_next(left) : left;
		right = order >= 0 ? g_tree_node_next(right) : right;
	}
}

static bool compare_runs(struct comparison *comparison, const char *base_path, const char *new_path,
			 GError **error)
{
	__attribute__((cleanup(outcome_clear))) struct outcome base = { 0 }, new = { 0 };

	if (!outcome_load(&base, base_path, error) || !outcome_load(&new, new_path, error) ||
	    !outcome_same_setup(&base, &new, error))
		return false;
	compare_counts(comparison, base.counts, new.counts);
	return true;
}

/* The folders in @path that each hold a run, in order. */
static GList *compare_list_suite(const char *path)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	GList *names = NULL;

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		g_autofree char *record = g_build_filename(path, name, OUTCOME_FILE, NULL);

		if (g_file_test(record, G_FILE_TEST_EXISTS))
			names = g_list_prepend(names, g_strdup(name));
	}
	return g_list_sort_with_data(names, ctl_compare, NULL);
}

static bool compare_paths(struct comparison *comparison, const char *base, const char *new,
			  GError **error)
{
	g_autofree char *record = g_build_filename(base, OUTCOME_FILE, NULL);
	GList *names = g_file_test(record, G_FILE_TEST_EXISTS) ? NULL : compare_list_suite(base);
	bool compared = names || compare_runs(comparison, base, new, error);

	g_string_prepend(comparison->rows, names ? "|---|---|---|---|--:|--:|--:|---|\n" :
						   "|---|---|---|--:|--:|--:|---|\n");
	g_string_prepend(comparison->rows,
			 "| Tenant | Cgroup | Event | Base | New | Change | Verdict |\n");
	g_string_prepend(comparison->rows, names ? "| Scenario " : "");
	for (GList *name = names; compared && name; name = name->next) {
		g_autofree char *left = g_build_filename(base, name->data, NULL);
		g_autofree char *right = g_build_filename(new, name->data, NULL);

		comparison->scenario = name->data;
		compared = compare_runs(comparison, left, right, error);
	}
	g_list_free_full(names, g_free);
	return compared;
}

static int compare_run(char **operands)
{
	g_autoptr(GHashTable) events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) rows = g_string_new(NULL);
	struct comparison comparison = { .rows = rows, .events = events };
	g_autoptr(GError) error = NULL;

	if (!compare_check_numbers("threshold", compare_thresholds, "%", &error) ||
	    !compare_check_numbers("floor", compare_floors, "", &error) ||
	    !compare_paths(&comparison, operands[0], operands[1], &error) ||
	    !compare_check_events(events, compare_events, false, &error) ||
	    !compare_check_events(events, compare_thresholds, true, &error) ||
	    !compare_check_events(events, compare_floors, true, &error)) {
		ctl_warn("%s", error->message);
		return COMPARE_EXIT_REFUSED;
	}
	printf("%s\n%s: %u of %u counts have grown past their limits, or are lost.\n", rows->str,
	       comparison.failed ? "**Failed**" : "Passed", comparison.failed, comparison.compared);
	return comparison.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const GOptionEntry compare_options[] = {
	CTL_OPTION("threshold", STRING_ARRAY, &compare_thresholds,
		   "The growth that is allowed (default: 1%); may be repeated", "[EVENT=]PERCENT"),
	CTL_OPTION("floor", STRING_ARRAY, &compare_floors,
		   "A change of up to this always passes (default: by event); may be repeated",
		   "[EVENT=]COUNT"),
	CTL_OPTION("event", STRING_ARRAY, &compare_events, "Compare only this; may be repeated",
		   "EVENT"),
	CTL_OPTION("all", NONE, &compare_all, "List the cgroups that pass too", NULL),
	G_OPTION_ENTRY_NULL,
};

const struct command compare_command = {
	.name = "compare",
	.operands = "BASE NEW",
	.least_operands = 2,
	.most_operands = 2,
	.summary = "Fail if the counts in one of the runner's --out folders exceed another's",
	.options = { compare_options },
	.run = compare_run,
};
