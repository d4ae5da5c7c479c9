# shellcheck shell=bash
# A folder of scenarios, run in turn, with TAP on standard output.

# From the least serious to the most.
readonly SUITE_ORDER=" $EXIT_SKIPPED 0 $EXIT_FAILED $EXIT_TIMEOUT $EXIT_SETUP $EXIT_PANIC "

suite_report() {
	local number=$1 name=$2 status=$3 log=$4

	name=$(printable <<<"${name//$'\n'/ }")
	name=${name//\#/\\#}
	case $status in
	0) echo "ok $number - $name" ;;
	"$EXIT_SKIPPED") echo "ok $number - $name # SKIP" ;;
	*) echo "not ok $number - $name" && printable <"$log" | tail -n 40 | sed 's/^/# /' ;;
	esac
}

suite_run() {
	local found=("$scenario"/*/pmuvisor.conf) config name number=0 status worst=$EXIT_SKIPPED suites=''

	[ ${#found[@]} -gt 0 ] || refuse "there is no pmuvisor.conf in $scenario, or in a folder there"
	[ -z "$shell$gdb$image" ] || refuse "--shell, --gdb and --image take one scenario"
	mkdir -p "$out" || refuse "cannot create $out"
	rm -f "$out/junit.xml"
	trap 'kill -TERM "$child" 2>/dev/null; wait; exit 130' INT
	trap 'kill -TERM "$child" 2>/dev/null; wait; exit 143' TERM HUP
	printf 'TAP version 13\n1..%s\n' ${#found[@]} | tee "$out/results.tap"
	for config in "${found[@]}"; do
		name=$(basename "${config%/*}") status=0 number=$((number + 1))
		mkdir -p "$out/$name"
		"$scripts/run" "${config%/*}" "${given[@]}" --seed "$seed" --out "$out/$name" --quiet \
			>"$out/$name/runner.txt" 2>&1 &
		child=$!
		wait "$child" || status=$?
		suite_report "$number" "$name" "$status" "$out/$name/runner.txt" | tee -a "$out/results.tap"
		[[ $SUITE_ORDER == *" $status "* ]] || status=$EXIT_SETUP
		[[ ${SUITE_ORDER#*" $worst"} != *" $status "* ]] || worst=$status
		[ ! -e "$out/$name/junit.xml" ] || suites+=$(tail -n +2 "$out/$name/junit.xml")$'\n'
	done
	printf '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>\n%s</testsuites>\n' "$suites" >"$out/junit.xml"
	exit "$worst"
}
