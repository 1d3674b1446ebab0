// SPDX-License-Identifier: GPL-2.0
/*
 * Migration on a server: for whom it is done, what it leaves alone, and what it may cost.
 * The cases with "cache" in their names need a working directory on a disk, and swap.
 * Those with "tier" need a slower node without CPUs.
 */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "fixture.h"

AFFINE_FIXTURE(migrate, need_all_nodes(2));

#define MM_FILE		"/sys/kernel/debug/sched_affine_mm"

static long long migrations(void)
{
	return vmstat("pgmigrate_success") + vmstat("pgmigrate_fail");
}

TEST_F_COMPARED(migrate, spilled_pages_come_back)
{
	struct area area;
	pid_t filler;

	filler = fill_node(FIRST, 24 * 1024);
	EXPECT_EQ(set_home(0, FIRST, HOME_FIXED), 0);
	area_create(&area, 48 * MIB);
	work_for_ms(&area, 1000);
	EXPECT_MAX("at home while it is full, %", area_share(&area, FIRST), 75);

	kill(filler, SIGKILL);
	EXPECT_ARRIVES(&area, FIRST, 10000);
	EXPECT_TRUE(area_intact(&area));
}

TEST_F_COMPARED(migrate, pages_come_back_after_a_cpuset_change)
{
	const char *group = make_cgroup("mems", "cpuset");
	struct area area;
	char mems[16];

	EXPECT_EQ(join_cgroup(group, 0), 0);
	start_on(FIRST, HOME_FIXED, &area, 48 * MIB, false);

	set_mems(group, LAST);
	EXPECT_ARRIVES(&area, LAST, 10000);

	snprintf(mems, sizeof(mems), "%d,%d", FIRST, LAST);
	EXPECT_EQ(write_file(mems, "%s/cpuset.mems", group), 0);
	EXPECT_ARRIVES(&area, FIRST, 10000);
}

TEST_F_COMPARED(migrate, pages_follow_a_task_whose_home_is_offline)
{
	struct area area;
	cpu_set_t cpus;

	set_numa_balancing(1);
	start_on(LAST, HOME_FIXED, &area, 16 * MIB, false);
	node_cpuset(LAST, &cpus);
	set_node_online(&cpus, false);
	EXPECT_IN_TIME("90% are with it",
		       WORK_UNTIL(&area, area_share(&area, current_node()) >= 90, 10000));

	set_node_online(&cpus, true);
	EXPECT_ARRIVES(&area, LAST, 10000);
}

TEST_F_COMPARED(migrate, locked_pages_follow)
{
	struct area area;

	start_on(FIRST, 0, &area, 6 * MIB, false);
	if (mlock(area.base, 6 * MIB))
		skip("needs to lock 6 MiB");

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_ARRIVES(&area, LAST, 10000);
	EXPECT_TRUE(area_intact(&area));
	EXPECT_MIN("locked, KiB", read_value("Locked", "/proc/self/smaps_rollup"), 6 * 1024);
}

/* A child in @group with 96 MiB on @node, which wakes every @sleep ms. */
static pid_t start_server_on(int node, const char *group, struct area *area, unsigned int sleep)
{
	area_reserve(area, 96 * MIB, false);
	area->pid = fork_until_ready();
	if (area->pid)
		return area->pid;

	if (group)
		join_cgroup(group, 0);
	pin_to_node(0, node);
	area_fill(area);
	unpin(0);
	child_is_ready();

	for (;;) {
		sleep_ms(sleep);
		area_touch(area, 1);
	}
}

static pid_t start_server(const char *group, struct area *area, unsigned int sleep)
{
	return start_server_on(FIRST, group, area, sleep);
}

static double wait_until_there(const struct area *area, int node)
{
	return WAIT_DOING(sleep_ms(100), area_share(area, node) >= 90, 10000);
}

