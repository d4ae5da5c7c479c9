// SPDX-License-Identifier: MIT
#include "hv/uefi/vm/vcpu.h"

#include <errno.h>

#include "hv/uefi/arch.h"
#include "hv/uefi/host.h"
#include "hv/uefi/sched/lockstep.h"
#include "hv/uefi/sched/pcpu.h"
#include "hv/uefi/sched/sched.h"
#include "hv/uefi/vm/tenant.h"

struct vcpu *vcpu_create(struct tenant *tenant, unsigned int index)
{
	struct vcpu *vcpu = arch_vcpu_alloc();

	if (!vcpu)
		return NULL;
	vcpu->buffer = pages_alloc(sizeof(*vcpu->buffer));
	if (!vcpu->buffer) {
		arch_vcpu_free(vcpu, pages_free);
		return NULL;
	}
	vcpu->tenant = tenant;
	vcpu->index = index;
	service_vcpu_init(&vcpu->service, &tenant->service, index, vcpu->buffer);
	dlist_init(&vcpu->link);
	vcpu->queue = &host.pcpus[0]->sched.queue;
	return vcpu;
}

void vcpu_destroy(struct vcpu *vcpu, page_releaser *release)
{
	if (!vcpu)
		return;
	release(vcpu->buffer, sizeof(*vcpu->buffer));
	arch_vcpu_free(vcpu, release);
}

void vcpu_set_entry(struct vcpu *vcpu, uint64_t entry, uint64_t argument)
{
	vcpu->entry = entry;
	vcpu->entry_argument = argument;
	vcpu->needs_reset = true;
	vcpu->work = NULL;
	vcpu_yield(vcpu);
}

void vcpu_sleep(struct vcpu *vcpu, uint64_t wake_time)
{
	vcpu->next_state = VCPU_SLEEPING;
	vcpu->wake_time = wake_time;
}

void vcpu_yield(struct vcpu *vcpu)
{
	vcpu->next_state = VCPU_WAITING;
}

void vcpu_power_off(struct vcpu *vcpu)
{
	vcpu->next_state = VCPU_OFF;
}

static int vcpu_step_hypercall(struct vcpu *vcpu)
{
	long result = hypercall_step(&vcpu->service);

	if (result == -EAGAIN)
		return -EAGAIN;
	arch_vcpu_set_result(vcpu, result);
	return 0;
}

void vcpu_begin_hypercall(struct vcpu *vcpu, uint64_t call, const uint64_t arguments[3])
{
	hypercall_begin(&vcpu->service, call, arguments);
	vcpu->work = vcpu_step_hypercall;
}

INLINE_CALLEES size_t vcpu_peek(struct vcpu *vcpu, uint64_t address)
{
	const struct tenant *tenant = vcpu->tenant;
	struct pmuv_reading *reading;
	struct pmuv_read request;
	struct pmuv_item item;

	if (!ram_read_piece(&tenant->ram, address - tenant->memory_base, &request,
			    sizeof(request)) ||
	    request.item_count != 1 || request.flags || request.reserved || request.vcpus ||
	    request.readings % sizeof(uint64_t))
		return 0;
	if (!ram_read_piece(&tenant->ram, request.items - tenant->memory_base, &item,
			    sizeof(item)) ||
	    item.type != PMUV_ITEM_GROUP || item.reserved)
		return 0;
	reading = ram_object(&tenant->ram, request.readings - tenant->memory_base,
			     request.readings_size);
	return reading ?
		       core_vcpu_peek(vcpu->service.core, item.id, reading, request.readings_size) :
		       0;
}

bool vcpu_read_and_resume(struct vcpu *vcpu, uint64_t request)
{
	core_vcpu_stop(vcpu->service.core);
	hypercall_begin(&vcpu->service, PMUV_CALL_READ, (uint64_t[3]){ request });
	if (unlikely(vcpu_step_hypercall(vcpu))) {
		vcpu->work = vcpu_step_hypercall;
		return false;
	}
	return core_vcpu_resume(vcpu->service.core);
}

static NEVER_INLINE void vcpu_enter_with_samplers(struct vcpu *vcpu, uint64_t deadline)
{
	struct core_vcpu *core = vcpu->service.core;
	uint32_t of_vpmu = (1U << vcpu->tenant->service.fixed_samplers) - 1, reached;
	uint64_t events = core_vcpu_arm_samplers(core);

	arch_timer_set(min_u64(deadline, lockstep_overflow_time(core_vcpu_since(core), events)));
	arch_vcpu_enter(vcpu);
	if (core_vcpu_is_counting(core))
		core_vcpu_stop(core);
	reached = core_vcpu_disarm_samplers(core);
	if (reached & of_vpmu)
		arch_vpmu_overflow(vcpu, reached & of_vpmu);
	if (reached & ~of_vpmu)
		arch_vcpu_notify_sampler(vcpu);
}

