// SPDX-License-Identifier: GPL-2.0
/*
 * How loaded each pool is.
 *
 * Runqueues say where tasks are, not where they belong, and they miss a task that
 * has just been placed. So the demand on a pool has two parts:
 *
 *   charges  Each affine task is charged to its home, wherever it runs: when it is
 *            placed, and again at its first tick in each generation. A charge
 *            lapses after the next generation, so a sleeper drops out by itself.
 *
 *   sample   Everything on the pool's runqueues that has no charge, which is mostly
 *            the tasks of other classes. Whoever finds it stale takes a new one.
 *
 * A task takes its pool's lock once a generation. Reading a pool is O(1), plus
 * O(CPUs in the pool) for one reader in each AFFINE_SAMPLE_JIFFIES. Wakeups do
 * neither.
 */
#include "internal.h"

#define AFFINE_SAMPLE_JIFFIES	(HZ / 32)

/* Until it has run this long, a task's load is only the guess that it was born with. */
#define AFFINE_YOUNG_NS		(10 * NSEC_PER_MSEC)

/* Indexed by node id. */
struct affine_pool *affine_pools __ro_after_init;

static unsigned long affine_gen(void)
{
	return jiffies / AFFINE_GEN_JIFFIES;
}

static bool affine_charge_live(const struct affine_charge *charge)
{
	return affine_gen() - READ_ONCE(charge->gen) <= 1;
}

static struct affine_demand affine_charge_read(const struct affine_charge *charge)
{
	if (!affine_charge_live(charge))
		return (struct affine_demand){};

	return (struct affine_demand){ READ_ONCE(charge->demand.busy),
				       READ_ONCE(charge->demand.load) };
}

static void affine_charge_write(struct affine_charge *charge, struct affine_demand demand,
				unsigned long gen)
{
	WRITE_ONCE(charge->demand.busy, demand.busy);
	WRITE_ONCE(charge->demand.load, demand.load);
	WRITE_ONCE(charge->gen, gen);
}

/* What @p has asked for of late. Nearly always counts as always, so that hogs tie. */
struct affine_demand affine_task_demand(struct task_struct *p)
{
	unsigned long busy = READ_ONCE(p->se.avg.load_avg) * AFFINE_TASK /
			     max(scale_load_down(READ_ONCE(p->se.load.weight)), 1UL);

	if (busy > AFFINE_TASK * 7 / 8)
		busy = AFFINE_TASK;

	/* Tasks that are pinned to one CPU cannot use more than that between them. */
	if (READ_ONCE(p->nr_cpus_allowed) == 1)
		busy /= max(READ_ONCE(task_rq(p)->cfs.h_nr_runnable), 1U);

	return (struct affine_demand){ busy, busy * affine_weight(p) / AFFINE_TASK };
}

/* What the home of @p has on record for it. */
struct affine_demand affine_charged(struct task_struct *p)
{
	return affine_charge_read(&p->affine->charge);
}

static struct affine_demand affine_pool_charged(struct affine_pool *pool)
{
	struct affine_demand sum = affine_charge_read(&pool->charged[0]);
	struct affine_demand odd = affine_charge_read(&pool->charged[1]);

	affine_demand_add(&sum, &odd);
	return sum;
}

static void affine_pool_refund(struct affine_pool *pool, const struct affine_charge *charge)
{
	struct affine_charge *bucket = &pool->charged[charge->gen & 1];
	struct affine_demand sum = bucket->demand;

	lockdep_assert_held(&pool->lock);

	if (bucket->gen == charge->gen) {
		affine_demand_sub(&sum, &charge->demand);
		affine_charge_write(bucket, sum, bucket->gen);
	}
	WRITE_ONCE(pool->nr_homed, pool->nr_homed - 1);
}

static void affine_pool_book(struct affine_pool *pool, const struct affine_charge *charge)
{
	struct affine_charge *bucket = &pool->charged[charge->gen & 1];
	struct affine_demand sum = charge->demand;

	lockdep_assert_held(&pool->lock);

	if (bucket->gen == charge->gen)
		affine_demand_add(&sum, &bucket->demand);
	affine_charge_write(bucket, sum, charge->gen);
	WRITE_ONCE(pool->nr_homed, pool->nr_homed + 1);
}

/**
 * affine_charge - Replace the charge of a task
 * @p: the task, with its rq->lock held
 * @node: its home, or the one that the caller is about to give it, or NUMA_NO_NODE
 * @demand: the new charge
 * @seen: if not NULL, the view of @node on which the caller's choice rests
 *
 * Return: false, with nothing changed, if the pool has got busier since @seen.
 * That is what stops tasks that decide at once from all choosing one pool.
 */
