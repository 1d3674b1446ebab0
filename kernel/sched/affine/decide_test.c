// SPDX-License-Identifier: GPL-2.0
/*
 * KUnit tests for the decisions of the affine class.
 */
#include <kunit/test.h>
#include <linux/numa.h>

#include "decide.h"

#define NICE_19		15
#define PCT		25

static const struct affine_demand hog = { AFFINE_TASK, AFFINE_TASK };

/* A pool without SMT and with plenty of memory, with @nr hogs of @weight. */
static struct affine_view pool(unsigned int cpus, unsigned int nr, unsigned long weight)
{
	return (struct affine_view){
		.demand		= { nr * AFFINE_TASK, nr * weight },
		.cpus		= cpus,
		.cores		= cpus,
		.capacity	= cpus * AFFINE_TASK,
		.has_memory	= true,
		.spare_pages	= 1000,
		.free_pages	= 1000,
	};
}

static struct affine_view hogs(unsigned int cpus, unsigned int nr)
{
	return pool(cpus, nr, AFFINE_TASK);
}

static int compare(struct affine_view a, struct affine_view b)
{
	return affine_compare(&a, &b, &hog);
}

static bool moves(struct affine_view src, struct affine_view dst)
{
	return affine_should_move(&src, &dst, &hog, 0, PCT);
}

static void placement_prefers_fewer_tasks(struct kunit *test)
{
	struct affine_view noisy = hogs(4, 2);

	KUNIT_EXPECT_LT(test, compare(hogs(4, 1), hogs(4, 2)), 0);
	KUNIT_EXPECT_GT(test, compare(hogs(4, 16), hogs(4, 15)), 0);
	KUNIT_EXPECT_LT(test, compare(hogs(6, 2), hogs(2, 1)), 0);

	noisy.demand.busy += AFFINE_SLACK;
	KUNIT_EXPECT_EQ(test, compare(noisy, hogs(4, 2)), 0);
}

static void placement_weighs_full_pools(struct kunit *test)
{
	struct affine_view taken_by_rt = hogs(4, 4);

	KUNIT_EXPECT_LT(test, compare(pool(4, 8, NICE_19), hogs(4, 4)), 0);
	KUNIT_EXPECT_GT(test, compare(pool(4, 4, NICE_19), hogs(4, 3)), 0);

	taken_by_rt.demand.load = 0;
	taken_by_rt.capacity = 200;
	KUNIT_EXPECT_GT(test, compare(taken_by_rt, hogs(4, 8)), 0);
}

static void placement_puts_short_memory_last(struct kunit *test)
{
	struct affine_view full = hogs(4, 4), bare = hogs(4, 0);

	full.spare_pages = 0;
	KUNIT_EXPECT_GT(test, compare(full, hogs(4, 8)), 0);

	bare.spare_pages = 0;
	bare.has_memory = false;
	KUNIT_EXPECT_GT(test, compare(bare, full), 0);
}

static void balancer_mends_but_never_mirrors(struct kunit *test)
{
	KUNIT_EXPECT_FALSE(test, moves(hogs(4, 4), hogs(4, 0)));
	KUNIT_EXPECT_TRUE(test, moves(hogs(4, 5), hogs(4, 3)));
	KUNIT_EXPECT_FALSE(test, moves(hogs(4, 5), hogs(4, 4)));
	KUNIT_EXPECT_TRUE(test, moves(hogs(4, 6), hogs(4, 4)));
	KUNIT_EXPECT_FALSE(test, moves(hogs(4, 17), hogs(4, 15)));
	KUNIT_EXPECT_TRUE(test, moves(hogs(4, 5), pool(4, 8, NICE_19)));
}

static void balancer_ignores_a_light_crowd(struct kunit *test)
{
	struct affine_view src = pool(4, 8, NICE_19), dst = hogs(4, 0);
	struct affine_demand light = { AFFINE_TASK, NICE_19 };

	affine_demand_add(&src.demand, &hog);
	KUNIT_EXPECT_FALSE(test, moves(src, dst));
	KUNIT_EXPECT_TRUE(test, affine_should_move(&src, &dst, &light, 0, PCT));
}

static void balancer_flees_real_time_load(struct kunit *test)
{
	struct affine_view src = hogs(4, 4);

	src.demand.busy += 3 * AFFINE_TASK;
	src.capacity -= 3 * AFFINE_TASK;
	KUNIT_EXPECT_TRUE(test, moves(src, hogs(4, 0)));
}

