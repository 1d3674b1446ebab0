#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest whose nodes have several caches of four CPUs: the key llc, and affinectl top.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

start_threads() {
	start affinectl run -- workload barrier jobs="$1" mib=0 steps=100000 work_ms=20
	sleep 2
}

llcs_of() {
	sed -n 's/^llc //p' /proc/"$1"/task/*/sched_affine | sort -u | xargs
}

# The first CPUs of the caches on which its threads have last run.
caches_of() {
	awk '{ print int($39 / 4) * 4 }' /proc/"$1"/task/*/stat | sort -nu | xargs
}

process_that_fits_keeps_to_its_cache() {
	start_threads 2
	llc=$(llcs_of $!)
	expect 0 "^$llc\$" caches_of $!
	expect 0 "\"llc\": $llc," affinectl show --json $!

	affinectl top -n 2 -d 1 >updates
	expect 0 "^ +$llc +[01] +(1\.9[0-9]|2\.0[0-9]) +2 $llc-$((llc + 3))\$" cat updates
}

wide_process_gets_all_caches() {
	start_threads "$(nproc)"
	expect 0 '^-1$' llcs_of $!
	expect 0 '^0 4 8 12$' caches_of $!
	expect 0 '"llc": null,' affinectl show --json $!
}

no_cache_is_preferred_without_sched_cache() {
	echo 0 >/sys/kernel/debug/sched/llc_balancing/enabled
	start_threads 2
	expect 0 '^-1$' llcs_of $!
}

run_cases process_that_fits_keeps_to_its_cache wide_process_gets_all_caches \
	no_cache_is_preferred_without_sched_cache
