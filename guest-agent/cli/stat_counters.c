// SPDX-License-Identifier: MIT
/* The hypervisor counts CPUs and cgroups. Tasks, and Linux's own events, are left to perf. */
#include "guest-agent/cli/cgroups.h"
#include "guest-agent/cli/stat.h"

static bool counter_needs_perf(const struct counter *counter)
{
	for (unsigned int i = 0; i < counter->event_count; i++)
		if (counter->choices[i].event.type == CHOICE_TYPE_LINUX)
			return true;
	return !stat_options.system_wide;
}

static int counter_open_in_hypervisor(struct counter *counter)
{
	struct pmuv_open group = {
		.tag = counter->key,
		.vcpus = counter->cpu < 0 ? stat_options.cpus : 1ULL << counter->cpu,
		.flags = PMUV_OPEN_DISABLED,
		.event_count = counter->event_count,
	};

	for (unsigned int i = 0; i < counter->event_count; i++) {
		group.events[i] = counter->choices[i].event;
		group.flags |= counter->choices[i].pinned ? PMUV_OPEN_PINNED : 0;
	}
	counter->counts_own = stat_options.extras && counter->cgroup;
	for (int i = 0; i < 1 + counter->counts_own; i++) {
		int error = pmuv_group_open(cli_pmuv(), &group);

		if (error == -E2BIG)
			cli_die("the group of %s needs %u counters beside the meter's, and %u are free: split it",
				counter->choices->label, group.counters_needed,
				group.counters_free);
		if (error)
			return error;
		counter->handles[i] = group.handle;
		group.flags |= PMUV_OPEN_OWN;
	}
	counter->unsupported = group.unsupported;
	return 0;
}

static void counter_close(struct counter *counter)
{
	size_t count = (size_t) !!counter->handles[0] + !!counter->handles[1];

	perf_close(counter);
	if (count)
		cli_check(pmuv_group_control(cli_pmuv(), PMUV_CLOSE, counter->handles, count),
			  NULL);
	memset(counter->handles, 0, sizeof(counter->handles));
}

/* A weak group that cannot fit falls apart into its events. */
static void counters_split_weak_groups(struct choices *choices)
{
	for (size_t first = 0; first < choices->count; first += choice_group_size(choices, first)) {
		struct counter trial = { &choices->all[first], choice_group_size(choices, first),
					 .cpu = -1 };
		struct pmuv_open group = { .flags = PMUV_OPEN_DISABLED };

		if (!trial.choices->weak)
			continue;
		for (unsigned int i = 0; i < trial.event_count; i++)
			if (trial.choices[i].event.type != CHOICE_TYPE_LINUX)
				group.events[group.event_count++] = trial.choices[i].event;
		if (pmuv_group_open(cli_pmuv(), &group) == -E2BIG)
			for (unsigned int i = 0; i < trial.event_count; i++)
				trial.choices[i].leader = true;
		trial.handles[0] = group.handle;
		counter_close(&trial);
		for (unsigned int i = 0; i < trial.event_count; i++)
			trial.choices[i].weak = false;
	}
}

static void counters_add_group(struct counters *counters, struct counter counter)
{
	uint64_t cpus = 1;

	if (stat_options.per_cpu)
		cpus = stat_options.cpus ? stat_options.cpus :
					   UINT64_MAX >> (64 - cli_info()->max_vcpus);
	for (; cpus; cpus &= cpus - 1) {
		counter.cpu = stat_options.per_cpu ? __builtin_ctzll(cpus) : -1;
		counter.figures = cli_alloc(counter.event_count, sizeof(*counter.figures));
		*CLI_APPEND(counters->all, counters->count) = counter;
	}
}

void counters_add(struct counters *counters, const char *cgroup, __u64 key)
{
	struct choices *choices = &stat_options.choices;

	counters_split_weak_groups(choices);
	for (size_t first = 0; first < choices->count; first += choice_group_size(choices, first)) {
		struct counter counter = { &choices->all[first], choice_group_size(choices, first),
					   .cgroup = cgroup, .key = key };

		if (counter.choices->cgroup) {
			counter.cgroup = counter.choices->cgroup;
			cli_check(pmuv_cgroup_key(counter.cgroup, &counter.key), counter.cgroup);
		}
		counters_add_group(counters, counter);
	}
}

void counters_open(struct counters *counters, size_t first, pid_t command)
{
	for (struct counter *counter = counters->all + first;
	     counter < counters->all + counters->count; counter++) {
		int error;

		if (counter->removed)
			continue;
		error = counter_needs_perf(counter) ? perf_open(counter, command) :
						      counter_open_in_hypervisor(counter);
		/* One that a pattern matched may have gone by now, or be past the quota of tags. */
		if (error == -ENOENT && stat_options.cgroup_patterns)
			counter->removed = true;
		else
			cli_check(error,
				  counter->cgroup ? counter->cgroup : counter->choices->label);
	}
}

