// SPDX-License-Identifier: MIT
#include "ctl/billing/statement.h"

#include "ctl/billing/calendar.h"
#include "ctl/billing/tiers.h"
#include "lib/workload.h"

/* The state of one statement_each(). */
struct gathering {
	struct statement *statement;
	statement_visitor *visit;
	void *context;
	GTree *lines;
	GHashTable *chosen;   /* These are the ids of the tenancies that match the filter. */
	GPtrArray *stand_ins; /* Each is a tenancy for the charges of a whole account. */
	GArray *noted;	      /* This has one example of each kind of charge that needs a note. */
	GArray *undivided;    /* These are a tenancy's totals, which its parts are dividing. */
};

/* What is left of one event's count in one stretch. */
struct undivided {
	const struct charge *first;
	struct tiers tiers;
};

const char *const statement_by_names[] = { "host", "account", "tenant",	   "cgroup",
					   "vcpu", "pod",     "container", "unit",
					   "day",  "hour",    NULL };

static struct usage_filter statement_filter;
static const char *statement_from, *statement_to, *statement_month;

const GOptionEntry statement_options[] = {
	CTL_OPTION("month", STRING, &statement_month,
		   "The period is this calendar month, or the last one", "YYYY-MM|last"),
	CTL_OPTION("from", STRING, &statement_from, "Start of the period, which is in it (UTC)",
		   "TIME"),
	CTL_OPTION("to", STRING, &statement_to, "End of the period, which is not in it", "TIME"),
	CTL_OPTION("host", STRING, &statement_filter.host, "Only this host", "NAME"),
	CTL_OPTION("tenant", STRING, &statement_filter.tenant, "Only this tenant", "NAME"),
	CTL_OPTION("account", STRING, &statement_filter.account, "Only this billing account",
		   "NAME"),
	G_OPTION_ENTRY_NULL,
};

static struct period statement_chosen_month(void)
{
	int64_t time;

	if (statement_from || statement_to)
		ctl_die_usage("give either --month, or --from and --to");
	if (!g_ascii_strcasecmp(statement_month, "last"))
		return calendar_month(calendar_month(utc_now()).since - 1);
	if (strlen(statement_month) != strlen("2026-01") || !utc_parse(statement_month, &time))
		ctl_die_usage("--month must be 'last' or a month such as 2026-01, not '%s'",
			      statement_month);
	return calendar_month(time);
}

void statement_choose(struct statement *statement)
{
	statement->filter = statement_filter;
	statement->period.since = utc_option("--from", statement_from, 0);
	statement->period.until = utc_option("--to", statement_to, UTC_NEVER);
	if (statement_month)
		statement->period = statement_chosen_month();
	if (statement->period.since > statement->period.until)
		ctl_die_usage("the period ends before it starts");
	if (calendar_is_empty(statement->period))
		ctl_warn("the period is empty, because it ends just before --to");
}

static void statement_add_event(struct statement *statement, const char *event)
{
	if (!g_ptr_array_find(statement->events, event, NULL))
		g_ptr_array_add(statement->events, (void *)event);
}

static void statement_prepare(struct statement *statement)
{
	statement->events = g_ptr_array_new();
	statement->notes = g_tree_new_full(ctl_compare, NULL, g_free, NULL);
	for (unsigned int i = 0; i < statement->tenancies->len; i++) {
		const struct tenancy *tenancy =
			&g_array_index(statement->tenancies, struct tenancy, i);

		for (unsigned int j = 0; j < tenancy->event_count; j++)
			statement_add_event(statement, tenancy->events[j]);
		usage_note_gaps(statement->db, tenancy, statement->period, statement->notes);
	}
	statement_add_event(statement, g_intern_static_string(USAGE_VCPUS_HELD));
	statement_add_event(statement, g_intern_static_string(USAGE_MEMORY_HELD));
	statement_add_event(statement, g_intern_static_string(USAGE_VCPUS_GRANTED));
}

/* Returns the time from the start of the first tenancy to the last report of any tenancy. */
static struct period statement_life(const struct statement *statement)
{
	struct period life = { UTC_NEVER, 0 };

	for (unsigned int i = 0; i < statement->tenancies->len; i++)
		life = calendar_span(
			life, g_array_index(statement->tenancies, struct tenancy, i).reported);
	return life;
}

