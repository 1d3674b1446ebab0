// SPDX-License-Identifier: GPL-2.0
/*
 * Where new tasks go.
 */
#include <pthread.h>

#include "lib/test.h"

/* Start one job for each CPU. */
static void check_burst(enum job_start how)
{
	need_even_nodes(2, 2);
	enter_class();
	jobs_start(topo.nr_cpus, &(struct job_spec){ .start = how, .work_ns = 1500 * MSEC });
	jobs_wait_ready();
	check_even_homes();

	for_each_job(job)
		job_wait(job);
	CHECK_MIN("local from start to end, %", local_pct(), 98);
	check_even_homes();
}

static void execed_jobs_spread_evenly(void)
{
	check_burst(BY_EXEC);
}

static void forked_jobs_spread_evenly(void)
{
	check_burst(BY_FORK);
}

static void threads_spread_evenly(void)
{
	check_burst(BY_THREAD);
}

static void exec_alone_spreads_evenly(void)
{
	if (read_value("", "/proc/sys/kernel/sched_affine_placement"))
		set_tunable("placement", 1);
	check_burst(BY_EXEC);
}

static void bursts_are_even_every_time(void)
{
	struct job_spec spec = { .bytes = MIB / 8 };
	int uneven = 0;

	need_even_nodes(2, 2);
	enter_class();

	for (int round = 0; round < 100; round++) {
		bool even = true;

		jobs_start(topo.nr_cpus, &spec);
		jobs_wait_ready();
		for (int i = 0; i < topo.nr_nodes; i++)
			even &= homed_on(topo.node[i]) == topo.cpus_on[topo.node[i]];
		uneven += !even;
		jobs_stop();
	}

	CHECK_MAX("uneven bursts of 100", uneven, 0);
}

/* As "(job &)" does. */
static void *launch_orphan(void *job)
{
	pid_t pid = fork();

	if (!pid)
		_exit(!job_launch(job));
	wait_for(pid);
	return NULL;
}

static void *launch_daemon(void *job)
{
	pid_t pid = fork();

	if (!pid)
		_exit(!!launch_orphan(job));
	wait_for(pid);
	return NULL;
}

static void *launch_and_wait(void *job)
{
	job_launch(job);
	job_wait(job);
	return NULL;
}

static void *launch_from_thread(void *job)
{
	pthread_t thread;

	pthread_create(&thread, NULL, launch_and_wait, job);
	return NULL;
}

/* Each of these launchers has one child at a time, as a script has. */
static void check_launcher(void *(*launch)(void *job))
{
	long long pages = pools_sum("pages_in");

	need_even_nodes(2, 2);
	enter_class();
	for (int i = 0; i < topo.nr_cpus; i++)
		launch(job_new(&(struct job_spec){}));
	jobs_wait_ready();
	check_even_homes();

	sleep_ms(1000);
	CHECK_MIN("local from the start, %", local_pct(), 98);
	CHECK_MAX("pages moved", pools_sum("pages_in") - pages, 0);
}

static void orphaned_jobs_spread_evenly(void)
{
	check_launcher(launch_orphan);
}

static void daemons_spread_evenly(void)
{
	check_launcher(launch_daemon);
}

static void jobs_of_a_threaded_launcher_spread_evenly(void)
{
	check_launcher(launch_from_thread);
}

/* As hwloc does, to read each CPU's identity. */
static void probing_each_cpu_decides_no_home(void)
{
	struct area area;

	need_even_nodes(2, 2);
	CHECK_EQ(set_home(0, topo.node[0], 0), 0);
	area_create(&area, 4 * MIB);

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (!pin(0, cpu))
			work_for_us(&area, 32000 / topo.nr_cpus);
	unpin(0);

	CHECK_EQ(home_of(job_start(&(struct job_spec){})->tid), topo.node[0]);
	CHECK_EQ(task_stat(0, "home_changes"), 0);
}

/* Three quarters of the first node go to tasks that each run for 1 ms in 12. */
static void check_part_time_load(int policy)
{
	int node = topo.node[0], cpus = topo.cpus_on[node];
	struct area area;

	need_even_nodes(2, 4);
	for (int i = 0; i < 9 * cpus; i++) {
		if (fork())
			continue;

		pin_to_node(0, node);
		set_policy(0, policy, 0);
		area_create(&area, MIB / 16);
		for (unsigned int seed = i; ; usleep(10000 + rand_r(&seed) % 2000))
			work_for_us(&area, 1000);
	}
	sleep_ms(1000);

	CHECK_EQ(set_home(0, node, 0), 0);
	jobs_start(topo.nr_cpus - cpus, &(struct job_spec){ .bytes = MIB / 4 });
	jobs_wait_ready();
	CHECK_EQ(homed_on(node), 0);
}