TEST_F_COMPARED(migrate, idle_server_follows_and_its_cgroup_pays)
{
	const char *group = make_cgroup("server", "cpu");
	struct area area;
	pid_t pid = start_server(group, &area, 100);
	long long idle_us, used_us = read_value("usage_usec", "%s/cpu.stat", group);

	sleep_ms(2000);
	idle_us = read_value("usage_usec", "%s/cpu.stat", group) - used_us;
	used_us += idle_us;

	EXPECT_EQ(set_home(pid, LAST, HOME_FIXED), 0);
	EXPECT_IN_TIME("90% are there", wait_until_there(&area, LAST));

	/* No machine copies 96 MiB in less than 2 ms. */
	EXPECT_MIN("us charged beyond 2 s of idling",
		   read_value("usage_usec", "%s/cpu.stat", group) - used_us - idle_us, 2000);
}

TEST_F(migrate, process_that_never_wakes_follows)
{
	struct area area;
	pid_t pid = start_server(NULL, &area, 1000000);

	EXPECT_EQ(set_home(pid, LAST, HOME_FIXED), 0);
	EXPECT_FALSE(task_says(pid, "memory_state", "settled"));
	EXPECT_IN_TIME("90% are there", wait_until_there(&area, LAST));
	EXPECT_IN_TIME("it is settled", WAIT_FOR(task_says(pid, "memory_state", "settled"), 2000));
}

static void *name_home_and_exit(void *arg)
{
	sleep_ms(500);
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	sleep_ms(500);
	return arg;
}

/* The thread for which the pages are being copied exits, and the other never wakes. */
TEST_F(migrate, migration_outlasts_its_thread)
{
	struct area area;
	pthread_t thread;

	set_tunable("migrate_rate_mb_per_s", 32);
	area_reserve(&area, 64 * MIB, false);
	area.pid = fork_until_ready();
	if (!area.pid) {
		set_home(0, FIRST, HOME_FIXED);
		area_fill(&area);
		pthread_create(&thread, NULL, name_home_and_exit, NULL);
		child_is_ready();
		sleep_for_ever();
	}

	EXPECT_EQ(set_home(area.pid, LAST, HOME_FIXED), 0);
	EXPECT_IN_TIME("90% are there", wait_until_there(&area, LAST));
}

static void check_quota(bool offline)
{
	const char *group = make_cgroup("server", "cpu");
	struct area area;
	pid_t pid = start_server_on(LAST, group, &area, 1000000);
	long long used_us;
	cpu_set_t cpus;

	set_tunable("migrate_rate_mb_per_s", 65536);
	sleep_ms(100);
	set_quota(group, "1000 100000");
	node_cpuset(LAST, &cpus);
	if (offline)
		set_node_online(&cpus, false);

	used_us = read_value("usage_usec", "%s/cpu.stat", group);
	EXPECT_EQ(set_home(pid, FIRST, HOME_FIXED), 0);
	sleep_ms(2000);

	EXPECT_RANGE("us used of a quota of 20,000",
		     read_value("usage_usec", "%s/cpu.stat", group) - used_us, 1000, 20000);
	EXPECT_RANGE("moved, %", area_share(&area, FIRST), 1, 99);
}

TEST_F(migrate, copying_keeps_to_the_quota)
{
	check_quota(false);
}

TEST_F(migrate, sleeper_on_an_offline_cpu_keeps_to_the_quota)
{
	check_quota(true);
}

/* A cgroup with the CPUs of the last node. */
static const char *cgroup_of_last_node(void)
{
	const char *group = make_cgroup("part", "cpuset");
	cpu_set_t cpus;

	node_cpuset(LAST, &cpus);
	set_cpuset(group, &cpus);
	return group;
}

TEST_F(migrate, sleeper_follows_into_another_partition)
{
	const char *group = cgroup_of_last_node();
	struct area area;
	pid_t pid = start_server(NULL, &area, 1000000);

	EXPECT_EQ(write_file("root", "%s/cpuset.cpus.partition", group), 0);
	EXPECT_EQ(join_cgroup(group, pid), 0);
	EXPECT_EQ(set_home(pid, LAST, HOME_FIXED), 0);
	EXPECT_IN_TIME("90% are there", wait_until_there(&area, LAST));
}

