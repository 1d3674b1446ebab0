// SPDX-License-Identifier: GPL-2.0
/*
 * Memory that is not private: shmem, hugetlb, mapped files, and pages shared since a fork.
 * The cases with "file" in their names need a working directory on a disk.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "lib/memory.h"

#define SEGMENT		(96 * MIB)

static int new_memfd(size_t bytes, unsigned int flags)
{
	int fd = memfd_create("segment", flags);

	if (fd < 0 || ftruncate(fd, bytes))
		err(1, "memfd");
	return fd;
}

static void map_memfd(struct area *area, size_t bytes)
{
	area_map(area, new_memfd(bytes, 0), bytes, PROT_READ | PROT_WRITE);
}

static void map_anonymous(struct area *area, size_t bytes)
{
	area_map(area, -1, bytes, PROT_READ | PROT_WRITE);
}

static void map_posix(struct area *area, size_t bytes)
{
	int fd = shm_open("/sched_affine", O_RDWR | O_CREAT | O_EXCL, 0600);

	if (fd < 0 || shm_unlink("/sched_affine") || ftruncate(fd, bytes))
		err(1, "shm_open");
	area_map(area, fd, bytes, PROT_READ | PROT_WRITE);
}

static void map_sysv(struct area *area, size_t bytes)
{
	int id = shmget(IPC_PRIVATE, bytes, 0600);

	*area = (struct area){ .base = shmat(id, NULL, 0), .pages = bytes / getpagesize() };
	if (area->base == (void *)-1 || shmctl(id, IPC_RMID, NULL))
		err(1, "shmat");
}

static void check_follows(void (*map)(struct area *area, size_t bytes))
{
	struct area area;

	need_all_nodes(2);
	CHECK_EQ(set_home(0, SECOND_LAST, HOME_FIXED), 0);
	map(&area, SEGMENT);
	area_fill(&area);
	work_for_ms(&area, 200);

	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);
	CHECK_ARRIVES(&area, LAST, 10000);
	CHECK(area_intact(&area));
}

static void memfd_follows(void)
{
	check_follows(map_memfd);
}

static void sysv_segment_follows(void)
{
	check_follows(map_sysv);
}

static void posix_segment_follows(void)
{
	check_follows(map_posix);
}

static void anonymous_segment_follows(void)
{
	check_follows(map_anonymous);
}

static bool together(const struct area *area)
{
	return current_node() == home_of(0) && area_share(area, home_of(0)) >= 90;
}

static void task_enters_where_its_segment_is(void)
{
	struct area area;

	need_all_nodes(2);
	pin_to_node(0, LAST);
	map_memfd(&area, SEGMENT);
	area_fill(&area);

	start_unnamed_on(FIRST, false);
	CHECK_EQ(home_of(0), LAST);
	CHECK_MAX("ms until they meet", WORK_UNTIL(&area, together(&area), 5000), 5000);
}

static void task_meets_a_segment_that_it_maps_later(void)
{
	int fd = new_memfd(SEGMENT, 0);
	struct area area;

	need_all_nodes(2);
	pin_to_node(0, LAST);
	CHECK_EQ(fallocate(fd, 0, 0, SEGMENT), 0);

	start_unnamed_on(FIRST, true);
	area_map(&area, fd, SEGMENT, PROT_READ | PROT_WRITE);
	area_fill(&area);
	CHECK_MAX("ms until they meet", WORK_UNTIL(&area, together(&area), 5000), 5000);
}

/* A process that enters the class on @node, and polls in the segment @fd without sleeping. */
static pid_t start_rank(int fd, size_t bytes, int node)
{
	struct area segment, own;
	int *ready = shared_alloc(sizeof(*ready));
	pid_t pid = fork();

	if (pid) {
		WAIT_FOR(__atomic_load_n(ready, __ATOMIC_ACQUIRE), 10000);
		return pid;
	}

	start_unnamed_on(node, true);
	area_create(&own, 8 * MIB);
	area_map(&segment, fd, bytes, PROT_READ | PROT_WRITE);
	area_touch(&segment, bytes > 4 * MIB ? segment.pages : 1);
	__atomic_store_n(ready, 1, __ATOMIC_RELEASE);

	for (;;) {
		work_for_ms(&own, 4);
		if (bytes > 4 * MIB)
			work_for_ms(&segment, 4);
	}
}

