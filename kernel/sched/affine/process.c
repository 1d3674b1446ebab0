// SPDX-License-Identifier: GPL-2.0
/*
 * Processes. The home belongs to the thread, but threads share their memory.
 *
 * A process that fits in a pool is brought to one home and then moves only as a
 * whole. One that is wider has several homes, and the class moves none of its
 * pages, since its threads would drag them back and forth.
 *
 * No count is kept of which thread is where. Whichever thread finds a survey due
 * walks the list, at an interval that grows with the length of the list.
 */
#include "internal.h"

#define AFFINE_SURVEY_JIFFIES	(HZ / 10)
#define AFFINE_SURVEY_THREADS	256

/* A process that has been wider than a node may be so again after a serial phase. */
#define AFFINE_WIDE_JIFFIES	(60 * HZ)

/* How many passes the threads of a split process must have fitted in one pool. */
#define AFFINE_UNITE_PASSES	4

/* The state of @mm, which the caller keeps alive, or NULL if memory is short. */
struct sched_affine_mm *affine_mm_get(struct mm_struct *mm)
{
	struct sched_affine_mm *old, *am = READ_ONCE(mm->affine);

	if (am)
		return am;

	am = kzalloc_obj(*am, GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	if (!am)
		return NULL;

	am->next_survey = jiffies;
	am->home = NUMA_NO_NODE;
	am->last_winner = NUMA_NO_NODE;

	old = cmpxchg(&mm->affine, NULL, am);
	if (!old)
		return am;

	kfree(am);
	return old;
}

void sched_affine_mm_free(struct mm_struct *mm)
{
	kfree(mm->affine);
}

/* Must current wait for the rest of its process before it changes its home? */
bool affine_moves_whole(struct task_struct *p)
{
	struct sched_affine_mm *am = READ_ONCE(p->mm->affine);

	return am && READ_ONCE(am->whole);
}

/*
 * A thread that has hardly run is still charged for having been placed, which says
 * nothing about the width of its process.
 */
static struct affine_demand affine_thread_demand(struct task_struct *t)
{
	if (READ_ONCE(t->se.sum_exec_runtime) < AFFINE_WORK_NS / 2)
		return (struct affine_demand){};