/* The copy takes 3 s at this rate. One that was given up would be due again after 12 s. */
TEST_F(migrate, migration_outlasts_rebuilds_of_the_domains)
{
	const char *group = cgroup_of_last_node();
	struct area area;
	pid_t pid;

	need_all_nodes(3);
	set_tunable("migrate_rate_mb_per_s", 32);
	pid = start_server(NULL, &area, 1000000);
	EXPECT_EQ(set_home(pid, topo.node[1], HOME_FIXED), 0);

	for (uint64_t end = now_ns() + 2000 * MSEC; now_ns() < end;) {
		EXPECT_EQ(write_file("root", "%s/cpuset.cpus.partition", group), 0);
		EXPECT_EQ(write_file("member", "%s/cpuset.cpus.partition", group), 0);
	}
	EXPECT_IN_TIME("90% are there", wait_until_there(&area, topo.node[1]));
}

/* A sleeping process of @uid with @bytes on @node. */
static void start_as(uid_t uid, int node, struct area *area, size_t bytes)
{
	area_reserve(area, bytes, false);
	area->pid = fork_until_ready();
	if (!area->pid) {
		pin_to_node(0, node);
		area_fill(area);
		unpin(0);
		EXPECT_EQ(setuid(uid), 0);
		child_is_ready();
		sleep_for_ever();
	}
}

/* Those that wait for the quota must not use it up by asking. */
TEST_F(migrate, many_processes_move_under_a_quota)
{
	const char *group = make_cgroup("server", "cpu");
	struct area areas[64];

	for (size_t i = 0; i < ARRAY_SIZE(areas); i++) {
		start_as(0, FIRST, &areas[i], MIB / 2);
		EXPECT_EQ(join_cgroup(group, areas[i].pid), 0);
	}

	set_quota(group, "20000 100000");
	for (size_t i = 0; i < ARRAY_SIZE(areas); i++)
		EXPECT_EQ(set_home(areas[i].pid, LAST, HOME_FIXED), 0);
	sleep_ms(10000);

	/* Some pages are still in the LRU batch of the CPU on which the process went to sleep. */
	for (size_t i = 0; i < ARRAY_SIZE(areas); i++)
		EXPECT_GE(area_share(&areas[i], LAST), 70);
}

static long long memory_events(const char *group)
{
	static const char * const keys[] = { "low", "high", "max", "oom" };
	long long sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		sum += read_value(keys[i], "%s/memory.events", group);
	return sum;
}

/* The longest mmap() in ms, with a pause after each, until @area is on @node or @ms are up. */
static double longest_mmap(const struct area *area, int node, unsigned int ms)
{
	uint64_t end = now_ns() + ms * MSEC, longest = 0;

	for (int i = 1; now_ns() < end && (i % 100 || area_share(area, node) < 90); i++) {
		uint64_t start = now_ns(), took;
		void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		took = now_ns() - start;
		longest = took > longest ? took : longest;
		munmap(page, 1);
		sleep_ms(1);
	}

	return (double)longest / MSEC;
}

TEST_F_COMPARED(migrate, moving_at_the_limits_disturbs_nothing)
{
	const char *group = make_cgroup("limits", "memory");
	double before, longest = 0;
	struct area area;
	long long events;
	int arrived = 0;
	cpu_set_t cpus;
	char high[32];

	/* Each CPU that it runs on takes a batch of charges in advance, so let there be two. */
	CPU_ZERO(&cpus);
	CPU_SET(topo.first_cpu[FIRST], &cpus);
	CPU_SET(topo.first_cpu[LAST], &cpus);
	EXPECT_EQ(sched_setaffinity(0, sizeof(cpus), &cpus), 0);

	make_cgroup("other", "cpu");
	EXPECT_EQ(join_cgroup(group, 0), 0);
	start_on(FIRST, HOME_FIXED, &area, 32 * MIB, false);
	set_quota(group, "20000 100000");

	/* Less is left than the 2 MiB that are copied at a time. */
	snprintf(high, sizeof(high), "%lld",
		 read_value("", "%s/memory.current", group) + MIB * 15 / 8);
	EXPECT_EQ(write_file(high, "%s/memory.high", group), 0);
	events = memory_events(group);
	before = longest_mmap(&area, -1, 1000);

	for (int i = 0; i < 10; i++) {
		int node = i % 2 ? FIRST : LAST;
		double ms;

		EXPECT_EQ(set_home(0, node, HOME_FIXED), 0);
		ms = longest_mmap(&area, node, getenv(CONTROL_ENV) ? 300 : 5000);
		longest = ms > longest ? ms : longest;
		arrived += area_share(&area, node) >= 90;
	}

	EXPECT_MIN("moves completed", arrived, 10);
	EXPECT_MAX("memory.events", memory_events(group) - events, 0);

	/* mmap() waits for one batch of the copy, about 1 ms, and perhaps for a few ticks. */
	EXPECT_MAX("ms by which the longest mmap() has grown", longest - before, 20);
	EXPECT_TRUE(area_intact(&area));
}

