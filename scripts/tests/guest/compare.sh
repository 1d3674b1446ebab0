#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a 1x4/smt=2 guest with Debian's programs and this repository: "make compare".
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

/suite/enter true
ln -s /usr/bin/gcc /debian/run/cc
ln -s /usr/bin/mawk /debian/run/awk
cp -R /repo /debian/tmp
chmod -R a+rX /debian/tmp/repo

compare() {
	/suite/enter /usr/bin/setpriv --reuid 65534 --regid 65534 --clear-groups \
		make -s -C /tmp/repo compare
}

turns() {
	awk 'NR == 1 { for (i = 1; $i != "rotate_in"; i++); } NR == 2 { print $i }' /proc/sched_affine
}

user_gets_a_table() {
	begin=$(date +%s)
	compare >table || fail "it failed"
	echo "# $(($(date +%s) - begin)) s"
	sed 's/^/# /' table

	expect 0 '' grep -Fx "Linux $(uname -r) x86_64" table
	expect 0 '^CPUs: 4, cores: 2, last-level caches: 1, nodes: 1$' cat table
	expect 0 '^7$' grep -Ec '^[0-9]+ [a-z ]+( +[0-9.]+ \([0-9.]+-[0-9.]+\)){2} +[0-9.]+ ' table
	expect 1 '' grep '.\{76\}' table
	expect 0 '^[1-9][0-9]+$' turns
	expect 1 '' sh -c 'ls /debian/tmp | grep ^tmp'
}

failing_job_gives_no_table() {
	printf '#!/bin/sh\nexit 1\n' >/debian/run/xz
	chmod +x /debian/run/xz
	expect 2 "a job of 'xz' failed" compare
	rm /debian/run/xz
}

switches_are_named() {
	set_sysctl sched_affine_all 1
	expect 2 'compare: kernel.sched_affine_all is 1' compare
	echo 0 >/proc/sys/kernel/sched_affine_enabled
	expect 2 'compare: blocked +the kill switch' compare
}

run_cases user_gets_a_table failing_job_gives_no_table switches_are_named
