# shellcheck shell=bash
# run.ini: what ran, and how it ended. pmuvctl compare takes only runs whose [setup] is the same.

record_digest() {
	sha256sum | cut -c1-16
}

record_kernel() {
	if [ -n "$kernel" ]; then echo own; else cat "$built/kernel-release"; fi
}

# Without what the hypervisor would not notice.
record_config() {
	LC_ALL=C sed -E '1s/^\xef\xbb\xbf//; s/(#|(^|[ \t]);).*//; s/[ \t]//g; /^$/d' "$work/volume/pmuvisor.conf" | record_digest
}

# Its arguments are the start of QEMU's command line.
record_run() {
	LC_ALL=C sed 's/\\/\\\\/g' >"$out/run.ini" <<-EOF
		[setup]
		arch=$arch
		pcpus=$pcpus
		qemu=$("$1" --version | head -n 1)
		machine=${*:2}
		qemu_options=${qemu_options[*]}
		firmware=$(record_digest <"$MACHINE_FIRMWARE")
		kernel=$(record_kernel)
		config=$(record_config)
		packages=${packages[*]}

		[versions]
		pmuvisor=$(layout_version)
		pmuvisor.efi=$(record_digest <"${efi:-$built/pmuvisor.efi}")
		vmlinuz=$(record_digest <"${kernel:-$built/vmlinuz}")

		[run]
		seed=$seed
		started=$(date -u +%FT%TZ)
	EOF
}

record_status() {
	[ ! -e "$out/run.ini" ] || echo "status=$1" >>"$out/run.ini"
}
