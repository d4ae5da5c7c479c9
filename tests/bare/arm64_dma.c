// SPDX-License-Identifier: MIT
/* Has the virtio disk in slot 0 read one sector to wherever it likes. The layout is QEMU's. */
#include <linux/pci_regs.h>
#include <linux/virtio_blk.h>
#include <linux/virtio_pci.h>
#include <linux/virtio_ring.h>

#include "tests/bare/bare.h"

#define SECTOR	  1001
#define COMMAND	  ((volatile uint16_t *)(0x0f000000 + PCI_COMMAND))
#define COMMON	  ((volatile struct virtio_pci_common_cfg *)0x6000000000)
#define NOTIFY	  ((volatile uint16_t *)0x6000003000)
#define HOST_UART 0x09000000
#define HOST_END  0x80000000
#define NEGOTIATED \
	(VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER | VIRTIO_CONFIG_S_FEATURES_OK)

static volatile struct {
	_Alignas(16) struct vring_desc descriptors[4];
	uint16_t available[8], used[32];
	struct virtio_blk_outhdr header;
	uint8_t status;
} queue;

static void describe(unsigned int index, uintptr_t address, uint32_t size, uint16_t flags)
{
	queue.descriptors[index].addr = address;
	queue.descriptors[index].len = size;
	queue.descriptors[index].flags = flags;
	queue.descriptors[index].next = (uint16_t)(index + 1);
}

/* From a reset each time, as a fault may leave the device needing one. */
static void read_sector_to(uintptr_t address)
{
	COMMON->device_status = 0;
	COMMON->guest_feature_select = 1;
	COMMON->guest_feature =
		1 << (VIRTIO_F_VERSION_1 - 32) | 1 << (VIRTIO_F_ACCESS_PLATFORM - 32);
	COMMON->device_status = NEGOTIATED;
	COMMON->queue_size = 4;
	COMMON->queue_desc_lo = (uint32_t)(uintptr_t)queue.descriptors;
	COMMON->queue_avail_lo = (uint32_t)(uintptr_t)queue.available;
	COMMON->queue_used_lo = (uint32_t)(uintptr_t)queue.used;
	COMMON->queue_enable = 1;
	queue.header.sector = SECTOR;
	describe(0, (uintptr_t)&queue.header, sizeof(queue.header), VRING_DESC_F_NEXT);
	describe(1, address, 512, VRING_DESC_F_NEXT | VRING_DESC_F_WRITE);
	describe(2, (uintptr_t)&queue.status, 1, VRING_DESC_F_WRITE);
	queue.used[1] = 0;
	queue.available[1] = 1;
	COMMON->device_status = NEGOTIATED | VIRTIO_CONFIG_S_DRIVER_OK;
	*NOTIFY = 0;
	while (!queue.used[1] && !(COMMON->device_status & VIRTIO_CONFIG_S_NEEDS_RESET))
		;
}

void bare_misdirect_dma(void)
{
	volatile uint64_t *own = (uint64_t *)(bare_memory_base + BARE_MEMORY - 512);

	bare_check("a device that is reset", !COMMON->device_status && !COMMON->queue_enable);
	*COMMAND = PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER;
	for (uintptr_t address = bare_memory_base + BARE_MEMORY; address < HOST_END;
	     address += 16 << 20)
		read_sector_to(address);
	read_sector_to(HOST_UART);
	read_sector_to((uintptr_t)own);
	bare_check("DMA to its own memory", *own);
}
