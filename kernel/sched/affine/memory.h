/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_MEMORY_H
#define _KERNEL_SCHED_AFFINE_MEMORY_H

#include <linux/residency.h>

#include "task.h"

/* See memory.c. */
enum affine_mem_state {
	AFFINE_MEM_SETTLED,
	AFFINE_MEM_PENDING,
	AFFINE_MEM_MIGRATING,
	AFFINE_MEM_STRANDED,
};

/* A process's state in the class. Allocated on first need, and freed with the mm. */
struct sched_affine_mm {
	unsigned long		locked;		/* bit 0; without it, the fields are hints */
	unsigned long		next_survey;	/* jiffies when its threads are next looked at */
	int			home;		/* of all its threads, or NUMA_NO_NODE */
	long			runnable;	/* the demand of all its threads */
	bool			bound;		/* a thread has a memory policy */
	struct affine_rent	unite;		/* for bringing its threads to one home */
	enum affine_mem_state	state;
	int			target;		/* where its pages belong, or NUMA_NO_NODE */
	u64			paid;		/* the rent for migrating them there, in ns */
	unsigned long		next_prepaid;	/* jiffies from which a new home adds to that */
	struct residency_pull	pull;		/* the migration under way */
	unsigned long		cursor;		/* of the page table walk under way */
	unsigned long		next_sample;	/* jiffies when its next step is due */
	bool			sampled;	/* pages, rss and the shares are valid */
	unsigned long		pages;		/* private ones that the last sample found */
	unsigned long		rss;		/* MM_ANONPAGES at that time */
	struct {
		unsigned long	found;		/* by the sample under way */
		long		share;		/* of the last sample */
	} nodes[];
};

struct sched_affine_mm *affine_mm_trylock(struct task_struct *p);
void affine_mm_unlock(struct sched_affine_mm *am);
u64 affine_survey(struct task_struct *p, struct sched_affine_mm *am);
bool affine_memory_work(struct task_struct *p, struct sched_affine_mm *am, u64 ran);

bool affine_may_migrate(struct task_struct *p);
unsigned long affine_mm_pages(struct mm_struct *mm);
long affine_memory_share(struct task_struct *p, int node);
int affine_locate_memory(struct task_struct *p);
u64 affine_price(unsigned long pages);

#endif /* _KERNEL_SCHED_AFFINE_MEMORY_H */
