// SPDX-License-Identifier: GPL-2.0
/*
 * CPUs that are not for everyone: cpusets, partitions, isolcpus= and nohz_full=.
 */
#include "fixture.h"

AFFINE_FIXTURE(isolation, NULL);

static void move_cpuset(const char *group, int cpu_node, int memory_node)
{
	cpu_set_t cpus;

	node_cpuset(cpu_node, &cpus);
	set_cpuset(group, &cpus);

	set_mems(group, memory_node);
}

TEST_F_COMPARED(isolation, cpuset_moves_take_the_home_along)
{
	struct job_spec spec = { .set_home = true };
	int from = FIRST, to = SECOND;
	const char *group = make_cgroup("set", "cpuset");

	need_nodes(2);
	move_cpuset(group, from, from);
	snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", group);
	spec.home = from;
	job_start(&spec);
	spec.home_flags = HOME_FIXED;
	job_start(&spec);
	jobs_wait_ready();

	move_cpuset(group, to, from);
	EXPECT_IN_TIME("the home is valid", WAIT_FOR(home_of(jobs[1].tid) == to, 100));
	jobs_measure(3000);
	EXPECT_MIN("inside the cpuset, %", node_pct(NULL, to), 99.5);
	EXPECT_MAX("local, with the memory left behind, %", local_pct(), 0.5);
	EXPECT_EQ(home_of(jobs[1].tid), to);
	EXPECT_EQ(home_of(jobs[2].tid), from);

	EXPECT_EQ(write_file("\n", "%s/cpuset.cpus", group), 0);
	sleep_ms(200);
	jobs_measure(300);
	EXPECT_MIN("back at the fixed home, %", node_pct(&jobs[2], from), 99);
}

static long long timer_interrupts(int cpu)
{
	FILE *file = fopen("/proc/interrupts", "r");
	long long count = -1;
	char word[64];

	while (file && fscanf(file, "%63s", word) == 1 && strcmp(word, "LOC:"))
		;
	while (file && cpu-- >= 0 && fscanf(file, "%lld", &count) == 1)
		;
	if (file)
		fclose(file);
	return count;
}

TEST_F_COMPARED(isolation, isolated_cpus_are_left_alone)
{
	int isolated = read_value("", "/sys/devices/system/cpu/isolated");
	struct job *pinned;
	cpu_set_t all;

	if (isolated <= 0)
		skip("needs isolcpus=");

	/* An affinity mask that includes them does not bring tasks there. */
	memset(&all, 0xff, sizeof(all));
	sched_setaffinity(0, sizeof(all), &all);
	enter_class();
	pinned = job_start(&(struct job_spec){ .bytes = MIB / 4, .pin = true, .cpu = isolated });
	jobs_settle(topo.nr_cpus, &hog);

	EXPECT_MIN("each CPU that is not isolated busy, %",
		   percent(jobs_usage().cpu_ns - job_usage(pinned).cpu_ns, 1e9 * topo.nr_cpus), 95);
	for (int i = 0; i < topo.nr_nodes; i++)
		EXPECT_EQ(homed_on(topo.node[i]) - (home_of(pinned->tid) == topo.node[i]),
			  topo.cpus_on[topo.node[i]]);

	jobs_settle(topo.nr_cpus + 1, &hog);
	for_each_job(job)
		EXPECT_TRUE(job == pinned || job->last_cpu < isolated);
	EXPECT_EQ(job_usage(pinned).moves, 0);
	jobs_stop();

	if (read_value("", "/sys/devices/system/cpu/nohz_full") == isolated) {
		long long ticks;

		if (!fork()) {
			pin(0, isolated);
			for (;;)
				;
		}
		sleep_ms(100);
		ticks = timer_interrupts(isolated);
		sleep_ms(300);
		EXPECT_MAX("ticks in 300 ms", timer_interrupts(isolated) - ticks, 5);
	}
}

