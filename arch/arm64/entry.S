/* SPDX-License-Identifier: MIT */
/* CPU start, the way into and out of a guest, and the FP/SIMD registers. */
#include "arch/arm64/entry.h"

#define ESR_HVC_0 0x5a000000

.macro function name
	.global \name
	.hidden \name
	.type \name, %function
\name:
.endm

/* \operation is ldp or stp; the struct registers is at \base. */
.macro caller_saved operation, base
	\operation x2, x3, [\base, #16]
	\operation x4, x5, [\base, #32]
	\operation x6, x7, [\base, #48]
	\operation x8, x9, [\base, #64]
	\operation x10, x11, [\base, #80]
	\operation x12, x13, [\base, #96]
	\operation x14, x15, [\base, #112]
	\operation x16, x17, [\base, #128]
.endm

.macro callee_saved operation, base, offset
	\operation x19, x20, [\base, #\offset]
	\operation x21, x22, [\base, #\offset + 16]
	\operation x23, x24, [\base, #\offset + 32]
	\operation x25, x26, [\base, #\offset + 48]
	\operation x27, x28, [\base, #\offset + 64]
	\operation x29, x30, [\base, #\offset + 80]
.endm

/*
 * While a guest runs, the stack holds the address of its registers, then the hypervisor's own.
 * This leaves that address in x2 and the guest's x0 and x1 as they were.
 */
.macro save_caller_saved
	str	x2, [sp, #8]
	ldr	x2, [sp]
	stp	x0, x1, [x2]
	stp	x3, x4, [x2, #24]
	stp	x5, x6, [x2, #40]
	stp	x7, x8, [x2, #56]
	stp	x9, x10, [x2, #72]
	stp	x11, x12, [x2, #88]
	stp	x13, x14, [x2, #104]
	stp	x15, x16, [x2, #120]
	stp	x17, x18, [x2, #136]
	str	x30, [x2, #240]
	ldr	x3, [sp, #8]
	str	x3, [x2, #16]
.endm

.macro vector_exit reason
	.balign 0x80
	save_caller_saved
	mov	w0, #\reason
	b	exit_guest
.endm

.macro vector_panic
	.balign 0x80
	b	hypervisor_fault
.endm

	.text

function entry_cpu
	msr	daifset, #0xf
	msr	spsel, #1
	/* The first CPU comes here on the firmware's tables. Both are identity maps. */
	mrs	x1, sctlr_el2
	bic	x1, x1, #1
	msr	sctlr_el2, x1
	isb
	msr	hcr_el2, xzr
	isb
	adrp	x1, entry_mmu
	add	x1, x1, :lo12:entry_mmu
	ldp	x2, x3, [x1]
	ldp	x4, x5, [x1, #16]
	msr	mair_el2, x2
	msr	tcr_el2, x3
	msr	ttbr0_el2, x4
	isb
	tlbi	alle2
	ic	iallu
	dsb	nsh
	isb
	msr	sctlr_el2, x5
	adr	x1, vectors
	msr	vbar_el2, x1
	isb
	ldr	x1, [x0, #PCPU_STACK_TOP]
	mov	sp, x1
	msr	tpidr_el2, x0
	mov	x29, xzr
	bl	cpu_main

function entry_guest
	str	x0, [sp, #-112]!
	callee_saved stp, sp, 16
	ldp	x1, x2, [x0, #REGISTERS_PC]
	msr	elr_el2, x1
	msr	spsr_el2, x2
	callee_saved ldp, x0, 152
	mov	x1, x0
	ldr	x0, [x1]
resume_guest:
	caller_saved ldp, x1
	ldr	x18, [x1, #144]
	ldr	x30, [x1, #240]
	ldr	x1, [x1, #8]
	eret
	dsb	nsh			/* no speculation past the return */
	isb

/* A tag switch goes to C and back with only the registers saved that C may change. */
trap_from_guest:
	mrs	x3, esr_el2
	mov	w4, #ESR_HVC_0
	cmp	w3, w4
	mov	w4, #ENTRY_FAST_BASE & 0xffff0000
	movk	w4, #ENTRY_FAST_BASE & 0xffff
	sub	w0, w0, w4
	ccmp	w0, #ENTRY_FAST_CALLS, #2, eq
	b.hs	1f
	add	x2, x2, #REGISTERS_VCPU
	bl	hypercall_fast
	mov	x3, x1
	ldr	x1, [sp]
	cbz	x3, resume_guest
	str	x0, [x1]
	mov	x2, x1
	mov	w0, #EXIT_FINISHED
	b	exit_guest
1:	mov	w0, #EXIT_TRAP

exit_guest:
	stp	x19, x20, [x2, #152]
	stp	x21, x22, [x2, #168]
	stp	x23, x24, [x2, #184]
	stp	x25, x26, [x2, #200]
	stp	x27, x28, [x2, #216]
	str	x29, [x2, #232]
	mrs	x3, elr_el2
	mrs	x4, spsr_el2
	stp	x3, x4, [x2, #REGISTERS_PC]
	callee_saved ldp, sp, 16
	add	sp, sp, #112
	ret

/* The stack may be what overflowed, and nothing returns from here, so it starts afresh. */
hypervisor_fault:
	adrp	x0, panic_stack_top
	add	sp, x0, :lo12:panic_stack_top
	b	trap_in_hypervisor

	.balign 0x800
vectors:
	.rept 8
	vector_panic
	.endr
	.rept 2				/* from AArch64, then AArch32 */
	.balign 0x80
	save_caller_saved
	b	trap_from_guest
	vector_exit EXIT_INTERRUPT
	vector_exit EXIT_INTERRUPT
	vector_exit EXIT_ERROR
	.endr

.macro fp_registers operation
	.irp first, 0, 4, 8, 12, 16, 20, 24, 28
	fp_four \operation, \first, %(\first + 3)
	.endr
.endm

.macro fp_four operation, first, last
	\operation {v\first\().2d-v\last\().2d}, [x0], #64
.endm

	.altmacro
	.arch_extension simd

function entry_save_fp
	fp_registers st1
	mrs	x1, fpsr
	mrs	x2, fpcr
	stp	x1, x2, [x0]
	ret

function entry_load_fp
	fp_registers ld1
	ldp	x1, x2, [x0]
	msr	fpsr, x1
	msr	fpcr, x2
	ret

	.bss
	.balign 16
	.skip 8192
panic_stack_top:
