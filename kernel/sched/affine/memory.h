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

/**
 * struct sched_affine_mm - A process's state in the class
 * @locked: bit 0 gives one thread all the other fields
 * @next_survey: jiffies when its threads are next looked at
 * @home: the home that all its threads have, or NUMA_NO_NODE
 * @runnable: the demand of all its threads
 * @bound: a thread has a memory policy
 * @unite: the rent for bringing its threads to one home
 * @state: see memory.c
 * @target: the node on which its pages should be, or NUMA_NO_NODE
 * @paid: the rent for migrating them there, in ns
 * @next_prepaid: jiffies from which a new home may add to that again
 * @pull: the counts of the migration under way
 * @cursor: where the page table walk under way has got to
 * @next_sample: jiffies when the next step of a sample is due
 * @sampled: @pages, @rss and the shares in @nodes are valid
 * @pages: how many private pages the last sample found
 * @rss: the count of anonymous pages at that time
 * @nodes: for each node, the pages that the sample under way has found there, and
 *	the share of all that the last one found
 *
 * Allocated on first need, and freed with the mm. Without the lock, fields are hints.
 */
struct sched_affine_mm {
	unsigned long		locked;
	unsigned long		next_survey;
	int			home;
	long			runnable;
	bool			bound;
	struct affine_rent	unite;
	enum affine_mem_state	state;
	int			target;
	u64			paid;
	unsigned long		next_prepaid;
	struct residency_pull	pull;
	unsigned long		cursor;
	unsigned long		next_sample;
	bool			sampled;
	unsigned long		pages;
	unsigned long		rss;
	struct {
		unsigned long	found;
		long		share;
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
