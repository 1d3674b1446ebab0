// SPDX-License-Identifier: GPL-2.0
/*
 * A machine with one node: turns at a CPU, at a whole core and at a big CPU.
 */
#include "lib/test.h"
#include "workloads/workloads.h"

static const struct job_spec hog = { .bytes = MIB / 4 };

static void need_one_node(void)
{
	if (topo.nr_nodes != 1 || topo.nr_cpus < 4)
		skip("needs one node with four CPUs or more");
}

static int count_cores(void)
{
	int cores = 0;

	for (int cpu = 0; cpu < topo.nr_cpus; cpu++)
		cores += core_of(cpu) == cpu;
	return cores;
}

static int count_big_cpus(void)
{
	int big = 0;

	for (int cpu = 0; cpu < topo.nr_cpus; cpu++)
		big += capacity_of(cpu) == 1;
	return big;
}

static void need_equal_cpus(void)
{
	need_one_node();
	if (count_big_cpus() != topo.nr_cpus)
		skip("needs CPUs of one capacity");
}

static void need_big_and_little(void)
{
	need_one_node();
	if (count_big_cpus() == topo.nr_cpus)
		skip("needs big and little CPUs");
}

static void check_jobs_end_together(int nr, int ms, double limit)
{
	struct params params = { .jobs = nr, .work_ms = ms };
	struct result result = {};

	enter_class();
	run_numa_test(&params, &result);
	jobs_reset();

	CHECK_MAX("slowest / fastest", metric(&result, "spread"), limit);
	CHECK_MAX("last end / ideal", metric(&result, "vs_ideal"), limit);
}

static void one_surplus_job_ends_with_the_rest(void)
{
	need_equal_cpus();
	check_jobs_end_together(topo.nr_cpus + 1, 1000, 1.04);
}

static void half_as_many_again_end_together(void)
{
	need_equal_cpus();
	check_jobs_end_together(topo.nr_cpus * 3 / 2, 1000, 1.04);
}

static void smt_jobs_take_turns_at_a_whole_core(void)
{
	need_equal_cpus();
	if (count_cores() == topo.nr_cpus)
		skip("needs SMT");

	check_jobs_end_together(count_cores() + 1, 3000, 1.04);
	if (count_cores() > 2)
		check_jobs_end_together(count_cores() * 3 / 2, 3000, 1.04);
}

/* Even between jobs of unequal weight, whose deficits drift apart. */
static void nothing_rotates_without_a_surplus(void)
{
	int sizes[] = { count_cores(), topo.nr_cpus };

	need_equal_cpus();
	enter_class();

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		long long turns;

		for (int job = 0; job < sizes[i]; job++)
			job_start(&(struct job_spec){ .bytes = MIB / 4, .nice = job % 2 });
		sleep_ms(500);

		turns = pools_sum("rotate_in");
		jobs_measure(3000);
		CHECK_MIN("busy, %", busy_pct(3000) * topo.nr_cpus / sizes[i], 95);
		CHECK_EQ(pools_sum("rotate_in"), turns);
		CHECK_EQ(homed_on(topo.node[0]), jobs_count());
		jobs_stop();
	}
}

static void turns_are_counted(void)
{
	long long turns = pools_sum("rotate_in");

	need_one_node();
	CHECK_EQ(set_home(0, topo.node[0], HOME_FIXED), 0);
	jobs_settle(topo.nr_cpus + 1, &hog);

	CHECK_MIN("turns", pools_sum("rotate_in") - turns, 10);
	CHECK_EQ(pool_stat(topo.node[0], "cpus"), topo.nr_cpus);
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

		CHECK_EQ(set_policy(0, i % 2 ? POLICY_AFFINE : SCHED_OTHER, 0), 0);
		params.seed = i / 2;
		run(&params, &result);
		jobs_reset();
		values[i % 2][i / 2] = metric(&result, name);
	}

	*normal = median_of_three(values[0]);
	note_control(name, *normal);
	return median_of_three(values[1]);
}

/* Steps that are shorter than a tick, and steps that are long enough for turns. */
static void barrier_with_a_surplus_thread_is_no_slower(void)
{
	need_equal_cpus();

	for (int ms = 2; ms <= 200; ms *= 10) {
		struct params params = { .jobs = topo.nr_cpus + 1, .work_ms = ms,
					 .steps = 1000 / ms };
		double normal, affine = compare(run_barrier, params, "time_s", &normal);

		CHECK_MAX("time / normal", affine / normal, 1.03);
	}
}

