/* SPDX-License-Identifier: MIT */
/* A virtio 1.x console on the MMIO transport, as the operator channel's device. */
#ifndef HV_VIRTIO_CONSOLE_H
#define HV_VIRTIO_CONSOLE_H

#include "hv/serial.h"

/* NULL if there is no such device at @base. */
struct serial *virtio_console_create(uintptr_t base);

#endif
