#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest with two nodes: the recipes of Documentation/admin-guide/sched-affine.rst.
# shellcheck disable=SC2016,SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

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
	expect 0 '' sh -c 'ls *.dat | affinectl run -- xargs -P "$(nproc)" -n 1 gzip'
	expect 0 '' gzip -t 1.dat.gz 8.dat.gz
	expect 0 '^([2-9]|1[0-9])$' placed_on 0
	expect 0 '^([2-9]|1[0-9])$' placed_on 1
}

database() {
	start affinectl run --home 1 --fixed -- redis-server --port 0 --unixsocket /tmp/redis.sock
	eventually redis-cli -s /tmp/redis.sock ping
	expect 0 '^20000001$' redis-cli -s /tmp/redis.sock setrange key 20000000 x
	expect 0 '^1$' homes_of $!
	expect 0 '' memory_on_node_1 $!
}

# Two ranks under a launcher, as mpirun starts them.
processes_together() {
	start affinectl run --together -- sh -c 'sleep 60 & echo $! >a; sleep 60 & echo $! >b; wait'
	eventually test -s b
	group=$(grep '^group ' /proc/$!/sched_affine)
	for rank in "$(cat a)" "$(cat b)"; do
		eventually grep -qx sleep "/proc/$rank/comm"
		expect 0 '' grep -qx "$group" "/proc/$rank/sched_affine"
		kill "$rank"
	done
}

qemu_guest() {
	start affinectl run --home 0 -- qemu-system-x86_64 -smp 2 -m 128 -nodefaults -display none \
		-mem-prealloc -kernel /bzImage
	eventually awk '/^RssAnon/ { exit $2 < 130000 }' /proc/$!/status
	expect 0 ' 0 failed' affinectl set --home 1 --fixed $!
	expect 0 '^1$' homes_of $!
	eventually memory_on_node_1 $!
}

container_entrypoint() {
	printf '#!/bin/sh\nexec affinectl run --best-effort -- "$@"\n' >entrypoint
	chmod +x entrypoint
	expect 0 '^8$' ./entrypoint awk '{ print $41 }' /proc/self/stat
}

run_cases batch_job database processes_together qemu_guest container_entrypoint
