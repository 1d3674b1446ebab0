// SPDX-License-Identifier: GPL-2.0
/*
 * Surplus jobs take turns.
 */
#include "lib/test.h"

/* The most CPU time that any of @nr hogs gets, over the least. Time away counts 3/4. */
static double unfairness(int nr)
{
	double most = 0, least = 1e18;

	jobs_start(nr, &(struct job_spec){ .bytes = MIB / 4 });
	jobs_wait_ready();
	jobs_measure(4000);

	for_each_job(job) {
		struct usage usage = job_usage(job);
		double ns = usage.cpu_ns - (usage.cpu_ns - usage.local_ns) / 4.0;

		most = ns > most ? ns : most;
		least = ns < least ? ns : least;
	}

	return most / least;
}

static void check_turns(int nr)
{
	long long rehomes;

	need_even_nodes(2, 2);
	enter_class();
	rehomes = pools_sum("balance_in");
	CHECK_MAX("most CPU time / least", unfairness(nr), 1.08);
	CHECK_MIN("local, %", local_pct(), 90);
	CHECK_EQ(pools_sum("balance_in"), rehomes);
}

static void one_surplus_job_has_no_victim(void)
{
	check_turns(topo.nr_cpus + 1);
}

static void one_surplus_job_a_node_stays_local(void)
{
	check_turns(topo.nr_cpus + topo.nr_nodes);
	CHECK_MIN("local, %", local_pct(), 98);
}

static void pinned_job_does_not_stop_the_turns(void)
{
	need_even_nodes(2, 2);
	enter_class();
	job_start(&(struct job_spec){ .bytes = MIB / 4, .pin = true, .cpu = sched_getcpu() });
	CHECK_MAX("most CPU time / least", unfairness(topo.nr_cpus), 1.15);
}

/* Nice 5 weighs 335 against 1024. Nobody can use more than one CPU here. */
static void turns_respect_nice(void)
{
	double ns[2] = {};

	need_even_nodes(2, 2);
	enter_class();
	for (int i = 0; i < 2 * topo.nr_cpus + 1; i++)
		job_start(&(struct job_spec){ .bytes = MIB / 4, .nice = i < topo.nr_cpus ? 5 : 0 });

	sleep_ms(1000);
	jobs_measure(3000);
	for_each_job(job)
		ns[!!job->spec.nice] += job_usage(job).cpu_ns;

	CHECK_RANGE("nice 0 against 5", ns[0] / (topo.nr_cpus + 1) / (ns[1] / topo.nr_cpus),
		    2.75, 3.36);
}

/* Nice 2 weighs 655. To get its share, it needs a CPU to itself for a third of the time. */
static void light_job_gets_its_turns(void)
{
	double earned = topo.nr_cpus * 655.0 / (topo.nr_cpus * 1024 + 655);

	need_even_nodes(2, 2);
	enter_class();
	job_start(&(struct job_spec){ .bytes = MIB / 4, .nice = 2 });
	jobs_start(topo.nr_cpus, &(struct job_spec){ .bytes = MIB / 4 });

	sleep_ms(2000);
	jobs_measure(6000);
	CHECK_RANGE("its CPU time / its share", job_usage(&jobs[1]).cpu_ns / 6e9 / earned, 0.92,
		    1.08);
}

/*
 * Two users fix their jobs to one node: one a job for each of its CPUs, and one a crowd.
 * Returns the few's share of the CPUs, and by how many percent more of theirs they are away.
 */
static double run_few_and_crowd(const char *groups[2], int policy, double *more_away)
{
	int home = topo.node[0], few = topo.cpus_on[home], crowd = 2 * topo.nr_cpus;
	struct job_spec spec = { .bytes = MIB / 4, .set_home = policy == POLICY_AFFINE,
				 .home = home, .home_flags = HOME_FIXED };
	double few_ns = 0;

	for (int i = 0; i < 2; i++) {
		snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", groups[i]);
		jobs_start(i ? few : crowd, &spec);
		sleep_ms(1000);
	}

	jobs_measure(6000);
	*more_away = 0;
	for_each_job(job) {
		bool of_few = job - jobs > crowd;

		*more_away += node_pct(job, home) / (of_few ? -few : crowd);
		few_ns += of_few ? job_usage(job).cpu_ns : 0;
	}

	jobs_stop();
	return few_ns / (6000 * MSEC) / topo.nr_cpus;
}

static void check_time_away(const char *crowd, const char *few)
{
	const char *groups[2] = { crowd, few };
	double normal, affine, more_away;

	need_even_nodes(2, 2);

	/* Among equal tasks, the share that fair gives to a few depends on where they land. */
	normal = *few ? run_few_and_crowd(groups, SCHED_OTHER, &more_away) :
		 1.0 / (1 + 2 * topo.nr_nodes);
	affine = run_few_and_crowd(groups, POLICY_AFFINE, &more_away);

	CHECK_RANGE("time away of the few less that of the crowd, %", more_away, -10, 10);
	CHECK_MIN("CPU time of the few / their due", affine / normal, 0.9);
}

static void crowd_keeps_nobody_away(void)
{
	check_time_away("", "");
}

static void crowd_keeps_no_other_cgroup_away(void)
{
	const char *crowd = make_cgroup("crowd", "cpu");

	check_time_away(crowd, make_cgroup("few", "cpu"));
}

static const struct test tests[] = {
	SCENARIO(one_surplus_job_has_no_victim, "rotate_lag_ms=0"),
	SCENARIO(one_surplus_job_a_node_stays_local, "rotate_lag_ms=0"),
	CASE(pinned_job_does_not_stop_the_turns, "rotate_lag_ms=0"),
	CASE(turns_respect_nice, NULL),
	CASE(light_job_gets_its_turns, "rotate_lag_ms=0"),
	CASE(crowd_keeps_nobody_away, "rotate_lag_ms=0"),
	CASE(crowd_keeps_no_other_cgroup_away, "rotate_lag_ms=0"),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
