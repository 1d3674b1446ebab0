// SPDX-License-Identifier: GPL-2.0
/*
 * Change everything at once, for $TORTURE_S seconds (default 30). Every task must make
 * progress and keep its memory. $SEED repeats the choices, though not their timing.
 *
 * What the machine lacks is left out, and named at the end: swap, a working directory on a
 * disk, or a memory block in ZONE_MOVABLE, for example.
 */
#include <glob.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "fixture.h"
#include "torture/worker.h"

AFFINE_FIXTURE(torture, need_nodes(2));

/*
 * For how long a process may go without running, or run within one step of its work. Elapsed
 * time says little: a step may reclaim 100 MiB under KASAN, with a small share of a CPU.
 */
#define SLOW_S		120

#define HUGE_POOL	"/sys/devices/system/node/node%d/hugepages/hugepages-2048kB/nr_hugepages"

/* With a CPU quota, with a cpuset, and with memory limits. */
static const char *groups[3];

static bool stopped(void)
{
	return __atomic_load_n(&board->stop, __ATOMIC_RELAXED);
}

static void keep_a_worker(int slot)
{
	set_policy(0, POLICY_AFFINE, 0);

	while (!stopped()) {
		bool killed = !pick(4);
		pid_t pid = fork();
		int status;

		if (pid < 0)
			err(1, "fork");
		if (!pid) {
			/* Pages stay charged where they were first used, so join before that. */
			if (slot & 1)
				join_cgroup(groups[2], getpid());
			run_worker(slot);
		}
		if (killed) {
			sleep_ms(pick(200));
			kill(pid, SIGKILL);
		}

		status = wait_for(pid);
		board->tid[slot] = 0;
		board->tid[SLOTS + slot] = 0;
		if (!killed || status != 128 + SIGKILL)
			EXPECT_EQ(status, 0);
		board->last_ns[slot] = now_ns();
		board->lives[slot] += !status;
	}
}

static void change_a_task(void)
{
	static const int policies[] = { POLICY_AFFINE, POLICY_AFFINE, SCHED_OTHER, SCHED_BATCH };
	pid_t tid = board->tid[pick(2 * SLOTS)];
	int node = topo.node[pick(topo.nr_nodes)];

	usleep(2000);
	if (!tid || getpgid(tid) != getpgid(0))
		return;

	switch (pick(8)) {
	case 0:
		set_policy(tid, policies[pick(4)], 0);
		break;
	case 1:
		board->homes_set += !set_home(tid, pick(4) ? node : -1, pick(4));
		break;
	case 2:
		setpriority(PRIO_PROCESS, tid, pick(10) - 5);
		break;
	case 3:
		pin_to_node(tid, node);
		break;
	case 4:
		pin(tid, topo.first_cpu[node]);
		break;
	case 5:
		join_cgroup(groups[pick(3)], tid);
		break;
	default:
		unpin(tid);
		task_stat(tid, "home");
	}
}

static const struct {
	const char *name;
	long value[3];
} knobs[] = {
	{ "enabled", { 0, 1, 1 } },
	{ "all", { 1, 0, 1 } },
	{ "placement", { 0, 1, 3 } },
	{ "imbalance_pct", { 0, 25, 1000 } },
	{ "attract", { 0, 1, 1 } },
	{ "steal_delay_ms", { 0, 0, 1000 } },
	{ "alloc_home", { 0, 1, 1 } },
	{ "balance_interval_ms", { 0, 1, 1 } },
	{ "follow_memory", { 0, 1, 1 } },
	{ "migrate_rate_mb_per_s", { 0, 1, 65536 } },
	{ "rotate_lag_ms", { 0, 1, 1 } },
};

static void change_a_setting(void)
{
	int knob = pick(ARRAY_SIZE(knobs));
	char text[32];

	set_tunable(knobs[knob].name, knobs[knob].value[pick(3)]);
	write_file(pick(2) ? "max" : "50000 100000", "%s/cpu.max", groups[0]);

	snprintf(text, sizeof(text), "%d", topo.first_cpu[FIRST]);
	write_file(pick(2) ? "\n" : text, "%s/cpuset.cpus", groups[1]);
	snprintf(text, sizeof(text), "%d", topo.node[pick(topo.nr_nodes)]);
	write_file(text, "%s/cpuset.mems", groups[1]);

	write_file(pick(8) ? "max" : "32M", "%s/memory.high", groups[2]);
	write_file(pick(2) ? "2" : "0", HUGE_POOL, topo.node[pick(topo.nr_nodes)]);

	pools_sum("load");
	sleep_ms(100);
}

