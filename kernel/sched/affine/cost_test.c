// SPDX-License-Identifier: GPL-2.0
/*
 * KUnit tests for the cost model of the affine class.
 */
#include <kunit/test.h>
#include <linux/numa.h>
#include <linux/topology.h>

#include "cost.h"

#define NICE_19		15
#define PCT		25

static const struct affine_unit hog = {
	.demand		= { AFFINE_ONE, AFFINE_ONE },
	.pages_follow	= true,
};

/* A node without SMT and with plenty of memory, with @nr other hogs. */
static struct affine_view hogs(int cpus, int nr)
{
	return (struct affine_view){
		.demand		= { nr * AFFINE_ONE, nr * AFFINE_ONE },
		.cpus		= cpus,
		.cores		= cpus,
		.available	= SZ_1M,
		.reserve	= SZ_64K,
	};
}

static long start(struct affine_view node)
{
	return affine_start_cost(&node, hog.demand, false, PCT);
}

static long gain(struct affine_unit unit, struct affine_view home, struct affine_view dst)
{
	struct affine_gain terms;

	return affine_gain(&unit, &home, &dst, PCT, &terms);
}

static void new_tasks_spread_by_size(struct kunit *test)
{
	struct affine_view noisy = hogs(4, 2);

	KUNIT_EXPECT_LT(test, start(hogs(4, 1)), start(hogs(4, 2)));
	KUNIT_EXPECT_LT(test, start(hogs(4, 15)), start(hogs(4, 16)));
	KUNIT_EXPECT_LT(test, start(hogs(6, 2)), start(hogs(2, 1)));

	noisy.demand.runnable += AFFINE_ONE / 2;
	KUNIT_EXPECT_LT(test, start(noisy), start(hogs(4, 3)));
}

static void light_tasks_are_no_competition(struct kunit *test)
{
	struct affine_view light = hogs(4, 8), taken = hogs(4, 0);

	light.demand.load = 8 * NICE_19;
	KUNIT_EXPECT_LT(test, start(light), start(hogs(4, 4)));
	KUNIT_EXPECT_EQ(test, gain(hog, light, hogs(4, 0)), 0);

	taken.rt_dl = 4 * AFFINE_ONE;
	KUNIT_EXPECT_GT(test, gain(hog, taken, hogs(4, 0)), 0);
}

static void shortage_is_a_slope(struct kunit *test)
{
	struct affine_view low = hogs(4, 0);

	low.available = low.reserve / 2;
	KUNIT_EXPECT_GT(test, start(low), start(hogs(4, 3)));
	KUNIT_EXPECT_LT(test, start(low), start(hogs(4, 5)));
	KUNIT_EXPECT_EQ(test, affine_shortage(&low, low.available), AFFINE_ONE);
	KUNIT_EXPECT_EQ(test, gain(hog, low, hogs(4, 0)), 0);
}

static void moves_mend_an_imbalance_and_never_mirror_it(struct kunit *test)
{
	struct affine_view smt = hogs(8, 5);

	KUNIT_EXPECT_GT(test, gain(hog, hogs(4, 4), hogs(4, 3)), 0);
	KUNIT_EXPECT_GT(test, gain(hog, hogs(64, 64), hogs(64, 0)), 0);
	KUNIT_EXPECT_EQ(test, gain(hog, hogs(4, 4), hogs(4, 4)), 0);
	KUNIT_EXPECT_EQ(test, gain(hog, hogs(4, 3), hogs(4, 0)), 0);
	KUNIT_EXPECT_EQ(test, gain(hog, hogs(4, 21), hogs(4, 18)), 0);

	smt.cores = 4;
	KUNIT_EXPECT_GT(test, gain(hog, smt, hogs(4, 0)), 0);
}

