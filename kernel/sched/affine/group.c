// SPDX-License-Identifier: GPL-2.0
/*
 * Groups: their members and their lifetime. Only this file writes a home.
 *
 * A group is a set of tasks that are cheaper to run on one node: the threads of a
 * process, a script and its current command, tasks that wake each other or map one
 * writable segment, or tasks that were declared to belong together. Every task is in
 * one, if only by itself.
 *
 * Each task has a copy of its group's home, so that a wakeup reads nothing else.
 * sched_setattr() changes that copy first, together with the policy, and the group
 * afterwards. In between the task is a member that the group's moves pass over.
 *
 * Lock order: task_lock(), affine_group::lock, p->pi_lock, rq->lock, affine_pool::lock.
 * No two groups are locked at once.
 */
#include <linux/cookie.h>
#include <linux/sched/clock.h>
#include <linux/sched/task.h>

#include "pool.h"
#include "stats.h"
#include "group.h"

DEFINE_COOKIE(affine_group_ids);

/* A reference to the group at @pointer, or NULL. */
struct affine_group *affine_group_get(struct affine_group __rcu **pointer)
{
	struct affine_group *g;

	guard(rcu)();

	g = rcu_dereference(*pointer);
	return g && refcount_inc_not_zero(&g->ref) ? g : NULL;
}

void affine_group_put(struct affine_group *g)
{
	if (g && refcount_dec_and_test(&g->ref))
		kfree_rcu(g, rcu);
}

/* Make @node, which may be NUMA_NO_NODE, the home of @p alone. Needs task_rq_lock(). */
void affine_set_home(struct task_struct *p, int node, enum affine_why why)
{
	struct sched_affine_entity *ae = p->affine;
	int old = ae->home;

	lockdep_assert_held(&p->pi_lock);

	affine_account(p);
	WRITE_ONCE(ae->home, node);
	WRITE_ONCE(ae->why, why);

	if (node != NUMA_NO_NODE)
		affine_report_home(p, old, node, why);
	if (node == old)
		return;

	WRITE_ONCE(ae->named, false);
	WRITE_ONCE(ae->rehomed, old != NUMA_NO_NODE);
	WRITE_ONCE(ae->oversized, false);
	WRITE_ONCE(ae->period, 0);
	affine_pool_correct(p, task_node(p),
			    READ_ONCE(p->__state) == TASK_NEW ? AFFINE_ONE : AFFINE_AS_BEFORE);

	if (old != NUMA_NO_NODE)
		affine_pool_count(p, old, -1);
	if (node != NUMA_NO_NODE)
		affine_pool_count(p, node, 1);
	if (old != NUMA_NO_NODE && node != NUMA_NO_NODE) {
		ae->home_changes++;
		ae->last_change = (struct affine_change){ get_jiffies_64(), old, node, why };
	}
}

/* Act on a decision that was made without locks, unless the user has changed @p since. */
static bool affine_change_home(struct task_struct *p, int from, int to, enum affine_why why)
{
	guard(task_rq_lock)(p);

	if (!sched_affine_member(p) || p->affine->home != from)
		return false;
	if (from == to)
		return true;
	if (p->affine->fixed)
		return false;

	affine_set_home(p, to, why);
	return true;
}

static void affine_group_unlink(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	struct affine_group *g;

	g = rcu_replace_pointer(ae->group, NULL, lockdep_is_held(&p->alloc_lock));
	if (!g)
		return;

	scoped_guard(spinlock, &g->lock) {
		list_del(&ae->group_node);
		WRITE_ONCE(g->nr_members, g->nr_members - 1);
		WRITE_ONCE(g->runnable, max(g->runnable - affine_task_demand(p).runnable, 0L));
		g->offer.valid = false;
		g->ran += READ_ONCE(p->se.sum_exec_runtime) - ae->counted;
	}

	WRITE_ONCE(ae->with_threads, false);
	WRITE_ONCE(ae->with_sharers, false);
	WRITE_ONCE(ae->depth, 0);
	affine_group_put(g);
}

/**
 * affine_group_join - Move a task to a group, and give it that group's home
 * @p: the task
 * @g: the group, which the caller keeps alive
 * @from: the home that @p had when the caller decided, or NUMA_NO_NODE if it is new
 * @why: the reason, if the home changes
 *
 * Return: false if @p exits, @g is full, or the home of @p is not @from or must not
 * change. @p may then be in no group until its next pass.
 */
