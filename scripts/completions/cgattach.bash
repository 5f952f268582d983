# shellcheck shell=bash
# Completion for cgattach. Commands, options and choices are read from its --help.

# Prints the choices that the help on standard input lists for the option $1.
_cgattach_choices() {
	sed -n -E "/^  $1=/{s/^  [^ ]+ +([^:]*: )?//; s/;.*| \([^)]*\)//g; s/,| or / /g; p}"
}

_cgattach() {
	local program=${1/#\~\//$HOME/} word=$2 option=$3 command=() commands words i
	commands=$("$program" --help | sed -n -E '/^Other commands/,/^$/s/^  ([a-z]+).*/\1/p')
	grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands" && ((COMP_CWORD > 1)) &&
		command=("${COMP_WORDS[1]}")

	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		((i + 1 == COMP_CWORD && ${#command[@]} == 0)) &&
			mapfile -t COMPREPLY < <(compgen -c -- "$word")
		return
	done
	# The shell splits --view=flat into three words.
	[[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $word == = ]] && word=

	case ${command[*]}:$COMP_CWORD:$option:$word in
	*:--view:* | *:--format:* | *:--metric:* | *:--event:*)
		words=$("$program" "${command[@]}" --help | _cgattach_choices "$option") ;;
	*:--unwind:*) words='snapshot live' ;;
	*:*:*:-*)
		words=$("$program" "${command[@]}" --help | sed -n -E 's/^  (-., )?(--[a-z-]+).*/\2/p') ;;
	*:-p:* | *:--pid:* | ctl:2:*) words=$(cd /proc && echo [0-9]*) ;;
	ctl:3:*) words='pause resume status' ;;
	:1:*) words=$commands ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _cgattach cgattach
