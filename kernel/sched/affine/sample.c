// SPDX-License-Identifier: GPL-2.0
/*
 * The sample: where the pages of a process are, and which of them could be migrated.
 *
 * mm/residency.c walks the page tables. This file tells it what to make of the pages
 * that other processes can map, and adds up what it finds.
 */
#include <linux/hugetlb.h>
#include <linux/sched/mm.h>

#include "share.h"
#include "sample.h"

static bool affine_join_fixed(struct task_struct *t, void *data)
{
	struct task_struct *p = data;
	struct affine_group *g __free(affine_group) = affine_group_get(&p->affine->group);

	return g && affine_same_owner(p, t) && READ_ONCE(t->affine->fixed) &&
	       affine_join_sharer(t, g);
}

static enum residency_kind affine_classify(struct residency_walk *walk,
					   struct vm_area_struct *vma, bool anon)
{
	struct affine_sample *s = container_of(walk, struct affine_sample, walk);
	bool segment = !anon && affine_is_segment(vma), related;
	struct affine_sharers sharers;

	affine_find_sharers(s->task, vma, anon, &sharers);
	walk->mappers += sharers.visits;

	/* Joining costs nothing if all have one fixed home, and lets their pages follow. */
	related = (anon || segment) && !sharers.foreign && affine_sharers_fit(&sharers);
	if (related && sharers.fixed && sharers.apart && s->migrating) {
		affine_visit_sharers(s->task, vma, anon, affine_join_fixed, s->task);
		affine_find_sharers(s->task, vma, anon, &sharers);
	}

	if (related && segment && sharers.nr) {
		s->found.shares = true;
		if (sharers.apart)
			s->segment = vma->vm_start;
	}

	if (!sharers.foreign && !sharers.unknown &&
	    (!sharers.apart || (related && sharers.fixed && !s->migrating)))
		return RESIDENCY_MOVABLE;
	if (anon)
		return RESIDENCY_INHERITED;

	/* If the sharers do not fit one node, ignore these pages in choosing homes. */
	return affine_sharers_fit(&sharers) ? RESIDENCY_STUCK : RESIDENCY_IGNORED;
}

/* Memory without CPUs counts for the nearest CPUs, and for the home if that is as near. */
static int affine_counts_for(struct affine_sample *s, int node)
{
	int nearest;

	if (node_state(node, N_CPU) || node == s->walk.node)
		return node;

	nearest = numa_nearest_node(node, N_CPU);
	return s->home == NUMA_NO_NODE ||
	       node_distance(node, nearest) < node_distance(node, s->home) ? nearest : s->home;
}

static void affine_count(struct residency_walk *walk, struct folio *folio, int node,
			 enum residency_kind kind, u64 weight)
{
	struct affine_sample *s = container_of(walk, struct affine_sample, walk);

	node = affine_counts_for(s, node);

	if (kind == RESIDENCY_DEMOTED)
		s->found.demoted = true;
	else if (kind == RESIDENCY_INHERITED)
		s->found.inherited += node == walk->node ? 0 : weight;
	else if (kind == RESIDENCY_STUCK)
		s->nodes[node].found_stuck += weight;
	else
		s->nodes[node].found_movable += weight;

	if (kind <= RESIDENCY_STUCK && folio_test_hugetlb(folio)) {
		s->found.hugetlb += weight;
		WRITE_ONCE(s->hstate, folio_hstate(folio));
	}
}

void affine_sample_init(struct affine_sample *s, struct affine_sample_node *nodes)
{
	s->walk.node = NUMA_NO_NODE;
	s->walk.classify = affine_classify;
	s->walk.count = affine_count;
	s->home = NUMA_NO_NODE;
	s->nodes = nodes;
}

/* Start a new walk, for pages that belong on @node. */
void affine_sample_restart(struct affine_sample *s, int node, bool migrating)
{
	s->walk.node = node;
	s->walk.cursor = 0;
	s->walk.moved = 0;
	s->walk.failed = 0;
	s->migrating = migrating;
	memset(&s->found, 0, sizeof(s->found));

	for (int i = 0; i < nr_node_ids; i++) {
		s->nodes[i].found_movable = 0;
		s->nodes[i].found_stuck = 0;
	}
}

