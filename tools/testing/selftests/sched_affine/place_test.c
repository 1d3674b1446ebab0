// SPDX-License-Identifier: GPL-2.0
/*
 * Where new tasks go.
 */
#include <pthread.h>

#include "fixture.h"

AFFINE_FIXTURE(place, need_even_nodes(2, 2));

/* Start one job for each CPU. */
static void check_burst(enum job_start how)
{
	enter_class();
	jobs_start(topo.nr_cpus, &(struct job_spec){ .start = how, .work_ns = 1500 * MSEC });
	jobs_wait_ready();
	EXPECT_TRUE(homes_are_even());

	for_each_job(job)
		job_wait(job);
	EXPECT_MIN("local from start to end, %", local_pct(), 98);
	EXPECT_TRUE(homes_are_even());
}

TEST_F_COMPARED(place, execed_jobs_spread_evenly)
{
	check_burst(BY_EXEC);
}

TEST_F_COMPARED(place, forked_jobs_spread_evenly)
{
	check_burst(BY_FORK);
}

TEST_F_COMPARED(place, threads_spread_evenly)
{
	check_burst(BY_THREAD);
}

TEST_F(place, exec_alone_spreads_evenly)
{
	if (read_value("", "/proc/sys/kernel/sched_affine_placement"))
		set_tunable("placement", 1);

	/* All children wait on one node until their exec, and the balancer could move some. */
	set_tunable("balance_interval_ms", 0);
	check_burst(BY_EXEC);
}

TEST_F(place, bursts_are_even_every_time)
{
	struct job_spec spec = { .bytes = MIB / 8 };
	int uneven = 0;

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

	EXPECT_MAX("uneven bursts of 100", uneven, 0);
}

/* The first job has started its @workers before the others are placed, @per_node on each node. */
static void check_early_workers(int workers, int per_node)
{
	struct job_spec spec = { .start = BY_EXEC, .bytes = MIB / 8 };
	int with_first = 1;
	struct area area;
	pid_t first;

	need_even_nodes(2, 4);
	enter_class();

	first = fork_until_ready();
	if (!first) {
		area_create(&area, spec.bytes);
		while (workers && fork())
			workers--;
		if (!workers)
			child_is_ready();
		for (;;)
			work_for_us(&area, 1000);
	}

	for (int i = 1; i < per_node * topo.nr_nodes; i++) {
		job_start(&spec);
		jobs_wait_ready();
	}

	for_each_job(job)
		with_first += home_of(job->tid) == home_of(first);
	EXPECT_EQ(with_first, per_node);
}

TEST_F(place, early_worker_repels_no_job)
{
	check_early_workers(1, 2);
}

TEST_F(place, early_workers_repel_no_job_from_a_full_node)
{
	check_early_workers(topo.cpus_on[FIRST] - 1, topo.cpus_on[FIRST]);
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
		_exit(setsid() < 0 || launch_orphan(job));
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

	enter_class();
	for (int i = 0; i < topo.nr_cpus; i++)
		launch(job_new(&(struct job_spec){}));
	jobs_wait_ready();
	EXPECT_TRUE(homes_are_even());

	sleep_ms(1000);
	EXPECT_MIN("local from the start, %", local_pct(), 98);
	EXPECT_MAX("pages moved", pools_sum("pages_in") - pages, 0);
}

TEST_F_COMPARED(place, orphaned_jobs_spread_evenly)
{
	check_launcher(launch_orphan);
}

TEST_F_COMPARED(place, daemons_spread_evenly)
{
	check_launcher(launch_daemon);

	/* They have left the process group that the fixture kills. */
	for_each_job(job) {
		kill(job->tid, SIGKILL);
		EXPECT_GE(WAIT_FOR(kill(job->tid, 0), 60000), 0);
	}
}

TEST_F_COMPARED(place, jobs_of_a_threaded_launcher_spread_evenly)
{
	check_launcher(launch_from_thread);
}

