// SPDX-License-Identifier: GPL-2.0
/*
 * A worker of the torture test. It writes a pattern to its private and shared pages, uses
 * them as servers do, and exits with status 1 if the pattern has changed.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "worker.h"

/* A step touches few pages: on an emulated debug kernel, a hinting fault can take 10 ms. */
#define STEP_BYTES	(MIB / 4)
#define PRIVATE_BYTES	(4 * MIB)
#define HUGE_BYTES	(2 * MIB)
#define SEGMENT_BYTES	MIB
#define SEGMENTS	4

struct board *board;
__thread unsigned int seed;

static int segment_fd[SEGMENTS], slot;
static unsigned int worker_seed;

/* Each thread has a word in the half of a page that area_update() leaves alone. */
static __thread int thread_index;

static uint64_t *stamp_in(const struct area *area, size_t page)
{
	return area->base + (page + 1) * getpagesize() / sizeof(uint64_t) - 2 - thread_index;
}

static void stamp(struct area *area)
{
	area->stamp = (uint64_t)gettid() << 32 | rand_r(&seed);
	for (size_t page = 0; page < area->pages; page++)
		*stamp_in(area, page) = area->stamp + page;
}

/* The signature shows a page that was mixed up, and the stamp a write that was lost. */
static void verify(const struct area *area, const char *what)
{
	for (size_t page = 0; page < area->pages; page++)
		if (*stamp_in(area, page) != area->stamp + page)
			errx(1, "%s: page %zu has lost a write", what, page);

	if (!area_intact(area))
		errx(1, "%s: a page has changed", what);
	board->last_ns[slot] = now_ns();
}

static void just_work(struct area *part)
{
	work_for_ms(part, 20);
}

/* Either also splits a huge page. */
static void page_out(struct area *part)
{
	madvise(part->base, STEP_BYTES, pick(2) ? MADV_PAGEOUT : MADV_COLD);
}

static void merge(struct area *part)
{
	struct area same;

	area_create(&same, STEP_BYTES);
	madvise(same.base, STEP_BYTES, MADV_MERGEABLE);

	/* ksmd has to scan a page twice, and competes with the workers for a CPU. */
	for (int i = 0; i < 50 && !read_value("", "/proc/self/ksm_merging_pages"); i++)
		work_for_ms(part, 200);
	stamp(&same);
	verify(&same, "KSM");
	area_free(&same);
}

static void use_hugetlb(struct area *part)
{
	struct area huge = { .pages = HUGE_BYTES / getpagesize() };

	/* The pool may be empty, or its pages outside of the cpuset. */
	huge.base = mmap(NULL, HUGE_BYTES, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
	if (huge.base == MAP_FAILED)
		return;

	if (!madvise(huge.base, HUGE_BYTES, MADV_POPULATE_WRITE)) {
		area_fill(&huge);
		stamp(&huge);
		work_for_ms(part, 200);
		verify(&huge, "hugetlb");
		board->hugetlb++;
	}
	area_free(&huge);
}

static void *read_first_word(void *address)
{
	return (void *)(uintptr_t)__atomic_load_n((uint64_t *)address, __ATOMIC_RELAXED);
}

/* Another thread faults on an empty area, and this one supplies a copy of @part. */
static void copy_by_userfault(struct area *part)
{
	int fd = syscall(SYS_userfaultfd, O_CLOEXEC);
	struct uffd_msg message;
	struct area copy;
	pthread_t reader;

	if (fd < 0)
		return;

	area_reserve(&copy, STEP_BYTES, false);
	if (ioctl(fd, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) ||
	    ioctl(fd, UFFDIO_REGISTER, &(struct uffdio_register){
		    { (uintptr_t)copy.base, STEP_BYTES }, UFFDIO_REGISTER_MODE_MISSING }) ||
	    pthread_create(&reader, NULL, read_first_word, copy.base) ||
	    read(fd, &message, sizeof(message)) != sizeof(message) ||
	    ioctl(fd, UFFDIO_COPY, &(struct uffdio_copy){
		    (uintptr_t)copy.base, (uintptr_t)part->base, STEP_BYTES }))
		err(1, "userfaultfd");

	pthread_join(reader, NULL);
	just_work(part);
	copy.stamp = part->stamp;
	verify(&copy, "userfaultfd");
	area_free(&copy);
	close(fd);
	board->userfaults++;
}

/* The pages are pinned while the disk reads and writes them. */
static void write_and_read_directly(struct area *part)
{
	int fd = open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600);

	if (fd < 0)
		return;

	if (pwrite(fd, part->base, STEP_BYTES, 0) != STEP_BYTES)
		err(1, "O_DIRECT write");
	memset(part->base, 0, STEP_BYTES);
	if (pread(fd, part->base, STEP_BYTES, 0) != STEP_BYTES)
		err(1, "O_DIRECT read");
	close(fd);
	board->direct_io++;
}

