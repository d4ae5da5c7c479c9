// SPDX-License-Identifier: MIT
#include "core/estimate.h"

static uint64_t estimate_saturate(uint128_t value)
{
	return value > UINT64_MAX ? UINT64_MAX : (uint64_t)value;
}

static uint64_t estimate_scale(uint64_t value, uint64_t multiplier, uint64_t divisor)
{
	return estimate_saturate((uint128_t)value * multiplier / divisor);
}

/* The square root, rounded up, to 16 significant bits. */
static uint64_t estimate_root(uint128_t value)
{
	unsigned int shift = 0;
	uint64_t root = 0;

	for (; value >> 32; shift++)
		value = (value >> 2) + 1;
	for (uint64_t bit = BIT(15); bit; bit >>= 1)
		if ((root | bit) * (root | bit) < value)
			root |= bit;
	return value ? estimate_saturate((uint128_t)(root + 1) << shift) : 0;
}

/* The two-sided 95% point of Student's t, in hundredths, rounded up. */
static uint64_t estimate_student(uint64_t samples)
{
	static const uint16_t few[] = { [2] = 1271, 431, 319, 278, 258, 245, 237, 231, 227 };

	if (samples < ARRAY_SIZE(few))
		return few[samples];
	return samples <= 60 ? 223 : 200;
}

void estimate_sample(struct estimate *estimate, const uint64_t *counts, unsigned int events,
		     uint64_t time, uint64_t earlier_time)
{
	if (!time)
		return;
	for (unsigned int i = 0; i < events; i++) {
		struct estimate_event *event = &estimate->events[i];

		if (estimate->sampled_time) {
			uint64_t expected =
				estimate_scale(event->sampled, time, estimate->sampled_time);
			uint64_t off = max_u64(counts[i], expected) - min_u64(counts[i], expected);

			/* Reads cut a slice into pieces, which must weigh as much as the whole. */
			event->spread += (uint128_t)off * off * (1 + 2 * earlier_time / time);
		}
		event->sampled += counts[i];
	}
	estimate->sampled_time += time;
	estimate->samples += !earlier_time;
}

static uint64_t estimate_error(const struct estimate *estimate, const struct estimate_event *event,
			       uint64_t missed_time)
{
	/* The two deviations add in full: under a periodic load, they are far from independent. */
	uint64_t weight =
		missed_time + estimate_root((uint128_t)missed_time * estimate->sampled_time);
	uint64_t deviation =
		estimate_scale(estimate_root(event->spread), weight, estimate->sampled_time);

	return estimate_scale(deviation, estimate_student(estimate->samples), 100);
}

struct pmuv_value estimate_value(struct estimate *estimate, unsigned int event, uint64_t count,
				 uint64_t time_enabled, uint64_t time_running)
{
	uint64_t missed_time = time_enabled - time_running, missed, best, error = 0;
	struct estimate_event *seen = &estimate->events[event];

	/* Time without competition says little about the time with it. */
	if (estimate->sampled_time) {
		missed = estimate_scale(seen->sampled, missed_time, estimate->sampled_time);
		if (estimate->samples >= 2)
			error = estimate_error(estimate, seen, missed_time);
	} else {
		missed = estimate_scale(count, missed_time, time_running);
	}
	if (estimate->samples < 2 || estimate->shut_out)
		error = max_u64(error, missed);

	best = estimate_saturate((uint128_t)count + missed);
	seen->highest = max_u64(seen->highest, best);
	return (struct pmuv_value){ count, seen->highest,
				    estimate_saturate((uint128_t)error + seen->highest - best) };
}
