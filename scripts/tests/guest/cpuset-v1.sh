#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest with CONFIG_CPUSETS_V1, whose root cpuset can turn off all load balancing.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

need_class

# has_pages PID NODE: at least 16 MiB, and 90% of its anonymous pages, are there.
has_pages() {
	awk -v node="N$2" '/anon=/ && !/file=/ {
		for (i = 3; i <= NF; i++) {
			split($i, pair, "=")
			pages[pair[1]] += pair[2]
		}
	} END { exit pages[node] < 4096 || pages[node] < 0.9 * pages["anon"] }' "/proc/$1/numa_maps"
}

job_is_followed_without_sched_domains() {
	root=/tmp/cpuset
	mkdir "$root"
	mount -t cgroup -o cpuset cpuset "$root" || fail "cannot mount the cpuset hierarchy"
	mkdir "$root/far"
	cat "$root/cpuset.mems" >"$root/far/cpuset.mems"
	cat "/sys/devices/system/node/node$last/cpulist" >"$root/far/cpuset.cpus"

	start affinectl run --home "$first" -- \
		awk 'BEGIN { s = "x"; for (i = 0; i < 24; i++) s = s s; while (1); }'
	eventually has_pages $! "$first"

	for set in "$root/far" "$root"; do
		echo 0 >"$set/cpuset.sched_load_balance" || fail "$set still balances"
	done
	echo $! >"$root/far/tasks"

	eventually grep -qx "home $last" /proc/$!/sched_affine
	eventually has_pages $! "$last"
}

run_cases job_is_followed_without_sched_domains
