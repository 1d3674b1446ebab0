// SPDX-License-Identifier: GPL-2.0
/*
 * The policy needs no privilege, so one user must not be able to hurt another with it.
 */
#include <pthread.h>
#include <time.h>

#include "fixture.h"
#include "workloads/workloads.h"

AFFINE_FIXTURE(neighbour, need_even_nodes(2, 2));

#define CROWD		1000
#define SLEEPERS	10000
#define MEASURE_MS	3000

/* Tasks that are started together, and that work until they are killed. */
struct gang {
	int nr;
	pid_t pid[CROWD];
};

/* They start only when all are there, or the caller would have to compete with them. */
static void gang_start(struct gang *gang, int nr, const char *group, void (*work)(void))
{
	int go[2];
	char byte;

	EXPECT_EQ(pipe(go), 0);
	EXPECT_EQ(join_cgroup(group, 0), 0);

	for (gang->nr = 0; gang->nr < nr; gang->nr++) {
		gang->pid[gang->nr] = fork();
		if (gang->pid[gang->nr] < 0)
			err(1, "fork");
		if (!gang->pid[gang->nr]) {
			close(go[1]);
			become_nobody();
			if (!read(go[0], &byte, 1))
				work();
			_exit(1);
		}
	}

	EXPECT_EQ(join_cgroup(CGROUP_ROOT, 0), 0);
	set_policy(0, SCHED_OTHER, 0);
	close(go[0]);
	close(go[1]);
}

static void gang_kill(struct gang *gang)
{
	for (int i = 0; i < gang->nr; i++)
		kill(gang->pid[i], SIGKILL);
	for (int i = 0; i < gang->nr; i++)
		EXPECT_EQ(wait_for(gang->pid[i]), 128 + SIGKILL);
}

static void spin(void)
{
	struct area area;

	area_create(&area, MIB / 64);
	for (;;)
		work_for_ms(&area, 1000);
}

/* Each tick finds it away from home, with all its memory on the wrong node. */
static void flipper(void)
{
	struct area area;

	area_create(&area, 8 * MIB);
	for (int flips = 0;; flips++) {
		set_home(0, topo.node[flips % topo.nr_nodes], 0);
		if (flips % 11 == 0)
			work_for_ms(&area, 1);
	}
}

/* The CPUs that @group uses, on average, from a second from now. */
static double cpus_used(const char *group)
{
	long long before;
	uint64_t start;

	sleep_ms(1000);
	start = now_ns();
	before = read_value("usage_usec", "%s/cpu.stat", group);
	sleep_ms(MEASURE_MS);
	return (read_value("usage_usec", "%s/cpu.stat", group) - before) * 1e3 / (now_ns() - start);
}

/* Two users of equal weight: one with a normal hog for each CPU, and the gang. */
static void check_share(int nr, void (*work)(void), bool fixed)
{
	const char *victim = make_cgroup("victim", "cpu"), *abuser = make_cgroup("abuser", "cpu");
	static struct gang hogs, gang;
	double normal;

	gang_start(&hogs, topo.nr_cpus, victim, spin);

	gang_start(&gang, nr, abuser, spin);
	normal = percent(cpus_used(abuser), topo.nr_cpus);
	log_control("its share, %", normal);
	gang_kill(&gang);

	EXPECT_EQ(set_home(0, FIRST, fixed ? HOME_FIXED : 0), 0);
	gang_start(&gang, nr, abuser, work);
	EXPECT_MAX("its share, %", percent(cpus_used(abuser), topo.nr_cpus),
		   (normal > 50 ? normal : 50) + 3);
}

TEST_F(neighbour, fixed_crowd_gains_no_share)
{
	check_share(CROWD, spin, true);
}

TEST_F(neighbour, flipping_gains_no_share)
{
	check_share(topo.nr_cpus, flipper, false);
}

static void check_quota(int nr, void (*work)(void), bool fixed)
{
	const char *abuser = make_cgroup("abuser", "cpu");
	static struct gang gang;

	EXPECT_EQ(set_home(0, FIRST, fixed ? HOME_FIXED : 0), 0);
	gang_start(&gang, nr, abuser, work);
	set_quota(abuser, "200000 100000");
	EXPECT_RANGE("CPUs used, of a quota of 2", cpus_used(abuser), 1.8, 2.1);
}