/* A mistyped month would otherwise give an empty bill, with nothing to say why. */
static void statement_warn_if_outside(const struct statement *statement)
{
	struct period life = statement_life(statement);

	if (!calendar_is_empty(life) &&
	    (statement->period.until < life.since || statement->period.since > life.until))
		ctl_warn("there is no usage in this period: the ledger has usage from %s to %s",
			 utc_format(life.since).text, utc_format(life.until).text);
}

void statement_select(struct statement *statement)
{
	const struct usage_filter *filter = &statement->filter;

	statement->tenancies = usage_tenancies(statement->db, filter);
	if (!statement->tenancies->len && (filter->host || filter->tenant || filter->account))
		db_fail(statement->db,
			"no such tenant, host or account: 'pmuvctl usage' lists tenants, and accounts with --by account");
	statement_warn_if_outside(statement);
	if (filter->host || filter->tenant)
		statement->siblings = usage_tenancies(
			statement->db, &(struct usage_filter){ .account = filter->account });
	else
		statement->siblings = g_array_ref(statement->tenancies);
}

void statement_open(struct statement *statement)
{
	statement_select(statement);
	statement_prepare(statement);
}

void statement_open_account(struct statement *statement, const struct tenancy *tenancies,
			    size_t count, const struct tenancy *tenant)
{
	statement->filter = (struct usage_filter){ .tenant = tenant ? tenant->name : NULL };
	statement->tenancies = g_array_new(false, false, sizeof(struct tenancy));
	statement->siblings = g_array_new(false, false, sizeof(struct tenancy));
	g_array_append_vals(statement->siblings, tenancies, (unsigned int)count);
	for (size_t i = 0; i < count; i++)
		if (!tenant || usage_same_tenant(tenant, &tenancies[i]))
			g_array_append_vals(statement->tenancies, &tenancies[i], 1);
	statement_prepare(statement);
}

static int statement_compare_accounts(const void *account, const void *tenancy)
{
	return strcmp(account, ((const struct tenancy *)tenancy)->account);
}

const struct tenancy *statement_siblings(const struct statement *statement, size_t index,
					 size_t *count)
{
	const char *account = g_array_index(statement->tenancies, struct tenancy, index).account;
	const struct tenancy *all = (void *)statement->siblings->data;
	const struct tenancy *first = bsearch(account, all, statement->siblings->len, sizeof(*all),
					      statement_compare_accounts);

	while (first > all && first[-1].account == account)
		first--;
	*count = pricing_account_size(statement->siblings, (size_t)(first - all));
	return first;
}

void statement_close(struct statement *statement)
{
	g_array_unref(statement->tenancies);
	g_array_unref(statement->siblings);
	g_clear_pointer(&statement->events, g_ptr_array_unref);
	g_clear_pointer(&statement->notes, g_tree_unref);
}

struct period statement_extent(const struct statement *statement)
{
	struct period life = statement_life(statement), extent = statement->period;

	if (extent.until == UTC_NEVER)
		extent.until = MAX(extent.since, calendar_step(life.until, NS_PER_SECOND).until);
	if (!extent.since)
		extent.since = MIN(extent.until, calendar_step(life.since, NS_PER_SECOND).since);
	return extent;
}

#define STATEMENT_NOTE(statement, ...) \
	g_tree_insert((statement)->notes, g_strdup_printf(__VA_ARGS__), NULL)

void statement_note_charges(struct statement *statement, const GArray *charges)
{
	g_autoptr(GHashTable) unpriced = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) names = g_string_new(NULL);
	bool split = false;

	for (unsigned int i = 0; i < charges->len; i++) {
		const struct charge *charge = &g_array_index(charges, struct charge, i);

		split |= charge->split;
		if (statement->rates && !charge->rate && charge->count)
			g_hash_table_add(unpriced, (void *)charge->event);
		if (charge->unsupported && (charge->rate || !statement->rates))
			STATEMENT_NOTE(statement, "Host %s cannot count %s.", charge->tenancy->host,
				       charge->event);
		if (charge->inexact && (charge->rate || !statement->rates))
			STATEMENT_NOTE(
				statement,
				"Host %s failed its self-test for %s, so its counts of that event may be inexact.",
				charge->tenancy->host, charge->event);
	}
	for (unsigned int i = 0; i < statement->events->len; i++)
		if (g_hash_table_contains(unpriced, statement->events->pdata[i]))
			g_string_append_printf(names, ", %s", (char *)statement->events->pdata[i]);
	if (names->len)
		STATEMENT_NOTE(statement, "Usage with no price is not charged: %s.",
			       names->str + 2);
	if (split)
		STATEMENT_NOTE(
			statement,
			"Some usage spans an end of the period or a change of rate, and is split in proportion to time.");
}

