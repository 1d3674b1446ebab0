// SPDX-License-Identifier: GPL-2.0
/*
 * The system call interface, with the exact error for each bad argument.
 */
#include <limits.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "fixture.h"

AFFINE_FIXTURE(abi, NULL);

static struct attr naming(int node, int home_flags)
{
	return (struct attr){
		.size = sizeof(struct attr),
		.policy = POLICY_AFFINE,
		.flags = FLAG_HOME_NODE,
		.home = node,
		.home_flags = home_flags,
	};
}

static struct attr attr_of(pid_t pid)
{
	struct attr attr;

	memset(&attr, 0xff, sizeof(attr));
	EXPECT_EQ(get_attr(pid, &attr), 0);
	return attr;
}

static pid_t start_sleeper(void)
{
	pid_t pid = fork();

	if (!pid)
		sleep_for_ever();
	return pid;
}

TEST_F(abi, both_calls_enter_without_privilege)
{
	struct sched_param param = {};

	become_nobody();
	EXPECT_EQ(sched_setscheduler(0, POLICY_AFFINE, &param), 0);
	EXPECT_EQ(sched_getscheduler(0), POLICY_AFFINE);
	EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	EXPECT_EQ(set_policy(0, POLICY_AFFINE, 0), 0);
	EXPECT_EQ(attr_of(0).policy, POLICY_AFFINE);
	EXPECT_EQ(attr_of(0).size, 64);
}

TEST_F(abi, priority_is_zero)
{
	struct sched_param param = { .sched_priority = 1 };

	EXPECT_EQ(sched_get_priority_min(POLICY_AFFINE), 0);
	EXPECT_EQ(sched_get_priority_max(POLICY_AFFINE), 0);
	EXPECT_TRUE(sched_setscheduler(0, POLICY_AFFINE, &param) && errno == EINVAL);
}

TEST_F(abi, nice_and_slice_work_as_usual)
{
	struct attr attr = { .size = 48, .policy = POLICY_AFFINE, .nice = 7, .runtime = 5 * MSEC };
	struct rlimit none = {};

	setrlimit(RLIMIT_NICE, &none);
	become_nobody();
	EXPECT_EQ(set_attr(0, &attr), 0);
	EXPECT_EQ(attr_of(0).nice, 7);
	EXPECT_EQ(attr_of(0).runtime, 5 * MSEC);
	EXPECT_EQ(set_policy(0, POLICY_AFFINE, 6), EPERM);
}

TEST_F(abi, home_starts_where_the_task_runs)
{
	pin_to_node(0, LAST);
	enter_class();
	EXPECT_EQ(home_of(0), LAST);
	EXPECT_EQ(attr_of(0).home_flags, 0);
}

TEST_F(abi, home_is_kept_without_the_flag)
{
	struct sched_param param = {};
	struct attr attr;

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_EQ(set_policy(0, POLICY_AFFINE, 1), 0);
	EXPECT_EQ(setpriority(PRIO_PROCESS, 0, 2), 0);
	EXPECT_EQ(sched_setparam(0, &param), 0);
	EXPECT_EQ(sched_setscheduler(0, POLICY_AFFINE, &param), 0);

	/* Get, then set, by a new program and by an old one. */
	attr = attr_of(0);
	EXPECT_EQ(attr.flags, 0);
	attr.nice++;
	attr.home = INT_MAX;
	EXPECT_EQ(set_attr(0, &attr), 0);
	EXPECT_EQ(syscall(SYS_sched_getattr, 0, &attr, 56, 0), 0);
	EXPECT_EQ(attr.size, 56);
	EXPECT_EQ(set_attr(0, &attr), 0);

	EXPECT_EQ(home_of(0), LAST);
	EXPECT_EQ(attr_of(0).home_flags, HOME_FIXED);
}

TEST_F(abi, minus_one_fixes_and_releases)
{
	EXPECT_EQ(set_home(0, -1, HOME_FIXED), 0);
	EXPECT_GE(home_of(0), 0);
	EXPECT_EQ(attr_of(0).home_flags, HOME_FIXED);

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_EQ(set_home(0, -1, 0), 0);
	EXPECT_EQ(home_of(0), LAST);
	EXPECT_EQ(attr_of(0).home_flags, 0);
}

TEST_F(abi, keep_flags_change_only_the_home)
{
	struct attr attr = naming(LAST, HOME_FIXED);

	attr.flags |= FLAG_KEEP_PARAMS;
	EXPECT_EQ(set_attr(0, &attr), EINVAL);
	attr.flags |= FLAG_KEEP_POLICY;
	EXPECT_EQ(set_attr(0, &attr), EINVAL);

	EXPECT_EQ(set_policy(0, POLICY_AFFINE, 3), 0);
	attr.policy = SCHED_BATCH;
	EXPECT_EQ(set_attr(0, &attr), 0);
	EXPECT_EQ(home_of(0), LAST);
	EXPECT_EQ(attr_of(0).nice, 3);
}