static void measured_wait_counts_before_a_node_is_full(struct kunit *test)
{
	struct affine_view busy = hogs(8, 5), with_partner = busy;
	struct affine_unit unit = hog;

	unit.queued = AFFINE_ONE / 6;
	KUNIT_EXPECT_GT(test, gain(unit, busy, hogs(8, 1)), 0);
	KUNIT_EXPECT_EQ(test, gain(unit, busy, busy), 0);
	KUNIT_EXPECT_EQ(test, gain(unit, hogs(8, 1), busy), 0);
	KUNIT_EXPECT_EQ(test, gain(unit, hogs(4, 21), hogs(4, 18)), 0);

	with_partner.partners = AFFINE_ONE / 8;
	KUNIT_EXPECT_LT(test, gain(unit, with_partner, hogs(8, 1)), 0);

	unit.queued = AFFINE_ONE / 50;
	KUNIT_EXPECT_EQ(test, gain(unit, busy, hogs(8, 1)), 0);
}

static void no_move_is_worth_undoing(struct kunit *test)
{
	for (int i = 0; i < 2 * 24 * 24 * 9; i++) {
		int cpus = i < 24 * 24 * 9 ? 4 : 16;
		struct affine_view a = hogs(cpus, i / 9 % 24), b = hogs(cpus, i / 9 / 24 % 24);
		bool moves;

		a.partners = i % 9 * AFFINE_ONE / 8;
		b.partners = AFFINE_ONE - a.partners;
		moves = gain(hog, a, b) > 0;

		/* The next sample differs by some noise. */
		a.demand.runnable = max(a.demand.runnable - AFFINE_SLACK / 2, 0L);
		KUNIT_EXPECT_FALSE(test, moves && gain(hog, b, a) > 0);
	}
}

static void partners_outweigh_a_small_overload(struct kunit *test)
{
	struct affine_view full = hogs(4, 4), crowded = hogs(4, 6);

	full.partners = AFFINE_ONE;
	crowded.partners = AFFINE_ONE;
	KUNIT_EXPECT_GT(test, gain(hog, hogs(4, 0), full), 0);
	KUNIT_EXPECT_LT(test, gain(hog, hogs(4, 0), crowded), 0);
}

static void partners_meet_between_equally_full_nodes(struct kunit *test)
{
	struct affine_view home = hogs(4, 39), there = hogs(4, 40);

	home.partners = AFFINE_ONE / 4;
	there.partners = AFFINE_ONE / 2;
	KUNIT_EXPECT_EQ(test, gain(hog, home, there), AFFINE_ONE / 4);
}

static long exchange(struct affine_demand own, struct affine_view home, struct affine_view dst,
		     struct affine_demand other, long other_gain)
{
	struct affine_unit unit = { .demand = own };

	return affine_exchange_gain(&unit, &home, &dst, other, other_gain, PCT);
}

static void partners_meet_by_an_exchange(struct kunit *test)
{
	struct affine_demand pair = hogs(4, 2).demand, light = { pair.runnable, 2 * NICE_19 };
	struct affine_view home = hogs(4, 4), there = hogs(4, 6), low = home;

	there.partners = AFFINE_ONE / 2;
	low.available = low.reserve / 2;
	KUNIT_EXPECT_LT(test, gain((struct affine_unit){ .demand = pair }, home, there), 0);
	KUNIT_EXPECT_EQ(test, exchange(pair, home, there, pair, 0), AFFINE_ONE / 2);

	/* The first tasks must gain, and more than the others lose. */
	KUNIT_EXPECT_EQ(test, exchange(pair, home, hogs(4, 6), pair, AFFINE_ONE), 0);
	KUNIT_EXPECT_EQ(test, exchange(pair, home, there, hogs(4, 0).demand, 0), 0);
	KUNIT_EXPECT_LT(test, exchange(pair, home, there, pair, -AFFINE_ONE), 0);

	KUNIT_EXPECT_EQ(test, exchange(hog.demand, home, there, pair, 0), 0);
	KUNIT_EXPECT_EQ(test, exchange(light, home, there, pair, 0), 0);
	KUNIT_EXPECT_EQ(test, exchange(pair, low, there, pair, 0), 0);
}

static void memory_counts_beyond_the_cache(struct kunit *test)
{
	struct affine_view there = hogs(4, 0);
	struct affine_unit unit = hog;

	there.memory = AFFINE_ONE;
	unit.memory_weight = affine_memory_weight(AFFINE_CACHE_PAGES);
	KUNIT_EXPECT_EQ(test, gain(unit, hogs(4, 0), there), 0);

	unit.memory_weight = affine_memory_weight(4 * AFFINE_CACHE_PAGES);
	KUNIT_EXPECT_EQ(test, gain(unit, hogs(4, 0), there), AFFINE_ONE * 3 / 4);
	KUNIT_EXPECT_EQ(test, gain(unit, there, hogs(4, 0)), 0);

	unit.pages_follow = false;
	KUNIT_EXPECT_EQ(test, gain(unit, there, hogs(4, 0)), -AFFINE_ONE * 3 / 4);
}

