/* SPDX-License-Identifier: MIT */
/*
 * A tenant's RAM. The guest sees one range, which is made of large pages from anywhere in the
 * machine. Offsets count from the start of that range. The guest may change the contents at any
 * time.
 */
#ifndef HV_UEFI_MM_RAM_H
#define HV_UEFI_MM_RAM_H

#include <stdatomic.h>

#include "hv/uefi/mm/wipe.h"

/* All zeros is RAM of no size. */
struct ram {
	uint64_t size;
	char **large_pages;
	size_t capacity; /* of that array */
};

/* Does nothing if the RAM has @size already. The new part is not wiped. Fails with -ENOMEM. */
int ram_grow(struct ram *ram, uint64_t size);

/* Does nothing if the RAM has at most @size. The pages that it loses go to @release. */
void ram_shrink(struct ram *ram, uint64_t size, page_releaser *release);

static inline bool ram_contains(const struct ram *ram, uint64_t offset, uint64_t size)
{
	return offset <= ram->size && size <= ram->size - offset;
}

/* @offset is inside the RAM. The pointer is valid up to the next multiple of LARGE_PAGE_SIZE. */
static inline void *ram_at(const struct ram *ram, uint64_t offset)
{
	return ram->large_pages[offset / LARGE_PAGE_SIZE] + offset % LARGE_PAGE_SIZE;
}

/* Whether the range has bytes, and they are all in one large page of the RAM. */
static inline bool ram_is_one_piece(const struct ram *ram, uint64_t offset, uint64_t size)
{
	uint64_t last = offset + (size - 1);

	return size - 1 < LARGE_PAGE_SIZE && (offset ^ last) < LARGE_PAGE_SIZE && last < ram->size;
}

/* NULL unless the range is one piece, as any aligned object inside the RAM is. */
static inline void *ram_object(const struct ram *ram, uint64_t offset, uint64_t size)
{
	return ram_is_one_piece(ram, offset, size) ? ram_at(ram, offset) : NULL;
}

/*
 * Copy a range, or return false unless the range is one piece. With a small constant @size the
 * copy calls no function, so a fast hypercall may use ram_read_piece().
 */
static ALWAYS_INLINE bool ram_read_piece(const struct ram *ram, uint64_t offset, void *copy,
					 size_t size)
{
	if (unlikely(!ram_is_one_piece(ram, offset, size)))
		return false;
	memcpy(copy, ram_at(ram, offset), size);
	/* Without this, the compiler may read the guest's memory again in place of the copy. */
	atomic_signal_fence(memory_order_seq_cst);
	return true;
}

/* For ram_read() and ram_write(): copy a range that is not inside one large page. */
int ram_copy_pieces(const struct ram *ram, uint64_t offset, char *buffer, size_t size, bool to_ram);

/* These copy any range. Each fails with -EFAULT, and copies nothing, unless all of it is RAM. */
static inline int ram_read(const struct ram *ram, uint64_t offset, void *copy, size_t size)
{
	if (ram_read_piece(ram, offset, copy, size))
		return 0;
	return ram_copy_pieces(ram, offset, copy, size, false);
}

static inline int ram_write(const struct ram *ram, uint64_t offset, const void *data, size_t size)
{
	if (unlikely(!ram_is_one_piece(ram, offset, size)))
		return ram_copy_pieces(ram, offset, (char *)data, size, true);
	memcpy(ram_at(ram, offset), data, size);
	return 0;
}

#endif
