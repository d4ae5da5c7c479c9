// SPDX-License-Identifier: MIT
/* What core/ and hv/service ask of the host about one tenant: its lock, heap, RAM and state. */
#include "hv/service/host.h"
#include "hv/uefi/arch.h"
#include "hv/uefi/sched/pcpu.h"
#include "hv/uefi/vm/tenant.h"
#include "hv/uefi/vm/vcpu.h"

void port_lock(void *owner)
{
	spinlock_take(&tenant_of(owner)->core_lock);
}

bool port_try_lock(void *owner)
{
	return spinlock_try(&tenant_of(owner)->core_lock);
}

void port_unlock(void *owner)
{
	spinlock_release(&tenant_of(owner)->core_lock);
}

void port_kick(struct core_pcpu *pcpu)
{
	arch_pcpu_kick(container_of(pcpu, struct pcpu, counters));
}

void *port_alloc(void *owner, size_t size)
{
	struct tenant *tenant = tenant_of(owner);
	void *object = heap_alloc(&tenant->heap, size);

	tenant->heap_peak = max_u64(tenant->heap_peak, heap_used(&tenant->heap));
	return object;
}

void port_free(void *owner, void *object, size_t size)
{
	heap_free(&tenant_of(owner)->heap, object, size);
}

size_t host_tenant_peak_memory(struct service_tenant *tenant)
{
	return tenant_of(tenant)->heap_peak;
}

int host_copy_from_guest(struct service_vcpu *vcpu, void *copy, uint64_t address, size_t size)
{
	const struct tenant *tenant = tenant_of(vcpu->tenant);

	return ram_read(&tenant->ram, address - tenant->memory_base, copy, size);
}

int host_copy_to_guest(struct service_vcpu *vcpu, uint64_t address, const void *data, size_t size)
{
	const struct tenant *tenant = tenant_of(vcpu->tenant);

	return ram_write(&tenant->ram, address - tenant->memory_base, data, size);
}

bool host_guest_is_writable(struct service_vcpu *vcpu, uint64_t address, size_t size)
{
	const struct tenant *tenant = tenant_of(vcpu->tenant);

	return ram_contains(&tenant->ram, address - tenant->memory_base, size);
}

long host_hypercall(struct service_vcpu *vcpu, uint64_t call, const uint64_t arguments[3])
{
	struct tenant *tenant = tenant_of(vcpu->tenant);

	(void)arguments;
	switch (call) {
	case PMUV_CALL_VCPU_GRANT:
		return tenant_acknowledge_grant(tenant);
	case PMUV_CALL_POWER_REQUEST:
		return tenant_read_power_request(tenant);
	case PMUV_CALL_CRASHED:
		tenant_stop(tenant, PMUV_TENANT_CRASHED);
		return 0;
	default:
		return PMUV_NO_SUCH_CALL;
	}
}

void host_get_tenant_status(struct service_tenant *tenant, struct host_tenant_status *status)
{
	struct tenant *vm = tenant_of(tenant);

	spinlock_take(&vm->lock);
	status->state = vm->state;
	status->vcpus_granted = vm->granted_vcpus;
	status->vcpus_online = bits_count(vm->powered);
	status->memory = vm->ram.size;
	status->flags = vm->restart_at ? PMUV_TENANT_RESTART_DUE : 0;
	status->migrations = vm->share.migrations;
	reservation_read(&vm->reservation, status->held);
	spinlock_release(&vm->lock);
}

void host_tenant_log(struct service_tenant *tenant, const char *message)
{
	tenant_log(tenant_of(tenant), "%s", message);
}
