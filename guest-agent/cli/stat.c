// SPDX-License-Identifier: MIT
/* The course of a run: start the command, count until something ends it, and print. */
#include "guest-agent/cli/stat.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STAT_NEVER	UINT64_MAX
#define STAT_TASK_CHECK (100 * NS_PER_MS) /* whether those of -p or -t have ended */
#define STAT_TIDY_UP	NS_PER_SECOND	  /* the groups of cgroups that have gone */

enum {
	STAT_SIGNALS,
	STAT_WATCHER,
	STAT_SOURCES
};

struct session {
	struct counters counters;
	struct stat_runs runs;
	struct pollfd sources[STAT_SOURCES];
	sigset_t first_mask;
	pid_t command; /* while it runs */
	int gate; /* the command waits for a byte here, and sends back errno if it cannot start */
	int status;
	bool interrupted;
};

static void stat_prepare_command(struct session *session)
{
	int gate[2], cause;
	char go;

	fflush(NULL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) ||
	    (session->command = fork()) < 0)
		cli_die("cannot start %s: %s", stat_options.command[0], strerror(errno));
	close(gate[!!session->command]);
	session->gate = gate[!session->command];
	if (session->command)
		return;
	sigprocmask(SIG_SETMASK, &session->first_mask, NULL);
	if (read(session->gate, &go, 1) == 1) {
		execvp(stat_options.command[0], stat_options.command);
		cause = errno;
		send(session->gate, &cause, sizeof(cause), MSG_NOSIGNAL);
	}
	_exit(EXIT_FAILURE);
}

static void stat_release_command(struct session *session)
{
	int cause;

	send(session->gate, "", 1, MSG_NOSIGNAL);
	if (read(session->gate, &cause, sizeof(cause)) == sizeof(cause)) {
		cli_warn("cannot run %s: %s", stat_options.command[0], strerror(cause));
		exit(cause == ENOENT ? 127 : 126);
	}
	close(session->gate);
}

/* Returns false if the run is over. */
static bool stat_take_signal(struct session *session)
{
	struct signalfd_siginfo signal;
	int status;

	if (read(session->sources[STAT_SIGNALS].fd, &signal, sizeof(signal)) != sizeof(signal))
		return true;
	if (signal.ssi_signo != SIGCHLD) {
		session->interrupted = true;
		session->status = 128 + (int)signal.ssi_signo;
		return false;
	}
	if (!session->command ||
	    wait4(session->command, &status, WNOHANG, &session->runs.usage) <= 0)
		return true;
	session->command = 0;
	session->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	if (WIFSIGNALED(status))
		cli_warn("%s: %s", stat_options.command[0], strsignal(WTERMSIG(status)));
	return false;
}

