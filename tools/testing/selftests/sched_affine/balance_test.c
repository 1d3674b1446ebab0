// SPDX-License-Identifier: GPL-2.0
/*
 * Borrowing a CPU, going home, and changing the home.
 */
#include "lib/test.h"

static void start_homed(int nr, int node, int flags)
{
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 4, .set_home = true,
				 .home = node, .home_flags = flags };

	jobs_start(nr, &spec);
}

static void fixed_hogs_strand_no_cpu_and_return(void)
{
	int home = topo.node[0], keep = topo.cpus_on[home];

	need_even_nodes(2, 2);
	start_homed(topo.nr_cpus, home, HOME_FIXED);
	jobs_wait_ready();
	sleep_ms(500);
	jobs_measure(1000);
	CHECK_MIN("all CPUs busy, %", busy_pct(1000), 95);
	CHECK_EQ(homed_on(home), topo.nr_cpus);

	/* Keep only remote tasks, so that each has to find its way home. */
	for_each_job(job) {
		if (keep && node_pct(job, home) < 50)
			keep--;
		else
			job_stop(job);
	}

	sleep_ms(1000);
	jobs_measure(1000);
	CHECK_MIN("at home from 1 s to 2 s after, %", node_pct(NULL, home), 99);
}

/* Fair's balancer sees nothing wrong here, and no task ever sleeps. */
static void remote_tasks_change_places(void)
{
	int cpus = topo.cpus_on[topo.node[0]];

	need_even_nodes(2, 1);
	for (int i = 0; i < topo.nr_nodes; i++)
		start_homed(cpus, topo.node[i], HOME_FIXED);
	jobs_wait_ready();
	sleep_ms(300);

	for_each_job(job)
		set_home(job->tid, topo.node[((job - jobs - 1) / cpus + 1) % topo.nr_nodes],
			 HOME_FIXED);

	sleep_ms(500);
	jobs_measure(500);
	for_each_job(job)
		CHECK(node_pct(job, home_of(job->tid)) >= 98);
}

static void sleeper_wakes_at_home(void)
{
	int home = topo.node[1], at_home = 0;

	need_nodes(2);
	pin_to_node(0, topo.node[0]);
	unpin(0);
	CHECK_EQ(set_home(0, home, HOME_FIXED), 0);

	for (int i = 0; i < 100; i++) {
		sleep_ms(2);
		at_home += current_node() == home;
	}
	CHECK_MIN("wakeups at home, %", at_home, 98);
}

