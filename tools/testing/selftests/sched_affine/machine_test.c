// SPDX-License-Identifier: GPL-2.0
/*
 * Machines of odd shapes. Most cases need one particular kind.
 */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "lib/test.h"

static const struct job_spec hog = { .bytes = MIB / 4 };

static long long home_changes(void)
{
	long long sum = 0;

	for_each_job(job)
		sum += task_stat(job->tid, "home_changes");
	return sum;
}

static void memoryless_nodes_come_last(void)
{
	long long huge = vmstat("thp_fault_alloc"), changes;
	struct area area;
	int bare = -1;

	for (int i = 0; i < topo.nr_nodes; i++)
		if (!topo.has_memory[topo.node[i]])
			bare = topo.node[i];
	if (bare < 0)
		skip("needs a node with CPUs and no memory");

	CHECK_EQ(set_home(0, bare, 0), 0);
	area_reserve(&area, 8 * MIB, true);
	area_fill(&area);
	CHECK(huge < 0 || vmstat("thp_fault_alloc") > huge);

	jobs_settle(2, &hog);
	for_each_job(job)
		CHECK(topo.has_memory[home_of(job->tid)]);

	jobs_settle(topo.nr_cpus - 2, &hog);
	changes = home_changes();
	jobs_measure(2000);
	CHECK_MIN("all CPUs busy, %", busy_pct(2000), 95);
	CHECK_EQ(home_changes(), changes);
}

static void cpuless_node_is_never_a_home(void)
{
	int found = 0;

	for (int node = 0; node < MAX_NODES; node++) {
		if (topo.online[node] && !topo.cpus_on[node]) {
			CHECK_EQ(set_home(0, node, 0), EINVAL);
			CHECK_EQ(pool_stat(node, "cpus"), -1);
			found++;
		}
	}
	if (!found)
		skip("needs a node without CPUs");

	enter_class();
	jobs_start(200, &(struct job_spec){ .bytes = MIB / 8, .work_ns = 5 * MSEC });
	for_each_job(job) {
		job_wait(job);
		CHECK(job->last_home >= 0 && topo.cpus_on[job->last_home]);
	}
}

/* For nodes of unequal size, and for node ids with gaps. */
static void pools_fill_by_their_size(void)
{
	need_all_nodes(2);

	for (int i = 0; i < topo.nr_nodes; i++) {
		CHECK_EQ(set_home(0, topo.node[i], 0), 0);
		jobs_settle(topo.nr_cpus, &hog);
		check_even_homes();
		CHECK_MIN("local, %", local_pct(), 95);
		CHECK_EQ(home_changes(), 0);
		CHECK_EQ(pool_stat(topo.node[i], "cpus"), topo.cpus_on[topo.node[i]]);
		jobs_stop();
	}
}

static void overflow_stays_near(void)
{
	int home = topo.node[0], nearest = 255, furthest = 0;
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
		CHECK_MIN("within the socket, %", near_pct, 90);
		jobs_stop();
	}
}

static void hogs_get_a_core_each(void)
{
	struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home = topo.node[0] };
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
	CHECK_MAX("pairs on one core", pairs, 0);
}

/* The RSS counter keeps up to two pages for each CPU of the machine to itself, on each CPU. */
static void memory_that_the_rss_counter_misses_is_found(void)
{
	size_t pages = 2 * topo.nr_cpus - 16;
	unsigned long mask = 1UL << topo.node[topo.nr_nodes - 1];
	struct area all, part;

	need_all_nodes(2);
	if (topo.nr_cpus < 64)
		skip("needs 64 CPUs");

	area_reserve(&all, topo.nr_cpus * pages * getpagesize(), false);
	CHECK_EQ(syscall(SYS_set_mempolicy, MPOL_BIND, &mask, MAX_NODES + 1), 0);
	part = (struct area){ .base = all.base, .pages = pages };
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0; cpu--) {
		if (pin(0, cpu))
			continue;
		area_fill(&part);
		part.base += pages * getpagesize() / sizeof(*part.base);
	}
	CHECK_EQ(syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0), 0);

	unpin(0);
	enter_class();
	CHECK_EQ(home_of(0), topo.node[topo.nr_nodes - 1]);
}

