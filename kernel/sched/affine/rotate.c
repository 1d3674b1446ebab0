// SPDX-License-Identifier: GPL-2.0
/*
 * Surplus jobs take turns at sharing a CPU.
 *
 * With 17 jobs on 16 CPUs, one CPU runs two. No placement mends that, and a load
 * balancer leaves the same two jobs to finish last. So each CPU-bound task keeps its
 * service deficit: the time for which it was runnable, less its run time divided by
 * its weight. Tasks that are served in proportion to their weights have equal deficits.
 *
 * A task that shares its CPU, and whose deficit exceeds that of the task on a less
 * loaded CPU by a margin, sends a waiting task there. It is the one with the smaller
 * deficit that goes, since it will share a CPU again. As it is not running, this needs
 * no stopper. Tasks that sleep take no part: a turn would only add to their latency.
 *
 * One attempt looks at a bounded number of CPUs on two nodes. It changes no home.
 */
#include <linux/sched/clock.h>

#include "pool.h"
#include "select.h"
#include "rotate.h"

/* Of the CPU-bound tasks on all nodes. */
static long affine_mean_deficit __read_mostly;

/* The node with the task whose deficit is smallest. */
static int affine_best_served_node __read_mostly = NUMA_NO_NODE;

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
		    now - READ_ONCE(pool->stamp) > nsecs_to_jiffies(2 * AFFINE_IDLE_PASS_NS))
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
	ae->tick_clock = sched_clock_cpu(task_cpu(p));
	ae->tick_runtime = p->se.sum_exec_runtime;
}

/* A number that changes whenever @p has slept or been throttled. */
static u64 affine_breaks(struct task_struct *p)
{
#ifdef CONFIG_CFS_BANDWIDTH
	return p->nvcsw + task_cfs_rq(p)->throttled_clock_self_time;
#else
	return p->nvcsw;
#endif
}

/* At a tick of @p. */
void affine_update_deficit(struct rq *rq, struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	u64 span = rq_clock(rq) - ae->tick_clock;
	u64 served = p->se.sum_exec_runtime - ae->tick_runtime;
	int distance = node_distance(ae->home, task_node(p));
	u64 breaks = affine_breaks(p);

	lockdep_assert_rq_held(rq);

	WRITE_ONCE(ae->cpu_bound, breaks == ae->tick_breaks && p->nr_cpus_allowed > 1);
	ae->tick_clock = rq_clock(rq);
	ae->tick_runtime = p->se.sum_exec_runtime;
	ae->tick_breaks = breaks;

	/* Time lost to sleep, a quota or pinning is not for others to make up. */
	if (!ae->cpu_bound) {
		long excess = ae->deficit - READ_ONCE(affine_mean_deficit);

		WRITE_ONCE(ae->deficit, ae->deficit - excess + affine_decay(excess, span));
		return;
	}

	/* The clocks of two CPUs may be apart. */
	if (span > U32_MAX / 2 || served > U32_MAX / 2)
		return;

	span = (u32)span / NSEC_PER_USEC;
	served = (u32)served / NSEC_PER_USEC;
	served -= affine_remote_cost(served, distance);

	WRITE_ONCE(ae->deficit, affine_deficit(ae->deficit, span,
					       span - (u32)served * AFFINE_ONE / affine_weight(p)));
	if (ae->remote_deficit || distance > LOCAL_DISTANCE)
		WRITE_ONCE(ae->remote_deficit, affine_deficit(ae->remote_deficit, span,
							      affine_remote_cost(span, distance)));
}

/* By how many us two deficits must differ. A turn on another node loses more of the cache. */
long affine_turn_margin(bool across)
{
	return affine_tunable(rotate_lag_ms) * USEC_PER_MSEC * (1 + across);
}

static long affine_deficit_of(struct task_struct *p)
{
	return READ_ONCE(p->affine->deficit);
}

