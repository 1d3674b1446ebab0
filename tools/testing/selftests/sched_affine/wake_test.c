// SPDX-License-Identifier: GPL-2.0
/*
 * Which CPU a task wakes on, and what fair's load balancer may do with it.
 */
#include "fixture.h"

AFFINE_FIXTURE(wake, need_even_nodes(2, 2));

TEST_F(wake, sleeper_wakes_at_home)
{
	int home = SECOND, at_home = 0;

	pin_to_node(0, FIRST);
	unpin(0);
	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);

	for (int i = 0; i < 100; i++) {
		sleep_ms(2);
		at_home += current_node() == home;
	}
	EXPECT_MIN("wakeups at home, %", at_home, 98);
}

/* Of wakeups on a full home after running for @us there, the percentage on another node. */
static int borrowed_pct(unsigned int us)
{
	int home = FIRST, away = 0;
	struct area area;

	occupy_node(home, SCHED_OTHER);
	area_create(&area, MIB / 16);
	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);

	for (int i = 0; i < 100; i++) {
		pin_to_node(0, home);
		sleep_ms(20);
		unpin(0);
		work_for_us(&area, us);
		sleep_ms(20);
		away += current_node() != home;
	}
	return away;
}

TEST_F(wake, long_runner_borrows_rather_than_waits)
{
	EXPECT_MIN("wakeups on an idle remote CPU, %", borrowed_pct(1000), 90);
}

TEST_F(wake, short_runner_seldom_borrows)
{
	EXPECT_MAX("wakeups on an idle remote CPU, %", borrowed_pct(20), 10);
}

TEST_F(wake, steal_delay_keeps_tasks_at_home)
{
	int home = FIRST;

	set_tunable("steal_delay_ms", 1000);
	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);
	jobs_start_fixed(2 * topo.cpus_on[home], home);
	jobs_measure(600);
	EXPECT_MIN("at home during the delay, %", node_pct(NULL, home), 95);

	/* Each task's delay starts when a remote CPU first asks for it. */
	EXPECT_IN_TIME("each has a CPU",
		       WAIT_DOING(jobs_measure(200), node_pct(NULL, home) < 53, 5000));
}

TEST_F(wake, steal_delay_holds_off_busy_cpus)
{
	int home = FIRST, first;

	set_tunable("steal_delay_ms", 1000);
	for (int i = 1; i < topo.nr_nodes; i++)
		occupy_node(topo.node[i], SCHED_OTHER);

	first = jobs_count() + 1;
	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);
	sleep_ms(10);
	jobs_start_fixed(4 * topo.cpus_on[home], home);
	sleep_ms(800);

	for (int i = first; i <= jobs_count(); i++)
		EXPECT_GT(node_pct(&jobs[i], home), 95);
}

/* Fair would spread these over the idle nodes. */
TEST_F(wake, fair_balancer_leaves_lone_tasks_at_home)
{
	int home = FIRST;

	need_even_nodes(2, 3);
	set_numa_balancing(0);
	jobs_start_fixed(topo.cpus_on[home], home);
	jobs_wait_ready();
	sleep_ms(300);
	jobs_measure(3000);

	/* One that waits behind a kernel thread may borrow a CPU until its next tick or two. */
	EXPECT_MIN("at home, %", node_pct(NULL, home), 99.9);
}

static long long times_found_hot(pid_t tid)
{
	return read_value("nr_failed_migrations_hot", "/proc/%d/sched", tid) +
	       read_value("nr_forced_migrations", "/proc/%d/sched", tid);
}

/* Of 10 waits on a remote CPU while one at home is idle, in how many is the task cache-hot? */
static int found_cache_hot(long migration_cost_ns)
{
	struct job_spec spec = { .bytes = MIB / 4, .nice = 19, .set_home = true, .home = FIRST,
				 .home_flags = HOME_FIXED };
	int remote = topo.first_cpu[SECOND], hot = 0;
	cpu_set_t both = {};
	struct job *job;

	if (set_number("/sys/kernel/debug/sched/migration_cost_ns", migration_cost_ns) ||
	    set_number("/proc/sys/kernel/sched_schedstats", 1))
		skip("needs debugfs and CONFIG_SCHEDSTATS");

	CPU_SET(topo.first_cpu[FIRST], &both);
	CPU_SET(remote, &both);

	/* Fair tolerates a small imbalance between nodes that have idle CPUs. */
	occupy_node(SECOND, SCHED_OTHER);

	/* At nice 19 it seldom runs, so fair's balancer finds it before it returns by itself. */
	job = job_start(&spec);
	jobs_wait_ready();

	for (int i = 0; i < 10; i++) {
		long long before;

		pin(job->tid, remote);
		EXPECT_GE(WAIT_FOR(job->last_cpu == remote, 5000), 0);
		before = times_found_hot(job->tid);

		EXPECT_EQ(sched_setaffinity(job->tid, sizeof(both), &both), 0);
		EXPECT_GE(WAIT_FOR(job->last_cpu != remote, 5000), 0);
		EXPECT_EQ(home_of(job->tid), FIRST);
		hot += times_found_hot(job->tid) > before;
	}

	jobs_stop();
	return hot;
}

TEST_F(wake, pull_home_tests_for_a_hot_cache)
{
	EXPECT_MIN("hot for 1 s after a run", found_cache_hot(1000 * MSEC), 5);
	EXPECT_MAX("never hot", found_cache_hot(0), 0);
}

TEST_F_COMPARED(wake, group_weights_hold_across_nodes)
{
	const char *light = make_cgroup("light", "cpu"), *heavy = make_cgroup("heavy", "cpu");
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 4 };
	double light_ns = 0;

	EXPECT_EQ(write_file("300", "%s/cpu.weight", heavy), 0);
	enter_class();
	for (int i = 0; i < 2; i++) {
		snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", i ? heavy : light);
		jobs_start(topo.nr_cpus, &spec);
	}

	sleep_ms(2000);
	jobs_measure(2000);
	for (int i = 1; i <= topo.nr_cpus; i++)
		light_ns += job_usage(&jobs[i]).cpu_ns;

	EXPECT_RANGE("300 against 100", (jobs_usage().cpu_ns - light_ns) / light_ns, 2.7, 3.3);
	EXPECT_MIN("all CPUs busy, %", busy_pct(2000), 95);
}

/* A balancer that goes by average load would leave CPUs idle beside the heavy hog. */
TEST_F_COMPARED(wake, heavy_hog_hides_no_idle_cpu)
{
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 4, .nice = -10 };

	need_root();
	EXPECT_EQ(set_home(0, FIRST, HOME_FIXED), 0);
	job_start(&spec);
	spec.nice = 19;
	jobs_start(topo.nr_cpus - 1, &spec);

	sleep_ms(2000);
	jobs_measure(1000);
	EXPECT_MIN("all CPUs busy, %", busy_pct(1000), 95);
}
