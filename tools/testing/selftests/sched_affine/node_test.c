// SPDX-License-Identifier: GPL-2.0
/*
 * Within one cache: turns at a CPU, at a whole core and at a big CPU.
 */
#include "fixture.h"
#include "workloads/workloads.h"

/* Turns at a whole core stay within a last-level cache, so confine the case to the first. */
static void use_one_cache(void)
{
	cpu_set_t cpus;

	pin_to_node(0, FIRST);
	read_topology();
	read_cpuset(&cpus, "/sys/devices/system/cpu/cpu%d/cache/index3/shared_cpu_list",
		    topo.first_cpu[FIRST]);
	sched_setaffinity(0, sizeof(cpus), &cpus);

	read_topology();
	if (topo.nr_cpus < 4)
		skip("needs four CPUs that share a cache");
}

AFFINE_FIXTURE(node, use_one_cache());

static int count_big_cpus(void)
{
	cpu_set_t cpus;
	int big = 0;

	node_cpuset(FIRST, &cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		big += CPU_ISSET(cpu, &cpus) && capacity_of(cpu) == 1;
	return big;
}

static void need_equal_cpus(void)
{
	if (count_big_cpus() != topo.nr_cpus)
		skip("needs CPUs of one capacity");
}

static void need_big_and_little(void)
{
	if (count_big_cpus() == topo.nr_cpus)
		skip("needs big and little CPUs");
}

/*
 * Ideally both ratios are 1. A job may be ahead or behind by the turn margin of 16 ms and a
 * tick of 4 ms, so two differ by up to 4% of a second.
 */
static void check_jobs_end_together(int nr, int ms, double limit)
{
	struct params params = { .jobs = nr, .work_ms = ms };
	struct result result = {};

	enter_class();
	run_numa_test(&params, &result);
	jobs_reset();

	EXPECT_MAX("slowest / fastest", metric(&result, "spread"), limit);
	EXPECT_MAX("last end / ideal", metric(&result, "vs_ideal"), limit);
}

TEST_F_COMPARED(node, one_surplus_job_ends_with_the_rest)
{
	need_equal_cpus();
	check_jobs_end_together(topo.nr_cpus + 1, 1000, 1.04);
}

TEST_F_COMPARED(node, half_as_many_again_end_together)
{
	need_equal_cpus();
	check_jobs_end_together(topo.nr_cpus * 3 / 2, 1000, 1.04);
}

TEST_F_COMPARED(node, smt_jobs_take_turns_at_a_whole_core)
{
	need_equal_cpus();
	if (topo.cores_on[FIRST] == topo.nr_cpus)
		skip("needs SMT");

	check_jobs_end_together(topo.cores_on[FIRST] + 1, 3000, 1.04);
	if (topo.cores_on[FIRST] > 2)
		check_jobs_end_together(topo.cores_on[FIRST] * 3 / 2, 3000, 1.04);
}

/* Even between jobs of unequal weight, whose deficits drift apart. */
TEST_F(node, nothing_rotates_without_a_surplus)
{
	int sizes[] = { topo.cores_on[FIRST], topo.nr_cpus };

	need_equal_cpus();
	enter_class();

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		long long turns;

		for (int job = 0; job < sizes[i]; job++)
			job_start(&(struct job_spec){ .bytes = MIB / 4, .nice = job % 2 });
		sleep_ms(500);

		turns = pools_sum("rotate_in");
		jobs_measure(3000);
		EXPECT_MIN("busy, %", busy_pct(3000) * topo.nr_cpus / sizes[i], 95);
		EXPECT_EQ(pools_sum("rotate_in"), turns);
		EXPECT_EQ(homed_on(FIRST), jobs_count());
		jobs_stop();
	}
}

TEST_F(node, turns_are_counted)
{
	long long turns = pools_sum("rotate_in");

	EXPECT_EQ(set_home(0, FIRST, HOME_FIXED), 0);
	jobs_settle(topo.nr_cpus + 1, &hog);

	EXPECT_MIN("turns", pools_sum("rotate_in") - turns, 10);
	EXPECT_EQ(pools_sum("cpus"), sysconf(_SC_NPROCESSORS_ONLN));
}

static double median_of_three(const double *v)
{
	return v[0] > v[1] ? (v[1] > v[2] ? v[1] : v[0] > v[2] ? v[2] : v[0]) :
			     (v[0] > v[2] ? v[0] : v[1] > v[2] ? v[2] : v[1]);
}

/* The median of a workload's @name under the class, and in @normal that under SCHED_NORMAL. */
static double compare(void (*run)(const struct params *, struct result *), struct params params,
		      const char *name, double *normal)
{
	double values[2][3];

	for (int i = 0; i < 6; i++) {
		struct result result = {};

		EXPECT_EQ(set_policy(0, i % 2 ? POLICY_AFFINE : SCHED_OTHER, 0), 0);
		params.seed = i / 2;
		run(&params, &result);
		jobs_reset();
		values[i % 2][i / 2] = metric(&result, name);
	}

	*normal = median_of_three(values[0]);
	log_control(name, *normal);
	return median_of_three(values[1]);
}

