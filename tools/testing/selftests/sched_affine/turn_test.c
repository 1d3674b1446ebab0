// SPDX-License-Identifier: GPL-2.0
/*
 * Surplus jobs take turns, and remote tasks that never sleep return home.
 */
#include "fixture.h"

AFFINE_FIXTURE(turn, need_even_nodes(2, 2));

/* Turns even out the service as the class defines it: running away from home loses a quarter. */
static double service_ns(const struct job *job)
{
	struct usage usage = job_usage(job);

	return usage.cpu_ns - (usage.cpu_ns - usage.local_ns) / 4.0;
}

/* Ideally the service is equal. The rest is the turn margin, and the start and the end. */
#define MAX_UNFAIRNESS	1.05

/* The most service that any of @nr hogs gets, over the least. */
static double unfairness(int nr)
{
	double most = 0, least = 1e18;

	jobs_start(nr, &hog);
	jobs_wait_ready();
	jobs_measure(4000);

	for_each_job(job) {
		double ns = service_ns(job);

		most = ns > most ? ns : most;
		least = ns < least ? ns : least;
	}

	return most / least;
}

static void check_turns(int nr)
{
	long long rehomes;

	enter_class();
	rehomes = pools_sum("balance_in");

	/* Without turns, a job that shares a CPU throughout gets half of what the others do. */
	EXPECT_MAX("most service / least", unfairness(nr), MAX_UNFAIRNESS);
	EXPECT_MIN("local, %", local_pct(), 90);
	EXPECT_EQ(pools_sum("balance_in"), rehomes);
}

TEST_F_COMPARED(turn, one_surplus_job_has_no_victim)
{
	check_turns(topo.nr_cpus + 1);
}

TEST_F_COMPARED(turn, one_surplus_job_a_node_stays_local)
{
	check_turns(topo.nr_cpus + topo.nr_nodes);
	EXPECT_MIN("local, %", local_pct(), 98);
}

/* The pinned job keeps its CPU. The others share the rest, and one at a time is away. */
TEST_F(turn, pinned_job_does_not_stop_the_turns)
{
	double ideal = topo.nr_cpus / (topo.nr_cpus - 1.25);

	enter_class();
	job_start(&(struct job_spec){ .bytes = MIB / 4, .pin = true, .cpu = sched_getcpu() });
	EXPECT_MAX("most service / least", unfairness(topo.nr_cpus), ideal * MAX_UNFAIRNESS);
}

/* Nice 5 weighs 335 against 1024. Nobody can use more than one CPU here. */
TEST_F(turn, turns_respect_nice)
{
	double ns[2] = {};

	enter_class();
	for (int i = 0; i < 2 * topo.nr_cpus + 1; i++)
		job_start(&(struct job_spec){ .bytes = MIB / 4, .nice = i < topo.nr_cpus ? 5 : 0 });

	sleep_ms(1000);
	jobs_measure(3000);
	for_each_job(job)
		ns[!!job->spec.nice] += job_usage(job).cpu_ns;

	EXPECT_RANGE("nice 0 against 5", ns[0] / (topo.nr_cpus + 1) / (ns[1] / topo.nr_cpus), 2.75,
		     3.36);
}

/*
 * Nice 2 weighs 655. To get its share, it needs a CPU to itself for a third of the time. It is
 * the surplus job, so it is away from home most, and gets more CPU time for the same service.
 */
TEST_F(turn, light_job_gets_its_turns)
{
	double share = 655.0 / (topo.nr_cpus * 1024 + 655), total = 0, least = INFINITY;
	struct job *light;

	enter_class();
	light = job_start(&(struct job_spec){ .bytes = MIB / 4, .nice = 2 });
	jobs_start(topo.nr_cpus, &hog);

	sleep_ms(2000);
	jobs_measure(6000);
	for_each_job(job) {
		total += service_ns(job);
		if (job != light && service_ns(job) < least)
			least = service_ns(job);
	}

	EXPECT_RANGE("its service / its share", service_ns(light) / total / share, 0.95, 1.05);
	EXPECT_MIN("the same for the least served other job",
		   least / total / (1 - share) * topo.nr_cpus, 0.95);
	EXPECT_MIN("its CPU time / its share", job_usage(light).cpu_ns / 6e9 / topo.nr_cpus / share,
		   0.92);
}

