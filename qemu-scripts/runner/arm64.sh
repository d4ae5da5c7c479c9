# shellcheck shell=bash
# QEMU's arm64 machine. Its clock counts instructions, unless its CPUs run on real threads.

readonly MACHINE_CHANNEL="virtio-mmio 0x0a003e00 79" # where QEMU puts its first such device
readonly MACHINE_BOOT_FILE=BOOTAA64.EFI MACHINE_TRIPLET=aarch64-linux-gnu MACHINE_SHARES_COUNTERS=yes

machine_command() {
	local clock=(-accel tcg -icount "shift=0,sleep=off")

	# With sleep=off, an idle guest's clock would race ahead of whoever types at it.
	[[ ! -e $scenario/operator ]] || clock=(-accel tcg -icount "shift=0,sleep=on")
	[ -z "$parallel" ] || clock=(-accel "tcg,thread=multi")
	command=("${emulator:-qemu-system-aarch64}" "${clock[@]}" -cpu "${cpu:-cortex-a72}"
		-M "virt,virtualization=on,gic-version=3" -bios /usr/share/qemu-efi-aarch64/QEMU_EFI.fd
		-global virtio-mmio.force-legacy=false -device virtio-serial-device
		-device "virtconsole,chardev=channel")
}
