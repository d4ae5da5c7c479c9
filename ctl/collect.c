// SPDX-License-Identifier: MIT
/* The collector: a thread for each host takes its reports into the ledger, and never gives up. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "ctl/channel/logs.h"
#include "ctl/channel/relay.h"
#include "ctl/commands.h"
#include "ctl/ledger/ingest.h"

#define COLLECT_LOG_POLL  (20 * G_TIME_SPAN_MILLISECOND)
#define COLLECT_RETRY	  (100 * G_TIME_SPAN_MILLISECOND)
#define COLLECT_MAX_RETRY (5 * G_TIME_SPAN_SECOND)
#define COLLECT_PATIENCE  10 /* seconds; less than a client's, so that it hears why */

struct follower {
	struct remote *remote;
	struct logs *logs;
	GThread *thread;
	char *complaint; /* the last one, which is not made again */
};

static const char *collect_socket, *collect_logs, *collect_interval = "60";
static gboolean collect_echo, collect_once;

static struct {
	GMutex ledger_lock;
	struct db *ledger;
	gint64 interval;
	unsigned int channels;
	GMutex stop_lock;
	GCond stop_signal;
	bool stopping;
} collector;

/* Returns false if the collector is stopping. */
static bool collect_sleep(gint64 until)
{
	bool goes_on;

	g_mutex_lock(&collector.stop_lock);
	while (!collector.stopping &&
	       g_cond_wait_until(&collector.stop_signal, &collector.stop_lock, until))
		;
	goes_on = !collector.stopping;
	g_mutex_unlock(&collector.stop_lock);
	return goes_on;
}

/* Each request acknowledges the report before it, which the ledger has made durable by then. */
static bool collect_pass(struct remote *remote, GError **error)
{
	struct pmuv_op_collect request = { .flags = PMUV_COLLECT_START };
	struct ingest ingest = { .db = collector.ledger,
				 .interval = collector.interval * NS_PER_US };
	struct message reply;
	const struct pmuv_op_report *report = (void *)reply.wire.body;
	bool sound = remote_refresh(remote, error);

	if (!sound)
		return false;
	relay_offer(remote);
	ingest.final = remote_tenants_are_off(remote);
	ingest.asked = utc_now();
	g_mutex_lock(&collector.ledger_lock);
	sound = ingest_begin(&ingest, &remote->host, remote->tenants, error);
	g_mutex_unlock(&collector.ledger_lock);

	for (bool more = sound; more; more = sound && report->flags & PMUV_REPORT_MORE) {
		request.boot_id = remote->host.boot_id;
		request.durable = ingest.durable;
		if (!remote_call(remote, PMUV_OP_REPORT, &request, sizeof(request), &reply,
				 sizeof(*report), error))
			return false;
		g_mutex_lock(&collector.ledger_lock);
		sound = ingest_report(&ingest, report, reply.size, utc_now(), error);
		g_mutex_unlock(&collector.ledger_lock);
		if (!(report->flags & PMUV_REPORT_REPEATED))
			request.flags = 0;
	}
	return sound;
}

static bool collect_update_logs(struct follower *follower, GError **error)
{
	if (!collect_logs)
		return true;
	if (!follower->logs) {
		g_autofree char *host =
			ctl_escape(follower->remote->host.name, PMUV_HOST_NAME_SIZE);
		g_autofree char *directory = g_build_filename(
			collect_logs, collector.channels > 1 ? g_strdelimit(host, "/.", '_') : NULL,
			NULL);

		follower->logs = logs_new(directory, collect_echo);
	}
	return logs_update(follower->logs, follower->remote, error);
}

static void collect_complain(struct follower *follower, const GError *error)
{
	const char *complaint = error ? error->message : NULL;

	if (!g_strcmp0(complaint, follower->complaint))
		return;
	if (complaint)
		ctl_warn("%s (the counts wait in the hypervisor)", complaint);
	else
		ctl_warn("%s: collecting again", follower->remote->link.address);
	g_free(follower->complaint);
	follower->complaint = g_strdup(complaint);
}

/* Returns whether the last collection, which a stop calls for, succeeded. */
static void *collect_follow(void *argument)
{
	struct follower *follower = argument;
	gint64 next_pass = 0, retry = COLLECT_RETRY;

	for (bool last = collect_once;;) {
		g_autoptr(GError) error = NULL;
		gint64 now = g_get_monotonic_time(), wake;

		if ((last || now >= next_pass) && collect_pass(follower->remote, &error))
			next_pass = now + collector.interval;
		if (!error)
			collect_update_logs(follower, &error);
		collect_complain(follower, error);
		if (last)
			return GINT_TO_POINTER(!error);
		wake = collect_logs ? now + COLLECT_LOG_POLL : next_pass;
		if (error) {
			next_pass = 0;
			wake = g_get_monotonic_time() + retry;
		}
		retry = error ? MIN(retry + retry / 4, COLLECT_MAX_RETRY) : COLLECT_RETRY;
		last = !collect_sleep(wake);
	}
}

static void collect_wait_for_stop(void)
{
	ctl_wait_for_stop();
	g_mutex_lock(&collector.stop_lock);
	collector.stopping = true;
	g_cond_broadcast(&collector.stop_signal);
	g_mutex_unlock(&collector.stop_lock);
}

static int collect_run(char **channels)
{
	static struct follower *followers; /* the relay's clients use them to the end */
	bool complete = true;
	GError *error = NULL;

	collector.interval =
		(gint64)ctl_number("--interval", collect_interval, 86400) * G_TIME_SPAN_SECOND;
	collector.channels = g_strv_length(channels);
	collector.ledger = ledger_open_chosen(LEDGER_CREATE);
	signal(SIGXFSZ, SIG_IGN);
	if (!collect_once)
		ctl_hold_stop_signals();
	if (collect_socket)
		relay_start(collect_socket, collector.channels, &error);
	ctl_check(error);

	followers = g_new0(struct follower, collector.channels);
	for (unsigned int i = 0; i < collector.channels; i++) {
		followers[i].remote = remote_new(channels[i]);
		followers[i].remote->link.patience = COLLECT_PATIENCE;
		followers[i].thread = g_thread_new("host", collect_follow, &followers[i]);
	}
	if (!collect_once)
		collect_wait_for_stop();
	for (unsigned int i = 0; i < collector.channels; i++) {
		complete &= g_thread_join(followers[i].thread) != NULL;
		g_clear_pointer(&followers[i].logs, logs_free);
	}
	if (collect_socket)
		unlink(collect_socket);
	db_close(collector.ledger);
	return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const GOptionEntry collect_options[] = {
	CTL_OPTION("interval", STRING, &collect_interval, "Time between collections (default: 60)",
		   "SECONDS"),
	CTL_OPTION("once", NONE, &collect_once, "Collect once, and exit", NULL),
	CTL_OPTION("socket", FILENAME, &collect_socket, "Let other commands reach the hosts here",
		   "PATH"),
	CTL_OPTION("logs", FILENAME, &collect_logs, "Append each console to DIR/TENANT.log", "DIR"),
	CTL_OPTION("echo", NONE, &collect_echo, "With --logs, print the consoles too", NULL),
	G_OPTION_ENTRY_NULL,
};

const struct command collect_command = {
	.name = "collect",
	.operands = "CHANNEL...",
	.least_operands = 1,
	.most_operands = 4096,
	.summary = "Follow hosts, and keep their counts in a ledger",
	.options = { ledger_options, collect_options },
	.run = collect_run,
};
