#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest with a disk: tasks change their class while they wait for it.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

# Beside a hog, the dequeue of a reader is often delayed.
psi_keeps_the_state_of_a_delayed_task() {
	# The first use patches code, which QEMU gets wrong while another CPU runs that code.
	affinectl run -- true

	start taskset 2 sh -c 'while :; do :; done'
	for _ in 1 2 3 4; do
		start taskset 2 sh -c 'while :; do
			dd if=/dev/vda of=/dev/null bs=64k iflag=direct 2>/dev/null
		done'
	done

	for _ in $(seq 300); do
		echo 1 >/proc/sys/kernel/sched_affine_all
		echo 0 >/proc/sys/kernel/sched_affine_all
	done

	expect 0 '^some .* total=[1-9]' cat /proc/pressure/io
	expect 1 '^0$' sh -c 'dmesg | grep -c "psi: inconsistent"'
}

run_cases psi_keeps_the_state_of_a_delayed_task
