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

#include "fixture.h"

AFFINE_FIXTURE(memory, need_even_nodes(2, 2));

static void move_all_pages(int from, int to)
{
	unsigned long old = 1UL << from, new = 1UL << to;

	EXPECT_GE(syscall(SYS_migrate_pages, 0, MAX_NODES + 1, &old, &new), 0);
}

TEST_F(memory, home_follows_memory)
{
	struct area area;

	start_on(FIRST, 0, &area, 64 * MIB, false);
	move_all_pages(FIRST, LAST);

	EXPECT_IN_TIME("it is there",
		       WORK_UNTIL(&area, home_of(0) == LAST && current_node() == LAST, 10000));
	work_for_ms(&area, 3000);
	EXPECT_TRUE(task_says(0, "home_reason", "memory"));
	EXPECT_MIN("pages still there, %", area_share(&area, LAST), 100);
}

TEST_F(memory, fixed_home_never_follows)
{
	struct area area;

	start_on(FIRST, HOME_FIXED, &area, 16 * MIB, false);
	move_all_pages(FIRST, LAST);
	work_for_ms(&area, 4000);
	EXPECT_EQ(home_of(0), FIRST);
}

/* The exec gets as far as placement, and then finds that the file is no program. */
TEST_F(memory, failed_exec_moves_no_page)
{
	char *const args[] = { "text", NULL };
	int fd = memfd_create("text", 0);
	struct area area;
	long long moved;

	start_on(FIRST, 0, &area, 64 * MIB, false);

	/* A named home would be kept. */
	set_policy(0, SCHED_OTHER, 0);
	enter_class();
	jobs_start_fixed(topo.cores_on[FIRST] - 1, FIRST);
	jobs_wait_ready();
	work_for_ms(&area, 500);
	moved = task_stat(0, "pages_moved");

	EXPECT_TRUE(write(fd, "text", 4) == 4 && fexecve(fd, args, args + 1) && errno == ENOEXEC);
	work_for_ms(&area, 2000);
	EXPECT_EQ(home_of(0), FIRST);
	EXPECT_MAX("pages moved, %", percent(task_stat(0, "pages_moved") - moved, area.pages), 1);
}

TEST_F(memory, memory_follows_home)
{
	struct area area;

	start_on(FIRST, 0, &area, 64 * MIB, false);
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);

	EXPECT_IN_TIME("90% are there", WORK_UNTIL(&area, area_share(&area, LAST) >= 90, 5000));
	EXPECT_TRUE(area_intact(&area));
	EXPECT_MIN("pages moved for it", task_stat(0, "pages_moved"), area.pages * 0.85);
}

static void *change_home_alone(void *arg)
{
	struct area area;

	start_on(FIRST, 0, &area, 16 * MIB, false);
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_ARRIVES(&area, LAST, 5000);
	_exit(0);
}

static void leave_one_thread(void)
{
	pthread_t thread;

	enter_class();
	errno = pthread_create(&thread, NULL, change_home_alone, NULL);
	if (errno)
		err(1, "pthread_create");
	syscall(SYS_exit, 0);
}

TEST_F(memory, memory_follows_after_the_first_thread_has_exited)
{
	in_child(leave_one_thread);
}

TEST_F(memory, huge_pages_move_whole)
{
	long long huge_kb, split = vmstat("thp_split_page");
	struct area area;

	start_on(FIRST, 0, &area, 32 * MIB, true);
	huge_kb = read_value("AnonHugePages", "/proc/self/smaps_rollup");
	if (huge_kb <= 0)
		skip("needs transparent huge pages");

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_IN_TIME("all are there", WORK_UNTIL(&area, area_share(&area, LAST) == 100, 5000));
	EXPECT_EQ(read_value("AnonHugePages", "/proc/self/smaps_rollup"), huge_kb);
	EXPECT_EQ(vmstat("thp_split_page"), split);
	EXPECT_TRUE(area_intact(&area));
}

/* A pipe holds a reference to each page that was spliced into it. */
static void hold_pages(struct area *area)
{
	struct iovec iov = { area->base, area->pages * getpagesize() };
	int fds[2];

	EXPECT_TRUE(!pipe(fds) && fcntl(fds[1], F_SETPIPE_SZ, (int)iov.iov_len) > 0);
	EXPECT_EQ(vmsplice(fds[1], &iov, 1, SPLICE_F_NONBLOCK), iov.iov_len);
}

