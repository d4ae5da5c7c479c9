TRIPLET := aarch64-linux-gnu
EFI_ARCH := aarch64
GUEST_LOADER := /usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1

# With no FP or SIMD in the hypervisor, an exit need not save the guest's.
ARCH_CFLAGS := -mgeneral-regs-only -mno-outline-atomics
