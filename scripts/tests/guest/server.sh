#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# On a Debian server of two nodes that was booted with sched_affine=all.
# shellcheck disable=SC2016,SC2317

# shellcheck source=scripts/tests/guest/guide.sh
. /tests/guide.sh

UNITS='redis-server nginx postgresql@15-main'
CONTAINER=/sys/fs/cgroup/container

cgroup_of() {
	echo "/sys/fs/cgroup$(systemctl show --value -p ControlGroup "$1")"
}

# What the threads of a cgroup have, as "POLICY home" or "POLICY none", each named once.
states_of() {
	awk '{ stat = "/proc/" $1 "/stat"; state = "/proc/" $1 "/sched_affine"
		if ((getline fields <stat) <= 0 || (getline home <state) <= 0) next
		sub(/.*\) /, "", fields); split(fields, field)
		seen = field[39] (home == "home -1" ? " none" : " home")
		if (!count[seen]++) all = all (all ? " " : "") seen
	} END { print all }' "$1/cgroup.threads"
}

as_postgres() {
	runuser -u postgres -- "$@"
}

services_answer() {
	expect 0 '^PONG' redis-cli ping
	expect 0 'Welcome to nginx' curl -s http://localhost/
	expect 0 '^42$' as_postgres psql -Atc 'select 6 * 7'
}

packaged_units_have_homes() {
	follow '^ok +kernel.sched_affine_all is 1' 'affinectl check'
	expect 0 '^$' systemctl list-units --failed --no-legend
	services_answer
	for unit in $UNITS; do
		expect 0 '^0 home$' states_of "$(cgroup_of "$unit")"
	done
}

guide_turns_it_off_and_on() {
	redis=$(cgroup_of redis-server)
	follow '' sched_affine_all=0
	expect 0 '^0 none$' states_of "$redis"
	follow '' sched_affine_all=1
	expect 0 '^0 home$' states_of "$redis"
	expect 124 redis-server timeout 10 sh -c "exec $(guide 'affinectl top  ')"

	follow '' sched_affine_enabled=0
	expect 0 '^0 none$' states_of "$redis"
	echo 1 >/proc/sys/kernel/sched_affine_enabled
}

guide_shows_whether_it_helps() {
	start sh -c 'while redis-cli ping; do sleep 0.2; done'
	follow '' sched_schedstats=1
	expect 124 '^Local wakeups +[0-9]+%' timeout 10 sh -c "exec $(guide 'top --cgroup')"
	follow '' 'metrics --cgroup'
	expect 0 '^sched_affine_cgroup_threads.*redis.* [1-9]' cat sched_affine.prom
}

guide_shows_and_moves_a_service() {
	group=$(cgroup_of postgresql@15-main)
	set_sysctl sched_schedstats 1
	echo 'select 1' >query.sql
	start as_postgres pgbench -n -f query.sql -R 20 -T 600

	for node in 0 1; do
		expect 0 'MiB at home' affinectl set --home "$node" --fixed --wait --cgroup "$group"
	done
	expect 0 '^0 home$' states_of "$group"

	affinectl top -n 2 --cgroup "$group" | tail -n 20 | sed 's/^/# /'
	expect 0 'Last move .* from node 0 to 1: named' affinectl top -n 1 --cgroup "$group"
	expect 0 'cgroup_homed_threads.*node="1". [1-9]' affinectl metrics --cgroup "$group"
	expect 0 ' 0 failed' affinectl unset --cgroup "$group"
}

# Half a CPU of node 1, and 64 MiB. The kernel has no BPF, so devices are not filtered.
start_container() {
	mkdir -p bundle/rootfs/bin
	cp /bin/busybox bundle/rootfs/bin
	ln -sf busybox bundle/rootfs/bin/sh
	cat >bundle/config.json <<-END
		{"ociVersion": "1.0.0", "root": {"path": "rootfs"},
		 "process": {"args": ["/bin/sh", "-c", "for i in 1 2; do (while :; do :; done) & done; wait"],
			     "cwd": "/", "user": {"uid": 0, "gid": 0}},
		 "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
			    {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
		 "linux": {"cgroupsPath": "/container",
			   "namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "network"}],
			   "resources": {"devices": [{"allow": true, "access": "rwm"}],
					 "cpu": {"quota": 50000, "period": 100000, "cpus": "2-3"},
					 "memory": {"limit": 67108864}}}}
	END
	crun run --detach --bundle bundle container </dev/null >crun.log 2>&1 || fail "$(cat crun.log)"
}

# The per cent of a CPU that the container uses over 5 s.
container_cpu() {
	awk -v file="$CONTAINER/cpu.stat" 'function read(path, field) {
			getline <path; close(path); return $field }
		BEGIN { used = read(file, 2); time = read("/proc/uptime", 1); system("sleep 5")
			print int((read(file, 2) - used) / 1e4 / (read("/proc/uptime", 1) - time)) }'
}

container_has_a_home_and_keeps_its_limits() {
	start_container
	sleep 1
	expect 0 '^0 home$' states_of "$CONTAINER"
	expect 0 '^home 1$' crun exec container /bin/busybox cat /proc/self/sched_affine
	expect 0 '^(4[5-9]|5[0-5])$' container_cpu

	expect 0 '^100.0 records out' \
		crun exec container /bin/busybox dd if=/dev/zero of=/file bs=1M count=100
	expect 0 '^max [1-9]' cat "$CONTAINER/memory.events"
	expect 0 '' awk '{ exit $1 > 67108864 * 1.01 }' "$CONTAINER/memory.peak"
	expect 0 '' crun delete --force container
}

main_pids() {
	# shellcheck disable=SC2086
	systemctl show --value -p MainPID $UNITS | xargs
}

switching_under_load_loses_no_task() {
	pids=$(main_pids)
	start_container
	start redis-benchmark -q -l -c 4 -t set,get
	start sh -c 'while curl -sf http://localhost/; do :; done'
	start sh -c 'while runuser -u postgres -- psql -c "select 1"; do :; done'
	sleep 2

	redis=$(cgroup_of redis-server)
	for round in $(seq 50); do
		[ $((round % 10)) != 0 ] || echo "# $((2 * round)) switches"
		echo 0 >/proc/sys/kernel/sched_affine_all
		expect 0 '^0 none$' states_of "$redis"
		echo 1 >/proc/sys/kernel/sched_affine_all
		expect 0 '^0 home$' states_of "$CONTAINER"
	done

	for pid in $started; do
		expect 0 '^State:.[RSD]' cat "/proc/$pid/status"
	done
	expect 0 "^$pids\$" main_pids
	services_answer
	eventually grep -qx 'mismatches 0' /sys/kernel/debug/sched_affine_check
	expect 0 '' crun delete --force container
}

# The kernel was built by "make deb" from Debian's configuration, and installed by dpkg.
packaged_kernel_runs() {
	expect 0 '^Status: install ok installed' dpkg -s "linux-image-$(uname -r)"
	expect 0 '^virtio_blk ' cat /proc/modules
	expect 0 '' test -s /sys/kernel/btf/vmlinux
	expect 0 '^disabled$' cat /sys/kernel/sched_ext/state
	expect 0 '^home 1$' /usr/bin/affinectl run --home 1 cat /proc/self/sched_affine
}

[ $# -gt 0 ] || set -- packaged_units_have_homes guide_turns_it_off_and_on \
	guide_shows_whether_it_helps guide_shows_and_moves_a_service \
	container_has_a_home_and_keeps_its_limits switching_under_load_loses_no_task
run_cases "$@"