/* Steps that are shorter than a tick, and steps that are long enough for turns. */
TEST_F(node, barrier_with_a_surplus_thread_is_no_slower)
{
	need_equal_cpus();

	for (int ms = 2; ms <= 200; ms *= 10) {
		struct params params = { .jobs = topo.nr_cpus + 1, .work_ms = ms,
					 .steps = 1000 / ms };
		double normal, affine = compare(run_barrier, params, "time_s", &normal);

		EXPECT_MAX("time / normal", affine / normal, 1.03);
	}
}

static void check_frames(struct params params)
{
	double normal, affine = compare(run_frames, params, "missed_pct", &normal);

	EXPECT_MAX("missed frames beyond normal, %", affine - normal, 1);
}

/* A frame spans two ticks, so that the loop is CPU-bound for some of it. */
TEST_F(node, frame_loop_beside_light_hogs)
{
	need_equal_cpus();
	check_frames((struct params){ .work_ms = 5000, .frame_ms = 14, .hogs = 1, .hog_nice = 19 });
}

/* With half of a CPU, a frame is just in time. The benchmarks have one that is not. */
TEST_F(node, frame_loop_beside_a_build)
{
	need_equal_cpus();
	check_frames((struct params){ .work_ms = 5000, .frame_ms = 6, .build = 1 });
}

TEST_F_COMPARED(node, few_hogs_keep_to_the_big_cpus)
{
	struct usage usage;

	need_big_and_little();
	enter_class();
	jobs_start(count_big_cpus(), &hog);
	jobs_measure(3000);

	usage = jobs_usage();
	EXPECT_MIN("on big CPUs, %", percent(usage.big_ns, usage.cpu_ns), 95);
}

TEST_F_COMPARED(node, jobs_take_turns_at_the_big_cpus)
{
	need_big_and_little();
	check_jobs_end_together(topo.nr_cpus, 3000, 1.10);
}

/* A new job owes nothing to those that were there before it, whatever their weights. */
TEST_F_COMPARED(node, light_jobs_leave_the_big_cpus_to_a_heavy_one)
{
	struct job *heavy;

	need_big_and_little();
	enter_class();
	jobs_start(topo.nr_cpus - 1, &(struct job_spec){ .bytes = MIB / 4, .nice = 10 });
	sleep_ms(2000);

	heavy = job_start(&hog);
	jobs_measure(2000);
	EXPECT_MIN("on big CPUs, %", percent(job_usage(heavy).big_ns, job_usage(heavy).cpu_ns), 90);
}

TEST_F(node, clamped_jobs_take_no_turn_at_the_big_cpus)
{
	struct attr attr = { .size = sizeof(attr), .util_max = 200,
			     .flags = FLAG_KEEP_POLICY | FLAG_KEEP_PARAMS | FLAG_UTIL_CLAMP_MAX };
	struct job *unclamped;

	need_big_and_little();
	if (read_value("", "/proc/sys/kernel/sched_util_clamp_max") < 0)
		skip("needs CONFIG_UCLAMP_TASK");

	enter_class();
	unclamped = job_start(&hog);
	for (int i = 1; i < topo.nr_cpus; i++)
		EXPECT_EQ(set_attr(job_start(&hog)->tid, &attr), 0);

	sleep_ms(500);
	jobs_measure(2000);
	EXPECT_MIN("on big CPUs, %",
		   percent(job_usage(unclamped).big_ns, job_usage(unclamped).cpu_ns), 95);
}

/* Each is awake for two ticks at a time, and fits a little CPU. */
TEST_F_COMPARED(node, light_tasks_are_kept_off_the_big_cpus)
{
	struct usage usage;
	long long turns;

	need_big_and_little();
	if (read_value("", "/proc/sys/kernel/sched_energy_aware") != 1)
		skip("needs energy-aware scheduling");

	enter_class();
	for (int i = count_big_cpus(); i < topo.nr_cpus; i++) {
		struct job *job = job_new(&hog);
		struct area area;

		if (fork())
			continue;

		job_enter(job);
		area_create(&area, MIB / 4);
		for (;; sleep_ms(40))
			job_work(job, &area, 4 * MSEC);
	}

	sleep_ms(1000);
	turns = pools_sum("rotate_in");
	jobs_measure(3000);
	usage = jobs_usage();
	EXPECT_MIN("run time, ms", usage.cpu_ns / MSEC, 100);
	EXPECT_MAX("on big CPUs, %", percent(usage.big_ns, usage.cpu_ns), 5);
	EXPECT_EQ(pools_sum("rotate_in"), turns);
}

TEST_F_COMPARED(node, freed_big_cpu_is_taken)
{
	struct job *last, *first;
	int big = 0;

	need_big_and_little();
	enter_class();
	while (capacity_of(big) < 1)
		big++;

	for (int cpu = 0; cpu < topo.nr_cpus; cpu++)
		if (capacity_of(cpu) == 1)
			job_start(&(struct job_spec){ .bytes = MIB / 4, .pin = true, .cpu = cpu });
	first = &jobs[1];
	jobs_measure(500);
	last = job_start(&hog);
	jobs_measure(1000);
	EXPECT_LT(capacity_of(last->last_cpu), 1);

	job_stop(first);
	EXPECT_IN_TIME("it is taken", WAIT_FOR(last->last_cpu == big, 1000));
}
