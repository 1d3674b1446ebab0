#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest with two nodes: the recipes of Documentation/admin-guide/sched-affine.rst.
# shellcheck disable=SC2016,SC2317

# shellcheck source=scripts/tests/guest/guide.sh
. /tests/guide.sh

placed_on() {
	awk -v node="$1" '$1 == node { print $9 }' /proc/sched_affine
}

homes_of() {
	sed -n 's/^home //p' /proc/"$1"/task/*/sched_affine | sort -u | xargs
}

# Most of the anonymous memory of process $1 is on node 1.
memory_on_node_1() {
	awk '/ anon=/ && !/ file=/ { for (i = 3; i <= NF; i++) if (split($i, pair, "=") == 2)
		pages[pair[1]] += pair[2] } END { exit !(pages["N1"] > 9 * pages["N0"]) }' \
		"/proc/$1/numa_maps"
}

batch_job() {
	for i in 1 2 3 4 5 6 7 8; do cp /bin/busybox "$i.dat"; done
	follow '' 'xargs -P'
	expect 0 '' gzip -t 1.dat.gz 8.dat.gz
	expect 0 '^([2-9]|1[0-9])$' placed_on 0
	expect 0 '^([2-9]|1[0-9])$' placed_on 1
}

database() {
	start sh -c "exec $(guide 'redis-server --port')"
	eventually redis-cli -s /tmp/redis.sock ping
	expect 0 '^20000001$' redis-cli -s /tmp/redis.sock setrange key 20000000 x
	expect 0 '^1$' homes_of $!
	expect 0 '' memory_on_node_1 $!
}

qemu_guest() {
	start sh -c "exec $(guide 'qemu-system-x86_64 -smp') -mem-prealloc -kernel /bzImage"
	eventually awk '/^RssAnon/ { exit $2 < 130000 }' /proc/$!/status
	expect 0 ' 0 failed' affinectl set --home 0 --fixed --wait $!
	follow ' 0 failed' 'pidof qemu'
	expect 0 '^1$' homes_of $!
	eventually memory_on_node_1 $!
}

node_is_drained() {
	start affinectl run --home 1 --fixed -- sharers 2
	eventually grep -qx ready /proc/$!/comm
	expect 0 '' memory_on_node_1 $!
	follow 'MiB at home' 'set --from 1'
	expect 0 '^0$' homes_of $!
	expect 1 '' memory_on_node_1 $!
}

moves_are_traced() {
	start sh -c 'sleep 3; while :; do affinectl run true; sleep 1; done'
	# Into a pipe, perf would write its data.
	expect 0 '' sh -c "$(guide 'perf record') >/dev/null"
	expect 0 'sched_affine_place: .*reason=' perf script

	pid=$(perf script | sed -n '1s/.* pid=\([0-9]*\) .*/\1/p')
	expect 0 " pid=$pid " sh -c "$(guide 'perf script' | sed "s/4242/$pid/")"
}

container_entrypoint() {
	sed -n '/^  #!.bin.sh/,/^$/s/^  //p' /extra/guide.rst >entrypoint
	chmod +x entrypoint
	expect 0 '^8$' ./entrypoint awk '{ print $41 }' /proc/self/stat
}

run_cases batch_job database node_is_drained qemu_guest moves_are_traced container_entrypoint
