// SPDX-License-Identifier: GPL-2.0
/*
 * The load and the free memory of each node.
 *
 * The demand on a pool is that of the tasks that belong there: affine tasks whose
 * home it is, and other tasks that are queued there. It is the PELT sum of its
 * runqueues, with two corrections that decay as PELT does:
 *
 *  - A task that has just been placed counts as always runnable. The correction
 *    falls as fast as its own average rises, so a CPU hog counts as 1 throughout.
 *
 *  - A task that runs away from home is taken from the pool where it is and added
 *    to its home. The tick renews that. When the task sleeps, the correction decays
 *    together with its blocked load.
 *
 * A task that runs at home writes to no pool, and a wakeup never does.
 *
 * The sum is cached. Whoever finds it stale takes a new sample, in O(CPUs of the
 * node) and without any runqueue lock. In between, the cached demand is adjusted
 * for each task that is placed, changes its home or exits.
 */
#include <linux/mm.h>
#include <linux/sched/clock.h>
#include <linux/sched/isolation.h>

#include "../fair.h"
#include "pool.h"

/* PELT's half-life. */
#define AFFINE_SAMPLE_JIFFIES	(HZ / 32)

/* Indexed by node id. */
struct affine_pool *affine_pools __ro_after_init;

static struct affine_demand affine_demand_decay(struct affine_demand d, s64 ns)
{
	if (ns <= 0)
		return d;

	return (struct affine_demand){ affine_decay(d.runnable, ns), affine_decay(d.load, ns) };
}

/* The part of @p in the PELT sums of its runqueue. */
static struct affine_demand affine_task_pelt(struct task_struct *p)
{
	struct affine_demand limit = {}, d = {
		.runnable = READ_ONCE(p->se.avg.runnable_avg),
		.load = div_u64((u64)READ_ONCE(p->se.avg.load_avg) * affine_weight(p),
				max(scale_load_down(READ_ONCE(p->se.load.weight)), 1UL)),
	};

	/* The averages of a task that sleeps or waits are not brought up to date until it runs. */
	if (affine_runnable(p))
		limit = affine_full_demand(p);

	affine_demand_add(&d, limit, -1);
	d = affine_demand_decay(d, jiffies64_to_nsecs(jiffies - READ_ONCE(p->affine->active)));
	affine_demand_add(&d, limit, 1);

	return d;
}

/* The part of @p in the demand on its home. */
struct affine_demand affine_task_demand(struct task_struct *p)
{
	/* Without the runqueue's lock this is a hint. */
	struct affine_correction c = data_race(p->affine->correction);
	struct affine_demand d = affine_task_pelt(p);

	affine_demand_add(&d, affine_demand_decay(c.young, local_clock() - c.time), 1);
	return (struct affine_demand){ clamp(d.runnable, 0L, AFFINE_ONE), max(d.load, 0L) };
}

/* The share of its runnable time for which @p has waited for a CPU. */
long affine_task_queued(struct task_struct *p)
{
	long runnable = READ_ONCE(p->se.avg.runnable_avg), util = READ_ONCE(p->se.avg.util_avg);

	return runnable > util ? (runnable - util) * AFFINE_ONE / runnable : 0;
}

static void affine_pool_decay(struct affine_pool *pool, u64 now)
{
	s64 ns = now - pool->decayed;

	lockdep_assert_held(&pool->lock);

	if (ns <= 0)
		return;

	pool->homed = affine_demand_decay(pool->homed, ns);
	pool->remote = affine_demand_decay(pool->remote, ns);
	pool->decayed = now;
}

/* The clock of the corrections counts whole PELT periods, so that all decay in step. */
static u64 affine_pool_clock(void)
{
	return round_down(local_clock(), SZ_1M);
}

static void affine_pool_add(int node, struct affine_demand *sum, struct affine_demand d, int sign,
			    u64 now)
{
	guard(raw_spinlock)(&affine_pools[node].lock);

	affine_pool_decay(&affine_pools[node], now);
	affine_demand_add(sum, d, sign);
}

static bool affine_is_remote(const struct affine_correction *c)
{
	return c->remote.runnable || c->remote.load;
}

static void affine_pool_apply(const struct affine_correction *c, int sign)
{
	struct affine_demand homed = c->young;

	affine_demand_add(&homed, c->remote, 1);
	if (homed.runnable || homed.load)
		affine_pool_add(c->home, &affine_pools[c->home].homed, homed, sign, c->time);
	if (affine_is_remote(c))
		affine_pool_add(c->node, &affine_pools[c->node].remote, c->remote, sign, c->time);
}

