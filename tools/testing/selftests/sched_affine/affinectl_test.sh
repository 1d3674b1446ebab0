#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# affinectl, as an operator uses it.
# shellcheck disable=SC2016,SC2317

here=$(dirname "$0")
# shellcheck source=shell_lib.sh
. "$here/shell_lib.sh"
need_class

# The policies of all threads of some processes, each named once.
policies() {
	for pid in "$@"; do
		sed 's/.*) //' /proc/"$pid"/task/*/stat 2>/dev/null
	done | awk '{ print $39 }' | sort -u | xargs
}

has_threads() {
	[ "$(awk '/^Threads/ { print $2 }' "/proc/$1/status")" = "$2" ]
}

start_threads() {
	start "$here/workload" barrier jobs=3 mib=4 steps=1000000 work_ms=1
	eventually has_threads $! 3
}

run_sets_the_home() {
	expect 0 '^home [0-9]' affinectl run cat /proc/self/sched_affine
	expect 0 "^home $last\$" affinectl run --home "$last" -- cat /proc/self/sched_affine
	expect 0 '^home_fixed 1' affinectl run -f -- sh -c 'cat /proc/self/sched_affine; :'
}

# How many groups two children of a shell are in, under affinectl run with these options.
groups_of_two_jobs() {
	affinectl run "$@" sh -c 'sleep 1 & first=$!; sleep 1 & sleep 0.2
		grep -h ^group /proc/$first/sched_affine /proc/$!/sched_affine; wait' | uniq | wc -l
}

run_keeps_descendants_together() {
	expect 0 '^2$' groups_of_two_jobs
	expect 0 '^1$' groups_of_two_jobs --together
	expect 1 'inherited home is fixed' affinectl run --fixed affinectl run -T true
}

run_keeps_nice_and_status() {
	expect 0 '^7 8$' sh -c 'renice -n 7 -p $$ >/dev/null
		exec affinectl run -H "$0" awk "{ print \$19, \$41 }" /proc/self/stat' "$last"
	expect 42 '' affinectl run -- sh -c 'exit 42'
	expect 127 'failed to execute /no/such: No such' affinectl run /no/such
	expect 126 'Permission denied' affinectl run /proc/self/stat
	expect 0 '^--help$' affinectl run printf '%s\n' --help
}

best_effort_runs_anyway() {
	expect 0 'without SCHED_AFFINE: node 999 does not exist' affinectl run -b -H 999 true
	expect 0 '^home -1' affinectl run --best-effort --home 999 cat /proc/self/sched_affine
}

mistakes_are_named() {
	expect 0 '^Usage' affinectl --help
	expect 0 '^Usage' affinectl set --help
	expect 2 "unknown command 'frob'" affinectl frob
	expect 2 'needs a command' affinectl run --fixed
	expect 2 "invalid node '1x'" affinectl run --home 1x true
	expect 2 "option '--home' needs a value" affinectl run --home
	expect 2 "no option '--frob'" affinectl show --frob
	expect 2 "option '--fixed' takes no value" affinectl run --fixed=1 true
	expect 2 "option '--tree' takes no value" affinectl set --tree=3 1
	expect 2 "no option '-Z'" affinectl set --home=1 -Zt 1
	expect 2 'exclude each other' affinectl run --home 0 --near lo true
	expect 2 "unknown command '.x1b.2J'" affinectl "$(printf '\033[2J')"
	expect 127 'execute .x1b: No such' affinectl run "$(printf '\033')"
	expect 1 'write error: No space' sh -c 'affinectl --help >/dev/full'
	expect 1 'write error: No space' sh -c 'affinectl show -h >/dev/full'
	expect 1 "'lo' has no node" affinectl run --near lo true
	expect 1 "'frob' is no network interface" affinectl set --near frob 1
	expect 2 "invalid pid '0'" affinectl set 0
	expect 2 'either pids or a cgroup' affinectl set
	expect 2 'invalid delay' affinectl top -d nan
	expect 1 'node 999 does not exist' affinectl run --home 999 true
	expect 1 'pid 99999999: No such process' affinectl set 99999999
	expect 1 'pid 99999999: No such process' affinectl show 99999999
	expect 1 'not a cgroup' affinectl set --cgroup /no/such
	expect 1 'kernel thread' affinectl set 2
	expect 1 "node $last has no CPU that the task's affinity" \
		taskset -c "$(cat "/sys/devices/system/node/node$first/cpulist")" \
		affinectl run --home "$last" true
}

permission_is_named() {
	start sleep 100

	# The path to a tool that is not installed may be closed to other users.
	tool=$(command -v affinectl)
	expect 1 "task $!: permission denied" \
		sh -c "cd '${tool%/*}' && su -s /bin/sh nobody -c './affinectl set $!'"
	expect 0 '^0$' policies $!
}

set_and_unset_reach_every_thread() {
	start_threads
	expect 1 '3 failed' affinectl set --home 999 $!
	expect 0 '^0$' policies $!
	expect 0 '^3 changed, 0 already' affinectl set $!
	expect 0 '^0 changed, 3 already' affinectl set -p $!
	expect 0 '^3 changed' affinectl set --home "$last" --fixed $!
	expect 0 '^3$' sh -c 'cat /proc/$0/task/*/sched_affine | grep -c "^home $1$"' $! "$last"
	expect 0 '^3 changed' affinectl unset $!
	expect 0 '^0$' policies $!
}

other_classes_are_left_alone() {
	for option in '-f 1' '-i 0'; do
		# shellcheck disable=SC2086
		start chrt $option sleep 100
		eventually grep -q sleep /proc/$!/comm
		expect 0 '^0 changed, 0 already so, 1 left alone' affinectl set $!
		expect 0 '^[15]$' policies $!
	done
}

