#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest with one node that was booted with sched_affine=off.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

check_names_the_switch_and_the_node() {
	expect 0 '^0$' cat /proc/sys/kernel/sched_affine_enabled
	expect 1 '^blocked +the kill switch' affinectl check
	expect 1 '^note +only one node' affinectl check
}

policy_can_still_be_set() {
	expect 0 '^home 0$' affinectl run --home 0 cat /proc/self/sched_affine
}

run_cases check_names_the_switch_and_the_node policy_can_still_be_set