/* How many of the @nr jobs have all their @width ranks in one group, alone on its node. */
static int jobs_with_a_node(const pid_t *ranks, int nr, int width)
{
	int good = 0;

	for (int job = 0; job < nr; job++) {
		pid_t first = ranks[job * width];
		bool ok = true;

		for (int i = 0; i < nr * width; i++) {
			ok &= (i / width == job) == (home_of(ranks[i]) == home_of(first));
			ok &= getenv(CONTROL_ENV) || (i / width == job) ==
			      (task_stat(ranks[i], "group") == task_stat(first, "group"));
		}
		good += ok;
	}
	return good;
}

/* The ranks fill the machine, and those of each job start on different nodes. */
static void ranks_that_fit_get_a_node(void)
{
	int nr = topo.nr_nodes, width = topo.cpus_on[FIRST];
	pid_t ranks[topo.nr_cpus];

	need_even_nodes(2, 2);
	for (int job = 0; job < nr; job++) {
		int fd = new_memfd(4 * MIB, 0);

		for (int i = 0; i < width; i++)
			ranks[job * width + i] = start_rank(fd, 4 * MIB, topo.node[(job + i) % nr]);
	}

	CHECK_MAX("ms until each job has a node",
		  WAIT_FOR(jobs_with_a_node(ranks, nr, width) == nr, 10000), 10000);
	sleep_ms(2000);
	CHECK_EQ(jobs_with_a_node(ranks, nr, width), nr);
}

static double segment_share(int fd, int node)
{
	struct area area;
	double share;

	area_map(&area, fd, lseek(fd, 0, SEEK_END), PROT_READ);
	madvise(area.base, area.pages * getpagesize(), MADV_POPULATE_READ);
	share = area_share(&area, node);
	area_free(&area);
	return share;
}

static void segment_of_too_many_ranks_does_not_bounce(void)
{
	int fd = new_memfd(32 * MIB, 0), homed[MAX_NODES] = {};
	pid_t ranks[topo.nr_cpus];
	long long moved;
	double before;

	need_even_nodes(2, 2);
	for (int i = 0; i < topo.nr_cpus; i++)
		ranks[i] = start_rank(fd, 32 * MIB, topo.node[i % topo.nr_nodes]);
	sleep_ms(3000);

	before = segment_share(fd, FIRST);
	moved = vmstat("pgmigrate_success");
	sleep_ms(4000);

	/* Each rank has a few pages of its own from before it was placed, which follow late. */
	CHECK_MAX("pages moved after 3 s", vmstat("pgmigrate_success") - moved, 8 * topo.nr_cpus);
	CHECK_RANGE("change in the segment's share of a node, %", segment_share(fd, FIRST) - before,
		    0, 0);

	for (int i = 0; i < topo.nr_cpus; i++)
		homed[home_of(ranks[i])]++;
	for (int i = 0; i < topo.nr_nodes; i++)
		CHECK_EQ(homed[topo.node[i]], topo.cpus_on[topo.node[i]]);
}

/* A child that maps all of @area, calls @fn, and sleeps. */
static pid_t start_sleeper(const struct area *area, void (*fn)(void))
{
	int *ready = shared_alloc(sizeof(*ready));
	pid_t pid = fork();

	if (!pid) {
		CHECK(area_intact(area));
		if (fn)
			fn();
		__atomic_store_n(ready, 1, __ATOMIC_RELEASE);
		for (;;)
			pause();
	}

	WAIT_FOR(__atomic_load_n(ready, __ATOMIC_ACQUIRE), 10000);
	return pid;
}