TEST_F(neighbour, fixed_crowd_escapes_no_quota)
{
	check_quota(CROWD, spin, true);
}

TEST_F(neighbour, flipping_escapes_no_quota)
{
	check_quota(topo.nr_cpus, flipper, false);
}

/* The sum of @nr numbers from word @first on, on the lines of @path that @counts. */
static long long sum_lines(const char *path, bool (*counts)(const char *line), int first, int nr)
{
	FILE *file = fopen(path, "r");
	long long sum = 0;
	char *line = NULL;
	size_t size;

	if (!file)
		skip("needs CONFIG_SCHEDSTATS");

	while (getline(&line, &size, file) > 0) {
		char *word = counts(line) ? strtok(line, " ") : NULL;

		for (int i = 0; word && i < first + nr; i++, word = strtok(NULL, " "))
			sum += i >= first ? atoll(word) : 0;
	}

	free(line);
	fclose(file);
	return sum;
}

static bool is_ipi(const char *line)
{
	return strstr(line, "Rescheduling") || strstr(line, "Function call");
}

static bool is_domain(const char *line)
{
	return !strncmp(line, "domain", 6);
}

static long long ipis(void)
{
	return sum_lines("/proc/interrupts", is_ipi, 1, topo.nr_cpus);
}

static long long failed_active_balances(void)
{
	return sum_lines("/proc/schedstat", is_domain, 37, 1);
}

/* The stopper threads are among the first tasks of all. */
static long long stopper_runs(void)
{
	long long runs = 0;
	char name[32];

	for (int pid = 1; pid < 100 + 20 * topo.nr_cpus; pid++) {
		FILE *file;

		snprintf(name, sizeof(name), "/proc/%d/comm", pid);
		file = fopen(name, "r");
		if (file && fgets(name, sizeof(name), file) && !strncmp(name, "migration/", 10))
			runs += read_value("voluntary_ctxt_switches", "/proc/%d/status", pid);
		if (file)
			fclose(file);
	}

	if (!runs)
		skip("needs the initial pid namespace");
	return runs;
}

/* The gang's side effects are bounded by the ticks for which it runs, whatever it does. */
static void check_side_effects(int nr, void (*work)(void), double max_mib)
{
	const char *abuser = make_cgroup("abuser", "cpu");
	long long stops, calls, pages;
	static struct gang gang;
	struct timespec tick;
	double ticks;

	gang_start(&gang, nr, abuser, work);
	sleep_ms(1000);
	stops = stopper_runs();
	calls = ipis();
	pages = pools_sum("pages_in");

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	ticks = cpus_used(abuser) * (1000 + MEASURE_MS) * MSEC / tick.tv_nsec;

	EXPECT_MAX("stopper runs a tick", (stopper_runs() - stops) / ticks, 2);
	EXPECT_MAX("IPIs a tick", (ipis() - calls) / ticks, 5);
	EXPECT_MAX("MiB moved for each task",
		   (double)(pools_sum("pages_in") - pages) * getpagesize() / MIB / nr, max_mib);
}

TEST_F(neighbour, fixed_crowd_causes_no_storm)
{
	EXPECT_EQ(set_home(0, FIRST, HOME_FIXED), 0);
	check_side_effects(CROWD, spin, 0);
}

/* In 4 s there is time for 3 passes at most, over 8 MiB each. */
TEST_F(neighbour, flipping_causes_no_storm)
{
	check_side_effects(topo.nr_cpus / 2, flipper, 3 * 8);
}

TEST_F(neighbour, flipping_starves_no_migration)
{
	static struct gang gang;
	struct area area;

	gang_start(&gang, topo.nr_cpus - 1, make_cgroup("abuser", "cpu"), flipper);
	pin_to_node(0, FIRST);
	area_create(&area, 64 * MIB);
	unpin(0);

	set_numa_balancing(0);
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_IN_TIME("90% are there", WORK_UNTIL(&area, area_share(&area, LAST) >= 90, 5000));
}

