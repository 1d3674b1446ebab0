// SPDX-License-Identifier: GPL-2.0
/*
 * Memory that is not private: shmem, hugetlb, mapped files, and pages shared since a fork.
 * The cases with "file" in their names need a working directory on a disk.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "fixture.h"

AFFINE_FIXTURE(segment, need_all_nodes(2));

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

	EXPECT_EQ(set_home(0, SECOND_LAST, HOME_FIXED), 0);
	map(&area, SEGMENT);
	area_fill(&area);
	work_for_ms(&area, 200);

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	EXPECT_ARRIVES(&area, LAST, 10000);
	EXPECT_TRUE(area_intact(&area));
}

TEST_F_COMPARED(segment, memfd_follows)
{
	check_follows(map_memfd);
}

TEST_F_COMPARED(segment, sysv_segment_follows)
{
	check_follows(map_sysv);
}

TEST_F_COMPARED(segment, posix_segment_follows)
{
	check_follows(map_posix);
}

TEST_F_COMPARED(segment, anonymous_segment_follows)
{
	check_follows(map_anonymous);
}

static bool together(const struct area *area)
{
	return current_node() == home_of(0) && area_share(area, home_of(0)) >= 90;
}

TEST_F_COMPARED(segment, task_enters_where_its_segment_is)
{
	struct area area;

	pin_to_node(0, LAST);
	map_memfd(&area, SEGMENT);
	area_fill(&area);

	start_unnamed_on(FIRST, false);
	EXPECT_EQ(home_of(0), LAST);
	EXPECT_IN_TIME("they meet", WORK_UNTIL(&area, together(&area), 5000));
}

TEST_F_COMPARED(segment, task_meets_a_segment_that_it_maps_later)
{
	int fd = new_memfd(SEGMENT, 0);
	struct area area;

	pin_to_node(0, LAST);
	EXPECT_EQ(fallocate(fd, 0, 0, SEGMENT), 0);

	start_unnamed_on(FIRST, true);
	area_map(&area, fd, SEGMENT, PROT_READ | PROT_WRITE);
	area_fill(&area);
	EXPECT_IN_TIME("they meet", WORK_UNTIL(&area, together(&area), 5000));
}

/* A process that enters the class on @node, and polls in the segment @fd without sleeping. */
static pid_t start_rank(int fd, size_t bytes, int node)
{
	struct area segment, own;
	pid_t pid = fork_until_ready();

	if (pid)
		return pid;

	start_unnamed_on(node, true);
	area_create(&own, 8 * MIB);
	area_map(&segment, fd, bytes, PROT_READ | PROT_WRITE);
	area_touch(&segment, bytes > 4 * MIB ? segment.pages : 1);
	child_is_ready();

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

/* The ranks fill the cores, and those of each job start on different nodes. */
TEST_F_COMPARED(segment, ranks_that_fit_get_a_node)
{
	int nr = topo.nr_nodes, width = topo.cores_on[FIRST];
	pid_t ranks[topo.nr_cpus];

	need_even_nodes(2, 2);
	for (int job = 0; job < nr; job++) {
		int fd = new_memfd(4 * MIB, 0);

		for (int i = 0; i < width; i++)
			ranks[job * width + i] = start_rank(fd, 4 * MIB, topo.node[(job + i) % nr]);
	}

	EXPECT_IN_TIME("each job has a node",
		       WAIT_FOR(jobs_with_a_node(ranks, nr, width) == nr, 10000));
	sleep_ms(2000);
	EXPECT_EQ(jobs_with_a_node(ranks, nr, width), nr);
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

TEST_F_COMPARED(segment, segment_of_too_many_ranks_does_not_bounce)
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
	EXPECT_MAX("pages moved after 3 s", vmstat("pgmigrate_success") - moved, 8 * topo.nr_cpus);
	EXPECT_RANGE("change in the segment's share of a node, %",
		     segment_share(fd, FIRST) - before, 0, 0);

	for (int i = 0; i < topo.nr_cpus; i++)
		homed[home_of(ranks[i])]++;
	for (int i = 0; i < topo.nr_nodes; i++)
		EXPECT_EQ(homed[topo.node[i]], topo.cpus_on[topo.node[i]]);
}

/* A child that maps all of @area, calls @fn, and sleeps. */
static pid_t start_sleeper(const struct area *area, void (*fn)(void))
{
	pid_t pid = fork_until_ready();

	if (!pid) {
		EXPECT_TRUE(area_intact(area));
		if (fn)
			fn();
		child_is_ready();
		sleep_for_ever();
	}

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
	set_numa_balancing(0);
	EXPECT_EQ(set_home(0, FIRST, HOME_FIXED), 0);
	map_memfd(&segment, 8 * MIB);
	area_fill(&segment);
	area_create(&inherited, 8 * MIB);
	pid = start_sleeper(&segment, child);
	area_create(&own, 8 * MIB);

	EXPECT_TRUE(!in_class || !set_home(pid, LAST, HOME_FIXED));
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&own, 2000);

	EXPECT_MIN("private, moved, %", area_share(&own, LAST), 95);
	EXPECT_MAX("segment, moved, %", area_share(&segment, LAST), 0);
	EXPECT_MAX("shared since the fork, moved, %", area_share(&inherited, LAST), 0);
	EXPECT_TRUE(task_says(0, "memory_state", "cooling"));
}

