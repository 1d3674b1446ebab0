// SPDX-License-Identifier: GPL-2.0
/*
 * Home follows memory, and memory follows home. The cases that do not set
 * kernel.numa_balancing themselves must pass under each of its values.
 */
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/memory.h"

static void move_all_pages(int from, int to)
{
	unsigned long old = 1UL << from, new = 1UL << to;

	CHECK(syscall(SYS_migrate_pages, 0, MAX_NODES + 1, &old, &new) >= 0);
}

static void home_follows_memory(void)
{
	struct area area;

	start_on(FIRST, 0, &area, 64 * MIB, false);
	move_all_pages(FIRST, LAST);

	CHECK_MAX("ms until it is there",
		  WORK_UNTIL(&area, home_of(0) == LAST && current_node() == LAST, 10000), 10000);
	work_for_ms(&area, 3000);
	CHECK(task_says(0, "home_reason", "memory"));
	CHECK_MIN("pages still there, %", area_share(&area, LAST), 100);
}

static void fixed_home_never_follows(void)
{
	struct area area;

	start_on(FIRST, HOME_FIXED, &area, 16 * MIB, false);
	move_all_pages(FIRST, LAST);
	work_for_ms(&area, 4000);
	CHECK_EQ(home_of(0), FIRST);
}

/* The exec gets as far as placement, and then finds that the file is no program. */
static void failed_exec_moves_no_page(void)
{
	char *const args[] = { "text", NULL };
	int fd = memfd_create("text", 0);
	struct area area;
	long long moved;

	start_on(FIRST, 0, &area, 64 * MIB, false);

	/* A named home would be kept. */
	set_policy(0, SCHED_OTHER, 0);
	enter_class();
	jobs_start_fixed(topo.cpus_on[FIRST] - 1, FIRST);
	jobs_wait_ready();
	work_for_ms(&area, 500);
	moved = task_stat(0, "pages_moved");

	CHECK(write(fd, "text", 4) == 4 && fexecve(fd, args, args + 1) && errno == ENOEXEC);
	work_for_ms(&area, 2000);
	CHECK_EQ(home_of(0), FIRST);
	CHECK_MAX("pages moved, %", percent(task_stat(0, "pages_moved") - moved, area.pages), 1);
}

static void memory_follows_home(void)
{
	struct area area;

	start_on(FIRST, 0, &area, 64 * MIB, false);
	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);

	CHECK_MAX("ms until 90% are there", WORK_UNTIL(&area, area_share(&area, LAST) >= 90, 5000),
		  5000);
	CHECK(area_intact(&area));
	CHECK_MIN("pages moved for it", task_stat(0, "pages_moved"), area.pages * 0.85);
}

static void huge_pages_move_whole(void)
{
	long long huge_kb, split = vmstat("thp_split_page");
	struct area area;

	start_on(FIRST, 0, &area, 32 * MIB, true);
	huge_kb = read_value("AnonHugePages", "/proc/self/smaps_rollup");
	if (huge_kb <= 0)
		skip("needs transparent huge pages");

	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);
	CHECK_MAX("ms until all are there",
		  WORK_UNTIL(&area, area_share(&area, LAST) == 100, 5000), 5000);
	CHECK_EQ(read_value("AnonHugePages", "/proc/self/smaps_rollup"), huge_kb);
	CHECK_EQ(vmstat("thp_split_page"), split);
	CHECK(area_intact(&area));
}

/* A pipe holds a reference to each page that was spliced into it. */
static void hold_pages(struct area *area)
{
	struct iovec iov = { area->base, area->pages * getpagesize() };
	int fds[2];

	CHECK(!pipe(fds) && fcntl(fds[1], F_SETPIPE_SZ, (int)iov.iov_len) > 0);
	CHECK_EQ(vmsplice(fds[1], &iov, 1, SPLICE_F_NONBLOCK), iov.iov_len);
}

static void some_pages_never_move(void)
{
	struct area shared, bound, held, private;
	unsigned long mask = 1UL << FIRST;

	start_on(FIRST, 0, &shared, 4 * MIB, false);
	if (!fork())
		for (;;)
			pause();

	area_create(&bound, 4 * MIB);
	area_create(&held, MIB / 2);
	area_create(&private, 4 * MIB);
	CHECK_EQ(syscall(SYS_mbind, bound.base, 4 * MIB, MPOL_BIND, &mask, MAX_NODES + 1, 0), 0);
	hold_pages(&held);

	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&private, 1000);

	CHECK_MIN("private, moved, %", area_share(&private, LAST), 95);
	CHECK_MAX("shared, moved, %", area_share(&shared, LAST), 0);
	CHECK_MAX("bound, moved, %", area_share(&bound, LAST), 0);
	CHECK_MAX("held by the kernel, moved, %", area_share(&held, LAST), 0);
}

