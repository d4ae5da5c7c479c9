# shellcheck shell=bash
# QEMU's x86-64 machine, with our PMU. Each CPU has its own counters, and the clock is this computer's.

readonly MACHINE_CHANNEL="uart16550 0x2f8 3"
readonly MACHINE_BOOT_FILE=BOOTX64.EFI MACHINE_TRIPLET=x86_64-linux-gnu MACHINE_DEBIAN_ARCH=amd64
readonly MACHINE_FIRMWARE=/usr/share/OVMF/OVMF_CODE.fd MACHINE_SHARES_COUNTERS='' MACHINE_IOMMU=''

machine_command() {
	local threads=single

	[ -z "$parallel" ] || threads=multi
	command=("${emulator:-$built/qemu-system-x86_64}" -accel "tcg,thread=$threads" -M q35
		-cpu "${cpu:-EPYC,svm=on,npt=on,perfctr-core=on}" -L /usr/share/qemu
		-drive "if=pflash,format=raw,readonly=on,file=$MACHINE_FIRMWARE"
		-serial chardev:channel)
}

# From the monitor's dump to a line for each CPU: its address, and user or kernel.
machine_read_registers() {
	awk '/^[RE]IP=/ { print substr($1, 5), /CPL=3/ ? "user" : "kernel" }'
}
