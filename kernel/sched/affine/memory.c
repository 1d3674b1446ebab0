// SPDX-License-Identifier: GPL-2.0
/*
 * Home follows memory, and memory follows home, for a process with one home.
 *
 * Left alone the two would chase each other, since just after a re-home all of
 * the memory votes for the old node. So a process is in one of three states:
 *
 *                    (1)                 (2)
 *      SETTLED -------------> MIGRATING -------> COOLING
 *       ^   |                     ^               |  ^  |
 *       |   |                     +----- (5) -----+  |  |
 *       |   +------------------- (3) ----------------+  |
 *       +----------------------- (4) -------------------+
 *
 *   SETTLED    Its pages are sampled, and the pool balancer may move it.
 *   MIGRATING  Its pages are pulled home, a batch at a time.
 *   COOLING    Nothing is sampled or moved.
 *
 *   (1) REHOMED   The user, the balancer or a new affinity gave it a new home.
 *   (2) STOPPED   The pass is complete, or cannot go on: the home is near its
 *                 watermark, the threads stay apart, or migration is off. Or the home
 *                 has changed again, so that doing that in a loop moves few pages.
 *   (3) FOLLOWED  Two samples in a row found most pages on one other node, and the
 *                 home went there.
 *   (4) COOLED    AFFINE_COOL_JIFFIES have passed.
 *   (5) RESUMED   The same, but a pass is owed: to a new home, or to many pages that
 *                 the last pass left behind.
 *
 * The state changes only in the work of one of its threads, under AFFINE_MM_LOCK.
 * Others ask for a change with affine_request_pull().
 */
#include <linux/mempolicy.h>
#include <linux/sched/mm.h>

#include "internal.h"

#include <trace/events/sched_affine.h>

#define AFFINE_COOL_JIFFIES	(2 * HZ)

/* The size of a batch, and so the longest that a task is held up at a time. */
#define AFFINE_BATCH_PAGES	(SZ_2M >> PAGE_SHIFT)

/* Pages that are busy, or shared with a child, may not be so a little later. */
#define AFFINE_PULL_RETRIES	3

/* How long a pull waits for all threads to get the same home. */
#define AFFINE_STALL_JIFFIES	(5 * HZ)

/* How many steps of a sample sched_setattr() waits for. */
#define AFFINE_LOCATE_STEPS	32

struct affine_ballot {
	struct affine_vote	*vote;
	int			home;
};

static void affine_count_pages(void *data, int node, unsigned long pages)
{
	struct affine_ballot *ballot = data;

	/* Memory without CPUs votes for the nearest CPUs, and for the home if that is as near. */
	if (!node_state(node, N_CPU)) {
		int nearest = numa_nearest_node(node, N_CPU);

		node = node_distance(node, nearest) < node_distance(node, ballot->home) ?
		       nearest : ballot->home;
	}

	affine_vote_cast(ballot->vote, node, pages);
}

/* Where most of the memory of @p is, or NUMA_NO_NODE. This may sleep. */
int affine_locate_memory(struct task_struct *p)
{
	int steps = AFFINE_LOCATE_STEPS;
	struct affine_vote vote = {};
	struct affine_ballot ballot = { &vote, task_node(p) };
	unsigned long cursor = 0;
	struct mm_struct *mm;

	if (!static_branch_unlikely(&sched_affine_key))
		return NUMA_NO_NODE;

	mm = get_task_mm(p);
	if (!mm)
		return NUMA_NO_NODE;

	if (get_mm_counter(mm, MM_ANONPAGES) >= AFFINE_SMALL_PAGES / 2) {
		while (steps-- && !mmap_read_lock_killable(mm)) {
			if (residency_sample(mm, &cursor, affine_count_pages, &ballot))
				steps = 0;
			mmap_read_unlock(mm);
			cond_resched();
		}
	}

	mmput(mm);

	return affine_vote_winner(&vote, AFFINE_SMALL_PAGES);
}