/* Take some or all CPUs of a node away, and bring them back. */
static void plug_cpus(void)
{
	bool whole = pick(2);
	cpu_set_t cpus;

	node_cpuset(topo.node[1 + pick(topo.nr_nodes - 1)], &cpus);

	for (int online = 0; online <= 1; online++) {
		for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &cpus) && (whole || cpu & 1))
				set_cpu_online(cpu, online);
		sleep_ms(500);
	}
}

/* Take a block of movable memory away, and bring it back. */
static void plug_memory(void)
{
	static glob_t blocks;
	char path[96];

	sleep_ms(200);
	if (!blocks.gl_pathc && glob("/sys/devices/system/memory/memory[0-9]*", 0, NULL, &blocks))
		return;

	snprintf(path, sizeof(path), "%s", blocks.gl_pathv[pick(blocks.gl_pathc)]);
	if (read_value("Movable\n", "%s/valid_zones", path) ||
	    write_file("offline", "%s/state", path))
		return;

	board->offlinings++;
	sleep_ms(1000);
	EXPECT_EQ(write_file("online_movable", "%s/state", path), 0);
}

/* Go to some node, and exchange messages with a small child until it has followed. */
static void lead_a_partner(void)
{
	uint64_t end = now_ns() + 10000 * MSEC;
	char byte = 0;
	int pair[2];
	pid_t pid;

	set_home(0, -1, 0);
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
		err(1, "socketpair");

	pid = fork();
	if (pid < 0)
		err(1, "fork");

	close(pair[!!pid]);
	if (!pid) {
		while (read(pair[1], &byte, 1) == 1 && write(pair[1], &byte, 1) == 1)
			;
		_exit(0);
	}

	set_home(0, topo.node[pick(topo.nr_nodes)], HOME_FIXED);
	for (int i = 1; now_ns() < end && (i % 64 || home_of(pid) != home_of(0)); i++)
		if (write(pair[0], &byte, 1) != 1 || read(pair[0], &byte, 1) != 1)
			errx(1, "a partner has failed");

	close(pair[0]);
	EXPECT_EQ(wait_for(pid), 0);
	sleep_ms(1000);
}

static pthread_mutex_t pi_mutex;

static void *fifo_locker(void *arg)
{
	set_policy(0, SCHED_FIFO, 0);
	while (!stopped()) {
		pthread_mutex_lock(&pi_mutex);
		pthread_mutex_unlock(&pi_mutex);
		sleep_ms(10);
	}
	return arg;
}

static void lock_against_fifo(void)
{
	pthread_mutexattr_t attr;
	pthread_t thread;
	struct area area;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&pi_mutex, &attr);
	area_create(&area, 4 * MIB);
	pthread_create(&thread, NULL, fifo_locker, NULL);

	while (!stopped()) {
		pthread_mutex_lock(&pi_mutex);
		work_for_ms(&area, 10);
		set_home(0, topo.node[pick(topo.nr_nodes)], 0);
		pthread_mutex_unlock(&pi_mutex);
		work_for_ms(&area, 30);
	}

	EXPECT_TRUE(area_intact(&area));
}

static void (*const changers[])(void) = {
	change_a_task, change_a_task, change_a_setting, plug_cpus, plug_memory, lead_a_partner,
};

static void run_role(int role)
{
	seed += 1000003 * role;

	if (role < SLOTS)
		keep_a_worker(role);
	else if (role == SLOTS)
		lock_against_fifo();

	while (!stopped())
		changers[role - SLOTS - 1]();
}

static unsigned long total_lives(void)
{
	unsigned long lives = 0;

	for (int slot = 0; slot < SLOTS; slot++)
		lives += board->lives[slot];
	return lives;
}

/* Show whether @tid runs, waits for a CPU or sleeps, and where. */
static void describe(pid_t tid)
{
	static const char * const files[] = { "stat", "schedstat", "cgroup", "stack" };
	char line[512];

	for (size_t i = 0; tid && i < ARRAY_SIZE(files); i++) {
		FILE *file;

		snprintf(line, sizeof(line), "/proc/%d/%s", tid, files[i]);
		file = fopen(line, "r");
		if (!file)
			continue;

		while (fgets(line, sizeof(line), file))
			ksft_print_msg("  %d %s: %s", tid, files[i], line);
		fclose(file);
	}
}

static int64_t run_time_ns(int slot)
{
	int64_t first = read_value("", "/proc/%d/schedstat", board->tid[slot]);
	int64_t second = read_value("", "/proc/%d/schedstat", board->tid[SLOTS + slot]);

	return MAX(first, 0) + MAX(second, 0);
}