TEST_F(migrate, users_share_the_rate_evenly)
{
	struct area areas[9];
	double pages[2] = {};

	need_root();
	set_tunable("migrate_rate_mb_per_s", 32);
	for (int i = 0; i < 9; i++)
		start_as(i ? 60001 : 60002, FIRST, &areas[i], (i ? 16 : 128) * MIB);

	for (int i = 8; i >= 0; i--)
		EXPECT_EQ(set_home(areas[i].pid, LAST, HOME_FIXED), 0);
	sleep_ms(3000);

	for (int i = 0; i < 9; i++)
		pages[!!i] += area_share(&areas[i], LAST) / 100 * areas[i].pages;

	/* One batch in 48 is 2%. */
	EXPECT_RANGE("share of the user with 1 process against 8, %",
		     percent(pages[0], pages[0] + pages[1]), 45, 55);
	EXPECT_RANGE("MiB in 3 s at 32 MiB/s", (pages[0] + pages[1]) * getpagesize() / MIB, 80,
		     100);
}

TEST_F_COMPARED(migrate, pinned_pages_draw_the_home_and_are_left_alone)
{
	struct io_uring_params params = {};
	int ring = syscall(SYS_io_uring_setup, 1, &params);
	struct area area;
	struct iovec iov;
	long long tried;

	need_root();
	start_on(FIRST, 0, &area, 64 * MIB, false);
	iov = (struct iovec){ area.base, 64 * MIB };
	if (ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &iov, 1))
		skip("needs io_uring");

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&area, 1000);
	tried = migrations();
	work_for_ms(&area, 4000);
	EXPECT_MAX("pages tried again", migrations() - tried, 0);

	EXPECT_EQ(set_home(0, -1, 0), 0);
	EXPECT_IN_TIME("it is back",
		       WORK_UNTIL(&area, home_of(0) == FIRST && current_node() == FIRST, 10000));
}

static void work_on_merged_pages(int node, pid_t *pid)
{
	struct area same, own;

	*pid = fork();
	if (*pid)
		return;

	start_unnamed_on(node, true);
	area_create(&same, 32 * MIB);
	area_create(&own, MIB);
	for (size_t i = 0; i < own.pages; i++)
		own.base[i * getpagesize() / sizeof(uint64_t) + 2] = node;
	madvise(same.base, 32 * MIB, MADV_MERGEABLE);
	for (;;)
		work_for_ms(&own, 1000);
}

TEST_F_COMPARED(migrate, merged_pages_move_nothing)
{
	long long tried, pages = 32 * MIB / getpagesize();
	pid_t first, last;

	if (set_number("/sys/kernel/mm/ksm/pages_to_scan", 2000) ||
	    set_number("/sys/kernel/mm/ksm/run", 1))
		skip("needs KSM");

	work_on_merged_pages(FIRST, &first);
	work_on_merged_pages(LAST, &last);
	EXPECT_IN_TIME("they are merged",
		       WAIT_FOR(read_value("", "/sys/kernel/mm/ksm/pages_sharing") >= pages,
				20000));

	tried = migrations();
	sleep_ms(4000);
	EXPECT_MAX("pages tried", migrations() - tried, 0);
	EXPECT_TRUE(home_of(first) == FIRST && home_of(last) == LAST);
}