static int64_t statement_step(enum statement_by by)
{
	return by == BY_DAY ? NS_PER_DAY : by == BY_HOUR ? NS_PER_HOUR : 0;
}

/* Tells whether the view needs the rows of each cgroup or vCPU, and not only a tenant's totals. */
static bool statement_reads_parts(enum statement_by by)
{
	return by >= BY_CGROUP && !statement_step(by);
}

static char *statement_part_of_usage(enum statement_by by, const struct usage *usage)
{
	const char *path = usage->path ? usage->path : "(unknown)", *part;
	struct workload workload;

	if (by == BY_CGROUP)
		return g_strdup(path);
	if (by == BY_VCPU)
		return usage->kind == PMUV_RECORD_VCPU ? g_strdup_printf("%lu", usage->number) :
							 g_strdup(STATEMENT_NO_PART);
	workload = workload_of(path);
	part = by == BY_POD	  ? workload.pod :
	       by == BY_CONTAINER ? workload.container :
				    workload.unit;
	return g_strdup(*part ? part : STATEMENT_NO_PART);
}

static char *statement_part_of_charge(const struct statement *statement,
				      const struct charge *charge)
{
	enum statement_by by = statement->by;

	if (by == BY_DAY)
		return g_strdup(calendar_format(charge->period.since, "%F").text);
	if (by == BY_HOUR)
		return g_strdup(utc_format(calendar_step(charge->period.since,
							 statement->step ?: NS_PER_HOUR)
						   .since)
					.text);
	return g_strdup(by < BY_CGROUP ? "" : STATEMENT_NO_PART);
}

/* Lines are in the order of their keys. */
static char *statement_key(enum statement_by by, const struct tenancy *tenancy, const char *part,
			   uint64_t instance)
{
	switch (by) {
	case BY_HOST:
		return g_strdup(tenancy->host);
	case BY_ACCOUNT:
		return g_strdup(tenancy->account);
	case BY_TENANT:
		return g_strjoin("\n", tenancy->account, tenancy->home, tenancy->name, NULL);
	case BY_CGROUP:
		return g_strdup_printf("%s\n%010lx%016lx", part, tenancy->id, instance);
	case BY_VCPU:
		return g_strdup_printf("%8s", part);
	default:
		return g_strdup(part);
	}
}

/* Takes @part over. */
static struct line *statement_find_line(struct gathering *gathering, const struct tenancy *tenancy,
					char *part, uint64_t instance)
{
	char *key = statement_key(gathering->statement->by, tenancy, part, instance);
	struct line *line = g_tree_lookup(gathering->lines, key);

	if (line) {
		g_free(key);
		g_free(part);
		return line;
	}
	line = g_new(struct line, 1);
	*line = (struct line){ tenancy, part, instance, .charges = pricing_new_charges() };
	g_tree_insert(gathering->lines, key, line);
	return line;
}

static void statement_free_line(void *argument)
{
	struct line *line = argument;

	g_array_unref(line->charges);
	g_free(line->part);
	g_free(line);
}

static void statement_add_charge(const struct statement *statement, struct line *line,
				 const struct charge *addition)
{
	for (unsigned int i = line->charges->len; i--;) {
		struct charge *charge = &g_array_index(line->charges, struct charge, i);

		if (charge->event != addition->event || charge->rate != addition->rate ||
		    charge->unsupported != addition->unsupported ||
		    (statement->unbroken && charge->period.until < addition->period.since))
			continue;
		charge->period = calendar_span(charge->period, addition->period);
		charge->count += addition->count;
		charge->split |= addition->split;
		charge->gap |= addition->gap;
		charge->inexact |= addition->inexact;
		if (charge->months)
			mpq_add(charge->months, charge->months, addition->months);
		return;
	}
	pricing_append(line->charges, addition);
}

static void statement_divide(struct gathering *gathering, struct line *line,
			     struct undivided *undivided, uint128_t count, bool split)
{
	uint128_t shares[RATES_MAX_TIERS];

