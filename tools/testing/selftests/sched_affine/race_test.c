// SPDX-License-Identifier: GPL-2.0
/*
 * Paths on which a new class is most likely to corrupt something. They are meant for a
 * kernel with lockdep and KASAN, whose log is part of the verdict.
 */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "fixture.h"

AFFINE_FIXTURE(race, NULL);

#define RACE_MS		5000
#define TASKS		12

#ifndef PR_SCHED_CORE
#define PR_SCHED_CORE	62
#endif

#define for_a_while() for (uint64_t end = now_ns() + RACE_MS * MSEC; now_ns() < end;)

/* A count of rounds for each task. */
static unsigned long *rounds;

static int any_node(void)
{
	return topo.node[rand() % topo.nr_nodes];
}

/* Fork a task that does @round again and again, and counts that in @slot. */
static pid_t start_loop(int slot, void (*round)(void))
{
	pid_t pid;

	rounds = rounds ?: shared_alloc(TASKS * sizeof(*rounds));
	pid = fork();
	while (!pid) {
		round();
		__atomic_add_fetch(&rounds[slot], 1, __ATOMIC_RELAXED);
	}
	return pid;
}

/* Every job, and each of the first @nr loops, is still making progress. */
static void check_progress(int nr)
{
	jobs_mark();
	for (int slot = 0; slot < nr; slot++)
		__atomic_store_n(&rounds[slot], 0, __ATOMIC_RELAXED);

	for (int slot = 0; slot < nr; slot++)
		EXPECT_GE(WAIT_FOR(__atomic_load_n(&rounds[slot], __ATOMIC_RELAXED), 60000), 0);
	for_each_job(job)
		EXPECT_GE(WAIT_FOR(job_usage(job).cpu_ns, 60000), 0);
	EXPECT_TRUE(recount_agrees());
}

static void nap(void)
{
	usleep(500);
}

/* Short sleepers beside hogs are often dequeued late, and under a quota often in limbo. */
TEST_F(race, throttled_sleepers_are_changed_and_killed)
{
	const char *groups[2] = { make_cgroup("tight", "cpu"), make_cgroup("free", "cpu") };
	struct job_spec spec = hog;
	pid_t pid[TASKS];

	set_quota(groups[0], "5000 100000");
	snprintf(spec.cgroup, sizeof(spec.cgroup), "%s", groups[0]);
	enter_class();
	jobs_start(2, &spec);
	jobs_start(topo.nr_cpus, &hog);
	for (int slot = 0; slot < TASKS; slot++)
		pid[slot] = start_loop(slot, nap);

	for_a_while() {
		int slot = rand() % TASKS;

		join_cgroup(groups[rand() % 2], pid[slot]);
		EXPECT_EQ(set_policy(pid[slot], rand() % 3 ? POLICY_AFFINE : SCHED_OTHER, 0), 0);
		EXPECT_EQ(rand() % 2 ? pin_to_node(pid[slot], any_node()) : unpin(pid[slot]), 0);
		set_home(pid[slot], any_node(), 0);

		if (rand() % 8 == 0) {
			kill(pid[slot], SIGKILL);
			wait_for(pid[slot]);
			pid[slot] = start_loop(slot, nap);
		}
	}

	set_quota(groups[0], "50000 100000");
	check_progress(TASKS);
}

TEST_F(race, fifo_sleeper_shares_a_cpu)
{
	struct job_spec spec = { .bytes = MIB / 4, .pin = true, .cpu = sched_getcpu() };
	pid_t fifo;

	need_root();
	enter_class();
	jobs_start(2, &spec);
	fifo = start_loop(0, nap);
	pin(fifo, spec.cpu);
	pin(start_loop(1, nap), spec.cpu);

	for_a_while() {
		EXPECT_EQ(set_policy(fifo, rand() % 4 ? SCHED_FIFO : POLICY_AFFINE, 0), 0);
		sleep_ms(20);
	}
	check_progress(2);
}

TEST_F(race, core_cookies_stall_nobody)
{
	/* PR_SCHED_CORE_CREATE, for one thread. */
	if (prctl(PR_SCHED_CORE, 1, 0, 0, 0))
		skip("needs CONFIG_SCHED_CORE and SMT");

	enter_class();
	jobs_start(topo.nr_cpus + 1, &hog);
	start_loop(0, nap);
	jobs_wait_ready();

	for_a_while() {
		pid_t tid = jobs[1 + rand() % jobs_count()].tid;

		EXPECT_EQ(prctl(PR_SCHED_CORE, 1, tid, 0, 0), 0);
		EXPECT_EQ(set_home(tid, any_node(), 0), 0);
		sleep_ms(20);
	}
	check_progress(1);
}

/* Put @job on the second node, and see how much of the next second it spends on the first. */
static double returned_pct(struct job *job)
{
	EXPECT_EQ(pin_to_node(job->tid, SECOND), 0);
	EXPECT_EQ(unpin(job->tid), 0);
	jobs_measure(1000);
	return node_pct(job, FIRST);
}

