// SPDX-License-Identifier: GPL-2.0
/*
 * Machines of odd shapes. Most cases need one particular kind.
 */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "fixture.h"

AFFINE_FIXTURE(machine, NULL);

static long long home_changes(void)
{
	long long sum = 0;

	for_each_job(job)
		sum += task_stat(job->tid, "home_changes");
	return sum;
}

TEST_F_COMPARED(machine, memoryless_nodes_come_last)
{
	long long huge = vmstat("thp_fault_alloc"), changes;
	struct area area;
	int bare = -1;

	for (int i = 0; i < topo.nr_nodes; i++)
		if (!topo.has_memory[topo.node[i]])
			bare = topo.node[i];
	if (bare < 0)
		skip("needs a node with CPUs and no memory");

	EXPECT_EQ(set_home(0, bare, 0), 0);
	area_reserve(&area, 8 * MIB, true);
	area_fill(&area);
	EXPECT_TRUE(huge < 0 || vmstat("thp_fault_alloc") > huge);

	jobs_settle(2, &hog);
	for_each_job(job)
		EXPECT_TRUE(topo.has_memory[home_of(job->tid)]);

	jobs_settle(topo.nr_cpus - 2, &hog);
	changes = home_changes();
	jobs_measure(2000);
	EXPECT_MIN("all CPUs busy, %", busy_pct(2000), 95);
	EXPECT_EQ(home_changes(), changes);
}

TEST_F_COMPARED(machine, cpuless_node_is_never_a_home)
{
	int found = 0;

	for (int node = 0; node < MAX_NODES; node++) {
		if (topo.online[node] && !topo.cpus_on[node]) {
			EXPECT_EQ(set_home(0, node, 0), EINVAL);
			EXPECT_EQ(pool_stat(node, "cpus"), -1);
			found++;
		}
	}
	if (!found)
		skip("needs a node without CPUs");

	enter_class();
	jobs_start(200, &(struct job_spec){ .bytes = MIB / 8, .work_ns = 5 * MSEC });
	for_each_job(job) {
		job_wait(job);
		EXPECT_TRUE(job->last_home >= 0 && topo.cpus_on[job->last_home]);
	}
}

/* For nodes of unequal size, and for node ids with gaps. */
TEST_F_COMPARED(machine, pools_fill_by_their_size)
{
	need_all_nodes(2);

	for (int i = 0; i < topo.nr_nodes; i++) {
		long long changes;

		EXPECT_EQ(set_home(0, topo.node[i], 0), 0);
		jobs_start(topo.nr_cpus, &hog);
		jobs_wait_ready();

		/* An exec may have corrected the choice at fork, which moves no page. */
		changes = home_changes();
		sleep_ms(2000);
		jobs_measure(1000);
		EXPECT_TRUE(homes_are_even());
		EXPECT_MIN("local, %", local_pct(), 95);
		EXPECT_EQ(home_changes(), changes);
		EXPECT_EQ(pool_stat(topo.node[i], "cpus"), topo.cpus_on[topo.node[i]]);
		jobs_stop();
	}
}

TEST_F_COMPARED(machine, overflow_stays_near)
{
	int home = FIRST, nearest = 255, furthest = 0;
	double near_pct = 0;

	for (int i = 1; i < topo.nr_nodes; i++) {
		int distance = node_distance(home, topo.node[i]);

		nearest = distance < nearest ? distance : nearest;
		furthest = distance > furthest ? distance : furthest;
	}
	if (nearest >= furthest)
		skip("needs nodes at different distances");

	for (int flags = 0; flags <= HOME_FIXED; flags++) {
		struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home = home,
					 .home_flags = flags };

		jobs_settle(2 * topo.cpus_on[home] + 1, &spec);
		near_pct = 0;
		for (int i = 0; i < topo.nr_nodes; i++)
			if (node_distance(home, topo.node[i]) < furthest)
				near_pct += node_pct(NULL, topo.node[i]);
		EXPECT_MIN("within the socket, %", near_pct, 90);
		jobs_stop();
	}
}

TEST_F_COMPARED(machine, hogs_get_a_core_each)
{
	struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home = FIRST };
	int pairs = 0;

	need_nodes(2);
	if (read_value("", "/sys/devices/system/cpu/smt/active") != 1)
		skip("needs SMT");

	/* They would all fit on the first node's threads. */
	jobs_start(topo.cpus_on[spec.home] * 3 / 4, &spec);
	sleep_ms(5000);

	for_each_job(job)
		for (struct job *other = &jobs[1]; other < job; other++)
			pairs += core_of(job->last_cpu) == core_of(other->last_cpu);
	EXPECT_MAX("pairs on one core", pairs, 0);
}

/* The RSS counter keeps up to two pages for each CPU of the machine to itself, on each CPU. */
TEST_F(machine, memory_that_the_rss_counter_misses_is_found)
{
	size_t pages = 2 * topo.nr_cpus - 16;
	unsigned long mask = 1UL << LAST;
	struct area all, part;

	need_all_nodes(2);
	if (topo.nr_cpus < 64)
		skip("needs 64 CPUs");

	area_reserve(&all, topo.nr_cpus * pages * getpagesize(), false);
	EXPECT_EQ(syscall(SYS_set_mempolicy, MPOL_BIND, &mask, MAX_NODES + 1), 0);
	part = (struct area){ .base = all.base, .pages = pages };
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0; cpu--) {
		if (pin(0, cpu))
			continue;
		area_fill(&part);
		part.base += pages * getpagesize() / sizeof(*part.base);
	}
	EXPECT_EQ(syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0), 0);

	unpin(0);
	enter_class();
	EXPECT_EQ(home_of(0), LAST);
}