bool affine_charge(struct task_struct *p, int node, struct affine_demand demand,
		   const struct affine_view *seen)
{
	struct sched_affine_entity *ae = p->affine;
	struct affine_charge old = ae->charge;

	lockdep_assert_rq_held(task_rq(p));

	if (node != NUMA_NO_NODE) {
		struct affine_pool *pool = &affine_pools[node];

		guard(raw_spinlock)(&pool->lock);

		if (seen) {
			struct affine_demand now = affine_pool_charged(pool);

			if (node == ae->home)
				now.busy -= min(now.busy, affine_charged(p).busy);
			if (now.busy + READ_ONCE(pool->sample.demand.busy) >
			    seen->demand.busy + AFFINE_SLACK)
				return false;
		}

		if (node == ae->home)
			affine_pool_refund(pool, &old);

		affine_charge_write(&ae->charge, demand, affine_gen());
		affine_pool_book(pool, &ae->charge);
	} else {
		affine_charge_write(&ae->charge, (struct affine_demand){}, 0);
	}

	if (ae->home != NUMA_NO_NODE && ae->home != node) {
		guard(raw_spinlock)(&affine_pools[ae->home].lock);
		affine_pool_refund(&affine_pools[ae->home], &old);
	}

	return true;
}

/* @p is runnable: charge it, unless that has been done in this generation. */
void affine_renew_charge(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;

	lockdep_assert_rq_held(task_rq(p));

	/* A new task often blocks at first, while the rest of its burst is being placed. */
	if (ae->charge.demand.busy &&
	    (ae->charge.gen == affine_gen() || jiffies - ae->placed < AFFINE_GEN_JIFFIES))
		return;

	/* A task that cannot get home is left to be counted where it runs. */
	if (affine_cpu_on(p, ae->home) < nr_cpu_ids)
		affine_charge(p, ae->home, affine_task_demand(p), NULL);
}

/* What one pass over a pool's runqueues adds up. */
struct affine_census {
	struct affine_demand	uncharged;
	unsigned int		nr_guests;
	s64			lag_sum;
	unsigned long		lag_weight;
};

/* Count @p, which stands for @share / AFFINE_TASK tasks. */
static void affine_census_task(struct affine_census *census, struct task_struct *p,
			       unsigned long share)
{
	struct sched_affine_entity *ae = affine_of(p);
	struct affine_demand demand;

	if (ae) {
		if (READ_ONCE(ae->home) != task_node(p))
			census->nr_guests += share;
		census->lag_sum += (s64)READ_ONCE(ae->lag) * affine_weight(p);
		census->lag_weight += affine_weight(p);
		if (affine_charge_live(&ae->charge))
			return;
	}

	if (p == current || READ_ONCE(p->se.sum_exec_runtime) < AFFINE_YOUNG_NS)
		return;

	/* The sample would outlive it, and turn its successor away. */
	if (READ_ONCE(p->flags) & PF_EXITING)
		return;

	/* A launcher of another class counts half, as an affine one does; see place.c. */
	if (p == rcu_access_pointer(current->real_parent))
		share /= 2;

	demand = affine_task_demand(p);
	census->uncharged.busy += demand.busy * share / AFFINE_TASK;
	census->uncharged.load += (u64)demand.load * share / AFFINE_TASK;
}

static void affine_census_rq(struct affine_census *census, struct rq *rq)
{
	unsigned int nr = READ_ONCE(rq->cfs.h_nr_runnable), left = AFFINE_RQ_TASKS;
	unsigned long share = AFFINE_TASK;
	struct task_struct *p;

	census->uncharged.busy += (cpu_util_rt(rq) + cpu_util_dl(rq)) * AFFINE_TASK /
				  arch_scale_cpu_capacity(cpu_of(rq));
	if (!nr)
		return;

	p = rcu_dereference(rq->curr);
	if (nr == 1 && is_fair_class(READ_ONCE(p->sched_class))) {
		affine_census_task(census, p, share);
		return;
	}

	guard(rq_lock_irqsave)(rq);

	if (rq->cfs.h_nr_queued > left)
		share = AFFINE_TASK * rq->cfs.h_nr_queued / left;

	list_for_each_entry(p, &rq->cfs_tasks, se.group_node) {
		if (!p->se.sched_delayed)
			affine_census_task(census, p, share);
		if (!--left)
			break;
	}
}