/* Fill @node with the clean cache of a file, for which @group is charged, up to @kb. */
static int fill_cache(const char *group, int node, long kb)
{
	int fd = open_on_disk(kb * 1024);
	static char buffer[65536];
	pid_t pid = fork();

	if (!pid) {
		join_cgroup(group, 0);
		pin_to_node(0, node);

		/* What is read twice is on the active list. */
		for (int pass = 0; pass < 2; pass++)
			for (off_t at = 0; pread(fd, buffer, sizeof(buffer), at) > 0;)
				at += sizeof(buffer);
		_exit(0);
	}

	EXPECT_EQ(wait_for(pid), 0);
	return fd;
}

static long cached_pages(int fd)
{
	size_t bytes = lseek(fd, 0, SEEK_END), pages = bytes / getpagesize();
	unsigned char *resident = malloc(pages + 1);
	struct area area;
	long nr = 0;

	area_map(&area, fd, bytes, PROT_READ);
	EXPECT_EQ(mincore(area.base, bytes, resident), 0);
	for (size_t i = 0; i < pages; i++)
		nr += resident[i] & 1;

	area_free(&area);
	free(resident);
	return nr;
}

static void check_cache_makes_way(int protected_pct, int min_pct, int max_pct)
{
	const char *protected = make_cgroup("protected", "memory");
	const char *other = make_cgroup("other", "memory");
	long long kept, swapped, slabs;
	struct area area, idle;
	int fd;

	if (read_value("SwapFree", "/proc/meminfo") <= 0)
		skip("needs swap");

	/* Some memory that could be swapped, in place of the cache. */
	start_as(0, LAST, &idle, 32 * MIB);

	EXPECT_EQ(write_file("max", "%s/memory.low", protected), 0);
	fd = fill_cache(protected, LAST, fillable_kb(LAST) * protected_pct / 100);
	if (protected_pct < 100)
		fill_cache(other, LAST, node_meminfo_kb(LAST, "MemFree"));
	kept = cached_pages(fd);
	swapped = vmstat("pswpout");

	start_on(FIRST, 0, &area, 96 * MIB, false);
	slabs = vmstat("slabs_scanned");
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	WORK_UNTIL(&area, area_share(&area, LAST) >= 90, 10000);

	EXPECT_MAX("slab objects scanned", vmstat("slabs_scanned") - slabs, 0);
	EXPECT_RANGE("there in 10 s, %", area_share(&area, LAST), min_pct, max_pct);
	EXPECT_MAX("pages swapped", vmstat("pswpout") - swapped, 0);
	EXPECT_MAX("protected pages lost", kept - cached_pages(fd), 0);
	EXPECT_EQ(memory_events(protected), 0);
	EXPECT_TRUE(area_intact(&area));
}

TEST_F_COMPARED(migrate, clean_cache_makes_way)
{
	check_cache_makes_way(50, 90, 100);
}

TEST_F(migrate, protected_cache_stays)
{
	check_cache_makes_way(100, 0, 50);
}

/* Every other page of the home's cache is dropped, so it has no free huge page. */
TEST_F(migrate, huge_pages_follow_to_fragmented_cache)
{
	long long swapped = vmstat("pswpout");
	long size = getpagesize(), bytes = fillable_kb(LAST) * 1024;
	struct area area;
	char byte;
	int fd;

	fd = open_on_disk(bytes);
	posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	pin_to_node(0, LAST);
	for (long at = 0; at < bytes; at += size)
		EXPECT_EQ(pread(fd, &byte, 1, at), 1);
	for (long at = 0; at < bytes; at += 2 * size)
		posix_fadvise(fd, at, size, POSIX_FADV_DONTNEED);
	unpin(0);

	start_on(FIRST, 0, &area, 96 * MIB, true);
	if (read_value("AnonHugePages", "/proc/self/smaps_rollup") <= 0)
		skip("needs transparent huge pages");

	log_figure("pages swapped before the move", vmstat("pswpout") - swapped);
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_ARRIVES(&area, LAST, 10000);
	EXPECT_TRUE(area_intact(&area));
	EXPECT_MAX("pages swapped", vmstat("pswpout") - swapped, 0);
}

