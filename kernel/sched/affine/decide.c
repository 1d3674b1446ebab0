// SPDX-License-Identifier: GPL-2.0
/*
 * The decisions of the affine class. Nothing here reads the state of the
 * machine or takes a lock, so that KUnit can drive all of it.
 */
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/numa.h>
#include <linux/topology.h>

#include "decide.h"

void affine_demand_add(struct affine_demand *sum, const struct affine_demand *d)
{
	sum->busy += d->busy;
	sum->load += d->load;
}

void affine_demand_sub(struct affine_demand *sum, const struct affine_demand *d)
{
	sum->busy -= min(sum->busy, d->busy);
	sum->load -= min(sum->load, d->load);
}

/* With @busy more in @pool, would @cpus CPUs still serve everyone at once? */
bool affine_fits(const struct affine_view *pool, unsigned long busy, unsigned int cpus)
{
	return pool->demand.busy + busy <= cpus * AFFINE_TASK + AFFINE_SLACK;
}

static u64 load_level(const struct affine_view *pool, unsigned long load)
{
	return div64_ul((u64)load * AFFINE_TASK, pool->capacity);
}

static bool above(u64 a, u64 b, unsigned int pct)
{
	return a > b && a * 100 >= b * (100 + pct);
}

/* Does @a carry at least @pct percent more load than @b, for its capacity? */
bool affine_exceeds(const struct affine_view *a, const struct affine_view *b, unsigned int pct)
{
	return above(load_level(a, a->demand.load), load_level(b, b->demand.load), pct);
}

/* Memory to spare beats being short of it, which beats having none. Less than 0 for @a. */
int affine_compare_memory(const struct affine_view *a, const struct affine_view *b)
{
	return !a->spare_pages - !b->spare_pages ?: b->has_memory - a->has_memory;
}

/*
 * Group weights drift while a burst of tasks starts, so counting tasks is more
 * exact than weighing them until the loads are this many percent apart.
 */
#define AFFINE_WEIGH_PCT	25

/**
 * affine_compare - Which of two pools is the better place for more work?
 * @a: one pool, without @unit
 * @b: the other, without @unit
 * @unit: the work
 *
 * In order: a pool that is better off for memory, one with a CPU to spare, one
 * that is clearly less loaded, and one with fewer tasks for its size.
 *
 * Return: less than 0 for @a, more than 0 for @b, and 0 for a tie.
 */
int affine_compare(const struct affine_view *a, const struct affine_view *b,
		   const struct affine_demand *unit)
{
	bool fits = affine_fits(a, unit->busy, a->cpus);
	int memory = affine_compare_memory(a, b);
	u64 level_a, level_b, slack;

	if (memory)
		return memory;

	if (fits != affine_fits(b, unit->busy, b->cpus))
		return fits ? -1 : 1;

	if (!fits) {
		level_a = load_level(a, a->demand.load + unit->load);
		level_b = load_level(b, b->demand.load + unit->load);
		if (above(level_a, level_b, AFFINE_WEIGH_PCT))
			return 1;
		if (above(level_b, level_a, AFFINE_WEIGH_PCT))
			return -1;
	}

	level_a = (u64)a->demand.busy * b->cpus;
	level_b = (u64)b->demand.busy * a->cpus;
	slack = AFFINE_SLACK * min(a->cpus, b->cpus);
	if (level_a > level_b + slack)
		return 1;
	if (level_b > level_a + slack)
		return -1;
	return 0;
}

/* Does @pool have more than half a task beyond one for each core? */
bool affine_crowded(const struct affine_view *pool)
{
	return pool->demand.busy > pool->cores * AFFINE_TASK + AFFINE_TASK / 2;
}

/* Is it still crowded if tasks count by their weight against @unit's, and CPUs by capacity? */
static bool affine_crowds_out(const struct affine_view *pool, const struct affine_demand *unit)
{
	return load_level(pool, pool->demand.load) * pool->cpus * unit->busy >
	       (u64)(pool->cores * AFFINE_TASK + AFFINE_TASK / 2) * unit->load;
}

/**
 * affine_should_move - Would a re-home mend an imbalance, rather than mirror it?
 * @src: the home, with @unit
 * @dst: another pool
 * @unit: the task or process that would move
 * @pages: the memory that would follow it
 * @pct: by how many percent full pools may differ
 *
 * Return: true if @unit should move.
 */
bool affine_should_move(const struct affine_view *src, const struct affine_view *dst,
			const struct affine_demand *unit, unsigned long pages, unsigned int pct)
{
	unsigned long relief = min(src->demand.load, unit->load * 3 / 4);

	if (!affine_crowded(src) || !affine_crowds_out(src, unit))
		return false;

	if (affine_compare_memory(src, dst) < 0 || dst->free_pages < pages)
		return false;

	if (affine_fits(dst, unit->busy, dst->cores))
		return true;

	/* Sharing a core here is no worse than sharing one there. */
	if (affine_fits(src, AFFINE_SLACK, src->cpus))
		return false;

	if (affine_fits(dst, unit->busy, dst->cpus))
		return true;

	return affine_exceeds(src, dst, pct) &&
	       load_level(dst, dst->demand.load + unit->load) <=
	       load_level(src, src->demand.load - relief);
}

void affine_vote_cast(struct affine_vote *vote, int node, unsigned long weight)
{
	vote->total += weight;

	if (vote->node == node) {
		vote->lead += weight;
	} else if (vote->lead >= weight) {
		vote->lead -= weight;
	} else {
		vote->node = node;
		vote->lead = weight - vote->lead;
	}
}