TEST_F(segment, pages_of_another_user_stay)
{
	check_sharer_keeps_pages(become_nobody, true);
}

TEST_F(segment, pages_of_a_normal_task_stay)
{
	check_sharer_keeps_pages(leave_class, false);
}

TEST_F(segment, pages_of_another_home_stay)
{
	check_sharer_keeps_pages(NULL, false);
}

/* As Redis during a BGSAVE. The server seldom runs, and its child keeps the old home. */
TEST_F_COMPARED(segment, pages_follow_when_the_child_has_gone)
{
	struct area area;
	pid_t child;

	EXPECT_EQ(set_home(0, FIRST, 0), 0);
	area_create(&area, 100 * MIB);
	child = start_sleeper(&area, NULL);
	EXPECT_EQ(set_home(child, FIRST, HOME_FIXED), 0);

	EXPECT_EQ(set_home(0, LAST, 0), 0);
	work_for_ms(&area, 1);
	for (int i = 0; i < 30; i++) {
		sleep_ms(100);
		EXPECT_TRUE(task_says(0, "memory_state", "cooling") ||
			    task_says(0, "memory_state", "migrating"));
	}

	kill(child, SIGKILL);
	wait_for(child);
	EXPECT_IN_TIME("90% are there",
		       WAIT_DOING(sleep_ms(100), area_share(&area, LAST) >= 90, 10000));
	EXPECT_IN_TIME("it is settled", WAIT_FOR(task_says(0, "memory_state", "settled"), 2000));
	EXPECT_EQ(home_of(0), LAST);
	EXPECT_TRUE(area_intact(&area));
}

/* As PostgreSQL: normal tasks, of which some sleep and more run than a node has CPUs. */
TEST_F_COMPARED(segment, whole_instance_follows)
{
	int nr = 4 + topo.cpus_on[LAST] + 2;
	struct area buffers, inherited, own;
	pid_t pids[nr];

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

	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	for (int i = 0; i < nr; i++)
		EXPECT_EQ(set_home(pids[i], LAST, HOME_FIXED), 0);

	EXPECT_IN_TIME("90% are there",
		       WAIT_DOING(sleep_ms(100),
				  area_share(&buffers, LAST) >= 90 &&
				  area_share(&inherited, LAST) >= 90, 10000));
	EXPECT_TRUE(area_intact(&buffers) && area_intact(&inherited));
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
	EXPECT_IN_TIME("it is with its pages",
		       WORK_UNTIL(area, home_of(0) == LAST && together(area), 5000));
}

TEST_F_COMPARED(segment, hugetlb_draws_the_home_and_follows_it)
{
	struct area area;

	start_hugetlb_vm(&area);

	EXPECT_EQ(set_home(0, FIRST, HOME_FIXED), 0);
	work_for_ms(&area, 1000);
	EXPECT_MAX("moved without a pool, %", area_share(&area, FIRST), 0);

	set_huge_pool(FIRST, 48);
	EXPECT_ARRIVES(&area, FIRST, 10000);
	EXPECT_TRUE(area_intact(&area));
	EXPECT_EQ(read_value("", "%s", huge_pool(FIRST)), 48);
	EXPECT_EQ(read_value("", "%s", huge_pool(LAST)), 48);
}

