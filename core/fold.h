/* SPDX-License-Identifier: MIT */
/* Folding moves a vCPU's tallies into the meter's totals and the groups, a little at a time. */
#ifndef CORE_FOLD_H
#define CORE_FOLD_H

#include "core/group.h"

/* A tally on its way up the tree. */
struct fold {
	struct group_walk walk;
	struct group_credit credit;
};

/* The account is stopped and the domain locked. Returns false if the budget ran out first. */
bool fold_account(struct vcpu_account *account);

#endif