/* Of wakeups on a full home after running for @us there, the percentage on another node. */
static int borrowed_pct(unsigned int us)
{
	int home = topo.node[0], away = 0;
	struct area area;

	need_even_nodes(2, 1);
	occupy_node(home, SCHED_OTHER);
	area_create(&area, MIB / 16);
	CHECK_EQ(set_home(0, home, HOME_FIXED), 0);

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

static void long_runner_borrows_rather_than_waits(void)
{
	CHECK_MIN("wakeups on an idle remote CPU, %", borrowed_pct(1000), 90);
}

static void short_runner_seldom_borrows(void)
{
	CHECK_MAX("wakeups on an idle remote CPU, %", borrowed_pct(20), 10);
}

static void steal_delay_keeps_tasks_at_home(void)
{
	int home = topo.node[0];

	need_even_nodes(2, 1);
	set_tunable("steal_delay_ms", 1000);
	CHECK_EQ(set_home(0, home, HOME_FIXED), 0);
	start_homed(2 * topo.cpus_on[home], home, HOME_FIXED);
	jobs_measure(600);
	CHECK_MIN("at home during the delay, %", node_pct(NULL, home), 95);

	/* Each task's delay starts when a remote CPU first asks for it. */
	CHECK_MAX("ms until each has a CPU",
		  WAIT_DOING(jobs_measure(200), node_pct(NULL, home) < 53, 5000), 5000);
}

static void steal_delay_holds_off_busy_cpus(void)
{
	int home = topo.node[0], first;

	need_even_nodes(2, 1);
	set_tunable("steal_delay_ms", 1000);
	for (int i = 1; i < topo.nr_nodes; i++)
		occupy_node(topo.node[i], SCHED_OTHER);

	first = jobs_count() + 1;
	CHECK_EQ(set_home(0, home, HOME_FIXED), 0);
	sleep_ms(10);
	start_homed(4 * topo.cpus_on[home], home, HOME_FIXED);
	sleep_ms(800);

	for (int i = first; i <= jobs_count(); i++)
		CHECK(node_pct(&jobs[i], home) > 95);
}

static void check_pools_even_out(int nr)
{
	long long moves;

	start_homed(nr, topo.node[0], 0);
	jobs_wait_ready();
	sleep_ms(5000);

	moves = pools_sum("balance_in");
	jobs_measure(2000);
	for (int i = 0; i < topo.nr_nodes; i++)
		CHECK_RANGE("tasks of a pool", homed_on(topo.node[i]),
			    nr / topo.nr_nodes * 0.85, nr / topo.nr_nodes * 1.15);
	CHECK_MAX("later re-homes", pools_sum("balance_in") - moves, 0);
}

static void balancer_evens_out_pools(void)
{
	need_even_nodes(2, 1);
	check_pools_even_out(topo.nr_cpus);
	CHECK_MIN("local, %", local_pct(), 95);
}

static void balancer_evens_out_full_pools(void)
{
	need_even_nodes(2, 1);
	check_pools_even_out(2 * topo.nr_cpus);
}

/* Its group cannot move for it, since the waiting script may use more CPUs than it. */
static void confined_command_leaves_a_crowded_node(void)
{
	int home = topo.node[0];
	struct job *job;
	cpu_set_t cpus;

	need_even_nodes(2, 2);
	CHECK_EQ(set_home(0, home, 0), 0);
	job = job_start(&(struct job_spec){ .bytes = MIB / 4 });
	jobs_wait_ready();
	CHECK_EQ(task_stat(job->tid, "group"), task_stat(0, "group"));

	CHECK(!sched_getaffinity(0, sizeof(cpus), &cpus));
	CPU_CLR(topo.first_cpu[home], &cpus);
	CHECK(!sched_setaffinity(job->tid, sizeof(cpus), &cpus));
	occupy_node(home, SCHED_OTHER);

	CHECK_MAX("ms until it has another home", WAIT_FOR(home_of(job->tid) != home, 3000), 3000);
}

static void imbalance_shorter_than_the_copy_moves_no_page(void)
{
	struct job_spec spec = { .bytes = 32 * MIB, .set_home = true, .home = topo.node[0] };
	int cpus = topo.cpus_on[spec.home];
	long long pages;

	need_even_nodes(2, 1);
	jobs_start(cpus, &spec);
	jobs_wait_ready();

	/* The next children inherit this home, and have no pages elsewhere. */
	CHECK_EQ(set_home(0, spec.home, HOME_FIXED), 0);
	sleep_ms(500);
	pages = pools_sum("pages_in");

	/* Copying one job takes 4 s, unless the limit has been lifted. */
	if (read_value("", "/proc/sys/kernel/sched_affine_migrate_rate_mb_per_s") < 65536)
		set_tunable("migrate_rate_mb_per_s", 8);

	jobs_start(cpus, &(struct job_spec){ .bytes = MIB / 4 });
	sleep_ms(3900);
	CHECK_EQ(homed_on(spec.home), 2 * cpus);
	CHECK_MAX("pages moved", pools_sum("pages_in") - pages, 0);

	set_tunable("migrate_rate_mb_per_s", 256);
	CHECK_MAX("ms until they move, with a quicker copy",
		  WAIT_FOR(homed_on(spec.home) == cpus, 3000), 3000);
}

/* Fair would spread these over the idle nodes. */
static void fair_balancer_leaves_lone_tasks_at_home(void)
{
	int home = topo.node[0];

	need_even_nodes(2, 3);
	set_numa_balancing(0);
	start_homed(topo.cpus_on[home], home, HOME_FIXED);
	jobs_wait_ready();
	sleep_ms(300);
	jobs_measure(3000);
	CHECK_MIN("at home, %", node_pct(NULL, home), 99);
}

static void group_weights_hold_across_nodes(void)
{
	const char *light = make_cgroup("light", "cpu"), *heavy = make_cgroup("heavy", "cpu");
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 4 };
	double light_ns = 0;

	need_even_nodes(2, 2);
	CHECK_EQ(write_file("300", "%s/cpu.weight", heavy), 0);
	enter_class();
	for (int i = 0; i < 2; i++) {
		snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", i ? heavy : light);
		jobs_start(topo.nr_cpus, &spec);
	}

	sleep_ms(2000);
	jobs_measure(2000);
	for (int i = 1; i <= topo.nr_cpus; i++)
		light_ns += job_usage(&jobs[i]).cpu_ns;

	CHECK_RANGE("300 against 100", (jobs_usage().cpu_ns - light_ns) / light_ns, 2.7, 3.3);
	CHECK_MIN("all CPUs busy, %", busy_pct(2000), 95);
}

/* A balancer that goes by average load would leave CPUs idle beside the heavy hog. */
static void heavy_hog_hides_no_idle_cpu(void)
{
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 4, .nice = -10 };

	need_root();
	need_even_nodes(2, 2);
	CHECK_EQ(set_home(0, topo.node[0], HOME_FIXED), 0);
	job_start(&spec);
	spec.nice = 19;
	jobs_start(topo.nr_cpus - 1, &spec);

	sleep_ms(2000);
	jobs_measure(1000);
	CHECK_MIN("all CPUs busy, %", busy_pct(1000), 95);
}

static const struct test tests[] = {
	SCENARIO(fixed_hogs_strand_no_cpu_and_return, "attract=0"),
	CASE(remote_tasks_change_places, "attract=0"),
	CASE(sleeper_wakes_at_home, "attract=0"),
	CASE(long_runner_borrows_rather_than_waits, "steal_delay_ms=1000"),
	CASE(short_runner_seldom_borrows, NULL),
	CASE(steal_delay_keeps_tasks_at_home, "enabled=0"),
	CASE(steal_delay_holds_off_busy_cpus, "enabled=0"),
	CASE(balancer_evens_out_pools, "balance_interval_ms=0"),
	CASE(balancer_evens_out_full_pools, "balance_interval_ms=0"),
	CASE(confined_command_leaves_a_crowded_node, "balance_interval_ms=0"),
	CASE(imbalance_shorter_than_the_copy_moves_no_page, "migrate_rate_mb_per_s=65536"),
	CASE(fair_balancer_leaves_lone_tasks_at_home, "attract=0"),
	SCENARIO(group_weights_hold_across_nodes, NULL),
	SCENARIO(heavy_hog_hides_no_idle_cpu, NULL),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
