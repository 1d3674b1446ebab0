// SPDX-License-Identifier: GPL-2.0
/*
 * The service deficit of a CPU-bound task: the time for which it was runnable, less its
 * run time divided by its weight. Run time counts less on a remote node and on a slow CPU.
 * Tasks that are served in proportion to their weights have equal deficits.
 *
 * Tasks take turns by it. Those that sleep take no part: a turn would only add to their
 * latency.
 */
#include <linux/sched/clock.h>

#include "key.h"
#include "pool.h"
#include "deficit.h"

/* Of the CPU-bound tasks on all nodes. */
static long affine_mean_deficit __read_mostly;

/* The node with the task whose deficit is smallest. */
int affine_best_served_node __read_mostly = NUMA_NO_NODE;

/* This is O(nodes), for one caller in each AFFINE_PASS_NS. */
void affine_update_mean_deficit(void)
{
	static unsigned long stamp;
	unsigned long now = jiffies, last = READ_ONCE(stamp);
	long least = LONG_MAX;
	s64 sum = 0;
	unsigned int nr = 0;
	int node;

	if (now - last < nsecs_to_jiffies(AFFINE_PASS_NS) || !try_cmpxchg(&stamp, &last, now))
		return;

	for_each_node_state(node, N_CPU) {
		struct affine_pool *pool = &affine_pools[node];
		unsigned int tasks = READ_ONCE(pool->nr_deficits);

		/* An older sample is of a node on which no affine task has run since. */
		if (!tasks ||
		    now - READ_ONCE(pool->stamp) > nsecs_to_jiffies(2 * AFFINE_LONG_PASS_NS))
			continue;

		sum += READ_ONCE(pool->deficit);
		nr += tasks;
		if (READ_ONCE(pool->least_deficit) < least) {
			least = READ_ONCE(pool->least_deficit);
			WRITE_ONCE(affine_best_served_node, node);
		}
	}

	if (nr)
		WRITE_ONCE(affine_mean_deficit, div_s64(sum, nr));
}

/* Start at the system mean, so that a new task is neither preferred nor penalized. */
void affine_reset_deficit(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;

	WRITE_ONCE(ae->deficit, READ_ONCE(affine_mean_deficit));
	WRITE_ONCE(ae->remote_deficit, 0);
	WRITE_ONCE(ae->uneven, true);
	WRITE_ONCE(ae->last_break, jiffies);
	ae->tick_clock = sched_clock_cpu(task_cpu(p));
	ae->tick_runtime = p->se.sum_exec_runtime;
}

/* Does another thread of the core of @cpu run a task, other than one that mostly sleeps? */
static bool affine_core_shared(int cpu)
{
	int sibling;

	if (!sched_smt_active())
		return false;

	guard(rcu)();

	for_each_cpu(sibling, cpu_smt_mask(cpu)) {
		struct rq *rq = cpu_rq(sibling);
		struct task_struct *p = rcu_dereference(rq->curr);

		if (sibling != cpu && !is_idle_task(p) &&
		    (!affine_of(p) || READ_ONCE(p->affine->cpu_bound) ||
		     READ_ONCE(rq->cfs.avg.util_avg) > arch_scale_cpu_capacity(sibling) / 2))
			return true;
	}

	return false;
}

/* How fast a task runs on @cpu now. SCHED_CAPACITY_SCALE is a whole core of the fastest kind. */
unsigned long affine_cpu_speed(int cpu)
{
	return affine_speed(arch_scale_cpu_capacity(cpu), affine_core_shared(cpu));
}

/*
 * Take off the run time of @p what it has lost on its present node since its last tick. This is
 * done when a queued task changes nodes too, since it may see no tick on some of them.
 */
void affine_discount_remote(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	u64 ran = p->se.sum_exec_runtime - max(READ_ONCE(ae->arrived), ae->tick_runtime);

	ae->tick_runtime += affine_remote_cost(ran, node_distance(ae->home, task_node(p)));
}

/* At a tick of @p. */
void affine_update_deficit(struct rq *rq, struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	u64 span = rq_clock(rq) - ae->tick_clock;
	int distance = node_distance(ae->home, task_node(p));
	unsigned long speed = affine_cpu_speed(cpu_of(rq));
	u64 served, slowed;

	lockdep_assert_rq_held(rq);

	affine_discount_remote(p);
	served = p->se.sum_exec_runtime - ae->tick_runtime;

	ae->tick_clock = rq_clock(rq);
	ae->tick_runtime = p->se.sum_exec_runtime;

	if (!ae->cpu_bound || ae->speed != speed) {
		WRITE_ONCE(ae->speed, speed);
		WRITE_ONCE(ae->speed_since, jiffies);
	}

	/* Time lost to sleep, a quota or pinning is not for others to make up. */
	if (!ae->cpu_bound) {
		long excess = ae->deficit - READ_ONCE(affine_mean_deficit);

		WRITE_ONCE(ae->last_break, jiffies);
		WRITE_ONCE(ae->deficit, ae->deficit - excess + affine_decay(excess, span));
		return;
	}

	/* The clocks of two CPUs may be apart. */
	if (span > U32_MAX / 2 || served > U32_MAX / 2)
		return;

	span = (u32)span / NSEC_PER_USEC;
	served = (u32)served / NSEC_PER_USEC;
	slowed = served * (SCHED_CAPACITY_SCALE - speed) >> SCHED_CAPACITY_SHIFT;
	served -= slowed;
	WRITE_ONCE(ae->slowed, READ_ONCE(ae->slowed) + slowed);

	WRITE_ONCE(ae->deficit, affine_deficit(ae->deficit, span,
					       span - (u32)served * AFFINE_ONE / affine_weight(p)));
	if (ae->remote_deficit || distance > LOCAL_DISTANCE)
		WRITE_ONCE(ae->remote_deficit, affine_deficit(ae->remote_deficit, span,
							      affine_remote_cost(span, distance)));
}

/* By how many us two deficits must differ. A turn @across caches, or of two tasks, costs more. */
long affine_turn_margin(bool across)
{
	return affine_tunable(rotate_lag_ms) * USEC_PER_MSEC * (1 + across);
}

/* Is @p a task of the class that takes part in turns? The caller holds RCU. */
bool affine_takes_turns(struct task_struct *p)
{
	struct sched_affine_entity *ae = affine_of(p);

	if (!affine_enabled() || !is_affine_class(READ_ONCE(p->sched_class)) || !ae ||
	    !READ_ONCE(ae->cpu_bound))
		return false;

	if (sched_affine_active(p))
		return !affine_has_partners(p);

	/* One node counts no wakeups. A task that has partners does not stay awake for long. */
	return jiffies - READ_ONCE(ae->last_break) > 2 * AFFINE_PASS_NS / TICK_NSEC;
}
