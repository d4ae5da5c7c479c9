# shellcheck shell=bash
# QEMU's x86-64 machine, with our PMU. Each CPU has its own counters, and the clock is this computer's.

readonly MACHINE_CHANNEL="uart16550 0x2f8 3"
readonly MACHINE_BOOT_FILE=BOOTX64.EFI MACHINE_TRIPLET=x86_64-linux-gnu MACHINE_SHARES_COUNTERS=

machine_command() {
	local threads=single

	[ -z "$parallel" ] || threads=multi
	command=("${emulator:-$built/qemu-system-x86_64}" -accel "tcg,thread=$threads" -M q35
		-cpu "${cpu:-EPYC,svm=on,npt=on,perfctr-core=on}" -L /usr/share/qemu
		-drive "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE.fd"
		-serial chardev:channel)
}