TEST_F(abi, bad_homes_are_refused)
{
	static const int nodes[] = { -2, INT_MIN, 1024, 1025, INT_MAX };
	struct attr attr;

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		EXPECT_EQ(set_home(0, nodes[i], 0), EINVAL);
	for (int node = 0; node < MAX_NODES; node++)
		if (!topo.cpus_on[node])
			EXPECT_EQ(set_home(0, node, 0), EINVAL);
	for (int bit = 2; bit < 32; bit++)
		EXPECT_EQ(set_home(0, -1, 1U << bit), EINVAL);

	attr = naming(FIRST, 0);
	for (attr.size = 48; attr.size < 64; attr.size++)
		EXPECT_EQ(set_attr(0, &attr), EINVAL);

	for (attr.policy = 0; attr.policy < POLICY_AFFINE; attr.policy++) {
		if (attr.policy == SCHED_OTHER || attr.policy == SCHED_BATCH ||
		    attr.policy == SCHED_IDLE)
			EXPECT_EQ(set_attr(0, &attr), EINVAL);
	}

	EXPECT_EQ(home_of(0), LAST);
	EXPECT_EQ(attr_of(0).home_flags, HOME_FIXED);
}

TEST_F(abi, home_needs_an_allowed_cpu)
{
	need_nodes(2);
	pin_to_node(0, FIRST);
	EXPECT_EQ(set_home(0, SECOND, 0), EINVAL);
	EXPECT_EQ(sched_getscheduler(0), SCHED_OTHER);
	EXPECT_EQ(set_home(0, FIRST, 0), 0);
}

TEST_F(abi, other_policies_read_zeroes)
{
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_EQ(set_policy(0, SCHED_BATCH, 0), 0);
	EXPECT_EQ(attr_of(0).home, 0);
	EXPECT_EQ(attr_of(0).home_flags, 0);
	EXPECT_EQ(task_stat(0, "home_fixed"), 0);

	enter_class();
	EXPECT_EQ(attr_of(0).home_flags, 0);
}

TEST_F(abi, home_is_not_in_the_affinity_mask)
{
	cpu_set_t set;

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	sched_getaffinity(0, sizeof(set), &set);
	EXPECT_EQ(CPU_COUNT(&set), topo.nr_cpus);
}

TEST_F(abi, naming_for_another_needs_ptrace_access)
{
	pid_t root, open, closed;

	need_root();
	root = start_sleeper();
	become_nobody();
	open = start_sleeper();
	prctl(PR_SET_DUMPABLE, 0);
	closed = start_sleeper();

	EXPECT_EQ(set_policy(root, POLICY_AFFINE, 0), EPERM);
	EXPECT_EQ(set_home(root, LAST, 0), EPERM);
	EXPECT_EQ(set_home(open, LAST, 0), 0);
	EXPECT_EQ(home_of(open), LAST);
	EXPECT_EQ(set_home(closed, LAST, 0), EPERM);
	EXPECT_EQ(sched_getscheduler(closed), SCHED_OTHER);
	EXPECT_EQ(set_policy(closed, POLICY_AFFINE, 0), 0);
	EXPECT_EQ(set_home(0, LAST, 0), 0);
}

TEST_F(abi, kernel_threads_are_refused)
{
	need_root();
	if (read_value("Kthread", "/proc/2/status") != 1)
		skip("needs the initial pid namespace");

	EXPECT_EQ(set_home(2, LAST, 0), EINVAL);
	EXPECT_EQ(set_policy(2, POLICY_AFFINE, 0), EINVAL);
	enter_class();
}

TEST_F(abi, fixed_home_is_inherited)
{
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);

	for (enum job_start how = BY_EXEC; how <= BY_THREAD; how++)
		jobs_start(3, &(struct job_spec){ .start = how, .bytes = MIB / 4 });
	jobs_wait_ready();

	for_each_job(job) {
		EXPECT_EQ(home_of(job->tid), LAST);
		EXPECT_EQ(attr_of(job->tid).home_flags, HOME_FIXED);
	}
}

static void child_is_together(void)
{
	EXPECT_EQ(attr_of(0).home_flags, HOME_TOGETHER);
	EXPECT_EQ(task_stat(0, "group"), task_stat(getppid(), "group"));
}

