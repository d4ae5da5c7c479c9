/* SPDX-License-Identifier: MIT */
/*
 * The contract between pmuvctl and the hypervisor; docs/operator-channel.md describes it.
 * Each message is one frame (frame.h): a header, then the body that its type names.
 * The hypervisor only ever answers. All is little-endian.
 */
#ifndef PMUV_ABI_OPERATOR_H
#define PMUV_ABI_OPERATOR_H

#include "abi/guest.h"

#define PMUV_OP_VERSION 1

#define PMUV_OP_MAX_BODY    16384
#define PMUV_OP_MAX_REQUEST 1024 /* the longest body that the hypervisor takes */
#define PMUV_MAX_TENANTS    64
#define PMUV_MAX_PCPUS	    256
#define PMUV_HOST_NAME_SIZE 64

enum pmuv_op {
	PMUV_OP_HOST = 1,	  /* nothing -> pmuv_op_host */
	PMUV_OP_TENANT = 2,	  /* pmuv_op_target -> pmuv_op_tenant */
	PMUV_OP_POLL = 3,	  /* nothing -> a __u64 per tenant: where its console output ends */
	PMUV_OP_CONSOLE_READ = 4, /* pmuv_op_target (offset) -> __u64 offset, bytes */
	PMUV_OP_CONSOLE_WRITE = 5, /* pmuv_op_target, bytes -> __u64 how many were taken */
	PMUV_OP_REPORT = 6,	   /* pmuv_op_collect -> pmuv_op_report, records */
	PMUV_OP_SET_VCPUS = 7,	   /* pmuv_op_target (count) -> nothing */
	PMUV_OP_SET_PCPU = 8,	   /* pmuv_op_target (1 for online) -> nothing */
	PMUV_OP_SELECT = 128,	   /* to a collector only: a host's name -> nothing */
};

#define PMUV_OP_REPLY  (1U << 0)
#define PMUV_OP_FAILED (1U << 1) /* the body is a message for a person */

struct pmuv_op_header {
	__u8 version;
	__u8 type;
	__u16 flags;
	__u32 id; /* a request that repeats the last one gets the last reply, and does nothing */
};

struct pmuv_op_message {
	struct pmuv_op_header header;
	__u8 body[PMUV_OP_MAX_BODY];
};

struct pmuv_op_target {
	__u32 index; /* of the tenant or pCPU */
	__u32 reserved;
	__u64 value;
};

enum pmuv_pcpu_state {
	PMUV_PCPU_OFFLINE = 0,
	PMUV_PCPU_STARTING = 1,
	PMUV_PCPU_ONLINE = 2,
	PMUV_PCPU_STOPPING = 3,
	PMUV_PCPU_FAILED = 4, /* it was told to start, and did not */
};

#define PMUV_HOST_LOCKSTEP (1U << 0)

struct pmuv_op_host {
	__u64 boot_id;
	__u64 time;	    /* ns since the hypervisor started */
	__u64 longest_busy; /* ns that any pCPU has spent in it with no chance to schedule */
	__u32 flags;
	__u32 tenants;
	__u32 pcpus;
	__u32 counters;
	__u32 meter_events;
	__u32 meter_unsupported;
	char name[PMUV_HOST_NAME_SIZE];
	char meter[PMUV_MAX_METER_EVENTS][PMUV_NAME_SIZE];
	__u8 pcpu_state[PMUV_MAX_PCPUS];
};

enum pmuv_tenant_state {
	PMUV_TENANT_LOADING = 0,
	PMUV_TENANT_RUNNING = 1,
	PMUV_TENANT_STOPPING = 2,
	PMUV_TENANT_OFF = 3,
	PMUV_TENANT_CRASHED = 4,
};

struct pmuv_op_tenant {
	char name[PMUV_NAME_SIZE];
	char account[PMUV_HOST_NAME_SIZE]; /* or empty */
	__u64 memory;
	__u64 refused_tags;
	__u64 folded_tags;
	__u64 migrations; /* of its vCPUs between pCPUs */
	__u32 state;
	__u32 boot;
	__u32 vcpus; /* that the operator wants */
	__u32 vcpus_online;
	__u32 max_vcpus;
	__u32 tags;
	__u32 groups;
	__u32 reserved;
};

#define PMUV_COLLECT_START (1U << 0) /* begin a pass, with all counts up to now */

struct pmuv_op_collect {
	__u64 boot_id;
	__u64 durable; /* sequence number of the last report in the ledger, or 0 */
	__u32 flags;
	__u32 reserved;
};

#define PMUV_REPORT_MORE     (1U << 0) /* the pass goes on */
#define PMUV_REPORT_REPEATED (1U << 1) /* this was not acknowledged; the flags were ignored */

struct pmuv_op_report {
	__u64 boot_id;
	__u64 sequence;
	__u64 time;
	__u32 flags;
	__u32 records;
};

enum pmuv_record_type {
	PMUV_RECORD_TAG = 0,
	PMUV_RECORD_VCPU = 1,
	PMUV_RECORD_HELD = 2, /* its first counts are an enum pmuv_held each, and the rest are 0 */
};

/* What a tenant has had, whether it used it or not. */
enum pmuv_held {
	PMUV_HELD_VCPUS = 0,  /* ns that each was online, summed */
	PMUV_HELD_MEMORY = 1, /* MiB times ms, while the tenant was not off */
	PMUV_HELD_COUNT
};

#define PMUV_RECORD_NAMED    (1U << 0) /* the name follows the counts */
#define PMUV_RECORD_REMOVED  (1U << 1)
#define PMUV_RECORD_ABSORBED (1U << 2) /* holds counts of descendants that have no tag */

/* Followed by a cumulative __u64 per metered event, then the name, padded to 8 bytes. */
struct pmuv_record {
	__u64 number; /* the vCPU, or the tag instance, of which 0 is (untagged) */
	__u64 parent; /* tag instance */
	__u32 boot;   /* of the tenant, when the tag was announced */
	__u16 tenant;
	__u8 type;
	__u8 flags;
	__u32 name_length;
	__u32 reserved;
};

#define PMUV_RECORD_SIZE(events, name_length) \
	(sizeof(struct pmuv_record) + (events) * sizeof(__u64) + ((name_length) + 7UL) / 8 * 8)

_Static_assert(sizeof(struct pmuv_op_header) == 8, "operator ABI");
_Static_assert(sizeof(struct pmuv_op_target) == 16, "operator ABI");
_Static_assert(sizeof(struct pmuv_op_host) == 880, "operator ABI");
_Static_assert(sizeof(struct pmuv_op_tenant) == 160, "operator ABI");
_Static_assert(sizeof(struct pmuv_op_collect) == 24, "operator ABI");
_Static_assert(sizeof(struct pmuv_op_report) == 32, "operator ABI");
_Static_assert(sizeof(struct pmuv_record) == 32, "operator ABI");

#endif
