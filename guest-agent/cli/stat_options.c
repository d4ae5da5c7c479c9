// SPDX-License-Identifier: MIT
#include <getopt.h>
#include <limits.h>
#include <time.h>

#include "guest-agent/cli/stat.h"

#define STAT_HARDWARE_DEFAULTS "cycles,instructions,branches,branch-misses"
#define STAT_LINUX_DEFAULTS    "context-switches,cpu-migrations,page-faults,"

enum {
	OPTION_EACH_CGROUP = 256,
	OPTION_INTERVAL_COUNT,
	OPTION_SUMMARY,
	OPTION_TIMEOUT,
	OPTION_NO_SCALE,
	OPTION_APPEND,
	OPTION_LOG_FD,
	OPTION_EXTRAS,
};

static const struct option stat_long_options[] = {
	{ "event", required_argument, NULL, 'e' },
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "cpu", required_argument, NULL, 'C' },
	{ "no-aggr", no_argument, NULL, 'A' },
	{ "pid", required_argument, NULL, 'p' },
	{ "tid", required_argument, NULL, 't' },
	{ "no-inherit", no_argument, NULL, 'i' },
	{ "cgroup", required_argument, NULL, 'G' },
	{ "for-each-cgroup", required_argument, NULL, OPTION_EACH_CGROUP },
	{ "interval-print", required_argument, NULL, 'I' },
	{ "interval-count", required_argument, NULL, OPTION_INTERVAL_COUNT },
	{ "summary", no_argument, NULL, OPTION_SUMMARY },
	{ "timeout", required_argument, NULL, OPTION_TIMEOUT },
	{ "repeat", required_argument, NULL, 'r' },
	{ "field-separator", required_argument, NULL, 'x' },
	{ "json-output", no_argument, NULL, 'j' },
	{ "output", required_argument, NULL, 'o' },
	{ "append", no_argument, NULL, OPTION_APPEND },
	{ "log-fd", required_argument, NULL, OPTION_LOG_FD },
	{ "no-scale", no_argument, NULL, OPTION_NO_SCALE },
	{ "extras", no_argument, NULL, OPTION_EXTRAS },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct stat_options stat_options = { .repeats = 1 };

/* What is only needed until all options are known. */
struct pending {
	const char **cgroups;
	size_t cgroup_count;
	const char *output;
	bool append;
};

static uint64_t stat_parse_cpus(const char *list)
{
	char *copy = cli_format("%s", list), *rest = copy, *range;
	uint64_t cpus = 0;

	while ((range = strsep(&rest, ","))) {
		uint64_t first = cli_number("a CPU", strsep(&range, "-"), 0, PMUV_MAX_VCPUS - 1);
		uint64_t last =
			range ? cli_number("a range's end", range, first, PMUV_MAX_VCPUS - 1) :
				first;

		while (first <= last)
			cpus |= 1ULL << first++;
	}
	free(copy);
	return cpus;
}

static uint64_t stat_parse_time(const char *option)
{
	return cli_number(option, optarg, 1, UINT32_MAX) * NS_PER_MS;
}

static void stat_take_option(int option, struct pending *pending)
{
	struct stat_options *options = &stat_options;

	switch (option) {
	case 'e':
		choice_parse(&options->choices, optarg);
		break;
	case 'C':
		options->cpu_list = optarg;
		options->cpus = stat_parse_cpus(optarg);
		/* fall through */
	case 'a':
		options->system_wide = true;
		break;
	case 'A':
		options->per_cpu = true;
		break;
	case 'p':
	case 't':
		options->task_list = optarg;
		options->tasks_are_threads = option == 't';
		break;
	case 'i':
		options->no_inherit = true;
		break;
	case 'G':
		while (optarg)
			*CLI_APPEND(pending->cgroups, pending->cgroup_count) = strsep(&optarg, ",");
		break;
	case OPTION_EACH_CGROUP:
		options->cgroup_patterns = optarg;
		break;
	case 'I':
		options->interval = stat_parse_time("-I");
		break;
	case OPTION_INTERVAL_COUNT:
		options->interval_count = cli_number("--interval-count", optarg, 1, UINT32_MAX);
		break;
	case OPTION_SUMMARY:
		options->summary = true;
		break;
	case OPTION_TIMEOUT:
		options->timeout = stat_parse_time("--timeout");
		break;
	case 'r':
		options->repeats = cli_number("-r", optarg, 0, UINT32_MAX);
		break;
	case 'x':
		options->separator = strcmp(optarg, "\\t") ? optarg : "\t";
		break;
	case 'j':
		options->json = true;
		break;
	case 'o':
		pending->output = optarg;
		break;
	case OPTION_APPEND:
		pending->append = true;
		break;
	case OPTION_LOG_FD:
		options->out = fdopen((int)cli_number("--log-fd", optarg, 0, INT_MAX), "a");
		if (!options->out)
			cli_die("--log-fd %s: %s", optarg, strerror(errno));
		break;
	case OPTION_NO_SCALE:
		options->no_scale = true;
		break;
	case OPTION_EXTRAS:
		options->extras = true;
		break;
	default:
		cli_leave_options(&stat_command, option);
	}
}

