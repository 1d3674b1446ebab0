// SPDX-License-Identifier: GPL-2.0
/*
 * Placement: choosing a home for a task that has no memory to speak of yet.
 *
 * Independent jobs spread, the commands of one script stay with the script, and
 * threads stay with their process until its pool is full.
 *
 * A placed task is charged at once, as if it were always runnable, so that a burst
 * spreads evenly. Its parent may go on to work beside it or to wait for it, and is
 * charged half. Then its pool is the last to be filled, which is right either way.
 */
#include <linux/sched/task.h>

#include "internal.h"

/* Each retry means that another task has just been placed in the same pool. */
#define AFFINE_PLACE_TRIES	16

/* A parent with more children than this, dead or alive, is no script. */
#define AFFINE_SCRIPT_CHILDREN	8

static struct affine_demand affine_full_demand(struct task_struct *p)
{
	return (struct affine_demand){ AFFINE_TASK, affine_weight(p) };
}

/* The pool of @node as it would be without @p. */
static void affine_view_without(struct task_struct *p, int node, struct affine_view *view)
{
	affine_pool_view(p, node, view);

	if (node == affine_home(p)) {
		struct affine_demand own = affine_charged(p);

		affine_demand_sub(&view->demand, &own);
	}
}

/* The best pool for @p; among equals @origin, then the nearest to it. O(nodes). */
static int affine_best_node(struct task_struct *p, int origin, struct affine_view *best)
{
	struct affine_demand unit = affine_full_demand(p);
	int node, best_node = NUMA_NO_NODE;
	struct affine_view view;

	for_each_node_state(node, N_CPU) {
		int cmp = -1;

		if (!affine_eligible(p, node))
			continue;

		affine_view_without(p, node, &view);
		if (best_node != NUMA_NO_NODE)
			cmp = affine_compare(&view, best, &unit) ?:
			      node_distance(origin, node) - node_distance(origin, best_node);
		if (cmp < 0) {
			best_node = node;
			*best = view;
		}
	}

	return best_node;
}

/* Is no pool that @p could have better off for memory than the one in @view? */
bool affine_memory_will_do(struct task_struct *p, const struct affine_view *view)
{
	struct affine_view best;

	return view->spare_pages || affine_best_node(p, task_node(p), &best) == NUMA_NO_NODE ||
	       affine_compare_memory(view, &best) <= 0;
}

/* Give @p, which is current or new, the best home for @old, unless the user is quicker. */
static bool affine_place(struct task_struct *p, int old, int origin, enum affine_why why)
{
	int tries = AFFINE_PLACE_TRIES;
	struct affine_view seen;

	for (;;) {
		int node = affine_best_node(p, origin, &seen);

		if (node == NUMA_NO_NODE)
			return false;

		guard(task_rq_lock)(p);

		if (!affine_policy(p->policy) || affine_home(p) != old || p->affine->fixed)
			return false;

		/* Only an exec gives up a usable home, and not one that was named. */
		if (old != NUMA_NO_NODE && affine_eligible(p, old) &&
		    (why != AFFINE_WHY_EXEC || p->affine->why == AFFINE_WHY_NAMED))
			return false;

		if (__affine_set_home(p, node, why, affine_full_demand(p),
				      --tries ? &seen : NULL)) {
			p->affine->placed = jiffies;
			return true;
		}
	}
}

/* Charge @p with @busy, whatever it has asked for so far, if @home is still its home. */
static void affine_recharge(struct task_struct *p, int home, unsigned long busy)
{
	struct affine_demand demand = { busy, busy * affine_weight(p) / AFFINE_TASK };

	guard(task_rq_lock)(p);

	if (affine_home(p) == home)
		affine_charge(p, home, demand, NULL);
}

/* How many live children @parent has, counting no further than is of interest. */
static unsigned int affine_live_children(struct task_struct *parent)
{
	unsigned int live = 0, seen = 0;
	struct task_struct *child;

	guard(read_lock)(&tasklist_lock);

	list_for_each_entry(child, &parent->children, sibling) {
		live += !(READ_ONCE(child->flags) & PF_EXITING);
		if (++seen > AFFINE_SCRIPT_CHILDREN)
			return seen;
	}

	return live;
}

/*
 * A script runs one command or a short pipeline at a time. Two children are
 * given the benefit of the doubt only once the parent has waited for one before.
 */
static bool affine_is_script(struct task_struct *parent)
{
	bool has_reaped = READ_ONCE(parent->signal->cmin_flt) || READ_ONCE(parent->signal->cnvcsw);

	return affine_live_children(parent) <= 1 + has_reaped;
}

