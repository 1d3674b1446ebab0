// SPDX-License-Identifier: GPL-2.0
/*
 * Allocation at home, and what overrides it.
 */
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <linux/sched.h>
#include <sys/syscall.h>

#include "lib/test.h"

/* Be a guest for good: the home's CPUs are allowed, but real-time tasks have them. */
static void become_guest(int home)
{
	need_root();
	need_nodes(2);
	pin_to_node(0, topo.node[0]);
	occupy_node(home, SCHED_FIFO);

	unpin(0);
	CHECK_EQ(set_home(0, home, HOME_FIXED), 0);
}

static void guest_allocates_at_home(void)
{
	struct area area;
	int mode = -1;

	set_tunable("migrate_rate_mb_per_s", 0);
	become_guest(topo.node[1]);
	area_create(&area, 16 * MIB);

	CHECK(current_node() != topo.node[1]);
	CHECK_MIN("pages at home, %", area_share(&area, topo.node[1]), 99);
	CHECK_EQ(syscall(SYS_get_mempolicy, &mode, NULL, 0, NULL, 0), 0);
	CHECK_EQ(mode, MPOL_DEFAULT);
}

static void full_home_spills(void)
{
	int home = topo.node[1];
	long free_kb = node_meminfo_kb(home, "MemFree");
	struct area area;

	need_nodes(2);
	if (node_meminfo_kb(home, "MemTotal") > 4L << 20)
		skip("would fill a node of more than 4 GiB");

	CHECK_EQ(set_home(0, home, HOME_FIXED), 0);
	area_create(&area, node_meminfo_kb(home, "MemTotal") * 1024 * 7 / 5);

	CHECK_MIN("of the home's free memory taken, %",
		  area_share(&area, home) * area.pages * getpagesize() / 1024 / free_kb, 75);
	CHECK(area_intact(&area));
}

static void check_policy(int mode, unsigned long mask)
{
	unsigned long got_mask = 0;
	int got = -1;

	CHECK_EQ(syscall(SYS_set_mempolicy, mode, &mask, MAX_NODES + 1), 0);
	CHECK_EQ(syscall(SYS_get_mempolicy, &got, &got_mask, MAX_NODES + 1, NULL, 0), 0);
	CHECK_EQ(got, mode);
	CHECK_EQ(got_mask, mask);
}

static void memory_policy_wins(void)
{
	int home = topo.node[0], other = topo.node[1];
	unsigned long mask = 1UL << other;
	struct area bound, spread, range;

	need_nodes(2);
	CHECK_EQ(set_home(0, home, HOME_FIXED), 0);

	area_reserve(&range, 8 * MIB, false);
	CHECK_EQ(syscall(SYS_mbind, range.base, 8 * MIB, MPOL_BIND, &mask, MAX_NODES + 1, 0), 0);
	area_fill(&range);

	check_policy(MPOL_BIND, mask);
	area_create(&bound, 8 * MIB);
	check_policy(MPOL_INTERLEAVE, mask | 1UL << home);
	area_create(&spread, 8 * MIB);

	work_for_ms(&bound, 500);
	CHECK_MIN("mbind, %", area_share(&range, other), 100);
	CHECK_MIN("bind, %", area_share(&bound, other), 100);
	CHECK_RANGE("interleave, %", area_share(&spread, other), 40, 60);
	CHECK_EQ(home_of(0), home);
}

static void bound_task_gets_that_home(void)
{
	struct area area;

	need_nodes(2);
	CHECK_EQ(set_home(0, topo.node[0], 0), 0);
	check_policy(MPOL_BIND, 1UL << topo.node[1]);
	area_create(&area, MIB / 4);

	CHECK_MAX("ms until it is there",
		  WORK_UNTIL(&area, home_of(0) == topo.node[1] && current_node() == topo.node[1],
			     1000), 1000);
	CHECK(task_says(0, "home_reason", "mempolicy"));
}

/* The CPUs are on one node and the memory on another. Huge pages must not be lost. */
static void cpuset_wins(void)
{
	const char *group = make_cgroup("mems", "cpuset");
	long long huge = vmstat("thp_fault_alloc");
	struct area area;
	char text[16];

	need_nodes(2);
	snprintf(text, sizeof(text), "%d", topo.node[1]);
	CHECK_EQ(write_file(text, "%s/cpuset.mems", group), 0);
	CHECK_EQ(write_file("0", "%s/cgroup.procs", group), 0);
	CHECK_EQ(set_home(0, topo.node[0], 0), 0);

	area_reserve(&area, 16 * MIB, true);
	area_fill(&area);
	work_for_ms(&area, 3000);

	CHECK_MIN("pages in the cpuset, %", area_share(&area, topo.node[1]), 100);
	CHECK(huge < 0 || vmstat("thp_fault_alloc") > huge);
	CHECK_EQ(home_of(0), topo.node[0]);
}

/* An only child would stay with its parent, but its own cpuset has no memory there. */
static void child_in_a_cpuset_is_placed_by_its_memory(void)
{
	struct clone_args args = { .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD };
	const char *group = make_cgroup("mems", "cpuset");
	char text[16];
	pid_t pid;

	need_nodes(2);
	snprintf(text, sizeof(text), "%d", topo.node[1]);
	CHECK_EQ(write_file(text, "%s/cpuset.mems", group), 0);
	CHECK_EQ(set_home(0, topo.node[0], 0), 0);

	args.cgroup = open(group, O_DIRECTORY);
	pid = syscall(SYS_clone3, &args, sizeof(args));
	if (pid < 0)
		err(1, "clone3");
	if (!pid)
		_exit(home_of(0) != topo.node[1]);
	CHECK_EQ(wait_for(pid), 0);
}

static const struct test tests[] = {
	CASE(guest_allocates_at_home, "alloc_home=0"),
	SCENARIO(full_home_spills, NULL),
	SCENARIO(memory_policy_wins, NULL),
	SCENARIO(bound_task_gets_that_home, "enabled=0"),
	CASE(cpuset_wins, NULL),
	CASE(child_in_a_cpuset_is_placed_by_its_memory, "enabled=0"),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
