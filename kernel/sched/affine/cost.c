// SPDX-License-Identifier: GPL-2.0
/*
 * The cost model of the affine class. These functions read no state and take no
 * lock, so that KUnit can drive them.
 *
 * The cost of some tasks on a node is the time that they lose for each second that
 * they run there:
 *
 *	cost = waiting for a CPU + memory elsewhere + partners elsewhere
 *
 * Its unit, AFFINE_ONE, is the loss from running with all memory on another node.
 * Having all wakeup partners on another node costs as much, and so does a node that
 * has imbalance_pct percent more runnable tasks than CPUs. affine_remote_cost()
 * turns the unit into time, by node distance.
 *
 * Tasks move by the rule of the rent-or-buy problem. The rent is what staying has
 * cost against the best other node, and the price is the time that it takes to copy
 * their memory there. They move once the rent has reached the price, so the time
 * spent on moving is never more than was lost by staying.
 */
#include <linux/cache.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/numa.h>
#include <linux/topology.h>

#include "../sched-pelt.h"
#include "cost.h"

struct affine_tunables affine_tunables __read_mostly = {
	.enabled		= 1,
	.all			= IS_ENABLED(CONFIG_SCHED_AFFINE_DEFAULT_ALL),
	.placement		= AFFINE_PLACE_THREAD,
	.imbalance_pct		= 25,
	.attract		= 1,
	.steal_delay_ms		= 0,
	.alloc_home		= 1,
	.balance_interval_ms	= 100,
	.follow_memory		= 1,
	.migrate_rate_mb_per_s	= 256,
	.rotate_lag_ms		= 8,
};

/* What PELT leaves of @value after @ns. */
long affine_decay(long value, u64 ns)
{
	u64 periods = ns >> 20;
	long left;

	if (!periods)
		return value;
	if (periods >= LOAD_AVG_PERIOD * 31)
		return 0;

	left = mul_u64_u32_shr(abs(value) >> ((u32)periods / LOAD_AVG_PERIOD),
			       runnable_avg_yN_inv[(u32)periods % LOAD_AVG_PERIOD], 32);
	return value < 0 ? -left : left;
}

/* The part of @ns that is lost at @distance, a relative latency, from the memory: 25% at 20. */
u64 affine_remote_cost(u64 ns, int distance)
{
	if (distance <= LOCAL_DISTANCE)
		return 0;

	return mul_u64_u32_div(ns, distance - LOCAL_DISTANCE, AFFINE_MEMORY_DIV * distance);
}

/* The speed of a CPU of @capacity. One that has to @share its core is taken to lose a third. */
unsigned long affine_speed(unsigned long capacity, bool share)
{
	return share ? capacity * 2 / 3 : capacity;
}

/* Would each task of a demand of @runnable have one of @cores to itself? */
bool affine_fits(long runnable, int cores)
{
	return runnable <= cores * AFFINE_ONE + AFFINE_SLACK;
}

/* How much a process depends on where its @pages are: the share that is not cached. */
long affine_memory_weight(unsigned long pages)
{
	if (pages <= AFFINE_CACHE_PAGES)
		return 0;

	return AFFINE_ONE - AFFINE_ONE * AFFINE_CACHE_PAGES / pages;
}

/* The mean of max(x / @cpus - 1, 0), as the demand x rises from @from by @by. */
static long affine_overload(long from, long by, int cpus)
{
	s64 low = max(from - cpus * AFFINE_ONE, 0L);
	s64 high = max(from + by - cpus * AFFINE_ONE, 0L);

	return high ? div64_s64(high * high - low * low, 2LL * by * cpus) : 0;
}

/*
 * The demand that @unit competes with on @node. Tasks of less than half its weight
 * count in proportion. Smaller differences are ignored, since the weights of a
 * cgroup's tasks drift while they start and migrate.
 */
long affine_competition(const struct affine_view *node, struct affine_demand unit)
{
	s64 others = max(node->demand.runnable, 0L);
	s64 weighted = 2LL * max(node->demand.load, 0L) * unit.runnable;

	if (unit.load > 0 && weighted < others * unit.load)
		others = div64_s64(weighted, unit.load);

	return others + node->rt_dl;
}

static long __affine_waiting(const struct affine_view *node, long others, long own)
{
	long wait = affine_overload(others, max(own, 1L), node->cpus);

	if (node->cores == node->cpus)
		return wait;

	/* Sharing a core by SMT counts a third, as in affine_speed(). */
	return (2 * wait + affine_overload(others, max(own, 1L), node->cores)) / 3;
}

/* The time that @unit waits for a CPU on @node, for each AFFINE_ONE that it runs. */
long affine_waiting(const struct affine_view *node, struct affine_demand unit)
{
	return __affine_waiting(node, affine_competition(node, unit), unit.runnable);
}

/* If all tasks on @home wait as much as @unit is measured to, is that more than noise? */
bool affine_is_queueing(const struct affine_view *home, const struct affine_unit *unit)
{
	s64 demand = affine_competition(home, unit->demand) + unit->demand.runnable;

	return demand * unit->queued > AFFINE_SLACK * AFFINE_ONE;
}

