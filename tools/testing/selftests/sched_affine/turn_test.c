// SPDX-License-Identifier: GPL-2.0
/*
 * Surplus jobs take turns, and talkers gather.
 */
#include <sys/resource.h>

#include "lib/test.h"
#include "workloads/workloads.h"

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

/* The threads are small, and the last to arrive wakes all the others. */
static void barrier_is_no_conversation(void)
{
	struct params params = { .jobs = topo.nr_cpus, .steps = 40, .work_ms = 20 };
	long long moves = pools_sum("talk_in");
	struct result result = {};

	need_even_nodes(2, 2);
	enter_class();
	run_barrier(&params, &result);
	CHECK_EQ(pools_sum("talk_in"), moves);
}

static void check_talkers(struct params params, int min_pct)
{
	struct result result = {};

	need_even_nodes(2, 2);

	/* Two live children make those that follow independent jobs, which are spread. */
	enter_class();
	for (int i = 0; i < 2; i++)
		if (!fork())
			for (;;)
				pause();
	sleep_ms(300);

	run_hackbench(&params, &result);
	CHECK_MIN("messages within a node, %", metric(&result, "same_node_pct"), min_pct);
}

static void pair_gathers(void)
{
	check_talkers((struct params){ .jobs = 1, .width = 1, .steps = 500000 }, 90);
}

static void groups_gather(void)
{
	struct params params = { .jobs = topo.nr_nodes, .width = topo.cpus_on[topo.node[0]],
				 .steps = 16000 };

	/* The run includes the time that it takes to gather, and an uneven end. */
	check_talkers(params, 75);
}

/* How often a writer is preempted while it streams to a reader on its CPU, in @group if given. */
static double writer_preemptions(const char *group)
{
	struct rusage before, after;
	char byte = 0;
	pid_t reader;
	int fds[2];

	CHECK(!pipe(fds));
	reader = fork();
	if (!reader) {
		close(fds[1]);
		while (read(fds[0], &byte, 1) > 0)
			;
		_exit(0);
	}
	if (group)
		CHECK_EQ(join_cgroup(group, reader), 0);

	/* Become talkers first, since the wakeups of pinned tasks are not counted. */
	for (int i = 0; i < 2000; i++) {
		CHECK_EQ(write(fds[1], &byte, 1), 1);
		usleep(20);
	}
	pin(0, topo.first_cpu[topo.node[0]]);
	pin(reader, topo.first_cpu[topo.node[0]]);

	getrusage(RUSAGE_SELF, &before);
	for (int i = 0; i < 20000; i++)
		CHECK_EQ(write(fds[1], &byte, 1), 1);
	getrusage(RUSAGE_SELF, &after);

	unpin(0);
	close(fds[1]);
	close(fds[0]);
	CHECK_EQ(wait_for(reader), 0);
	return after.ru_nivcsw - before.ru_nivcsw;
}

static void talker_holds_off_only_its_own_cgroup(void)
{
	const char *group = make_cgroup("reader", "cpu");

	need_even_nodes(1, 2);
	enter_class();
	CHECK_MAX("preemptions within a cgroup", writer_preemptions(NULL), 150);
	CHECK_MIN("from another", writer_preemptions(group), 150);
}

static const struct test tests[] = {
	SCENARIO(one_surplus_job_has_no_victim, "rotate_lag_ms=0"),
	SCENARIO(one_surplus_job_a_node_stays_local, "rotate_lag_ms=0"),
	CASE(pinned_job_does_not_stop_the_turns, "rotate_lag_ms=0"),
	CASE(turns_respect_nice, NULL),
	CASE(barrier_is_no_conversation, NULL),
	SCENARIO(pair_gathers, NULL),
	SCENARIO(groups_gather, "attract=0"),
	SCENARIO(talker_holds_off_only_its_own_cgroup, "attract=0"),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
