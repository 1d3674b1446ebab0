// SPDX-License-Identifier: GPL-2.0
/*
 * A task's home: which nodes can be one, how it changes, and how long it lives.
 *
 * The home lives as long as the policy. It is a preference that is checked when
 * it is used, so affinity, cpusets and CPU hotplug need not know about it.
 */
#include <linux/mempolicy.h>

#include "internal.h"

/*
 * The CPUs to which the scheduler may move @p: those of the partition that it is
 * in, or none but its own if that is isolated. Valid until the RCU read side ends.
 */
const struct cpumask *affine_span(struct task_struct *p)
{
	/* Under proxy execution, task_cpu() can be a CPU that @p is only lent to. */
	int cpu = READ_ONCE(p->wake_cpu);
	const struct cpumask *span = cpumask_of(cpu);
	struct sched_domain *sd;

	/* A sleeper stays on a CPU that goes offline, and is not confined by that. */
	if (!cpu_active(cpu))
		return housekeeping_cpumask(HK_TYPE_DOMAIN);

	for (sd = rcu_dereference_all(cpu_rq(cpu)->sd); sd; sd = rcu_dereference_all(sd->parent))
		span = sched_domain_span(sd);

	return span;
}

/* Not while the domains are being rebuilt, when every CPU looks isolated for a moment. */
bool affine_span_known(struct task_struct *p)
{
	guard(rcu)();
	return rcu_access_pointer(task_rq(p)->sd) || cpu_is_isolated(task_cpu(p));
}

/* A CPU of @node to which @p may be moved, or nr_cpu_ids and above. */
int affine_cpu_on(struct task_struct *p, int node)
{
	guard(rcu)();

	/* Whoever moves @p checks its mask again, under the lock. */
	return data_race(cpumask_first_and_and(cpumask_of_node(node), &p->cpus_mask,
					       affine_span(p)));
}

/* The nodes that the memory policy of @p, which is current or new, ties it to. */
static const nodemask_t *affine_bound_nodes(struct task_struct *p)
{
	struct mempolicy *pol = p->mempolicy;

	if (pol && (pol->mode == MPOL_BIND || pol->mode == MPOL_PREFERRED ||
		    pol->mode == MPOL_PREFERRED_MANY))
		return &pol->nodes;

	return NULL;
}

/*
 * May the kernel choose @node as the home of @p, which is current or new? It must
 * be able to run there, and where its memory policy says if that is possible.
 */
bool affine_eligible(struct task_struct *p, int node)
{
	const nodemask_t *bound = affine_bound_nodes(p);
	int other;

	if (affine_cpu_on(p, node) >= nr_cpu_ids)
		return false;

	if (!bound || node_isset(node, *bound))
		return true;

	for_each_node_mask(other, *bound) {
		if (affine_cpu_on(p, other) < nr_cpu_ids)
			return false;
	}
	return true;
}

/* Like affine_set_home(), but charge @demand, and fail as affine_charge() does. */
bool __affine_set_home(struct task_struct *p, int node, enum affine_why why,
		       struct affine_demand demand, const struct affine_view *seen)
{
	struct sched_affine_entity *ae = p->affine;
	int old = ae->home;

	lockdep_assert_held(&p->pi_lock);

	if (!affine_charge(p, node, demand, seen))
		return false;

	affine_account(p);

	if (node != old)
		ae->next_work = task_node(p) == node ? p->se.sum_exec_runtime + AFFINE_WORK_NS : 0;

	WRITE_ONCE(ae->home, node);
	WRITE_ONCE(ae->why, why);

	if (node == NUMA_NO_NODE) {
		WRITE_ONCE(ae->fixed, false);
		return true;
	}

	if (old == NUMA_NO_NODE)
		affine_reset_lag(p);

	if (old != NUMA_NO_NODE && old != node)
		ae->home_changes++;

	affine_report_home(p, old, node, why);

	return true;
}

/* Move the home of @p and its charge to @node, which may be none. Needs task_rq_lock(). */
void affine_set_home(struct task_struct *p, int node, enum affine_why why)
{
	struct affine_demand demand = {};

	/* Moving a charge renews it, which would let a sleeper pass for load for ever. */
	if (task_on_rq_queued(p))
		demand = affine_charged(p);

	__affine_set_home(p, node, why, demand, NULL);
}

/**
 * affine_rehome - Act on a decision that was made without locks
 * @p: the task
 * @from: the home that it had then
 * @to: its new home
 * @why: the reason
 * @seen: if not NULL, the pool of @to as it was then
 *
 * Return: false, with nothing changed, if the user or another task came first.
 */
bool affine_rehome(struct task_struct *p, int from, int to, enum affine_why why,
		   const struct affine_view *seen)
{
	guard(task_rq_lock)(p);

	if (from == NUMA_NO_NODE || affine_home(p) != from || p->affine->fixed)
		return false;

	return __affine_set_home(p, to, why, affine_charged(p), seen);
}

int sched_affine_fork(struct task_struct *p)
{
	p->affine = NULL;
	if (!affine_policy(p->policy))
		return 0;

	p->affine = affine_entity_alloc();
	return p->affine ? 0 : -ENOMEM;
}

/* Give the new task @p its parent's home. It may already have one from sched_setattr(). */
void affine_inherit(struct task_struct *p, int home, bool fixed, enum affine_why why,
		    struct affine_demand demand)
{
	guard(task_rq_lock)(p);

	if (!affine_policy(p->policy) || affine_of(p))
		return;

	__affine_set_home(p, home, why, demand, NULL);
	WRITE_ONCE(p->affine->fixed, fixed);
	p->affine->placed = jiffies;
}

/* Only now is the fork sure to succeed, and the child sure to exit. */
void sched_affine_post_fork(struct task_struct *p)
{
	int home = task_node(p);
	bool fixed = false;

	if (!affine_policy(READ_ONCE(p->policy)))
		return;

	scoped_guard(raw_spinlock_irqsave, &current->pi_lock) {
		if (affine_of(current)) {
			home = current->affine->home;
			fixed = current->affine->fixed;
		}
	}

	if (affine_place_child(p, home, fixed))
		return;

	affine_inherit(p, home, fixed, AFFINE_WHY_INHERITED, (struct affine_demand){});
}

/* Refund the charge before the parent hears of the exit and starts the next job. */
void sched_affine_exit(struct task_struct *p)
{
	if (!affine_of(p))
		return;

	affine_place_exit(p);

	guard(task_rq_lock)(p);
	affine_set_home(p, NUMA_NO_NODE, AFFINE_WHY_RUNNING);
}

void sched_affine_free(struct task_struct *p)
{
	if (!p->affine)
		return;

	/* sched_setattr() can give a task its first home just as it exits. */
	if (affine_of(p)) {
		guard(task_rq_lock)(p);
		affine_set_home(p, NUMA_NO_NODE, AFFINE_WHY_RUNNING);
	}

	kfree(p->affine);
}
