// SPDX-License-Identifier: GPL-2.0
/*
 * Measure the timed guest's memory by the guest's own clock, as one would on
 * hardware. Each probe prints the ns that one step takes.
 */
#include <err.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEPS 200000

struct line {
	struct line *next;
	int turn;
	char pad[52];
};

static long now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec * 1000000000 + ts.tv_nsec;
}

static void run_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "CPU %d", cpu);
}

static struct line *lines_on(int node, long count)
{
	unsigned long mask = 1UL << node;
	void *lines;

	if (syscall(SYS_set_mempolicy, MPOL_BIND, &mask, 64))
		err(1, "node %d", node);
	lines = mmap(NULL, count * sizeof(struct line), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (lines == MAP_FAILED)
		err(1, "mmap");
	return lines;
}

static void follow(struct line *line, long steps)
{
#pragma GCC unroll 32
	while (steps--)
		line = __atomic_load_n(&line->next, __ATOMIC_RELAXED);
}

/* A step is a load that depends on the one before, in one cycle through all lines. */
static long chase(int node, long count, int shuffle)
{
	struct line *lines = lines_on(node, count), *swap;
	long i, j, start, time;

	for (i = 0; i < count; i++)
		lines[i].next = &lines[shuffle ? i : (i + 1) % count];
	for (i = count - 1; shuffle && i; i--) {
		j = random() % i;
		swap = lines[i].next;
		lines[i].next = lines[j].next;
		lines[j].next = swap;
	}

	/* Streams that start one after another must all be running while any is timed. */
	follow(lines, shuffle ? count : count + STEPS);
	start = now();
	follow(lines, STEPS);
	time = now() - start;
	follow(lines, shuffle ? 0 : STEPS);
	return time;
}

/* An instruction between PAUSE and the exchange would add a cycle to each step. */
static void pass(int *turn, int from, long times)
{
	while (times--)
		asm volatile("mov %1, %%eax; jmp 2f\n"
			     "1: pause\n"
			     "2: lock cmpxchg %2, %0; mov %1, %%eax; jne 1b"
			     : "+m" (*turn) : "r" (from), "r" (!from) : "eax", "cc");
}

/* A step takes a line from the other CPU, by compare and exchange. */
static long ping_pong(int other_cpu)
{
	int *turn = &lines_on(0, 1)->turn;
	long start, time;

	if (!fork()) {
		run_on(other_cpu);
		pass(turn, 1, STEPS / 2 + 2);
		exit(0);
	}

	pass(turn, 0, 2);
	start = now();
	pass(turn, 0, STEPS / 2);
	time = now() - start;
	wait(NULL);
	return time;
}

int main(int argc, char **argv)
{
	long time;

	if (argc == 5 && (!strcmp(argv[1], "chase") || !strcmp(argv[1], "stream"))) {
		run_on(atoi(argv[2]));
		time = chase(atoi(argv[3]), atol(argv[4]) * 1024 / sizeof(struct line),
			     !strcmp(argv[1], "chase"));
	} else if (argc == 4 && !strcmp(argv[1], "ping-pong")) {
		run_on(atoi(argv[2]));
		time = ping_pong(atoi(argv[3]));
	} else {
		errx(2, "usage: probe chase|stream CPU NODE KIB, or probe ping-pong CPU CPU");
	}
	printf("%ld\n", time / STEPS);
	return 0;
}
