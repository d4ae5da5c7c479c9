// SPDX-License-Identifier: MIT
#include "guest-agent/cli/names.h"

#include <glob.h>

#include "guest-agent/cli/cli.h"

#define NAMES_PODS	 "/var/log/pods/"	/* NAMESPACE_POD_UID/CONTAINER/ */
#define NAMES_CONTAINERS "/var/log/containers/" /* POD_NAMESPACE_CONTAINER-ID.log */

static glob_t names_pods, names_pod_containers, names_containers;

static void names_glob(const char *pattern, glob_t *found)
{
	globfree(found);
	if (glob(pattern, 0, NULL, found))
		*found = (glob_t){ 0 };
}

void names_load(void)
{
	names_glob(NAMES_PODS "*_*_*", &names_pods);
	names_glob(NAMES_PODS "*_*_*/*/", &names_pod_containers);
	names_glob(NAMES_CONTAINERS "*_*_*-*.log", &names_containers);
}

/* Returns how many of @paths have @text in them. @last is one of those. */
static size_t names_search(const glob_t *paths, const char *text, const char **last)
{
	size_t matches = 0;

	for (size_t i = 0; i < paths->gl_pathc; i++) {
		if (strstr(paths->gl_pathv[i], text)) {
			*last = paths->gl_pathv[i];
			matches++;
		}
	}
	return matches;
}

/* Only the second folder has ids. Without it, a pod of one container still leaves no doubt. */
static void names_find_container(struct names *names)
{
	const struct workload *workload = &names->workload;
	const char *path;

	if (names_search(&names_containers, workload->container, &path)) {
		const char *name = strrchr(path, '_') + 1, *end = strrchr(name, '-');

		snprintf(names->container, sizeof(names->container), "%.*s",
			 end ? (int)(end - name) : 0, name);
	} else if (!names_containers.gl_pathc &&
		   names_search(&names_pod_containers, workload->pod, &path) == 1) {
		sscanf(path, NAMES_PODS "%*[^/]/%255[^/]", names->container);
	}
}

void names_find(const char *path, struct names *names)
{
	const char *folder;

	*names = (struct names){ .workload = workload_of(path) };
	if (!*names->workload.pod)
		return;
	if (names_search(&names_pods, names->workload.pod, &folder))
		sscanf(folder, NAMES_PODS "%255[^_]_%255[^_]", names->namespace, names->pod);
	if (*names->workload.container)
		names_find_container(names);
}
