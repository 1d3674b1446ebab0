// SPDX-License-Identifier: GPL-2.0
/*
 * kernel.sched_affine_all: normal tasks are in the class, and keep their policy.
 */
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "fixture.h"

AFFINE_FIXTURE(all, NULL);

#define KTHREADD	2

static void switch_all(bool on)
{
	set_tunable("all", on);
}

static bool has_home(pid_t tid)
{
	return task_stat(tid, "home") >= 0;
}

static pid_t start_sleeper(int policy)
{
	pid_t pid = fork();

	while (!pid)
		pause();
	EXPECT_EQ(set_policy(pid, policy, 0), 0);
	return pid;
}

static int name_home(pid_t tid, int node, int flags)
{
	return set_attr(tid, &(struct attr){
		.size = sizeof(struct attr),
		.policy = POLICY_AFFINE,
		.flags = FLAG_KEEP_PARAMS | FLAG_HOME_NODE,
		.home = node,
		.home_flags = flags,
	});
}

TEST_F(all, only_normal_user_tasks_get_a_home)
{
	static const int policies[] = { SCHED_OTHER, SCHED_BATCH, SCHED_IDLE, SCHED_FIFO };
	pid_t old[ARRAY_SIZE(policies)], affine;

	need_root();
	affine = start_sleeper(POLICY_AFFINE);
	for (size_t i = 0; i < ARRAY_SIZE(policies); i++)
		old[i] = start_sleeper(policies[i]);
	switch_all(true);

	EXPECT_FALSE(has_home(KTHREADD));
	for (size_t i = 0; i < ARRAY_SIZE(policies); i++) {
		bool normal = policies[i] == SCHED_OTHER || policies[i] == SCHED_BATCH;
		pid_t new = start_sleeper(policies[i]);
		struct attr attr;

		EXPECT_EQ(has_home(old[i]), normal);
		EXPECT_EQ(has_home(new), normal);
		EXPECT_EQ(get_attr(old[i], &attr), 0);
		EXPECT_EQ(attr.policy, policies[i]);
		EXPECT_TRUE(!attr.flags && !attr.home && !attr.home_flags);

		EXPECT_EQ(set_policy(new, SCHED_OTHER, 0), 0);
		EXPECT_TRUE(has_home(new));
	}

	switch_all(false);
	for (size_t i = 0; i < ARRAY_SIZE(policies); i++) {
		EXPECT_FALSE(has_home(old[i]));
		EXPECT_EQ(sched_getscheduler(old[i]), policies[i]);
	}
	EXPECT_TRUE(has_home(affine));
}

TEST_F(all, jobs_spread_and_run_at_home)
{
	int homed[MAX_NODES] = {};

	need_even_nodes(2, 1);
	switch_all(true);
	jobs_settle(topo.nr_cpus, &hog);
	jobs_measure(500);

	for_each_job(job) {
		int home = task_stat(job->tid, "home");

		EXPECT_EQ(sched_getscheduler(job->tid), SCHED_OTHER);
		EXPECT_TRUE(home >= 0 && node_pct(job, home) >= 90);
		homed[home < 0 ? 0 : home]++;
	}
	for (int i = 0; i < topo.nr_nodes; i++)
		EXPECT_EQ(homed[topo.node[i]], topo.cpus_on[topo.node[i]]);
}

TEST_F(all, named_home_draws_the_memory_and_keeps_the_policy)
{
	struct area area;

	need_nodes(2);
	set_numa_balancing(0);
	EXPECT_EQ(set_policy(0, SCHED_BATCH, 5), 0);
	pin_to_node(0, FIRST);
	area_create(&area, 8 * MIB);
	switch_all(true);
	unpin(0);
	EXPECT_EQ(task_stat(0, "home"), FIRST);

	EXPECT_EQ(name_home(0, LAST, HOME_FIXED), 0);
	EXPECT_ARRIVES(&area, LAST, 10000);
	EXPECT_EQ(sched_getscheduler(0), SCHED_BATCH);
	EXPECT_EQ(getpriority(PRIO_PROCESS, 0), 5);
	EXPECT_EQ(task_stat(0, "last_change"), FIRST);
	EXPECT_EQ(task_stat(start_sleeper(SCHED_OTHER), "home_fixed"), 1);

	EXPECT_FALSE(sched_setscheduler(0, SCHED_BATCH | SCHED_RESET_ON_FORK,
					&(struct sched_param){}));
	EXPECT_EQ(task_stat(start_sleeper(SCHED_OTHER), "home_fixed"), 0);
}