/* The child shares the pages, and is a wakeup partner for a while. */
static void talk_to_a_child(struct area *part)
{
	int down[2], up[2];
	char byte = 0;
	pid_t pid;

	if (pipe(down) || pipe(up))
		err(1, "pipe");

	pid = fork();
	if (pid < 0)
		err(1, "fork");

	close(pid ? down[0] : down[1]);
	close(pid ? up[1] : up[0]);
	for (int i = 0; i < 20; i++)
		if (write(pid ? down[1] : up[1], &byte, 1) != 1 ||
		    read(pid ? up[0] : down[0], &byte, 1) != 1)
			_exit(1);

	if (!pid) {
		verify(part, "after fork");
		_exit(0);
	}

	area_touch(part, part->pages);
	if (wait_for(pid))
		errx(1, "a worker's child has failed");
	close(down[1]);
	close(up[0]);
}

static void *thread_main(void *index)
{
	static void (*const uses[])(struct area *part) = {
		just_work, just_work, page_out, merge, use_hugetlb, copy_by_userfault,
		write_and_read_directly, talk_to_a_child,
	};
	struct area area, segment, parts[PRIVATE_BYTES / STEP_BYTES];

	thread_index = (intptr_t)index;
	seed = worker_seed + thread_index;
	board->tid[thread_index] = gettid();

	area_map(&segment, segment_fd[slot % SEGMENTS], SEGMENT_BYTES, PROT_READ | PROT_WRITE);
	stamp(&segment);
	area_reserve(&area, PRIVATE_BYTES, pick(2));

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		parts[i] = (struct area){
			.base = area.base + i * STEP_BYTES / sizeof(*area.base),
			.pages = area.pages / ARRAY_SIZE(parts),
		};
		area_fill(&parts[i]);
		stamp(&parts[i]);
		board->last_ns[slot] = now_ns();
	}

	for (int i = pick(ARRAY_SIZE(parts)); i >= 0; i--) {
		uses[pick(ARRAY_SIZE(uses))](&parts[i]);
		usleep(i * 100);

		/* Keep writing, so that some writes race with a migration. */
		verify(&parts[i], "private");
		stamp(&parts[i]);
		if (!pick(4)) {
			verify(&segment, "shared");
			stamp(&segment);
		}
	}

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		verify(&parts[i], "private");
	verify(&segment, "shared");

	return NULL;
}

/* Work in two threads, and then exit or exec, perhaps with the other still running. */
void run_worker(int nr)
{
	pthread_t thread;

	slot = nr;
	worker_seed = rand_r(&seed);
	set_policy(0, pick(4) ? POLICY_AFFINE : SCHED_OTHER, 0);
	pthread_create(&thread, NULL, thread_main, (void *)(intptr_t)(SLOTS + slot));
	thread_main((void *)(intptr_t)slot);

	if (!vfork()) {
		execl("/no/such/file", "none", NULL);
		_exit(0);
	}
	if (pick(2))
		pthread_join(thread, NULL);
	if (pick(2))
		execlp("true", "true", NULL);
	_exit(0);
}

/* The first segment is a file in the working directory, and the others are shmem. */
void workers_init(void)
{
	board = shared_alloc(sizeof(*board));

	for (int i = 0; i < SEGMENTS; i++) {
		struct area area;

		segment_fd[i] = i ? memfd_create("shmem", 0) : open(".", O_TMPFILE | O_RDWR, 0600);
		if (ftruncate(segment_fd[i], SEGMENT_BYTES))
			err(1, "segment");

		area_map(&area, segment_fd[i], SEGMENT_BYTES, PROT_READ | PROT_WRITE);
		area_fill(&area);
		area_free(&area);
	}
}