static void leave_class(void)
{
	set_policy(0, SCHED_OTHER, 0);
}

/* The test moves to LAST, and its @child too unless it is out of the class. */
static void check_sharer_keeps_pages(void (*child)(void), bool in_class)
{
	struct area segment, inherited, own;
	pid_t pid;

	need_root();
	need_all_nodes(2);
	set_numa_balancing(0);
	CHECK_EQ(set_home(0, FIRST, HOME_FIXED), 0);
	map_memfd(&segment, 8 * MIB);
	area_fill(&segment);
	area_create(&inherited, 8 * MIB);
	pid = start_sleeper(&segment, child);
	area_create(&own, 8 * MIB);

	CHECK(!in_class || !set_home(pid, LAST, HOME_FIXED));
	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&own, 2000);

	CHECK_MIN("private, moved, %", area_share(&own, LAST), 95);
	CHECK_MAX("segment, moved, %", area_share(&segment, LAST), 0);
	CHECK_MAX("shared since the fork, moved, %", area_share(&inherited, LAST), 0);
	CHECK(task_says(0, "memory_state", "cooling"));
}

static void pages_of_another_user_stay(void)
{
	check_sharer_keeps_pages(become_nobody, true);
}

static void pages_of_a_normal_task_stay(void)
{
	check_sharer_keeps_pages(leave_class, false);
}

static void pages_of_another_home_stay(void)
{
	check_sharer_keeps_pages(NULL, false);
}

/* As Redis during a BGSAVE. The server seldom runs, and its child keeps the old home. */
static void pages_follow_when_the_child_has_gone(void)
{
	struct area area;
	pid_t child;

	need_all_nodes(2);
	CHECK_EQ(set_home(0, FIRST, 0), 0);
	area_create(&area, 100 * MIB);
	child = start_sleeper(&area, NULL);
	CHECK_EQ(set_home(child, FIRST, HOME_FIXED), 0);

	CHECK_EQ(set_home(0, LAST, 0), 0);
	work_for_ms(&area, 1);
	for (int i = 0; i < 30; i++) {
		sleep_ms(100);
		CHECK(task_says(0, "memory_state", "cooling") ||
		      task_says(0, "memory_state", "migrating"));
	}

	kill(child, SIGKILL);
	wait_for(child);
	CHECK_MAX("ms until 90% are there",
		  WAIT_DOING(sleep_ms(100), area_share(&area, LAST) >= 90, 10000), 10000);
	CHECK_MAX("ms until it is settled",
		  WAIT_FOR(task_says(0, "memory_state", "settled"), 2000), 2000);
	CHECK_EQ(home_of(0), LAST);
	CHECK(area_intact(&area));
}

/* As PostgreSQL: normal tasks, of which some sleep and more run than a node has CPUs. */
static void whole_instance_follows(void)
{
	int nr = 4 + topo.cpus_on[LAST] + 2;
	struct area buffers, inherited, own;
	pid_t pids[nr];

	need_all_nodes(2);
	pin_to_node(0, FIRST);
	map_anonymous(&buffers, 64 * MIB);
	area_fill(&buffers);
	area_create(&inherited, 16 * MIB);
	unpin(0);

	for (int i = 0; i < nr; i++) {
		pids[i] = i < 4 ? start_sleeper(&buffers, NULL) : fork();
		if (pids[i])
			continue;

		area_create(&own, 4 * MIB);
		for (;;) {
			work_for_ms(&own, 4);
			work_for_ms(&buffers, 4);
		}
	}
	sleep_ms(300);

	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);
	for (int i = 0; i < nr; i++)
		CHECK_EQ(set_home(pids[i], LAST, HOME_FIXED), 0);

	CHECK_MAX("ms until 90% are there",
		  WAIT_DOING(sleep_ms(100), area_share(&buffers, LAST) >= 90 &&
			     area_share(&inherited, LAST) >= 90, 10000), 10000);
	CHECK(area_intact(&buffers) && area_intact(&inherited));
}

