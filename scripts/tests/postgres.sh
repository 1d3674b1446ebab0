#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a 4x4 guest with Debian's programs: the admin guide's recipe for moving PostgreSQL.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

export PGHOST=/tmp PGUSER=root PGDATABASE=postgres

# The per cent of the instance's anonymous and shared memory that is on node 0.
share_on_node_0() {
	for pid in $(family "$postmaster"); do
		cat "/proc/$pid/numa_maps"
	done | awk '/ anon=|file=\/dev\/(zero|shm)/ {
			for (i = 3; i <= NF; i++) if ($i ~ /^N[0-9]+=/) {
				split($i, pair, "="); all += pair[2]; pages[pair[1]] += pair[2] }
		} END { print int(100 * pages["N0"] / all) }'
}

# The server starts as normal tasks on node 2, and is under load when it is moved.
start_loaded_instance() {
	/suite/enter sh -c 'rm -rf /tmp/pg && numactl -N 2 cp -a /data/postgres /tmp/pg'
	start /suite/enter numactl -N 2 setpriv --reuid 65534 --regid 65534 --clear-groups \
		postgres -D /tmp/pg -k /tmp -F --shared-buffers=32MB
	postmaster=$!
	eventually grep -q ^ready /debian/tmp/pg/postmaster.pid
	expect 0 '^100000$' /suite/enter psql -Atc 'select count(*) from pgbench_accounts'

	start /suite/enter pgbench -S --no-vacuum -c 3 -R 100 -T 600
	client=$!
	sleep 2
	for pid in $(family "$postmaster"); do
		taskset -p ffff "$pid" >/dev/null
	done
	expect 0 '^[0-9]$' share_on_node_0
}

move_instance() {
	start_loaded_instance
	expect 0 ' 0 failed' affinectl set --home 0 --fixed --tree "$postmaster"
	sleep 10
	echo "# on node 0 after 10 s: $(share_on_node_0)%"
	expect 0 '' kill -0 "$client"
	expect 0 '^5000050000$' /suite/enter psql -Atc 'select sum(aid) from pgbench_accounts'
}

loaded_instance_follows_its_home() {
	move_instance
	expect 0 '^(9[0-9]|100)$' share_on_node_0
}

instance_stays_without_migration() {
	sysctl -qw kernel.sched_affine_migrate_rate_mb_per_s=0
	move_instance
	expect 0 '^[0-4]?[0-9]$' share_on_node_0
}

run_cases loaded_instance_follows_its_home instance_stays_without_migration