static int sleep_for_ever(void *arg)
{
	for (;;)
		syscall(SYS_ppoll, NULL, 0, NULL, NULL);
	return !arg;
}

static void memory_of_two_processes_stays(void)
{
	static alignas(16) char stack[65536];
	struct area area;

	start_on(FIRST, 0, &area, 8 * MIB, false);
	set_numa_balancing(0);
	CHECK(clone(sleep_for_ever, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL) > 0);

	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&area, 1000);
	CHECK_MAX("moved, %", area_share(&area, LAST), 0);
}

/* As a manager would that applies its settings again and again. */
static void naming_the_same_home_does_not_start_over(void)
{
	struct area area;

	start_on(FIRST, 0, &area, 64 * MIB, false);
	CHECK_MAX("there at the start, %", area_share(&area, LAST), 0);
	CHECK_MAX("ms until 90% are there",
		  WORK_UNTIL(&area, set_home(0, LAST, HOME_FIXED) || area_share(&area, LAST) >= 90,
			     2000), 2000);
	CHECK_EQ(home_of(0), LAST);
}

static void migration_is_rate_limited(void)
{
	struct area area;

	start_on(FIRST, 0, &area, 32 * MIB, false);
	set_tunable("migrate_rate_mb_per_s", 8);
	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);

	work_for_ms(&area, 2000);
	CHECK(task_says(0, "memory_state", "migrating"));
	CHECK_RANGE("MiB in 2 s at 8 MiB/s", area_share(&area, LAST) * 32 / 100, 10, 19);
}

static void migration_stops_short_of_the_watermark(void)
{
	long long reclaim;
	struct area area;

	need_all_nodes(2);
	fill_node(LAST, 56 * 1024);
	start_on(FIRST, 0, &area, 96 * MIB, false);
	reclaim = vmstat("pageoutrun");

	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&area, 1500);
	CHECK(task_says(0, "memory_state", "cooling"));

	/* MemFree leaves out the per-CPU lists, so it is reclaim that shows the watermark. */
	CHECK_RANGE("pages moved, %", area_share(&area, LAST), 1, 90);
	CHECK_EQ(vmstat("pageoutrun"), reclaim);
}

static void shortage_of_memory_is_a_cost_and_no_veto(void)
{
	struct job_spec spec = { .bytes = MIB / 4 };

	need_even_nodes(2, 2);
	fill_node(FIRST, 24 * 1024);

	CHECK_EQ(set_home(0, FIRST, 0), 0);
	sleep_ms(100);
	jobs_start(topo.nr_cpus - topo.cpus_on[FIRST], &spec);
	jobs_wait_ready();
	CHECK_EQ(homed_on(FIRST), 0);

	jobs_start(2 * topo.cpus_on[FIRST], &spec);
	jobs_wait_ready();
	CHECK_MIN("jobs there once the other nodes are full", homed_on(FIRST), topo.cpus_on[FIRST]);
}

static void hugetlb_pool_is_no_shortage(void)
{
	char path[96];

	need_even_nodes(2, 2);
	if (node_meminfo_kb(FIRST, "MemTotal") > 4L << 20)
		skip("would fill a node of more than 4 GiB");

	snprintf(path, sizeof(path),
		 "/sys/devices/system/node/node%d/hugepages/hugepages-2048kB/nr_hugepages", LAST);

	/* This leaves a thirty-second of the node, besides what the kernel reserves. */
	if (set_number(path, (pool_stat(LAST, "spare_kb") +
			      node_meminfo_kb(LAST, "MemTotal") / 32) / 2048))
		skip("needs hugetlb pages of 2 MiB");

	sleep_ms(100);
	CHECK_EQ(set_home(0, FIRST, 0), 0);
	jobs_start(topo.nr_nodes, &(struct job_spec){ .bytes = MIB / 4 });
	jobs_wait_ready();
	CHECK_MIN("jobs on that node", homed_on(LAST), 1);
	CHECK(pool_stat(LAST, "spare_kb") > 0);
}

/* Pages that were given up with MADV_FREE are reclaimed as clean page cache is. */
static void fill_with_clean_pages(int node)
{
	unsigned long mask = 1UL << node;
	struct area area;

	area_reserve(&area, node_meminfo_kb(node, "MemFree") * 1024, false);
	syscall(SYS_mbind, area.base, area.pages * getpagesize(), MPOL_PREFERRED, &mask,
		MAX_NODES + 1, 0);
	area_fill(&area);
	madvise(area.base, area.pages * getpagesize(), MADV_FREE);
}