/* Have the memory of @p follow the home that it has just been given. This may sleep. */
void affine_request_pull(struct task_struct *p)
{
	struct mm_struct *mm = get_task_mm(p);
	struct sched_affine_mm *am;

	if (!mm)
		return;

	am = affine_mm_get(mm);
	if (am && !READ_ONCE(p->vfork_done)) {
		/* Pairs with the test_and_clear_bit() in __affine_process_work(). */
		smp_mb__before_atomic();
		set_bit(AFFINE_MM_REHOMED, &am->flags);
	}

	mmput(mm);
}

/* The state of @mm, which may not have run since it finished cooling down. */
enum affine_mem_state affine_mem_state(struct mm_struct *mm)
{
	struct sched_affine_mm *am = READ_ONCE(mm->affine);
	enum affine_mem_state state = am ? READ_ONCE(am->state) : AFFINE_MEM_SETTLED;

	if (state == AFFINE_MEM_COOLING && !READ_ONCE(am->retries) &&
	    time_after_eq(jiffies, READ_ONCE(am->cool_until)))
		return AFFINE_MEM_SETTLED;

	return state;
}

/* Has clone() given @mm to another process? The two may have different homes. */
static bool affine_mm_shared(struct mm_struct *mm)
{
	return mm_flags_test(MMF_MULTIPROCESS, mm);
}

bool __sched_affine_places_pages(struct vm_area_struct *vma)
{
	struct sched_affine_mm *am = READ_ONCE(vma->vm_mm->affine);

	/* A memory policy is only scanned if it asks for NUMA balancing. */
	if (scx_switched_all() || current->mempolicy || vma_policy(vma) ||
	    affine_mm_shared(vma->vm_mm))
		return false;

	return affine_nr_threads(current) == 1 || (am && READ_ONCE(am->home) != NUMA_NO_NODE);
}

static void affine_restart_walk(struct sched_affine_mm *am)
{
	am->cursor = 0;
	am->vote = (struct affine_vote){};
}

static void affine_mem_event(struct sched_affine_mm *am, enum affine_mem_event event)
{
	enum affine_mem_state state = affine_mem_next(am->state, event);

	if (state == am->state)
		return;

	WRITE_ONCE(am->state, state);
	WRITE_ONCE(am->cool_until, jiffies + AFFINE_COOL_JIFFIES);
	am->last_winner = NUMA_NO_NODE;
	am->target = NUMA_NO_NODE;
	am->stalled = 0;
	am->pressure.passes = 0;
	affine_restart_walk(am);
}

/* End MIGRATING. If the pages could not come, they must not undo the user's choice. */
static void affine_stop_pull(struct sched_affine_mm *am, bool arrived, bool retry)
{
	am->stranded = am->named && !arrived;
	if (!retry)
		WRITE_ONCE(am->retries, 0);
	affine_mem_event(am, AFFINE_MEM_STOPPED);
}

static void affine_follow(struct task_struct *p, struct sched_affine_mm *am, int node)
{
	struct affine_view home, dst;

	/* A named home without usable memory has its pages next door. */
	if (!affine_eligible(p, node) || (am->named && node == affine_memory_node(p, am->home)))
		return;

	affine_pool_view(p, am->home, &home);
	affine_pool_view(p, node, &dst);

	if (affine_should_follow(&home, &dst, &am->demand, affine_tunable(imbalance_pct)) &&
	    affine_rehome_process(p, am->home, node, AFFINE_WHY_MEMORY, &dst))
		affine_mem_event(am, AFFINE_MEM_FOLLOWED);
}

/* Take one step of the sample, and act on it if that completes a pass. */
static void affine_sample(struct task_struct *p, struct sched_affine_mm *am)
{
	struct affine_ballot ballot = { &am->vote, am->home };
	bool done, again;
	int node;

	if (!affine_baggage(p) || affine_mm_shared(p->mm) || !mmap_read_trylock(p->mm))
		return;

	done = residency_sample(p->mm, &am->cursor, affine_count_pages, &ballot);
	mmap_read_unlock(p->mm);
	if (!done)
		return;

	node = affine_vote_winner(&am->vote, AFFINE_SMALL_PAGES);
	again = node != NUMA_NO_NODE && node == am->last_winner;
	am->last_winner = node == am->home ? NUMA_NO_NODE : node;
	affine_restart_walk(am);

	if (node == am->home)
		am->stranded = false;
	else if (again && !am->stranded)
		affine_follow(p, am, node);
}