static int slow_node(void)
{
	for (int node = MAX_NODES - 1; node > LAST; node--)
		if (topo.has_memory[node] &&
		    !set_number("/proc/sys/kernel/numa_balancing", 2) &&
		    !access("/sys/kernel/mm/numa/demotion_enabled", W_OK))
			return node;

	skip("needs a slower node without CPUs");
}

/* Take most of FIRST, so that reclaim demotes what is there. */
static void demote_first_node(void)
{
	size_t bytes = (pool_stat(FIRST, "spare_kb") + node_meminfo_kb(FIRST, "AnonPages")) * 1024;
	struct area area;

	syscall(SYS_set_mempolicy, MPOL_BIND, &(long){ 1L << FIRST }, MAX_NODES + 1);
	area_reserve(&area, bytes, false);
	EXPECT_EQ(mlock(area.base, bytes), 0);
}

/* The process borrows a CPU all the time, since those of its home are taken. */
TEST_F_COMPARED(migrate, only_hot_pages_leave_a_slow_tier)
{
	int slow = slow_node();
	struct area hot, cold;
	long long pulled;
	double demoted;

	set_flag("/sys/kernel/mm/numa/demotion_enabled", true);
	start_on(FIRST, HOME_FIXED, &hot, 150 * MIB, false);
	area_create(&cold, 500 * MIB);
	in_child(demote_first_node);
	occupy_node(FIRST, SCHED_FIFO);

	demoted = area_share(&cold, slow);
	EXPECT_MIN("hot, demoted, %", area_share(&hot, slow), 90);
	EXPECT_MIN("cold, demoted, %", demoted, 50);

	/* The longest period of NUMA balancing's scan is 60 s. */
	pulled = pools_sum("pages_in");
	EXPECT_IN_TIME("95% of the hot are promoted",
		       WORK_UNTIL(&hot, area_share(&hot, slow) <= 5, 60000));
	EXPECT_NE(current_node(), FIRST);
	EXPECT_MIN("hot, at home, %", area_share(&hot, FIRST), 90);
	EXPECT_MAX("by way of another node, %", percent(pools_sum("pages_in") - pulled, hot.pages),
		   1);

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_ARRIVES(&hot, LAST, 10000);
	work_for_ms(&hot, 2000);
	EXPECT_MIN("cold, still demoted, %", area_share(&cold, slow), demoted);
	EXPECT_TRUE(area_intact(&hot) && area_intact(&cold));
}

/* The value of @key in MM_FILE, after working on @area for 4 s. */
static long long after_work(struct area *area, const char *key)
{
	FILE *file = fopen(MM_FILE, "r");
	long long value = -1;
	char name[32];

	if (!file)
		skip("needs " MM_FILE);

	work_for_ms(area, 4000);
	while (fscanf(file, "%31s %lld", name, &value) == 2 && strcmp(name, key))
		value = -1;
	fclose(file);
	return value;
}

TEST_F_COMPARED(migrate, scanner_calls_no_notifier)
{
	struct area area;

	set_numa_balancing(1);
	start_on(FIRST, 0, &area, 64 * MIB, false);
	EXPECT_RANGE("MMU notifier calls", after_work(&area, "notifier_calls"), 0, 0);
}

TEST_F(migrate, scanner_serves_a_policy_that_asks_for_it)
{
	unsigned long mask = 1UL << FIRST | 1UL << LAST;
	struct area area, bound;

	set_numa_balancing(1);
	start_on(FIRST, HOME_FIXED, &area, 16 * MIB, false);
	area_create(&bound, 16 * MIB);
	EXPECT_EQ(syscall(SYS_mbind, bound.base, 16 * MIB, MPOL_BIND | MPOL_F_NUMA_BALANCING, &mask,
			  MAX_NODES + 1, 0), 0);
	EXPECT_MIN("MMU notifier calls", after_work(&bound, "notifier_calls"), 1);
}

TEST_F_COMPARED(migrate, footprint_is_known_without_hinting_faults)
{
	struct area area;

	set_numa_balancing(1);
	start_on(FIRST, 0, &area, 64 * MIB, false);
	EXPECT_RANGE("footprint, % of its memory",
		     percent(after_work(&area, "footprint_pages"), area.pages), 90, 110);
}