static int vcpu_enter_guest(struct vcpu *vcpu, struct pcpu *pcpu)
{
	struct core_vcpu *core = vcpu->service.core;
	int error = core_vcpu_start(core, &pcpu->counters);
	uint64_t deadline;

	if (error)
		return error;
	sched_note_chance(pcpu, core_vcpu_since(core));
	deadline = min_u64(sched_deadline(pcpu), core_vcpu_deadline(core));
	if (unlikely(core_vcpu_is_sampling(core))) {
		vcpu_enter_with_samplers(vcpu, deadline);
	} else {
		arch_timer_set(deadline);
		arch_vcpu_enter(vcpu);
	}
	/* A tag switch may have stopped the counting already. */
	if (core_vcpu_is_counting(core))
		core_vcpu_stop(core);
	pcpu->sched.busy_since = core_vcpu_since(core);
	arch_vcpu_handle_exit(vcpu);
	return 0;
}

/*
 * Do one step of the vCPU's work, or run its guest once. Returns whether the guest ran; all time
 * since core_vcpu_since() has then been spent on its exit.
 */
static bool vcpu_step(struct vcpu *vcpu, struct pcpu *pcpu)
{
	int error;

	/*
	 * A wake-up that the checks below miss comes after this store, and so sets the flag again.
	 */
	vcpu->woken = false;
	if (vcpu->tenant->state == PMUV_TENANT_STOPPING) {
		vcpu_power_off(vcpu);
		return false;
	}
	if (vcpu->work) {
		error = vcpu->work(vcpu);
		if (!error)
			vcpu->work = NULL;
	} else {
		error = vcpu_enter_guest(vcpu, pcpu);
		if (!error)
			return true;
	}
	if (error == -EBUSY)
		vcpu_yield(vcpu);
	else if (error)
		arch_handle_interrupts();
	return false;
}

/* Meter the vCPU's time from @start until now as steal, and not as the hypervisor's work for it. */
static NEVER_INLINE void vcpu_excuse(struct vcpu *vcpu, uint64_t start)
{
	uint64_t now = port_clock();

	core_vcpu_set_phase(vcpu->service.core, CORE_VCPU_STOLEN, start);
	core_vcpu_set_phase(vcpu->service.core, CORE_VCPU_HYPERVISOR, now);
	vcpu->stolen += now - start;
}

static void vcpu_run_quantum(struct vcpu *vcpu, struct pcpu *pcpu)
{
	bool goes_on;

	do {
		bool guest_ran = vcpu_step(vcpu, pcpu);

		goes_on = vcpu->next_state == VCPU_RUNNING &&
			  (sched_quantum_goes_on(pcpu) || pcpu_renew_quantum(pcpu));
		if (unlikely(pcpu->sched.exited_for_others)) {
			pcpu->sched.exited_for_others = false;
			vcpu->preempted = !goes_on && vcpu->next_state == VCPU_RUNNING;
			vcpu_excuse(vcpu,
				    guest_ran ? core_vcpu_since(vcpu->service.core) : port_clock());
		}
	} while (goes_on);
}

static void vcpu_reset(struct vcpu *vcpu)
{
	for (unsigned int index = 0; index < CORE_MAX_SAMPLERS; index++)
		core_sampler_stop(vcpu->service.core, index);
	arch_vcpu_reset(vcpu);
	vcpu->needs_reset = false;
}

void vcpu_run(struct vcpu *vcpu)
{
	struct pcpu *pcpu = vcpu->pcpu;
	bool stopped;

	if (vcpu->needs_reset)
		vcpu_reset(vcpu);
	vcpu->next_state = VCPU_RUNNING;
	arch_vcpu_load(vcpu);
	if (unlikely(vcpu->preempted)) {
		vcpu->preempted = false;
		vcpu_excuse(vcpu, core_vcpu_since(vcpu->service.core));
	}
	vcpu_run_quantum(vcpu, pcpu);
	arch_vcpu_put(vcpu);
	if (unlikely(vcpu->preempted))
		core_vcpu_set_phase(vcpu->service.core, CORE_VCPU_STOLEN,
				    core_vcpu_since(vcpu->service.core));

	stopped = vcpu->next_state == VCPU_OFF;
	sched_put(vcpu);
	if (stopped)
		tenant_vcpu_stopped(vcpu);
}
