# shellcheck shell=bash
# Completion for pmuv. Options and events come from the program itself.

_pmuv() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words earlier=''

	case $COMP_CWORD/$previous/$current in
	1/*) words=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p') ;;
	*/-e/* | */--event/*) words=$("$1" list 2>/dev/null | sed 's/ *\[.*//; s/ OR / /') ;;
	*/-G/* | */--cgroup/* | */--for-each-cgroup/*)
		# A cgroup's name is anybody's text, and compgen -W would expand it.
		[[ $current != *,* ]] || earlier=${current%,*},
		mapfile -t COMPREPLY < <(cd /sys/fs/cgroup && compgen -P "$earlier" -d -- "${current##*,}")
		compopt -o filenames 2>/dev/null
		return 0
		;;
	*/--format/*) words='table csv json' ;;
	*/-*) words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]+') ;;
	*) return 0 ;;
	esac
	[[ $current != *,* ]] || earlier=${current%,*},
	mapfile -t COMPREPLY < <(compgen -P "$earlier" -W "$words" -- "${current##*,}")
}

complete -o bashdefault -o default -F _pmuv pmuv
