#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# usage: timed.sh L3 PEER OTHER_L3 LOCAL_RAM OTHER_NODE REMOTE_RAM BANDWIDTH CYCLE_NS CASE...
# Does the timed mode give back its profile? In a 2x8/llc=2 guest with Debian's programs.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

l3=$1 peer=$2 other_l3=$3 local_ram=$4 other_node=$5 remote_ram=$6 bandwidth=$7 cycle_ns=$8
shift 8

# between WHAT LOW HIGH VALUE REFERENCE: the value is so many per cent of the reference.
between() {
	echo "# $1: $4 against $5"
	awk "BEGIN { pct = 100 * $4 / $5; exit !(pct >= $2 && pct <= $3) }" ||
		fail "FAILED: that is not $2% to $3% of it"
}

# latency CYCLES ARGUMENT...: of the probe. The instruction itself takes one more.
latency() {
	want=$((($1 + 1) * cycle_ns))
	shift
	between "ns a step of '$*'" 90 110 "$(probe "$@")" "$want"
}

# 512 KiB fit a 2 MiB L3 whichever sets the pages happen to map to.
pointer_chase_gives_the_latencies() {
	latency "$l3" chase 0 0 512
	latency "$local_ram" chase 0 0 65536
	latency "$remote_ram" chase 0 1 65536
}

ping_pong_gives_the_latencies() {
	latency "$peer" ping-pong 1 2
	latency "$peer" ping-pong 2 1
	latency "$other_l3" ping-pong 1 6
	latency "$other_node" ping-pong 1 14
}

# elapsed COMMANDS: the ns between the two "counters" in them, run among Debian's programs.
elapsed() {
	/suite/enter bash -ec "$1" | sed -n 's/.* ns=\([0-9]*\).*/\1/p' |
		awk 'NR == 1 { t = $1 } NR == 2 { print $1 - t }'
}

# Each job fits its private cache, and starts counting when the pipe that all read is closed.
counting_on() {
	elapsed "exec 3>&1; mawk 'BEGIN {}'
		{ sleep 1; counters before >&3; } | { for cpu in $1; do
			taskset -c \$cpu mawk 'END { while (i++ < 750000); }' <&0 & done; wait; }
		counters after"
}

# Two jobs on one CPU also pay for their context switches.
independent_jobs_run_side_by_side() {
	one=$(counting_on 1)
	between "ns of 16 jobs on 16 CPUs" 98 102 "$(counting_on '{0..15}')" "$one"
	between "ns of 2 jobs on 1 CPU" 196 210 "$(counting_on '1 1')" "$one"
}

# xz_with_memory_on NODE: the first run reads the program in.
xz_with_memory_on() {
	xz="numactl -C 1 -m $1 sh -c 'head -c 512K /data/text | xz -6 >/dev/null'"
	elapsed "$xz; counters before; $xz; counters after"
}

# far_memory_costs LOW HIGH
far_memory_costs() {
	between "ns of xz with far memory" "$1" "$2" "$(xz_with_memory_on 1)" "$(xz_with_memory_on 0)"
}

far_memory_is_free() {
	far_memory_costs 99 101
}

# The same measurement must tell a NUMA profile from the flat one.
far_memory_is_slower() {
	far_memory_costs 102 $((100 * remote_ram / local_ram))
}

# streams NODE: the ns a line that each of the other node's 8 CPUs takes, on average.
streams() {
	for cpu in 8 9 10 11 12 13 14 15; do
		probe stream "$cpu" "$1" 4096 &
	done | awk '{ sum += $1 } END { print sum / NR }'
}

one_node_has_limited_bandwidth() {
	between "ns a line, of 8 streams from a node" 90 110 "$(streams 1)" \
		$((1000 * cycle_ns / bandwidth))
	between "ns a line, of 1 stream" 0 75 "$(probe stream 8 1 4096)" $((1000 * cycle_ns / bandwidth))
}

bandwidth_is_unlimited() {
	between "ns a line, of 8 streams from a node" 90 110 "$(streams 1)" "$(probe stream 8 1 4096)"
}

run_cases "$@"
