#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# TAP for the tests that are written in POSIX shell. A case is a function.

skip_all() {
	printf 'TAP version 13\n1..0 # SKIP %s\n' "$1"
	exit 4
}

# Set $first and $last to two nodes that have CPUs.
need_class() {
	[ -e /proc/sched_affine ] || skip_all "needs CONFIG_SCHED_CLASS_AFFINE"
	[ "$(id -u)" = 0 ] || skip_all "needs root"

	# The tree's affinectl is built beside the tests, or in the directory where they are run.
	PATH=$(realpath "$(dirname "$0")"):$PWD:$PATH

	first=$(awk 'NR == 2 { print $1 }' /proc/sched_affine)
	last=$(awk 'END { print $1 }' /proc/sched_affine)
	[ "$first" != "$last" ] || skip_all "needs two nodes with CPUs"
}

fail() {
	echo "$*" | sed 's/^/#   /'
	failed=1
}

# expect STATUS PATTERN COMMAND...: its output, with its errors, matches the extended regex.
expect() {
	want=$1 pattern=$2
	shift 2
	output=$("$@" 2>&1)
	got=$?
	[ "$got" = "$want" ] || fail "'$*' gave status $got, not $want: $output"
	echo "$output" | grep -Eq -- "$pattern" || fail "'$*' did not say /$pattern/ but: $output"
}

# start COMMAND...: run it in the background until the case ends. Its pid is in $!.
start() {
	"$@" >/dev/null 2>&1 &
	started="$started $!"
}

# set_sysctl NAME VALUE: set kernel.NAME until the case ends.
set_sysctl() {
	old_sysctls="kernel.$1=$(cat "/proc/sys/kernel/$1") $old_sysctls"
	echo "$2" >"/proc/sys/kernel/$1" || fail "cannot set kernel.$1"
}

restore_sysctls() {
	for setting in $old_sysctls; do
		sysctl -qw "$setting"
	done
	old_sysctls=
}

# eventually COMMAND...: it succeeds within a minute.
eventually() {
	for _ in $(seq 300); do
		"$@" >/dev/null 2>&1 && return
		sleep 0.2
	done
	fail "'$*' never succeeded"
}

family() {
	grep -ls "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status | cut -d / -f 3 |
	while read -r child; do
		family "$child"
	done
	echo "$1"
}

stop_started() {
	for parent in $started; do
		kill -STOP "$parent" 2>/dev/null || continue
		family "$parent" | xargs kill -KILL 2>/dev/null
	done
	wait 2>/dev/null
	started=
}

run_cases() {
	number=0 status=0
	printf 'TAP version 13\n1..%d\n' $#
	trap 'stop_started; restore_sysctls; exit 1' INT TERM

	for name in "$@"; do
		number=$((number + 1)) failed=0
		"$name"
		stop_started
		restore_sysctls
		[ $failed = 0 ] || { printf 'not '; status=1; }
		echo "ok $number $name"
	done
	exit $status
}
