# shellcheck shell=bash
# QEMU's arm64 machine. Its clock counts instructions, unless its CPUs run on real threads.

readonly MACHINE_CHANNEL="virtio-mmio 0x0a003e00 79" # where QEMU puts its first such device
readonly MACHINE_BOOT_FILE=BOOTAA64.EFI MACHINE_TRIPLET=aarch64-linux-gnu MACHINE_DEBIAN_ARCH=arm64
readonly MACHINE_FIRMWARE=/usr/share/qemu-efi-aarch64/QEMU_EFI.fd MACHINE_SHARES_COUNTERS=yes MACHINE_IOMMU=smmuv3

machine_command() {
	local clock=(-accel tcg -icount "shift=0,sleep=off") iommu=${has_devices[*]:+,iommu=$MACHINE_IOMMU}

	# With sleep=off, an idle guest's clock would race ahead of a person, a script or a disk.
	[[ ! -e $scenario/operator && -z $shell$iommu ]] || clock=(-accel tcg -icount "shift=0,sleep=on")
	[ -z "$parallel" ] || clock=(-accel "tcg,thread=multi")
	command=("${emulator:-qemu-system-aarch64}" "${clock[@]}" -cpu "${cpu:-cortex-a72}"
		-M "virt,virtualization=on,gic-version=3$iommu" -bios "$MACHINE_FIRMWARE"
		-global virtio-mmio.force-legacy=false -device virtio-serial-device
		-device "virtconsole,chardev=channel")
}

# From the monitor's dump to a line for each CPU: its address, and user, kernel or off.
machine_read_registers() {
	awk '/^ ?PC=/ { pc = substr($1, 4) } /^PSTATE=/ { print pc, pc ~ /^0*$/ ? "off" : /EL0/ ? "user" : "kernel" }'
}