	tiers_take(&undivided->tiers, count, shares);
	for (unsigned int i = 0; i < undivided->tiers.count; i++) {
		struct charge share = undivided->first[i];

		share.count = shares[i];
		share.split = split;
		if (share.count || (!i && !count))
			statement_add_charge(gathering->statement, line, &share);
	}
}

static void statement_gather_part(const struct usage *usage, void *context)
{
	struct gathering *gathering = context;
	enum statement_by by = gathering->statement->by;
	struct line *line = statement_find_line(gathering, usage->tenancy,
						statement_part_of_usage(by, usage), usage->number);
	struct undivided *undivided = (void *)gathering->undivided->data;

	if (by == BY_CGROUP) {
		line->boot |= usage->boot;
		line->flags |= usage->flags;
	}
	for (unsigned int i = 0; i < usage->event_count; i++)
		for (unsigned int j = 0; j < gathering->undivided->len; j++)
			if (undivided[j].first->event == usage->events[i])
				statement_divide(gathering, line, &undivided[j], usage->counts[i],
						 usage->split);
}

/* Divides one tenancy's usage in one stretch among its parts. Returns how many charges that is. */
static size_t statement_gather_parts(struct gathering *gathering, const struct charge *charges,
				     size_t most)
{
	const struct statement *statement = gathering->statement;
	struct undivided *last = NULL;
	size_t count = 0;

	g_array_set_size(gathering->undivided, 0);
	for (;
	     count < most && !charges[count].months && charges[count].tenancy == charges->tenancy &&
	     charges[count].period.since == charges->period.since;
	     count++) {
		if (!last || last->first->event != charges[count].event) {
			g_array_set_size(gathering->undivided, gathering->undivided->len + 1);
			last = &g_array_index(gathering->undivided, struct undivided,
					      gathering->undivided->len - 1);
			last->first = &charges[count];
		}
		last->tiers.parts[last->tiers.count++] = charges[count].count;
	}
	usage_each(statement->db, charges->tenancy,
		   statement->by == BY_VCPU ? USAGE_VCPUS : USAGE_TAGS, charges->period,
		   statement_gather_part, gathering);
	return count;
}

static void statement_hand_over(struct gathering *gathering)
{
	g_autoptr(GPtrArray) ready = g_ptr_array_new();

	for (GTreeNode *node = g_tree_node_first(gathering->lines); node;
	     node = g_tree_node_next(node))
		g_ptr_array_add(ready, g_tree_node_value(node));
	if (ready->len && !gathering->statement->db->error)
		gathering->visit((struct line **)ready->pdata, ready->len, gathering->context);
	g_tree_remove_all(gathering->lines);
}

static void statement_keep_example(struct gathering *gathering, const struct charge *charge)
{
	bool names_host = charge->unsupported || charge->inexact;

	for (unsigned int i = 0; i < gathering->noted->len; i++) {
		const struct charge *example = &g_array_index(gathering->noted, struct charge, i);

		if (example->event == charge->event && !example->rate == !charge->rate &&
		    !example->count == !charge->count && example->split == charge->split &&
		    example->unsupported == charge->unsupported &&
		    example->inexact == charge->inexact &&
		    (!names_host || example->tenancy->host == charge->tenancy->host))
			return;
	}
	pricing_append(gathering->noted, charge);
}

static const struct tenancy *statement_stand_in(struct gathering *gathering, const char *account)
{
	struct tenancy *stand_in = g_new(struct tenancy, 1);

	*stand_in = (struct tenancy){ .boot_id = "",
				      .host = STATEMENT_NO_PART,
				      .home = STATEMENT_NO_PART,
				      .name = STATEMENT_NO_TENANT,
				      .account = account };
	g_ptr_array_add(gathering->stand_ins, stand_in);
	return stand_in;
}

/* The tenancies are in one array, and the account's own charges come after theirs. */
static int statement_compare_owners(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct charge *)left)->tenancy - 1;
	uintptr_t b = (uintptr_t)((const struct charge *)right)->tenancy - 1;

	return (a > b) - (a < b);
}

static bool statement_is_chosen(struct gathering *gathering, const struct charge *charge)
{
	struct statement *statement = gathering->statement;

	if (charge->tenancy)
		return g_hash_table_contains(gathering->chosen, &charge->tenancy->id);
	if (!statement->filter.host && !statement->filter.tenant)
		return true;
	STATEMENT_NOTE(statement, "The %s of the whole account is not included.", charge->event);
	return false;
}

