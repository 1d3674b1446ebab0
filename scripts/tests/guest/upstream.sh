#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# usage: upstream.sh stress|cgroup [--list]
#
# Tests that others wrote. With --list, run them and print "pass NAME" or "fail NAME" for
# each. Otherwise run them in the class, where whatever passed in /stock-verdicts must too.

STRESSORS="affinity clone close cyclic daemon eventfd exit-group fault fifo fork futex hrtimers
	   kill loadavg mmap mmapfork mremap msg mutex nanosleep nice numa pipe poll pthread
	   race-sched resched schedpolicy sem sem-sysv session sleep switch tee vfork vm wait
	   yield zombie"

stress_commands() {
	for stressor in $STRESSORS; do
		echo "stress-ng --$stressor 2 --timeout 1 --verify --vm-bytes 32M"
	done
	echo "hackbench -P -g 2 -l 20"
	echo "hackbench -T -g 2 -l 20 -p"
	echo "cyclictest -q -t 4 -D 2"
	echo "cyclictest -q -t 4 -D 2 -p 80"
	echo "perf bench numa mem -p 2 -t 2 -P 16 -l 2 -q"
	printf '%s\n' /upstream/futex/* /upstream/rseq/basic_test /upstream/rseq/legacy_check \
		/upstream/rseq/syscall_errors_test

	# These cover basic_percpu_ops_test, whose 20 million yields are too many for QEMU.
	for test in /upstream/rseq/param_test*; do
		for operation in s l b m i r; do
			echo "$test -T $operation -t 8 -r 500"
		done
	done
}

cgroup_commands() {
	printf '%s\n' /upstream/cgroup/test_*
}

# A verdict for each case of a test that speaks TAP, and otherwise one for its exit status.
verdicts() {
	tunables=
	case $1 in
	/upstream/*) cd "$(dirname "${1%% *}")" || return ;;
	*) cd /tmp || return ;;
	esac
	[ "$PWD" != /upstream/rseq ] || tunables=glibc.pthread.rseq=0

	# shellcheck disable=SC2086
	GLIBC_TUNABLES=$tunables timeout -s KILL 200 $wrapper $1 >/tmp/output 2>&1 </dev/null &&
		verdict=pass || verdict=fail

	if grep -Eq '^(not )?ok [0-9]' /tmp/output; then
		sed -n '/SKIP/d; s/^ok [0-9]* /pass /p; s/^not ok [0-9]* /fail /p' /tmp/output
	else
		echo "$verdict $1"
	fi
}

# The cgroup tests judge by the clock, and test_cpucg_max* fail up to every second run on
# either kernel. robust_list gives a thread 100 us to reach its futex.
tries() {
	case $1 in
	/upstream/cgroup/*) echo 8 ;;
	*/robust_list) echo 3 ;;
	*) echo 1 ;;
	esac
}

"$1_commands" >/tmp/commands
if [ "${2:-}" = --list ]; then
	wrapper=
	while read -r command; do
		verdicts "$command" | sed "s,\$, @$command,"
	done </tmp/commands
	exit
fi

wrapper="affinectl run --"
number=0
echo "1..$(grep -c '^pass ' /stock-verdicts)"
sed -n 's/^fail \(.*\) @.*/# fails on the unpatched kernel: \1/p' /stock-verdicts

while read -r command; do
	awk -F ' @' -v command="$command" '/^pass / && $2 == command { print $1 }' \
		/stock-verdicts >/tmp/wanted

	echo nothing >/tmp/got
	for try in $(seq "$(tries "$command")"); do
		grep -vxFf /tmp/got /tmp/wanted >/tmp/missing || break
		[ "$try" = 1 ] || sed 's/^pass/# again:/' /tmp/missing
		verdicts "$command" >>/tmp/got
	done

	while read -r line; do
		number=$((number + 1))
		grep -qxF "$line" /tmp/got || { tail -n 20 /tmp/output | sed 's/^/# /'; printf 'not '; }
		echo "ok $number ${line#pass }"
	done </tmp/wanted
done </tmp/commands
