/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_POOL_H
#define _KERNEL_SCHED_AFFINE_POOL_H

#include "task.h"

/* Enough to tell a job from its launcher, its commands and their children. */
#define AFFINE_GENERATIONS	4

/* The CPUs and memory of one node. A reader without the lock may mix two samples. */
struct affine_pool {
	raw_spinlock_t		lock;		/* for the next six, and writes to sample */
	struct affine_demand	homed;		/* the corrections that add to its demand */
	struct affine_demand	remote;		/* those that take from it */
	u64			decayed;	/* local_clock() to which they are decayed */
	unsigned long		period;		/* see affine_pool_nr_new() */
	int			nr_new[2];	/* in that period, and in the one before */
	long			first_demand;	/* runnable, when the first of those had come */
	atomic_t		nr_homed;	/* live tasks whose home it is */
	atomic_t		nr_peers[AFFINE_GENERATIONS]; /* the same, by generation */
	atomic_t		nr_coming;	/* placed there, and not yet in nr_homed */
	atomic_t		nr_going;	/* placed elsewhere, and still in nr_homed */

	unsigned long		stamp ____cacheline_aligned; /* jiffies of the sample */
	struct affine_view	sample;		/* with the demand that came and went since */
	int			cpus_used;	/* how many are busy with other classes */
	unsigned long		capacity;	/* the sum of rq->cpu_capacity */
	s64			deficit;	/* the sum for its running CPU-bound tasks */
	long			least_deficit;
	unsigned int		nr_deficits;
};

/* For affine_pool_correct(). */
#define AFFINE_AS_BEFORE	(-1L)

extern struct affine_pool *affine_pools;

struct affine_demand affine_task_demand(struct task_struct *p);
long affine_task_queued(struct task_struct *p);
void affine_pool_correct(struct task_struct *p, int node, long expected);
void affine_pool_renew(struct task_struct *p);
void affine_pool_catch_up(struct task_struct *p);
bool affine_pool_transfer(int from, int to, struct affine_demand demand,
			  const struct affine_view *seen);
void affine_pool_count(struct task_struct *p, int node, int change);
int affine_pool_nr_new(int node);
void affine_pool_expire(int node);
void affine_pool_refresh(int node);
void affine_pool_read(int node, struct affine_view *view);
void affine_pool_view(struct task_struct *p, int node, struct affine_view *view);

/* How many tasks of the generation of @p have their home on @node. */
static inline atomic_t *affine_pool_peers(struct task_struct *p, int node)
{
	return &affine_pools[node].nr_peers[p->affine->generation % AFFINE_GENERATIONS];
}

/* The demand of @p if it were always runnable. */
static inline struct affine_demand affine_full_demand(struct task_struct *p)
{
	return (struct affine_demand){ AFFINE_ONE, affine_weight(p) };
}

#endif /* _KERNEL_SCHED_AFFINE_POOL_H */
