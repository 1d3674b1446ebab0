#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest that runs systemd, with or without the class: the two drop-ins.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

# with_drop_in NAME: define NAME.service, with the drop-in NAME.conf.
with_drop_in() {
	mkdir -p "/etc/systemd/system/$1.service.d"
	printf '[Unit]\nDefaultDependencies=no\n[Service]\nType=exec\nExecStart=/bin/sleep 1000\n' \
		>"/etc/systemd/system/$1.service"
	cp "/drop-ins/$1.conf" "/etc/systemd/system/$1.service.d"
	systemctl daemon-reload
}

policy_of() {
	awk '{ print $41 }' "/proc/$(systemctl show --value -p MainPID "$1")/stat"
}

numeric_policy() {
	with_drop_in policy
	if [ -e /proc/sched_affine ]; then
		expect 0 '' systemctl start policy
		expect 0 '^8$' policy_of policy
	else
		expect 1 '' systemctl start policy
		expect 0 '^214$' systemctl show --value -p ExecMainStatus policy
	fi
}

best_effort() {
	with_drop_in best-effort
	expect 0 '' systemctl start best-effort
	expect 0 '^active' systemctl is-active best-effort
	expect 0 "^$([ -e /proc/sched_affine ] && echo 8 || echo 0)\$" policy_of best-effort
}

run_cases numeric_policy best_effort