TEST_F(abi, together_is_inherited_until_it_is_cleared)
{
	EXPECT_TRUE(task_says(0, "group", "-1"));
	EXPECT_EQ(set_home(0, -1, HOME_TOGETHER), 0);
	EXPECT_GT(task_stat(0, "group"), 0);
	start_sleeper();
	in_child(child_is_together);

	EXPECT_EQ(set_home(0, -1, 0), 0);
	EXPECT_EQ(attr_of(start_sleeper()).home_flags, 0);
	EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	EXPECT_TRUE(task_says(0, "group", "-1"));
}

TEST_F(abi, together_does_not_release_a_fixed_home)
{
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_EQ(set_home(0, -1, HOME_TOGETHER), EINVAL);
	EXPECT_EQ(set_home(0, -1, HOME_FIXED | HOME_TOGETHER), 0);
	EXPECT_EQ(attr_of(0).home_flags, HOME_FIXED | HOME_TOGETHER);
	EXPECT_EQ(home_of(0), LAST);
}

/* Placement would never choose that node, which is full. */
TEST_F(abi, named_home_survives_exec)
{
	char line[32];

	need_nodes(2);

	/* The balancer is free to move a small task from there, if the exec is slow to come. */
	set_tunable("balance_interval_ms", 0);
	jobs_start_fixed(topo.cpus_on[SECOND], SECOND);
	jobs_wait_ready();

	EXPECT_EQ(set_home(0, SECOND, 0), 0);
	EXPECT_NE(home_of(job_start(&(struct job_spec){ .start = BY_FORK })->tid), SECOND);

	snprintf(line, sizeof(line), "home %d", SECOND);
	execlp("grep", "grep", "-qx", line, "/proc/self/sched_affine", NULL);
	skip("needs grep");
}

static void child_is_reset(void)
{
	EXPECT_EQ(sched_getscheduler(0), SCHED_OTHER);
	EXPECT_EQ(attr_of(0).nice, 19);
	EXPECT_EQ(attr_of(0).home_flags, 0);
	EXPECT_TRUE(task_says(0, "home", "-1"));
}

TEST_F(abi, reset_on_fork_keeps_positive_nice)
{
	struct attr attr = naming(LAST, HOME_FIXED);

	attr.flags |= FLAG_RESET_ON_FORK;
	attr.nice = 19;
	EXPECT_EQ(set_attr(0, &attr), 0);
	in_child(child_is_reset);
	EXPECT_EQ(home_of(0), LAST);
}

static uint64_t mostly(unsigned int *seed, uint64_t likely)
{
	uint64_t wild = (uint64_t)rand_r(seed) << 33 ^ (uint64_t)rand_r(seed) << 2 ^ rand_r(seed);

	return rand_r(seed) % 12 ? likely : wild >> rand_r(seed) % 64;
}

/* $SEED repeats a run. */
TEST_F(abi, random_requests_fail_cleanly)
{
	unsigned int seed = getenv("SEED") ? strtoul(getenv("SEED"), NULL, 0) : now_ns();
	static struct { struct attr attr; char tail[8192]; } buf;
	int homes = 0, refused = 0;
	pid_t pid;

	ksft_print_msg("  SEED=%u\n", seed);
	become_nobody();
	pid = start_sleeper();
	sleep_ms(100);

	for (int i = 0; i < 5000; i++) {
		struct attr before = attr_of(pid), after;
		int error;

		buf.attr = (struct attr){
			.size = mostly(&seed, rand_r(&seed) % 2 ? 64 : 44 + rand_r(&seed) % 32),
			.policy = mostly(&seed, i % 4 ? POLICY_AFFINE : rand_r(&seed) % 4),
			.flags = mostly(&seed, rand_r(&seed) & 0x98) & ~FLAG_RESET_ON_FORK,
			.nice = mostly(&seed, before.nice),
			.priority = mostly(&seed, 0),
			.runtime = mostly(&seed, 0),
			.home = mostly(&seed, rand_r(&seed) % (LAST + 4) - 2),
			.home_flags = mostly(&seed, rand_r(&seed) % 4),
		};
		buf.tail[rand_r(&seed) % 2] = mostly(&seed, 0);
		if (buf.attr.policy == SCHED_IDLE)
			continue;

		error = set_attr(pid, &buf.attr);
		after = attr_of(pid);
		refused += !!error;
		homes += !error && (buf.attr.flags & FLAG_HOME_NODE);

		EXPECT_TRUE(!error || error == EINVAL || error == EPERM || error == E2BIG ||
			    error == EOPNOTSUPP);
		EXPECT_TRUE(!error || !memcmp(&before, &after, sizeof(after)));
		EXPECT_TRUE(after.policy != POLICY_AFFINE || topo.cpus_on[after.home % MAX_NODES]);
	}

	EXPECT_MIN("homes set", homes, 50);
	EXPECT_MIN("requests refused", refused, 50);
}
