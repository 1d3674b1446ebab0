#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest that has several possible nodes, of which one has CPUs.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

# With a second node, the first child would be placed as a script's and the next as a job.
placement_does_not_run() {
	expect 0 '^0-' cat /sys/devices/system/node/possible
	expect 0 '^2$' affinectl run -- sh -c \
		'{ cat /proc/self/sched_affine & cat /proc/self/sched_affine; } |
		 grep -c "^home_reason inherited"'
}

run_cases placement_does_not_run
