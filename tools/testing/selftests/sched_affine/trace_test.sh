#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Every tracepoint of the class, under perf.
# shellcheck disable=SC2317

here=$(dirname "$0")
# shellcheck source=shell_lib.sh
. "$here/shell_lib.sh"
need_class
command -v perf >/dev/null || skip_all "needs perf"

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT

# A sleeper borrows a CPU while normal hogs fill its home, and returns when they end. Then one
# job too many, with all of them started on one node, makes the class do the rest.
cpus=$(cat "/sys/devices/system/node/node$first/cpulist")
load="affinectl run --home $first --fixed sh -c 'for _ in \$(seq 40); do sleep 0.05; done' &
	sleep 0.3
	taskset -c $cpus $here/workload numa_test mib=1 work_ms=500
	wait
	$here/workload numa_test policy=affine crowd=1 mib=4 work_ms=4000 jobs=$(($(nproc) + 1))"

perf_stat_counts() {
	perf stat -a -x , -o "$dir/counts" -e 'sched_affine:*' -- sh -c "$load" >/dev/null
	for event in place rehome borrow return rotate pages; do
		expect 0 "^[1-9][0-9]*,.*sched_affine_$event," cat "$dir/counts"
	done
}

perf_script_gives_reasons() {
	perf record -q -a -o "$dir/data" -e 'sched_affine:*' -- sh -c "$load" >/dev/null
	perf script -i "$dir/data" >"$dir/events" 2>&1

	for pattern in 'place: .* old_home=-1 new_home=[0-9]+ reason=fork' \
		'rehome: .* reason=named' \
		"rehome: .* old_home=$first new_home=[0-9]+ reason=balance" \
		"borrow: .* home=$first .* src_node=$first .* reason=(load|room|wakeup)" \
		'return: .* reason=(room|swap|load|wakeup)' \
		'rotate: .* reason=turn' \
		'pages: .* moved=[1-9][0-9]* failed=[0-9]+ reason=balance'; do
		grep -Eq "sched_affine_$pattern" "$dir/events" || fail "no event like /$pattern/"
	done
}

run_cases perf_stat_counts perf_script_gives_reasons