static long affine_share_of(u64 part, u64 whole)
{
	return div64_u64(part * AFFINE_ONE, max(whole, 1ULL));
}

/* The walk is complete. Publish what it has found. */
void affine_sample_finish(struct affine_sample *s, struct mm_struct *mm)
{
	unsigned long rss = residency_rss(mm);
	u64 total = 0, away = s->found.inherited;
	long movable = 0, stuck = 0;

	for (int node = 0; node < nr_node_ids; node++)
		total += s->nodes[node].found_movable + s->nodes[node].found_stuck;

	for (int node = 0; node < nr_node_ids; node++) {
		struct affine_sample_node *n = &s->nodes[node];

		WRITE_ONCE(n->movable, affine_share_of(n->found_movable, total));
		WRITE_ONCE(n->stuck, affine_share_of(n->found_stuck, total));
		movable += n->movable;
		stuck += n->stuck;
		if (node != s->walk.node)
			away += n->found_movable + n->found_stuck;
	}

	s->movable = movable;
	s->placed = AFFINE_ONE - affine_share_of(away, total + s->found.inherited);
	WRITE_ONCE(s->stuck, stuck);
	WRITE_ONCE(s->astray, s->placed < AFFINE_PLACED &&
		   away > AFFINE_CACHE_PAGES * RESIDENCY_WEIGHT);
	WRITE_ONCE(s->demoted, s->found.demoted);
	WRITE_ONCE(s->hugetlb, min_t(u64, s->found.hugetlb / RESIDENCY_WEIGHT, rss));

	/* A sample of sparse memory can find more than the counters can have missed. */
	WRITE_ONCE(s->pages, min_t(u64, total / RESIDENCY_WEIGHT,
				   rss + percpu_counter_batch * num_online_cpus()));
	WRITE_ONCE(s->anon_rss, get_mm_counter(mm, MM_ANONPAGES));
	s->rss = rss;
	WRITE_ONCE(s->valid, true);

	if (affine_of(s->task))
		WRITE_ONCE(s->task->affine->with_sharers, s->found.shares);

	affine_sample_restart(s, s->walk.node, false);
}

/* Take up to so many @steps, while mmap_lock is free. Returns whether there is a new result. */
bool affine_sample_steps(struct affine_sample *s, struct mm_struct *mm, int steps)
{
	bool done = false;

	while (!done && steps-- && mmap_read_trylock(mm)) {
		done = residency_sample(mm, &s->walk);
		mmap_read_unlock(mm);
		cond_resched();
	}

	if (done)
		affine_sample_finish(s, mm);
	return done;
}

/* The node with most of the memory of @p, or NUMA_NO_NODE. It may @wait for mmap_lock. */
int affine_locate_memory(struct task_struct *p, bool wait)
{
	struct affine_sample_node *nodes __free(kfree) = kzalloc_objs(*nodes, nr_node_ids);
	struct mm_struct *mm = nodes ? get_task_mm(p) : NULL;
	struct affine_sample s = { .task = p };
	int node, steps = AFFINE_SAMPLE_STEPS;

	if (!mm)
		return NUMA_NO_NODE;

	affine_sample_init(&s, nodes);
	s.home = task_node(p);

	while (steps-- && (wait ? !mmap_read_lock_killable(mm) : mmap_read_trylock(mm))) {
		if (residency_sample(mm, &s.walk))
			steps = 0;
		mmap_read_unlock(mm);
		cond_resched();
	}

	affine_sample_finish(&s, mm);
	mmput_async(mm);

	for_each_node_state(node, N_CPU) {
		if (s.pages >= AFFINE_CACHE_PAGES &&
		    nodes[node].movable + nodes[node].stuck > AFFINE_ONE * 3 / 4)
			return node;
	}
	return NUMA_NO_NODE;
}