/*
 * The node with a clear majority of at least @quorum votes, or NUMA_NO_NODE.
 * More than three quarters always win, and one half never does.
 */
int affine_vote_winner(const struct affine_vote *vote, unsigned long quorum)
{
	return vote->total >= quorum && vote->lead > vote->total / 2 ? vote->node : NUMA_NO_NODE;
}

enum affine_mem_state affine_mem_next(enum affine_mem_state state, enum affine_mem_event event)
{
	switch (event) {
	case AFFINE_MEM_REHOMED:
		return state == AFFINE_MEM_SETTLED ? AFFINE_MEM_MIGRATING : state;
	case AFFINE_MEM_FOLLOWED:
		return state == AFFINE_MEM_SETTLED ? AFFINE_MEM_COOLING : state;
	case AFFINE_MEM_STOPPED:
		return state == AFFINE_MEM_MIGRATING ? AFFINE_MEM_COOLING : state;
	case AFFINE_MEM_COOLED:
		return state == AFFINE_MEM_COOLING ? AFFINE_MEM_SETTLED : state;
	case AFFINE_MEM_RESUMED:
		return state == AFFINE_MEM_COOLING ? AFFINE_MEM_MIGRATING : state;
	}
	return state;
}

/* May @unit follow its memory to @dst? Not if the balancer would send it back. */
bool affine_should_follow(const struct affine_view *home, const struct affine_view *dst,
			  const struct affine_demand *unit, unsigned int pct)
{
	struct affine_view left = *home, joined = *dst;

	affine_demand_sub(&left.demand, unit);
	affine_demand_add(&joined.demand, unit);

	return !affine_should_move(&joined, &left, unit, 0, pct);
}

/* The part of @time that is taken to be lost at @distance from home: 25% at 20. */
unsigned long affine_remote_cost(unsigned long time, int distance)
{
	if (distance <= LOCAL_DISTANCE)
		return 0;

	return div_u64((u64)time * (distance - LOCAL_DISTANCE), 2 * distance);
}

/* Lag fades with a time constant of 2^23 us, about 8 s, of runnable time. */
#define AFFINE_LAG_SHIFT	23
#define AFFINE_LAG_MAX		(1L << 30)

/**
 * affine_lag_update - Account a stretch of time in which a task never slept
 * @lag: its lag before, in us
 * @runnable: the length of the stretch, in us
 * @served: the useful CPU time that it got, in us
 * @weight: its weight, not 0
 *
 * Return: its lag after. Tasks that are served in proportion to their weights
 * have equal lag, and that of a nice 0 task is the time it has lost.
 */
long affine_lag_update(long lag, unsigned long runnable, unsigned long served,
		       unsigned long weight)
{
	s64 span = min(runnable, 1UL << AFFINE_LAG_SHIFT);
	s64 next = lag - ((lag * span) >> AFFINE_LAG_SHIFT);

	next += span - (s64)div64_ul((u64)served * AFFINE_TASK, weight);

	return clamp(next, -AFFINE_LAG_MAX, AFFINE_LAG_MAX);
}

/*
 * A partner on the same CPU is woken for every message, and a remote one for a batch. So
 * it is partners that count, and wakeups only up to this many for each.
 */
#define AFFINE_TALLY_MAX	8

void affine_tally_add(struct affine_tally *tally, unsigned int pid, int node)
{
	unsigned int slot = pid % AFFINE_TALLY_SLOTS;

	tally->node[slot] = node;
	tally->votes[slot] = min(tally->votes[slot] + AFFINE_TALLY_MAX / 2, AFFINE_TALLY_MAX);
}

unsigned int affine_tally_votes(const struct affine_tally *tally, int node)
{
	unsigned int votes = 0;

	for (int slot = 0; slot < AFFINE_TALLY_SLOTS; slot++)
		votes += tally->node[slot] == node ? tally->votes[slot] : 0;

	return votes;
}

void affine_tally_fade(struct affine_tally *tally)
{
	tally->wakeups /= 2;

	for (int slot = 0; slot < AFFINE_TALLY_SLOTS; slot++)
		tally->votes[slot] = tally->votes[slot] * 3 / 4;
}

/*
 * How strongly @votes draw @unit to @pool, which is without it. A crowd weakens
 * the pull, or two groups that have both begun to gather in one pool would never part.
 */
u64 affine_pull_of(const struct affine_view *pool, const struct affine_demand *unit,
		   unsigned int votes)
{
	unsigned long crowd = max((pool->demand.busy + unit->busy) / pool->cores, AFFINE_TASK);

	return div64_u64((u64)votes << 30, (u64)crowd * crowd);
}

/* May @unit join its peers in @dst? That may end up @pct percent above the two pools' mean. */
bool affine_should_gather(const struct affine_view *home, const struct affine_view *dst,
			  const struct affine_demand *unit, unsigned int pct)
{
	struct affine_view joined = *dst, both = *home;

	if (affine_compare_memory(home, dst) < 0)
		return false;

	if (affine_fits(dst, unit->busy, dst->cores))
		return true;

	/* No conversation is worth giving up a core of one's own. */
	if (!affine_crowded(home))
		return false;

	affine_demand_add(&joined.demand, unit);
	affine_demand_add(&both.demand, &dst->demand);
	both.capacity += dst->capacity;

	return !affine_exceeds(&joined, &both, pct);
}