static void node_full_of_clean_pages_receives_a_process(void)
{
	struct area area;

	need_even_nodes(2, 2);
	if (node_meminfo_kb(FIRST, "MemTotal") > 4L << 20)
		skip("would fill a node of more than 4 GiB");

	for (int i = 1; i < topo.nr_nodes; i++) {
		if (!fork()) {
			fill_with_clean_pages(topo.node[i]);
			for (;;)
				pause();
		}
		WAIT_FOR(node_meminfo_kb(topo.node[i], "Inactive(file)") >
			 node_meminfo_kb(topo.node[i], "MemTotal") / 2, 20000);
		sleep_ms(200);
	}

	jobs_start_fixed(topo.cpus_on[FIRST] * 3 / 2, FIRST);
	start_on(FIRST, 0, &area, 64 * MIB, false);
	CHECK_MAX("ms until it is on another node with 90% of its pages",
		  WORK_UNTIL(&area, home_of(0) != FIRST && area_share(&area, home_of(0)) >= 90,
			     10000), 10000);
	CHECK(area_intact(&area));
}

static void running_process_is_adopted_where_its_memory_is(void)
{
	int threads = topo.cpus_on[LAST] < 4 ? topo.cpus_on[LAST] : 4;
	long long moved;

	need_all_nodes(2);
	pin_to_node(0, LAST);
	jobs_start(threads, &(struct job_spec){ .start = BY_THREAD, .bytes = 200 * MIB / threads });
	jobs_wait_ready();

	/* They all run elsewhere when they enter the class. */
	moved = vmstat("pgmigrate_success");
	pin_to_node(0, FIRST);
	unpin(0);
	enter_class();
	for_each_job(job) {
		pin_to_node(job->tid, FIRST);
		unpin(job->tid);
		CHECK_EQ(set_policy(job->tid, POLICY_AFFINE, 0), 0);
	}
	CHECK_EQ(homed_on(LAST), threads);

	sleep_ms(500);
	jobs_measure(2500);
	CHECK_EQ(homed_on(LAST), threads);
	CHECK_MIN("local, %", local_pct(), 98);
	CHECK_MAX("pages moved", vmstat("pgmigrate_success") - moved, 0);
}

/* Hinting faults while a process that fits a node works on its memory. */
static double hinting_faults(int policy)
{
	long long faults = vmstat("numa_hint_faults");
	int threads = topo.cpus_on[FIRST] > 2 ? 2 : 1;

	set_policy(0, policy, 0);
	jobs_start(threads, &(struct job_spec){ .start = BY_THREAD, .bytes = 200 * MIB / threads });
	jobs_wait_ready();
	jobs_measure(4000);
	faults = vmstat("numa_hint_faults") - faults;
	if (policy == POLICY_AFFINE)
		CHECK_MIN("local, %", local_pct(), 95);

	jobs_stop();
	return faults;
}

static void one_home_takes_no_hinting_faults(void)
{
	need_even_nodes(2, 2);
	set_numa_balancing(1);

	/* The faults are counted for the whole machine, so the two take turns. */
	CHECK_MAX("faults", hinting_faults(POLICY_AFFINE), 0);
	CHECK_MIN("faults under SCHED_NORMAL", hinting_faults(SCHED_OTHER), 1000);
}

static void *idle_thread(void *arg)
{
	for (;;)
		pause();
	return arg;
}

static void *busy_then_idle_thread(void *idle)
{
	while (!atomic_load((atomic_bool *)idle))
		;
	return idle_thread(NULL);
}

/* The threads are busy while the process starts, so it is spread over the nodes. */
static void process_with_idle_threads_gets_one_home(void)
{
	static atomic_bool idle;
	pthread_t thread;

	need_even_nodes(2, 3);
	enter_class();

	for (int i = 0; i < 2 * topo.nr_cpus; i++) {
		pthread_create(&thread, NULL, busy_then_idle_thread, &idle);
		if (i % topo.nr_cpus == topo.nr_cpus - 1 || i == topo.nr_cpus)
			job_start(&(struct job_spec){ .start = BY_THREAD });
	}

	CHECK(pool_stat(home_of(0), "homed_tasks") < 2 * topo.nr_cpus);
	atomic_store(&idle, true);
	sleep_ms(2500);
	jobs_measure(500);
	CHECK(home_of(0) >= 0 && homed_on(home_of(0)) == jobs_count());
	CHECK(pool_stat(home_of(0), "homed_tasks") > 2 * topo.nr_cpus + jobs_count());
	CHECK_MIN("local, %", local_pct(), 95);
}