/* A node is short of memory below a sixteenth of its size, counting clean page cache as free. */
static void affine_sample_memory(struct affine_view *sample, int node)
{
	struct pglist_data *pgdat = NODE_DATA(node);
	long free = 0, spare = 0, cache;

	if (node_state(node, N_MEMORY)) {
		cache = node_page_state(pgdat, NR_ACTIVE_FILE) +
			node_page_state(pgdat, NR_INACTIVE_FILE) -
			node_page_state(pgdat, NR_FILE_DIRTY) -
			node_page_state(pgdat, NR_WRITEBACK);
		free = sum_zone_node_page_state(node, NR_FREE_PAGES) -
		       READ_ONCE(pgdat->totalreserve_pages);
		spare = free + max(cache, 0L) - node_present_pages(node) / 16;
	}

	WRITE_ONCE(sample->free_pages, max(free, 0L));
	WRITE_ONCE(sample->spare_pages, max(spare, 0L));
}

static void affine_pool_sample(struct affine_pool *pool, int node)
{
	unsigned int cpus = 0, cores = 0, nr_running = 0;
	struct affine_census census = {};
	unsigned long capacity = 0;
	int cpu;

	for_each_cpu_and(cpu, cpumask_of_node(node), cpu_active_mask) {
		struct rq *rq = cpu_rq(cpu);

		guard(rcu)();

		if (cpu_is_isolated(cpu))
			continue;

		cpus++;
		cores += cpu == cpumask_first(cpu_smt_mask(cpu));
		nr_running += READ_ONCE(rq->nr_running);
		capacity += READ_ONCE(rq->cpu_capacity);
		affine_census_rq(&census, rq);
	}

	WRITE_ONCE(pool->sample.demand.busy, census.uncharged.busy);
	WRITE_ONCE(pool->sample.demand.load, census.uncharged.load);
	WRITE_ONCE(pool->sample.cpus, cpus);
	WRITE_ONCE(pool->sample.cores, cores);
	WRITE_ONCE(pool->sample.capacity, capacity);
	WRITE_ONCE(pool->nr_running, nr_running);
	WRITE_ONCE(pool->nr_guests, census.nr_guests / AFFINE_TASK);
	WRITE_ONCE(pool->lag, div64_long(census.lag_sum, max(census.lag_weight, 1UL)));
	WRITE_ONCE(pool->lag_weight, census.lag_weight);
	affine_sample_memory(&pool->sample, node);
}

/* The whole pool of @node, which may have no CPU. No scheduler lock may be held. */
void affine_pool_read(int node, struct affine_view *view)
{
	struct affine_pool *pool = &affine_pools[node];
	unsigned long stamp = READ_ONCE(pool->stamp), now = jiffies;
	struct affine_demand charged;

	if (now - stamp > AFFINE_SAMPLE_JIFFIES && try_cmpxchg(&pool->stamp, &stamp, now))
		affine_pool_sample(pool, node);

	/* This may mix two samples, either of which would do. It must be read only once. */
	*view = data_race(pool->sample);
	barrier();
	charged = affine_pool_charged(pool);
	affine_demand_add(&view->demand, &charged);
}

static bool affine_may_allocate(struct task_struct *p, int node)
{
#ifdef CONFIG_CPUSETS
	if (!node_isset(node, p->mems_allowed))
		return false;
#endif
	return node_state(node, N_MEMORY);
}

/*
 * The pool of @node, cut down to the CPUs and memory that @p may use. All of its
 * demand is taken to fall on those, since tasks that are confined are usually
 * confined together.
 */
void affine_pool_view(struct task_struct *p, int node, struct affine_view *view)
{
	/* The mask may be changing, and a view is only a hint. */
	unsigned int allowed = data_race(cpumask_weight_and(cpumask_of_node(node), &p->cpus_mask));

	affine_pool_read(node, view);

	if (allowed < view->cpus) {
		view->capacity = view->capacity * allowed / view->cpus;
		view->cores = min(view->cores, allowed);
		view->cpus = allowed;
	}

	view->cpus = max(view->cpus, 1U);
	view->cores = max(view->cores, 1U);
	view->capacity = max(view->capacity, 1UL);

	view->has_memory = affine_may_allocate(p, node);
	if (!view->has_memory)
		view->spare_pages = 0;
}

static int __init affine_pool_init(void)
{
	int node;

	affine_pools = kcalloc(nr_node_ids, sizeof(*affine_pools), GFP_KERNEL | __GFP_NOFAIL);

	for_each_node(node) {
		struct affine_pool *pool = &affine_pools[node];

		raw_spin_lock_init(&pool->lock);
		pool->stats = alloc_percpu(struct affine_stats);
		if (!pool->stats)
			panic("sched_affine: no memory for the pool of node %d\n", node);

		/* A reader that loses the race for the first sample gets this one. */
		affine_pool_sample(pool, node);
		pool->stamp = jiffies;
	}

	return 0;
}
core_initcall(affine_pool_init);
