#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# usage: kcsan.sh SKIP SECONDS
# With one in SKIP accesses watched, no access by the class takes part in a data race.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

KCSAN=/sys/kernel/debug/kcsan
skip=$1
export TORTURE_S="$2"

load_runs_under_kcsan() {
	# Emulated CPUs are slow, so a watchpoint has to wait much longer for a second access.
	echo 3000 >/sys/module/kcsan/parameters/udelay_task
	echo 1000 >/sys/module/kcsan/parameters/udelay_interrupt
	echo "$skip" >/sys/module/kcsan/parameters/skip_watch
	echo on >"$KCSAN"

	expect 0 '^result' workload numa_test policy=affine jobs=7 mib=4 work_ms=500 crowd=1
	expect 0 '^result' workload hackbench policy=affine jobs=2 width=2 steps=2000
	expect 0 '^result' workload sdet policy=affine jobs=5 mib=0 steps=5
	expect 0 '^ok 2 ' race_test -t throttled_sleepers_are_changed_and_killed \
		-t forks_and_execs_fail_and_are_killed
	torture_test >/tmp/torture.log &
	while sleep 10 && kill -0 $! 2>/dev/null; do
		tail -n 1 /tmp/torture.log | grep '^#'
	done
	expect 0 '^ok 1 ' cat /tmp/torture.log

	echo off >"$KCSAN"
	grep -E '^(setup_watchpoints|data_races|races_unknown)' "$KCSAN" | sed 's/^/# /'
	expect 0 '^setup_watchpoints: [0-9]{5}' cat "$KCSAN"
}

# An access is the class's if it made it, or called the function that did.
no_report_names_the_class() {
	echo "# $(dmesg | grep -c 'BUG: KCSAN') reports in all"
	reports=$(dmesg | awk '
		/BUG: KCSAN/ { report = ""; ours = 0 }
		{ report = report $0 "\n" }
		/ bytes by / { frames = 3 }
		frames-- > 0 && /affine|residency/ { ours = 1 }
		ours && / =====*$/ { printf "%s", report; ours = 0 }')
	[ -z "$reports" ] || fail "$reports"
}

run_cases load_runs_under_kcsan no_report_names_the_class
