// SPDX-License-Identifier: GPL-2.0
/*
 * The system call interface, with the exact error for each bad argument.
 */
#include <limits.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/test.h"

static int last_node(void)
{
	return topo.node[topo.nr_nodes - 1];
}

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
	CHECK_EQ(get_attr(pid, &attr), 0);
	return attr;
}

static pid_t start_sleeper(void)
{
	pid_t pid = fork();

	if (!pid)
		for (;;)
			pause();
	return pid;
}

static void both_calls_enter_without_privilege(void)
{
	struct sched_param param = {};

	become_nobody();
	CHECK_EQ(sched_setscheduler(0, POLICY_AFFINE, &param), 0);
	CHECK_EQ(sched_getscheduler(0), POLICY_AFFINE);
	CHECK_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	CHECK_EQ(set_policy(0, POLICY_AFFINE, 0), 0);
	CHECK_EQ(attr_of(0).policy, POLICY_AFFINE);
	CHECK_EQ(attr_of(0).size, 64);
}

static void priority_is_zero(void)
{
	struct sched_param param = { .sched_priority = 1 };

	CHECK_EQ(sched_get_priority_min(POLICY_AFFINE), 0);
	CHECK_EQ(sched_get_priority_max(POLICY_AFFINE), 0);
	CHECK(sched_setscheduler(0, POLICY_AFFINE, &param) && errno == EINVAL);
}

static void nice_and_slice_work_as_usual(void)
{
	struct attr attr = { .size = 48, .policy = POLICY_AFFINE, .nice = 7, .runtime = 5 * MSEC };
	struct rlimit none = {};

	setrlimit(RLIMIT_NICE, &none);
	become_nobody();
	CHECK_EQ(set_attr(0, &attr), 0);
	CHECK_EQ(attr_of(0).nice, 7);
	CHECK_EQ(attr_of(0).runtime, 5 * MSEC);
	CHECK_EQ(set_policy(0, POLICY_AFFINE, 6), EPERM);
}

static void home_starts_where_the_task_runs(void)
{
	pin_to_node(0, last_node());
	enter_class();
	CHECK_EQ(home_of(0), last_node());
	CHECK_EQ(attr_of(0).home_flags, 0);
}

static void home_is_kept_without_the_flag(void)
{
	struct sched_param param = {};
	struct attr attr;

	CHECK_EQ(set_home(0, last_node(), HOME_FIXED), 0);
	CHECK_EQ(set_policy(0, POLICY_AFFINE, 1), 0);
	CHECK_EQ(setpriority(PRIO_PROCESS, 0, 2), 0);
	CHECK_EQ(sched_setparam(0, &param), 0);
	CHECK_EQ(sched_setscheduler(0, POLICY_AFFINE, &param), 0);

	/* Get, then set, by a new program and by an old one. */
	attr = attr_of(0);
	CHECK_EQ(attr.flags, 0);
	attr.nice++;
	attr.home = INT_MAX;
	CHECK_EQ(set_attr(0, &attr), 0);
	CHECK_EQ(syscall(SYS_sched_getattr, 0, &attr, 56, 0), 0);
	CHECK_EQ(attr.size, 56);
	CHECK_EQ(set_attr(0, &attr), 0);

	CHECK_EQ(home_of(0), last_node());
	CHECK_EQ(attr_of(0).home_flags, HOME_FIXED);
}

static void minus_one_fixes_and_releases(void)
{
	CHECK_EQ(set_home(0, -1, HOME_FIXED), 0);
	CHECK(home_of(0) >= 0);
	CHECK_EQ(attr_of(0).home_flags, HOME_FIXED);

	CHECK_EQ(set_home(0, last_node(), HOME_FIXED), 0);
	CHECK_EQ(set_home(0, -1, 0), 0);
	CHECK_EQ(home_of(0), last_node());
	CHECK_EQ(attr_of(0).home_flags, 0);
}

static void keep_flags_change_only_the_home(void)
{
	struct attr attr = naming(last_node(), HOME_FIXED);

	attr.flags |= FLAG_KEEP_PARAMS;
	CHECK_EQ(set_attr(0, &attr), EINVAL);
	attr.flags |= FLAG_KEEP_POLICY;
	CHECK_EQ(set_attr(0, &attr), EINVAL);

	CHECK_EQ(set_policy(0, POLICY_AFFINE, 3), 0);
	attr.policy = SCHED_BATCH;
	CHECK_EQ(set_attr(0, &attr), 0);
	CHECK_EQ(home_of(0), last_node());
	CHECK_EQ(attr_of(0).nice, 3);
}

