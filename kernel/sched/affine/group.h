/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_GROUP_H
#define _KERNEL_SCHED_AFFINE_GROUP_H

#include "task.h"

/* A group's consent to a new home, in exchange with another group; see exchange.c. */
struct affine_offer {
	bool			valid;
	struct affine_demand	demand;
	struct affine_ties	ties;		/* to the tasks outside of it */
};

/* Tasks that have one home, and move together. */
struct affine_group {
	spinlock_t		lock;		/* for all but ref, id and rcu */
	refcount_t		ref;		/* members, tasks that declared it, and users */
	u64			id;		/* reported in /proc */
	int			home;
	struct list_head	members;
	unsigned int		nr_members;
	long			runnable;	/* their demand at the last pass */
	unsigned int		nr_running;	/* how many were runnable then */
	bool			stays;		/* whoever made that pass could not move it */
	u64			ran;		/* their run time since, as far as counted */
	u64			last_pass;	/* local_clock() */
	unsigned long		next_scan;	/* jiffies when it next considers all nodes */
	struct affine_rent	rent;
	struct affine_offer	offer;
	struct rcu_head		rcu;		/* a partner's group is read under RCU */
};

struct affine_group *affine_group_get(struct affine_group __rcu **pointer);
void affine_group_put(struct affine_group *g);

DEFINE_FREE(affine_group, struct affine_group *, affine_group_put(_T))

void affine_set_home(struct task_struct *p, int node, enum affine_why why);
bool affine_group_join(struct task_struct *p, struct affine_group *g, int from,
		       enum affine_why why);
bool affine_group_create(struct task_struct *p, int from, int to, enum affine_why why);
void affine_group_declare(struct task_struct *p, struct affine_group *g);
void affine_group_leave(struct task_struct *p);
void affine_group_move(struct affine_group *g, int node, enum affine_why why);
void affine_regroup(struct task_struct *p);

/* Is @p in its group for the sake of another thread of its process? */
static inline bool affine_with_threads(struct task_struct *p)
{
	return READ_ONCE(p->affine->with_threads) && affine_nr_threads(p) > 1;
}

#endif /* _KERNEL_SCHED_AFFINE_GROUP_H */