/* Returns how many. */
static size_t counters_list(const struct counters *counters, size_t first, __u64 **handles)
{
	size_t count = 0;

	*handles = cli_alloc(2 * (counters->count - first), sizeof(**handles));
	for (size_t i = first; i < counters->count; i++)
		for (size_t j = 0; j < 2 && counters->all[i].handles[j]; j++)
			(*handles)[count++] = counters->all[i].handles[j];
	return count;
}

void counters_enable(struct counters *counters, size_t first)
{
	__u64 *handles;
	size_t count = counters_list(counters, first, &handles);

	for (size_t i = first; i < counters->count; i++)
		perf_enable(&counters->all[i]);
	if (count)
		cli_check(pmuv_group_control(cli_pmuv(), PMUV_ENABLE, handles, count), NULL);
	free(handles);
}

static const struct pmuv_reading *counter_take(struct counter *counter,
					       const struct pmuv_reading *reading)
{
	const struct pmuv_reading *own = counter->handles[1] ? pmuv_next_reading(reading) : reading;

	for (unsigned int i = 0; i < counter->event_count; i++) {
		const struct pmuv_value *value = &reading->values[i];
		struct event_figures *figures = &counter->figures[i];

		figures->now = (struct figure){
			.count = value->count + figures->missed,
			.estimate = value->estimate + figures->missed,
			.error = value->error,
			.own = (stat_options.no_scale ? own->values[i].count :
							own->values[i].estimate) +
			       figures->own_missed,
			.enabled = reading->time_enabled + figures->missed_time,
			.running = reading->time_running + figures->missed_time,
		};
	}
	return pmuv_next_reading(own);
}

static size_t counters_list_items(const struct counters *counters, size_t first,
				  struct pmuv_item **items)
{
	__u64 *handles;
	size_t count = counters_list(counters, first, &handles);

	*items = cli_alloc(count, sizeof(**items));
	for (size_t i = 0; i < count; i++)
		(*items)[i] = (struct pmuv_item){ .id = handles[i], .type = PMUV_ITEM_GROUP };
	free(handles);
	return count;
}

void counters_read(struct counters *counters)
{
	const struct pmuv_reading *reading = NULL;
	struct pmuv_item *items;
	size_t count = counters_list_items(counters, 0, &items);

	if (count)
		cli_check(pmuv_read_items(cli_pmuv(), items, count, &reading), NULL);
	free(items);
	for (struct counter *counter = counters->all; counter < counters->all + counters->count;
	     counter++) {
		if (counter->handles[0] && reading)
			reading = counter_take(counter, reading);
		perf_read(counter);
		if (counter->removed)
			counter_close(counter);
	}
}

void counters_close(struct counters *counters)
{
	for (size_t i = 0; i < counters->count; i++)
		counter_close(&counters->all[i]);
}

static uint64_t counters_excess(uint64_t metered, uint64_t counted)
{
	return metered > counted ? metered - counted : 0;
}

/* The meter knows only its own events, and only over all vCPUs. */
static void counter_catch_up(struct counter *counter, const struct metered *own,
			     const struct metered *all)
{
	int clock = cli_meter_column(
		&(struct pmuv_event){ .type = PMUV_TYPE_SOFTWARE, .config = PMUV_CPU_CLOCK });

	for (unsigned int i = 0; i < counter->event_count; i++) {
		struct event_figures *figures = &counter->figures[i];
		int column = cli_meter_column(&counter->choices[i].event);

		if (column < 0 || counter->cpu >= 0 || stat_options.cpus ||
		    figures->now.running != figures->now.enabled)
			continue;
		figures->missed = counters_excess(all->counts[column], figures->now.count);
		figures->own_missed = counters_excess(own->counts[column], figures->now.own);
		figures->missed_time = counters_excess(all->counts[clock], figures->now.enabled);
	}
}

void counters_catch_up(struct counters *counters, size_t first, const char *path)
{
	struct cgroups family = cgroups_scan(path, NULL);
	const struct pmuv_reading *reading;
	struct metered *own, all = { 0 };
	struct pmuv_item *items;
	size_t count;

	/* The meter's totals outlast the cgroup's directory. */
	if (!family.count || family.all->key != counters->all[first].key) {
		cgroups_free(&family);
		CLI_APPEND(family.all, family.count)->key = counters->all[first].key;
	}
	own = cli_alloc(family.count, sizeof(*own));
	count = counters_list_items(counters, first, &items);
	reading = cgroups_read_meter(&family, own, items, count);
	for (size_t i = 0; i < family.count; i++)
		for (unsigned int column = 0; column < PMUV_MAX_METER_EVENTS; column++)
			all.counts[column] += own[i].counts[column];
	for (struct counter *counter = counters->all + first;
	     counter < counters->all + counters->count; counter++) {
		if (counter->handles[0]) {
			reading = counter_take(counter, reading);
			counter_catch_up(counter, own, &all);
		}
	}
	free(items);
	free(own);
	cgroups_free(&family);
}
