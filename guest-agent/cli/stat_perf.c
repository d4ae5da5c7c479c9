// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest-agent/cli/stat.h"

/* Where perf_event_open(2) counts. */
struct place {
	pid_t task; /* or a cgroup's descriptor */
	int cpu;
	unsigned long flags;
	bool from_exec;
};

struct perf_reading {
	uint64_t count, enabled, running, values[PMUV_MAX_GROUP_EVENTS];
};

/* Returns false for the two clocks that only the hypervisor has. */
static bool perf_describe(const struct pmuv_event *event, struct perf_event_attr *attr)
{
	attr->type = event->type == CHOICE_TYPE_LINUX ? PERF_TYPE_SOFTWARE : event->type;
	attr->config = event->config;
	attr->exclude_user = !!(event->exclude & PMUV_EXCLUDE_USER);
	attr->exclude_kernel = !!(event->exclude & PMUV_EXCLUDE_KERNEL);
	if (event->type != PMUV_TYPE_SOFTWARE)
		return true;
	attr->config = event->config == PMUV_CPU_CLOCK ? PERF_COUNT_SW_CPU_CLOCK :
							 PERF_COUNT_SW_CGROUP_SWITCHES;
	return event->config <= PMUV_CGROUP_SWITCHES;
}

static int perf_open_event(const struct choice *choice, const struct place *place, int leader)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = leader < 0,
		.pinned = leader < 0 && choice->pinned,
		.enable_on_exec = leader < 0 && place->from_exec,
		.inherit = !stat_options.system_wide && !stat_options.no_inherit,
	};
	long fd;

	if (!perf_describe(&choice->event, &attr))
		return -ENOENT;
	fd = syscall(SYS_perf_event_open, &attr, place->task, place->cpu, leader,
		     place->flags | PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

/* As perf does, settle for user mode where that is all that is allowed. */
static int perf_open_allowed(struct choice *choice, const struct place *place, int leader)
{
	int fd = perf_open_event(choice, place, leader);

	if (fd == -EACCES && !choice->event.exclude && !stat_options.system_wide) {
		char *label =
			cli_format("%s%su", choice->label, strchr(choice->label, ':') ? "" : ":");

		free(choice->label);
		choice->label = label;
		choice->event.exclude = PMUV_EXCLUDE_KERNEL;
		fd = perf_open_event(choice, place, leader);
	}
	if (fd == -EACCES || fd == -EPERM)
		cli_die("permission denied: run as root or with CAP_PERFMON, or set kernel.perf_event_paranoid to %s",
			stat_options.system_wide ? "0" : "2 and count your own processes");
	if (fd == -EMFILE)
		cli_die("%s takes a descriptor for each task, or each cgroup and CPU: raise 'ulimit -n'",
			choice->label);
	return fd;
}

static int perf_open_place(struct counter *counter, const struct place *place)
{
	int leader = -1;

	for (unsigned int i = 0; i < counter->event_count; i++) {
		int fd = perf_open_allowed(&counter->choices[i], place, leader);

		*CLI_APPEND(counter->fds, counter->fd_count) = fd;
		leader = leader < 0 ? (fd < 0 ? -1 : fd) : leader;
		if (fd == -ENOENT || fd == -EOPNOTSUPP) {
			if (counter->choices[i].event.type != PMUV_TYPE_SOFTWARE)
				cli_pmuv(); /* without the module, say that instead */
			counter->unsupported |= 1U << i;
		} else if (fd == -EINVAL) {
			return -E2BIG;
		} else if (fd < 0 && fd != -ESRCH &&
			   fd != -ENODEV) { /* it has gone, or is offline */
			cli_die("%s: %s", counter->choices[i].label, pmuv_strerror(fd));
		}
	}
	return 0;
}

static int perf_open_cpus(struct counter *counter)
{
	struct place place = { .task = -1 };
	long cpus = sysconf(_SC_NPROCESSORS_CONF);
	int error = 0;

	if (counter->cgroup) {
		place.task = pmuv_cgroup_open(counter->cgroup);
		place.flags = PERF_FLAG_PID_CGROUP;
		if (place.task < 0)
			return place.task;
	}
	for (; place.cpu < cpus && !error; place.cpu++)
		if (counter->cpu < 0 ? !stat_options.cpus || stat_options.cpus >> place.cpu & 1 :
				       place.cpu == counter->cpu)
			error = perf_open_place(counter, &place);
	if (counter->cgroup)
		close(place.task);
	return error;
}

/* Returns how many of the tasks that -p or -t named still exist. @counter may be NULL. */
static unsigned int perf_visit_tasks(struct counter *counter, int *error)
{
	char *copy = cli_format("%s", stat_options.task_list), *rest = copy, *word, path[32];
	unsigned int alive = 0;

	while ((word = strsep(&rest, ","))) {
		pid_t named = (pid_t)cli_number("a process or thread", word, 1, INT_MAX);
		const struct dirent *entry;
		DIR *threads;

		snprintf(path, sizeof(path), "/proc/%d/task", named);
		threads = opendir(path);
		if (!threads && counter)
			cli_die("there is no process or thread %d", named);
		alive += !!threads;
		while (counter && !*error && (entry = readdir(threads))) {
			struct place place = { .task = (pid_t)strtol(entry->d_name, NULL, 10),
					       .cpu = -1 };

			if (stat_options.tasks_are_threads ? place.task == named : place.task)
				*error = perf_open_place(counter, &place);
		}
		if (threads)
			closedir(threads);
	}
	free(copy);
	return alive;
}

bool perf_tasks_are_alive(void)
{
	int unused = 0;

	return perf_visit_tasks(NULL, &unused);
}

int perf_open(struct counter *counter, pid_t command)
{
	int error = 0;

	if (stat_options.system_wide)
		return perf_open_cpus(counter);
	if (!stat_options.task_list)
		return perf_open_place(
			counter, &(struct place){ .task = command, .cpu = -1, .from_exec = true });
	perf_visit_tasks(counter, &error);
	return error;
}

/* Of the group whose descriptors start at @first. */
static int perf_leader(const struct counter *counter, size_t first)
{
	for (size_t i = first; i < first + counter->event_count; i++)
		if (counter->fds[i] >= 0)
			return counter->fds[i];
	return -1;
}

void perf_enable(struct counter *counter)
{
	if (!stat_options.system_wide && !stat_options.task_list)
		return;
	for (size_t first = 0; first < counter->fd_count; first += counter->event_count)
		ioctl(perf_leader(counter, first), PERF_EVENT_IOC_ENABLE, 0);
}

/* Perf gives no samples to judge by, so the bound is all that was not counted. */
static void perf_estimate(struct figure *now, const struct figure *before)
{
	now->estimate =
		now->running ?
			(uint64_t)((unsigned __int128)now->count * now->enabled / now->running) :
			0;
	if (now->estimate < before->estimate)
		now->estimate = before->estimate;
	now->error = now->estimate - now->count;
	now->own = now->estimate;
}

void perf_read(struct counter *counter)
{
	struct figure sums[PMUV_MAX_GROUP_EVENTS] = { 0 };

	for (size_t first = 0; first < counter->fd_count; first += counter->event_count) {
		struct perf_reading reading = { 0 };
		unsigned int next = 0;

		/* It ends early for a pinned group that lost its place, or has lost its CPU. */
		if (read(perf_leader(counter, first), &reading, sizeof(reading)) <= 0)
			continue;
		for (unsigned int i = 0; i < counter->event_count; i++) {
			if (counter->fds[first + i] < 0)
				continue;
			sums[i].count += reading.values[next++];
			sums[i].enabled += reading.enabled;
			sums[i].running += reading.running;
		}
	}
	for (unsigned int i = 0; counter->fd_count && i < counter->event_count; i++) {
		if (sums[i].count < counter->figures[i].now.count)
			continue;
		perf_estimate(&sums[i], &counter->figures[i].now);
		counter->figures[i].now = sums[i];
	}
}

void perf_close(struct counter *counter)
{
	for (size_t i = 0; i < counter->fd_count; i++)
		if (counter->fds[i] >= 0)
			close(counter->fds[i]);
	free(counter->fds);
	counter->fds = NULL;
	counter->fd_count = 0;
}
