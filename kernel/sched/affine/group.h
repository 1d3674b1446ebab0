/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_GROUP_H
#define _KERNEL_SCHED_AFFINE_GROUP_H

#include "task.h"

/**
 * struct affine_group - Tasks that have one home, and move together
 * @lock: protects all of it but @ref, @id and @rcu
 * @ref: one for each member, each task that has declared it, and each user
 * @id: reported in /proc
 * @home: the home of its members
 * @members: their list
 * @nr_members: its length
 * @runnable: their demand, as of the last pass
 * @nr_running: how many of them were runnable then
 * @ran: their run time since that pass, in ns, as far as it has been counted
 * @last_pass: local_clock() at that pass
 * @next_scan: jiffies when it next considers all nodes
 * @rent: for moving it
 * @rcu: a partner's group is looked at under RCU
 */
struct affine_group {
	spinlock_t		lock;
	refcount_t		ref;
	u64			id;
	int			home;
	struct list_head	members;
	unsigned int		nr_members;
	long			runnable;
	unsigned int		nr_running;
	u64			ran;
	u64			last_pass;
	unsigned long		next_scan;
	struct affine_rent	rent;
	struct rcu_head		rcu;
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