/**
 * affine_pool_correct - Bring the correction of a task up to date
 * @p: the task, with its rq->lock held
 * @node: where it is queued, or is about to be
 * @expected: the runnable_avg to assume instead of its own, or AFFINE_AS_BEFORE
 */
void affine_pool_correct(struct task_struct *p, int node, long expected)
{
	struct sched_affine_entity *ae = p->affine;
	struct affine_correction old = ae->correction;
	struct affine_correction new = { affine_pool_clock(), ae->home, node };

	lockdep_assert_rq_held(task_rq(p));

	old.young = affine_demand_decay(old.young, new.time - old.time);
	old.remote = affine_demand_decay(old.remote, new.time - old.time);
	old.time = new.time;

	if (new.home != NUMA_NO_NODE && expected == AFFINE_AS_BEFORE) {
		new.young = old.young;
	} else if (new.home != NUMA_NO_NODE) {
		new.young.runnable = expected;
		new.young.load = expected * affine_weight(p) / AFFINE_ONE;
		affine_demand_add(&new.young, affine_task_pelt(p), -1);
	}

	/* A task that cannot get home belongs where it is. */
	if (new.home != NUMA_NO_NODE && new.home != node && affine_can_run_on(p, new.home)) {
		new.remote = affine_task_pelt(p);

		/* Add half of what decays until affine_pool_renew(), so that the mean is right. */
		new.remote.runnable += new.remote.runnable / 12;
		new.remote.load += new.remote.load / 12;
	}

	ae->correction = new;

	if (new.home == old.home && (new.node == old.node || !affine_is_remote(&old))) {
		affine_demand_add(&new.young, old.young, -1);
		affine_demand_add(&new.remote, old.remote, -1);
	} else {
		affine_pool_apply(&old, -1);
	}
	affine_pool_apply(&new, 1);
}

/* At a tick of @p. In a fifth of a half-life, rounded up to ticks, a correction decays by 1/6. */
void affine_pool_renew(struct task_struct *p)
{
	struct affine_correction *c = &p->affine->correction;
	int node = task_node(p);

	if ((node != p->affine->home || affine_is_remote(c)) &&
	    (node != c->node || local_clock() - c->time >= 2 * AFFINE_PASS_NS / 5))
		affine_pool_correct(p, node, AFFINE_AS_BEFORE);
}

/*
 * Bring the demand of @p, which is current, up to date, and have its home sampled again. After
 * a wait affine_task_pelt() overestimates it, and after missed ticks its PELT is too low. The
 * caller's affine_pool_correct() would keep either error.
 */
void affine_pool_catch_up(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;

	CLASS(task_rq_lock, scope)(p);

	if (!is_affine_class(p->sched_class) || !task_current_donor(scope.rq, p))
		return;

	if ((s64)(local_clock() - ae->correction.time) < AFFINE_PASS_NS / 2 &&
	    jiffies - ae->active <= nsecs_to_jiffies(AFFINE_PASS_NS / 2))
		return;

	update_rq_clock(scope.rq);
	task_tick_fair(scope.rq, p, 0);
	WRITE_ONCE(ae->active, jiffies);
	affine_pool_correct(p, task_node(p), AFFINE_AS_BEFORE);
	if (ae->home != NUMA_NO_NODE)
		affine_pool_expire(ae->home);
}

static void affine_sample_add(int node, struct affine_demand d, int sign)
{
	if (node != NUMA_NO_NODE) {
		struct affine_demand *sum = &affine_pools[node].sample.demand;

		/* A task can leave with more demand than the sample has for it. */
		WRITE_ONCE(sum->runnable, max(sum->runnable + sign * d.runnable, 0L));
		WRITE_ONCE(sum->load, max(sum->load + sign * d.load, 0L));
	}
}

/**
 * affine_pool_transfer - Move demand between the cached samples of two pools
 * @from: a node, or NUMA_NO_NODE for a new task
 * @to: another node, or NUMA_NO_NODE for a task that exits
 * @demand: how much
 * @seen: if not NULL, the view of @to on which the caller's decision rests
 *
 * Return: false, with nothing changed, if a comparable demand has come to @to or
 * left it since. That keeps tasks that decide at the same time from all choosing
 * one node, and two partners from changing places.
 */
bool affine_pool_transfer(int from, int to, struct affine_demand demand,
			  const struct affine_view *seen)
{
	struct affine_pool *high = &affine_pools[max(from, to)];
	struct affine_pool *low = min(from, to) < 0 ? NULL : &affine_pools[min(from, to)];
	bool valid;

	if (from == to)
		return true;

	guard(raw_spinlock_irqsave)(&high->lock);
	if (low)
		raw_spin_lock_nested(&low->lock, SINGLE_DEPTH_NESTING);

	valid = !seen || abs(affine_pools[to].sample.demand.runnable - seen->demand.runnable) <=
			 demand.runnable / 2;

	if (valid) {
		affine_sample_add(from, demand, -1);
		affine_sample_add(to, demand, 1);
	}

	if (low)
		raw_spin_unlock(&low->lock);

	return valid;
}