/* For how many seconds the process in @slot has not run, or has run at its present step. */
static int stalled_s(int slot)
{
	static struct {
		int64_t step, ran_before_step, ran, last_ran;
	} seen[SLOTS];
	int64_t step = board->last_ns[slot], ran = run_time_ns(slot), now = now_ns();

	if (step != seen[slot].step)
		seen[slot].ran_before_step = ran;
	if (step != seen[slot].step || ran != seen[slot].ran)
		seen[slot].last_ran = now;
	seen[slot].step = step;
	seen[slot].ran = ran;

	return MAX(now - seen[slot].last_ran, ran - seen[slot].ran_before_step) / 1000000000;
}

/* Returns the longest stall of any process, in seconds. */
static int watch_progress(void)
{
	int slowest = 0;

	for (int slot = 0; slot < SLOTS; slot++) {
		int late = stalled_s(slot);

		if (late >= SLOW_S / 2 && late % 10 == 0) {
			ksft_print_msg("  slot %d has stalled for %d s\n", slot, late);
			describe(board->tid[slot]);
			describe(board->tid[SLOTS + slot]);
		}
		if (late > slowest)
			slowest = late;
	}

	return slowest;
}

static void log_count(const char *what, long long count)
{
	if (count > 0)
		log_figure(what, count);
	else
		ksft_print_msg("  not exercised: %s\n", what);
}

/* The counts of /proc/vmstat are those since boot. */
static void log_counts(void)
{
	static const char * const events[] = { "pswpin", "thp_split_page", "cow_ksm" };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		log_count(events[i], vmstat(events[i]));

	log_count("memory.high events", read_value("high", "%s/memory.events", groups[2]));
	log_count("hugetlb pages", board->hugetlb);
	log_count("userfaults", board->userfaults);
	log_count("O_DIRECT transfers", board->direct_io);
	log_count("memory blocks offlined", board->offlinings);
}

TEST_F(torture, everything_at_once)
{
	unsigned int seconds = atoi(getenv("TORTURE_S") ?: "30");
	int roles = SLOTS + 1 + ARRAY_SIZE(changers), slowest = 0;
	long long pages = pools_sum("pages_in"), talks = pools_sum("talk_in");
	cpu_set_t cpus;
	char path[96];

	seed = getenv("SEED") ? strtoul(getenv("SEED"), NULL, 0) : now_ns();
	ksft_print_msg("  SEED=%u TORTURE_S=%u\n", seed, seconds);
	alarm(seconds + 10 * SLOW_S);

	groups[0] = make_cgroup("quota", "cpu");
	groups[1] = make_cgroup("set", "cpuset");
	groups[2] = make_cgroup("limits", "memory");
	write_file("160M", "%s/memory.max", groups[2]);
	workers_init();

	/* Have the fixture note every setting now, rather than from two tasks at once. */
	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++)
		set_tunable(knobs[i].name, knobs[i].value[1]);
	for (int i = 1; i < topo.nr_nodes; i++) {
		node_cpuset(topo.node[i], &cpus);
		set_node_online(&cpus, true);
	}
	for (int i = 0; i < topo.nr_nodes; i++) {
		snprintf(path, sizeof(path), HUGE_POOL, topo.node[i]);
		set_number(path, 2);
	}
	set_number("/sys/kernel/mm/ksm/pages_to_scan", 500);
	set_number("/sys/kernel/mm/ksm/run", 1);

	enter_class();
	for (int role = 0; role < roles; role++) {
		if (role < SLOTS)
			board->last_ns[role] = now_ns();
		if (!fork()) {
			run_role(role);
			_exit(0);
		}
	}

	for (uint64_t start = now_ns(), elapsed = 0, next = 0; elapsed < seconds;) {
		int late = watch_progress();

		if (late > slowest)
			slowest = late;
		sleep_ms(1000);
		elapsed = (now_ns() - start) / (1000 * MSEC);

		if (elapsed >= next) {
			next = elapsed + 10;
			EXPECT_TRUE(recount_agrees());
			ksft_print_msg("  %d s, %lu processes, longest stall %d s\n",
				       (int)elapsed, total_lives(), slowest);
		}
	}

	__atomic_store_n(&board->stop, 1, __ATOMIC_RELAXED);
	while (roles--)
		EXPECT_EQ(wait_for(-1), 0);

	for (int slot = 0; slot < SLOTS; slot++)
		EXPECT_TRUE(board->lives[slot]);
	log_counts();
	log_count("moves to a partner", pools_sum("talk_in") - talks);
	EXPECT_MAX("longest stall, s", slowest, SLOW_S - 1);
	EXPECT_MIN("processes", total_lives(), SLOTS);
	EXPECT_MIN("homes set", board->homes_set, 1);
	EXPECT_MIN("pages moved", pools_sum("pages_in") - pages, 1);
}
