#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The tree's test of core scheduling, which needs the debug kernel and SMT.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

cs_prctl_test_passes_in_the_class() {
	# Cookies read as 0 until the kernel has the randomness to hash them.
	head -c 1 /dev/random >/dev/null
	expect 0 SUCCESS affinectl run -- /upstream/sched/cs_prctl_test
}

run_cases cs_prctl_test_passes_in_the_class