TEST_F(memory, some_pages_never_move)
{
	struct area shared, bound, held, private;
	unsigned long mask = 1UL << FIRST;

	start_on(FIRST, 0, &shared, 4 * MIB, false);
	if (!fork())
		sleep_for_ever();

	area_create(&bound, 4 * MIB);
	area_create(&held, MIB / 2);
	area_create(&private, 4 * MIB);
	EXPECT_EQ(syscall(SYS_mbind, bound.base, 4 * MIB, MPOL_BIND, &mask, MAX_NODES + 1, 0), 0);
	hold_pages(&held);

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&private, 1000);

	EXPECT_MIN("private, moved, %", area_share(&private, LAST), 95);
	EXPECT_MAX("shared, moved, %", area_share(&shared, LAST), 0);
	EXPECT_MAX("bound, moved, %", area_share(&bound, LAST), 0);
	EXPECT_MAX("held by the kernel, moved, %", area_share(&held, LAST), 0);
}

static int sleep_without_libc(void *arg)
{
	for (;;)
		syscall(SYS_ppoll, NULL, 0, NULL, NULL);
	return !arg;
}

TEST_F(memory, memory_of_two_processes_stays)
{
	static alignas(16) char stack[65536];
	struct area area;

	start_on(FIRST, 0, &area, 8 * MIB, false);
	set_numa_balancing(0);
	EXPECT_GT(clone(sleep_without_libc, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL), 0);

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&area, 1000);
	EXPECT_MAX("moved, %", area_share(&area, LAST), 0);
}

/* As a manager would that applies its settings again and again. */
TEST_F(memory, naming_the_same_home_does_not_start_over)
{
	struct area area;

	start_on(FIRST, 0, &area, 64 * MIB, false);
	EXPECT_MAX("there at the start, %", area_share(&area, LAST), 0);
	EXPECT_IN_TIME("90% are there",
		       WORK_UNTIL(&area,
				  set_home(0, LAST, HOME_FIXED) || area_share(&area, LAST) >= 90,
				  2000));
	EXPECT_EQ(home_of(0), LAST);
}

TEST_F(memory, migration_is_rate_limited)
{
	struct area area;

	start_on(FIRST, 0, &area, 32 * MIB, false);
	set_tunable("migrate_rate_mb_per_s", 8);
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);

	work_for_ms(&area, 2000);
	EXPECT_TRUE(task_says(0, "memory_state", "migrating"));
	EXPECT_RANGE("MiB in 2 s at 8 MiB/s", area_share(&area, LAST) * 32 / 100, 10, 19);
}

TEST_F(memory, migration_stops_short_of_the_watermark)
{
	long long reclaim;
	struct area area;

	fill_node(LAST, 56 * 1024);
	start_on(FIRST, 0, &area, 96 * MIB, false);
	reclaim = vmstat("pageoutrun");

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&area, 1500);
	EXPECT_TRUE(task_says(0, "memory_state", "cooling"));

	/* MemFree leaves out the per-CPU lists, so it is reclaim that shows the watermark. */
	EXPECT_RANGE("pages moved, %", area_share(&area, LAST), 1, 90);
	EXPECT_EQ(vmstat("pageoutrun"), reclaim);
}

TEST_F(memory, shortage_of_memory_is_a_cost_and_no_veto)
{
	struct job_spec spec = { .bytes = MIB / 4 };
	int cores = 0;

	/* Sharing a core costs as well, so begin with a job for each core of the other nodes. */
	for (int i = 1; i < topo.nr_nodes; i++)
		cores += topo.cores_on[topo.node[i]];

	fill_node(FIRST, 24 * 1024);

	EXPECT_EQ(set_home(0, FIRST, 0), 0);
	sleep_ms(100);
	jobs_start(cores, &spec);
	jobs_wait_ready();
	EXPECT_EQ(homed_on(FIRST), 0);

	jobs_start(topo.nr_cpus - cores + topo.cpus_on[FIRST], &spec);
	jobs_wait_ready();
	EXPECT_MIN("jobs there once the other nodes are full", homed_on(FIRST),
		   topo.cpus_on[FIRST]);
}

