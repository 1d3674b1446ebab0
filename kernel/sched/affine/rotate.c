// SPDX-License-Identifier: GPL-2.0
/*
 * Surplus jobs take turns.
 *
 * With 17 jobs on 16 CPUs one CPU runs two. No placement mends that, and a load
 * balancer leaves the same two jobs to finish last. So the doubling is moved
 * around. Each task keeps its lag, the service that it has lost by waiting or by
 * running away from home; see affine_lag_update().
 *
 * A task that shares its CPU, and has more lag than the task on another CPU by a
 * margin, sends its neighbour there. It is the neighbour that goes, the one with
 * less lag, since a task that moves takes the doubling along. The neighbour is
 * waiting, so this needs no stopper. A guest takes turns by changing places with
 * a task at its home; see guest.c.
 *
 * One attempt looks at a bounded number of CPUs on two nodes. Rotation changes no
 * home and moves no page.
 */
#include <linux/sched/task.h>

#include "internal.h"

#define AFFINE_ROTATE_CPUS	32

/* A task that has been absent for this long starts again as a newcomer. */
#define AFFINE_ABSENT_NS	(250 * NSEC_PER_MSEC)

/* A turn on another node takes this many times the lag of one within the node. */
#define AFFINE_ROTATE_ACROSS	2

/* A number that changes whenever @p has slept or been throttled. */
static u64 affine_breaks(struct task_struct *p)
{
#ifdef CONFIG_CFS_BANDWIDTH
	return p->nvcsw + task_cfs_rq(p)->throttled_clock_self_time;
#else
	return p->nvcsw;
#endif
}

/* The mean lag on the machine, from recent samples. O(nodes) for one caller in a tick. */
static long affine_mean_lag(void)
{
	static unsigned long stamp;
	static long mean;
	unsigned long weight = 0, now = jiffies, last = READ_ONCE(stamp);
	s64 sum = 0;
	int node;

	if (last == now || !try_cmpxchg(&stamp, &last, now))
		return READ_ONCE(mean);

	for_each_node_state(node, N_CPU) {
		struct affine_pool *pool = &affine_pools[node];
		unsigned long part = READ_ONCE(pool->lag_weight);

		if (now - READ_ONCE(pool->stamp) <= AFFINE_GEN_JIFFIES) {
			sum += (s64)READ_ONCE(pool->lag) * part;
			weight += part;
		}
	}

	WRITE_ONCE(mean, div64_long(sum, max(weight, 1UL)));
	return READ_ONCE(mean);
}

/* A newcomer has earned neither a turn nor a rest, on any node. */
void affine_reset_lag(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;

	WRITE_ONCE(ae->lag, affine_mean_lag());
	ae->tick_clock = sched_clock_cpu(task_cpu(p));
	ae->tick_runtime = p->se.sum_exec_runtime;
}

void affine_update_lag(struct rq *rq, struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	s64 runnable = rq_clock(rq) - ae->tick_clock;
	u64 served = p->se.sum_exec_runtime - ae->tick_runtime;
	bool own_choice = affine_breaks(p) != ae->tick_breaks || p->nr_cpus_allowed == 1;
	unsigned long us;

	lockdep_assert_rq_held(rq);

	ae->tick_clock = rq_clock(rq);
	ae->tick_runtime = p->se.sum_exec_runtime;
	ae->tick_breaks = affine_breaks(p);

	/*
	 * Time lost to sleep, a quota or pinning is not for others to make up. Such a task
	 * drifts to the mean, so that it is neither always the victim nor always relieved.
	 */
	if (own_choice) {
		long mean = affine_mean_lag(), nearer = ae->lag + mean / 8 - ae->lag / 8;

		WRITE_ONCE(ae->lag, runnable > AFFINE_ABSENT_NS ? mean : nearer);
		return;
	}

	if (runnable <= 0 || runnable > 2 * NSEC_PER_SEC || served > 2 * NSEC_PER_SEC)
		return;

	us = (u32)served / NSEC_PER_USEC;
	us -= affine_remote_cost(us, node_distance(ae->home, task_node(p)));

	WRITE_ONCE(ae->lag, affine_lag_update(ae->lag, (u32)runnable / NSEC_PER_USEC, us,
					      affine_weight(p)));
}

/* Lag grows faster for light tasks, so their margin is wider. */
static s64 affine_margin(struct task_struct *p, bool across)
{
	u64 us = (u64)affine_tunable(rotate_lag_ms) * USEC_PER_MSEC;

	return div64_ul(us * (across ? AFFINE_ROTATE_ACROSS : 1) * AFFINE_TASK, affine_weight(p));
}

/* Has @p lost so much more than @other that it is time for @other to lose some? */
bool affine_has_turn(struct task_struct *p, struct task_struct *other, bool across)
{
	return affine_tunable(rotate_lag_ms) &&
	       (s64)affine_lag(p) - affine_lag(other) > affine_margin(p, across);
}

static bool affine_is_waiting(struct rq *rq, struct task_struct *p)
{
	lockdep_assert_rq_held(rq);

	return task_rq(p) == rq && task_on_rq_queued(p) && p->se.on_rq && !p->se.sched_delayed &&
	       !task_on_cpu(rq, p) && !task_current_donor(rq, p) && !task_is_blocked(p) &&
	       !is_migration_disabled(p) && sched_affine_steers(p) && affine_of(p);
}

