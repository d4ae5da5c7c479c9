# shellcheck shell=bash
# QEMU, the collector, and whatever else runs beside them.

qemu='' log_filter='' collector='' child=''

# In a process group of its own, so that all of it can be ended, and Ctrl-C comes only to us.
start_child() {
	setsid setpriv --pdeathsig KILL "$@" </dev/null &
	child=$!
}

is_running() {
	[ -n "$1" ] && kill -0 "$1" 2>/dev/null
}

# For 3 s at most.
await_end() {
	timeout 3 tail --pid="$1" -s 0.05 -f /dev/null || true
}

# shellcheck disable=SC2120 # inspect.sh gives it more options
machine_start_qemu() {
	local command

	machine_command
	record_run "${command[@]}"
	[ -e "$work/serial" ] || mkfifo "$work"/{serial,monitor.in,monitor.out}
	LC_ALL=C sed -uE 's/\x1b\[[0-9;=?]*[A-Za-z]|\r//g; /^$/d' <"$work/serial" >"$out/hypervisor.log" &
	log_filter=$!
	start_child "${command[0]}" -serial "file:$work/serial" "${command[@]:1}" -smp "$pcpus" -m "$memory" \
		-seed "$seed" -nodefaults -display none -no-reboot -boot menu=on,splash-time=0 \
		-chardev "socket,id=channel,path=$work/channel,server=on,wait=off" \
		-drive "if=none,id=volume,format=raw,readonly=on,file=$work/disk" \
		-device virtio-blk-pci,drive=volume,bootindex=0 -device virtio-rng-pci \
		-monitor "pipe:$work/monitor" "${devices[@]}" "${qemu_options[@]}" "$@" 2>"$work/qemu.log"
	qemu=$child
}

machine_start_collector() {
	local child echo=(--echo)

	[[ -z $quiet && (-z $shell || ! -t 0) ]] || echo=()
	start_child pmuvctl collect --ledger "$out/ledger.db" --socket "$PMUV_SOCKET" --logs "$out" \
		--interval 1 "${echo[@]}" "$work/channel"
	collector=$child
	echo "$collector" >"$out/collector.pid"
}

# A scenario may kill it, to see that nothing is lost.
machine_revive_collector() {
	local status=0

	wait "$collector" || status=$?
	[ "$status" = 137 ] || abort "$EXIT_SETUP" "the collector has stopped"
	machine_start_collector
}

machine_check() {
	local trouble stopped=''

	# Look at the processes first: if one has stopped, the whole log says why.
	[ -z "$collector" ] || is_running "$collector" || stopped=collector
	is_running "$qemu" || stopped=qemu
	[ "$stopped" != qemu ] || await_end "$log_filter"
	if trouble=$(grep -am1 '^pmuvisor: error: ' "$out/hypervisor.log"); then
		abort "$EXIT_SETUP" "${trouble#pmuvisor: error: }"
	elif grep -aq '^pmuvisor: panic: ' "$out/hypervisor.log"; then
		wait "$qemu" || true
		await_end "$log_filter"
		abort "$EXIT_PANIC" "$(sed -n '/^pmuvisor: panic: /,$p' "$out/hypervisor.log")"
	elif [ "$stopped" = qemu ] && hypervisor_is_up && wait "$qemu"; then
		abort "$EXIT_PANIC" "the machine has reset or powered off, with no word from the hypervisor"
	elif [ "$stopped" = qemu ]; then
		abort "$EXIT_SETUP" "QEMU has stopped: $(cat "$work/qemu.log")"
	elif [ "$stopped" = collector ]; then
		machine_revive_collector
	elif [ $((SECONDS - started)) -gt "$timeout" ]; then
		abort "$EXIT_TIMEOUT" "timeout after $timeout s"$'\n'"$(inspect_cpus)"
	fi
}

# Wait for process $1 and return its status, unless the machine gets into trouble first.
supervise() {
	while is_running "$1"; do
		machine_check
		sleep 0.05
	done
	wait "$1"
}

machine_await() {
	start_child pmuvctl wait --timeout $((timeout + 60)) "$@"
	supervise "$child" && return
	sleep 0.2
	machine_check
	abort "$EXIT_PANIC" "the hypervisor does not answer"
}

hypervisor_is_up() {
	grep -aq '^pmuvisor: pCPU 0 is online' "$out/hypervisor.log"
}

machine_start() {
	say "booting ${tenants[*]} on $arch with $pcpus pCPUs (--seed $seed)"
	started=$SECONDS
	machine_start_qemu
	[ -z "$gdb" ] || inspect_await_gdb
	# Until then, the firmware could take the collector's requests for keys.
	until hypervisor_is_up; do
		machine_check
		sleep 0.05
	done
	machine_start_collector
	machine_await
	say "the hypervisor is up"
	grep -a '^pmuvisor: warning: ' "$out/hypervisor.log" >&2 || true
}

# The collector makes a last collection when it is told to stop.
machine_wait_for_tenants() {
	machine_await --off
	pmuvctl status --format csv >"$work/status"
	pmuvctl status >"$out/status.txt"
	kill -TERM "$collector"
	wait "$collector" || abort "$EXIT_PANIC" "the last collection failed"
}

machine_stop() {
	local process

	if is_running "$collector" && is_running "$qemu"; then
		{ kill -KILL "$child" && wait "$child"; } 2>/dev/null || true
		kill -TERM "$collector"
		await_end "$collector"
	fi
	for process in $child $collector $qemu; do
		kill -KILL -- "-$process" "$process" || true
		wait "$process" || true
	done 2>/dev/null
	rm -f "$out/collector.pid"
}
