/* SPDX-License-Identifier: MIT */
/* pmuv stat: what was asked for, and the counters that answer it. */
#ifndef CLI_STAT_H
#define CLI_STAT_H

#include <sys/resource.h>
#include <sys/types.h>

#include "guest-agent/cli/choice.h"

struct stat_options {
	struct choices choices;
	bool system_wide; /* or else some tasks */
	uint64_t cpus;	  /* PMUV_ALL_VCPUS unless -C was given */
	const char *cpu_list;
	bool per_cpu;
	const char *task_list;
	bool tasks_are_threads, no_inherit;
	bool has_cgroups;
	const char *cgroup_patterns;
	char **command; /* or NULL */
	uint64_t interval, interval_count, timeout, repeats;
	bool summary, json, no_scale, extras;
	const char *separator; /* for CSV */
	FILE *out;
};

extern struct stat_options stat_options;

/* Dies if they are bad. */
void stat_parse_options(int argc, char **argv);

struct figure {
	uint64_t count, estimate, error, own;
	uint64_t enabled, running;
};

struct event_figures {
	struct figure now;			  /* since it was opened */
	struct figure reported;			  /* as of the last interval */
	struct figure total;			  /* of the runs that have ended */
	uint64_t missed, own_missed, missed_time; /* see counters_catch_up() */
	double sum_of_squares;			  /* of the runs' values */
};

/* One group of events in one place. */
struct counter {
	struct choice *choices;
	unsigned int event_count;
	uint32_t unsupported;
	const char *cgroup; /* as it is shown, or NULL */
	__u64 key;
	int cpu;	  /* or -1 for all that were chosen */
	bool counts_own;  /* beside the counts with its descendants */
	bool removed;	  /* its cgroup has been */
	bool finished;	  /* and its last counts have been printed */
	__u64 handles[2]; /* in the hypervisor: with its descendants, and without */
	int *fds;	  /* or else in perf: event_count for each task or CPU */
	size_t fd_count;
	struct event_figures *figures;
};

/* In the order of their rows, but that a group's CPUs are side by side. */
struct counters {
	struct counter *all;
	size_t count;
};

/* Counters, in stat_counters.c. Those before @first are left alone. */
void counters_add(struct counters *counters, const char *cgroup, __u64 key);
void counters_open(struct counters *counters, size_t first, pid_t command);
void counters_enable(struct counters *counters, size_t first);
void counters_read(struct counters *counters);
void counters_close(struct counters *counters);

/* Add what the meter counted in a cgroup before the counters from @first on were opened. */
void counters_catch_up(struct counters *counters, size_t first, const char *path);

/* Counting by perf_event_open(2), in stat_perf.c. The first fails as pmuv_group_open(). */
int perf_open(struct counter *counter, pid_t command);
void perf_enable(struct counter *counter);
void perf_read(struct counter *counter);
void perf_close(struct counter *counter);
bool perf_tasks_are_alive(void);

/* --for-each-cgroup, in stat_follow.c. The first returns a descriptor to poll for the second. */
int follow_start(struct counters *counters);
void follow_update(struct counters *counters);

/* Output, in stat_print.c. */
struct stat_runs {
	uint64_t count;
	double elapsed, elapsed_squares; /* sums, in ns */
	struct rusage usage;		 /* of the command */
};

void print_interval(struct counters *counters, uint64_t time, uint64_t length);
void print_totals(struct counters *counters, const struct stat_runs *runs);

/* A derived figure, in stat_metric.c. @value_of is negative for a row without one. */
struct metric {
	const char *unit; /* NULL if there is none */
	double value;
	int decimals;
	bool percent;
};

typedef double metric_source(const struct counter *counter, unsigned int event);

struct metric metric_of(const struct counters *counters, const struct counter *counter,
			unsigned int event, metric_source *value_of, double elapsed);

#endif