static const char *huge_pool(int node)
{
	static char path[96];

	snprintf(path, sizeof(path),
		 "/sys/devices/system/node/node%d/hugepages/hugepages-2048kB/nr_hugepages", node);
	return path;
}

static void set_huge_pool(int node, int pages)
{
	if (set_number(huge_pool(node), pages) || read_value("", "%s", huge_pool(node)) != pages)
		skip("needs hugetlb pages of 2 MiB");
}

static void start_hugetlb_vm(struct area *area)
{
	need_even_nodes(2, 2);
	set_huge_pool(LAST, 48);
	start_unnamed_on(FIRST, true);
	area_map(area, new_memfd(SEGMENT, MFD_HUGETLB), SEGMENT, PROT_READ | PROT_WRITE);
	area_fill(area);
	CHECK_MAX("ms until it is with its pages",
		  WORK_UNTIL(area, home_of(0) == LAST && together(area), 5000), 5000);
}

static void hugetlb_draws_the_home_and_follows_it(void)
{
	struct area area;

	start_hugetlb_vm(&area);

	CHECK_EQ(set_home(0, FIRST, HOME_FIXED), 0);
	work_for_ms(&area, 1000);
	CHECK_MAX("moved without a pool, %", area_share(&area, FIRST), 0);

	set_huge_pool(FIRST, 48);
	CHECK_ARRIVES(&area, FIRST, 10000);
	CHECK(area_intact(&area));
	CHECK_EQ(read_value("", "%s", huge_pool(FIRST)), 48);
	CHECK_EQ(read_value("", "%s", huge_pool(LAST)), 48);
}

static void crowded_hugetlb_goes_where_a_pool_is(void)
{
	struct area area;

	start_hugetlb_vm(&area);
	set_huge_pool(SECOND_LAST, 48);

	jobs_start_fixed(topo.cpus_on[LAST] + 1, LAST);
	CHECK_ARRIVES(&area, SECOND_LAST, 10000);
	CHECK_EQ(home_of(0), SECOND_LAST);
}

static double scan_until_together(struct area *file, struct area *own)
{
	return WORK_UNTIL(own, area_intact(file) && together(file), 10000);
}

static int write_cached_file(size_t bytes, int node)
{
	int fd = open_on_disk(bytes);
	struct area area;

	pin_to_node(0, node);
	area_map(&area, fd, bytes, PROT_READ | PROT_WRITE);
	area_fill(&area);
	area_free(&area);
	CHECK_EQ(fsync(fd), 0);
	return fd;
}

static void task_meets_its_file(void)
{
	struct area file, own;
	int fd;

	need_all_nodes(2);
	fd = write_cached_file(200 * MIB, FIRST);
	start_unnamed_on(LAST, true);
	area_create(&own, MIB);
	area_map(&file, fd, 200 * MIB, PROT_READ);
	CHECK_MAX("ms until they meet", scan_until_together(&file, &own), 10000);
}

static void file_follows_one_home_and_not_two(void)
{
	struct area file, own;
	long long moved;
	int fd;

	need_all_nodes(2);
	fd = write_cached_file(200 * MIB, FIRST);
	unpin(0);
	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);
	area_create(&own, MIB);
	area_map(&file, fd, 200 * MIB, PROT_READ);
	CHECK_MAX("ms until they meet", scan_until_together(&file, &own), 10000);
	WORK_UNTIL(&own, task_says(0, "memory_state", "settled"), 3000);

	if (!fork()) {
		set_home(0, FIRST, HOME_FIXED);
		for (;;) {
			CHECK(area_intact(&file));
			work_for_ms(&own, 100);
		}
	}

	work_for_ms(&own, 1000);
	moved = vmstat("pgmigrate_success");
	work_for_ms(&own, 6000);
	CHECK_MAX("pages moved with two homes, %",
		  percent(vmstat("pgmigrate_success") - moved, file.pages), 1);
	CHECK_MIN("still with the first, %", area_share(&file, LAST), 90);
}

