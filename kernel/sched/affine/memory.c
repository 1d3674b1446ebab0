// SPDX-License-Identifier: GPL-2.0
/*
 * The memory of a process: when it counts towards the home, and when it follows the home.
 *
 * A process whose threads all have one home is in one of four states:
 *
 *   SETTLED    Pages that are found on another node count towards moving the home
 *              there, and towards migrating them.
 *   PENDING    It has a new home, and its pages have not begun to follow.
 *   MIGRATING  They are being migrated, by copy.c.
 *   STRANDED   Most of them have not arrived. They do not count towards moving the
 *              home, which would undo the move that left them behind.
 *
 *                   (1)             (2)               (3)
 *      SETTLED -----------> PENDING ----> MIGRATING -------> SETTLED or STRANDED
 *                                             ^                       |
 *                                             +--------- (2) ---------+
 *
 *   (1) The home changes other than by placement, in any state.
 *   (2) Having the pages elsewhere has cost as much as migrating them will. No rent
 *       is needed after a home is named, or after a move of a process that does not
 *       mostly fit in the cache. That applies only some time after the last
 *       migration, so that changing the home in a loop moves few pages.
 *   (3) The walk is complete, or the home has no room.
 *
 * Pages that cannot be migrated count towards moving the home in every state. The pages
 * of a process with several homes are left to NUMA balancing.
 */
#include <linux/mempolicy.h>
#include <linux/sched/cputime.h>
#include <linux/sched/mm.h>
#include <linux/sched/sysctl.h>

#include "pool.h"
#include "stats.h"
#include "memory.h"

#define AFFINE_SURVEY_JIFFIES	nsecs_to_jiffies(AFFINE_LONG_PASS_NS)

/* A batch delays next_prepaid by this many times its price, up to a limit. */
#define AFFINE_PREPAID_RATIO	64
#define AFFINE_PREPAID_MAX	(2 * HZ)

/* Each migration that fails doubles the price of the next, up to so many times. */
#define AFFINE_MAX_FAILURES	10

/* A running mean of the CPU time that it has taken to migrate one page. */
unsigned long affine_page_ns = AFFINE_COPY_NS;

/*
 * The price of moving tasks that have @pages to bring along, in ns. A worker does the copy, so
 * it holds up only the share of their time that depends on memory, as a remote node does.
 */
u64 affine_price(unsigned long pages)
{
	return affine_copy_time(pages, READ_ONCE(affine_page_ns) / AFFINE_MEMORY_DIV,
				affine_tunable(migrate_rate_mb_per_s));
}

/*
 * The pages that count for @mm: those of the last sample, and the anonymous ones that have
 * come since. The RSS counters alone would include in full what it shares with others,
 * and can be off by a batch for each CPU.
 */
unsigned long affine_mm_pages(struct mm_struct *mm)
{
	struct sched_affine_mm *am = READ_ONCE(mm->affine);
	long pages = get_mm_counter(mm, MM_ANONPAGES);

	if (am && READ_ONCE(am->sample.valid))
		pages += READ_ONCE(am->sample.pages) - READ_ONCE(am->sample.anon_rss);

	return max(pages, 0L);
}

/* Do the pages of current that can be migrated count as being at its @home already? */
static bool affine_pages_are_coming(struct task_struct *p, struct sched_affine_mm *am, int home)
{
	/* A named home without usable memory is meant to have its pages on the next node. */
	return READ_ONCE(am->home) != NUMA_NO_NODE &&
	       (READ_ONCE(am->state) != AFFINE_MEM_SETTLED ||
		(READ_ONCE(am->target) != home &&
		 (READ_ONCE(p->affine->named) || affine_may_allocate(p, home))));
}

