// SPDX-License-Identifier: GPL-2.0
/*
 * Bringing tasks that use the same memory into one group: the threads of a process, and
 * the processes that map one writable segment. The rule is that of cost.c.
 */
#include <linux/sched/clock.h>

#include "pool.h"
#include "share.h"
#include "copy.h"
#include "unite.h"

/* May thread @t be brought into group @g? Not if it has a reason of its own to be elsewhere. */
static bool affine_may_unite(struct task_struct *t, struct affine_group *g, int node)
{
	struct sched_affine_entity *ae = affine_of(t);

	return ae && rcu_access_pointer(ae->group) != g && !READ_ONCE(ae->fixed) &&
	       (rcu_access_pointer(ae->declared) ?: g) == g &&
	       (!READ_ONCE(ae->named) || READ_ONCE(ae->home) == node) &&
	       (affine_with_threads(t) ? READ_ONCE(ae->ties.home) :
		READ_ONCE(ae->ties.home) + READ_ONCE(ae->ties.group)) < AFFINE_ONE / 2 &&
	       affine_can_run_on(t, node) &&
	       (affine_may_allocate(t, node) || affine_home(t) == node ||
		!node_state(node, N_MEMORY));
}

/**
 * affine_unite_threads - Apply the rule to the threads that are apart from their process
 * @p: current, whose group they would join
 * @am: its process, locked, and just surveyed
 * @ran: its run time since the last survey
 *
 * Sleeping threads run no task work, so a running one decides for them. Their rent grows
 * while the whole process would fit on its node. The price includes AFFINE_CACHE_PAGES for
 * each thread, so that threads which are only briefly idle are not packed onto one node.
 */
void affine_unite_threads(struct task_struct *p, struct sched_affine_mm *am, u64 ran)
{
	struct affine_group *g __free(affine_group) = affine_group_get(&p->affine->group);
	struct affine_demand demand = {};
	int home = affine_home(p);
	bool apart = false, room;
	struct affine_view view;
	unsigned long pages, cached = 0;
	struct task_struct *t;

	if (!g || home == NUMA_NO_NODE || affine_nr_threads(p) == 1 || am->bound ||
	    affine_nr_threads(p) > AFFINE_MAX_MEMBERS || READ_ONCE(p->affine->fixed) ||
	    !affine_tunable(balance_interval_ms))
		return;

	guard(rcu)();

	for_each_thread(p, t) {
		if (!affine_may_unite(t, g, home))
			continue;

		apart = true;
		if (affine_home(t) != home) {
			affine_demand_add(&demand, affine_task_demand(t), 1);
			cached += AFFINE_CACHE_PAGES;
		}
	}

	affine_pool_view(p, home, &view);
	pages = affine_mm_pages(p->mm);
	if (am->sample.valid)
		pages = mult_frac(pages, am->sample.movable - am->nodes[home].movable, AFFINE_ONE);

	room = apart && affine_fits(am->runnable, view.cores) &&
	       (affine_fits(view.demand.runnable + demand.runnable, view.cores) ||
		demand.runnable <= AFFINE_SLACK) &&
	       affine_shortage(&view, pages) < AFFINE_ONE;

	/* Threads on other nodes make this pass too, so any of them may be the one to act. */
	if (room && am->unite.node != NUMA_NO_NODE)
		am->unite.node = home;

	if (!affine_pay_rent(&am->unite, room ? home : NUMA_NO_NODE, AFFINE_ONE, REMOTE_DISTANCE,
			     ran, affine_price(pages + cached)))
		return;

	for_each_thread(p, t) {
		int from = affine_home(t);

		if (!affine_may_unite(t, g, home) ||
		    !affine_group_join(t, g, from, AFFINE_WHY_PROCESS))
			continue;

		affine_pool_transfer(from, home, affine_task_demand(t), NULL);
		WRITE_ONCE(t->affine->with_threads, true);
	}

	if (cached && pages)
		affine_memory_united(p, am, home);

	WRITE_ONCE(p->affine->with_threads, true);
	am->unite = (struct affine_rent){ NUMA_NO_NODE };
	am->next_survey = jiffies;
}

/* The sharers of a segment, and the one whose group the others would join. */
struct affine_gathering {
	struct task_struct	*task;		/* current */
	struct affine_group	*group;		/* of that one, with a reference */
	u64			rank;
	unsigned long		own_pages;	/* of its process */
	unsigned long		pages;		/* of all */
	bool			spread;		/* they have more than one home */
};

