#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest with a kernel that lacks the class: what affinectl makes of that.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

the_cause_is_named() {
	for command in 'run true' 'set 1' 'unset 1' show top check; do
		# shellcheck disable=SC2086
		expect 1 'this kernel has no SCHED_AFFINE' affinectl $command
	done
}

best_effort_runs_the_command() {
	expect 42 'running without SCHED_AFFINE' affinectl run --best-effort sh -c 'exit 42'
}

selftests_skip() {
	expect 0 'SKIP needs CONFIG_SCHED_CLASS_AFFINE' abi_test
	expect 0 'Totals: pass:0 fail:0 ' abi_test
}

run_cases the_cause_is_named best_effort_runs_the_command selftests_skip