static unsigned long affine_pool_period(void)
{
	return jiffies / (AFFINE_LONG_PASS_NS / TICK_NSEC);
}

/* @p gets @node as its home, if @change is 1, or gives it up. Interrupts must be off. */
void affine_pool_count(struct task_struct *p, int node, int change)
{
	struct affine_pool *pool = &affine_pools[node];
	int *count = pool->nr_new;
	unsigned long age;

	guard(raw_spinlock)(&pool->lock);

	age = affine_pool_period() - pool->period;
	if (age) {
		WRITE_ONCE(count[1], age == 1 ? count[0] : 0);
		WRITE_ONCE(count[0], 0);
		WRITE_ONCE(pool->period, pool->period + age);
	}

	if (!count[0] && !count[1])
		WRITE_ONCE(pool->first_demand, pool->sample.demand.runnable);

	if (change < 0 && !*count)
		count++;
	WRITE_ONCE(*count, max(*count + change, 0));
	atomic_add(change, &pool->nr_homed);
	atomic_add(change, affine_pool_peers(p, node));

	/* A move that is no placement counts here too, and only ends that estimate early. */
	atomic_dec_if_positive(change > 0 ? &pool->nr_coming : &pool->nr_going);
}

/* By how many tasks @node has grown in the last 0.1 to 0.2 s. */
int affine_pool_nr_new(int node)
{
	struct affine_pool *pool = &affine_pools[node];
	unsigned long age = affine_pool_period() - READ_ONCE(pool->period);

	return age > 1 ? 0 : READ_ONCE(pool->nr_new[0]) + (age ? 0 : READ_ONCE(pool->nr_new[1]));
}

/*
 * Is @curr pinned? Kernel threads and real-time tasks often are, which says nothing about the
 * tasks that they have preempted. For those, give the last answer again.
 */
static bool affine_rq_pinned(struct rq *rq, struct task_struct *curr)
{
	static DEFINE_PER_CPU(bool, affine_was_pinned);
	bool *was = per_cpu_ptr(&affine_was_pinned, cpu_of(rq));
	bool pinned = READ_ONCE(curr->nr_cpus_allowed) == 1;

	if (is_idle_task(curr))
		pinned = false;
	else if ((READ_ONCE(curr->flags) & PF_KTHREAD) ||
		 !is_fair_class(READ_ONCE(curr->sched_class)))
		return READ_ONCE(*was);

	if (READ_ONCE(*was) != pinned)
		WRITE_ONCE(*was, pinned);
	return pinned;
}

static struct affine_demand affine_rq_pelt(struct rq *rq, struct task_struct *curr)
{
	bool pinned = affine_rq_pinned(rq, curr);
	struct cfs_rq *cfs_rq = &rq->cfs;
	struct affine_demand d = {
		.runnable = READ_ONCE(cfs_rq->avg.runnable_avg) -
			    READ_ONCE(cfs_rq->removed.runnable_avg),
		.load = READ_ONCE(cfs_rq->avg.load_avg) - READ_ONCE(cfs_rq->removed.load_avg),
	};

	/* Nothing updates the averages of an idle CPU on time. */
	if (is_idle_task(curr))
		return affine_demand_decay(d, local_clock() - READ_ONCE(rq->clock));

	/* Leave out an exiting task, or the cached sample would count it after its exit. */
	if (READ_ONCE(curr->flags) & PF_EXITING) {
		d.runnable -= READ_ONCE(curr->se.avg.runnable_avg);
		d.load -= min_t(long, d.load, affine_weight(curr));
	}

	/* If one task is pinned, assume that the waiting tasks are too, and count one. */
	if (pinned && d.runnable > AFFINE_ONE)
		d = (struct affine_demand){ AFFINE_ONE, mult_frac(d.load, AFFINE_ONE, d.runnable) };

	return d;
}

static void affine_sample_memory(struct affine_view *sample, int node)
{
	struct pglist_data *pgdat = NODE_DATA(node);
	long free, file, dirty;

	if (!node_state(node, N_MEMORY))
		return;

	free = sum_zone_node_page_state(node, NR_FREE_PAGES);
	file = node_page_state(pgdat, NR_ACTIVE_FILE) + node_page_state(pgdat, NR_INACTIVE_FILE);
	dirty = node_page_state(pgdat, NR_FILE_DIRTY) + node_page_state(pgdat, NR_WRITEBACK);

	sample->available = max(free + max(file - dirty, 0L) -
				(long)READ_ONCE(pgdat->totalreserve_pages), 0L);

	/* This leaves out what no task can be given, such as the hugetlb pool. */
	sample->reserve = (free + file + node_page_state(pgdat, NR_ACTIVE_ANON) +
			   node_page_state(pgdat, NR_INACTIVE_ANON)) / AFFINE_RESERVE_DIV;
}

