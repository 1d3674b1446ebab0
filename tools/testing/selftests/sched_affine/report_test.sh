#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# What affinectl says about a set of tasks: the summary, the metrics and set --wait.
# shellcheck disable=SC2016,SC2317

here=$(dirname "$0")
# shellcheck source=shell_lib.sh
. "$here/shell_lib.sh"
need_class

cpus_of() {
	cat "/sys/devices/system/node/node$1/cpulist"
}

all_are_ready() {
	[ "$(family "$leader" | while read -r pid; do cat "/proc/$pid/comm"; done | xargs)" = "$1" ]
}

# start_sharers [bind|hugetlb]: three normal processes, with their memory on the first node.
start_sharers() {
	start taskset -c "$(cpus_of "$first")" "$here/sharers" 3 "$@"
	leader=$!
	eventually all_are_ready 'ready ready ready'
}

allow_cpus() {
	for pid in $(family "$leader"); do
		taskset -p -c "$1" "$pid" >/dev/null
	done
}

# An update of top that covers the last half second.
update() {
	affinectl top -n 2 -d 0.5 "$@" | awk '/^NODE CPUS/ { n++ } n == 2'
}

shared_memory_is_counted_once() {
	start_sharers
	expect 0 '^Members +3 threads of 3 processes$' affinectl show --tree "$leader"
	expect 0 "^ +$first +0 +[0-9.]+ +8\.[0-9] +24\.0 " affinectl show --tree "$leader"
	expect 0 '"anon_kb": 8[2-9][0-9]{2}, "shmem_kb": 24[56][0-9]{2},' \
		affinectl show -jt "$leader"

	# The segment is whole for one of its users, too.
	expect 0 "^ +$first +0 +[0-9.]+ +[23]\.[0-9] +24\.0 " \
		affinectl show --group "$(family "$leader" | head -n 1)"
}

hugetlb_is_counted_once() {
	pool=/sys/devices/system/node/node$first/hugepages/hugepages-2048kB/nr_hugepages
	pages=$(cat "$pool")
	echo $((pages + 12)) >"$pool"
	start_sharers hugetlb
	expect 0 "^ +$first +0 +[0-9.]+ +8\.[0-9] +0\.0 +[0-9.]+ +24\.0\$" \
		affinectl show --tree "$leader"
	stop_started
	echo "$pages" >"$pool"
}

summary_has_a_before_and_an_after() {
	set_sysctl numa_balancing 0
	set_sysctl sched_schedstats 0
	start_sharers
	allow_cpus "$(cpus_of "$last")"
	sleep 0.2
	expect 0 '^Local run time +[0-5]%$' update --tree "$leader"
	expect 0 '^Local wakeups +not counted; set kernel.sched_schedstats=1' update -t "$leader"
	expect 0 '^Last move +-$' update -t "$leader"

	set_sysctl sched_schedstats 1
	expect 0 '^3[2-9]\.[0-9] of 3[2-9]\.[0-9] MiB at home' \
		affinectl set --wait --home "$last" --fixed --tree "$leader"
	expect 0 '^Local run time +(9[5-9]|100)%$' update --tree "$leader"
	expect 0 '^Local wakeups +100%$' update --tree "$leader"
	expect 0 "^ +$last +3 +[0-9.]+ +8\.[0-9] +24\.0 " update --tree "$leader"
}

# The writer wakes the reader from another node.
remote_wakeups_are_counted() {
	set_sysctl sched_schedstats 1
	mkfifo "$fifo"
	start taskset -c "$(cpus_of "$first")" cat "$fifo"
	reader=$!
	start taskset -c "$(cpus_of "$last")" sh -c 'while echo; do sleep 0.05; done >"$0"' "$fifo"
	sleep 0.2
	expect 0 '^Local wakeups +0%$' update --tree "$reader"
	rm "$fifo"
}

node_is_drained() {
	start affinectl run --home "$first" --fixed sleep 100
	start affinectl run --home "$last" --together sh -c 'sleep 100 & sleep 100 & wait'
	leader=$!
	eventually all_are_ready 'sleep sleep sh'
	expect 0 '^Members +3 threads' affinectl show --group "$leader"
	expect 0 '^Members +3 threads' affinectl show --from "$last"

	expect 0 '^3 changed, 0 already' affinectl set --from "$last" --home "$first" --fixed
	expect 0 '^Members +0 threads' affinectl show --from "$last"
	expect 0 "^Last move +[0-9.]+ s ago, task [0-9]+ from node $last to $first: named\$" \
		affinectl show --tree "$leader"
	expect 0 '^Members +4 threads' affinectl show --from "$first"
	expect 1 'node 999 does not exist' affinectl set --from 999
}

wait_names_what_stays_behind() {
	set_sysctl numa_balancing 0
	start_sharers
	allow_cpus "$(cpus_of "$first"),$(cpus_of "$last")"
	expect 1 ' 2[4-9]\.[0-9] MiB stay behind: other processes map it too' \
		affinectl set -w -H "$last" -f "$leader"

	set_sysctl sched_affine_migrate_rate_mb_per_s 0
	expect 1 ' 3[2-9]\.[0-9] MiB stay behind: .*migrate_rate_mb_per_s is 0' \
		affinectl set -w -H "$last" -f -t "$leader"
}

wait_names_a_memory_policy() {
	start_sharers bind
	allow_cpus "$(cpus_of "$first"),$(cpus_of "$last")"
	expect 1 ' 3[2-9]\.[0-9] MiB stay behind: it has a memory policy' \
		affinectl set -w -H "$last" -f -t "$leader"
}

metrics_have_nodes_and_cgroups() {
	group=/sys/fs/cgroup/$(printf 'a"\\ \033\377')
	mkdir "$group"
	start_sharers
	for pid in $(family "$leader"); do
		echo "$pid" >"$group/cgroup.procs"
	done
	expect 0 ' 0 failed' affinectl set --home "$first" --fixed --cgroup "$group"

	metrics=$(affinectl metrics --cgroup "$group" --cgroup /)
	label='cgroup="/sys/fs/cgroup/a\\"\\\\\\\\ \\\\x1b\\\\xff"'
	expect 0 "^sched_affine_node_homed_threads.node=\"$first\". 3\$" echo "$metrics"
	expect 0 '^sched_affine_enabled 1$' echo "$metrics"
	expect 0 "^sched_affine_cgroup_threads.$label. 3\$" printf '%s\n' "$metrics"
	expect 0 "memory_bytes.$label,node=\"$first\",kind=\"shmem\". 25[12][0-9]{5}\$" \
		printf '%s\n' "$metrics"
	expect 2 'named twice' affinectl metrics -c / -c /

	if command -v promtool >/dev/null; then
		expect 0 '^$' sh -c 'printf "%s\n" "$0" | promtool check metrics' "$metrics"
		echo "# promtool has checked them"
	fi

	stop_started
	rmdir "$group"
}

fifo=$(mktemp -u)

run_cases shared_memory_is_counted_once hugetlb_is_counted_once \
	summary_has_a_before_and_an_after \
	remote_wakeups_are_counted node_is_drained wait_names_what_stays_behind \
	wait_names_a_memory_policy metrics_have_nodes_and_cgroups
