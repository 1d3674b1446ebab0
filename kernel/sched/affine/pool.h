/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_POOL_H
#define _KERNEL_SCHED_AFFINE_POOL_H

#include "task.h"

/**
 * struct affine_pool - The CPUs and memory of one node
 * @lock: protects @homed, @remote and @decayed, and writes to @sample
 * @homed: the corrections that add to its demand
 * @remote: the corrections that take from it
 * @decayed: local_clock() up to which those two have been decayed
 * @nr_homed: live tasks whose home it is
 * @copy_after: the ktime before which no more pages may be migrated to it
 * @stamp: jiffies of the last sample; whoever advances it takes the next
 * @sample: the last sample, with the demand that has come and gone since
 * @capacity: what real-time tasks and interrupts leave of its CPUs
 * @deficit: the sum of the service deficits of its running affine tasks
 * @least_deficit: the smallest of them
 * @nr_deficits: how many tasks those are
 *
 * The sample is read without a lock, and may mix two consecutive ones.
 */
struct affine_pool {
	raw_spinlock_t		lock;
	struct affine_demand	homed;
	struct affine_demand	remote;
	u64			decayed;
	atomic_t		nr_homed;
	atomic64_t		copy_after;

	unsigned long		stamp ____cacheline_aligned;
	struct affine_view	sample;
	unsigned long		capacity;
	s64			deficit;
	long			least_deficit;
	unsigned int		nr_deficits;
};

/* For affine_pool_correct(). */
#define AFFINE_AS_BEFORE	(-1L)

extern struct affine_pool *affine_pools;

struct affine_demand affine_task_demand(struct task_struct *p);
void affine_pool_correct(struct task_struct *p, int node, long expected);
bool affine_pool_transfer(int from, int to, struct affine_demand demand,
			  const struct affine_view *seen);
void affine_pool_expire(int node);
void affine_pool_read(int node, struct affine_view *view);
void affine_pool_view(struct task_struct *p, int node, struct affine_view *view);

/* The demand of @p if it were always runnable. */
static inline struct affine_demand affine_full_demand(struct task_struct *p)
{
	return (struct affine_demand){ AFFINE_ONE, affine_weight(p) };
}

#endif /* _KERNEL_SCHED_AFFINE_POOL_H */
