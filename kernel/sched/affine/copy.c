// SPDX-License-Identifier: GPL-2.0
/*
 * The work that is done for a process in a kernel worker, and charged to its cgroup.
 *
 * Each node has a queue of the processes whose pages are to come there, and one work item
 * that serves it a batch at a time, within the rate limit. Users take turns, and so do
 * the processes of one user. A process goes on running meanwhile, or sleeping.
 *
 * A task that sleeps makes no pass. So after its home has changed, a delayed work item,
 * the watch, looks at its memory until that has arrived. The watch becomes less frequent
 * the longer that takes, and ends after some minutes.
 */
#include <linux/cgroup.h>
#include <linux/sched/cputime.h>
#include <linux/sched/mm.h>
#include <linux/workqueue.h>

#include "copy.h"

#define AFFINE_WATCH_MIN	nsecs_to_jiffies(AFFINE_LONG_PASS_NS)
#define AFFINE_WATCH_MAX	(60 * HZ)

/* The time between two looks, as a fraction of the time since the home has changed. */
#define AFFINE_WATCH_DIV	8

/* Copying takes no more than this fraction of a quota, so that the tasks keep most of it. */
#define AFFINE_QUOTA_DIV	4

struct affine_copier {
	spinlock_t		lock;		/* for the queue */
	struct rb_root		queue;		/* by user, and then by age */
	int			node;
	struct work_struct	work;
	struct timer_list	timer;		/* queues the work at the end of a pause */

	/* By the work: */
	u64			after;		/* the ktime before which no page may come */
	unsigned int		rate;		/* the limit that gave that time */
	uid_t			user;		/* whose turn it is, or else the next one's */
	unsigned long		served;		/* pages in that turn */
	unsigned long		turn;		/* the pages that a turn has in this round */
	unsigned long		largest;	/* batch of this round */
};

static struct affine_copier *affine_copiers __ro_after_init;
static struct workqueue_struct *affine_wq __ro_after_init;

#ifdef CONFIG_CFS_BANDWIDTH

static bool affine_has_quota(struct task_group *tg)
{
	/* A hint. cfs_rq::runtime_enabled would not do, since a sleeper's CPU may be offline. */
	return data_race(tg->cfs_bandwidth.quota) != RUNTIME_INF;
}

/* Take @ns from the quotas of @p, and if it was a @batch delay the next. Needs task_rq_lock(). */
static void affine_charge_quota(struct task_struct *p, u64 ns, bool batch)
{
	for (struct task_group *tg = task_group(p); tg; tg = tg->parent) {
		struct cfs_rq *cfs_rq = tg_cfs_rq(tg, task_cpu(p));
		struct cfs_bandwidth *cfs_b = &tg->cfs_bandwidth;
		u64 taken;

		if (!affine_has_quota(tg))
			continue;

		guard(raw_spinlock)(&cfs_b->lock);

		if (cfs_b->quota == RUNTIME_INF)
			continue;

		start_cfs_bandwidth(cfs_b);
		taken = min(cfs_b->runtime, ns);
		cfs_b->runtime -= taken;
		cfs_b->idle = 0;

		/* The rest is owed, as when a task overruns its slice, except on an offline CPU. */
		if (cfs_rq->runtime_enabled)
			cfs_rq->runtime_remaining -= ns - taken;

		if (!batch)
			continue;

		WRITE_ONCE(cfs_b->copy_after, max(cfs_b->copy_after, ktime_get_ns()) +
			   mul_u64_u64_div_u64(ns * AFFINE_QUOTA_DIV, cfs_b->period, cfs_b->quota));
	}
}

/* How many jiffies it is until the quotas of @p allow another batch. */
static unsigned long affine_quota_delay(struct task_struct *p)
{
	u64 now = ktime_get_ns(), after = now;

	guard(task_rq_lock)(p);

	for (struct task_group *tg = task_group(p); tg; tg = tg->parent) {
		if (affine_has_quota(tg))
			after = max(after, READ_ONCE(tg->cfs_bandwidth.copy_after));
	}

	return nsecs_to_jiffies(after - now);
}

