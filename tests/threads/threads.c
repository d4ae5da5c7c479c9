// SPDX-License-Identifier: MIT
/* core/ on real threads, one for each vCPU and one for the collector, under ThreadSanitizer. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/domain.h"
#include "core/read.h"
#include "tests/fake/pmu.h"

#define VCPUS 3
#define STEPS 30000
#define KEYS  24

#define CALL(operation)                                                         \
	({                                                                      \
		long result;                                                    \
		do {                                                            \
			domain_begin(&domain);                                  \
		} while ((result = domain_end(&domain, operation)) == -EAGAIN); \
		result;                                                         \
	})

static struct meter meter;
static struct domain domain;
static _Atomic uint64_t truth;
static atomic_bool finished;
static uint64_t billed;

void *pmu_alloc(struct domain *owner, size_t size)
{
	return calloc(1, size);
}

void pmu_free(struct domain *owner, void *object, size_t size)
{
	free(object);
}

/* Every thread stops its account after a few switches anyway. */
void pmu_interrupt(struct vcpu_account *account)
{
}

static void run_guest(struct vcpu_account *account, struct counters *counters, uint64_t *random)
{
	while (account_start(account, counters))
		pmu_relax();
	for (int turn = 0; turn < 4 && account_is_live(account); turn++) {
		struct tag *tag = tag_find(&domain.tags, plan_random(random, KEYS));
		uint64_t ns = plan_random(random, 1000);

		fake_run(fake_cpu, ns);
		truth += 2 * ns;
		if (tag)
			account_switch_tag(account, tag, 1);
	}
	if (account_is_live(account))
		account_stop(account);
}

static void *run_vcpu(void *account)
{
	uint64_t random = ((struct vcpu_account *)account)->vcpu, handle = 0, out[32];
	struct pmuv_read read = { .item_count = 1, .readings_size = sizeof(out) };
	struct counters counters = { 0 };
	struct fake_cpu cpu = { 0 };

	fake_cpu = &cpu;
	for (int step = 0; step < STEPS; step++) {
		uint64_t key = 2 + plan_random(&random, KEYS), choice = plan_random(&random, 16);
		struct pmuv_open open = { .tag = key,
					  .event_count = 1,
					  .events[0].config = 1 + key % 4 };

		run_guest(account, &counters, &random);
		if (choice == 0)
			CALL(tag_announce(&domain, key, key / 2, "name", 4));
		else if (choice == 1)
			CALL(tag_remove(&domain, key));
		else if (choice == 2 && !handle && !CALL(group_open(&domain, &open)))
			handle = open.handle;
		else if (choice == 3 && handle &&
			 !CALL(group_control(&domain, PMUV_CLOSE, &handle, 1)))
			handle = 0;
		else if (choice == 4)
			CALL(read_batch(&domain, &read, &(struct pmuv_item){ .id = handle }, out));
	}
	return NULL;
}

static long collect(void)
{
	struct tag *tag;

	if (usage_start_pass(&domain, false))
		return -EAGAIN;
	while ((tag = usage_next(&domain))) {
		billed += usage_of(tag)[0] - usage_of(tag)[meter.columns];
		usage_reported(&domain, tag);
	}
	return 0;
}

static void *run_collector(void *unused)
{
	while (!finished) {
		CALL(collect());
		nanosleep(&(struct timespec){ 0, 200000 }, NULL);
	}
	return NULL;
}

int main(void)
{
	pthread_t vcpus[VCPUS], collector;

	fake_pmu_init(2, 32);
	if (meter_init(&meter, &fake_pmu.shape, &(struct pmuv_event){ 0 }, 1) ||
	    domain_init(&domain, &meter, &(struct domain_limits){ VCPUS, KEYS / 2, VCPUS, 20000 },
			1) ||
	    CALL(tag_announce(&domain, 1, PMUV_UNTAGGED, "", 0)))
		abort();
	pthread_create(&collector, NULL, run_collector, NULL);
	for (int vcpu = 0; vcpu < VCPUS; vcpu++)
		pthread_create(&vcpus[vcpu], NULL, run_vcpu, &domain.accounts[vcpu]);
	for (int vcpu = 0; vcpu < VCPUS; vcpu++)
		pthread_join(vcpus[vcpu], NULL);
	finished = true;
	pthread_join(collector, NULL);
	CALL(collect());
	printf("threads: %lu billed of %lu counted, in %lu tags\n", billed, truth,
	       domain.tags.instances);
	return billed != truth || domain.tags.instances < 100;
}
