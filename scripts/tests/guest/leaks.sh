#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# On the debug kernel, after other tests: nothing of theirs is left.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

pools_are_empty() {
	# shellcheck disable=SC2016
	expect 0 '^0$' awk 'NR > 1 { homed += $6 } END { print homed }' /proc/sched_affine
	expect 0 '^mismatches 0$' cat /sys/kernel/debug/sched_affine_check
}

# An object is reported once it is 5 s old, and has been found unchanged twice.
no_memory_has_leaked() {
	sleep 6
	for _ in 1 2; do
		echo scan >/sys/kernel/debug/kmemleak || fail "kmemleak is not running"
	done
	leaks=$(head -n 60 /sys/kernel/debug/kmemleak)
	[ -z "$leaks" ] || fail "$leaks"
}

# It turns itself off at its first complaint, or when it runs out of room.
lockdep_is_still_on() {
	expect 0 'debug_locks: +1' cat /proc/lockdep_stats
}

run_cases pools_are_empty no_memory_has_leaked lockdep_is_still_on