static void map_odd_pages(struct area *area, int fd, size_t pages, int odd)
{
	size_t size = getpagesize();

	area_reserve(area, pages * size, false);
	for (size_t i = 0; i < pages; i++) {
		char *page = mmap((char *)area->base + i * size, size, PROT_READ,
				  MAP_SHARED | MAP_FIXED, fd, (2 * i + odd) * size);

		CHECK(page != MAP_FAILED && !madvise(page, size, MADV_POPULATE_READ));
	}
}

/* Two users map different pages of the same large folios, so their VMAs do not overlap. */
static void large_file_folios_of_another_user_stay(void)
{
	int fd, *ready = shared_alloc(sizeof(*ready));
	struct area file, own;

	need_root();
	need_all_nodes(2);
	fd = open_on_disk(4 * MIB);
	pin_to_node(0, FIRST);
	area_map(&file, fd, 4 * MIB, PROT_READ);
	madvise(file.base, 4 * MIB, MADV_HUGEPAGE);
	madvise(file.base, 4 * MIB, MADV_POPULATE_READ);
	if (read_value("FilePmdMapped", "/proc/self/smaps_rollup") < 4096)
		skip("needs a file system with huge pages");
	area_free(&file);
	unpin(0);

	if (!fork()) {
		become_nobody();
		map_odd_pages(&file, fd, 2 * MIB / getpagesize(), 1);
		__atomic_store_n(ready, 1, __ATOMIC_RELEASE);
		pause();
	}
	WAIT_FOR(__atomic_load_n(ready, __ATOMIC_ACQUIRE), 10000);

	map_odd_pages(&file, fd, 2 * MIB / getpagesize(), 0);
	start_on(FIRST, 0, &own, 8 * MIB, false);
	CHECK_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&own, 3000);
	CHECK_MIN("private, moved, %", area_share(&own, LAST), 95);
	CHECK_MAX("file, moved, %", area_share(&file, LAST), 0);
}

static const struct test tests[] = {
	SCENARIO(memfd_follows, "migrate_rate_mb_per_s=0"),
	SCENARIO(sysv_segment_follows, "migrate_rate_mb_per_s=0"),
	SCENARIO(posix_segment_follows, "migrate_rate_mb_per_s=0"),
	SCENARIO(anonymous_segment_follows, "migrate_rate_mb_per_s=0"),
	SCENARIO(task_enters_where_its_segment_is, "enabled=0"),
	SCENARIO(task_meets_a_segment_that_it_maps_later, "follow_memory=0"),
	SCENARIO(ranks_that_fit_get_a_node, "follow_memory=0"),
	SCENARIO(segment_of_too_many_ranks_does_not_bounce, "enabled=0"),
	CASE(pages_of_another_user_stay, "migrate_rate_mb_per_s=0"),
	CASE(pages_of_a_normal_task_stay, "migrate_rate_mb_per_s=0"),
	CASE(pages_of_another_home_stay, "migrate_rate_mb_per_s=0"),
	SCENARIO(pages_follow_when_the_child_has_gone, "follow_memory=0"),
	SCENARIO(whole_instance_follows, "migrate_rate_mb_per_s=0"),
	SCENARIO(hugetlb_draws_the_home_and_follows_it, "follow_memory=0"),
	SCENARIO(crowded_hugetlb_goes_where_a_pool_is, "balance_interval_ms=0"),
	SCENARIO(task_meets_its_file, "follow_memory=0"),
	SCENARIO(file_follows_one_home_and_not_two, "migrate_rate_mb_per_s=0"),
	CASE(large_file_folios_of_another_user_stay, "migrate_rate_mb_per_s=0"),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