static void placement_sees_part_time_affine_load(void)
{
	check_part_time_load(POLICY_AFFINE);
}

static void placement_sees_part_time_normal_load(void)
{
	check_part_time_load(SCHED_OTHER);
}

static void few_threads_share_a_home(void)
{
	need_even_nodes(2, 3);
	enter_class();
	jobs_start(topo.cpus_on[home_of(0)] - 1, &(struct job_spec){ .start = BY_THREAD });
	jobs_wait_ready();
	jobs_measure(500);

	CHECK_EQ(homed_on(home_of(0)), jobs_count());
	CHECK_MIN("at home, %", node_pct(NULL, home_of(0)), 98);
}

static void lone_script_stays_on_one_node(void)
{
	need_nodes(2);
	enter_class();
	for (int i = 0; i < 40; i++)
		job_wait(job_start(&(struct job_spec){ .bytes = MIB / 4, .work_ns = 20 * MSEC }));

	CHECK_MIN("at home, %", node_pct(NULL, home_of(0)), 99);
	CHECK_EQ(homed_on(home_of(0)), jobs_count());
}

/* Fill the first node with hogs of @policy, and exec there. */
static void check_exec_avoids(int policy)
{
	int full = topo.node[0];
	pid_t pid;

	need_even_nodes(2, 2);
	pin_to_node(0, topo.node[1]);
	occupy_node(full, policy);
	sleep_ms(300);

	pid = fork();
	if (!pid) {
		/* As a real-time task it gets to run there. */
		struct sched_param param = { .sched_priority = 2 };
		char script[128];

		if (policy == SCHED_FIFO)
			sched_setscheduler(0, SCHED_FIFO, &param);
		pin_to_node(0, full);
		unpin(0);
		enter_class();
		snprintf(script, sizeof(script), "! grep -qx 'home %d' /proc/$$/sched_affine",
			 full);
		execl("/bin/sh", "sh", "-c", script, NULL);
		_exit(127);
	}
	CHECK_EQ(wait_for(pid), 0);
}

static void exec_avoids_normal_hogs(void)
{
	check_exec_avoids(SCHED_OTHER);
}

static void exec_avoids_fifo_hogs(void)
{
	need_root();
	check_exec_avoids(SCHED_FIFO);
}

/* Every pool is full, but the last one only of tasks that hardly want it. */
static void placement_weighs_nice(void)
{
	struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home_flags = HOME_FIXED };
	int light = topo.node[topo.nr_nodes - 1];
	struct job *job = NULL;

	need_even_nodes(2, 2);
	for (int i = 0; i < topo.nr_nodes; i++) {
		spec.home = topo.node[i];
		spec.nice = spec.home == light ? 19 : 0;
		jobs_start(topo.cpus_on[spec.home] * (spec.nice ? 2 : 1), &spec);
	}
	jobs_wait_ready();
	sleep_ms(300);

	CHECK_EQ(set_home(0, topo.node[0], 0), 0);
	job = job_start(&(struct job_spec){});
	jobs_wait_ready();
	CHECK_EQ(home_of(job->tid), light);
}

static void affinity_moves_the_home(void)
{
	struct area area;

	need_nodes(2);
	CHECK_EQ(set_home(0, topo.node[0], 0), 0);
	pin(0, topo.first_cpu[topo.node[1]]);

	area_create(&area, 8 * MIB);
	CHECK_MIN("new pages where it is pinned, %", area_share(&area, topo.node[1]), 99);
	CHECK_MAX("ms until the home is there",
		  WORK_UNTIL(&area, home_of(0) == topo.node[1], 1000), 1000);
}

static const struct test tests[] = {
	SCENARIO(execed_jobs_spread_evenly, "placement=0"),
	SCENARIO(forked_jobs_spread_evenly, "placement=1"),
	SCENARIO(threads_spread_evenly, "placement=2"),
	CASE(exec_alone_spreads_evenly, "placement=0"),
	CASE(bursts_are_even_every_time, "placement=0"),
	SCENARIO(orphaned_jobs_spread_evenly, "placement=0"),
	SCENARIO(daemons_spread_evenly, "placement=0"),
	SCENARIO(jobs_of_a_threaded_launcher_spread_evenly, "placement=0"),
	CASE(probing_each_cpu_decides_no_home, NULL),
	CASE(placement_sees_part_time_affine_load, "placement=0"),
	CASE(placement_sees_part_time_normal_load, "placement=0"),
	CASE(few_threads_share_a_home, "enabled=0"),
	SCENARIO(lone_script_stays_on_one_node, "enabled=0"),
	CASE(exec_avoids_normal_hogs, "placement=0"),
	CASE(exec_avoids_fifo_hogs, "placement=0"),
	CASE(placement_weighs_nice, "placement=0"),
	CASE(affinity_moves_the_home, "enabled=0"),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