TEST_F(isolation, quota_holds_on_a_tickless_cpu)
{
	struct job_spec spec = { .bytes = MIB / 4, .pin = true };
	const char *group = make_cgroup("quota", "cpu");

	spec.cpu = read_value("", "/sys/devices/system/cpu/nohz_full");
	if (spec.cpu <= 0)
		skip("needs nohz_full=");

	set_quota(group, "20000 100000");
	snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", group);
	enter_class();
	jobs_settle(1, &spec);
	EXPECT_RANGE("CPU time, %", percent(jobs_usage().cpu_ns, 1000 * MSEC), 17, 23);
}

/* Make a partition of @kind from the last node, less its first CPU. */
static const char *split_last_node(const char *kind, cpu_set_t *cpus)
{
	const char *group = make_cgroup("partition", "cpuset");
	int node = LAST;

	need_even_nodes(2, 3);
	node_cpuset(node, cpus);
	CPU_CLR(topo.first_cpu[node], cpus);
	set_cpuset(group, cpus);
	EXPECT_EQ(write_file(kind, "%s/cpuset.cpus.partition", group), 0);
	return group;
}

TEST_F_COMPARED(isolation, isolated_partition_is_left_alone)
{
	struct job_spec spec = { .bytes = MIB / 4, .pin = true };
	int node = LAST, free_cpus;
	struct job *pinned;
	cpu_set_t cpus;

	snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", split_last_node("isolated", &cpus));
	free_cpus = topo.nr_cpus - CPU_COUNT(&cpus);
	while (!CPU_ISSET(spec.cpu, &cpus))
		spec.cpu++;

	enter_class();
	sleep_ms(100);
	pinned = job_start(&spec);
	jobs_settle(free_cpus, &hog);

	EXPECT_EQ(homed_on(node), 2);
	EXPECT_MIN("local, %", local_pct(), 95);
	EXPECT_MIN("each job busy, %", percent(jobs_usage().cpu_ns, 1e9 * jobs_count()), 95);
	for_each_job(job)
		EXPECT_EQ(!!CPU_ISSET(job->last_cpu, &cpus), job == pinned);
}

/* Both sides have their home on the node that is split, and one task too many. */
TEST_F_COMPARED(isolation, no_task_crosses_a_partition)
{
	struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home_flags = HOME_FIXED,
				 .home = LAST };
	const char *group;
	cpu_set_t cpus;
	int strays = 0;

	group = split_last_node("root", &cpus);
	jobs_start(topo.nr_cpus - CPU_COUNT(&cpus) + 1, &spec);
	snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", group);
	jobs_settle(CPU_COUNT(&cpus) + 1, &spec);
	EXPECT_MIN("all CPUs busy, %", busy_pct(1000), 95);

	for (int i = 0; i < 100; i++) {
		for_each_job(job)
			strays += !CPU_ISSET(job->last_cpu, &cpus) != !job->spec.cgroup[0];
		sleep_ms(10);
	}
	EXPECT_MAX("seen on the wrong side", strays, 0);
}

static void check_one_cpu_partition(const char *kind)
{
	const char *group = make_cgroup("partition", "cpuset");
	int from = FIRST, to = LAST;
	struct area area;
	cpu_set_t cpus;

	need_even_nodes(2, 2);
	CPU_ZERO(&cpus);
	CPU_SET(topo.first_cpu[to], &cpus);
	set_cpuset(group, &cpus);
	EXPECT_EQ(write_file(kind, "%s/cpuset.cpus.partition", group), 0);

	EXPECT_EQ(set_home(0, from, 0), 0);
	area_create(&area, 16 * MIB);
	EXPECT_EQ(join_cgroup(group, 0), 0);

	EXPECT_IN_TIME("its home and its pages are there",
		       WORK_UNTIL(&area, home_of(0) == to && area_share(&area, to) >= 90, 2000));
}

TEST_F(isolation, job_in_a_one_cpu_root_partition_is_followed)
{
	check_one_cpu_partition("root");
}

TEST_F(isolation, job_in_a_one_cpu_isolated_partition_is_followed)
{
	check_one_cpu_partition("isolated");
}