/* As hwloc does, to read each CPU's identity. */
TEST_F(place, probing_each_cpu_decides_no_home)
{
	struct area area;

	EXPECT_EQ(set_home(0, FIRST, 0), 0);
	area_create(&area, 4 * MIB);

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (!pin(0, cpu))
			work_for_us(&area, 32000 / topo.nr_cpus);
	unpin(0);

	EXPECT_EQ(home_of(job_start(&(struct job_spec){})->tid), FIRST);
	EXPECT_EQ(task_stat(0, "home_changes"), 0);
}

/* Three quarters of the first node go to tasks that each run for 1 ms in 12. */
static void check_part_time_load(int policy)
{
	int node = FIRST, cpus = topo.cpus_on[node];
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

	EXPECT_EQ(set_home(0, node, 0), 0);
	jobs_start(topo.nr_cpus - cpus, &hog);
	jobs_wait_ready();
	EXPECT_EQ(homed_on(node), 0);
}

TEST_F(place, placement_sees_part_time_affine_load)
{
	check_part_time_load(POLICY_AFFINE);
}

TEST_F(place, placement_sees_part_time_normal_load)
{
	check_part_time_load(SCHED_OTHER);
}

/* The reader of the pool file takes the sample, here after preempting three jobs. */
TEST_F(place, pinned_real_time_task_hides_no_load)
{
	int cpus = topo.cpus_on[FIRST];
	long long busy;

	need_root();
	jobs_start(3 * cpus, &(struct job_spec){ .bytes = MIB / 4, .bind = true, .node = FIRST });
	jobs_wait_ready();
	sleep_ms(500);
	busy = pool_stat(FIRST, "busy_pct");

	EXPECT_EQ(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }), 0);
	pin(0, topo.first_cpu[FIRST]);
	sleep_ms(100);

	/* Counting that CPU as one task would hide two. */
	EXPECT_MAX("hidden, % of a task", busy - pool_stat(FIRST, "busy_pct"), 50);
}

TEST_F(place, few_threads_share_a_home)
{
	need_even_nodes(2, 3);
	enter_class();
	jobs_start(topo.cores_on[home_of(0)] - 1, &(struct job_spec){ .start = BY_THREAD });
	jobs_wait_ready();
	jobs_measure(500);

	EXPECT_EQ(homed_on(home_of(0)), jobs_count());
	EXPECT_MIN("at home, %", node_pct(NULL, home_of(0)), 98);
}

TEST_F_COMPARED(place, lone_script_stays_on_one_node)
{
	enter_class();
	for (int i = 0; i < 40; i++)
		job_wait(job_start(&(struct job_spec){ .bytes = MIB / 4, .work_ns = 20 * MSEC }));

	EXPECT_MIN("at home, %", node_pct(NULL, home_of(0)), 99);
	EXPECT_EQ(homed_on(home_of(0)), jobs_count());
}

/* Fill the first node with hogs of @policy, and exec there. */
static void check_exec_avoids(int policy)
{
	int full = FIRST;
	pid_t pid;

	pin_to_node(0, SECOND);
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
	EXPECT_EQ(wait_for(pid), 0);
}

TEST_F(place, exec_avoids_normal_hogs)
{
	check_exec_avoids(SCHED_OTHER);
}

TEST_F(place, exec_avoids_fifo_hogs)
{
	need_root();
	check_exec_avoids(SCHED_FIFO);
}

/* Every pool is full, but the last one only of tasks that hardly want it. */
TEST_F(place, placement_weighs_nice)
{
	struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home_flags = HOME_FIXED };
	int light = LAST;
	struct job *job = NULL;

	for (int i = 0; i < topo.nr_nodes; i++) {
		spec.home = topo.node[i];
		spec.nice = spec.home == light ? 19 : 0;
		jobs_start(topo.cpus_on[spec.home] * (spec.nice ? 2 : 1), &spec);
	}
	jobs_wait_ready();
	sleep_ms(300);

	EXPECT_EQ(set_home(0, FIRST, 0), 0);
	job = job_start(&(struct job_spec){});
	jobs_wait_ready();
	EXPECT_EQ(home_of(job->tid), light);
}
