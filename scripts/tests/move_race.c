// SPDX-License-Identifier: GPL-2.0
/*
 * Reproduce WARN_ON_ONCE(!pending) in affine_move_task(), on Linux 7.3.8 with PREEMPT_RT.
 * It does not use SCHED_AFFINE. Run it as root, on a machine whose CPU 1 may go offline.
 *
 * If the CPU that a task has just been pinned to goes offline before the stopper runs,
 * __migrate_task() fails and the request completes with the task outside its mask. If the
 * task then sleeps in a migrate_disable() section, as it can in any spinlock here,
 * migrate_enable() finds it on a CPU that it may not use, and no request pending.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define WORKERS		8
#define TAINT_WARN	(1 << 9)

static void *map_and_unmap(void *unused)
{
	for (;;)
		munmap(mmap(NULL, 65536, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), 65536);
	return NULL;
}

static void *repin_a_worker(void *unused)
{
	pthread_t worker;

	if (pthread_create(&worker, NULL, map_and_unmap, NULL))
		errx(1, "cannot start a worker");

	for (int cpu = 0; ; cpu = !cpu) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(cpu, &set);
		pthread_setaffinity_np(worker, sizeof(set), &set);
	}
	return NULL;
}

static int has_warned(void)
{
	FILE *file = fopen("/proc/sys/kernel/tainted", "r");
	int taint;

	if (!file || fscanf(file, "%d", &taint) != 1)
		err(1, "cannot read the taint");
	fclose(file);
	return taint & TAINT_WARN;
}

int main(int argc, char **argv)
{
	int online = open("/sys/devices/system/cpu/cpu1/online", O_WRONLY), rounds;
	time_t start = time(NULL);
	pthread_t thread;

	if (argc != 2 || atoi(argv[1]) <= 0)
		errx(2, "usage: move_race SECONDS");
	if (online < 0)
		err(1, "cannot take CPU 1 offline");

	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&thread, NULL, repin_a_worker, NULL))
			errx(1, "cannot start a thread");

	for (rounds = 0; !has_warned() && time(NULL) - start < atoi(argv[1]); rounds++)
		if (write(online, "0", 1) != 1 || write(online, "1", 1) != 1)
			err(1, "cannot take CPU 1 offline and back");

	printf("1..1\n%sok 1 the kernel warns (%d rounds, %ld s)\n", has_warned() ? "" : "not ",
	       rounds, time(NULL) - start);
	return !has_warned();
}