/* After each survey of the threads: bring the state up to date, and sample. */
void affine_memory_review(struct task_struct *p, struct sched_affine_mm *am, bool rehomed)
{
	affine_mm_assert_locked(am);

	if (rehomed) {
		WRITE_ONCE(am->retries, AFFINE_PULL_RETRIES);
		affine_mem_event(am, AFFINE_MEM_REHOMED);
	}

	if (am->state == AFFINE_MEM_COOLING && time_after_eq(jiffies, am->cool_until)) {
		affine_mem_event(am, am->retries ? AFFINE_MEM_RESUMED : AFFINE_MEM_COOLED);
		WRITE_ONCE(am->retries, am->retries - !!am->retries);
	}

	if (am->state == AFFINE_MEM_SETTLED && am->home != NUMA_NO_NODE && !am->pinned &&
	    !am->bound && affine_tunable(follow_memory))
		affine_sample(p, am);
}

/* How long @pages take at @rate MiB/s. */
static s64 affine_pull_ns(unsigned long pages, unsigned int rate)
{
	return div_u64(((u64)pages << PAGE_SHIFT) * (NSEC_PER_SEC >> 8), rate) >> 12;
}

/* Book a batch against the rate limit, which all tasks that pull to one node share. */
static bool affine_book_batch(struct affine_pool *pool, unsigned int rate)
{
	s64 now = ktime_get_ns(), after = atomic64_read(&pool->pull_after);

	return after <= now && atomic64_try_cmpxchg(&pool->pull_after, &after,
						    now + affine_pull_ns(AFFINE_BATCH_PAGES, rate));
}

/* Move the next batch of pages, if the process is MIGRATING. */
void affine_memory_pull(struct task_struct *p, struct sched_affine_mm *am)
{
	unsigned int rate = affine_tunable(migrate_rate_mb_per_s);
	struct residency_pull pull = { .batch = AFFINE_BATCH_PAGES };
	struct affine_pool *pool;
	int ret;

	affine_mm_assert_locked(am);

	if (am->state != AFFINE_MEM_MIGRATING)
		return;

	if (am->home == NUMA_NO_NODE) {
		am->stalled = am->stalled ?: jiffies;
		if (jiffies - am->stalled > AFFINE_STALL_JIFFIES)
			affine_stop_pull(am, false, false);
		return;
	}
	am->stalled = 0;

	if (am->target != NUMA_NO_NODE && am->target != am->home) {
		affine_mem_event(am, AFFINE_MEM_STOPPED);
		return;
	}
	am->target = am->home;

	/* While a fixed home is out of reach, the pages stay near the task. */
	pull.node = affine_memory_node(p, am->home);
	if (!rate || am->bound || p->mempolicy || pull.node == NUMA_NO_NODE ||
	    affine_mm_shared(p->mm) || affine_cpu_on(p, am->home) >= nr_cpu_ids) {
		if (affine_span_known(p))
			affine_stop_pull(am, false, false);
		return;
	}

	pool = &affine_pools[pull.node];
	if (!affine_book_batch(pool, rate))
		return;

	ret = residency_pull(p->mm, &am->cursor, &pull);
	atomic64_add(affine_pull_ns(pull.moved, rate) - affine_pull_ns(AFFINE_BATCH_PAGES, rate),
		     &pool->pull_after);

	affine_vote_cast(&am->vote, pull.node, pull.present + pull.moved);
	affine_vote_cast(&am->vote, NUMA_NO_NODE, pull.left + pull.failed);

	if (pull.moved || pull.failed) {
		WRITE_ONCE(p->affine->pages_moved, p->affine->pages_moved + pull.moved);
		this_cpu_add(pool->stats->pages_in, pull.moved);
		trace_sched_affine_pages(p, pull.node, pull.moved, pull.failed,
					 affine_why_names[READ_ONCE(p->affine->why)]);
	}

	if (ret) {
		bool arrived = ret > 0 && (am->vote.total < AFFINE_SMALL_PAGES ||
					   affine_vote_winner(&am->vote, 0) == pull.node);

		affine_stop_pull(am, arrived, ret > 0 && !arrived);
	}
}