TEST_F_COMPARED(segment, crowded_hugetlb_goes_where_a_pool_is)
{
	struct area area;

	start_hugetlb_vm(&area);
	set_huge_pool(SECOND_LAST, 48);

	jobs_start_fixed(topo.cpus_on[LAST] + 1, LAST);
	EXPECT_ARRIVES(&area, SECOND_LAST, 10000);
	EXPECT_EQ(home_of(0), SECOND_LAST);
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
	EXPECT_EQ(fsync(fd), 0);
	return fd;
}

TEST_F_COMPARED(segment, task_meets_its_file)
{
	struct area file, own;
	int fd;

	fd = write_cached_file(200 * MIB, FIRST);
	start_unnamed_on(LAST, true);
	area_create(&own, MIB);
	area_map(&file, fd, 200 * MIB, PROT_READ);
	EXPECT_IN_TIME("they meet", scan_until_together(&file, &own));
}

TEST_F_COMPARED(segment, file_follows_one_home_and_not_two)
{
	struct area file, own;
	long long moved;
	int fd;

	fd = write_cached_file(200 * MIB, FIRST);
	unpin(0);
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	area_create(&own, MIB);
	area_map(&file, fd, 200 * MIB, PROT_READ);
	EXPECT_IN_TIME("they meet", scan_until_together(&file, &own));
	WORK_UNTIL(&own, task_says(0, "memory_state", "settled"), 3000);

	if (!fork()) {
		set_home(0, FIRST, HOME_FIXED);
		for (;;) {
			EXPECT_TRUE(area_intact(&file));
			work_for_ms(&own, 100);
		}
	}

	work_for_ms(&own, 1000);
	moved = vmstat("pgmigrate_success");
	work_for_ms(&own, 6000);
	EXPECT_MAX("pages moved with two homes, %",
		   percent(vmstat("pgmigrate_success") - moved, file.pages), 1);
	EXPECT_MIN("still with the first, %", area_share(&file, LAST), 90);
}

static void map_odd_pages(struct area *area, int fd, size_t pages, int odd)
{
	size_t size = getpagesize();

	area_reserve(area, pages * size, false);
	for (size_t i = 0; i < pages; i++) {
		char *page = mmap((char *)area->base + i * size, size, PROT_READ,
				  MAP_SHARED | MAP_FIXED, fd, (2 * i + odd) * size);

		EXPECT_TRUE(page != MAP_FAILED && !madvise(page, size, MADV_POPULATE_READ));
	}
}

/* Two users map different pages of the same large folios, so their VMAs do not overlap. */
TEST_F(segment, large_file_folios_of_another_user_stay)
{
	struct area file, own;
	int fd;

	need_root();
	fd = open_on_disk(4 * MIB);
	pin_to_node(0, FIRST);
	area_map(&file, fd, 4 * MIB, PROT_READ);
	madvise(file.base, 4 * MIB, MADV_HUGEPAGE);
	madvise(file.base, 4 * MIB, MADV_POPULATE_READ);
	if (read_value("FilePmdMapped", "/proc/self/smaps_rollup") < 4096)
		skip("needs a file system with huge pages");
	area_free(&file);
	unpin(0);

	if (!fork_until_ready()) {
		become_nobody();
		map_odd_pages(&file, fd, 2 * MIB / getpagesize(), 1);
		child_is_ready();
		pause();
	}

	map_odd_pages(&file, fd, 2 * MIB / getpagesize(), 0);
	start_on(FIRST, 0, &own, 8 * MIB, false);
	EXPECT_EQ(set_home(0, LAST, HOME_FIXED), 0);
	work_for_ms(&own, 3000);
	EXPECT_MIN("private, moved, %", area_share(&own, LAST), 95);
	EXPECT_MAX("file, moved, %", area_share(&file, LAST), 0);
}