static void statement_gather_account(struct gathering *gathering, const struct pricing *pricing)
{
	const struct tenancy *stand_in = statement_stand_in(gathering, pricing->tenancies->account);
	g_autoptr(GArray) all = pricing_charges(pricing);
	struct charge *charges = (void *)all->data;
	struct statement *statement = gathering->statement;
	const struct tenancy *previous = stand_in;

	g_array_sort(all, statement_compare_owners);
	for (size_t i = 0, taken; i < all->len; i += taken) {
		const struct tenancy *owner = charges[i].tenancy ?: stand_in;

		taken = 1;
		if (!statement_is_chosen(gathering, &charges[i]))
			continue;
		if (statement->by >= BY_CGROUP && !usage_same_tenant(previous, owner))
			statement_hand_over(gathering);
		previous = owner;
		if (statement_reads_parts(statement->by) && !charges[i].months)
			taken = statement_gather_parts(gathering, &charges[i], all->len - i);
		else
			statement_add_charge(
				statement,
				statement_find_line(
					gathering, owner,
					statement_part_of_charge(statement, &charges[i]), 0),
				&charges[i]);
		for (size_t j = i; j < i + taken; j++)
			statement_keep_example(gathering, &charges[j]);
	}
	if (statement->by >= BY_CGROUP)
		statement_hand_over(gathering);
}

void statement_each(struct statement *statement, statement_visitor *visit, void *context)
{
	g_autoptr(GTree) lines = g_tree_new_full(ctl_compare, NULL, g_free, statement_free_line);
	g_autoptr(GHashTable) chosen = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GPtrArray) stand_ins = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) noted = pricing_new_charges();
	g_autoptr(GArray) undivided = g_array_new(false, true, sizeof(struct undivided));
	struct gathering gathering = { statement, visit,     context, lines,
				       chosen,	  stand_ins, noted,   undivided };
	struct tenancy *tenancies = (void *)statement->tenancies->data;

	for (unsigned int i = 0; i < statement->tenancies->len; i++)
		g_hash_table_add(chosen, &tenancies[i].id);
	for (size_t first = 0, count; first < statement->tenancies->len; first += count) {
		struct pricing pricing = { statement->db, statement->rates,
					   .period = statement->period,
					   .step = statement->step ?:
								     statement_step(statement->by) };

		count = pricing_account_size(statement->tenancies, first);
		pricing.tenancies = statement_siblings(statement, first, &pricing.count);
		/* With no tiers, a tenant's price does not depend on its siblings. */
		if (!pricing_is_monthly(&pricing)) {
			pricing.tenancies = &tenancies[first];
			pricing.count = count;
		}
		statement_gather_account(&gathering, &pricing);
	}
	statement_hand_over(&gathering);
	statement_note_charges(statement, noted);
}

void statement_add_amounts(const struct line *line, GTree *totals)
{
	for (unsigned int i = 0; i < line->charges->len; i++)
		pricing_add_amount(&g_array_index(line->charges, struct charge, i), totals);
}

struct decimal statement_figure(const struct charge *charge)
{
	struct decimal figure = ctl_decimal(charge->count);

	if (charge->months) {
		g_autofree char *months = money_format(charge->months);

		g_strlcpy(figure.digits, months, sizeof(figure.digits));
	} else if (!charge->count && charge->unsupported) {
		figure = (struct decimal){ STATEMENT_UNSUPPORTED };
	} else if (!charge->count && charge->gap) {
		figure = (struct decimal){ STATEMENT_NOT_COUNTED };
	}
	return figure;
}

struct decimal statement_count(struct line *const *lines, size_t count, const char *event)
{
	struct charge sum = { .unsupported = true };

	for (size_t i = 0; i < count; i++) {
		for (unsigned int j = 0; j < lines[i]->charges->len; j++) {
			const struct charge *charge =
				&g_array_index(lines[i]->charges, struct charge, j);

			if (charge->event != event)
				continue;
			sum.event = event;
			sum.unsupported &= charge->unsupported;
			sum.gap |= charge->gap;
			sum.count += charge->count;
		}
	}
	return sum.event ? statement_figure(&sum) : (struct decimal){ "" };
}