batch_task_gets_its_policy_back() {
	start chrt -b 0 affinectl run sh -c 'sleep 100 & wait'
	eventually sh -c "affinectl show --tree $! | grep sleep"
	expect 0 '^2 changed' affinectl unset --tree $!
	# shellcheck disable=SC2046
	expect 0 '^3$' policies $(family $!)
}

root_cgroup_has_kernel_threads() {
	expect 0 ' 0 failed, [1-9][0-9]+ kernel threads left alone' affinectl set --cgroup /
	expect 0 'put in the cgroup later.*sched_affine_all=1' affinectl set --cgroup /
	expect 0 ' 0 failed' affinectl unset --cgroup /
}

adopted_task_keeps_its_policy() {
	start sleep 100
	set_sysctl sched_affine_all 1
	expect 0 "^ *$! +$! +[0-9]+ .* sleep\$" affinectl show
	expect 0 '^ok +kernel.sched_affine_all is 1' affinectl check
	expect 0 '^0 changed, 1 already' affinectl set $!
	expect 0 '^1 changed' affinectl set --home "$last" --fixed $!
	expect 0 "^ *$! +$! +$last named,fixed .* sleep\$" affinectl top -n 1
	expect 0 '^0$' policies $!
	expect 0 'stay in the class' affinectl unset $!
	expect 0 '^home_fixed 0$' cat /proc/$!/sched_affine
}

top_ends_with_its_process() {
	start sleep 0.5
	expect 0 'the processes have exited' timeout 20 affinectl top -d 0.2 $!
}

tree_is_caught_while_it_forks() {
	start sh -c 'for i in 1 2 3; do (while :; do sleep 1 & sleep 0.05; done) & done; wait'
	sleep 1
	expect 0 ' 0 failed' affinectl set --tree $!
	# shellcheck disable=SC2046
	expect 0 '^8$' policies $(family $!)
	expect 0 ' 0 failed' affinectl unset -t $!
	# shellcheck disable=SC2046
	expect 0 '^0$' policies $(family $!)
	expect 0 '^0$' policies $$
}

cgroup_includes_those_below() {
	group=/sys/fs/cgroup/sched_affine_tool
	mkdir -p "$group/below"
	start sleep 100
	echo $! >"$group/cgroup.procs"
	start_threads
	echo $! >"$group/below/cgroup.procs"

	expect 0 '^4 changed' affinectl set --cgroup "$group"
	expect 0 '^3 changed' affinectl unset --cgroup /sched_affine_tool/below
	stop_started
	rmdir "$group/below" "$group"
}

show_says_where_and_why() {
	start affinectl run --home "$last" --fixed "$here/workload" barrier jobs=1 mib=32 \
		steps=1000000
	eventually sh -c "affinectl show $! | grep -E ' 3[2-9]\.[0-9] $last:'"
	expect 0 "^ *$! +$! +$last named,fixed .* workload\$" affinectl show
	expect 0 "\"home\": $last, \"reason\": \"named\", \"fixed\": true.*\"$last\": 3[0-9]{4}" \
		affinectl show --json $!
	expect 0 '^NODE CPUS' affinectl show --pools
	expect 0 "\"node\": $last, .*\"homed_tasks\": 1," affinectl show -P -j
	expect 0 '^2$' sh -c 'affinectl top -n 2 -d 0.2 | grep -c named,fixed'
	expect 0 '^ *1 +1 +- none' affinectl show 1
}

names_stay_text() {
	start affinectl run sh -c 'printf "a\") [\033\n\\\\\303\251\377" >/proc/$$/comm
		sleep 100; :'
	eventually grep -q '"' /proc/$!/comm
	expect 0 ' a"\) \[\\x1b\\x0a\\\\\\xc3\\xa9\\xff$' affinectl show $!
	expect 0 '"name": "a\\"\) \[\\u001b\\u000a\\\\\\u00e9\\ufffd", ' affinectl show -j $!
}

check_finds_the_kill_switch() {
	expect 0 '^ok +nodes .* have CPUs' affinectl check
	set_sysctl sched_affine_enabled 0
	expect 1 '^blocked +the kill switch' affinectl check

	start sleep 100
	for command in 'run true' "set $!" show 'top -n 1'; do
		# shellcheck disable=SC2086
		expect 0 'sched_affine_enabled is 0' affinectl $command
	done
}

hidden_files_are_no_answer() {
	expect 0 '^note +the nodes are not known' \
		unshare -m sh -c 'mount -t tmpfs none /sys && affinectl check'
	expect 0 '^home [0-9]' unshare -m sh -c 'mount -t proc -o subset=pid proc /proc &&
		affinectl run cat /proc/self/sched_affine'
}

example_of_the_manual_works() {
	expect 0 "^home $last\$" "$here/example" "$last"
	expect 1 'Invalid argument' "$here/example" 999
}

[ "$(cat /proc/sys/kernel/sched_affine_enabled)" = 1 ] || skip_all "the class is switched off"

run_cases run_sets_the_home run_keeps_descendants_together run_keeps_nice_and_status \
	best_effort_runs_anyway mistakes_are_named permission_is_named \
	set_and_unset_reach_every_thread \
	other_classes_are_left_alone tree_is_caught_while_it_forks cgroup_includes_those_below \
	show_says_where_and_why names_stay_text check_finds_the_kill_switch \
	batch_task_gets_its_policy_back root_cgroup_has_kernel_threads \
	adopted_task_keeps_its_policy top_ends_with_its_process hidden_files_are_no_answer \
	example_of_the_manual_works