static void stuck_memory_holds_and_draws(struct kunit *test)
{
	struct affine_view there = hogs(4, 0), empty = hogs(4, 0);
	struct affine_unit unit = hog;

	there.memory = AFFINE_ONE;
	there.stuck = AFFINE_ONE / 4;
	unit.pages = 400;
	unit.memory_weight = AFFINE_ONE;

	KUNIT_EXPECT_EQ(test, gain(unit, there, empty), -AFFINE_ONE / 4);
	KUNIT_EXPECT_EQ(test, gain(unit, empty, there), AFFINE_ONE);
	KUNIT_EXPECT_EQ(test, affine_pages_to_copy(&unit, &there, &empty), 300);
}

/* Pay rent to @node for up to @seconds. Returns whether that has led to a move. */
static bool pay(struct affine_rent *rent, int node, int seconds, u64 price)
{
	while (seconds--) {
		if (affine_pay_rent(rent, node, 10 * AFFINE_ONE, REMOTE_DISTANCE, NSEC_PER_SEC,
				    price))
			return true;
	}
	return false;
}

static void large_process_moves_only_for_a_lasting_reason(struct kunit *test)
{
	u64 price = affine_copy_time(64 * (SZ_1G / PAGE_SIZE), AFFINE_COPY_NS, 256);
	struct affine_rent rent = { NUMA_NO_NODE };

	KUNIT_EXPECT_EQ(test, DIV_ROUND_CLOSEST_ULL(price, NSEC_PER_SEC), 256);

	for (int i = 0; i < 10; i++) {
		KUNIT_EXPECT_FALSE(test, pay(&rent, 1, 256, price));
		KUNIT_EXPECT_FALSE(test, pay(&rent, NUMA_NO_NODE, 256, price));
	}
	KUNIT_EXPECT_TRUE(test, pay(&rent, 1, 4 * 256 + 2, price));
}

static void decay_is_that_of_pelt(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, affine_decay(1000, 0), 1000);
	KUNIT_EXPECT_EQ(test, affine_decay(1000, 16 * SZ_1M), 707);
	KUNIT_EXPECT_EQ(test, affine_decay(-1000, 48 * SZ_1M), -353);
	KUNIT_EXPECT_EQ(test, affine_decay(LONG_MAX, U64_MAX), 0);
}

static void deficit_fades_and_is_bounded(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, affine_deficit(0, 4000, 2000), 2000);
	KUNIT_EXPECT_EQ(test, affine_deficit(1000, SZ_4M, 0), 500);
	KUNIT_EXPECT_EQ(test, affine_deficit(SZ_1G, 1, SZ_1G), SZ_1G);
}

static struct kunit_case affine_cases[] = {
	KUNIT_CASE(new_tasks_spread_by_size),
	KUNIT_CASE(light_tasks_are_no_competition),
	KUNIT_CASE(shortage_is_a_slope),
	KUNIT_CASE(moves_mend_an_imbalance_and_never_mirror_it),
	KUNIT_CASE(measured_wait_counts_before_a_node_is_full),
	KUNIT_CASE(no_move_is_worth_undoing),
	KUNIT_CASE(partners_outweigh_a_small_overload),
	KUNIT_CASE(partners_meet_between_equally_full_nodes),
	KUNIT_CASE(partners_meet_by_an_exchange),
	KUNIT_CASE(memory_counts_beyond_the_cache),
	KUNIT_CASE(stuck_memory_holds_and_draws),
	KUNIT_CASE(large_process_moves_only_for_a_lasting_reason),
	KUNIT_CASE(decay_is_that_of_pelt),
	KUNIT_CASE(deficit_fades_and_is_bounded),
	{}
};

static struct kunit_suite affine_suite = {
	.name		= "sched_affine",
	.test_cases	= affine_cases,
};

kunit_test_suite(affine_suite);
