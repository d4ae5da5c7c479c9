// SPDX-License-Identifier: MIT
/*
 * Count one cgroup's instructions and cycles for a second.
 * Build: cc example.c $(pkg-config --cflags --libs libpmuv)
 */
#include <pmuv.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	EVENTS = 2
};

static void check(int error)
{
	if (error) {
		fprintf(stderr, "%s\n", pmuv_strerror(error));
		exit(1);
	}
}

int main(int argc, char **argv)
{
	static const char *const names[EVENTS] = { "instructions:u", "cycles:u" };
	struct pmuv_open group = { .event_count = EVENTS, .vcpus = PMUV_ALL_VCPUS };
	struct pmuv_item item = { .type = PMUV_ITEM_GROUP };
	const struct pmuv_reading *reading;
	struct pmuv *pmuv;

	check(pmuv_connect(&pmuv));
	check(pmuv_cgroup_key(argc > 1 ? argv[1] : "/", &group.tag));
	for (unsigned int i = 0; i < EVENTS; i++)
		check(pmuv_parse_event(names[i], &group.events[i]));
	check(pmuv_group_open(pmuv, &group));

	sleep(1);

	item.id = group.handle;
	check(pmuv_read_items(pmuv, &item, 1, &reading));
	for (unsigned int i = 0; i < EVENTS; i++) {
		if (reading->unsupported & 1U << i)
			printf("%s <not supported>\n", names[i]);
		else if (!reading->time_running)
			printf("%s <not counted>\n", names[i]);
		else
			printf("%s %llu +- %llu\n", names[i], reading->values[i].estimate,
			       reading->values[i].error);
	}
	pmuv_disconnect(pmuv);
	return 0;
}
