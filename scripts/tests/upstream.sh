#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Tests that others wrote. With --list, run them and print "pass NAME" or "fail NAME" for
# each. Otherwise run them in the class, where whatever passed in /stock-verdicts must too.

STRESSORS="affinity clone close cyclic daemon eventfd exit-group fault fifo fork futex hrtimers
	   kill loadavg mmap mmapfork mremap msg mutex nanosleep nice numa pipe poll pthread
	   race-sched resched schedpolicy sem sem-sysv session sleep switch tee vfork vm wait
	   yield zombie"

commands() {
	for stressor in $STRESSORS; do
		echo "stress-ng --$stressor 2 --timeout 1 --verify --vm-bytes 32M"
	done
	echo "hackbench -P -g 2 -l 20"
	echo "hackbench -T -g 2 -l 20 -p"
	echo "cyclictest -q -t 4 -D 2"
	echo "cyclictest -q -t 4 -D 2 -p 80"
	echo "perf bench numa mem -p 2 -t 2 -P 16 -l 2 -q"
	find /upstream -type f -perm -100 ! -name '*.so' ! -name 'run*' | sort |
		sed 's/param_test[a-z_]*$/& -t 8 -r 500/'
}

# The cgroup tests give a verdict for each case, and the rest an exit status.
verdicts() {
	case $1 in
	/upstream/*) cd "$(dirname "${1%% *}")" || return ;;
	*) cd /tmp || return ;;
	esac

	# shellcheck disable=SC2086
	timeout -s KILL 400 $wrapper $1 >/tmp/output 2>&1 </dev/null && verdict=pass || verdict=fail
	case $1 in
	*/cgroup/*) sed -n '/SKIP/d; s/^ok [0-9]* /pass /p; s/^not ok [0-9]* /fail /p' /tmp/output ;;
	*) echo "$verdict $1" ;;
	esac
}

# Hold on the static keys that the cgroup tests would flip under load; see docs/testing.md.
mkdir /sys/fs/cgroup/keys
echo +cpu +cpuset >/sys/fs/cgroup/cgroup.subtree_control
echo 100000 >/sys/fs/cgroup/keys/cpu.max

commands >/tmp/commands
grep -q ^/upstream/ /tmp/commands || { echo "the tree's selftests are missing"; exit 1; }
if [ "${1:-}" = --list ]; then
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

	# Some judge by wall time, which the host disturbs under either kernel.
	: >/tmp/got
	for try in 1 2 3; do
		grep -qvxFf /tmp/got /tmp/wanted || [ $try = 1 ] || break
		[ $try = 1 ] || echo "# again: $command"
		verdicts "$command" >>/tmp/got
	done

	while read -r line; do
		number=$((number + 1))
		grep -qxF "$line" /tmp/got || { tail -n 20 /tmp/output | sed 's/^/# /'; printf 'not '; }
		echo "ok $number ${line#pass }"
	done </tmp/wanted
done </tmp/commands