/* Two unmerged series give flag 0x80 and the bytes from 56 on their own meaning. */
TEST_F(all, requests_for_other_kernels_are_refused)
{
	struct {
		struct attr attr;
		int64_t qos_value;
		uint32_t qos_cookie;
	} request = { .attr.flags = FLAG_KEEP_POLICY | FLAG_KEEP_PARAMS | FLAG_HOME_NODE };
	static const int sizes[] = { 60, 64, 76, 80 };

	need_nodes(2);
	switch_all(true);
	EXPECT_EQ(name_home(0, LAST, HOME_FIXED), 0);

	/* A latency nice value or a type of hint that is also the number of a node. */
	request.attr.home = FIRST;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		request.attr.size = sizes[i / 2];
		request.attr.flags ^= FLAG_KEEP_POLICY | FLAG_KEEP_PARAMS;
		EXPECT_TRUE(syscall(SYS_sched_setattr, 0, &request, 0) && errno == EINVAL);
	}

	request.attr.policy = POLICY_AFFINE;
	request.qos_value = 1;
	EXPECT_TRUE(syscall(SYS_sched_setattr, 0, &request, 0) && errno == E2BIG);
	EXPECT_EQ(task_stat(0, "home"), LAST);
}

static void *exec_again(void *arg __always_unused)
{
	execle("/proc/self/exe", "all_test", NULL, (char *[]){ "CHURN=1", NULL });
	err(1, "exec");
}

/* Fork, and exec from a second thread, which then takes over the pid. */
static void __noreturn churn(void)
{
	pthread_t thread;

	if (!fork())
		_exit(0);
	if (wait_for(-1) || pthread_create(&thread, NULL, exec_again, NULL))
		errx(1, "cannot start a task");
	sleep_for_ever();
}

static void __attribute__((constructor)) churn_after_exec(void)
{
	if (getenv("CHURN"))
		churn();
}

TEST_F(all, switching_under_load_misses_no_task)
{
	pid_t churners[4];
	int missed = 0;

	need_nodes(2);
	jobs_start(topo.nr_cpus + 1, &(struct job_spec){ .bytes = 2 * MIB });
	jobs_wait_ready();
	for (size_t i = 0; i < ARRAY_SIZE(churners); i++) {
		churners[i] = fork();
		if (!churners[i])
			churn();
	}

	for (int i = 1; i <= 100; i++) {
		switch_all(i & 1);
		for_each_job(job)
			missed += has_home(job->tid) != (i & 1);

		/* This compares the flag and the class of every task with the sysctl. */
		missed += read_value("mismatches", CHECK_FILE) > 0 && !recount_agrees();
	}
	EXPECT_MAX("tasks in the wrong class", missed, 0);

	/* On an emulated debug kernel one step of a job, with its hinting faults, takes seconds. */
	jobs_mark();
	for_each_job(job)
		EXPECT_GE(WAIT_FOR(job_usage(job).cpu_ns, 60000), 0);
	for (size_t i = 0; i < ARRAY_SIZE(churners); i++) {
		kill(churners[i], SIGKILL);
		EXPECT_EQ(wait_for(churners[i]), 128 + SIGKILL);
	}
}

TEST_F(all, kill_switch_overrides_it)
{
	switch_all(true);
	EXPECT_TRUE(has_home(0));
	set_tunable("enabled", 0);
	EXPECT_TRUE(!has_home(0) && !has_home(start_sleeper(SCHED_OTHER)));
	set_tunable("enabled", 1);
	EXPECT_TRUE(has_home(0));
}

TEST_F(all, fixed_home_ends_with_the_policy)
{
	switch_all(true);
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED | HOME_TOGETHER), 0);
	EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	EXPECT_EQ(task_stat(0, "home"), LAST);
	EXPECT_EQ(task_stat(0, "home_fixed"), 0);
}
