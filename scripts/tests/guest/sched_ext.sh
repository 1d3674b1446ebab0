#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# A sched_ext scheduler that takes all tasks comes and goes while affine tasks run.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

STATE=/sys/kernel/sched_ext/state

mount -t bpf bpf /sys/fs/bpf

load() {
	expect 0 Registered bpftool struct_ops register /minimal.bpf.o /sys/fs/bpf/scx
	expect 0 '^enabled$' cat "$STATE"
}

unload() {
	rm -rf /sys/fs/bpf/scx
	eventually grep -qx disabled "$STATE"
}

runtime_of() {
	awk '/_runtime_ns/ { sum += $2 } END { printf "%.0f\n", sum }' "/proc/$1/sched_affine"
}

has_run_since() {
	[ "$(runtime_of "$1")" != "$2" ]
}

runs_on_node_1() {
	[ "$(cut -d ' ' -f 39 "/proc/$1/stat")" -ge 2 ]
}

scheduler_comes_and_goes_in_a_fork_storm() {
	start affinectl run --home 0 --fixed -- sh -c 'while :; do :; done'
	hog=$!
	for _ in 1 2; do
		start affinectl run -- sh -c 'while :; do /bin/true; done'
	done

	for _ in 1 2 3 4 5; do
		load
		expect 0 'ext.enabled +: +1' cat /proc/"$hog"/sched
		expect 1 sched_ext affinectl check
		expect 0 '^home 1$' affinectl run --home 1 cat /proc/self/sched_affine
		eventually has_run_since "$hog" "$(runtime_of "$hog")"
		unload
	done

	expect 0 '^home 0$' cat /proc/"$hog"/sched_affine
	stop_started
	eventually grep -qx 'mismatches 0' /sys/kernel/debug/sched_affine_check
}

class_steers_again_afterwards() {
	start affinectl run --home 0 --fixed -- sh -c 'while :; do :; done'
	hog=$!
	load
	unload

	expect 0 . affinectl set --home 1 --fixed "$hog"
	eventually runs_on_node_1 "$hog"
}

scheduler_takes_the_tasks_of_the_machine_wide_switch() {
	start sh -c 'while :; do :; done'
	hog=$!
	start sh -c 'while :; do /bin/true; done'
	set_sysctl sched_affine_all 1
	load
	expect 0 'ext.enabled +: +1' cat /proc/"$hog"/sched

	for value in 0 1 0 1; do
		echo "$value" >/proc/sys/kernel/sched_affine_all
		expect 0 'ext.enabled +: +1' cat /proc/"$hog"/sched
	done
	unload

	expect 0 'ext.enabled +: +0' cat /proc/"$hog"/sched
	expect 0 ' 0 failed' affinectl set --home 1 --fixed "$hog"
	eventually runs_on_node_1 "$hog"
	expect 0 '^policy +: +0$' cat /proc/"$hog"/sched
	eventually grep -qx 'mismatches 0' /sys/kernel/debug/sched_affine_check
}

run_cases scheduler_comes_and_goes_in_a_fork_storm class_steers_again_afterwards \
	scheduler_takes_the_tasks_of_the_machine_wide_switch
