// SPDX-License-Identifier: GPL-2.0
/*
 * Where the private pages of a process are, and migrating them to its home.
 *
 * A process whose threads all have one home is in one of four states:
 *
 *   SETTLED    Its pages were last seen mostly at home. If they are found on another
 *              node now, they count towards moving the home there.
 *   PENDING    It has a new home, and its pages have not begun to follow.
 *   MIGRATING  They are being migrated, a batch at each tick.
 *   STRANDED   Most of them could not be. They do not count towards moving the home,
 *              which would undo the move that left them behind.
 *
 *                   (1)             (2)               (3)
 *      SETTLED -----------> PENDING ----> MIGRATING -------> SETTLED or STRANDED
 *                                             ^                       |
 *                                             +--------- (2) ---------+
 *
 *   (1) The home changes other than by placement, in any state.
 *   (2) Having the pages elsewhere has cost as much as migrating them will. A move
 *       has paid already for those that do not fit in the cache, and naming a home
 *       for all. That counts only some time after the last migration, so that
 *       changing the home in a loop moves few pages.
 *   (3) The walk is complete, or the home has no room.
 *
 * The pages of a process with several homes are left to NUMA balancing.
 */
#include <linux/mempolicy.h>
#include <linux/sched/cputime.h>
#include <linux/sched/mm.h>

#include "pool.h"
#include "stats.h"
#include "memory.h"

#define AFFINE_SURVEY_JIFFIES	nsecs_to_jiffies(AFFINE_IDLE_PASS_NS)

/* After a migration, a new home pays nothing for so many times as long, up to a limit. */
#define AFFINE_PREPAID_RATIO	64
#define AFFINE_PREPAID_MAX	(2 * HZ)

/* The size of a batch, and so the longest that a task is held up at a time. */
#define AFFINE_BATCH_PAGES	(SZ_2M >> PAGE_SHIFT)

/* A running mean of the CPU time that it has taken to migrate one page. */
static unsigned long affine_page_ns = AFFINE_COPY_NS;

/* The price of moving tasks that have @pages to bring along, in ns. */
u64 affine_price(unsigned long pages)
{
	return affine_copy_time(pages, READ_ONCE(affine_page_ns),
				affine_tunable(migrate_rate_mb_per_s));
}

/*
 * The private pages of @mm. The RSS counter alone would include those that a child
 * shares with its parent, and can be off by a batch for each CPU.
 */
unsigned long affine_mm_pages(struct mm_struct *mm)
{
	struct sched_affine_mm *am = READ_ONCE(mm->affine);
	long pages = get_mm_counter(mm, MM_ANONPAGES);

	if (am && READ_ONCE(am->sampled))
		pages += READ_ONCE(am->pages) - READ_ONCE(am->rss);

	return max(pages, 0L);
}

/* The share of the pages of current that counts as being on @node. */
long affine_memory_share(struct task_struct *p, int node)
{
	struct sched_affine_mm *am = READ_ONCE(p->mm->affine);
	int home = affine_home(p);

	if (!am || !READ_ONCE(am->sampled) || !affine_tunable(follow_memory))
		return node == home ? AFFINE_ONE : 0;

	/* A named home without usable memory is meant to have its pages on the next node. */
	if (READ_ONCE(am->home) != NUMA_NO_NODE &&
	    (READ_ONCE(am->state) != AFFINE_MEM_SETTLED ||
	     (READ_ONCE(am->target) != home &&
	      (READ_ONCE(p->affine->named) || affine_may_allocate(p, home)))))
		return node == home ? AFFINE_ONE : 0;

	return READ_ONCE(am->nodes[node].share);
}

static struct sched_affine_mm *affine_mm_alloc(int home)
{
	struct sched_affine_mm *am;

	am = kzalloc(struct_size(am, nodes, nr_node_ids),
		     GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	if (am) {
		am->next_survey = jiffies;
		am->next_sample = jiffies;
		am->next_prepaid = jiffies;
		am->home = home;
		am->target = NUMA_NO_NODE;
		am->unite.node = NUMA_NO_NODE;
	}
	return am;
}

void sched_affine_mm_free(struct mm_struct *mm)
{
	kfree(mm->affine);
}

/* The state of the process of current, unless another thread is working on it. */
struct sched_affine_mm *affine_mm_trylock(struct task_struct *p)
{
	struct sched_affine_mm *am = READ_ONCE(p->mm->affine);
	bool moved = READ_ONCE(p->affine->rehomed);

