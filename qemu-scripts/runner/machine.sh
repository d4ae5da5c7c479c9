# shellcheck shell=bash
# QEMU, the collector, and whatever else runs beside them.

readonly MACHINE_CHANNEL="virtio-mmio 0x0a003e00 79" # where QEMU puts its first such device
readonly MACHINE_BOOT_FILE=BOOTAA64.EFI MACHINE_TRIPLET=aarch64-linux-gnu

qemu='' collector='' child=''

# In a process group of its own, so that all of it can be ended, and Ctrl-C comes only to us.
start_child() {
	setsid setpriv --pdeathsig KILL "$@" </dev/null &
	child=$!
}

is_running() {
	[ -n "$1" ] && kill -0 "$1" 2>/dev/null
}

machine_clock_options() {
	if [ -n "$parallel" ]; then
		echo "-accel tcg,thread=multi"
	elif [ -e "$scenario/operator" ]; then
		echo "-accel tcg -icount shift=0,sleep=on"
	else
		echo "-accel tcg -icount shift=0,sleep=off"
	fi
}

machine_start_qemu() {
	local clock

	read -ra clock <<<"$(machine_clock_options)"
	mkfifo "$work/serial"
	LC_ALL=C sed -uE 's/\x1b\[[0-9;=?]*[A-Za-z]|\r//g; /^$/d' <"$work/serial" >"$out/hypervisor.log" &
	start_child qemu-system-aarch64 "${clock[@]}" -seed "$seed" -nodefaults -display none -no-reboot \
		-M virt,virtualization=on,gic-version=3 -cpu cortex-a72 -smp "$pcpus" -m "$memory" \
		-bios /usr/share/qemu-efi-aarch64/QEMU_EFI.fd -boot menu=on,splash-time=0 \
		-serial "file:$work/serial" -global virtio-mmio.force-legacy=false \
		-chardev "socket,id=channel,path=$work/channel,server=on,wait=off" \
		-device virtio-serial-device -device virtconsole,chardev=channel \
		-drive "if=none,id=volume,format=raw,readonly=on,file=$work/disk" \
		-device virtio-blk-pci,drive=volume,romfile= -device virtio-rng-pci 2>"$work/qemu.log"
	qemu=$child
}

machine_check() {
	local trouble

	if trouble=$(grep -am1 '^pmuvisor: error: ' "$out/hypervisor.log"); then
		abort "$EXIT_SETUP" "${trouble#pmuvisor: error: }"
	elif grep -aq '^pmuvisor: panic: ' "$out/hypervisor.log"; then
		wait "$qemu" || true
		abort "$EXIT_PANIC" "$(sed -n '/^pmuvisor: panic: /,$p' "$out/hypervisor.log")"
	elif ! is_running "$qemu"; then
		abort "$EXIT_SETUP" "QEMU has stopped: $(cat "$work/qemu.log")"
	elif ! is_running "$collector"; then
		abort "$EXIT_SETUP" "the collector has stopped"
	elif [ $((SECONDS - started)) -gt "$timeout" ]; then
		abort "$EXIT_TIMEOUT" "timeout after $timeout s"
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

machine_start() {
	local echo=(--echo)

	[ -z "$quiet" ] || echo=()
	say "booting ${tenants[*]} on $arch with $pcpus pCPUs (--seed $seed)"
	started=$SECONDS
	machine_start_qemu
	start_child pmuvctl collect --ledger "$out/ledger.db" --socket "$PMUV_SOCKET" --logs "$out" \
		--interval 1 --quiet "${echo[@]}" "$work/channel"
	collector=$child
	machine_await
	say "the hypervisor is up"
	grep -a '^pmuvisor: warning: ' "$out/hypervisor.log" >&2 || true
}

# The collector makes a last collection when it is told to stop.
machine_wait_for_tenants() {
	machine_await --off
	pmuvctl status --format csv >"$work/status"
	kill -TERM "$collector"
	wait "$collector" || abort "$EXIT_PANIC" "the last collection failed"
}

machine_stop() {
	local process

	if is_running "$collector" && is_running "$qemu" && grep -aq ' is online$' "$out/hypervisor.log"; then
		kill -TERM "$collector"
		timeout 3 tail --pid="$collector" -s 0.05 -f /dev/null || true
	fi
	for process in $child $collector $qemu; do
		kill -KILL -- "-$process" "$process" || true
		wait "$process" || true
	done 2>/dev/null
}
