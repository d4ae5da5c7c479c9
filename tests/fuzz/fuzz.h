/* SPDX-License-Identifier: MIT */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	const uint8_t *next;
	size_t left;
};

/* With zeros once the input has run out. */
static inline void take_bytes(struct input *input, void *out, size_t size)
{
	size_t there = size < input->left ? size : input->left;

	memset(out, 0, size);
	memcpy(out, input->next, there);
	input->next += there;
	input->left -= there;
}

/* One byte gives a small number, which is what gets past checks. Any number can be had. */
static inline uint64_t take(struct input *input)
{
	uint64_t value = 0;

	take_bytes(input, &value, 1);
	if (value >= 0xf8)
		take_bytes(input, &value, value - 0xf7);
	return value;
}

#endif
