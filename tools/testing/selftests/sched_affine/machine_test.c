// SPDX-License-Identifier: GPL-2.0
/*
 * Machines that are odd, or that change. Most cases need one particular kind.
 */
#include "lib/test.h"

static const struct job_spec hog = { .bytes = MIB / 4 };

static void settle(int nr, const struct job_spec *spec)
{
	jobs_start(nr, spec);
	sleep_ms(2000);
	jobs_measure(1000);
}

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

	settle(2, &hog);
	for_each_job(job)
		CHECK(topo.has_memory[home_of(job->tid)]);

	settle(topo.nr_cpus - 2, &hog);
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
	need_nodes(topo.nr_nodes > 2 ? topo.nr_nodes : 2);

	for (int i = 0; i < topo.nr_nodes; i++) {
		CHECK_EQ(set_home(0, topo.node[i], 0), 0);
		settle(topo.nr_cpus, &hog);
		check_even_homes();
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

		settle(2 * topo.cpus_on[home] + 1, &spec);
		near_pct = 0;
		for (int i = 0; i < topo.nr_nodes; i++)
			if (node_distance(home, topo.node[i]) < furthest)
				near_pct += node_pct(NULL, topo.node[i]);
		CHECK_MIN("within the socket, %", near_pct, 90);
		jobs_stop();
	}
}

static long long core_of(int cpu)
{
	return read_value("", "/sys/devices/system/cpu/cpu%d/topology/core_cpus_list", cpu);
}

static void hogs_get_a_core_each(void)
{
	struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home = topo.node[0] };

	need_nodes(2);
	if (read_value("", "/sys/devices/system/cpu/smt/active") != 1)
		skip("needs SMT");

	/* They would all fit on the first node's threads. */
	jobs_start(topo.cpus_on[spec.home] * 3 / 4, &spec);
	sleep_ms(5000);

	for_each_job(job)
		for (struct job *other = &jobs[1]; other < job; other++)
			CHECK(core_of(job->last_cpu) != core_of(other->last_cpu));
}

static void move_cpuset(const char *group, int cpu_node, int memory_node)
{
	char text[1024] = "";
	cpu_set_t cpus;

	node_cpuset(cpu_node, &cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE && strlen(text) < sizeof(text) - 8; cpu++)
		if (CPU_ISSET(cpu, &cpus))
			sprintf(text + strlen(text), "%d,", cpu);
	CHECK_EQ(write_file(text, "%s/cpuset.cpus", group), 0);

	snprintf(text, sizeof(text), "%d", memory_node);
	CHECK_EQ(write_file(text, "%s/cpuset.mems", group), 0);
}

static void cpuset_moves_take_the_home_along(void)
{
	struct job_spec spec = { .set_home = true };
	int from = topo.node[0], to = topo.node[1];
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
	CHECK_MAX("ms until the home is valid", WAIT_FOR(home_of(jobs[1].tid) == to, 100), 100);
	jobs_measure(3000);
	CHECK_MIN("inside the cpuset, %", node_pct(NULL, to), 99.5);
	CHECK_MAX("local, with the memory left behind, %", local_pct(), 0.5);
	CHECK_EQ(home_of(jobs[1].tid), to);
	CHECK_EQ(home_of(jobs[2].tid), from);

	CHECK_EQ(write_file("\n", "%s/cpuset.cpus", group), 0);
	sleep_ms(200);
	jobs_measure(300);
	CHECK_MIN("back at the fixed home, %", node_pct(&jobs[2], from), 99);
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

static void isolated_cpus_are_left_alone(void)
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
	settle(topo.nr_cpus, &hog);

	CHECK_MIN("each CPU that is not isolated busy, %",
		  percent(jobs_usage().cpu_ns - job_usage(pinned).cpu_ns, 1e9 * topo.nr_cpus), 95);
	for (int i = 0; i < topo.nr_nodes; i++)
		CHECK_EQ(homed_on(topo.node[i]) - (home_of(pinned->tid) == topo.node[i]),
			 topo.cpus_on[topo.node[i]]);

	settle(topo.nr_cpus + 1, &hog);
	for_each_job(job)
		CHECK(job == pinned || job->last_cpu < isolated);
	CHECK_EQ(job_usage(pinned).moves, 0);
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
		CHECK_MAX("ticks in 300 ms", timer_interrupts(isolated) - ticks, 5);
	}
}

static void set_node_online(const cpu_set_t *cpus, bool online)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus))
			set_cpu_online(cpu, online);
}

static void node_goes_and_comes_back(void)
{
	int node = topo.node[topo.nr_nodes - 1];
	uint64_t *longest = shared_alloc(sizeof(*longest));
	struct job_spec spec = { .bytes = MIB / 8, .work_ns = 5 * MSEC };
	struct job *fixed, *command;
	cpu_set_t cpus;
	pid_t loop;

	need_even_nodes(2, 1);
	node_cpuset(node, &cpus);
	enter_class();
	jobs_start(topo.nr_cpus - 1, &hog);
	jobs_start_fixed(1, node);
	fixed = &jobs[jobs_count()];
	command = job_new(&spec);

	loop = fork();
	while (!loop) {
		job_launch(command);
		job_wait(command);
		if (now_ns() - command->start_ns > *longest)
			*longest = now_ns() - command->start_ns;
	}

	for (int i = 0; i < 50; i++) {
		set_node_online(&cpus, false);
		sleep_ms(i % 5 * 10);
		set_node_online(&cpus, true);
	}

	kill(loop, SIGKILL);
	CHECK_MAX("longest command, ms", *longest / 1e6, 1000);
	sleep_ms(2000);
	jobs_measure(1000);
	CHECK_MIN("the node busy, %",
		  percent(jobs_usage().node_ns[node], 1e9 * CPU_COUNT(&cpus)), 90);
	CHECK_EQ(home_of(fixed->tid), node);
	CHECK_MIN("the fixed task at home, %", node_pct(fixed, node), 50);
}

static void one_node_behaves_as_normal(void)
{
	if (topo.nr_nodes != 1)
		skip("needs a machine with one node");

	CHECK_EQ(set_home(0, topo.node[0], HOME_FIXED), 0);
	settle(topo.nr_cpus + 1, &hog);
	CHECK_MIN("all CPUs busy, %", busy_pct(1000), 95);
	CHECK_EQ(homed_on(topo.node[0]), jobs_count());
	CHECK_EQ(pool_stat(topo.node[0], "cpus"), topo.nr_cpus);
	CHECK_EQ(pools_sum("rotate_in"), 0);
}

static const struct test tests[] = {
	CASE(memoryless_nodes_come_last, "placement=0"),
	CASE(cpuless_node_is_never_a_home, NULL),
	CASE(pools_fill_by_their_size, "placement=0"),
	CASE(overflow_stays_near, "enabled=0"),
	CASE(hogs_get_a_core_each, "balance_interval_ms=0"),
	CASE(cpuset_moves_take_the_home_along, "enabled=0"),
	CASE(isolated_cpus_are_left_alone, "enabled=0"),
	CASE(node_goes_and_comes_back, NULL),
	CASE(one_node_behaves_as_normal, NULL),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
