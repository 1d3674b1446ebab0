# SPDX-License-Identifier: GPL-2.0
# bash completion for affinectl(1)
# shellcheck shell=bash

_affinectl()
{
	local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD - 1]} words i
	local tasks='--pid --tree --group --cgroup --from'

	if ((COMP_CWORD == 1)); then
		words='run set unset show top metrics check --help'
		mapfile -t COMPREPLY < <(compgen -W "$words" -- "$cur")
		return
	fi

	# After the options of "run", the rest is a command line of its own.
	if [[ ${COMP_WORDS[1]} == run ]]; then
		for ((i = 2; i <= COMP_CWORD; i++)); do
			case ${COMP_WORDS[i - 1]} in
			-H | --home | -N | --near) continue ;;
			--) ;;
			*) [[ ${COMP_WORDS[i]} == -* ]] && continue ;;
			esac

			if declare -F _command_offset >/dev/null; then
				_command_offset "$i"
			else
				mapfile -t COMPREPLY < <(compgen -c -- "$cur")
			fi
			return
		done
	fi

	case $prev,${COMP_WORDS[1]},$cur in
	-H,* | --home,* | -F,* | --from,*)
		words=$(awk 'NR > 1 { print $1 }' /proc/sched_affine 2>/dev/null)
		;;
	-N,* | --near,*) words=$(find /sys/class/net /sys/block -mindepth 1 -printf '%f ') ;;
	-c,* | --cgroup,*)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -d -- "${cur:-/sys/fs/cgroup/}")
		return
		;;
	-d,* | --delay,* | -n,* | --count,*) return ;;
	*,run,*) words='--home --near --fixed --together --best-effort --help' ;;
	*,set,-*) words="--home --near --fixed --wait $tasks --help" ;;
	*,unset,-*) words="$tasks --help" ;;
	*,show,-*) words="--pools --json $tasks --help" ;;
	*,top,-*) words="--delay --count $tasks --help" ;;
	*,metrics,*) words='--cgroup --help' ;;
	*,check,*) words='--help' ;;
	*) words=$(cd /proc && echo [0-9]*) ;;
	esac

	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$cur")
}

complete -F _affinectl affinectl