bool affine_group_join(struct task_struct *p, struct affine_group *g, int from,
		       enum affine_why why)
{
	struct sched_affine_entity *ae = p->affine;

	guard(task_lock)(p);

	/* exit_mm() takes task_lock() between setting this and affine_group_leave(). */
	if ((READ_ONCE(p->flags) & PF_EXITING) || READ_ONCE(g->nr_members) >= AFFINE_MAX_MEMBERS)
		return false;

	affine_group_unlink(p);

	guard(spinlock)(&g->lock);

	if (!affine_change_home(p, from, g->home, why))
		return false;

	refcount_inc(&g->ref);
	list_add_tail(&ae->group_node, &g->members);
	WRITE_ONCE(g->nr_members, g->nr_members + 1);
	WRITE_ONCE(g->runnable, g->runnable + affine_task_demand(p).runnable);
	g->offer.valid = false;
	ae->counted = READ_ONCE(p->se.sum_exec_runtime);
	rcu_assign_pointer(ae->group, g);

	return true;
}

/* Like affine_group_join(), for a new group whose home is @to. This may sleep. */
bool affine_group_create(struct task_struct *p, int from, int to, enum affine_why why)
{
	struct affine_group *g __free(affine_group) =
		kzalloc_obj(*g, GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);

	if (!g) {
		scoped_guard(task_lock, p)
			affine_group_unlink(p);
		return affine_change_home(p, from, to, why);
	}

	spin_lock_init(&g->lock);
	refcount_set(&g->ref, 1);
	INIT_LIST_HEAD(&g->members);
	g->home = to;
	g->rent.node = NUMA_NO_NODE;
	g->next_scan = jiffies;
	scoped_guard(preempt)
		g->id = gen_cookie_next(&affine_group_ids);

	return affine_group_join(p, g, from, why);
}

/* Make @g, which may be NULL, the group that @p was declared to belong to. */
void affine_group_declare(struct task_struct *p, struct affine_group *g)
{
	guard(task_lock)(p);

	if (READ_ONCE(p->flags) & PF_EXITING)
		g = NULL;
	if (g)
		refcount_inc(&g->ref);

	affine_group_put(rcu_replace_pointer(p->affine->declared, g,
					     lockdep_is_held(&p->alloc_lock)));
}

/* @p exits, or has another policy. */
void affine_group_leave(struct task_struct *p)
{
	affine_group_declare(p, NULL);

	guard(task_lock)(p);
	affine_group_unlink(p);
}

/* Give @g a new home. A member that cannot run there leaves the group when it next runs. */
void affine_group_move(struct affine_group *g, int node, enum affine_why why)
{
	struct sched_affine_entity *ae;

	lockdep_assert_held(&g->lock);

	list_for_each_entry(ae, &g->members, group_node)
		affine_change_home(ae->task, g->home, node, why);

	WRITE_ONCE(g->home, node);
	g->rent = (struct affine_rent){ NUMA_NO_NODE };
	g->offer.valid = false;
}

/* Put @p in the group of another thread that has the same home and flags, if there is one. */
static bool affine_join_threads(struct task_struct *p, int home)
{
	struct sched_affine_entity *ae = p->affine;
	struct task_struct *t;

	guard(rcu)();

	if (!pid_alive(p))
		return false;

	for_each_thread(p, t) {
		struct sched_affine_entity *other = affine_of(t);

		if (t == p || !other || READ_ONCE(other->home) != home ||
		    READ_ONCE(other->fixed) != READ_ONCE(ae->fixed) ||
		    READ_ONCE(other->together) != READ_ONCE(ae->together))
			continue;

		struct affine_group *g __free(affine_group) = affine_group_get(&other->group);

		if (g && READ_ONCE(g->nr_members) >= AFFINE_MAX_MEMBERS)
			break;

		if (g && READ_ONCE(g->home) == home && affine_group_join(p, g, home, ae->why)) {
			WRITE_ONCE(ae->with_threads, true);
			WRITE_ONCE(other->with_threads, true);
			return true;
		}
	}

	return false;
}

/* Find the group for @p after the user has set its policy, home or flags. This may sleep. */
void affine_regroup(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	int home = affine_home(p);

	if (home == NUMA_NO_NODE) {
		affine_group_leave(p);
		return;
	}

	if (!affine_join_threads(p, home))
		affine_group_create(p, home, home, READ_ONCE(ae->why));

	struct affine_group *g __free(affine_group) = affine_group_get(&ae->group);

	affine_group_declare(p, READ_ONCE(ae->together) ? g : NULL);
}
