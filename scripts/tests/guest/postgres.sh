#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a 4x4 guest with Debian's programs: the admin guide's recipes for PostgreSQL and MPI.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/guest/guide.sh
. /tests/guide.sh

export PGHOST=/tmp PGUSER=root PGDATABASE=postgres PGDATA=/debian/tmp/pg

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

loaded_instance_follows_its_home() {
	start_loaded_instance
	follow 'MiB at home' postmaster.pid
	echo "# on node 0: $(share_on_node_0)%"
	expect 0 '^(9[0-9]|100)$' share_on_node_0
	expect 0 '' kill -0 "$client"
	expect 0 '^5000050000$' /suite/enter psql -Atc 'select sum(aid) from pgbench_accounts'
}

instance_stays_without_migration() {
	set_sysctl sched_affine_migrate_rate_mb_per_s 0
	start_loaded_instance
	expect 1 'stay behind' sh -c "$(guide postmaster.pid)"
	expect 0 '^[0-4]?[0-9]$' share_on_node_0
}

ranks_are_one_group() {
	printf '#!/bin/sh\ngrep ^group /proc/self/sched_affine\n' >/debian/tmp/solver
	chmod +x /debian/tmp/solver
	ln -s /usr/bin/mpirun.openmpi /debian/run/mpirun
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
	export OMPI_MCA_mca_base_component_path=/data/mpi HWLOC_PLUGINS_PATH=/none PMIX_MCA_gds=hash
	expect 0 '^ *4 group [0-9]+$' /suite/enter sh -c "cd /tmp && $(guide mpirun) | uniq -c"
}

run_cases loaded_instance_follows_its_home instance_stays_without_migration ranks_are_one_group