/* All sharers must choose the same group: one that has to stay, one of sharers, a large one. */
static bool affine_rank_sharer(struct task_struct *t, void *data)
{
	struct affine_gathering *gather = data;
	struct sched_affine_entity *ae = affine_of(t);
	struct affine_group *g;
	unsigned long pages;
	u64 rank;

	if (!ae)
		return true;

	gather->pages += READ_ONCE(ae->pages);
	gather->spread |= affine_home(t) != affine_home(gather->task);

	g = affine_group_get(&ae->group);
	if (!g)
		return true;

	pages = READ_ONCE(ae->pages) * affine_nr_threads(t);
	rank = (u64)READ_ONCE(ae->fixed) << 63 |
	       (u64)(READ_ONCE(ae->named) || READ_ONCE(ae->together)) << 62 |
	       (u64)(READ_ONCE(ae->with_sharers) &&
		     READ_ONCE(g->nr_members) > affine_nr_threads(t)) << 61 | pages;

	if (!gather->group || rank > gather->rank ||
	    (rank == gather->rank && g->id < gather->group->id)) {
		swap(g, gather->group);
		gather->rank = rank;
		gather->own_pages = pages;
	}

	affine_group_put(g);
	return true;
}

static bool affine_gather_sharer(struct task_struct *t, void *data)
{
	struct affine_gathering *gather = data;

	if (affine_same_owner(gather->task, t) && affine_join_sharer(t, gather->group))
		affine_watch_moved(t);
	return true;
}

/* Has @g room for current? It may have members that map other parts of the segment only. */
static bool affine_group_has_room(struct task_struct *p, struct affine_group *g, int cores)
{
	return rcu_access_pointer(p->affine->group) == g ||
	       (s64)(local_clock() - READ_ONCE(g->last_pass)) > 2 * AFFINE_LONG_PASS_NS ||
	       affine_fits(READ_ONCE(g->runnable) + affine_task_demand(p).runnable, cores);
}

/* Returns whether the sharers of @vma are still paying rent. */
static bool affine_gather(struct task_struct *p, struct sched_affine_mm *am,
			  struct vm_area_struct *vma, u64 ran)
{
	struct affine_gathering gather = { .task = p };
	struct affine_sharers sharers;
	struct affine_view view;
	unsigned long pages;
	int node;

	affine_find_sharers(p, vma, false, &sharers);
	if (!sharers.apart || sharers.foreign || !affine_sharers_fit(&sharers))
		return false;

	affine_visit_sharers(p, vma, false, affine_rank_sharer, &gather);

	struct affine_group *g __free(affine_group) = gather.group;

	if (!g)
		return false;

	node = READ_ONCE(g->home);
	pages = gather.spread ? gather.pages - min(gather.own_pages, gather.pages) : 0;
	affine_pool_view(p, node, &view);

	/*
	 * The load of the node does not count. On a full machine no node has room until one
	 * sharer has moved, and balance.c then evens the nodes out by whole groups.
	 */
	if (!sharers.fixed && (!affine_fits(sharers.runnable, view.cores) ||
			       !affine_group_has_room(p, g, view.cores) ||
			       (gather.spread && affine_shortage(&view, pages) == AFFINE_ONE)))
		return false;

	/* The walks are O(sharers), so with many of them one pays for several surveys. */
	if (am->gather.node != NUMA_NO_NODE) {
		am->gather.node = node;
		am->gather_skips = sharers.visits / (AFFINE_SURVEY_TASKS + affine_nr_threads(p));
	}
	if (!affine_pay_rent(&am->gather, node, AFFINE_ONE, REMOTE_DISTANCE,
			     ran * (1 + am->gather_skips), affine_price(pages)))
		return true;

	affine_visit_sharers(p, vma, false, affine_gather_sharer, &gather);
	return false;
}

/**
 * affine_unite_sharers - Apply the rule to the processes that map a segment
 * @p: current, which is one of them
 * @am: its process, locked, and just surveyed
 * @ran: its run time since the last survey
 *
 * They pay rent while they would all fit on one node.
 */
void affine_unite_sharers(struct task_struct *p, struct sched_affine_mm *am, u64 ran)
{
	struct vm_area_struct *vma;

	if (am->gather_skips) {
		am->gather_skips--;
		return;
	}

	if (!am->sample.segment || am->bound || !affine_tunable(balance_interval_ms) ||
	    !mmap_read_trylock(am->mm))
		return;

	vma = vma_lookup(am->mm, am->sample.segment);
	if (!vma || !affine_is_segment(vma) || !affine_gather(p, am, vma, ran)) {
		am->sample.segment = 0;
		am->gather = (struct affine_rent){ NUMA_NO_NODE };
	}

	mmap_read_unlock(am->mm);
}
