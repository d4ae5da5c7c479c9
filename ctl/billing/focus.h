/* SPDX-License-Identifier: MIT */
/* A bill in the FinOps Open Cost and Usage Specification's CSV, version 1.3. */
#ifndef CTL_FOCUS_H
#define CTL_FOCUS_H

#include "ctl/billing/statement.h"

extern const GOptionEntry focus_options[];

/* @statement is by cgroup, and has rates. */
void focus_print(struct statement *statement);

#endif
