/* SPDX-License-Identifier: MIT */
/* A guest's HVC, by the SMC Calling Convention (DEN 0028): PSCI, discovery, and our own calls. */
#ifndef ARM64_SMCCC_H
#define ARM64_SMCCC_H

struct vcpu;

void smccc_handle(struct vcpu *vcpu);

#endif