/* Each core of the second node but one has a hog on one of its threads. */
TEST_F(machine, borrowing_takes_a_whole_core)
{
	struct job_spec spec = { .bytes = MIB / 4, .pin = true };
	int home = FIRST, whole = 0, spare = -1;
	struct area area;
	cpu_set_t cpus;

	need_nodes(2);
	if (topo.nr_nodes != 2 || read_value("", "/sys/devices/system/cpu/smt/active") != 1)
		skip("needs two nodes with SMT");

	occupy_node(home, SCHED_OTHER);
	node_cpuset(SECOND, &cpus);
	for (spec.cpu = CPU_SETSIZE - 1; spec.cpu >= 0; spec.cpu--) {
		if (!CPU_ISSET(spec.cpu, &cpus) || core_of(spec.cpu) != spec.cpu)
			continue;
		if (spare < 0)
			spare = spec.cpu;
		else
			job_start(&spec);
	}

	area_create(&area, MIB / 16);
	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);
	for (int i = 0; i < 50; i++) {
		pin_to_node(0, home);
		sleep_ms(20);
		unpin(0);
		work_for_us(&area, 1000);
		sleep_ms(20);
		whole += core_of(sched_getcpu()) == spare;
	}
	EXPECT_MIN("wakeups on the idle core, %", 2 * whole, 90);
}

/* Of wakeups after running on @cpu, the percentage that are on one of @cpus. */
static int woken_pct(int cpu, const cpu_set_t *cpus)
{
	struct area area;
	int hits = 0;

	area_create(&area, MIB / 16);
	for (int i = 0; i < 50; i++) {
		pin(0, cpu);
		sleep_ms(20);
		unpin(0);
		work_for_us(&area, 1000);
		sleep_ms(20);
		hits += !!CPU_ISSET(sched_getcpu(), cpus);
	}
	area_free(&area);
	return 2 * hits;
}

/* It starts from the last CPU at home, so that the lowest idle one is in another cache. */
TEST_F(machine, wakeup_takes_its_last_cache_and_then_another_at_home)
{
	struct job_spec spec = { .bytes = MIB / 4, .pin = true, .cpu = CPU_SETSIZE - 1 };
	cpu_set_t node, cache;
	int last;

	need_nodes(2);
	node_cpuset(SECOND, &node);
	while (!CPU_ISSET(spec.cpu, &node))
		spec.cpu--;
	last = spec.cpu;

	read_cpuset(&cache, "/sys/devices/system/cpu/cpu%d/cache/index3/shared_cpu_list", last);
	if (CPU_COUNT(&cache) < 2 || CPU_COUNT(&cache) >= CPU_COUNT(&node))
		skip("needs several shared caches a node");

	job_start(&spec);
	EXPECT_EQ(set_home(0, SECOND, HOME_FIXED), 0);
	EXPECT_MIN("in the same cache, %", woken_pct(last, &cache), 90);

	for (spec.cpu = 0; spec.cpu < last; spec.cpu++)
		if (CPU_ISSET(spec.cpu, &cache))
			job_start(&spec);
	jobs_wait_ready();

	CPU_XOR(&node, &node, &cache);
	EXPECT_MIN("in another at home when that is full, %", woken_pct(last, &node), 90);
}

/* As on a host that has set nearly all its memory aside for virtual machines. */
static void fill_nodes(int nr)
{
	need_even_nodes(2, 2);
	for (int i = 0; i < nr; i++)
		fill_node(topo.node[i], node_meminfo_kb(topo.node[i], "MemTotal") / 14);

	sleep_ms(100);
	for (int i = 0; i < nr; i++)
		EXPECT_EQ(pool_stat(topo.node[i], "spare_kb"), 0);
}

static void script_stays_together(void)
{
	enter_class();
	for (int i = 0; i < 10; i++)
		job_wait(job_start(&(struct job_spec){ .bytes = MIB / 4, .work_ns = 20 * MSEC }));

	EXPECT_EQ(homed_on(home_of(0)), jobs_count());
	EXPECT_MIN("at home, %", node_pct(NULL, home_of(0)), 95);
}

TEST_F(machine, full_nodes_keep_a_script_together)
{
	fill_nodes(topo.nr_nodes);

	/* This process has too many children now to be a script. */
	in_child(script_stays_together);
}

static void overload(int home, int nr)
{
	jobs_start(nr, &(struct job_spec){ .bytes = MIB / 4, .set_home = true, .home = home });
	sleep_ms(2000);
}

TEST_F(machine, full_nodes_are_still_balanced)
{
	fill_nodes(topo.nr_nodes);
	overload(FIRST, topo.nr_cpus);
	EXPECT_TRUE(homes_are_even());
}

TEST_F(machine, full_nodes_take_the_overflow_last)
{
	int home = FIRST, near = SECOND;

	need_nodes(3);
	if (node_distance(home, near) >= node_distance(home, topo.node[2]))
		skip("needs the first two nodes to be the nearest");

	fill_nodes(2);
	overload(home, 2 * topo.cpus_on[home]);
	EXPECT_EQ(homed_on(home), topo.cpus_on[home]);
	EXPECT_EQ(homed_on(near), 0);
}

TEST_F(machine, full_node_beats_a_forbidden_one)
{
	const char *group = make_cgroup("mems", "cpuset");
	int node = SECOND;

	fill_nodes(topo.nr_nodes);
	set_mems(group, node);
	EXPECT_EQ(join_cgroup(group, 0), 0);

	enter_class();
	jobs_settle(2 * topo.cpus_on[node], &hog);
	EXPECT_EQ(homed_on(node), jobs_count());
}
