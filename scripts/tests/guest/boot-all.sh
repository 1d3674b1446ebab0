#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest that was booted with sched_affine=all.
# shellcheck disable=SC2016,SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

init_and_its_children_have_homes() {
	expect 0 '^1$' cat /proc/sys/kernel/sched_affine_all
	expect 0 '^home [01]$' cat /proc/1/sched_affine
	expect 0 '^home [01]$' cat /proc/self/sched_affine
	expect 0 '^0$' awk '{ print $41 }' /proc/self/stat
	expect 0 '^home -1$' cat /proc/2/sched_affine
}

sysctl_takes_them_away() {
	echo 0 >/proc/sys/kernel/sched_affine_all
	expect 0 '^home -1$' cat /proc/1/sched_affine
	expect 0 '^mismatches 0$' cat /sys/kernel/debug/sched_affine_check
}

run_cases init_and_its_children_have_homes sysctl_takes_them_away
