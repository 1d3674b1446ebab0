// SPDX-License-Identifier: GPL-2.0
/*
 * Exchanging the homes of two groups.
 *
 * When all nodes are full, a group cannot move to its partners without overloading their
 * node, unless another group leaves it. A group in that position records an offer to leave,
 * and looks for one among the groups that are running on its partners' node.
 *
 * Only a group whose memory fits in a cache makes an offer. Moving it then has no price,
 * and whoever takes the offer does not have to look at another process's memory.
 */
#include <linux/sched/clock.h>

#include "pool.h"
#include "partner.h"
#include "exchange.h"

/* The partners of a group move too, so its offer lapses if it has missed a pass. */
#define AFFINE_OFFER_NS		(2 * AFFINE_PASS_NS)

/* Let others move @g, the group of current, in exchange. */
void affine_offer_exchange(struct task_struct *p, struct affine_group *g,
			   const struct affine_unit *unit, struct affine_ties ties)
{
	lockdep_assert_held(&g->lock);

	if (!affine_memory_weight(unit->pages) && !p->mempolicy)
		g->offer = (struct affine_offer){ true, unit->demand, ties };
}

/**
 * affine_find_exchange - Find the best group to exchange homes with
 * @p: current
 * @g: its group, locked
 * @node: where the partners of @g are
 * @unit: the members of @g
 * @home: their view of their home
 * @dst: their view of @node
 * @gain: set to the gain of the exchange
 *
 * This looks at AFFINE_SCAN_CPUS CPUs at most. It passes over a group that has partners in
 * @g, as far as the two running tasks tell, since the exchange would leave them apart.
 *
 * Return: a reference to a group, or NULL.
 */
struct affine_group *affine_find_exchange(struct task_struct *p, struct affine_group *g, int node,
					  const struct affine_unit *unit,
					  const struct affine_view *home,
					  const struct affine_view *dst, long *gain)
{
	int cpu, first = cpumask_random(cpumask_of_node(node)), left = AFFINE_SCAN_CPUS;
	struct affine_group *best = NULL;
	u64 now = local_clock();

	lockdep_assert_held(&g->lock);

	guard(rcu)();

	*gain = 0;
	for_each_cpu_wrap(cpu, cpumask_of_node(node), first) {
		struct task_struct *t = rcu_dereference(cpu_rq(cpu)->curr);
		struct affine_group *other;
		struct affine_offer offer;
		long theirs, sum;

		if (!left--)
			break;

		other = affine_of(t) ? rcu_dereference(t->affine->group) : NULL;
		if (!other || READ_ONCE(other->home) != node)
			continue;

		/* A hint. affine_finish_exchange() checks again that it is valid and at home. */
		offer = data_race(other->offer);
		if (!offer.valid || (s64)(now - READ_ONCE(other->last_pass)) > AFFINE_OFFER_NS)
			continue;

		theirs = (offer.ties.node == g->home ? offer.ties.other : 0) - offer.ties.home;
		sum = affine_exchange_gain(unit, home, dst, offer.demand, theirs,
					   affine_tunable(imbalance_pct));

		/* A member that cannot use the new home leaves it at its next pass. */
		if (sum > *gain && affine_can_run_on(t, g->home) && !READ_ONCE(t->mempolicy) &&
		    data_race(affine_may_allocate(t, g->home)) && /* its cpuset may change */
		    !affine_has_partner_in(p, other) && !affine_has_partner_in(t, g)) {
			*gain = sum;
			best = other;
		}
	}

	return best && refcount_inc_not_zero(&best->ref) ? best : NULL;
}

/*
 * A group has moved to @from. Move @other from there @to the home that it has left. If the
 * offer has ended meanwhile, the imbalance is left to the next passes.
 */
void affine_finish_exchange(struct affine_group *other, int from, int to)
{
	guard(spinlock)(&other->lock);

	if (!other->offer.valid || other->home != from)
		return;

	affine_pool_transfer(from, to, other->offer.demand, NULL);
	affine_group_move(other, to, other->offer.ties.node == to ? AFFINE_WHY_TALK :
								    AFFINE_WHY_BALANCE);
}
