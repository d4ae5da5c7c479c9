# shellcheck shell=bash
# The runner's command line.

readonly EXIT_FAILED=1 EXIT_SETUP=2 EXIT_PANIC=3 EXIT_TIMEOUT=4 EXIT_SKIPPED=77

usage() {
	cat <<-EOF
		Usage: ${0##*/} SCENARIO [OPTIONS]

		SCENARIO is a folder with a pmuvisor.conf, or a folder of such folders.

		  --arch ARCH        arm64 (the default) or x86_64
		  --pcpus N          physical CPUs (default: 1)
		  --parallel         run them on real threads, giving up exact counts
		  --out DIR          for logs, ledger.db and junit.xml (default: pmuvisor-out/NAME)
		  --timeout SECONDS  for the machine's run (default: 600, or none for a person)
		  --overlay DIR      copy DIR over every tenant's root; may be repeated
		  --package NAME     add a Debian package to every tenant's root; may be repeated
		  --kernel FILE      your own kernel for the tenants, with
		  --headers DIR      its headers or build tree, to build the module for it
		  --cmdline TEXT     add to every tenant's kernel command line
		  --efi FILE         your own build of pmuvisor.efi
		  --qemu PROGRAM     another build of QEMU
		  --qemu-option WORD another word for its command line; may be repeated
		  --cpu MODEL        another of its CPUs
		  --seed N           for all of the machine's random numbers
		  --online           let tenants that have a network reach this computer, and beyond
		  --shell TENANT     give you a shell in that tenant, in place of its job
		  --gdb              wait for gdb, at the hypervisor's entry
		  --image FILE       boot nothing, but write a disk image for a real machine
		  --version
		  --quiet            do not print the tenants' consoles

		Exit status: 0 passed, $EXIT_FAILED a job or the operator failed, $EXIT_SETUP set-up error,
		$EXIT_PANIC hypervisor panic, $EXIT_TIMEOUT timeout, $EXIT_SKIPPED skipped.
	EOF
}

say() {
	echo "run: $*" >&2
}

refuse() {
	say "$* (see --help)"
	exit "$EXIT_SETUP"
}

check_number() {
	[[ $2 =~ ^(0|[1-9][0-9]{0,9})$ && $2 -ge $3 && $2 -le $4 ]] ||
		refuse "$1 must be a whole number from $3 to $4, not '$2'"
}

check_path() {
	test "$1" "$3" || refuse "$2: there is no $3"
}

is_package_name() {
	[[ $1 =~ ^[a-z0-9][a-z0-9+.-]+$ ]]
}

take_option() {
	case $1 in
	--arch) arch=$2 ;;
	--pcpus) check_number "$1" "$2" 1 123 && pcpus=$2 ;;
	--timeout) check_number "$1" "$2" 1 1000000 && timeout=$2 ;;
	--seed) check_number "$1" "$2" 0 4294967295 && seed=$2 ;;
	--out) out=$2 ;;
	--shell) shell=$2 ;;
	--image) image=$2 ;;
	--cpu) cpu=$2 ;;
	--qemu) emulator=$2 ;;
	--qemu-option) qemu_options+=("$2") ;;
	--cmdline) cmdline+=" $2" ;;
	--overlay) check_path -d "$1" "$2" && overlays+=("$2") ;;
	--kernel) check_path -f "$1" "$2" && kernel=$(realpath "$2") ;;
	--headers) check_path -d "$1" "$2" && headers=$(realpath "$2") ;;
	--efi) check_path -f "$1" "$2" && efi=$(realpath "$2") ;;
	--package)
		is_package_name "$2" || refuse "'$2' is not the name of a Debian package"
		packages+=("$2")
		;;
	*) refuse "unknown option $1" ;;
	esac
	given+=("$1=$2")
}

parse_options() {
	arch=arm64 pcpus=1 parallel='' out='' timeout='' seed=$SRANDOM quiet='' scenario=''
	given=() online='' shell='' gdb='' image=''
	overlays=() qemu_options=() packages=() kernel='' headers='' efi='' cmdline='' cpu='' emulator=''
	while [ $# -gt 0 ]; do
		case $1 in
		-h | --help) usage && exit ;;
		--version) echo "pmuvisor-run $(layout_version)" && exit ;;
		--parallel) parallel=yes given+=("$1") ;;
		--online) online=yes given+=("$1") ;;
		--gdb) gdb=yes ;;
		--quiet) quiet=yes ;;
		--*=*) take_option "${1%%=*}" "${1#*=}" ;;
		-*)
			take_option "$1" "${2-}"
			[ $# -gt 1 ] || refuse "$1 needs a value"
			shift
			;;
		*)
			[ -z "$scenario" ] || refuse "give one scenario, not $scenario and $1"
			scenario=$1
			;;
		esac
		shift
	done
	[ -n "$scenario" ] || refuse "which scenario?"
	[ -d "$scenario" ] || refuse "there is no folder $scenario"
	[[ -n $timeout || -z $shell$gdb ]] || timeout=1000000
	timeout=${timeout:-600}
	scenario=$(realpath "$scenario")
	out=$(realpath -m "${out:-pmuvisor-out/${scenario##*/}}")
}
