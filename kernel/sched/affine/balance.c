// SPDX-License-Identifier: GPL-2.0
/*
 * The pool balancer: a new home for a task whose pool stays crowded.
 *
 * Each running task asks for itself, once in each balance interval. That is O(1)
 * unless its pool is crowded, and then O(nodes). It moves once it has had a reason
 * for enough passes in a row. Tasks that are cheap to move need fewer passes, so
 * they go first, and the charge that goes with them takes the others' reason away.
 */
#include "internal.h"

/* Every move takes this many passes: at the default interval, about as long as a charge lives. */
#define AFFINE_PASSES		4

/* It takes more for a task that is not already running there, */
#define AFFINE_PASSES_COLD	2

/* and one more, up to a limit, for each doubling of its memory beyond this. */
#define AFFINE_PAGES_CHEAP	(SZ_16M >> PAGE_SHIFT)
#define AFFINE_PASSES_LARGE	12

/* Is it time for a pass? If so, the interval starts again. */
bool affine_pass_due(struct affine_pressure *pressure)
{
	unsigned int interval = affine_tunable(balance_interval_ms);
	unsigned long now = jiffies;

	if (!interval || now - pressure->last_pass < msecs_to_jiffies(interval))
		return false;

	pressure->last_pass = now;
	return true;
}

/*
 * Of the pools that should take @unit from @home: one with memory to spare, then the
 * nearest, then where @p runs, then the best.
 */
static int affine_find_dst(struct task_struct *p, int home, const struct affine_unit *unit,
			   struct affine_view *best)
{
	unsigned int pct = affine_tunable(imbalance_pct);
	int node, best_node = NUMA_NO_NODE;
	struct affine_view src, dst;

	affine_pool_view(p, home, &src);
	if (!affine_crowded(&src))
		return NUMA_NO_NODE;

	for_each_node_state(node, N_CPU) {
		int cmp = -1;

		if (node == home || !affine_eligible(p, node))
			continue;

		affine_pool_view(p, node, &dst);
		if (!affine_should_move(&src, &dst, &unit->demand, unit->pages, pct))
			continue;

		if (best_node != NUMA_NO_NODE)
			cmp = affine_compare_memory(&dst, best) ?:
			      node_distance(home, node) - node_distance(home, best_node) ?:
			      (best_node == task_node(p)) - (node == task_node(p)) ?:
			      affine_compare(&dst, best, &unit->demand);
		if (cmp < 0) {
			best_node = node;
			*best = dst;
		}
	}

	return best_node;
}

/**
 * affine_find_relief - Make one pass of the balancer
 * @p: current
 * @home: its home
 * @unit: what would move with it
 * @pressure: the history of that unit
 * @seen: set to the pool that is returned, for affine_rehome()
 *
 * Return: the new home, or NUMA_NO_NODE if there is none or the reason is too recent.
 */
int affine_find_relief(struct task_struct *p, int home, const struct affine_unit *unit,
		       struct affine_pressure *pressure, struct affine_view *seen)
{
	unsigned int passes = AFFINE_PASSES + unit->reluctance;
	int node = affine_find_dst(p, home, unit, seen);

	if (node == NUMA_NO_NODE) {
		pressure->passes = 0;
		return NUMA_NO_NODE;
	}

	/* Charges are cheap to run up, so believe them only while the cores really are busy. */
	if (READ_ONCE(affine_pools[home].nr_running) < READ_ONCE(affine_pools[home].sample.cores))
		return NUMA_NO_NODE;

	if (node != task_node(p))
		passes += AFFINE_PASSES_COLD;
	passes += min(fls_long(unit->pages / AFFINE_PAGES_CHEAP), AFFINE_PASSES_LARGE);

	if (affine_is_talker(p))
		passes += AFFINE_PASSES_LARGE;

	if (++pressure->passes < passes)
		return NUMA_NO_NODE;

	pressure->passes = 0;
	return node;
}

/* Returns the home of current, which is @home unless the balancer has moved it. */
static int affine_balance_task(struct task_struct *p, int home, unsigned int reluctance)
{
	struct affine_unit unit = { .demand = affine_charged(p), .reluctance = reluctance };
	struct sched_affine_entity *ae = p->affine;
	struct affine_view seen;
	int node;

	if (home == NUMA_NO_NODE || READ_ONCE(ae->fixed) || !unit.demand.busy ||
	    !affine_pass_due(&ae->pressure))
		return home;

	if (affine_nr_threads(p) == 1)
		unit.pages = affine_baggage(p);

	node = affine_find_relief(p, home, &unit, &ae->pressure, &seen);
	if (node == NUMA_NO_NODE || !affine_rehome(p, home, node, AFFINE_WHY_BALANCE, &seen))
		return home;

	affine_request_pull(p);
	return node;
}

void affine_balance_thread(struct task_struct *p)
{
	if (affine_moves_whole(p))
		return;

	affine_balance_task(p, affine_home(p), 0);
}

/*
 * A script hardly runs and its commands do not last, so it makes its passes when
 * it forks. It leaves its files behind, which makes it as dear as a large process.
 */
int affine_balance_script(struct task_struct *p, int home)
{
	if (!affine_of(p) || affine_nr_threads(p) > 1)
		return home;

	if (affine_mem_state(p->mm) != AFFINE_MEM_SETTLED)
		return home;

	return affine_balance_task(p, home, AFFINE_PASSES_LARGE);
}
