/* SPDX-License-Identifier: MIT */
/* The hypervisor keeps all time in nanoseconds of pmu_clock(). */
#ifndef HV_TIME_H
#define HV_TIME_H

#include <stdint.h>

#define NS_PER_US     1000UL
#define NS_PER_MS     1000000UL
#define NS_PER_SECOND 1000000000UL

#define TIME_NEVER UINT64_MAX

#endif
