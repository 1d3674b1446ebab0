#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# On a Debian server, with or without the class: the two drop-ins, on the packaged units.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

UNITS='redis-server nginx postgresql@15-main'

# use_drop_in NAME UNIT
use_drop_in() {
	mkdir -p "/etc/systemd/system/$2.service.d"
	cp "/extra/drop-ins/$1.conf" "/etc/systemd/system/$2.service.d/sched-affine.conf"
	systemctl daemon-reload
	systemctl reset-failed
}

policies_of() {
	while read -r tid; do
		sed 's/.*) //' "/proc/$tid/stat" 2>/dev/null
	done <"/sys/fs/cgroup$(systemctl show --value -p ControlGroup "$1")/cgroup.threads" |
	awk '{ print $39 }' | sort -u | xargs
}

best_effort() {
	for unit in $UNITS; do
		expect 0 '^0$' policies_of "$unit"
		use_drop_in best-effort "$unit"
		expect 0 '' systemctl restart "$unit"
		expect 0 '^active' systemctl is-active "$unit"
		expect 0 "^$([ -e /proc/sched_affine ] && echo 8 || echo 0)\$" policies_of "$unit"
	done
}

numeric_policy() {
	for unit in $UNITS; do
		use_drop_in policy "$unit"
		if [ -e /proc/sched_affine ]; then
			expect 0 '' systemctl restart "$unit"
			expect 0 '^8$' policies_of "$unit"
		else
			expect 1 '' systemctl restart "$unit"
			expect 0 '214/SETSCHEDULER' journalctl -u "$unit"
			systemctl stop "$unit"
		fi
	done
}

run_cases best_effort numeric_policy