/* Each core of the second node but one has a hog on one of its threads. */
static void borrowing_takes_a_whole_core(void)
{
	struct job_spec spec = { .bytes = MIB / 4, .pin = true };
	int home = topo.node[0], whole = 0, spare = -1;
	struct area area;
	cpu_set_t cpus;

	need_nodes(2);
	if (topo.nr_nodes != 2 || read_value("", "/sys/devices/system/cpu/smt/active") != 1)
		skip("needs two nodes with SMT");

	occupy_node(home, SCHED_OTHER);
	node_cpuset(topo.node[1], &cpus);
	for (spec.cpu = CPU_SETSIZE - 1; spec.cpu >= 0; spec.cpu--) {
		if (!CPU_ISSET(spec.cpu, &cpus) || core_of(spec.cpu) != spec.cpu)
			continue;
		if (spare < 0)
			spare = spec.cpu;
		else
			job_start(&spec);
	}

	area_create(&area, MIB / 16);
	CHECK_EQ(set_home(0, home, HOME_FIXED), 0);
	for (int i = 0; i < 50; i++) {
		pin_to_node(0, home);
		sleep_ms(20);
		unpin(0);
		work_for_us(&area, 1000);
		sleep_ms(20);
		whole += core_of(sched_getcpu()) == spare;
	}
	CHECK_MIN("wakeups on the idle core, %", 2 * whole, 90);
}

/* As on a host that has set nearly all its memory aside for virtual machines. */
static void fill_nodes(int nr)
{
	need_even_nodes(2, 2);
	for (int i = 0; i < nr; i++)
		fill_node(topo.node[i], node_meminfo_kb(topo.node[i], "MemTotal") / 14);

	sleep_ms(100);
	for (int i = 0; i < nr; i++)
		CHECK_EQ(pool_stat(topo.node[i], "spare_kb"), 0);
}

static void script_stays_together(void)
{
	enter_class();
	for (int i = 0; i < 10; i++)
		job_wait(job_start(&(struct job_spec){ .bytes = MIB / 4, .work_ns = 20 * MSEC }));

	CHECK_EQ(homed_on(home_of(0)), jobs_count());
	CHECK_MIN("at home, %", node_pct(NULL, home_of(0)), 95);
}

static void full_nodes_keep_a_script_together(void)
{
	fill_nodes(topo.nr_nodes);

	/* This process has too many children now to be a script. */
	in_child(script_stays_together);
}

static void overload(int home, int nr)
{
	jobs_start(nr, &(struct job_spec){ .bytes = MIB / 4, .set_home = true, .home = home });
	sleep_ms(6000);
}

static void full_nodes_are_still_balanced(void)
{
	fill_nodes(topo.nr_nodes);
	overload(topo.node[0], topo.nr_cpus);
	check_even_homes();
}

static void full_nodes_take_the_overflow_last(void)
{
	int home = topo.node[0], near = topo.node[1];

	need_nodes(3);
	if (node_distance(home, near) >= node_distance(home, topo.node[2]))
		skip("needs the first two nodes to be the nearest");

	fill_nodes(2);
	overload(home, 2 * topo.cpus_on[home]);
	CHECK_EQ(homed_on(home), topo.cpus_on[home]);
	CHECK_EQ(homed_on(near), 0);
}

static void full_node_beats_a_forbidden_one(void)
{
	const char *group = make_cgroup("mems", "cpuset");
	int node = topo.node[1];
	char text[16];

	fill_nodes(topo.nr_nodes);
	snprintf(text, sizeof(text), "%d", node);
	CHECK_EQ(write_file(text, "%s/cpuset.mems", group), 0);
	CHECK_EQ(join_cgroup(group, 0), 0);

	enter_class();
	jobs_settle(2 * topo.cpus_on[node], &hog);
	CHECK_EQ(homed_on(node), jobs_count());
}

static const struct test tests[] = {
	CASE(full_nodes_keep_a_script_together, "enabled=0"),
	CASE(full_nodes_are_still_balanced, "balance_interval_ms=0"),
	CASE(full_nodes_take_the_overflow_last, "balance_interval_ms=0"),
	CASE(full_node_beats_a_forbidden_one, NULL),
	SCENARIO(memoryless_nodes_come_last, "placement=0"),
	SCENARIO(cpuless_node_is_never_a_home, NULL),
	SCENARIO(pools_fill_by_their_size, "placement=0"),
	SCENARIO(overflow_stays_near, "enabled=0"),
	SCENARIO(hogs_get_a_core_each, "balance_interval_ms=0"),
	CASE(borrowing_takes_a_whole_core, "attract=0"),
	CASE(memory_that_the_rss_counter_misses_is_found, "enabled=0"),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
