/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SCHED_AFFINE_WORKER_H
#define SCHED_AFFINE_WORKER_H

#include "../lib/scenario.h"

#define SLOTS		12

/* What the processes of a run share. Each slot has one worker at a time, with two threads. */
struct board {
	int stop;
	pid_t tid[2 * SLOTS];
	uint64_t last_ns[SLOTS];
	unsigned long lives[SLOTS];
	unsigned long homes_set;
	unsigned long hugetlb;
	unsigned long userfaults;
	unsigned long direct_io;
	unsigned long offlinings;
};

extern struct board *board;
extern __thread unsigned int seed;

static inline int pick(int nr)
{
	return rand_r(&seed) % nr;
}

void workers_init(void);
void __noreturn run_worker(int slot);

#endif /* SCHED_AFFINE_WORKER_H */