/* Is @p a task of the class that takes part in turns? The caller holds RCU. */
bool affine_takes_turns(struct task_struct *p)
{
	return sched_affine_steers(p) && affine_of(p) && READ_ONCE(p->affine->cpu_bound) &&
	       !affine_has_partners(p);
}

static bool affine_is_waiting(struct rq *rq, struct task_struct *p)
{
	lockdep_assert_rq_held(rq);

	return task_rq(p) == rq && task_on_rq_queued(p) && p->se.on_rq && !p->se.sched_delayed &&
	       !task_on_cpu(rq, p) && !task_current_donor(rq, p) && !task_is_blocked(p) &&
	       !is_migration_disabled(p) && affine_takes_turns(p);
}

/* The waiting task with the smallest deficit on @rq, or NULL. The caller holds RCU. */
static struct task_struct *affine_pick_waiting(struct rq *rq)
{
	struct task_struct *p, *best = NULL;
	int left = AFFINE_SCAN_TASKS;

	guard(rq_lock_irqsave)(rq);

	list_for_each_entry_reverse(p, &rq->cfs_tasks, se.group_node) {
		if (affine_is_waiting(rq, p) &&
		    (!best || affine_deficit_of(p) < affine_deficit_of(best)))
			best = p;
		if (!--left)
			break;
	}

	return best;
}

/* Move the waiting task @p to @dst, if the weight there is still below @limit. */
static bool affine_send(struct task_struct *p, struct rq *src, struct rq *dst, unsigned long limit,
			enum affine_move move)
{
	if (src == dst)
		return false;

	guard(irqsave)();
	guard(double_rq_lock)(src, dst);

	if (!affine_is_waiting(src, p) || !cpu_active(cpu_of(dst)) ||
	    !cpumask_test_cpu(cpu_of(dst), p->cpus_ptr) || affine_rq_weight(dst) >= limit ||
	    !sched_core_cookie_match(dst, p))
		return false;

	WRITE_ONCE(p->affine->uneven, true);
	WRITE_ONCE(p->affine->move, move);
	move_queued_task_locked(src, dst, p);
	WRITE_ONCE(p->affine->move, AFFINE_MOVE_NONE);

	return true;
}

/* After tasks of unequal weight have changed places: move waiting ones to make up for it. */
void affine_even_out(int cpu, int other_cpu)
{
	struct rq *src = cpu_rq(cpu), *dst = cpu_rq(other_cpu);

	guard(rcu)();

	if (affine_rq_weight(src) < affine_rq_weight(dst))
		swap(src, dst);

	for (int left = AFFINE_SCAN_TASKS; left && READ_ONCE(src->cfs.h_nr_runnable) > 1; left--) {
		struct task_struct *p = affine_pick_waiting(src);

		if (!p || !affine_evens_out(p, affine_rq_weight(src), dst) ||
		    !affine_send(p, src, dst, affine_rq_weight(src), AFFINE_MOVE_TURN))
			break;
	}
}

/* The search for a CPU that should take a waiting task. */
struct affine_turn {
	struct task_struct	*mover;		/* that task */
	unsigned long		limit;		/* the weight that the CPU must be below */
	int			cpu;		/* the best so far, or -1 */
	s64			excess;		/* by how much its task is past the margin */
};