	/* Until it execs, a vfork() child has only borrowed its mm. */
	if (READ_ONCE(p->vfork_done))
		return NULL;

	if (!am) {
		/* Most processes exit before there is anything to do for them. */
		if (!moved && affine_nr_threads(p) == 1 &&
		    READ_ONCE(p->se.sum_exec_runtime) < AFFINE_IDLE_PASS_NS)
			return NULL;

		am = affine_mm_alloc(NUMA_NO_NODE);
		if (am && !moved)
			am->target = affine_memory_node(p, max(affine_home(p), 0));
		if (!am || cmpxchg(&p->mm->affine, NULL, am)) {
			kfree(am);
			return NULL;
		}
	}

	return test_bit(0, &am->locked) || test_and_set_bit_lock(0, &am->locked) ? NULL : am;
}

void affine_mm_unlock(struct sched_affine_mm *am)
{
	clear_bit_unlock(0, &am->locked);
}

/*
 * Look at the threads of current, at an interval that grows with their number.
 * Returns that interval in ns, or 0 if it is not time yet.
 */
u64 affine_survey(struct task_struct *p, struct sched_affine_mm *am)
{
	unsigned long pages = affine_mm_pages(p->mm) / affine_nr_threads(p);
	unsigned int scale = 1 + affine_nr_threads(p) / 256;
	int home = affine_home(p);
	struct task_struct *t;
	bool bound = false;
	long runnable = 0;

	if (time_before(jiffies, am->next_survey) &&
	    (am->home == home || am->home == NUMA_NO_NODE))
		return 0;

	guard(rcu)();

	for_each_thread(p, t) {
		if (READ_ONCE(t->flags) & PF_EXITING)
			continue;

		if (affine_home(t) != home)
			home = NUMA_NO_NODE;
		bound |= !!READ_ONCE(t->mempolicy);
		if (!affine_of(t))
			continue;

		runnable += affine_task_demand(t).runnable;

		/* A thread that sleeps makes no pass, and still counts in the price. */
		WRITE_ONCE(t->affine->pages, pages);
	}

	WRITE_ONCE(am->home, home);
	WRITE_ONCE(am->runnable, runnable);
	WRITE_ONCE(am->bound, bound);
	am->next_survey = jiffies + scale * AFFINE_SURVEY_JIFFIES;

	return scale * AFFINE_IDLE_PASS_NS;
}

static void affine_count_pages(void *data, int node, unsigned long pages)
{
	struct sched_affine_mm *am = data;

	/* Memory without CPUs counts for the nearest CPUs, and for the home if that is as near. */
	if (!node_state(node, N_CPU) && node != am->target) {
		int nearest = numa_nearest_node(node, N_CPU);

		node = am->home == NUMA_NO_NODE ||
		       node_distance(node, nearest) < node_distance(node, am->home) ?
		       nearest : am->home;
	}

	am->nodes[node].found += pages;
}

static void affine_restart_walk(struct sched_affine_mm *am)
{
	am->cursor = 0;
	for (int node = 0; node < nr_node_ids; node++)
		am->nodes[node].found = 0;
}

static void affine_finish_sample(struct mm_struct *mm, struct sched_affine_mm *am)
{
	unsigned long pages = 0, rss = get_mm_counter(mm, MM_ANONPAGES);

	for (int node = 0; node < nr_node_ids; node++)
		pages += am->nodes[node].found;
	for (int node = 0; node < nr_node_ids; node++)
		WRITE_ONCE(am->nodes[node].share,
			   div64_ul((u64)am->nodes[node].found * AFFINE_ONE, max(pages, 1UL)));

	/* A sample of sparse memory can find more than the counter can have missed. */
	WRITE_ONCE(am->pages, min(pages, rss + percpu_counter_batch * num_online_cpus()));
	WRITE_ONCE(am->rss, rss);
	WRITE_ONCE(am->sampled, true);
	affine_restart_walk(am);
}

/* The node with most of the memory of @p, or NUMA_NO_NODE. This may sleep. */
int affine_locate_memory(struct task_struct *p)
{
	struct sched_affine_mm *am __free(kfree) = affine_mm_alloc(task_node(p));
	struct mm_struct *mm = am ? get_task_mm(p) : NULL;
	/* The caller waits for no more than a few complete samples of a dense process. */
	int node, steps = 32;

	if (!mm)
		return NUMA_NO_NODE;

	while (steps-- && !mmap_read_lock_killable(mm)) {
		if (residency_sample(mm, &am->cursor, affine_count_pages, am))
			steps = 0;
		mmap_read_unlock(mm);
		cond_resched();
	}

	affine_finish_sample(mm, am);
	mmput(mm);

	for_each_node_state(node, N_CPU) {
		if (am->pages >= AFFINE_CACHE_PAGES && am->nodes[node].share > AFFINE_ONE * 3 / 4)
			return node;
	}
	return NUMA_NO_NODE;
}

/* Take one step of the sample, if it is due. */
static void affine_sample(struct mm_struct *mm, struct sched_affine_mm *am)
{
	unsigned long due = am->next_sample;
	u64 start, took;
	bool done;

	/* A process that fits in the cache is sampled only to see whether it still does. */
	if (!am->cursor && affine_mm_pages(mm) <= AFFINE_CACHE_PAGES)
		due += 16 * AFFINE_SURVEY_JIFFIES;

	if (time_before(jiffies, due) || !affine_tunable(follow_memory) || !mmap_read_trylock(mm))
		return;

	start = task_sched_runtime(current);
	done = residency_sample(mm, &am->cursor, affine_count_pages, am);
	mmap_read_unlock(mm);
	took = task_sched_runtime(current) - start;

	/* Sampling takes no more than a thousandth of the time. */
	am->next_sample = jiffies + nsecs_to_jiffies(max_t(u64, AFFINE_IDLE_PASS_NS, 1000 * took));
	if (!done)
		return;

	affine_finish_sample(mm, am);
	if (am->state == AFFINE_MEM_STRANDED && am->nodes[am->target].share > AFFINE_ONE / 2)
		WRITE_ONCE(am->state, AFFINE_MEM_SETTLED);
}

static void affine_set_state(struct sched_affine_mm *am, enum affine_mem_state state)
{
	WRITE_ONCE(am->state, state);
	am->paid = 0;
	am->pull = (struct residency_pull){ .node = am->target, .batch = AFFINE_BATCH_PAGES };
	affine_restart_walk(am);
}

/* Migrate one batch, if the rate limit that all processes share for a node allows it. */
static void affine_migrate(struct task_struct *p, struct sched_affine_mm *am, unsigned int rate)
{
	atomic64_t *limit = &affine_pools[am->target].copy_after;
	s64 now = ktime_get_ns(), after = atomic64_read(limit);
	s64 batch = affine_copy_time(AFFINE_BATCH_PAGES, 0, rate);
	struct residency_pull *pull = &am->pull;
	unsigned long moved = pull->moved, failed = pull->failed;
	u64 start;
	int ret;

	if (after > now || !atomic64_try_cmpxchg(limit, &after, now + batch))
		return;

	start = task_sched_runtime(p);
	ret = residency_pull(p->mm, &am->cursor, pull);
	moved = pull->moved - moved;
	failed = pull->failed - failed;
	atomic64_add(affine_copy_time(moved, 0, rate) - batch, limit);

	/* In a small batch the walk takes longer than the copy. */
	if (moved >= AFFINE_BATCH_PAGES / 4)
		WRITE_ONCE(affine_page_ns, (3 * READ_ONCE(affine_page_ns) +
					    div64_ul(task_sched_runtime(p) - start, moved)) / 4);
	if (moved || failed) {
		long hold = max_t(long, am->next_prepaid - jiffies, 0);

		hold += nsecs_to_jiffies(AFFINE_PREPAID_RATIO * affine_price(moved + failed));
		am->next_prepaid = jiffies + min(hold, AFFINE_PREPAID_MAX);
		affine_report_pages(p, pull->node, moved, failed);
	}
	if (!ret)
		return;

	/* The last sample is out of date. */
	for (int node = 0; node < nr_node_ids; node++)
		WRITE_ONCE(am->nodes[node].share, node == am->target ? AFFINE_ONE : 0);

	affine_set_state(am, ret > 0 && pull->present + pull->moved >= pull->left + pull->failed ?
			     AFFINE_MEM_SETTLED : AFFINE_MEM_STRANDED);
}

/* Has clone() given @mm to another process? The two may have different homes. */
static bool affine_mm_shared(struct mm_struct *mm)
{
	return mm_flags_test(MMF_MULTIPROCESS, mm);
}

/* Is it for a memory policy or for NUMA balancing to place the pages of current? */
static bool affine_mm_is_managed(struct task_struct *p)
{
	struct sched_affine_mm *am = READ_ONCE(p->mm->affine);

	return affine_mm_shared(p->mm) || p->mempolicy || (am && READ_ONCE(am->bound));
}

/* Would the pages of current follow its process to a new home? */
bool affine_may_migrate(struct task_struct *p)
{
	return affine_tunable(migrate_rate_mb_per_s) && !affine_mm_is_managed(p);
}

/*
 * The pages of current belong on @node. Naming it again has them tried again. A lone
 * thread that was placed as if it had none, as by an exec that failed, may be drawn back.
 */
static void affine_set_target(struct task_struct *p, struct sched_affine_mm *am, int node)
{
	bool rehomed = READ_ONCE(p->affine->rehomed), named = READ_ONCE(p->affine->named);
	unsigned long pages = affine_mm_pages(p->mm);

	if (node != am->target || (rehomed && named && am->state != AFFINE_MEM_MIGRATING)) {
		WRITE_ONCE(am->target, node);
		affine_set_state(am, rehomed || affine_nr_threads(p) > 1 ? AFFINE_MEM_PENDING :
				 AFFINE_MEM_SETTLED);
	}

	if (rehomed && am->state == AFFINE_MEM_PENDING) {
		if (time_before(jiffies, am->next_prepaid))
			return;

		am->paid = affine_price(named ? pages + AFFINE_CACHE_PAGES :
					pages - min(pages, AFFINE_CACHE_PAGES));
	}

	WRITE_ONCE(p->affine->rehomed, false);
}

/* Pay the rent of @ran for the pages that are not at home. Is it time to migrate them? */
static bool affine_migration_due(struct task_struct *p, struct sched_affine_mm *am, u64 ran)
{
	unsigned long pages = affine_mm_pages(p->mm);
	long weight = affine_memory_weight(pages), away = AFFINE_ONE;
	u64 rent;

	/* A process that fits in the cache misses it too, now and then. */
	if (am->state == AFFINE_MEM_PENDING)
		weight = max(weight, AFFINE_ONE / 16);
	else
		away = am->sampled ? AFFINE_ONE - am->nodes[am->target].share : 0;

	if (!away) {
		am->paid = 0;
		return false;
	}

	pages = mult_frac(pages, away, AFFINE_ONE);
	rent = mul_u64_u32_div(affine_remote_cost(ran, REMOTE_DISTANCE), away * weight,
			       AFFINE_ONE * AFFINE_ONE);
	am->paid += rent;
	return am->paid >= affine_price(pages + AFFINE_CACHE_PAGES);
}

/**
 * affine_memory_work - Sample the pages of current, or migrate some
 * @p: current
 * @am: its process, locked
 * @ran: its run time since the last call
 *
 * Return: true if there are more to migrate.
 */
bool affine_memory_work(struct task_struct *p, struct sched_affine_mm *am, u64 ran)
{
	unsigned int rate = affine_tunable(migrate_rate_mb_per_s);
	int node = am->home == NUMA_NO_NODE ? NUMA_NO_NODE : affine_memory_node(p, am->home);

	if (affine_mm_is_managed(p)) {
		WRITE_ONCE(am->sampled, false);
		WRITE_ONCE(am->state, AFFINE_MEM_SETTLED);
		return false;
	}

	if (node != NUMA_NO_NODE)
		affine_set_target(p, am, node);

	/* While the tasks cannot all run at home, their pages are as well off where they are. */
	if (node == NUMA_NO_NODE || !rate || READ_ONCE(p->affine->spills) ||
	    (task_node(p) != am->home && !affine_can_run_on(p, am->home))) {
		if (am->state == AFFINE_MEM_MIGRATING)
			affine_set_state(am, AFFINE_MEM_PENDING);
	} else if (am->state != AFFINE_MEM_MIGRATING && affine_migration_due(p, am, ran)) {
		affine_set_state(am, AFFINE_MEM_MIGRATING);
	}

	if (am->state == AFFINE_MEM_MIGRATING)
		affine_migrate(p, am, rate);
	else
		affine_sample(p->mm, am);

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
	if (scx_switched_all() || current->mempolicy || vma_policy(vma) ||
	    affine_mm_shared(vma->vm_mm))
		return false;

	return affine_nr_threads(current) == 1 || (am && READ_ONCE(am->home) != NUMA_NO_NODE);
}