static void bad_homes_are_refused(void)
{
	static const int nodes[] = { -2, INT_MIN, 1024, 1025, INT_MAX };
	struct attr attr;

	CHECK_EQ(set_home(0, last_node(), HOME_FIXED), 0);

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		CHECK_EQ(set_home(0, nodes[i], 0), EINVAL);
	for (int node = 0; node < MAX_NODES; node++)
		if (!topo.cpus_on[node])
			CHECK_EQ(set_home(0, node, 0), EINVAL);
	for (int bit = 2; bit < 32; bit++)
		CHECK_EQ(set_home(0, -1, 1U << bit), EINVAL);

	attr = naming(topo.node[0], 0);
	for (attr.size = 48; attr.size < 64; attr.size++)
		CHECK_EQ(set_attr(0, &attr), EINVAL);

	for (attr.policy = 0; attr.policy < POLICY_AFFINE; attr.policy++) {
		if (attr.policy == SCHED_OTHER || attr.policy == SCHED_BATCH ||
		    attr.policy == SCHED_IDLE)
			CHECK_EQ(set_attr(0, &attr), EINVAL);
	}

	CHECK_EQ(home_of(0), last_node());
	CHECK_EQ(attr_of(0).home_flags, HOME_FIXED);
}

static void home_needs_an_allowed_cpu(void)
{
	need_nodes(2);
	pin_to_node(0, topo.node[0]);
	CHECK_EQ(set_home(0, topo.node[1], 0), EINVAL);
	CHECK_EQ(sched_getscheduler(0), SCHED_OTHER);
	CHECK_EQ(set_home(0, topo.node[0], 0), 0);
}

static void other_policies_read_zeroes(void)
{
	CHECK_EQ(set_home(0, last_node(), HOME_FIXED), 0);
	CHECK_EQ(set_policy(0, SCHED_BATCH, 0), 0);
	CHECK_EQ(attr_of(0).home, 0);
	CHECK_EQ(attr_of(0).home_flags, 0);
	CHECK_EQ(task_stat(0, "home_fixed"), 0);

	enter_class();
	CHECK_EQ(attr_of(0).home_flags, 0);
}

static void home_is_not_in_the_affinity_mask(void)
{
	cpu_set_t set;

	CHECK_EQ(set_home(0, last_node(), HOME_FIXED), 0);
	sched_getaffinity(0, sizeof(set), &set);
	CHECK_EQ(CPU_COUNT(&set), topo.nr_cpus);
}

static void naming_for_another_needs_ptrace_access(void)
{
	pid_t root, open, closed;

	need_root();
	root = start_sleeper();
	become_nobody();
	open = start_sleeper();
	prctl(PR_SET_DUMPABLE, 0);
	closed = start_sleeper();

	CHECK_EQ(set_policy(root, POLICY_AFFINE, 0), EPERM);
	CHECK_EQ(set_home(root, last_node(), 0), EPERM);
	CHECK_EQ(set_home(open, last_node(), 0), 0);
	CHECK_EQ(home_of(open), last_node());
	CHECK_EQ(set_home(closed, last_node(), 0), EPERM);
	CHECK_EQ(sched_getscheduler(closed), SCHED_OTHER);
	CHECK_EQ(set_policy(closed, POLICY_AFFINE, 0), 0);
	CHECK_EQ(set_home(0, last_node(), 0), 0);
}

static void kernel_threads_are_refused(void)
{
	need_root();
	if (read_value("Kthread", "/proc/2/status") != 1)
		skip("needs the initial pid namespace");

	CHECK_EQ(set_home(2, last_node(), 0), EINVAL);
	CHECK_EQ(set_policy(2, POLICY_AFFINE, 0), EINVAL);
	enter_class();
}

static void fixed_home_is_inherited(void)
{
	CHECK_EQ(set_home(0, last_node(), HOME_FIXED), 0);

	for (enum job_start how = BY_EXEC; how <= BY_THREAD; how++)
		jobs_start(3, &(struct job_spec){ .start = how, .bytes = MIB / 4 });
	jobs_wait_ready();

	for_each_job(job) {
		CHECK_EQ(home_of(job->tid), last_node());
		CHECK_EQ(attr_of(job->tid).home_flags, HOME_FIXED);
	}
}

static void child_is_together(void)
{
	CHECK_EQ(attr_of(0).home_flags, HOME_TOGETHER);
	CHECK_EQ(task_stat(0, "group"), task_stat(getppid(), "group"));
}

static void together_is_inherited_until_it_is_cleared(void)
{
	CHECK(task_says(0, "group", "-1"));
	CHECK_EQ(set_home(0, -1, HOME_TOGETHER), 0);
	CHECK(task_stat(0, "group") > 0);
	start_sleeper();
	in_child(child_is_together);

	CHECK_EQ(set_home(0, -1, 0), 0);
	CHECK_EQ(attr_of(start_sleeper()).home_flags, 0);
	CHECK_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	CHECK(task_says(0, "group", "-1"));
}

