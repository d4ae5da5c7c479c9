# shellcheck shell=bash
# The EFI volume: the hypervisor, its config, and each tenant's kernel and initrd.

memory=192 # MiB that the machine needs; this much is for the firmware

volume_add_own_file() {
	local file name=${1/\//.}

	config_find_file "$1"
	ln -s "$file" "$work/volume/$name"
	config_replace "$1" "${1#*/} = $name"
}

volume_add_tenant() {
	local tenant=$1 key

	[ "${tenant,,}" != hypervisor ] || config_refuse "$tenant/mebibytes" "hypervisor.log is taken: rename it"
	rm -rf "$out/$tenant.out" && : >"$out/$tenant.log"
	memory=$((memory + ${config_values[$tenant/mebibytes]}))
	[[ -n $image || $memory -lt $(awk '/^MemTotal/ { print int($2 / 1024) }' /proc/meminfo) ]] ||
		config_refuse "$tenant/mebibytes" "this computer has too little memory (need ${memory}M)"
	! config_has "$tenant/kernel" || volume_add_own_file "$tenant/kernel"
	if ! config_has "$tenant/initrd"; then
		root_create "$tenant"
		return
	fi
	for key in root packages; do
		! config_has "$tenant/$key" || config_refuse "$tenant/$key" "$key does not go with an initrd of its own"
	done
	[ "$tenant" != "$shell" ] || config_refuse "$tenant/initrd" "--shell does not go with an initrd of its own"
	volume_add_own_file "$tenant/initrd"
	[[ ! -v disk_sizes[$tenant] ]] || root_make_disk "$tenant"
}

volume_fill() {
	local tenant

	check_script "$scenario/operator"
	for tenant in "${tenants[@]}"; do
		devices_add_tenant "$tenant"
	done
	for tenant in "${tenants[@]}"; do
		volume_add_tenant "$tenant"
	done
	mkdir -p "$work/volume/EFI/BOOT"
	ln -s "${efi:-$built/pmuvisor.efi}" "$work/volume/EFI/BOOT/$MACHINE_BOOT_FILE"
	ln -s "${kernel:-$built/vmlinuz}" "$work/volume/vmlinuz"
}

volume_write_disk() {
	local size

	size=$(du -Llms --apparent-size "$work/volume" | cut -f1)
	memory=$((memory + size + (device_count ? 32 : 0)))
	truncate -s $((size + size / 16 + 64))M "$work/disk"
	mformat -i "$work/disk" -F ::
	mcopy -i "$work/disk" -s "$work"/volume/* ::
}

# With a mebibyte on either side, for the two partition tables.
volume_write_image() {
	local size

	volume_write_disk
	size=$(($(stat -c %s "$work/disk") >> 20))
	truncate -s $((size + 2))M "$work/image"
	printf 'label: gpt\nstart=1MiB, size=%sMiB, type=uefi, name=pmuvisor\n' "$size" |
		PATH=$PATH:/usr/sbin:/sbin sfdisk --quiet "$work/image"
	dd if="$work/disk" of="$work/image" bs=1M seek=1 conv=notrunc,sparse status=none
	cp "$work/image" "$image" || abort "$EXIT_SETUP" "cannot write $image"
	say "wrote $image, with ${tenants[*]}; it needs a machine with ${memory}M"
}
