// SPDX-License-Identifier: GPL-2.0
/*
 * Allocation at home, and what overrides it.
 */
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <linux/sched.h>
#include <sys/syscall.h>

#include "fixture.h"

AFFINE_FIXTURE(alloc, need_nodes(2));

/* The home's CPUs are allowed, but real-time tasks have them. */
static void become_remote(int home)
{
	need_root();
	pin_to_node(0, FIRST);
	occupy_node(home, SCHED_FIFO);

	unpin(0);
	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);
}

TEST_F(alloc, remote_task_allocates_at_home)
{
	struct area area;
	int mode = -1;

	set_tunable("migrate_rate_mb_per_s", 0);
	become_remote(SECOND);
	area_create(&area, 16 * MIB);

	EXPECT_NE(current_node(), SECOND);
	EXPECT_MIN("pages at home, %", area_share(&area, SECOND), 99);
	EXPECT_EQ(syscall(SYS_get_mempolicy, &mode, NULL, 0, NULL, 0), 0);
	EXPECT_EQ(mode, MPOL_DEFAULT);
}

TEST_F_COMPARED(alloc, full_home_spills)
{
	int home = SECOND;
	long free_kb = fillable_kb(home);
	struct area area;

	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);
	area_create(&area, node_meminfo_kb(home, "MemTotal") * 1024 * 7 / 5);

	EXPECT_MIN("of the home's free memory taken, %",
		   area_share(&area, home) * area.pages * getpagesize() / 1024 / free_kb, 75);
	EXPECT_TRUE(area_intact(&area));
}

static void check_policy(int mode, unsigned long mask)
{
	unsigned long got_mask = 0;
	int got = -1;

	EXPECT_EQ(syscall(SYS_set_mempolicy, mode, &mask, MAX_NODES + 1), 0);
	EXPECT_EQ(syscall(SYS_get_mempolicy, &got, &got_mask, MAX_NODES + 1, NULL, 0), 0);
	EXPECT_EQ(got, mode);
	EXPECT_EQ(got_mask, mask);
}

TEST_F_COMPARED(alloc, memory_policy_wins)
{
	int home = FIRST, other = SECOND;
	unsigned long mask = 1UL << other;
	struct area bound, spread, range;

	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);

	area_reserve(&range, 8 * MIB, false);
	EXPECT_EQ(syscall(SYS_mbind, range.base, 8 * MIB, MPOL_BIND, &mask, MAX_NODES + 1, 0), 0);
	area_fill(&range);

	check_policy(MPOL_BIND, mask);
	area_create(&bound, 8 * MIB);
	check_policy(MPOL_INTERLEAVE, mask | 1UL << home);
	area_create(&spread, 8 * MIB);

	work_for_ms(&bound, 500);
	EXPECT_MIN("mbind, %", area_share(&range, other), 100);
	EXPECT_MIN("bind, %", area_share(&bound, other), 100);
	EXPECT_RANGE("interleave, %", area_share(&spread, other), 40, 60);
	EXPECT_EQ(home_of(0), home);
}

/* The CPUs are on one node and the memory on another. Huge pages must not be lost. */
TEST_F(alloc, cpuset_wins)
{
	const char *group = make_cgroup("mems", "cpuset");
	long long huge = vmstat("thp_fault_alloc");
	struct area area;

	set_mems(group, SECOND);
	EXPECT_EQ(write_file("0", "%s/cgroup.procs", group), 0);
	EXPECT_EQ(set_home(0, FIRST, 0), 0);

	area_reserve(&area, 16 * MIB, true);
	area_fill(&area);
	work_for_ms(&area, 3000);

	EXPECT_MIN("pages in the cpuset, %", area_share(&area, SECOND), 100);
	EXPECT_TRUE(huge < 0 || vmstat("thp_fault_alloc") > huge);
	EXPECT_EQ(home_of(0), FIRST);
}

/* An only child would stay with its parent, but its own cpuset has no memory there. */
TEST_F(alloc, child_in_a_cpuset_is_placed_by_its_memory)
{
	struct clone_args args = { .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD };
	const char *group = make_cgroup("mems", "cpuset");
	pid_t pid;

	set_mems(group, SECOND);
	EXPECT_EQ(set_home(0, FIRST, 0), 0);

	args.cgroup = open(group, O_DIRECTORY);
	pid = syscall(SYS_clone3, &args, sizeof(args));
	if (pid < 0)
		err(1, "clone3");
	if (!pid)
		_exit(home_of(0) != SECOND);
	EXPECT_EQ(wait_for(pid), 0);
}