static void together_does_not_release_a_fixed_home(void)
{
	CHECK_EQ(set_home(0, last_node(), HOME_FIXED), 0);
	CHECK_EQ(set_home(0, -1, HOME_TOGETHER), EINVAL);
	CHECK_EQ(set_home(0, -1, HOME_FIXED | HOME_TOGETHER), 0);
	CHECK_EQ(attr_of(0).home_flags, HOME_FIXED | HOME_TOGETHER);
	CHECK_EQ(home_of(0), last_node());
}

/* Placement would never choose that node, which is full. */
static void named_home_survives_exec(void)
{
	char line[32];

	need_nodes(2);

	/* The balancer is free to move a small task from there, if the exec is slow to come. */
	set_tunable("balance_interval_ms", 0);
	jobs_start_fixed(topo.cpus_on[topo.node[1]], topo.node[1]);
	jobs_wait_ready();

	CHECK_EQ(set_home(0, topo.node[1], 0), 0);
	CHECK(home_of(job_start(&(struct job_spec){ .start = BY_FORK })->tid) != topo.node[1]);

	snprintf(line, sizeof(line), "home %d", topo.node[1]);
	execlp("grep", "grep", "-qx", line, "/proc/self/sched_affine", NULL);
	skip("needs grep");
}

static void child_is_reset(void)
{
	CHECK_EQ(sched_getscheduler(0), SCHED_OTHER);
	CHECK_EQ(attr_of(0).nice, 19);
	CHECK_EQ(attr_of(0).home_flags, 0);
	CHECK(task_says(0, "home", "-1"));
}

static void reset_on_fork_keeps_positive_nice(void)
{
	struct attr attr = naming(last_node(), HOME_FIXED);

	attr.flags |= FLAG_RESET_ON_FORK;
	attr.nice = 19;
	CHECK_EQ(set_attr(0, &attr), 0);
	in_child(child_is_reset);
	CHECK_EQ(home_of(0), last_node());
}

static uint64_t mostly(unsigned int *seed, uint64_t likely)
{
	uint64_t wild = (uint64_t)rand_r(seed) << 33 ^ (uint64_t)rand_r(seed) << 2 ^ rand_r(seed);

	return rand_r(seed) % 12 ? likely : wild >> rand_r(seed) % 64;
}

/* $SEED repeats a run. */
static void random_requests_fail_cleanly(void)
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
			.home = mostly(&seed, rand_r(&seed) % (last_node() + 4) - 2),
			.home_flags = mostly(&seed, rand_r(&seed) % 4),
		};
		buf.tail[rand_r(&seed) % 2] = mostly(&seed, 0);
		if (buf.attr.policy == SCHED_IDLE)
			continue;

		error = set_attr(pid, &buf.attr);
		after = attr_of(pid);
		refused += !!error;
		homes += !error && (buf.attr.flags & FLAG_HOME_NODE);

		CHECK(!error || error == EINVAL || error == EPERM || error == E2BIG ||
		      error == EOPNOTSUPP);
		CHECK(!error || !memcmp(&before, &after, sizeof(after)));
		CHECK(after.policy != POLICY_AFFINE || topo.cpus_on[after.home % MAX_NODES]);
	}

	CHECK_MIN("homes set", homes, 50);
	CHECK_MIN("requests refused", refused, 50);
}

static const struct test tests[] = {
	CASE(both_calls_enter_without_privilege, NULL),
	CASE(priority_is_zero, NULL),
	CASE(nice_and_slice_work_as_usual, NULL),
	CASE(home_starts_where_the_task_runs, NULL),
	CASE(home_is_kept_without_the_flag, NULL),
	CASE(minus_one_fixes_and_releases, NULL),
	CASE(keep_flags_change_only_the_home, NULL),
	CASE(bad_homes_are_refused, NULL),
	CASE(home_needs_an_allowed_cpu, NULL),
	CASE(other_policies_read_zeroes, NULL),
	CASE(home_is_not_in_the_affinity_mask, NULL),
	CASE(naming_for_another_needs_ptrace_access, NULL),
	CASE(kernel_threads_are_refused, NULL),
	CASE(fixed_home_is_inherited, NULL),
	CASE(together_is_inherited_until_it_is_cleared, NULL),
	CASE(together_does_not_release_a_fixed_home, NULL),
	CASE(named_home_survives_exec, "placement=0"),
	CASE(reset_on_fork_keeps_positive_nice, NULL),
	CASE(random_requests_fail_cleanly, NULL),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