TEST_F(neighbour, light_crowd_drives_nobody_out)
{
	struct job_spec spec = { .bytes = 8 * MIB, .set_home = true, .home = FIRST };

	job_start(&spec);
	spec.bytes = MIB / 4;
	spec.home_flags = HOME_FIXED;
	spec.nice = 19;
	jobs_start(2 * topo.nr_cpus, &spec);

	sleep_ms(6000);
	EXPECT_EQ(task_stat(jobs[1].tid, "home_changes"), 0);
}

static void all_fixed_to_one_node(void)
{
	if (home_of(0) >= 0)
		set_home(0, FIRST, HOME_FIXED);
	jobs_settle(topo.nr_cpus, &hog);
	EXPECT_MIN("all CPUs busy, %", busy_pct(1000), 95);
}

static void one_job_too_many(void)
{
	jobs_settle(topo.nr_cpus + 1, &hog);
	EXPECT_MIN("all CPUs busy, %", busy_pct(1000), 95);
}

static void build_beside_nice_hogs(void)
{
	struct params params = { .jobs = topo.nr_cpus, .steps = 10 * topo.nr_cpus, .hogs = 1,
				 .hog_nice = 19 };

	run_build(&params, &(struct result){});
	jobs_reset();
}

static long long failures_during(void (*load)(void), int policy)
{
	long long failed = failed_active_balances();

	EXPECT_EQ(set_policy(0, policy, 0), 0);
	load();
	failed = failed_active_balances() - failed;
	jobs_stop();
	set_policy(0, SCHED_OTHER, 0);
	sleep_ms(300);
	return failed;
}

/* A class that refuses fair's moves in the wrong way has fair wake the stopper in vain. */
TEST_F(neighbour, fair_is_not_driven_to_active_balance)
{
	void (*loads[])(void) = { all_fixed_to_one_node, one_job_too_many, build_beside_nice_hogs };

	set_number("/proc/sys/kernel/sched_schedstats", 1);

	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		long long normal = failures_during(loads[i], SCHED_OTHER);

		log_control("failed active balances", normal);
		EXPECT_MAX("failed active balances", failures_during(loads[i], POLICY_AFFINE),
			   2 * normal + topo.nr_cpus);
	}
}

static void *sleeper(void *arg)
{
	sleep_for_ever();
}

static uint64_t cpu_time_of(pid_t pid)
{
	struct timespec ts = {};
	clockid_t clock;

	EXPECT_TRUE(!clock_getcpuclockid(pid, &clock) && !clock_gettime(clock, &ts));
	return ts.tv_sec * 1000 * MSEC + ts.tv_nsec;
}

static void start_sleepers(void)
{
	pthread_attr_t attr;
	pthread_t thread;

	enter_class();
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, sysconf(_SC_THREAD_STACK_MIN));
	pthread_attr_setguardsize(&attr, 0);
	for (int i = 1; i < SLEEPERS; i++)
		EXPECT_EQ(pthread_create(&thread, &attr, sleeper, NULL), 0);
	sleeper(NULL);
}

TEST_F(neighbour, sleepers_cost_nothing)
{
	long long homed = pools_sum("homed_tasks"), switches = read_value("ctxt", "/proc/stat");
	uint64_t used;
	pid_t pid;

	if (read_value("", "/proc/sys/kernel/pid_max") < 2 * SLEEPERS)
		set_number("/proc/sys/kernel/pid_max", 2 * SLEEPERS);
	sleep_ms(2000);
	switches = read_value("ctxt", "/proc/stat") - switches;
	log_control("context switches in 2 s before", switches);

	pid = fork();
	if (!pid)
		start_sleepers();
	EXPECT_GE(WAIT_FOR(pools_sum("homed_tasks") >= homed + SLEEPERS, 60000), 0);
	sleep_ms(1000);

	used = cpu_time_of(pid);
	switches += read_value("ctxt", "/proc/stat");
	sleep_ms(2000);
	EXPECT_MAX("more context switches", read_value("ctxt", "/proc/stat") - switches, 100);
	EXPECT_MAX("their CPU time, ns", cpu_time_of(pid) - used, 0);
	EXPECT_MAX("the pools' load", pools_sum("load"), 0);

	enter_class();
	jobs_settle(topo.nr_cpus, &hog);
	EXPECT_TRUE(homes_are_even());
}
