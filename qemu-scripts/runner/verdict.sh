# shellcheck shell=bash
# What became of each job and of the operator, on the terminal and as JUnit XML and TAP.

cases='' tap='' case_count=0 failures=0 skips=0

prepare_output() {
	mkdir -p "$out" || refuse "cannot create $out"
	rm -f "$out"/ledger.db{,-wal,-shm,-journal} "$out"/{junit.xml,results.tap,run.ini,registers.txt,status.txt}
	: >"$out/hypervisor.log"
}

printable() {
	iconv -c -f UTF-8 -t UTF-8 | LC_ALL=C tr -d '\000-\010\013-\037\177' || true
}

xml() {
	printable <<<"$1" | sed 's/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g; s/"/\&quot;/g'
}

# add_case NAME [failure|error|skipped MESSAGE]
add_case() {
	case_count=$((case_count + 1))
	cases+="  <testcase classname=\"$(xml "${scenario##*/}")\" name=\"$(xml "$1")\">"
	if [ $# -gt 1 ]; then
		say "$3"
		cases+="<$2 message=\"$(xml "$3")\"/>"
		if [ "$2" = skipped ]; then skips=$((skips + 1)); else failures=$((failures + 1)); fi
	fi
	cases+=$'</testcase>\n'
	case ${2-} in
	'') tap+="ok $case_count - $1"$'\n' ;;
	skipped) tap+="ok $case_count - $1 # SKIP"$'\n' ;;
	*) tap+="not ok $case_count - $1"$'\n'$(printable <<<"$3" | sed 's/^/# /')$'\n' ;;
	esac
}

write_results() {
	printf 'TAP version 13\n1..%s\n%s' "$case_count" "$tap" >"$out/results.tap"
	cat >"$out/junit.xml" <<-EOF
		<?xml version="1.0" encoding="UTF-8"?>
		<testsuite name="$(xml "${scenario##*/}")" tests="$case_count" failures="$failures" skipped="$skips" time="$SECONDS">
		$cases</testsuite>
	EOF
}

abort() {
	add_case machine failure "$2"
	write_results
	exit "$1"
}

judge_status() {
	case $2 in
	0) add_case "$1" ;;
	"$EXIT_SKIPPED") add_case "$1" skipped "$1: skipped" ;;
	*) add_case "$1" failure "$1: failed with status $2" ;;
	esac
}

unpack_results() {
	local log=$out/$1.log

	grep -aq 'pmuv-out: ' "$log" || return 0
	mkdir "$out/$1.out"
	LC_ALL=C sed -n 's/.*pmuv-out: //p' "$log" | base64 -d |
		tar -xzi -C "$out/$1.out" --no-same-owner --no-same-permissions ||
		add_case "$1 /out" failure "$1: its /out arrived damaged"
	LC_ALL=C sed -i '/^pmuv-out: /d' "$log"
}

# A job that powers its tenant off itself leaves no status, and has not failed.
judge_tenants() {
	local tenant status

	for tenant in "${tenants[@]}"; do
		unpack_results "$tenant"
		status=$(LC_ALL=C sed -n 's/.*pmuv-job: boot [0-9]* ended with status \([0-9]*\)$/\1/p' \
			"$out/$tenant.log" | tail -n 1)
		if grep -q "^$tenant,crashed," "$work/status"; then
			add_case "$tenant" failure "$tenant: its kernel crashed: see $out/$tenant.log"
		else
			judge_status "$tenant" "${status:-0}"
		fi
	done
}

conclude() {
	write_results
	say "$((case_count - failures - skips)) passed, $failures failed, $skips skipped in $SECONDS s; the results are in $out"
	[ "$failures" = 0 ] || exit "$EXIT_FAILED"
	[ "$skips" = 0 ] || exit "$EXIT_SKIPPED"
}