/* Add to the @view of @node what the memory of current has to do with it. */
void affine_memory_view(struct task_struct *p, int node, struct affine_view *view)
{
	struct sched_affine_mm *am = READ_ONCE(p->mm->affine);
	int home = affine_home(p);
	unsigned long hugetlb;

	/* Another task can take it out of the class at any time. */
	if (!am || !READ_ONCE(am->sample.valid) || !affine_tunable(follow_memory) ||
	    home == NUMA_NO_NODE) {
		view->memory = node == home ? AFFINE_ONE : 0;
		return;
	}

	view->stuck = READ_ONCE(am->nodes[node].stuck);
	view->memory = view->stuck;
	if (!affine_pages_are_coming(p, am, home))
		view->memory += READ_ONCE(am->nodes[node].movable);
	else if (node == home)
		view->memory += AFFINE_ONE - READ_ONCE(am->sample.stuck);

	/* Memory that is mostly hugetlb needs free pages in that pool, and in no other. */
	hugetlb = READ_ONCE(am->sample.hugetlb);
	if (node != home && hugetlb > READ_ONCE(am->sample.pages) / 2) {
		struct hstate *h = READ_ONCE(am->sample.hstate);

		hugetlb = mult_frac(hugetlb, max(AFFINE_ONE - view->memory, 0L), AFFINE_ONE);
		if (hugetlb <= AFFINE_CACHE_PAGES ||
		    (h && residency_free_hugetlb(h, node) >= hugetlb))
			view->available += hugetlb;
		else if (view->memory < AFFINE_ONE / 2)
			view->available = 0;
	}
}

static struct sched_affine_mm *affine_mm_alloc(struct mm_struct *mm)
{
	struct sched_affine_mm *am;

	am = kzalloc(struct_size(am, nodes, nr_node_ids),
		     GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	if (am) {
		am->mm = mm;
		am->next_survey = jiffies;
		am->next_sample = jiffies;
		am->next_prepaid = jiffies;
		am->home = NUMA_NO_NODE;
		am->target = NUMA_NO_NODE;
		am->unite.node = NUMA_NO_NODE;
		am->gather.node = NUMA_NO_NODE;
		affine_sample_init(&am->sample, am->nodes);
	}
	return am;
}

void sched_affine_mm_free(struct mm_struct *mm)
{
	kfree(mm->affine);
}

/* The state of @mm, which is that of @p and has a user, unless it is being worked on. */
struct sched_affine_mm *affine_mm_trylock(struct task_struct *p, struct mm_struct *mm)
{
	struct sched_affine_mm *am = READ_ONCE(mm->affine);
	bool moved = READ_ONCE(p->affine->rehomed);

	/* Until it execs, a vfork() child has only borrowed its mm. */
	if (READ_ONCE(p->vfork_done))
		return NULL;

	if (!am) {
		/* Most processes exit before there is anything to do for them. */
		if (!moved && affine_nr_threads(p) == 1 &&
		    READ_ONCE(p->se.sum_exec_runtime) < AFFINE_LONG_PASS_NS)
			return NULL;

		am = affine_mm_alloc(mm);
		if (am && !moved) {
			am->target = affine_memory_node(p, max(affine_home(p), 0));
			am->sample.walk.node = am->target;
		}
		if (!am || cmpxchg(&mm->affine, NULL, am)) {
			kfree(am);
			return NULL;
		}
	}

	if (test_bit(AFFINE_MM_LOCKED, &am->flags) ||
	    test_and_set_bit_lock(AFFINE_MM_LOCKED, &am->flags))
		return NULL;