static void balancer_never_moves_back(struct kunit *test)
{
	for (int sizes = 0; sizes < 8 * 8; sizes++) {
		int a_cpus = 1 + sizes / 8, b_cpus = 1 + sizes % 8;

		for (int tasks = 0; tasks < 24 * 24; tasks++) {
			int a = tasks / 24, b = tasks % 24;

			KUNIT_ASSERT_FALSE(test, moves(hogs(a_cpus, a + 1), hogs(b_cpus, b)) &&
					   moves(hogs(b_cpus, b + 1), hogs(a_cpus, a)));
		}
	}
}

static void balancer_frees_shared_cores(struct kunit *test)
{
	struct affine_view src = hogs(8, 6), dst = hogs(8, 3);

	src.cores = 4;
	dst.cores = 4;
	KUNIT_EXPECT_TRUE(test, moves(src, dst));

	dst.demand = hogs(8, 4).demand;
	KUNIT_EXPECT_FALSE(test, moves(src, dst));
}

static void balancer_needs_room_for_the_pages(struct kunit *test)
{
	struct affine_view src = hogs(4, 8), dst = hogs(4, 0);

	dst.spare_pages = 100000;
	KUNIT_EXPECT_TRUE(test, affine_should_move(&src, &dst, &hog, 999, PCT));
	KUNIT_EXPECT_FALSE(test, affine_should_move(&src, &dst, &hog, 1001, PCT));

	dst.spare_pages = 0;
	KUNIT_EXPECT_FALSE(test, moves(src, dst));
	src.spare_pages = 0;
	KUNIT_EXPECT_TRUE(test, moves(src, dst));
	dst.has_memory = false;
	KUNIT_EXPECT_FALSE(test, moves(src, dst));
}

static int vote(unsigned long a, unsigned long b, unsigned long c, unsigned long quorum)
{
	struct affine_vote v = {};

	affine_vote_cast(&v, 1, a);
	affine_vote_cast(&v, 2, b);
	affine_vote_cast(&v, 3, c);

	return affine_vote_winner(&v, quorum);
}

static void vote_needs_a_clear_majority(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, vote(76, 24, 0, 100), 1);
	KUNIT_EXPECT_EQ(test, vote(12, 76, 12, 100), 2);
	KUNIT_EXPECT_EQ(test, vote(70, 30, 0, 100), NUMA_NO_NODE);
	KUNIT_EXPECT_EQ(test, vote(25, 25, 50, 100), NUMA_NO_NODE);
	KUNIT_EXPECT_EQ(test, vote(99, 0, 0, 100), NUMA_NO_NODE);
	KUNIT_EXPECT_EQ(test, vote(0, 0, 0, 0), NUMA_NO_NODE);
}

static void memory_states_break_the_loop(struct kunit *test)
{
	const enum affine_mem_state S = AFFINE_MEM_SETTLED, M = AFFINE_MEM_MIGRATING,
				    C = AFFINE_MEM_COOLING;
	const enum affine_mem_state next[][3] = {
		[AFFINE_MEM_REHOMED]	= { M, M, C },
		[AFFINE_MEM_FOLLOWED]	= { C, M, C },
		[AFFINE_MEM_STOPPED]	= { S, C, C },
		[AFFINE_MEM_COOLED]	= { S, M, S },
		[AFFINE_MEM_RESUMED]	= { S, M, M },
	};

	for (int event = 0; event < ARRAY_SIZE(next); event++)
		for (int state = S; state <= C; state++)
			KUNIT_EXPECT_EQ(test, affine_mem_next(state, event), next[event][state]);
}

static bool follows(struct affine_view home, struct affine_view dst)
{
	return affine_should_follow(&home, &dst, &hog, PCT);
}

static void following_declines_what_the_balancer_would_undo(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, follows(hogs(4, 1), hogs(4, 3)));
	KUNIT_EXPECT_FALSE(test, follows(hogs(4, 1), hogs(4, 4)));
	KUNIT_EXPECT_TRUE(test, follows(hogs(4, 5), hogs(4, 4)));
}