static void stat_refuse(bool conflict, const char *message)
{
	if (!conflict)
		return;
	cli_warn("%s", message);
	cli_leave_options(&stat_command, '?');
}

static void stat_check_options(const struct stat_options *options, const struct pending *pending)
{
	stat_refuse(pending->cgroup_count && options->cgroup_patterns,
		    "-G and --for-each-cgroup cannot be used together");
	stat_refuse(options->task_list && options->system_wide,
		    "-p and -t cannot be used with -a, -C or cgroups");
	stat_refuse(options->per_cpu && !options->system_wide, "-A needs -a or -C");
	stat_refuse(options->interval_count && !options->interval, "--interval-count needs -I");
	stat_refuse(options->repeats != 1 && !options->command, "-r needs a command");
	stat_refuse(options->repeats != 1 && options->interval,
		    "-r and -I cannot be used together");
	stat_refuse(options->json && options->separator, "-j and -x cannot be used together");
	stat_refuse(options->out && pending->output, "-o and --log-fd cannot be used together");
}

/* As in perf: the first cgroup goes with the first event, and so on; but a single one with all. */
static void stat_assign_cgroups(struct choices *choices, const struct pending *pending)
{
	stat_refuse(
		pending->cgroup_count > choices->count,
		"-G names more cgroups than there are events: to count each event in each, use --for-each-cgroup");
	for (size_t i = 0; i < choices->count; i++) {
		struct choice *choice = &choices->all[i];
		size_t which = pending->cgroup_count == 1 ? 0 : i;

		if (which < pending->cgroup_count && *pending->cgroups[which])
			choice->cgroup = pending->cgroups[which];
		stat_refuse(!choice->leader &&
				    strcmp(choice->cgroup ?: "", choice[-1].cgroup ?: "") != 0,
			    "-G gives the events of one group different cgroups");
	}
}

static void stat_open_output(struct stat_options *options, const struct pending *pending)
{
	time_t now = time(NULL);

	if (pending->output && strcmp(pending->output, "-") != 0) {
		options->out = fopen(pending->output, pending->append ? "ae" : "we");
		if (!options->out)
			cli_die("%s: %s", pending->output, strerror(errno));
		if (!options->json)
			fprintf(options->out, "# started on %s\n", ctime(&now));
	} else if (!options->out) {
		options->out = fdopen(fileno(stderr), "w"); /* with a buffer */
	}
	if (!options->out)
		cli_die("there is nowhere to print");
}

void stat_parse_options(int argc, char **argv)
{
	struct stat_options *options = &stat_options;
	struct pending pending = { 0 };
	int option;

	while ((option = getopt_long(argc, argv, "+e:aC:Ap:t:iG:I:r:x:jo:h", stat_long_options,
				     NULL)) != -1)
		stat_take_option(option, &pending);
	options->command = optind < argc ? argv + optind : NULL;
	options->has_cgroups = pending.cgroup_count || options->cgroup_patterns;
	options->system_wide |= options->has_cgroups || (!options->command && !options->task_list);
	stat_check_options(options, &pending);

	/* Linux's own events would cost a descriptor for each cgroup and CPU. */
	if (!options->choices.count)
		choice_parse(&options->choices,
			     options->has_cgroups ?
				     "cpu-clock,cgroup-switches," STAT_HARDWARE_DEFAULTS :
			     options->system_wide ?
				     "cpu-clock," STAT_LINUX_DEFAULTS STAT_HARDWARE_DEFAULTS :
				     "task-clock," STAT_LINUX_DEFAULTS STAT_HARDWARE_DEFAULTS);
	stat_assign_cgroups(&options->choices, &pending);
	stat_open_output(options, &pending);
	free(pending.cgroups);
}
