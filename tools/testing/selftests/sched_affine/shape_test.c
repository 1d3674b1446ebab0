// SPDX-License-Identifier: GPL-2.0
/*
 * The classic workloads, judged by where they run and not by how fast.
 */
#include "fixture.h"
#include "workloads/workloads.h"

AFFINE_FIXTURE(shape, need_even_nodes(2, 2));

static struct result run_in_class(void (*run)(const struct params *, struct result *),
				  struct params params)
{
	struct result result = {};

	enter_class();
	run(&params, &result);
	return result;
}

/* Bursts do not always displace a job. So once the @nr jobs run, those of two homes change CPUs. */
static void displace_jobs(int nr)
{
	bool moved[MAX_JOBS] = {};

	while (jobs_count() < nr)
		sleep_ms(10);
	jobs_wait_ready();
	sleep_ms(100);

	for (int i = 1; i <= nr; i++) {
		for (int j = i + 1; j <= nr && !moved[i]; j++) {
			int cpu = jobs[i].last_cpu;

			if (moved[j] || home_of(jobs[i].tid) == home_of(jobs[j].tid))
				continue;

			moved[i] = true;
			moved[j] = true;
			if (pin(jobs[i].tid, jobs[j].last_cpu) || pin(jobs[j].tid, cpu) ||
			    unpin(jobs[i].tid) || unpin(jobs[j].tid))
				err(1, "moving a job");
		}
	}
}

TEST_F_COMPARED(shape, numa_test_returns_after_a_disturbance)
{
	struct params params = { .jobs = topo.nr_cpus, .work_ms = 2000, .mib = 4, .bursts = 3,
				 .rows = 1 };
	struct result result;
	pid_t helper = fork();

	if (!helper) {
		displace_jobs(params.jobs);
		_exit(0);
	}

	result = run_in_class(run_numa_test, params);
	EXPECT_EQ(wait_for(helper), 0);
	EXPECT_MIN("local, %", metric(&result, "local_pct"), 95);

	for (int i = 1; i <= params.jobs; i++)
		EXPECT_EQ(main_node(&jobs[i].usage), jobs[i].last_home);
}

/* In 2002, tasks that forked and never exec'd all kept one home. */
TEST_F_COMPARED(shape, hackbench_uses_every_pool)
{
	struct params params = { .jobs = topo.nr_cpus / 2, .width = 4, .steps = 50 };
	int share = params.jobs * 2 * params.width / topo.nr_nodes;

	run_in_class(run_hackbench, params);

	for (int i = 0; i < topo.nr_nodes; i++)
		EXPECT_RANGE("tasks of a pool", homed_on(topo.node[i]), share / 2, share * 3 / 2);
}

TEST_F_COMPARED(shape, sdet_scripts_spread_and_stay_together)
{
	struct params params = { .jobs = topo.nr_cpus, .steps = 30 };
	int scripts[MAX_NODES] = {};
	struct result result;

	/* The second stages of pipelines borrow CPUs, which costs about 7%. Allow twice that. */
	result = run_in_class(run_sdet, params);
	EXPECT_MIN("near their files, %", metric(&result, "local_pct"), 85);

	for (int i = 1; i <= params.jobs; i++)
		scripts[main_node(&jobs[i].usage)]++;
	for (int i = 0; i < topo.nr_nodes; i++)
		EXPECT_RANGE("scripts of a node", scripts[topo.node[i]],
			     topo.cpus_on[topo.node[i]] * 0.75, topo.cpus_on[topo.node[i]] * 1.25);
}

TEST_F_COMPARED(shape, build_leaves_no_cpu_idle)
{
	struct params params = { .jobs = topo.nr_cpus - 2, .steps = 12 * topo.nr_cpus };
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 4, .work_ns = 1500 * MSEC };
	struct result result = {};
	const char *groups[2];

	groups[0] = make_cgroup("hog0", "cpu");
	groups[1] = make_cgroup("hog1", "cpu");
	enter_class();

	for (int i = 0; i < 2; i++) {
		snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", groups[i]);
		job_start(&spec);
	}

	run_build(&params, &result);
	EXPECT_MAX("idle while work waits, %", metric(&result, "wasted_pct"), 5);
}

TEST_F_COMPARED(shape, barrier_threads_keep_their_first_touch)
{
	struct params params = { .jobs = topo.nr_cpus, .steps = 10, .work_ms = 10 };
	double worst = 100;

	enter_class();

	for (int run = 0; run < 20; run++) {
		struct result result = {};

		params.mib = run ? 1 : 32;
		run_barrier(&params, &result);
		EXPECT_TRUE(homes_are_even());
		if (metric(&result, "local_pct") < worst)
			worst = metric(&result, "local_pct");
		jobs_reset();
	}

	/* Ideally it is 100. Of 16 threads, one may end up away from its memory, but not two. */
	EXPECT_MIN("least local of 20 runs, %", worst, 90);
}