/* Waiting in the unit of cost. */
static long affine_waiting_cost(long wait, unsigned int pct)
{
	return div_s64((s64)wait * 100, max(pct, 1U));
}

/* The chance that a page is remote because @node has run out, once @pages have come. */
long affine_shortage(const struct affine_view *node, unsigned long pages)
{
	if (node->available <= pages)
		return AFFINE_ONE;
	if (node->available - pages >= node->reserve)
		return 0;

	return AFFINE_ONE - div64_ul((u64)(node->available - pages) * AFFINE_ONE, node->reserve);
}

/**
 * affine_start_cost - The cost of a new task on a node
 * @node: the node
 * @unit: the demand of the task
 * @tied: the task shares its caches with the tasks that started it there
 * @pct: kernel.sched_affine_imbalance_pct
 *
 * Tasks on one node compete for its caches and its memory bandwidth even while each has a
 * CPU. That adds up to AFFINE_ONE / 4, to spread new tasks. affine_gain() omits this term.
 *
 * Return: the cost, which is negative if @node->partners outweighs the rest.
 */
long affine_start_cost(const struct affine_view *node, struct affine_demand unit, bool tied,
		       unsigned int pct)
{
	long others = max(node->demand.runnable, 0L) + node->rt_dl;
	long shortage = affine_shortage(node, 0);
	long wait = __affine_waiting(node, affine_competition(node, unit) - AFFINE_SLACK,
				     unit.runnable);
	long cost = affine_waiting_cost(wait, pct) + shortage;

	if (!tied || !affine_fits(others + unit.runnable, node->cores))
		cost += min(others / node->cpus, AFFINE_ONE) / 4;

	/* The partners' pages are not on a node that has run out. */
	return cost - node->partners * (AFFINE_ONE - shortage) / AFFINE_ONE;
}

/* How much more demand than @others is no reason to move to a node: noise, or the tolerance. */
static long affine_margin(long others, long own, int cpus, unsigned int pct)
{
	if (others < cpus * AFFINE_ONE)
		return AFFINE_SLACK;

	return max_t(s64, AFFINE_SLACK, div_s64((s64)others * pct, 100) - own);
}

/*
 * How much less @unit would wait on @dst, as a share of its time on the better node. It is
 * negative if @dst is worse. Between full nodes, a move may cause the imbalance that is
 * tolerated, or no task could join its partners there. It stops short by the noise, which
 * would otherwise move the task back.
 */
static long affine_waiting_gain(struct affine_demand unit, const struct affine_view *home,
				const struct affine_view *dst, unsigned int pct)
{
	long here = affine_waiting(home, unit), there = affine_waiting(dst, unit);
	const struct affine_view *better = there < here ? dst : home;
	long others = affine_competition(better, unit);
	long margin = affine_margin(others, unit.runnable, better->cpus, pct);
	long more = max(here, there), less, saved;

	if (better == home)
		margin = max(min(margin - AFFINE_SLACK, others - home->cpus * AFFINE_ONE), 0L);

	less = min(__affine_waiting(better, others + margin, unit.runnable), more);
	saved = div_s64((s64)(more - less) * AFFINE_ONE, AFFINE_ONE + less);

	return better == home ? -saved : saved;
}

/*
 * Tasks that sleep also wait on a node that is not full: at times too many are runnable, and a
 * wakeup does not search all CPUs. A move to a node with room is taken to save the measured
 * wait, times the difference in demand for each CPU. The demand at home includes the wait that
 * @unit causes, which would move with it, so add as much as its own to @dst.
 */
static long affine_queueing_gain(const struct affine_unit *unit, const struct affine_view *home,
				 const struct affine_view *dst)
{
	long here = affine_competition(home, unit->demand) / home->cpus;
	long there = affine_competition(dst, unit->demand) + AFFINE_SLACK;

	if (!affine_is_queueing(home, unit) ||
	    there + unit->demand.runnable > dst->cores * AFFINE_ONE)
		return 0;

	there += unit->demand.runnable * unit->queued / AFFINE_ONE;
	return unit->queued * max(min(here, AFFINE_ONE) - there / dst->cpus, 0L) / AFFINE_ONE;
}

/* The pages that would follow @unit from its @home to @dst. */
unsigned long affine_pages_to_copy(const struct affine_unit *unit, const struct affine_view *home,
				   const struct affine_view *dst)
{
	return mult_frac(unit->pages, max(AFFINE_ONE - dst->memory - home->stuck, 0L), AFFINE_ONE);
}

/**
 * affine_gain - How much less some tasks would cost on another node
 * @unit: the tasks
 * @home: their home
 * @dst: the other node
 * @pct: kernel.sched_affine_imbalance_pct
 * @gain: set to the three terms
 *
 * Return: their sum.
 */
