// SPDX-License-Identifier: GPL-2.0
/*
 * Changing the home.
 */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "fixture.h"

AFFINE_FIXTURE(balance, need_even_nodes(2, 2));

static void check_pools_even_out(int nr)
{
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 4, .set_home = true,
				 .home = FIRST };
	long long moves;

	jobs_start(nr, &spec);
	jobs_wait_ready();
	sleep_ms(5000);

	moves = pools_sum("balance_in");
	jobs_measure(2000);
	for (int i = 0; i < topo.nr_nodes; i++)
		EXPECT_RANGE("tasks of a pool", homed_on(topo.node[i]), nr / topo.nr_nodes * 0.85,
			     nr / topo.nr_nodes * 1.15);
	EXPECT_MAX("later re-homes", pools_sum("balance_in") - moves, 0);
}

TEST_F(balance, balancer_evens_out_pools)
{
	check_pools_even_out(topo.nr_cpus);
	EXPECT_MIN("local, %", local_pct(), 95);
}

TEST_F(balance, balancer_evens_out_full_pools)
{
	check_pools_even_out(2 * topo.nr_cpus);
}

/* They use 80% of the node, and wait for each other. Their runs are too short to borrow a CPU. */
TEST_F(balance, part_time_tasks_leave_a_nearly_full_node)
{
	bool *released = shared_alloc(sizeof(*released));
	int nr = 2 * topo.cpus_on[FIRST];
	struct area area;

	need_even_nodes(2, 4);
	for (int i = 0; i < nr; i++) {
		if (fork_until_ready())
			continue;

		set_home(0, FIRST, HOME_FIXED);
		area_create(&area, MIB / 16);
		child_is_ready();
		for (unsigned int seed = i, fixed = true; ; ) {
			if (fixed && *released)
				fixed = set_home(0, -1, 0);
			work_for_us(&area, 250);
			usleep(rand_r(&seed) % 750);
		}
	}

	/* A new task counts as always runnable. */
	sleep_ms(600);
	EXPECT_EQ(pool_stat(FIRST, "homed_tasks"), nr);
	*released = true;
	EXPECT_IN_TIME("some leave", WAIT_FOR(pool_stat(FIRST, "homed_tasks") <= nr - 2, 4000));
}

/* Its group cannot move for it, since the waiting script may use more CPUs than it. */
TEST_F(balance, confined_command_leaves_a_crowded_node)
{
	int home = FIRST;
	struct job *job;
	cpu_set_t cpus;

	EXPECT_EQ(set_home(0, home, 0), 0);
	job = job_start(&hog);
	jobs_wait_ready();
	EXPECT_EQ(task_stat(job->tid, "group"), task_stat(0, "group"));

	EXPECT_FALSE(sched_getaffinity(0, sizeof(cpus), &cpus));
	CPU_CLR(topo.first_cpu[home], &cpus);
	EXPECT_FALSE(sched_setaffinity(job->tid, sizeof(cpus), &cpus));
	occupy_node(home, SCHED_OTHER);

	EXPECT_IN_TIME("it has another home", WAIT_FOR(home_of(job->tid) != home, 3000));
}

TEST_F(balance, imbalance_shorter_than_the_copy_moves_no_page)
{
	struct job_spec spec = { .bytes = 32 * MIB, .set_home = true, .home = FIRST };
	int cpus = topo.cpus_on[spec.home], cores = topo.cores_on[spec.home];
	long long pages;

	jobs_start(cores, &spec);
	jobs_wait_ready();

	/* The next children inherit this home, and have no pages elsewhere. */
	EXPECT_EQ(set_home(0, spec.home, HOME_FIXED), 0);
	sleep_ms(500);
	pages = pools_sum("pages_in");

	/* Copying one job takes 4 s, unless the limit has been lifted. */
	if (read_value("", "/proc/sys/kernel/sched_affine_migrate_rate_mb_per_s") < 65536)
		set_tunable("migrate_rate_mb_per_s", 8);

	jobs_start(cpus, &hog);
	sleep_ms(3900);
	EXPECT_EQ(homed_on(spec.home), cores + cpus);
	EXPECT_MAX("pages moved", pools_sum("pages_in") - pages, 0);

	set_tunable("migrate_rate_mb_per_s", 256);
	EXPECT_IN_TIME("they move, with a quicker copy",
		       WAIT_FOR(homed_on(spec.home) == cpus, 3000));
}

/* Most of the passes are the script's own. Its price takes at least 0.3 s to pay. */
TEST_F(balance, short_imbalance_leaves_a_script_with_its_files)
{
	struct area area;
	pid_t script;

	enter_class();
	script = fork_until_ready();
	if (!script) {
		set_home(0, LAST, 0);
		area_create(&area, MIB / 8);
		child_is_ready();
		for (;;) {
			if (!fork())
				_exit(0);
			wait_for(-1);
			work_for_ms(&area, 5);
		}
	}

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	sleep_ms(300);
	jobs_start(topo.cpus_on[LAST] * 3 / 2, &hog);
	sleep_ms(280);
	EXPECT_EQ(home_of(script), LAST);
	EXPECT_IN_TIME("it leaves after all", WAIT_FOR(home_of(script) != LAST, 5000));
}

/* The last node is the only free one when the job looks at all, but not when it moves. */
TEST_F(balance, node_that_has_filled_up_is_passed_over)
{
	int cpus = topo.cpus_on[FIRST], freed;
	struct job_spec spec = { .bytes = 8 * MIB, .set_home = true, .home = FIRST };
	struct job *mover;

	need_even_nodes(3, 2);
	set_tunable("steal_delay_ms", 1000);
	set_tunable("migrate_rate_mb_per_s", 16);
	mover = job_start(&spec);
	jobs_wait_ready();
	sleep_ms(300);

	freed = topo.node[1];
	for (int i = topo.nr_nodes - 2; i >= 0; i--)
		jobs_start_fixed(2 * cpus, topo.node[i]);
	jobs_wait_ready();
	set_tunable("balance_interval_ms", 10000);
	sleep_ms(500);

	for_each_job(job)
		if (job->spec.home == freed)
			job_stop(job);
	jobs_start_fixed(cpus, LAST);

	EXPECT_IN_TIME("it has another home", WAIT_FOR(home_of(mover->tid) != FIRST, 8000));
	EXPECT_EQ(home_of(mover->tid), freed);
}

TEST_F(balance, affinity_moves_the_home)
{
	struct area area;

	EXPECT_EQ(set_home(0, FIRST, 0), 0);
	pin(0, topo.first_cpu[SECOND]);

	area_create(&area, 8 * MIB);
	EXPECT_MIN("new pages where it is pinned, %", area_share(&area, SECOND), 99);
	EXPECT_IN_TIME("the home is there", WORK_UNTIL(&area, home_of(0) == SECOND, 1000));
}

TEST_F_COMPARED(balance, bound_task_gets_that_home)
{
	struct area area;

	EXPECT_EQ(set_home(0, FIRST, 0), 0);
	EXPECT_EQ(syscall(SYS_set_mempolicy, MPOL_BIND, &(long){ 1L << SECOND }, MAX_NODES + 1), 0);
	area_create(&area, MIB / 4);

	EXPECT_IN_TIME("it is there",
		       WORK_UNTIL(&area, home_of(0) == SECOND && current_node() == SECOND, 1000));
	EXPECT_TRUE(task_says(0, "home_reason", "mempolicy"));
}