	return affine_charged(t);
}

/* Fill in what @am says about the threads of current. Returns their busiest home. */
static int affine_survey(struct task_struct *p, struct sched_affine_mm *am)
{
	bool united = true, fixed = false, named = false, policy = false, foreign = false;
	int home = affine_home(p);
	struct affine_vote homes = {};
	struct affine_view view;
	struct task_struct *t;

	affine_mm_assert_locked(am);

	am->demand = (struct affine_demand){};

	scoped_guard(rcu) {
		for_each_thread(p, t) {
			struct sched_affine_entity *ae = affine_of(t);
			struct affine_demand demand;

			if (READ_ONCE(t->flags) & PF_EXITING)
				continue;

			united &= affine_home(t) == home;
			foreign |= !ae;
			if (!ae)
				continue;

			demand = affine_thread_demand(t);
			affine_demand_add(&am->demand, &demand);
			affine_vote_cast(&homes, affine_home(t), demand.busy + 1);
			fixed |= READ_ONCE(ae->fixed);
			named |= READ_ONCE(ae->why) == AFFINE_WHY_NAMED;
			policy |= !!READ_ONCE(t->mempolicy);
		}
	}

	if (!united && homes.total)
		home = homes.node;
	if (home == NUMA_NO_NODE)
		home = task_node(p);

	affine_pool_view(p, home, &view);
	view.demand = am->demand;
	if (affine_crowded(&view))
		am->wide_until = (jiffies + AFFINE_WIDE_JIFFIES) ?: 1;
	else if (am->wide_until && time_after(jiffies, am->wide_until))
		am->wide_until = 0;

	/* Only a thread itself can tell which homes its memory policy allows. */
	am->pinned = fixed || foreign || (policy && affine_nr_threads(p) > 1);
	am->named = named;
	am->bound = policy;
	WRITE_ONCE(am->home, united && !foreign ? home : NUMA_NO_NODE);
	WRITE_ONCE(am->whole, united && !am->pinned && !affine_crowded(&view));
	am->next_survey = jiffies + AFFINE_SURVEY_JIFFIES *
				    (1 + affine_nr_threads(p) / AFFINE_SURVEY_THREADS);

	return home;
}

/* The demand that bringing the threads of @p to @node would add there; false if one cannot go. */
static bool affine_can_unite(struct task_struct *p, int node, struct affine_demand *extra)
{
	struct task_struct *t;

	guard(rcu)();

	for_each_thread(p, t) {
		struct affine_demand demand;

		if (!affine_of(t) || affine_home(t) == node)
			continue;

		if (affine_cpu_on(t, node) >= nr_cpu_ids)
			return false;

		demand = affine_thread_demand(t);
		affine_demand_add(extra, &demand);
	}

	return true;
}

/*
 * Move the threads of current whose home is @from, or all for NUMA_NO_NODE, to @to, if
 * they may run there and its pool is still as @seen. Returns whether they went.
 */
bool affine_rehome_process(struct task_struct *p, int from, int to, enum affine_why why,
			   const struct affine_view *seen)
{
	struct affine_demand extra = {};
	struct task_struct *t;

	affine_mm_assert_locked(p->mm->affine);

	if (!affine_can_unite(p, to, &extra))
		return false;

	guard(rcu)();

	for_each_thread(p, t) {
		int home = affine_home(t);

		if (home == NUMA_NO_NODE || home == to)
			continue;

		if (!affine_rehome(t, from == NUMA_NO_NODE ? home : from, to, why, seen) && seen)
			return false;
		seen = NULL;
	}

	/* Have the next work see the result. */
	p->mm->affine->next_survey = jiffies;
	return true;
}

/* Undo a split that idle threads caused, or a crowd that has since gone. */
static void affine_unite(struct task_struct *p, struct sched_affine_mm *am, int node)
{
	struct affine_demand extra = {};
	struct affine_view view;

	affine_pool_view(p, node, &view);

	/* The threads that would come are taken to bring memory in proportion to their work. */
	if (am->named || am->wide_until || !affine_memory_will_do(p, &view) ||
	    !affine_can_unite(p, node, &extra) || !affine_fits(&view, extra.busy, view.cores) ||
	    view.free_pages < mult_frac(affine_baggage(p), extra.busy, am->demand.busy + 1)) {
		am->pressure.passes = 0;
		return;
	}

	if (++am->pressure.passes < AFFINE_UNITE_PASSES)
		return;

	am->pressure.passes = 0;
	if (affine_rehome_process(p, NUMA_NO_NODE, node, AFFINE_WHY_PROCESS, &view))
		affine_request_pull(p);
}

static void affine_balance_process(struct task_struct *p, struct sched_affine_mm *am)
{
	struct affine_unit unit = { am->demand, affine_baggage(p) };
	struct affine_view seen;
	int node;

	node = affine_find_relief(p, am->home, &unit, &am->pressure, &seen);
	if (node != NUMA_NO_NODE &&
	    affine_rehome_process(p, am->home, node, AFFINE_WHY_BALANCE, &seen))
		affine_request_pull(p);
}

static void __affine_process_work(struct task_struct *p, struct sched_affine_mm *am)
{
	bool survey = time_after_eq(jiffies, am->next_survey) ||
		      (am->home != NUMA_NO_NODE && am->home != affine_home(p));
	int busiest = NUMA_NO_NODE;

	/* A request may come at any rate, so it hastens only a survey that is cheap. */
	survey |= test_bit(AFFINE_MM_REHOMED, &am->flags) &&
		  affine_nr_threads(p) < AFFINE_SURVEY_THREADS;

	if (survey) {
		/* Pairs with affine_request_pull(): the survey sees the homes behind a request. */
		bool rehomed = test_and_clear_bit(AFFINE_MM_REHOMED, &am->flags);

		busiest = affine_survey(p, am);
		affine_memory_review(p, am, rehomed);
	}

	affine_memory_pull(p, am);

	if (affine_mem_state(p->mm) != AFFINE_MEM_SETTLED)
		return;

	if (am->pinned)
		return;

	if (am->whole && affine_pass_due(&am->pressure))
		affine_balance_process(p, am);
	else if (survey && am->home == NUMA_NO_NODE && affine_pass_due(&am->pressure))
		affine_unite(p, am, busiest);
}

void affine_process_work(struct task_struct *p)
{
	struct sched_affine_mm *am;

	/* Until it execs, a vfork() child has only borrowed its mm. */
	if (READ_ONCE(p->vfork_done) || !affine_span_known(p))
		return;

	am = affine_mm_get(p->mm);
	if (!am || test_bit(AFFINE_MM_LOCK, &am->flags) ||
	    test_and_set_bit_lock(AFFINE_MM_LOCK, &am->flags))
		return;

	__affine_process_work(p, am);
	clear_bit_unlock(AFFINE_MM_LOCK, &am->flags);
}