/* Each core at home has a hog on one thread, and would have to idle that for another cookie. */
TEST_F(race, returning_respects_core_cookies)
{
	struct job_spec spec = { .bytes = MIB / 4, .pin = true };
	struct job *job;
	cpu_set_t cpus;

	need_nodes(2);
	if (prctl(PR_SCHED_CORE, 1, 0, 0, 0))
		skip("needs CONFIG_SCHED_CORE and SMT");

	node_cpuset(FIRST, &cpus);
	for (spec.cpu = 0; spec.cpu < CPU_SETSIZE; spec.cpu++)
		if (CPU_ISSET(spec.cpu, &cpus) && core_of(spec.cpu) == spec.cpu)
			job_start(&spec);

	job = job_start(&hog);
	jobs_wait_ready();
	EXPECT_EQ(set_home(job->tid, FIRST, HOME_FIXED), 0);
	EXPECT_MIN("at home with the same cookie, %", returned_pct(job), 50);

	EXPECT_EQ(prctl(PR_SCHED_CORE, 1, job->tid, 0, 0), 0);
	EXPECT_MAX("at home with another, %", returned_pct(job), 5);
}

static int shared_fd;

/* Tasks that share a file offset hold a mutex for the whole read. */
static void read_shared_file(void)
{
	static char buffer[MIB];

	if (read(shared_fd, buffer, sizeof(buffer)) <= 0)
		lseek(shared_fd, 0, SEEK_SET);
}

/* Proxy execution lends the waiters to the owner's CPU, which may be on another node. */
TEST_F(race, mutex_waiters_keep_their_homes)
{
	pid_t pid[TASKS];

	shared_fd = memfd_create("shared", 0);
	EXPECT_EQ(posix_fallocate(shared_fd, 0, 4 * MIB), 0);
	enter_class();
	jobs_start(topo.nr_cpus, &hog);

	for (int slot = 0; slot < TASKS; slot++) {
		pid[slot] = start_loop(slot, read_shared_file);
		EXPECT_EQ(set_home(pid[slot], topo.node[slot % topo.nr_nodes], HOME_FIXED), 0);
	}

	for_a_while() {
		EXPECT_EQ(set_home(pid[TASKS - 1], any_node(), 0), 0);
		set_policy(pid[TASKS - 2], rand() % 2 ? POLICY_AFFINE : SCHED_OTHER, 0);
		sleep_ms(5);
	}

	check_progress(TASKS);
	for (int slot = 0; slot < TASKS - 2; slot++)
		EXPECT_EQ(home_of(pid[slot]), topo.node[slot % topo.nr_nodes]);
}

static void *exec_true(void *arg)
{
	execlp("true", "true", NULL);
	return arg;
}

/* Each of these may fail for want of a pid. */
static void start_and_end_badly(void)
{
	pthread_t thread;
	pid_t pid = vfork();

	if (!pid) {
		execl("/no/such/file", "none", NULL);
		_exit(0);
	}
	if (pid > 0)
		wait_for(pid);

	pid = fork();
	if (!pid) {
		if (!pthread_create(&thread, NULL, exec_true, NULL))
			sleep_for_ever();
		_exit(0);
	}
	if (pid > 0) {
		usleep(rand() % 20000);
		kill(pid, SIGKILL);
		wait_for(pid);
	}
}

TEST_F(race, forks_and_execs_fail_and_are_killed)
{
	const char *group = make_cgroup("few", "pids");

	set_tunable("balance_interval_ms", 1);
	set_tunable("rotate_lag_ms", 1);
	enter_class();
	for (int slot = 0; slot < TASKS / 2; slot++)
		EXPECT_EQ(join_cgroup(group, start_loop(slot, start_and_end_badly)), 0);
	EXPECT_EQ(write_file("10", "%s/pids.max", group), 0);

	sleep_ms(RACE_MS);
	check_progress(TASKS / 2);
	EXPECT_MIN("forks refused", read_value("max", "%s/pids.events", group), 1);
}

static void wake_poller(int ring)
{
	syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0);
	sleep_ms(20);
}

/* The polling thread of a ring runs in the class, and never goes to user space. */
TEST_F(race, io_thread_runs_its_work)
{
	struct io_uring_params params = { .flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 60000 };
	int home = LAST, ring;
	long long returns;
	char ran[32];
	pid_t tid = 0;

	need_nodes(2);
	EXPECT_EQ(set_home(0, FIRST, HOME_FIXED), 0);
	ring = syscall(SYS_io_uring_setup, 4, &params);
	if (ring < 0)
		skip("needs io_uring");

	WAIT_FOR((tid = read_value("SqThread", "/proc/self/fdinfo/%d", ring)) > 0, 10000);

	/* A wakeup is lost if it comes before the thread first sleeps. */
	snprintf(ran, sizeof(ran), "node%d_runtime_ns", FIRST);
	EXPECT_GE(WAIT_DOING(wake_poller(ring), task_stat(tid, ran) > 500 * 1000000LL, 10000), 0);

	returns = pool_stat(home, "return_in");
	EXPECT_EQ(set_home(tid, home, HOME_FIXED), 0);
	EXPECT_GE(WAIT_FOR(pool_stat(home, "return_in") > returns, 10000), 0);
}
