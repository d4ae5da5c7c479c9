// SPDX-License-Identifier: MIT
/* Faults of the hypervisor's own. Offsets are for addr2line on pmuvisor.so. */
#include "arch/arm64/entry.h"
#include "arch/arm64/sysreg.h"
#include "hv/arch.h"
#include "hv/log.h"

#define PANIC_MAX_FRAMES 24

extern char _text[] __attribute__((visibility("hidden")));
extern char _etext[] __attribute__((visibility("hidden")));

struct frame {
	const struct frame *caller;
	uintptr_t return_address;
};

void arch_log_backtrace(void)
{
	const struct frame *frame = __builtin_frame_address(0);

	for (int depth = 0; frame && depth < PANIC_MAX_FRAMES; depth++, frame = frame->caller)
		if (frame->return_address >= (uintptr_t)_text &&
		    frame->return_address < (uintptr_t)_etext)
			log_line("  called from +0x%lx",
				 frame->return_address - (uintptr_t)_text - 4);
}

__attribute__((used)) void trap_in_hypervisor(void)
{
	static bool panicking;

	if (panicking) /* the trace itself has faulted */
		arch_power_off();
	panicking = true;
	log_panic("exception at +0x%lx: syndrome 0x%lx, address 0x%lx",
		  sysreg_read(elr_el2) - (uintptr_t)_text, sysreg_read(esr_el2),
		  sysreg_read(far_el2));
}