#else /* !CONFIG_CFS_BANDWIDTH: */

static void affine_charge_quota(struct task_struct *p, u64 ns, bool batch) { }
static unsigned long affine_quota_delay(struct task_struct *p) { return 0; }

#endif /* !CONFIG_CFS_BANDWIDTH */

/* Charge the cgroup of @p for the time that this worker has run since it had run for @start. */
static void affine_charge(struct task_struct *p, u64 start, bool batch)
{
	u64 ns = task_sched_runtime(current) - start;

	guard(task_rq_lock)(p);
	guard(rcu)();

	cgroup_account_cputime(p, ns);
	cgroup_account_cputime_field(p, CPUTIME_SYSTEM, ns);
	affine_charge_quota(p, ns, batch);
}

/* A pending watch holds a reference to its task. */
static void affine_watch_after(struct task_struct *p, unsigned long delay, bool replace)
{
	struct delayed_work *watch = &p->affine->watch;

	get_task_struct(p);
	if (replace ? mod_delayed_work(affine_wq, watch, delay) :
		      !queue_delayed_work(affine_wq, watch, delay))
		put_task_struct(p);
}

/* @p exits or has exited. Let another thread of its process take over its watch. */
static void affine_watch_other_thread(struct task_struct *p)
{
	struct task_struct *t;

	if (READ_ONCE(p->signal->flags) & SIGNAL_GROUP_EXIT)
		return;

	guard(rcu)();

	for_each_thread(p, t) {
		if (affine_of(t) && !(READ_ONCE(t->flags) & PF_EXITING)) {
			affine_watch(t);
			break;
		}
	}
}

static struct sched_affine_mm *affine_requester(const struct rb_node *node)
{
	return rb_entry(node, struct sched_affine_mm, request.node);
}

static bool affine_request_less(struct rb_node *a, const struct rb_node *b)
{
	return affine_requester(a)->request.user < affine_requester(b)->request.user;
}

static int affine_request_cmp(const void *user, const struct rb_node *node)
{
	return *(const uid_t *)user > affine_requester(node)->request.user;
}

static void affine_enqueue(struct affine_copier *c, struct sched_affine_mm *am)
{
	guard(spinlock)(&c->lock);
	rb_add(&am->request.node, &c->queue, affine_request_less);
}

static struct sched_affine_mm *affine_dequeue(struct affine_copier *c)
{
	struct rb_node *node;

	guard(spinlock)(&c->lock);

	node = rb_find_first(&c->user, &c->queue, affine_request_cmp) ?: rb_first(&c->queue);
	if (!node)
		return NULL;

	rb_erase(node, &c->queue);
	return affine_requester(node);
}

/* Have the pages of @p migrated. @am is its process, locked, in the state MIGRATING. */
void affine_copy_start(struct task_struct *p, struct sched_affine_mm *am)
{
	struct affine_copier *c = &affine_copiers[am->target];

	if (test_and_set_bit_lock(AFFINE_MM_QUEUED, &am->flags))
		return;

	mmgrab(am->mm);
	am->request.task = get_task_struct(p);
	am->request.user = __kuid_val(task_uid(p));
	affine_enqueue(c, am);
	queue_work_node(c->node, affine_wq, &c->work);
}

static void affine_copy_end(struct sched_affine_mm *am)
{
	struct mm_struct *mm = am->mm;

	put_task_struct(am->request.task);
	clear_bit_unlock(AFFINE_MM_QUEUED, &am->flags);
	mmdrop(mm);
}

/*
 * Migrate a batch of @am to @node, and set @pages to its size. Returns 0 if the process is
 * ready for the next, the jiffies until it will be, or a negative number if there is none.
 */