	am->sample.task = p;
	return am;
}

void affine_mm_unlock(struct sched_affine_mm *am)
{
	clear_bit_unlock(AFFINE_MM_LOCKED, &am->flags);
}

/*
 * Look at the threads of @p, at an interval that grows with their number.
 * Returns their summed run time in it, from 1 ns up to its length, or 0 if it is not time yet.
 */
u64 affine_survey(struct task_struct *p, struct sched_affine_mm *am)
{
	unsigned long pages = affine_mm_pages(am->mm) / affine_nr_threads(p);
	unsigned int scale = 1 + affine_nr_threads(p) / AFFINE_SURVEY_TASKS;
	int home = affine_home(p), nr_threads = 0;
	struct task_struct *t;
	bool bound = false;
	long runnable = 0;
	u64 runtime = 0;
	s64 ran;

	if (time_before(jiffies, am->next_survey) &&
	    (am->home == home || am->home == NUMA_NO_NODE))
		return 0;

	guard(rcu)();

	if (!pid_alive(p))
		return 0;

	for_each_thread(p, t) {
		if (READ_ONCE(t->flags) & PF_EXITING)
			continue;

		nr_threads++;
		if (affine_home(t) != home)
			home = NUMA_NO_NODE;
		bound |= !!READ_ONCE(t->mempolicy);
		if (!affine_of(t))
			continue;

		runnable += affine_task_demand(t).runnable;
		runtime += READ_ONCE(t->se.sum_exec_runtime);

		/* A thread that sleeps makes no pass, and still counts in the price. */
		WRITE_ONCE(t->affine->pages, pages);
	}

	am->sample.home = home;
	WRITE_ONCE(am->nr_threads, nr_threads);
	WRITE_ONCE(am->home, home);
	WRITE_ONCE(am->runnable, runnable);
	WRITE_ONCE(am->bound, bound);
	am->next_survey = jiffies + scale * AFFINE_SURVEY_JIFFIES;

	/* The sum falls when a thread exits. */
	ran = runtime - am->runtime;
	am->runtime = runtime;
	return clamp_t(s64, ran, 1, (s64)scale * AFFINE_LONG_PASS_NS);
}

/* Go on with the sample if it is due: a little in a task's own time, or else to its end. */
static void affine_sample(struct task_struct *p, struct sched_affine_mm *am)
{
	/* A step crosses about a hundred VMAs, and a pass is to take about ten calls. */
	int steps = min(1 + data_race(am->mm->map_count) / 1000, AFFINE_SAMPLE_STEPS);
	struct affine_sample *s = &am->sample;
	unsigned long due = am->next_sample;
	u64 start;
	bool done;

	/* A process that fits in the cache is sampled only to see whether it still does. */
	if (!s->walk.cursor && !s->astray && affine_mm_pages(am->mm) <= AFFINE_CACHE_PAGES &&
	    residency_rss(am->mm) <= s->rss + AFFINE_CACHE_PAGES)
		due += 16 * AFFINE_SURVEY_JIFFIES;

	if (time_before(jiffies, due) || !affine_tunable(follow_memory))
		return;

	start = task_sched_runtime(current);
	done = affine_sample_steps(s, am->mm, p == current ? steps : AFFINE_SAMPLE_STEPS);

	/* Sampling takes no more than a thousandth of the time. */
	am->next_sample = jiffies + nsecs_to_jiffies(max_t(u64, AFFINE_LONG_PASS_NS,
						1000 * (task_sched_runtime(current) - start)));

	if (done && am->state == AFFINE_MEM_STRANDED && (s->placed > AFFINE_ONE / 2 || !s->astray))
		WRITE_ONCE(am->state, AFFINE_MEM_SETTLED);
}

static void affine_set_state(struct sched_affine_mm *am, enum affine_mem_state state)
{
	WRITE_ONCE(am->state, state);
	am->paid = 0;
	affine_sample_restart(&am->sample, am->target, state == AFFINE_MEM_MIGRATING);
}

static void affine_end_migration(struct sched_affine_mm *am, bool complete)
{
	struct affine_sample *s = &am->sample;
	bool failed = s->walk.failed > s->walk.moved;
	bool left = s->walk.failed > AFFINE_CACHE_PAGES;

	/* The next try does not insist on huge pages. khugepaged can make them again. */
	s->walk.split = complete && s->walk.failed;

	/* The walk has seen every page. It counts failed migrations on the target node too. */
	if (complete)
		affine_sample_finish(s, am->mm);
	if (left || !complete)
		WRITE_ONCE(s->astray, true);

	am->failures = failed ? min(am->failures + 1, AFFINE_MAX_FAILURES) : 0;
	affine_set_state(am, complete && !left && (s->placed > AFFINE_ONE / 2 || !s->astray) ?
			     AFFINE_MEM_SETTLED : AFFINE_MEM_STRANDED);
}

/**
 * affine_migrate_batch - Migrate some pages, for which a kernel worker is current
 * @p: a thread of the process
 * @am: the process, locked, in the state MIGRATING
 *
 * Return: how many were moved, or -EBUSY if its mmap_lock is taken.
 */
int affine_migrate_batch(struct task_struct *p, struct sched_affine_mm *am)
{
	struct residency_walk *walk = &am->sample.walk;
	unsigned long moved = walk->moved, failed = walk->failed;
	u64 start = task_sched_runtime(current);
	int ret = residency_pull(am->mm, walk);

	if (ret == -EBUSY)
		return ret;

	moved = walk->moved - moved;
	failed = walk->failed - failed;

	/* In a small batch the walk takes longer than the copy. */
	if (moved >= RESIDENCY_BATCH / 4)
		WRITE_ONCE(affine_page_ns,
			   (3 * READ_ONCE(affine_page_ns) +
			    div64_ul(task_sched_runtime(current) - start, moved)) / 4);
	if (moved || failed) {
		long hold = max_t(long, am->next_prepaid - jiffies, 0);

		hold += nsecs_to_jiffies(AFFINE_PREPAID_RATIO * affine_price(moved + failed));
		am->next_prepaid = jiffies + min(hold, AFFINE_PREPAID_MAX);
		affine_report_pages(p, walk->node, moved, failed);
	}
	if (ret)
		affine_end_migration(am, ret > 0);

	return moved;
}

/* Has clone() given @mm to another process? The two may have different homes. */
static bool affine_mm_shared(struct mm_struct *mm)
{
	return mm_flags_test(MMF_MULTIPROCESS, mm);
}

/* The class moves no page of @mm if another process shares it, or a thread has a mempolicy. */
static bool affine_mm_is_exempt(struct task_struct *p, struct mm_struct *mm)
{
	struct sched_affine_mm *am = READ_ONCE(mm->affine);

	return affine_mm_shared(mm) || READ_ONCE(p->mempolicy) || (am && READ_ONCE(am->bound));
}

/* Would the pages of current follow its process to a new home? */
bool affine_may_migrate(struct task_struct *p)
{
	return affine_tunable(migrate_rate_mb_per_s) && !affine_mm_is_exempt(p, p->mm);
}

/* After a move, a process that mostly fits in the cache has yet to pay rent for its @pages. */
static bool affine_move_prepays(unsigned long pages)
{
	return affine_memory_weight(pages) >= AFFINE_ONE / 2;
}

/*
 * The pages of @p belong on @node. Naming it again has them tried again. After a failed exec, a
 * single thread stays SETTLED, so its home may return to its pages.
 */
static void affine_set_target(struct task_struct *p, struct sched_affine_mm *am, int node)
{
	bool rehomed = READ_ONCE(p->affine->rehomed), named = READ_ONCE(p->affine->named);
	unsigned long pages = affine_mm_pages(am->mm);

	if (rehomed && p == current)
		residency_drain_lru();

	if (node != am->target || (rehomed && named && am->state != AFFINE_MEM_MIGRATING)) {
		WRITE_ONCE(am->target, node);
		am->failures = 0;
		am->sample.walk.split = false;
		affine_set_state(am, rehomed || affine_nr_threads(p) > 1 ? AFFINE_MEM_PENDING :
				 AFFINE_MEM_SETTLED);
	}

	if (rehomed && am->state == AFFINE_MEM_PENDING) {
		if (time_before(jiffies, am->next_prepaid))
			return;

		if (named || affine_move_prepays(pages))
			am->paid = U64_MAX / 2;
	}

	WRITE_ONCE(p->affine->rehomed, false);
}

/* The threads of @p have come to its @home, for a price that included the pages elsewhere. */
void affine_memory_united(struct task_struct *p, struct sched_affine_mm *am, int home)
{
	unsigned long pages = affine_mm_pages(am->mm);
	int node = affine_memory_node(p, home);

	if (node == NUMA_NO_NODE || !affine_move_prepays(pages))
		return;

	affine_set_target(p, am, node);
	if (am->state == AFFINE_MEM_SETTLED)
		affine_set_state(am, AFFINE_MEM_PENDING);
	am->paid = max(am->paid, affine_price(pages + AFFINE_CACHE_PAGES));
}

/* Pay the rent of @ran for the pages that are not at home. Is it time to migrate them? */
static bool affine_migration_due(struct sched_affine_mm *am, u64 ran)
{
	unsigned long pages = affine_mm_pages(am->mm);
	long weight = affine_memory_weight(pages), away = AFFINE_ONE;
	u64 rent;

	/* A process that fits in the cache misses it too, now and then. */
	if (am->state == AFFINE_MEM_PENDING)
		weight = max(weight, AFFINE_ONE / 16);
	else
		away = am->sample.valid ? am->sample.movable - am->nodes[am->target].movable : 0;

	if (!away) {
		am->paid = 0;
		return false;
	}

	pages = mult_frac(pages, away, AFFINE_ONE);
	rent = mul_u64_u32_div(affine_remote_cost(ran, REMOTE_DISTANCE), away * weight,
			       AFFINE_ONE * AFFINE_ONE);
	am->paid += rent;

	return am->paid >> am->failures >= affine_price(pages + AFFINE_CACHE_PAGES) &&
	       (am->state == AFFINE_MEM_PENDING || am->sample.hugetlb ||
		residency_has_room(am->target));
}

/*
 * A migration moves every page that it finds elsewhere, which may be many more than the last
 * sample has priced. Take a new one, unless all pages were priced. If that cannot be finished
 * now, trust the last: neither a sparse mapping nor a busy mmap_lock may prevent migration.
 */
static bool affine_migration_still_due(struct sched_affine_mm *am)
{
	if (am->state == AFFINE_MEM_PENDING || !affine_tunable(follow_memory))
		return true;

	affine_sample_restart(&am->sample, am->target, false);
	return !affine_sample_steps(&am->sample, am->mm, AFFINE_SAMPLE_STEPS) ||
	       affine_migration_due(am, 0);
}

/* Tell cache-aware balancing, which would learn it from hinting faults, the size of @p. */
void affine_set_footprint(struct task_struct *p, unsigned long pages)
{
#ifdef CONFIG_SCHED_CACHE
	struct sched_cache_group *grp;

	guard(rcu)();

	grp = rcu_dereference(p->sched_cache_grp);
	if (grp && READ_ONCE(grp->resident) != pages)
		WRITE_ONCE(grp->resident, pages);
#endif
}

/**
 * affine_memory_work - Sample the pages of a process, and decide whether to migrate them
 * @p: one of its threads, which need not be current
 * @am: the process, locked
 * @ran: the time for which to pay rent
 *
 * Return: true if they are to be migrated.
 */
bool affine_memory_work(struct task_struct *p, struct sched_affine_mm *am, u64 ran)
{
	int node = am->home == NUMA_NO_NODE ? NUMA_NO_NODE : affine_memory_node(p, am->home);

	if (affine_mm_is_exempt(p, am->mm)) {
		if (am->sample.valid || am->state != AFFINE_MEM_SETTLED) {
			WRITE_ONCE(am->sample.valid, false);
			WRITE_ONCE(am->sample.astray, false);
			affine_set_state(am, AFFINE_MEM_SETTLED);
			affine_set_footprint(p, 0);
		}
		return false;
	}

	affine_set_footprint(p, node == NUMA_NO_NODE ? 0 : affine_mm_pages(am->mm));

	if (node != NUMA_NO_NODE)
		affine_set_target(p, am, node);

	/* While the tasks cannot all run at home, their pages are as well off where they are. */
	if (node == NUMA_NO_NODE || !affine_tunable(migrate_rate_mb_per_s) ||
	    READ_ONCE(p->affine->oversized) ||
	    (task_node(p) != am->home && !affine_can_run_on(p, am->home))) {
		if (am->state == AFFINE_MEM_MIGRATING)
			affine_set_state(am, AFFINE_MEM_PENDING);
	} else if (am->state != AFFINE_MEM_MIGRATING && affine_migration_due(am, ran) &&
		   affine_migration_still_due(am)) {
		affine_set_state(am, AFFINE_MEM_MIGRATING);
	}

	if (am->state != AFFINE_MEM_MIGRATING)
		affine_sample(p, am);

	return am->state == AFFINE_MEM_MIGRATING;
}

bool __sched_affine_places_pages(struct vm_area_struct *vma)
{
	struct sched_affine_mm *am = READ_ONCE(vma->vm_mm->affine);
	int home = affine_home(current);

	/* No page is migrated to a fixed home on which the task cannot run. */
	if (home == NUMA_NO_NODE || (task_node(current) != home &&
				     READ_ONCE(current->affine->fixed) &&
				     !affine_can_run_on(current, home)))
		return false;

	/* A memory policy is only scanned if it asks for NUMA balancing. */
	if (scx_switched_all() || affine_mm_is_exempt(current, vma->vm_mm) ||
	    !residency_covers(vma))
		return false;

	return affine_nr_threads(current) == 1 || (am && READ_ONCE(am->home) != NUMA_NO_NODE);
}

bool __sched_affine_skips_scan(struct vm_area_struct *vma)
{
	struct sched_affine_mm *am = READ_ONCE(vma->vm_mm->affine);

	if (!__sched_affine_places_pages(vma))
		return false;

	if (am && READ_ONCE(am->sample.valid) && affine_tunable(follow_memory))
		return !READ_ONCE(am->sample.demoted);

	return !(sysctl_numa_balancing_mode & NUMA_BALANCING_MEMORY_TIERING);
}
