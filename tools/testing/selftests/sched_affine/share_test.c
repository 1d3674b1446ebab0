// SPDX-License-Identifier: GPL-2.0
/*
 * Affine and normal tasks share a CPU as two normal tasks would.
 */
#include <pthread.h>

#include "fixture.h"

AFFINE_FIXTURE(share, NULL);

#define MEASURE_MS	2000

/* The policy is set before the fork, so that the child is born in its class. */
static struct job *start_hog(int policy, int nice, const char *cgroup)
{
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 4, .nice = nice };
	struct job *job;

	snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", cgroup ?: "");
	spec.pin = true;
	spec.cpu = topo.first_cpu[LAST];

	EXPECT_EQ(set_policy(0, policy, 0), 0);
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

TEST_F(share, equal_weights_share_evenly)
{
	start_hog(POLICY_AFFINE, 0, NULL);
	start_hog(SCHED_OTHER, 0, NULL);
	EXPECT_RANGE("affine's share, %", first_share(), 47, 53);
}

TEST_F(share, nice_holds_both_ways)
{
	start_hog(POLICY_AFFINE, 0, NULL);
	start_hog(SCHED_OTHER, 19, NULL);
	EXPECT_RANGE("affine at 0 against normal at 19, %", first_share(), 96, 99.9);

	start_hog(SCHED_OTHER, 0, NULL);
	start_hog(POLICY_AFFINE, 19, NULL);
	EXPECT_RANGE("normal at 0 against affine at 19, %", first_share(), 96, 99.9);
}

TEST_F(share, quota_is_enforced)
{
	const char *group = make_cgroup("quota", "cpu");

	set_quota(group, "20000 100000");
	start_hog(POLICY_AFFINE, 0, group);
	jobs_wait_ready();
	jobs_measure(MEASURE_MS);
	EXPECT_RANGE("CPU time, %", percent(jobs_usage().cpu_ns, MEASURE_MS * MSEC), 17, 23);
}

TEST_F(share, group_weights_hold)
{
	const char *light = make_cgroup("light", "cpu"), *heavy = make_cgroup("heavy", "cpu");

	EXPECT_EQ(write_file("300", "%s/cpu.weight", heavy), 0);
	start_hog(POLICY_AFFINE, 0, light);
	start_hog(SCHED_OTHER, 0, heavy);
	EXPECT_RANGE("share of weight 100 against 300, %", first_share(), 22.5, 27.5);
}

/* How late a task of @policy wakes from short sleeps, on a CPU with a hog of @hog_policy. */
static double mean_latency_us(int policy, int hog_policy)
{
	const int sleeps = 200, ms = 7;
	struct job *job = start_hog(hog_policy, 0, NULL);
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

TEST_F(share, wakeups_preempt_across_classes)
{
	double normal = mean_latency_us(SCHED_OTHER, SCHED_OTHER), slack = 100 + normal / 4;

	log_control("mean latency, us", normal);
	EXPECT_RANGE("affine beside normal", mean_latency_us(POLICY_AFFINE, SCHED_OTHER),
		     normal - slack, normal + slack);
	EXPECT_RANGE("normal beside affine", mean_latency_us(SCHED_OTHER, POLICY_AFFINE),
		     normal - slack, normal + slack);
	EXPECT_RANGE("affine beside affine", mean_latency_us(POLICY_AFFINE, POLICY_AFFINE),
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
	EXPECT_EQ(sched_getscheduler(0), POLICY_AFFINE);
	EXPECT_FALSE(is_boosted());
}

TEST_F(share, priority_inheritance_keeps_the_home)
{
	int home = LAST;
	pthread_mutexattr_t attr;
	pthread_t waiter;

	need_root();
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(&pi_mutex, &attr))
		skip("needs PI futexes");

	EXPECT_EQ(set_home(0, home, 0), 0);
	pthread_mutex_lock(&pi_mutex);
	pthread_create(&waiter, NULL, fifo_waiter, NULL);
	EXPECT_GE(WAIT_FOR(is_boosted(), 5000), 0);

	EXPECT_EQ(set_policy(0, POLICY_AFFINE, 1), 0);
	in_child(child_is_affine);
	EXPECT_EQ(home_of(0), home);

	pthread_mutex_unlock(&pi_mutex);
	pthread_join(waiter, NULL);
	EXPECT_FALSE(is_boosted());
	EXPECT_EQ(home_of(0), home);
	EXPECT_EQ(task_stat(0, "home_changes"), 0);
}
