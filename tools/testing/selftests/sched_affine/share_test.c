// SPDX-License-Identifier: GPL-2.0
/*
 * Affine and normal tasks share a CPU as two normal tasks would.
 */
#include <pthread.h>

#include "lib/test.h"

#define MEASURE_MS	2000

/* The policy is set before the fork, so that the child is born in its class. */
static struct job *hog(int policy, int nice, const char *cgroup)
{
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 4, .nice = nice };
	struct job *job;

	snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", cgroup ?: "");
	spec.pin = true;
	spec.cpu = topo.first_cpu[topo.node[topo.nr_nodes - 1]];

	CHECK_EQ(set_policy(0, policy, 0), 0);
	job = job_start(&spec);
	set_policy(0, SCHED_OTHER, 0);
	return job;
}

/* The first job's percentage of the CPU time that all jobs get. */
static double first_share(void)
{
	double share;

	jobs_wait_ready();
	sleep_ms(200);
	jobs_measure(MEASURE_MS);
	share = percent(job_usage(&jobs[1]).cpu_ns, jobs_usage().cpu_ns);
	jobs_stop();
	return share;
}

static void equal_weights_share_evenly(void)
{
	hog(POLICY_AFFINE, 0, NULL);
	hog(SCHED_OTHER, 0, NULL);
	CHECK_RANGE("affine's share, %", first_share(), 47, 53);
}

static void nice_holds_both_ways(void)
{
	hog(POLICY_AFFINE, 0, NULL);
	hog(SCHED_OTHER, 19, NULL);
	CHECK_RANGE("affine at 0 against normal at 19, %", first_share(), 96, 99.9);

	hog(SCHED_OTHER, 0, NULL);
	hog(POLICY_AFFINE, 19, NULL);
	CHECK_RANGE("normal at 0 against affine at 19, %", first_share(), 96, 99.9);
}

static void quota_is_enforced(void)
{
	const char *group = make_cgroup("quota", "cpu");

	set_quota(group, "20000 100000");
	hog(POLICY_AFFINE, 0, group);
	jobs_wait_ready();
	jobs_measure(MEASURE_MS);
	CHECK_RANGE("CPU time, %", percent(jobs_usage().cpu_ns, MEASURE_MS * MSEC), 17, 23);
}

static void group_weights_hold(void)
{
	const char *light = make_cgroup("light", "cpu"), *heavy = make_cgroup("heavy", "cpu");

	CHECK_EQ(write_file("300", "%s/cpu.weight", heavy), 0);
	hog(POLICY_AFFINE, 0, light);
	hog(SCHED_OTHER, 0, heavy);
	CHECK_RANGE("share of weight 100 against 300, %", first_share(), 22.5, 27.5);
}

/* How late a task of @policy wakes from short sleeps, on a CPU with a hog of @hog_policy. */
static double mean_latency_us(int policy, int hog_policy)
{
	const int sleeps = 200, ms = 7;
	struct job *job = hog(hog_policy, 0, NULL);
	uint64_t start;
	double late;

	jobs_wait_ready();
	pin(0, job->spec.cpu);
	set_policy(0, policy, 0);

	start = now_ns();
	for (int i = 0; i < sleeps; i++)
		sleep_ms(ms);
	late = (now_ns() - start) / 1e3 / sleeps - ms * 1000;

	unpin(0);
	jobs_stop();
	return late;
}

static void wakeups_preempt_across_classes(void)
{
	double normal = mean_latency_us(SCHED_OTHER, SCHED_OTHER), slack = 100 + normal / 4;

	note_control("mean latency, us", normal);
	CHECK_RANGE("affine beside normal", mean_latency_us(POLICY_AFFINE, SCHED_OTHER),
		    normal - slack, normal + slack);
	CHECK_RANGE("normal beside affine", mean_latency_us(SCHED_OTHER, POLICY_AFFINE),
		    normal - slack, normal + slack);
	CHECK_RANGE("affine beside affine", mean_latency_us(POLICY_AFFINE, POLICY_AFFINE),
		    normal - slack, normal + slack);
}

static pthread_mutex_t pi_mutex;

static void *fifo_waiter(void *arg)
{
	set_policy(0, SCHED_FIFO, 0);
	pthread_mutex_lock(&pi_mutex);
	pthread_mutex_unlock(&pi_mutex);
	return arg;
}

static bool is_boosted(void)
{
	return read_value("prio", "/proc/self/sched") < 100;
}

static void child_is_affine(void)
{
	CHECK_EQ(sched_getscheduler(0), POLICY_AFFINE);
	CHECK(!is_boosted());
}

static void priority_inheritance_keeps_the_home(void)
{
	int home = topo.node[topo.nr_nodes - 1];
	pthread_mutexattr_t attr;
	pthread_t waiter;

	need_root();
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(&pi_mutex, &attr))
		skip("needs PI futexes");

	CHECK_EQ(set_home(0, home, 0), 0);
	pthread_mutex_lock(&pi_mutex);
	pthread_create(&waiter, NULL, fifo_waiter, NULL);
	CHECK(WAIT_FOR(is_boosted(), 5000) <= 5000);

	CHECK_EQ(set_policy(0, POLICY_AFFINE, 1), 0);
	in_child(child_is_affine);
	CHECK_EQ(home_of(0), home);

	pthread_mutex_unlock(&pi_mutex);
	pthread_join(waiter, NULL);
	CHECK(!is_boosted());
	CHECK_EQ(home_of(0), home);
	CHECK_EQ(task_stat(0, "home_changes"), 0);
}

static const struct test tests[] = {
	CASE(equal_weights_share_evenly, NULL),
	CASE(nice_holds_both_ways, NULL),
	CASE(quota_is_enforced, NULL),
	CASE(group_weights_hold, NULL),
	CASE(wakeups_preempt_across_classes, NULL),
	CASE(priority_inheritance_keeps_the_home, NULL),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