static uint64_t stat_sooner(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Returns true at @deadline, or false if the run is over before it. */
static bool stat_wait(struct session *session, uint64_t deadline)
{
	bool watches_tasks = stat_options.task_list && !stat_options.command;

	for (;;) {
		uint64_t left = deadline - stat_sooner(deadline, cli_clock());
		uint64_t pause = stat_sooner(left, watches_tasks ? STAT_TASK_CHECK : STAT_NEVER);
		struct timespec timeout = { (time_t)(pause / NS_PER_SECOND),
					    (long)(pause % NS_PER_SECOND) };

		ppoll(session->sources, STAT_SOURCES,
		      deadline == STAT_NEVER && !watches_tasks ? NULL : &timeout, NULL);
		if (session->sources[STAT_WATCHER].revents)
			follow_update(&session->counters);
		if (session->sources[STAT_SIGNALS].revents && !stat_take_signal(session))
			return false;
		if (watches_tasks && !perf_tasks_are_alive())
			return false;
		if (cli_clock() >= deadline)
			return true;
	}
}

/* Returns how long it took. */
static uint64_t stat_count(struct session *session)
{
	const struct stat_options *options = &stat_options;
	uint64_t step = options->interval			      ?:
				session->sources[STAT_WATCHER].fd < 0 ? 0 :
									STAT_TIDY_UP;
	uint64_t start = cli_clock(), last = start, intervals = 0, end;

	end = options->timeout ? start + options->timeout : STAT_NEVER;
	counters_enable(&session->counters, 0);
	if (session->command)
		stat_release_command(session);
	for (bool goes_on = true; goes_on;) {
		uint64_t next = step ? last + step - (last - start) % step : STAT_NEVER, now;

		goes_on = stat_wait(session, stat_sooner(next, end)) && next < end;
		now = cli_clock();
		counters_read(&session->counters);
		if (options->interval)
			print_interval(&session->counters, now - start, now - last);
		goes_on &= ++intervals != options->interval_count;
		last = now;
	}
	return last - start;
}

static void stat_add_run(struct session *session, uint64_t elapsed)
{
	struct counters *counters = &session->counters;

	session->runs.count++;
	session->runs.elapsed += (double)elapsed;
	session->runs.elapsed_squares += (double)elapsed * (double)elapsed;
	for (struct counter *counter = counters->all; counter < counters->all + counters->count;
	     counter++) {
		for (struct event_figures *each = counter->figures;
		     each < counter->figures + counter->event_count; each++) {
			const struct figure *now = &each->now, *total = &each->total;
			double value = (double)(stat_options.no_scale ? now->count : now->estimate);

			*each = (struct event_figures){
				.total = { total->count + now->count,
					   total->estimate + now->estimate,
					   total->error + now->error, total->own + now->own,
					   total->enabled + now->enabled,
					   total->running + now->running },
				.sum_of_squares = each->sum_of_squares + value * value,
			};
		}
	}
}

static void stat_run_once(struct session *session)
{
	if (stat_options.command)
		stat_prepare_command(session);
	counters_open(&session->counters, 0, session->command);
	stat_add_run(session, stat_count(session));
	counters_close(&session->counters);
	if (session->command)
		kill(session->command, SIGTERM);
	session->command = 0;
}

static int stat_run(int argc, char **argv)
{
	static struct session session;
	const struct stat_options *options = &stat_options;
	sigset_t signals;

	stat_parse_options(argc, argv);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &session.first_mask);
	session.sources[STAT_SIGNALS] =
		(struct pollfd){ signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0 };
	session.sources[STAT_WATCHER] = (struct pollfd){ -1, POLLIN, 0 };
	if (options->cgroup_patterns)
		session.sources[STAT_WATCHER].fd = follow_start(&session.counters);
	else
		counters_add(&session.counters, NULL, PMUV_UNTAGGED);

	do {
		stat_run_once(&session);
	} while (!session.interrupted && session.runs.count != options->repeats);
	if (!options->interval || options->summary)
		print_totals(&session.counters, &session.runs);
	return session.status;
}

const struct cli_command stat_command = {
	"stat",
	"Count events, as perf stat does",
	"Usage: pmuv stat [OPTIONS] [--] [COMMAND...]\n\n"
	"What to count:\n"
	"  -e, --event LIST            such as cycles:u,{instructions,r11}:D; see 'pmuv list'\n"
	"Where (with none of these: COMMAND and its children):\n"
	"  -a, --all-cpus              the whole tenant\n"
	"  -C, --cpu LIST              these CPUs, such as 0,2-3, online or not\n"
	"  -A, --no-aggr               a row for each CPU\n"
	"  -G, --cgroup LIST           one cgroup for all events, or one for each event\n"
	"      --for-each-cgroup LIST  all events in each; patterns match later cgroups too\n"
	"  -p, --pid LIST              these processes\n"
	"  -t, --tid LIST              these threads\n"
	"  -i, --no-inherit            without their children\n"
	"When:\n"
	"  -I, --interval-print MS     print what each interval adds\n"
	"      --interval-count N      stop after N intervals\n"
	"      --summary               print totals after the intervals\n"
	"      --timeout MS            stop after MS\n"
	"  -r, --repeat N              run COMMAND N times (0: until Ctrl-C), and print means\n"
	"Output, to standard error:\n"
	"  -x, --field-separator SEP   CSV\n"
	"  -j, --json-output           a JSON object on each line\n"
	"  -o, --output FILE           to FILE; also --append, --log-fd N\n"
	"      --no-scale              what was counted, with no estimate for the rest\n"
	"      --extras                add the 95% error bound, and a cgroup's own count\n\n"
	"Examples:\n"
	"  pmuv stat -- gzip big.tar\n"
	"  pmuv stat -e instructions,cycles -G system.slice -- sleep 10\n"
	"  pmuv stat -e instructions --for-each-cgroup 'kubepods.*' -I 1000 -x,\n",
	stat_run,
};