static void process_that_half_fills_its_node_gets_one_home(void)
{
	long kb = node_meminfo_kb(LAST, "MemFree");
	int idle = 2 * topo.nr_cpus;
	struct area area;
	pthread_t thread;

	need_even_nodes(2, 2);
	if (kb > 4L << 20)
		skip("would fill a node of more than 4 GiB");

	pin_to_node(0, LAST);
	enter_class();
	area_reserve(&area, kb * 1024 / 5 * 3, true);
	area_fill(&area);
	unpin(0);

	for (int i = 0; i < idle; i++)
		pthread_create(&thread, NULL, idle_thread, NULL);
	CHECK(pool_stat(LAST, "homed_tasks") < idle);

	CHECK_MAX("ms until all threads are with the memory",
		  WORK_UNTIL(&area, pool_stat(LAST, "homed_tasks") > idle, 3000), 3000);
}

static void balancer_moves_a_process_whole(void)
{
	int home = FIRST, threads = topo.cpus_on[home] - 1;

	need_even_nodes(2, 3);
	CHECK_EQ(set_home(0, home, 0), 0);
	jobs_start(threads, &(struct job_spec){ .start = BY_THREAD });
	jobs_wait_ready();
	jobs_start_fixed(2, home);

	CHECK_MAX("ms until it moves", WAIT_FOR(home_of(0) != home, 6000), 6000);
	sleep_ms(1000);
	jobs_measure(500);

	CHECK_EQ(homed_on(home_of(0)), threads);
	for (int i = 1; i <= threads; i++)
		CHECK_EQ(task_stat(jobs[i].tid, "home_changes"), 1);
	CHECK_MIN("local, %", local_pct(), 95);
}

static long long rehomes(void)
{
	return pools_sum("balance_in") + pools_sum("memory_in") + pools_sum("other_in");
}

static void check_nothing_moves(int nr, enum job_start how, int allowed)
{
	long long pages, homes;

	need_even_nodes(2, 2);
	enter_class();
	jobs_start(nr, &(struct job_spec){ .start = how });
	sleep_ms(2000);

	pages = vmstat("pgmigrate_success");
	homes = rehomes();
	jobs_measure(3000);
	CHECK_MAX("pages moved after 2 s", vmstat("pgmigrate_success") - pages, allowed);
	CHECK_MAX("re-homes after 2 s", rehomes() - homes, 0);
	CHECK_MIN("local, %", local_pct(), 90);
}

static void jobs_that_fit_move_no_page(void)
{
	check_nothing_moves(topo.nr_cpus, BY_EXEC, 0);
}

static void surplus_job_moves_no_page(void)
{
	check_nothing_moves(topo.nr_cpus + 1, BY_EXEC, 0);
}

/* NUMA balancing, if on, may still move the few pages that the threads have in common. */
static void wide_process_drags_no_page(void)
{
	long long pulled = pools_sum("pages_in");
	int threads = 2 * topo.cpus_on[FIRST];

	check_nothing_moves(threads, BY_THREAD,
			    read_value("", "/proc/sys/kernel/numa_balancing") == 1 ? threads : 0);
	CHECK_EQ(pools_sum("pages_in"), pulled);
	CHECK(homed_on(home_of(0)) < jobs_count());
}

static const struct test tests[] = {
	CASE(home_follows_memory, "follow_memory=0"),
	CASE(fixed_home_never_follows, NULL),
	CASE(failed_exec_moves_no_page, "follow_memory=0"),
	CASE(memory_follows_home, "migrate_rate_mb_per_s=0"),
	CASE(huge_pages_move_whole, "migrate_rate_mb_per_s=0"),
	CASE(some_pages_never_move, "migrate_rate_mb_per_s=0"),
	CASE(memory_of_two_processes_stays, NULL),
	CASE(naming_the_same_home_does_not_start_over, "migrate_rate_mb_per_s=0"),
	CASE(migration_is_rate_limited, "enabled=0"),
	CASE(migration_stops_short_of_the_watermark, "migrate_rate_mb_per_s=0"),
	CASE(shortage_of_memory_is_a_cost_and_no_veto, "placement=0"),
	CASE(hugetlb_pool_is_no_shortage, "placement=0"),
	CASE(node_full_of_clean_pages_receives_a_process, "balance_interval_ms=0"),
	SCENARIO(running_process_is_adopted_where_its_memory_is, "enabled=0"),
	CASE(one_home_takes_no_hinting_faults, "enabled=0"),
	CASE(process_with_idle_threads_gets_one_home, "balance_interval_ms=0"),
	CASE(process_that_half_fills_its_node_gets_one_home, "balance_interval_ms=0"),
	CASE(balancer_moves_a_process_whole, "balance_interval_ms=0"),
	CASE(jobs_that_fit_move_no_page, NULL),
	SCENARIO(surplus_job_moves_no_page, NULL),
	SCENARIO(wide_process_drags_no_page, NULL),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