long affine_gain(const struct affine_unit *unit, const struct affine_view *home,
		 const struct affine_view *dst, unsigned int pct, struct affine_gain *gain)
{
	long nearer = dst->memory - home->memory, stuck = dst->stuck - home->stuck;
	unsigned long pages = 0;
	long saved;

	/* Pages that are local now would be so again after the copy, unless they are stuck. */
	if (unit->pages_follow) {
		nearer = max(nearer - stuck, 0L) + stuck;
		pages = affine_pages_to_copy(unit, home, dst);
	}

	/* A shortage at home is no reason to leave: the unit's own pages may be its cause. */
	gain->memory = nearer * unit->memory_weight / AFFINE_ONE -
		       max(affine_shortage(dst, pages) - affine_shortage(home, 0), 0L);
	gain->partners = dst->partners - home->partners;

	/* A measured wait ends with the move. A loss in memory or partners would then undo it. */
	saved = affine_waiting_gain(unit->demand, home, dst, pct);
	if (saved >= 0 && gain->memory >= 0 && gain->partners >= 0)
		saved = max(saved, affine_queueing_gain(unit, home, dst));
	gain->waiting = affine_waiting_cost(saved, pct);
	gain->partners -= home->files;

	return gain->waiting + gain->memory + gain->partners;
}

/**
 * affine_exchange_gain - Like affine_gain(), if other tasks move the opposite way
 * @unit: the tasks
 * @home: their home
 * @dst: the other node
 * @other: the demand of the other tasks, which is part of that on @dst
 * @other_gain: what those gain in partners
 * @pct: kernel.sched_affine_imbalance_pct
 *
 * The larger of the two decides, since it is the one that may overload its new home. Less
 * waiting is no gain here: the other tasks would wait in its place. Nor are they moved for
 * tasks of less than half their load, or to a node that is short of memory.
 *
 * Return: the gain of both, for each AFFINE_ONE that @unit runs, or 0 if it is ruled out.
 */
long affine_exchange_gain(const struct affine_unit *unit, const struct affine_view *home,
			  const struct affine_view *dst, struct affine_demand other,
			  long other_gain, unsigned int pct)
{
	struct affine_view vacated = *dst;
	struct affine_gain gain;
	long own;

	if (other.runnable > unit->demand.runnable + AFFINE_SLACK ||
	    other.load > 2 * unit->demand.load || affine_shortage(home, 0))
		return 0;

	affine_demand_add(&vacated.demand, other, -1);
	affine_gain(unit, home, &vacated, pct, &gain);

	/* Tasks that lose by the exchange would move back. */
	own = min(gain.waiting, 0L) + gain.memory + gain.partners;
	if (own <= 0)
		return 0;

	return own + div64_s64((s64)other_gain * other.runnable, max(unit->demand.runnable, 1L));
}

/* The ns that it takes to migrate @pages, at @page_ns each and at most @mb_per_s, if not 0. */
u64 affine_copy_time(unsigned long pages, unsigned long page_ns, unsigned int mb_per_s)
{
	if (mb_per_s)
		page_ns = max(page_ns, NSEC_PER_SEC / (SZ_1M / PAGE_SIZE) / mb_per_s);

	return (u64)pages * page_ns;
}

/**
 * affine_pay_rent - Account for some time spent at home, and decide whether to move
 * @rent: the sum so far
 * @node: the node to pay for, or NUMA_NO_NODE if none is better than the home
 * @gain: see affine_gain()
 * @distance: from the home to @node
 * @ns: for how long the tasks have run since the last call
 * @price: of moving to @node, in ns
 *
 * The rent is at most the loss from running on @node with the memory at home, since
 * the tasks can borrow its CPUs. The sum falls again while its node is not @node,
 * so that short imbalances do not add up.
 *
 * Return: true if it is time to move to @node.
 */
bool affine_pay_rent(struct affine_rent *rent, int node, long gain, int distance, u64 ns,
		     u64 price)
{
	if (node == NUMA_NO_NODE || node != rent->node) {
		rent->paid -= min(rent->paid, affine_remote_cost(ns, REMOTE_DISTANCE));
		if (!rent->paid)
			rent->node = node;
		return false;
	}

	/* Emulated nodes can be at the local distance from each other. */
	distance = max(distance, LOCAL_DISTANCE + 1);
	rent->paid += mul_u64_u32_div(affine_remote_cost(ns, distance), min(gain, AFFINE_ONE),
				      AFFINE_ONE);
	return rent->paid >= price;
}

/* A deficit fades with a time constant of 2^23 us, about 8 s, and fits in 32 bits. */
#define AFFINE_DEFICIT_SHIFT	23
#define AFFINE_DEFICIT_MAX	(1L << 30)

/* Decay @deficit over @span, add the CPU time that was @lost, and clamp; all in us. */
long affine_deficit(long deficit, unsigned long span, long lost)
{
	s64 faded = (deficit * (s64)min(span, 1UL << AFFINE_DEFICIT_SHIFT)) >> AFFINE_DEFICIT_SHIFT;

	return clamp(deficit - faded + lost, -AFFINE_DEFICIT_MAX, AFFINE_DEFICIT_MAX);
}