/* Look on @node for a CPU whose task should share it instead of @p, which is current. */
static void affine_find_turn(struct task_struct *p, int node, struct affine_turn *turn)
{
	const struct cpumask *span = affine_span(p), *cpus = cpumask_of_node(node);
	bool across = node != task_node(p) && node != affine_home(turn->mover);
	int cpu, first = affine_any_cpu(node), left = 2 * AFFINE_SCAN_CPUS;
	s64 below = max(affine_deficit_of(p), affine_deficit_of(turn->mover)) -
		    div64_ul((u64)affine_turn_margin(across) * AFFINE_ONE, affine_weight(p));

	for_each_cpu_wrap(cpu, cpus, first) {
		struct rq *rq = cpu_rq(cpu);
		struct task_struct *other = rcu_dereference(rq->curr);

		if (!left--)
			break;

		if (affine_rq_weight(rq) >= turn->limit || !affine_rq_only_fair(rq) ||
		    !affine_takes_turns(other) ||
		    !cpumask_test_cpu(cpu, &turn->mover->cpus_mask) || !cpumask_test_cpu(cpu, span))
			continue;

		WRITE_ONCE(p->affine->uneven, true);
		if (below - affine_deficit_of(other) > turn->excess) {
			turn->excess = below - affine_deficit_of(other);
			turn->cpu = cpu;
		}
	}
}

/*
 * Is it time for @p, which runs on @rq, to attempt a turn? In a longer queue deficits
 * drift apart more slowly, and more tasks make the attempt.
 */
bool affine_turn_due(struct rq *rq, struct task_struct *p)
{
	u64 others = READ_ONCE(rq->cfs.h_nr_runnable) - 1, period = AFFINE_PASS_NS;

	if (!others || !affine_tunable(rotate_lag_ms))
		return false;

	if (READ_ONCE(p->affine->uneven))
		period = min_t(u64, period, affine_turn_margin(false) * NSEC_PER_USEC / 2);

	return READ_ONCE(p->se.sum_exec_runtime) - READ_ONCE(p->affine->last_turn) >=
	       period * others * others;
}

/* If current shares its CPU, send a waiting task to an idle CPU, or to take its turn. */
void affine_rotate(struct task_struct *p)
{
	struct affine_turn turn = { .cpu = -1 };
	struct rq *rq = task_rq(p);
	int cpu, node;

	if (!affine_turn_due(rq, p))
		return;

	WRITE_ONCE(p->affine->last_turn, READ_ONCE(p->se.sum_exec_runtime));
	WRITE_ONCE(p->affine->uneven, false);

	guard(rcu)();

	turn.mover = affine_pick_waiting(rq);
	node = turn.mover ? affine_home(turn.mover) : NUMA_NO_NODE;
	if (node == NUMA_NO_NODE)
		return;

	turn.limit = affine_rq_weight(rq);

	cpu = affine_find_idle(turn.mover, node, affine_reach());
	if (cpu >= 0 && affine_send(turn.mover, rq, cpu_rq(cpu), 1, AFFINE_MOVE_ROOM))
		return;

	/* Otherwise it is for the waiting task to send current away, when it runs. */
	if (affine_deficit_of(turn.mover) > affine_deficit_of(p) && affine_takes_turns(p)) {
		WRITE_ONCE(p->affine->uneven, READ_ONCE(turn.mover->affine->uneven));
		return;
	}

	/*
	 * The other CPU must be less loaded by most of one of the two tasks. In a longer
	 * queue, a task that keeps sleeping counts only for the time that it is runnable.
	 */
	if (READ_ONCE(rq->cfs.h_nr_queued) > 2)
		turn.limit = min(turn.limit, READ_ONCE(rq->cfs.avg.load_avg));
	turn.limit -= min(turn.limit, min(affine_weight(p), affine_weight(turn.mover)) * 3 / 4);

	/* The samples can be out of date, and the task may be confined to other nodes. */
	if (node == task_node(p))
		node = READ_ONCE(affine_best_served_node);
	if (node == NUMA_NO_NODE || node == task_node(p) || !affine_can_run_on(turn.mover, node))
		node = node_random(&node_states[N_CPU]);

	affine_find_turn(p, task_node(p), &turn);
	if (node != NUMA_NO_NODE && node != task_node(p))
		affine_find_turn(p, node, &turn);

	if (turn.cpu >= 0)
		affine_send(turn.mover, rq, cpu_rq(turn.cpu), turn.limit, AFFINE_MOVE_TURN);
}
