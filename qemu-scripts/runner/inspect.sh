# shellcheck shell=bash
# Looking into a machine: a shell in a tenant, gdb, and what the CPUs are doing.

inspect_load_address() {
	LC_ALL=C sed -n 's/^pmuvisor: version .*, loaded at \(0x[0-9a-f]*\)$/\1/p' "$out/hypervisor.log" | head -n 1
}

# The symbols of your own build lie beside it, as ours do.
inspect_symbols() {
	local file=${efi:-$built/pmuvisor.efi}

	echo "${file%.efi}.so"
}

# inspect_place ADDRESS MODE
inspect_place() {
	local base offset name=''

	base=$(inspect_load_address)
	offset=$((16#$1 - ${base:-0}))
	if [[ -n $base && $2 != user && $offset -ge 0 && $offset -lt $(stat -Lc %s "${efi:-$built/pmuvisor.efi}") ]]; then
		printf -v offset '0x%x' "$offset"
		name=$("$MACHINE_TRIPLET-addr2line" -fie "$(inspect_symbols)" "$offset" 2>/dev/null | sed -n 'p;n' | uniq | xargs) || true
		echo "in the hypervisor at +$offset${name:+ (${name// / < })}"
	elif ! hypervisor_is_up; then
		echo "in the firmware at 0x$1"
	else
		echo "in a tenant's ${2/user/user space} at 0x$1"
	fi
}

inspect_cpus() {
	local index=0 address mode

	# shellcheck disable=SC2016 # the inner shell expands them
	timeout 10 sh -c 'printf "info registers -a\ninfo status\n" >"$0.in" && sed "/^VM status/q" <"$0.out"' \
		"$work/monitor" | tr -d '\r' >"$out/registers.txt" || true
	while read -r address mode; do
		if [ "$mode" = off ]; then
			echo "CPU $((index++)) is off"
		else
			echo "CPU $((index++)) is $(inspect_place "$address" "$mode")"
		fi
	done < <(machine_read_registers <"$out/registers.txt")
	timeout 5 pmuvctl status >"$out/status.txt" 2>/dev/null || echo "the hypervisor does not answer"
}

# The firmware loads an image at the same address each time, so one boot finds that for the next.
inspect_await_gdb() {
	until [ -n "$(inspect_load_address)" ]; do
		machine_check
		sleep 0.02
	done
	cat >"$out/gdbinit" <<-EOF
		symbol-file -o $(inspect_load_address) '$(inspect_symbols)'
		target remote $work/gdb
		thbreak efi_main
		continue
	EOF
	machine_stop
	await_end "$log_filter"
	machine_start_qemu -S -chardev "socket,id=gdb,path=$work/gdb,server=on,wait=off" -gdb chardev:gdb
	until [ -S "$work/gdb" ]; do
		machine_check
		sleep 0.02
	done
	say "waiting for: gdb-multiarch -x ${out@Q}/gdbinit"
}

inspect_shell_has_ended() {
	grep -aq "^pmuvisor: tenant $shell: \(powered off\|crashed\)" "$out/hypervisor.log"
}

inspect_shell() {
	# While a tenant boots, what is typed at it may be thrown away.
	until grep -aq "^$shell# " "$out/$shell.log" || inspect_shell_has_ended; do
		machine_check
		sleep 0.1
	done
	say "a shell in $shell follows; exit ends it"
	pmuvctl console --raw "$shell" <&0 &
	child=$!
	while is_running "$child" && ! inspect_shell_has_ended; do
		machine_check
		sleep 0.1
	done
	kill -TERM "$child" 2>/dev/null || printf '\nexit\n' | pmuvctl console "$shell"
	wait "$child" || true
}
