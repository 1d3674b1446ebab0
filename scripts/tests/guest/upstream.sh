#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# usage: upstream.sh stress|cgroup|mm|numactl [--list]
#
# Tests that others wrote. With --list, run them and print "pass NAME" or "fail NAME" for each
# run. Otherwise the machine has sched_affine=all, and its runs are compared with /stock-verdicts.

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

# The arguments are those of the tree's run_vmtests.sh.
mm_commands() {
	for arguments in "-H -s 100" "-P -s 100" "-M -p 10" -U "-Z -p 10 -z 0" "-Z -p 10 -z 1" \
		"-N -m 1" "-N -m 0"; do
		echo "/upstream/mm/ksm_tests $arguments"
	done
	printf '/upstream/mm/%s\n' ksm_functional_tests cow migration
}

# Those of its "make check".
numactl_commands() {
	printf '/upstream/numactl/test/%s\n' bind_range checkaffinity checktopology distance \
		move_pages nodemap numademo regress tbitmap
}

# A verdict for the exit status of a test, and if it speaks TAP, one for each case too.
verdicts() {
	tunables=
	case $1 in
	/upstream/*) cd "$(dirname "${1%% *}")" || return ;;
	*) cd /tmp || return ;;
	esac
	[ "$PWD" != /upstream/rseq ] || tunables=glibc.pthread.rseq=0

	# shellcheck disable=SC2086
	GLIBC_TUNABLES=$tunables timeout -s KILL 500 $1 >/tmp/output 2>&1 </dev/null &&
		echo "pass $1" || echo "fail $1"
	sed -n "/SKIP/d; s/^ok \([0-9]\)/pass \1/; s/^not ok \([0-9]\)/fail \1/
		s,^\(pass\|fail\) \([0-9]*\) .*,\1 $1: case \2,p" /tmp/output
}

# These fail at times on any kernel. The cpu.max cases of test_cpu allow an error of less than a
# tick, and robust_list gives a thread 100 us to reach its futex.
runs_of() {
	case $1 in
	*/test_cpu) echo 8 ;;
	*/robust_list) echo 20 ;;
	*) echo 1 ;;
	esac
}

list() {
	"$1_commands" | while read -r command; do
		for _ in $(seq "$(runs_of "$command")"); do
			verdicts "$command" | tee /tmp/verdicts
			! grep -q ^fail /tmp/verdicts || grep -v '^ok ' /tmp/output | tail -n 20 | sed 's/^/# /'
		done
	done
}

if [ "${2:-}" = --list ]; then
	list "$1"
elif grep -q '^home [0-9]' /proc/self/sched_affine; then
	list "$1" | awk -f /tests/pass-rates.awk /stock-verdicts -
else
	echo "# the class does not run this task; boot with sched_affine=all"
	exit 1
fi