static void check_frames(struct params params)
{
	double normal, affine = compare(run_frames, params, "missed_pct", &normal);

	CHECK_MAX("missed frames beyond normal, %", affine - normal, 1);
}

/* A frame spans two ticks, so that the loop is CPU-bound for some of it. */
static void frame_loop_beside_light_hogs(void)
{
	need_equal_cpus();
	check_frames((struct params){ .work_ms = 5000, .frame_ms = 14, .hogs = 1, .hog_nice = 19 });
}

/* With half of a CPU, a frame is just in time. The benchmarks have one that is not. */
static void frame_loop_beside_a_build(void)
{
	need_equal_cpus();
	check_frames((struct params){ .work_ms = 5000, .frame_ms = 6, .build = 1 });
}

static void few_hogs_keep_to_the_big_cpus(void)
{
	struct usage usage;

	need_big_and_little();
	enter_class();
	jobs_start(count_big_cpus(), &hog);
	jobs_measure(3000);

	usage = jobs_usage();
	CHECK_MIN("on big CPUs, %", percent(usage.big_ns, usage.cpu_ns), 95);
}

static void jobs_take_turns_at_the_big_cpus(void)
{
	need_big_and_little();
	check_jobs_end_together(topo.nr_cpus, 3000, 1.10);
}

/* A new job owes nothing to those that were there before it, whatever their weights. */
static void light_jobs_leave_the_big_cpus_to_a_heavy_one(void)
{
	struct job *heavy;

	need_big_and_little();
	enter_class();
	jobs_start(topo.nr_cpus - 1, &(struct job_spec){ .bytes = MIB / 4, .nice = 10 });
	sleep_ms(2000);

	heavy = job_start(&hog);
	jobs_measure(2000);
	CHECK_MIN("on big CPUs, %", percent(job_usage(heavy).big_ns, job_usage(heavy).cpu_ns), 90);
}

static void clamped_jobs_take_no_turn_at_the_big_cpus(void)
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
		CHECK_EQ(set_attr(job_start(&hog)->tid, &attr), 0);

	sleep_ms(500);
	jobs_measure(2000);
	CHECK_MIN("on big CPUs, %",
		  percent(job_usage(unclamped).big_ns, job_usage(unclamped).cpu_ns), 95);
}

/* Each is awake for two ticks at a time, and fits a little CPU. */
static void light_tasks_are_kept_off_the_big_cpus(void)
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
	CHECK_MIN("run time, ms", usage.cpu_ns / MSEC, 100);
	CHECK_MAX("on big CPUs, %", percent(usage.big_ns, usage.cpu_ns), 5);
	CHECK_EQ(pools_sum("rotate_in"), turns);
}

static void freed_big_cpu_is_taken(void)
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
	CHECK(capacity_of(last->last_cpu) < 1);

	job_stop(first);
	CHECK_MAX("ms until it is taken", WAIT_FOR(last->last_cpu == big, 1000), 1000);
}

static const struct test tests[] = {
	SCENARIO(one_surplus_job_ends_with_the_rest, "rotate_lag_ms=0"),
	SCENARIO(half_as_many_again_end_together, "rotate_lag_ms=0"),
	SCENARIO(smt_jobs_take_turns_at_a_whole_core, "rotate_lag_ms=0"),
	CASE(nothing_rotates_without_a_surplus, NULL),
	CASE(turns_are_counted, "enabled=0"),
	CASE(barrier_with_a_surplus_thread_is_no_slower, NULL),
	CASE(frame_loop_beside_light_hogs, NULL),
	CASE(frame_loop_beside_a_build, NULL),
	SCENARIO(few_hogs_keep_to_the_big_cpus, NULL),
	SCENARIO(jobs_take_turns_at_the_big_cpus, "rotate_lag_ms=0"),
	SCENARIO(light_jobs_leave_the_big_cpus_to_a_heavy_one, "rotate_lag_ms=0"),
	CASE(clamped_jobs_take_no_turn_at_the_big_cpus, NULL),
	SCENARIO(light_tasks_are_kept_off_the_big_cpus, NULL),
	SCENARIO(freed_big_cpu_is_taken, NULL),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
