# shellcheck shell=bash
# The EFI volume: the hypervisor, its config, and each tenant's kernel and root.

tenants=()
memory=192 # MiB that the machine needs; this much is for the firmware

check_script() {
	[ ! -e "$1" ] || { [ -f "$1" ] && [ -x "$1" ]; } ||
		abort "$EXIT_SETUP" "$1 is not executable: use chmod +x"
}

append_tree() {
	(cd "$1" && find . -mindepth 1 -print0 | sort -z | cpio --quiet -0 -o -H newc -R 0:0) >>"$2" ||
		abort "$EXIT_SETUP" "cannot read $1"
}

# Tenants' names are the same in any letter case, and so are their folders'.
tenant_folder() {
	local folder

	for folder in "$scenario/$1/" "$scenario"/*/; do
		[[ -d $folder && ${folder,,} == "${scenario,,}/${1,,}/" ]] && echo "${folder%/}" && return
	done
	return 0
}

volume_add_module() {
	local module=$built/kmod/module.cpio

	[[ -z $kernel || -n $headers ]] ||
		abort "$EXIT_SETUP" "to build the module for --kernel, give --headers too; or set agent = no"
	if [ -n "$headers" ]; then
		module=$work/kmod/module.cpio
		[ -e "$module" ] || "$scripts/build-module" "$arch" "$MACHINE_TRIPLET" \
			"$(pmuvctl --version | cut -d' ' -f2)" "$headers" "$work/kmod" >&2 ||
			abort "$EXIT_SETUP" "the module does not build against $headers"
	fi
	cat "$module" >>"$1"
}

volume_add_root() {
	local tenant=$1 agent=$2 initrd=$work/volume/$1.initrd folder tree package

	folder=$(tenant_folder "$tenant")
	[ -n "$folder" ] || say "tenant $tenant has no folder, and so no job"
	check_script "${folder:-/nonexistent}/job"
	cp "$built/root.cpio" "$initrd"
	for package in "${packages[@]}"; do
		cat "$built/package-$package.cpio" >>"$initrd"
	done
	[ "$agent" = 0 ] || volume_add_module "$initrd"
	install -d -m 755 "$work/identity/etc"
	echo "$tenant" >"$work/identity/etc/hostname"
	for tree in "$work/identity" "${overlays[@]}" ${folder:+"$folder"}; do
		append_tree "$tree" "$initrd"
	done
}

# The line is rewritten in place, so that errors cite the user's own line numbers.
volume_add_own_file() {
	local tenant=$1 key=$2 line=$3 path=$4 file=$4

	[[ $path == /* ]] || file=$scenario/$path
	[[ -f $file && -r $file ]] ||
		abort "$EXIT_SETUP" "pmuvisor.conf:$line: tenant $tenant: $key = $path: no such file"
	ln -s "$file" "$work/volume/$tenant.$key"
	sed -i "${line}c $key = $tenant.$key" "$work/volume/pmuvisor.conf"
}

volume_add_tenant() {
	local tenant line needed agent kernel_line image initrd_line initrd

	IFS=$'\t' read -r tenant line needed agent kernel_line image initrd_line initrd <<<"$1"
	tenants+=("$tenant")
	[ "${tenant,,}" != hypervisor ] ||
		abort "$EXIT_SETUP" "pmuvisor.conf:$line: tenant $tenant: hypervisor.log is taken: rename it"
	rm -rf "$out/$tenant.out" && : >"$out/$tenant.log"
	memory=$((memory + needed))
	[ "$memory" -lt "$(awk '/^MemTotal/ { print int($2 / 1024) }' /proc/meminfo)" ] ||
		abort "$EXIT_SETUP" "pmuvisor.conf:$line: tenant $tenant: this computer has too little memory (need ${memory}M)"
	[ "$kernel_line" = 0 ] || volume_add_own_file "$tenant" kernel "$kernel_line" "$image"
	if [ "$initrd_line" = 0 ]; then
		volume_add_root "$tenant" "$agent"
	else
		volume_add_own_file "$tenant" initrd "$initrd_line" "$initrd"
	fi
}

volume_configure() {
	local description lines line lockstep channel own_cmdline

	description=$(describe-config <"$scenario/pmuvisor.conf") || abort "$EXIT_SETUP" "$description"
	mapfile -t lines <<<"$description"
	read -r lockstep channel own_cmdline <<<"${lines[0]}"
	[ "$channel" = 0 ] ||
		abort "$EXIT_SETUP" "pmuvisor.conf:$channel: channel: the runner brings its own, so leave this out"
	[[ $own_cmdline == 0 || -z $cmdline ]] ||
		abort "$EXIT_SETUP" "pmuvisor.conf:$own_cmdline: cmdline: set it here or by --cmdline, not both"
	{
		LC_ALL=C sed 's/\r$//' "$scenario/pmuvisor.conf" | tr '\r' '\n'
		printf '\n[host]\nchannel = %s\n' "$MACHINE_CHANNEL"
		[[ $lockstep != 0 || -n $parallel || -z $MACHINE_SHARES_COUNTERS ]] || echo "lockstep = yes"
		[ "$own_cmdline" != 0 ] || echo "cmdline = quiet nokaslr cryptomgr.notests$cmdline"
	} >"$work/volume/pmuvisor.conf"
	for line in "${lines[@]:1}"; do
		volume_add_tenant "$line"
	done
}

volume_create() {
	local size

	check_script "$scenario/operator"
	mkdir -p "$work/volume/EFI/BOOT"
	volume_configure
	ln -s "${efi:-$built/pmuvisor.efi}" "$work/volume/EFI/BOOT/$MACHINE_BOOT_FILE"
	ln -s "${kernel:-$(echo "$built"/debian/kernel/boot/vmlinuz-*)}" "$work/volume/vmlinuz"
	size=$(du -Llms --apparent-size "$work/volume" | cut -f1)
	memory=$((memory + size))
	truncate -s $((size + size / 16 + 64))M "$work/disk"
	mformat -i "$work/disk" -F ::
	mcopy -i "$work/disk" -s "$work"/volume/* ::
}