/* Should the new thread @p stay in the pool of @home, which looks like @view? */
static bool affine_thread_stays(struct task_struct *p, int home, const struct affine_view *view)
{
	struct affine_view best;

	if (affine_fits(view, AFFINE_TASK, view->cores))
		return true;

	/* On a full machine, a small difference is no reason to split a small process. */
	return affine_nr_threads(p) <= view->cores &&
	       affine_best_node(p, home, &best) != NUMA_NO_NODE &&
	       !affine_exceeds(view, &best, affine_tunable(imbalance_pct));
}

/**
 * affine_place_child - Choose the first home of a new task
 * @p: the child or thread of current
 * @home: the home of current
 * @fixed: whether that is fixed
 *
 * Return: false if @p has been left to inherit @home.
 */
bool affine_place_child(struct task_struct *p, int home, bool fixed)
{
	bool thread = !thread_group_leader(p);
	unsigned int mode = affine_tunable(placement);
	struct affine_view view;
	bool may_stay;

	if (!affine_applies(p))
		return false;

	if (fixed || mode == AFFINE_PLACE_NEVER || !affine_span_known(p))
		goto inherit;

	affine_pool_view(p, home, &view);
	may_stay = affine_eligible(p, home);

	if (!thread && may_stay && affine_is_script(current) && affine_memory_will_do(p, &view)) {
		home = affine_balance_script(current, home);
		affine_inherit(p, home, false, AFFINE_WHY_SCRIPT, affine_full_demand(p));
		affine_recharge(current, home, 0);
		return true;
	}

	affine_recharge(current, home, AFFINE_TASK / 2);

	if (mode < (thread ? AFFINE_PLACE_THREAD : AFFINE_PLACE_FORK))
		goto inherit;

	if (thread && may_stay) {
		affine_pool_view(p, home, &view);
		if (affine_thread_stays(p, home, &view))
			goto inherit;
	}

	return affine_place(p, NUMA_NO_NODE, home, thread ? AFFINE_WHY_THREAD : AFFINE_WHY_FORK);

inherit:
	affine_inherit(p, home, fixed, AFFINE_WHY_INHERITED, affine_full_demand(p));
	return true;
}

/*
 * A script's charge passes to each of its commands and back. Otherwise its pool
 * would look free between two commands.
 */
void affine_place_exit(struct task_struct *p)
{
	struct task_struct *parent;
	int home = affine_home(p);

	if (!affine_applies(p) || READ_ONCE(p->affine->why) != AFFINE_WHY_SCRIPT)
		return;

	guard(rcu)();

	parent = rcu_dereference(p->real_parent);
	if (home != NUMA_NO_NODE && affine_home(parent) == home && !affine_live_children(parent))
		affine_recharge(parent, home, AFFINE_TASK);
}

static bool affine_survives_exec(struct sched_affine_entity *ae)
{
	switch (READ_ONCE(ae->why)) {
	case AFFINE_WHY_NAMED:
	case AFFINE_WHY_SCRIPT:
		return true;
	case AFFINE_WHY_FORK:
	case AFFINE_WHY_EXEC:
		/* One start is one placement, however many wrappers it goes through. */
		return jiffies - READ_ONCE(ae->placed) < AFFINE_GEN_JIFFIES;
	default:
		return false;
	}
}

/* The exec can still fail, so this moves no page. */
void sched_affine_exec(struct task_struct *p)
{
	int home;

	if (!affine_applies(p))
		return;

	home = affine_home(p);
	if (home == NUMA_NO_NODE || READ_ONCE(p->affine->fixed) || !affine_span_known(p))
		return;

	if (affine_eligible(p, home) &&
	    (affine_tunable(placement) == AFFINE_PLACE_NEVER || affine_survives_exec(p->affine)))
		return;

	affine_place(p, home, home, AFFINE_WHY_EXEC);
}

/* Find a new home for current if its affinity or its memory policy rules the old one out. */
void affine_check_home(struct task_struct *p)
{
	int home = affine_home(p);
	bool can_run;

	if (home == NUMA_NO_NODE || READ_ONCE(p->affine->fixed) || affine_eligible(p, home) ||
	    !affine_span_known(p))
		return;

	can_run = affine_cpu_on(p, home) < nr_cpu_ids;
	if (affine_place(p, home, task_node(p),
			 can_run ? AFFINE_WHY_MEMPOLICY : AFFINE_WHY_AFFINITY))
		affine_request_pull(p);
}