TEST_F(memory, hugetlb_pool_is_no_shortage)
{
	char path[96];

	fillable_kb(FIRST);

	snprintf(path, sizeof(path),
		 "/sys/devices/system/node/node%d/hugepages/hugepages-2048kB/nr_hugepages", LAST);

	/* This leaves a thirty-second of the node, besides what the kernel reserves. */
	if (set_number(path, (pool_stat(LAST, "spare_kb") +
			      node_meminfo_kb(LAST, "MemTotal") / 32) / 2048))
		skip("needs hugetlb pages of 2 MiB");

	sleep_ms(100);
	EXPECT_EQ(set_home(0, FIRST, 0), 0);
	jobs_start(topo.nr_nodes, &hog);
	jobs_wait_ready();
	EXPECT_MIN("jobs on that node", homed_on(LAST), 1);
	EXPECT_GT(pool_stat(LAST, "spare_kb"), 0);
}

/* Pages that were given up with MADV_FREE are reclaimed as clean page cache is. */
static void fill_with_clean_pages(int node)
{
	unsigned long mask = 1UL << node;
	struct area area;

	area_reserve(&area, fillable_kb(node) * 1024, false);
	syscall(SYS_mbind, area.base, area.pages * getpagesize(), MPOL_PREFERRED, &mask,
		MAX_NODES + 1, 0);
	area_fill(&area);
	madvise(area.base, area.pages * getpagesize(), MADV_FREE);
}

TEST_F(memory, node_full_of_clean_pages_receives_a_process)
{
	struct area area;

	for (int i = 1; i < topo.nr_nodes; i++) {
		if (!fork()) {
			fill_with_clean_pages(topo.node[i]);
			sleep_for_ever();
		}
		WAIT_FOR(node_meminfo_kb(topo.node[i], "Inactive(file)") >
			 node_meminfo_kb(topo.node[i], "MemTotal") / 2, 20000);
		sleep_ms(200);
	}

	jobs_start_fixed(topo.cpus_on[FIRST] * 3 / 2, FIRST);
	start_on(FIRST, 0, &area, 64 * MIB, false);
	EXPECT_IN_TIME("it is on another node with 90% of its pages",
		       WORK_UNTIL(&area, home_of(0) != FIRST && area_share(&area, home_of(0)) >= 90,
				  10000));
	EXPECT_TRUE(area_intact(&area));
}

TEST_F_COMPARED(memory, running_process_is_adopted_where_its_memory_is)
{
	int threads = topo.cores_on[LAST] < 4 ? topo.cores_on[LAST] : 4;
	long long moved;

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
		EXPECT_EQ(set_policy(job->tid, POLICY_AFFINE, 0), 0);
	}
	EXPECT_EQ(homed_on(LAST), threads);

	sleep_ms(500);
	jobs_measure(2500);
	EXPECT_EQ(homed_on(LAST), threads);
	EXPECT_MIN("local, %", local_pct(), 98);
	EXPECT_MAX("pages moved", vmstat("pgmigrate_success") - moved, 0);
}

/* Hinting faults while a process that fits a node works on its memory. */
static double hinting_faults(int policy)
{
	long long faults = vmstat("numa_hint_faults");
	int threads = topo.cores_on[FIRST] > 2 ? 2 : 1;

	set_policy(0, policy, 0);
	jobs_start(threads, &(struct job_spec){ .start = BY_THREAD, .bytes = 200 * MIB / threads });
	jobs_wait_ready();
	jobs_measure(4000);
	faults = vmstat("numa_hint_faults") - faults;
	if (policy == POLICY_AFFINE)
		EXPECT_MIN("local, %", local_pct(), 95);

	jobs_stop();
	return faults;
}

TEST_F(memory, one_home_takes_no_hinting_faults)
{
	set_numa_balancing(1);

	/* The faults are counted for the whole machine, so the two take turns. */
	EXPECT_MAX("faults", hinting_faults(POLICY_AFFINE), 0);
	EXPECT_MIN("faults under SCHED_NORMAL", hinting_faults(SCHED_OTHER), 1000);
}