/* The waiting affine task with the least lag on @rq, or NULL. The caller holds RCU. */
static struct task_struct *affine_pick_neighbour(struct rq *rq)
{
	struct task_struct *p, *best = NULL;
	int left = AFFINE_RQ_TASKS;

	guard(rq_lock_irqsave)(rq);

	list_for_each_entry_reverse(p, &rq->cfs_tasks, se.group_node) {
		if (affine_is_waiting(rq, p) && p->nr_cpus_allowed > 1 &&
		    (!best || affine_lag(p) < affine_lag(best)))
			best = p;
		if (!--left)
			break;
	}

	return best;
}

/* The weight that a CPU must be below to take @mover, and end up no more loaded than @src is. */
static unsigned long affine_room(struct rq *src, struct task_struct *mover)
{
	unsigned long room = affine_rq_weight(src);

	/*
	 * In a longer queue, count a task that keeps sleeping for what it uses. It costs each
	 * of the others little, and a turn would have it wait in a second queue.
	 */
	if (READ_ONCE(src->cfs.h_nr_queued) > 2)
		room = min(room, READ_ONCE(src->cfs.avg.load_avg));

	return room - min(room, affine_weight(mover) * 3 / 4);
}

/* The CPU whose task has waited least, and by how much that is more than is required. */
struct affine_turn {
	int	cpu;
	s64	excess;
};

/* Look on @node for a CPU to which @p, which is current, should send @mover. */
static void affine_find_turn(struct task_struct *p, struct task_struct *mover, int node,
			     struct affine_turn *turn)
{
	const struct cpumask *span = affine_span(p), *cpus = cpumask_of_node(node);
	bool across = node != task_node(p) && node != affine_home(mover);
	unsigned long room = affine_room(task_rq(p), mover);
	s64 limit = max(affine_lag(p), affine_lag(mover)) - affine_margin(p, across);
	int cpu, first = affine_any_cpu(node), left = AFFINE_ROTATE_CPUS;

	for_each_cpu_wrap(cpu, cpus, first) {
		struct rq *rq = cpu_rq(cpu);
		struct task_struct *other;

		if (!cpumask_test_cpu(cpu, &mover->cpus_mask) || !cpumask_test_cpu(cpu, span))
			continue;

		/* Not a CPU that is running another class, or a pinned task. */
		other = rcu_dereference(rq->curr);
		if (affine_rq_weight(rq) < room && affine_rq_only_fair(rq) &&
		    sched_affine_steers(other) && affine_of(other) &&
		    READ_ONCE(other->nr_cpus_allowed) > 1 &&
		    limit - affine_lag(other) > turn->excess &&
		    sched_core_cookie_match(rq, mover)) {
			turn->excess = limit - affine_lag(other);
			turn->cpu = cpu;
		}

		if (!--left)
			break;
	}
}

/* The other node to consider for @mover: its home, or each of the rest in time. */
static int affine_other_node(struct task_struct *mover)
{
	int home = affine_home(mover);

	if (home != task_node(mover))
		return home;

	return node_random(&node_states[N_CPU]);
}

static void affine_send(struct task_struct *mover, struct rq *src, struct rq *dst,
			enum affine_move move)
{
	guard(irqsave)();
	guard(double_rq_lock)(src, dst);

	/* Another CPU may have sent a task there first. */
	if (!affine_is_waiting(src, mover) || !cpu_active(cpu_of(dst)) ||
	    !cpumask_test_cpu(cpu_of(dst), mover->cpus_ptr) ||
	    affine_rq_weight(dst) >= affine_room(src, mover))
		return;

	WRITE_ONCE(mover->affine->move, move);
	move_queued_task_locked(src, dst, mover);
	WRITE_ONCE(mover->affine->move, AFFINE_MOVE_NONE);
}

/* If current shares its CPU, send a neighbour to an idle CPU, or to take its turn. */
void affine_push(struct task_struct *p)
{
	struct affine_turn turn = { .cpu = -1 };
	struct task_struct *mover;
	int cpu, home, other;
	struct rq *rq;

	guard(rcu)();

	rq = task_rq(p);
	if (READ_ONCE(rq->cfs.h_nr_runnable) < 2 || !affine_tunable(rotate_lag_ms))
		return;

	mover = affine_pick_neighbour(rq);
	home = mover ? affine_home(mover) : NUMA_NO_NODE;
	if (home == NUMA_NO_NODE)
		return;

	cpu = affine_find_idle(mover, home, affine_reach());
	if (cpu >= 0 && cpu != cpu_of(rq)) {
		affine_send(mover, rq, cpu_rq(cpu), AFFINE_MOVE_ROOM);
		return;
	}

	/* Otherwise it is for the neighbour to send current away, when it runs. */
	if (affine_lag(mover) > affine_lag(p) && READ_ONCE(p->nr_cpus_allowed) > 1)
		return;

	affine_find_turn(p, mover, task_node(p), &turn);

	other = affine_other_node(mover);
	if (other != NUMA_NO_NODE && other != task_node(p))
		affine_find_turn(p, mover, other, &turn);

	if (turn.cpu >= 0 && turn.cpu != cpu_of(rq))
		affine_send(mover, rq, cpu_rq(turn.cpu), AFFINE_MOVE_TURN);
}