/* Shares of run time at home, in percent. */
struct time_at_home {
	double crowd;		/* the mean of its jobs */
	double few;
	double least;		/* of one of the few */
};

/*
 * Two users fix their jobs to one node: one a job for each of its CPUs, and one a crowd.
 * Returns the few's share of the CPUs.
 */
static double run_few_and_crowd(const char *groups[2], int policy, struct time_at_home *pct)
{
	int home = FIRST, few = topo.cpus_on[home], crowd = 2 * topo.nr_cpus;
	struct job_spec spec = { .bytes = MIB / 4, .set_home = policy == POLICY_AFFINE,
				 .home = home, .home_flags = HOME_FIXED };
	double few_ns = 0;

	for (int i = 0; i < 2; i++) {
		snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", groups[i]);
		jobs_start(i ? few : crowd, &spec);
		sleep_ms(1000);
	}

	jobs_measure(6000);
	*pct = (struct time_at_home){ .least = 100 };
	for_each_job(job) {
		if (job - jobs <= crowd) {
			pct->crowd += node_pct(job, home) / crowd;
			continue;
		}

		pct->few += node_pct(job, home) / few;
		if (node_pct(job, home) < pct->least)
			pct->least = node_pct(job, home);
		few_ns += job_usage(job).cpu_ns;
	}

	jobs_stop();
	return few_ns / (6000 * MSEC) / topo.nr_cpus;
}

static void check_time_away(const char *crowd, const char *few)
{
	const char *groups[2] = { crowd, few };
	struct time_at_home pct;
	double normal, affine;

	/* Among equal tasks, the share that fair gives to a few depends on where they land. */
	normal = *few ? run_few_and_crowd(groups, SCHED_OTHER, &pct) :
		 1.0 / (1 + 2 * topo.nr_nodes);
	affine = run_few_and_crowd(groups, POLICY_AFFINE, &pct);

	EXPECT_RANGE("time away of the few less that of the crowd, %", pct.crowd - pct.few,
		     -10, 10);

	/* Without turns each job is always or never at home, and the means can agree by chance. */
	EXPECT_MIN("least time at home of the few / the crowd's mean", pct.least / pct.crowd, 0.25);
	EXPECT_MIN("CPU time of the few / their due", affine / normal, 0.9);
}

TEST_F(turn, crowd_keeps_nobody_away)
{
	check_time_away("", "");
}

TEST_F(turn, crowd_keeps_no_other_cgroup_away)
{
	const char *crowd = make_cgroup("crowd", "cpu");

	check_time_away(crowd, make_cgroup("few", "cpu"));
}

TEST_F_COMPARED(turn, fixed_hogs_strand_no_cpu_and_return)
{
	int home = FIRST, keep = topo.cpus_on[home];

	jobs_start_fixed(topo.nr_cpus, home);
	jobs_wait_ready();
	sleep_ms(500);
	jobs_measure(1000);
	EXPECT_MIN("all CPUs busy, %", busy_pct(1000), 95);
	EXPECT_EQ(homed_on(home), topo.nr_cpus);

	/* Keep only remote tasks, so that each has to find its way home. */
	for_each_job(job) {
		if (keep && node_pct(job, home) < 50)
			keep--;
		else
			job_stop(job);
	}

	sleep_ms(1000);
	jobs_measure(1000);
	EXPECT_MIN("at home from 1 s to 2 s after, %", node_pct(NULL, home), 99);
}

/* Fair's balancer sees nothing wrong here, and no task ever sleeps. */
TEST_F(turn, remote_tasks_change_places)
{
	int cpus = topo.cpus_on[FIRST];

	for (int i = 0; i < topo.nr_nodes; i++)
		jobs_start_fixed(cpus, topo.node[i]);
	jobs_wait_ready();
	sleep_ms(300);

	for_each_job(job)
		set_home(job->tid, topo.node[((job - jobs - 1) / cpus + 1) % topo.nr_nodes],
			 HOME_FIXED);

	sleep_ms(500);
	jobs_measure(500);
	for_each_job(job)
		EXPECT_GE(node_pct(job, home_of(job->tid)), 98);
}
