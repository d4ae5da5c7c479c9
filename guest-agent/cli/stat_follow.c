// SPDX-License-Identifier: MIT
/* --for-each-cgroup: a list of names, or else of patterns, which also match cgroups to come. */
#include <regex.h>
#include <search.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "guest-agent/cli/cgroups.h"
#include "guest-agent/cli/stat.h"

#define FOLLOW_PATTERN_MARKS "{}[]()|*+?^$" /* what makes it a pattern to perf */

static struct {
	regex_t *patterns;
	char **texts;
	size_t pattern_count;
	int watcher;
	char **watched; /* paths, by watch descriptor */
	size_t watched_count;
	void *counted; /* a tree of keys */
} follow;

static void follow_watch(const char *path, int directory)
{
	static bool warned;
	char link[32];
	int watch;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", directory);
	watch = inotify_add_watch(follow.watcher, link, IN_CREATE | IN_DELETE | IN_ONLYDIR);
	if (watch < 0) {
		if (!warned)
			cli_warn(
				"some new cgroups will be missed: raise fs.inotify.max_user_watches");
		warned = true;
		return;
	}
	while (follow.watched_count <= (size_t)watch)
		(void)CLI_APPEND(follow.watched, follow.watched_count);
	free(follow.watched[watch]);
	follow.watched[watch] = cli_format("%s", path);
}

/* Perf shows a cgroup without its first slash, and matches that name from its start. */
static const char *follow_name(const char *path)
{
	return path[1] ? path + 1 : path;
}

static bool follow_matches(const char *path)
{
	for (size_t i = 0; i < follow.pattern_count; i++) {
		const char *text = follow.texts[i] + (*follow.texts[i] == '^');
		const char *name = *text == '/' ? path : follow_name(path);
		regmatch_t match;

		if (!strpbrk(follow.texts[i], FOLLOW_PATTERN_MARKS) ?
			    !strcmp(name, text) :
			    !regexec(&follow.patterns[i], name, 1, &match, 0) && !match.rm_so)
			return true;
	}
	return false;
}

static int follow_compare(const void *a, const void *b)
{
	return (a > b) - (a < b);
}

static void follow_scan(struct counters *counters, const char *path, bool late)
{
	struct cgroups found = cgroups_scan(path, follow_watch);

	for (struct cgroup *cgroup = found.all; cgroup < found.all + found.count; cgroup++) {
		const void *key = (void *)(uintptr_t)cgroup->key;
		size_t first = counters->count;

		if (!follow_matches(cgroup->path) || tfind(key, &follow.counted, follow_compare))
			continue;
		tsearch(key, &follow.counted, follow_compare);
		counters_add(counters, cli_format("%s", follow_name(cgroup->path)), cgroup->key);
		if (!late)
			continue;
		counters_open(counters, first, 0);
		counters_enable(counters, first);
		counters_catch_up(counters, first, cgroup->path);
	}
	cgroups_free(&found);
}

static void follow_add_pattern(char *text)
{
	regex_t *pattern = CLI_APPEND(follow.patterns, follow.pattern_count);
	int error = regcomp(pattern, strpbrk(text, FOLLOW_PATTERN_MARKS) ? text : "", REG_EXTENDED);
	char cause[128];

	follow.texts = cli_grow(follow.texts, follow.pattern_count - 1, sizeof(*follow.texts));
	follow.texts[follow.pattern_count - 1] = text;
	if (error) {
		regerror(error, pattern, cause, sizeof(cause));
		cli_die("--for-each-cgroup: '%s' is no regular expression: %s", text, cause);
	}
}

int follow_start(struct counters *counters)
{
	char *rest = cli_format("%s", stat_options.cgroup_patterns), *text;
	bool has_patterns = strpbrk(rest, FOLLOW_PATTERN_MARKS);

	while ((text = strsep(&rest, ","))) {
		__u64 key;

		if (has_patterns) {
			follow_add_pattern(text);
		} else {
			cli_check(pmuv_cgroup_key(text, &key), text);
			counters_add(counters, text, key);
		}
	}
	if (!has_patterns)
		return -1;
	follow.watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (follow.watcher < 0)
		cli_die("cannot watch for new cgroups: %s", strerror(errno));
	follow_scan(counters, "/", false);
	if (!counters->count)
		cli_warn("no cgroup matches '%s' yet", stat_options.cgroup_patterns);
	return follow.watcher;
}

/* The name may have been taken again by now, so the key decides. */
static void follow_forget(struct counters *counters, const char *path)
{
	__u64 key = 0;

	pmuv_cgroup_key(path, &key);
	for (struct counter *counter = counters->all; counter < counters->all + counters->count;
	     counter++)
		if (!counter->removed && counter->key != key &&
		    !strcmp(counter->cgroup, follow_name(path)))
			counter->removed = true;
}

static void follow_notice(struct counters *counters, const struct inotify_event *event)
{
	char *path;

	if (event->mask & IN_Q_OVERFLOW)
		follow_scan(counters, "/", true);
	if (!(event->mask & IN_ISDIR) || (size_t)event->wd >= follow.watched_count ||
	    !follow.watched[event->wd])
		return;
	path = cgroups_join(follow.watched[event->wd], event->name);
	if (event->mask & IN_CREATE)
		follow_scan(counters, path, true);
	else
		follow_forget(counters, path);
	free(path);
}

void follow_update(struct counters *counters)
{
	_Alignas(struct inotify_event) char events[8192];
	ssize_t size;

	while ((size = read(follow.watcher, events, sizeof(events))) > 0) {
		for (char *next = events; next < events + size;) {
			const struct inotify_event *event = (void *)next;

			follow_notice(counters, event);
			next += sizeof(*event) + event->len;
		}
	}
}