static long affine_copy_batch(struct sched_affine_mm *am, int node, unsigned long *pages)
{
	struct task_struct *p = am->request.task;
	long delay = affine_quota_delay(p);

	if (delay)
		return delay;
	if (!affine_mm_trylock(p, am->mm))
		return 1;

	affine_survey(p, am);
	if (!affine_memory_work(p, am, 0)) {
		delay = -1;
	} else if (am->target != node) {
		delay = 1;
	} else {
		long ret = affine_migrate_batch(p, am);

		/* A step that finds little to migrate takes time too. */
		if (ret >= 0)
			*pages = max_t(long, ret, RESIDENCY_BATCH / 8);
		delay = am->state == AFFINE_MEM_MIGRATING ? ret < 0 : -1;
	}
	affine_mm_unlock(am);

	return delay;
}

/* Count @pages against the rate limit, and against the turn of @user. */
static void affine_copy_account(struct affine_copier *c, uid_t user, unsigned long pages, u64 now)
{
	/* The timer is late by up to two ticks, which must not lower the rate. */
	c->rate = affine_tunable(migrate_rate_mb_per_s);
	c->after = clamp(c->after + 2 * TICK_NSEC, now, now + 2 * TICK_NSEC) - 2 * TICK_NSEC +
		   affine_copy_time(pages, 0, c->rate);

	/* A huge page moves whole, so raise each user's quantum to the largest recent batch. */
	if (user < c->user) {
		c->turn = max(c->largest, RESIDENCY_BATCH);
		c->largest = 0;
	}
	c->largest = max(c->largest, pages);
	c->turn = max(c->turn, pages);

	c->served = (user == c->user ? c->served : 0) + pages;
	c->user = user;
	if (c->served >= max(c->turn, RESIDENCY_BATCH)) {
		c->served = 0;
		c->user++;
	}
}

static void affine_copy_work(struct work_struct *work)
{
	struct affine_copier *c = container_of(work, struct affine_copier, work);
	u64 start = task_sched_runtime(current), now = ktime_get_ns();
	struct sched_affine_mm *am;
	unsigned long pages = 0;
	struct task_struct *p;
	struct mm_struct *mm;
	long delay = -1;

	/* The pause after a 1 GiB page can be minutes. It ends when the limit is raised. */
	if (c->after > now && affine_tunable(migrate_rate_mb_per_s) <= c->rate) {
		mod_timer(&c->timer, jiffies + min(nsecs_to_jiffies(c->after - now), HZ));
		return;
	}

	am = affine_dequeue(c);
	if (!am)
		return;

	p = am->request.task;
	mm = get_task_mm(p);
	if (mm == am->mm && affine_applies(p)) {
		delay = affine_copy_batch(am, c->node, &pages);
		affine_charge(p, start, pages);
	} else if (!mm) {
		affine_watch_other_thread(p);
	}

	/* Freeing a process that has exited meanwhile would hold up the queue. */
	if (mm)
		mmput_async(mm);

	affine_copy_account(c, am->request.user, pages, now);

	if (!delay) {
		affine_enqueue(c, am);
	} else {
		/* A process that has to wait holds up no other. Its watch queues it again. */
		if (delay > 0)
			affine_watch_after(p, delay, true);
		affine_copy_end(am);
	}

	queue_work_node(c->node, affine_wq, work);
}

static void affine_copy_timer(struct timer_list *timer)
{
	struct affine_copier *c = timer_container_of(c, timer, timer);

	queue_work_node(c->node, affine_wq, &c->work);
}