static void affine_pool_sample(struct affine_pool *pool, int node)
{
	struct affine_view sample = {};
	unsigned int nr_deficits = 0;
	unsigned long capacity = 0;
	long least = LONG_MAX;
	int cpus_used = 0;
	s64 deficit = 0;
	int cpu;

	guard(rcu)();

	for_each_cpu_and(cpu, cpumask_of_node(node), cpu_active_mask) {
		struct rq *rq = cpu_rq(cpu);
		struct task_struct *curr = rcu_dereference(rq->curr);
		struct affine_demand demand;

		if (cpu_is_isolated(cpu))
			continue;

		sample.cpus++;
		sample.cores += cpu == cpumask_first(cpu_smt_mask(cpu));
		sample.rt_dl += (cpu_util_rt(rq) + cpu_util_dl(rq)) * AFFINE_ONE /
				arch_scale_cpu_capacity(cpu);
		demand = affine_rq_pelt(rq, curr);
		affine_demand_add(&sample.demand, demand, 1);
		if (affine_of(curr))
			demand.runnable -= READ_ONCE(curr->se.avg.runnable_avg);
		cpus_used += demand.runnable > AFFINE_SLACK;
		capacity += READ_ONCE(rq->cpu_capacity);

		if (affine_of(curr) && READ_ONCE(curr->affine->cpu_bound)) {
			deficit += READ_ONCE(curr->affine->deficit);
			least = min(least, READ_ONCE(curr->affine->deficit));
			nr_deficits++;
		}
	}
	affine_sample_memory(&sample, node);

	guard(raw_spinlock_irqsave)(&pool->lock);

	affine_pool_decay(pool, affine_pool_clock());
	affine_demand_add(&sample.demand, pool->homed, 1);
	affine_demand_add(&sample.demand, pool->remote, -1);

	/* Readers take a hint. */
	data_race(pool->sample = sample);
	WRITE_ONCE(pool->cpus_used, cpus_used);
	WRITE_ONCE(pool->capacity, capacity);
	WRITE_ONCE(pool->deficit, deficit);
	WRITE_ONCE(pool->least_deficit, least);
	WRITE_ONCE(pool->nr_deficits, nr_deficits);
}

/* Have the next reader take a new sample of @node. */
void affine_pool_expire(int node)
{
	WRITE_ONCE(affine_pools[node].stamp, jiffies - AFFINE_SAMPLE_JIFFIES - 1);
}

/* Take a new sample of @node if the last is stale. */
void affine_pool_refresh(int node)
{
	struct affine_pool *pool = &affine_pools[node];
	unsigned long stamp = READ_ONCE(pool->stamp), now = jiffies;

	if (now - stamp > AFFINE_SAMPLE_JIFFIES && try_cmpxchg(&pool->stamp, &stamp, now))
		affine_pool_sample(pool, node);
}

/* The whole pool of @node, which may have no CPU. */
void affine_pool_read(int node, struct affine_view *view)
{
	affine_pool_refresh(node);

	/* This may mix two samples, either of which would do. It must be read only once. */
	*view = data_race(affine_pools[node].sample);
	barrier();
}

/*
 * The pool of @node, cut down to the CPUs and memory that @p may use. All of its
 * demand is taken to fall on those, since tasks that are confined are usually
 * confined together.
 */
void affine_pool_view(struct task_struct *p, int node, struct affine_view *view)
{
	/* The mask may be changing, and a view is only a hint. */
	int allowed = data_race(cpumask_weight_and(cpumask_of_node(node), &p->cpus_mask));

	affine_pool_read(node, view);

	view->cpus = max(min(view->cpus, allowed), 1);
	view->cores = clamp(view->cores, 1, view->cpus);
	if (!affine_may_allocate(p, node))
		view->available = 0;
}

static int __init affine_pool_init(void)
{
	int node;

	affine_pools = kcalloc(nr_node_ids, sizeof(*affine_pools), GFP_KERNEL | __GFP_NOFAIL);

	for_each_node(node) {
		raw_spin_lock_init(&affine_pools[node].lock);

		/* A reader that loses the race for the first sample gets this one. */
		affine_pool_sample(&affine_pools[node], node);
		affine_pool_expire(node);
	}

	return 0;
}
core_initcall(affine_pool_init);