static void lag_respects_weights(struct kunit *test)
{
	/* Alone, sharing with an equal, and two tasks sharing 1:3 as their weights say. */
	KUNIT_EXPECT_EQ(test, affine_lag_update(0, 8000, 8000, 1024), 0);
	KUNIT_EXPECT_EQ(test, affine_lag_update(0, 8000, 4000, 1024), 4000);
	KUNIT_EXPECT_EQ(test, affine_lag_update(0, 8000, 2000, 1024),
			affine_lag_update(0, 8000, 6000, 3072));
}

static void lag_fades_and_is_bounded(struct kunit *test)
{
	long lag = 0;

	KUNIT_EXPECT_EQ(test, affine_lag_update(1 << 20, 1 << 22, 1 << 22, 1024), 1 << 19);

	for (int i = 0; i < 100; i++)
		lag = affine_lag_update(lag, 2000000, 2000000, 1);
	KUNIT_EXPECT_EQ(test, lag, -(1L << 30));
}

static void being_away_costs_by_distance(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, affine_remote_cost(1000, 10), 0);
	KUNIT_EXPECT_EQ(test, affine_remote_cost(1000, 20), 250);
	KUNIT_EXPECT_LT(test, affine_remote_cost(1000, 255), 500);
}

static void tally_counts_partners(struct kunit *test)
{
	struct affine_tally tally = {};

	for (int i = 0; i < 300; i++)
		affine_tally_add(&tally, 100, 1);
	for (int i = 0; i < 6; i++)
		affine_tally_add(&tally, 101 + i % 2, 2);
	KUNIT_EXPECT_EQ(test, affine_tally_votes(&tally, 2), 2 * affine_tally_votes(&tally, 1));

	affine_tally_add(&tally, 100, 2);
	KUNIT_EXPECT_EQ(test, affine_tally_votes(&tally, 1), 0);

	for (int i = 0; i < 9; i++)
		affine_tally_fade(&tally);
	KUNIT_EXPECT_EQ(test, affine_tally_votes(&tally, 2), 0);
}

static u64 pull(struct affine_view view, unsigned int count)
{
	return affine_pull_of(&view, &hog, count);
}

static void crowds_weaken_the_pull(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, pull(hogs(4, 3), 10), pull(hogs(4, 0), 10));
	KUNIT_EXPECT_GT(test, pull(hogs(4, 8), 20), pull(hogs(4, 7), 10));
	KUNIT_EXPECT_LT(test, pull(hogs(4, 9), 50), pull(hogs(4, 6), 30));
}

static bool gathers(struct affine_view home, struct affine_view dst)
{
	return affine_should_gather(&home, &dst, &hog, PCT);
}

static void talkers_gather_within_the_threshold(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, gathers(hogs(4, 1), hogs(4, 3)));
	KUNIT_EXPECT_FALSE(test, gathers(hogs(4, 1), hogs(4, 4)));
	KUNIT_EXPECT_FALSE(test, gathers(hogs(16, 16), hogs(16, 16)));
	KUNIT_EXPECT_TRUE(test, gathers(hogs(4, 8), hogs(4, 8)));
	KUNIT_EXPECT_FALSE(test, gathers(hogs(4, 6), hogs(4, 10)));
}

static struct kunit_case affine_cases[] = {
	KUNIT_CASE(placement_prefers_fewer_tasks),
	KUNIT_CASE(placement_weighs_full_pools),
	KUNIT_CASE(placement_puts_short_memory_last),
	KUNIT_CASE(balancer_mends_but_never_mirrors),
	KUNIT_CASE(balancer_ignores_a_light_crowd),
	KUNIT_CASE(balancer_flees_real_time_load),
	KUNIT_CASE(balancer_never_moves_back),
	KUNIT_CASE(balancer_frees_shared_cores),
	KUNIT_CASE(balancer_needs_room_for_the_pages),
	KUNIT_CASE(vote_needs_a_clear_majority),
	KUNIT_CASE(memory_states_break_the_loop),
	KUNIT_CASE(following_declines_what_the_balancer_would_undo),
	KUNIT_CASE(lag_respects_weights),
	KUNIT_CASE(lag_fades_and_is_bounded),
	KUNIT_CASE(being_away_costs_by_distance),
	KUNIT_CASE(tally_counts_partners),
	KUNIT_CASE(crowds_weaken_the_pull),
	KUNIT_CASE(talkers_gather_within_the_threshold),
	{}
};

static struct kunit_suite affine_suite = {
	.name		= "sched_affine",
	.test_cases	= affine_cases,
};

kunit_test_suite(affine_suite);