static void *idle_thread(void *arg)
{
	sleep_for_ever();
}

static void *busy_then_idle_thread(void *idle)
{
	while (!atomic_load((atomic_bool *)idle))
		;
	return idle_thread(NULL);
}

/* The threads are busy while the process starts, so it is spread over the nodes. */
TEST_F(memory, process_with_idle_threads_gets_one_home)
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

	EXPECT_LT(pool_stat(home_of(0), "homed_tasks"), 2 * topo.nr_cpus);
	atomic_store(&idle, true);
	sleep_ms(2500);
	jobs_measure(500);
	EXPECT_TRUE(home_of(0) >= 0 && homed_on(home_of(0)) == jobs_count());
	EXPECT_GT(pool_stat(home_of(0), "homed_tasks"), 2 * topo.nr_cpus + jobs_count());
	EXPECT_MIN("local, %", local_pct(), 95);
}

TEST_F(memory, process_that_half_fills_its_node_gets_one_home)
{
	long kb = fillable_kb(LAST);
	int idle = 2 * topo.nr_cpus;
	struct area area;
	pthread_t thread;

	pin_to_node(0, LAST);
	enter_class();
	area_reserve(&area, kb * 1024 / 5 * 3, true);
	area_fill(&area);
	unpin(0);

	for (int i = 0; i < idle; i++)
		pthread_create(&thread, NULL, idle_thread, NULL);
	EXPECT_LT(pool_stat(LAST, "homed_tasks"), idle);

	/* This takes a sample of the memory, which gets a thousandth of the time: 20 ms here. */
	EXPECT_IN_TIME("all threads are with the memory",
		       WORK_UNTIL(&area, pool_stat(LAST, "homed_tasks") > idle, 20000));
}

TEST_F(memory, balancer_moves_a_process_whole)
{
	int home = FIRST, threads = topo.cores_on[home] - 1;

	need_even_nodes(2, 3);
	EXPECT_EQ(set_home(0, home, 0), 0);
	jobs_start(threads, &(struct job_spec){ .start = BY_THREAD });
	jobs_wait_ready();
	jobs_start_fixed(topo.cpus_on[home] - threads + 1, home);

	EXPECT_IN_TIME("it moves", WAIT_FOR(home_of(0) != home, 6000));
	sleep_ms(1000);
	jobs_measure(500);

	EXPECT_EQ(homed_on(home_of(0)), threads);
	for (int i = 1; i <= threads; i++)
		EXPECT_EQ(task_stat(jobs[i].tid, "home_changes"), 1);
	EXPECT_MIN("local, %", local_pct(), 95);
}

static long long rehomes(void)
{
	return pools_sum("balance_in") + pools_sum("memory_in") + pools_sum("other_in");
}

/* NUMA balancing may still move pages that threads have in common, so count the jobs' own. */
static void check_nothing_moves(int nr, enum job_start how)
{
	long long pages, homes;

	enter_class();
	jobs_start(nr, &(struct job_spec){ .start = how });
	sleep_ms(2000);

	pages = pools_sum("pages_in");
	homes = rehomes();
	jobs_measure(3000);
	EXPECT_MAX("pages moved by the class after 2 s", pools_sum("pages_in") - pages, 0);
	EXPECT_MAX("probed pages of the jobs moved by anyone", jobs_usage().pages_moved, 0);
	EXPECT_MAX("changes of home", rehomes() - homes, 0);
	EXPECT_MIN("local, %", local_pct(), 90);
}

TEST_F(memory, jobs_that_fit_move_no_page)
{
	check_nothing_moves(topo.nr_cpus, BY_EXEC);
}

TEST_F_COMPARED(memory, surplus_job_moves_no_page)
{
	check_nothing_moves(topo.nr_cpus + 1, BY_EXEC);
}

TEST_F_COMPARED(memory, wide_process_moves_no_page)
{
	long long pages = pools_sum("pages_in");

	check_nothing_moves(2 * topo.cores_on[FIRST], BY_THREAD);
	EXPECT_EQ(pools_sum("pages_in"), pages);
	EXPECT_LT(homed_on(home_of(0)), jobs_count());
}