/* Do for @mm what a pass of @p does. Returns whether to look again. */
static bool affine_watch_mm(struct task_struct *p, struct mm_struct *mm)
{
	struct sched_affine_mm *am = affine_mm_trylock(p, mm);
	struct sched_affine_entity *ae = p->affine;
	unsigned long last = READ_ONCE(ae->last_watch);
	u64 asleep = jiffies64_to_nsecs(jiffies - last);
	bool again;

	if (!am)
		return READ_ONCE(mm->affine);

	/* One watch is enough for a process: that of the thread that was moved last. */
	if (last == READ_ONCE(ae->watch_start))
		am->watcher = p->pid;
	WRITE_ONCE(ae->last_watch, jiffies);

	/* Add elapsed time to the rent, since a sleeping task has no run time. */
	again = !affine_survey(p, am) && am->home == NUMA_NO_NODE;
	if (affine_memory_work(p, am, am->watcher == p->pid ? asleep : 0))
		affine_copy_start(p, am);

	again |= am->home != NUMA_NO_NODE && (am->state != AFFINE_MEM_SETTLED || am->sample.astray);
	again &= am->watcher == p->pid;
	affine_mm_unlock(am);

	return again;
}

static void affine_watch_work(struct work_struct *work)
{
	struct sched_affine_entity *ae = container_of(work, struct sched_affine_entity, watch.work);
	unsigned long delay = (jiffies - READ_ONCE(ae->watch_start)) / AFFINE_WATCH_DIV;
	u64 start = task_sched_runtime(current);
	struct task_struct *p = ae->task;
	struct mm_struct *mm = affine_applies(p) ? get_task_mm(p) : NULL;

	if (mm) {
		if (affine_watch_mm(p, mm) && delay <= AFFINE_WATCH_MAX)
			affine_watch_after(p, max(delay, AFFINE_WATCH_MIN), false);
		affine_charge(p, start, false);
		mmput(mm);
	} else if (READ_ONCE(p->flags) & PF_EXITING) {
		affine_watch_other_thread(p);
	}

	put_task_struct(p);
}

void affine_watch_init(struct sched_affine_entity *ae)
{
	INIT_DELAYED_WORK(&ae->watch, affine_watch_work);
	ae->watch_start = jiffies - AFFINE_WATCH_MIN;
	ae->last_watch = jiffies;
}

/* @p has a new home, and may sleep. The first look waits for its threads and sharers to follow. */
void affine_watch(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	unsigned long now = jiffies, start = READ_ONCE(ae->watch_start);

	/* Changing the home in a loop must not put the look off for ever. */
	if (now - start < AFFINE_WATCH_MIN || !affine_applies(p) ||
	    (READ_ONCE(ae->last_watch) == start && delayed_work_pending(&ae->watch)))
		return;

	WRITE_ONCE(ae->watch_start, now);
	WRITE_ONCE(ae->last_watch, now);
	affine_watch_after(p, AFFINE_WATCH_MIN, true);
}

/* Current has given @t a new home. Watch it if it has pages that were part of the price. */
void affine_watch_moved(struct task_struct *t)
{
	if (!same_thread_group(t, current) && READ_ONCE(t->affine->rehomed) &&
	    READ_ONCE(t->affine->pages) * affine_nr_threads(t) > AFFINE_CACHE_PAGES)
		affine_watch(t);
}

/* A watch that is queued after this finds no mm, and goes to another thread. */
void affine_watch_exit(struct task_struct *p)
{
	if (delayed_work_pending(&p->affine->watch) && cancel_delayed_work(&p->affine->watch)) {
		affine_watch_other_thread(p);
		put_task_struct(p);
	}
}

static int __init affine_copy_init(void)
{
	int node;

	affine_copiers = kcalloc(nr_node_ids, sizeof(*affine_copiers), GFP_KERNEL | __GFP_NOFAIL);
	affine_wq = alloc_workqueue("sched_affine", WQ_UNBOUND | WQ_FREEZABLE, 0);
	if (!affine_wq)
		panic("sched_affine: no memory for the workqueue\n");

	for_each_node(node) {
		struct affine_copier *c = &affine_copiers[node];

		spin_lock_init(&c->lock);
		c->node = node;
		INIT_WORK(&c->work, affine_copy_work);
		timer_setup(&c->timer, affine_copy_timer, 0);
	}

	return 0;
}
core_initcall(affine_copy_init);
