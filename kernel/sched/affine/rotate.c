// SPDX-License-Identifier: GPL-2.0
/*
 * Surplus jobs take turns at sharing a CPU.
 *
 * With 17 jobs on 16 CPUs, one CPU runs two. No placement mends that, and a load
 * balancer leaves the same two jobs to finish last.
 *
 * A task that shares its CPU, and whose deficit exceeds that of the task on a less
 * loaded CPU by a margin, sends a waiting task there. It is the one with the smaller
 * deficit that goes, since it will share a CPU again. As it is not running, this needs
 * no stopper.
 *
 * One attempt looks at a bounded number of CPUs on two nodes. It changes no home.
 */
#include "select.h"
#include "deficit.h"
#include "rotate.h"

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

/*
 * Does a task that is lighter than @p have its turn at running alone on @rq? To even out the
 * weights with @p would end that. The turn lasts while its deficit is larger than that of the
 * task with which @p now shares a CPU. The caller holds RCU.
 */
bool affine_has_turn(struct rq *rq, struct task_struct *p)
{
	struct task_struct *light = rcu_dereference(rq->curr), *other;

	if (!affine_tunable(rotate_lag_ms) || affine_rq_weight(rq) >= affine_weight(p) * 3 / 4 ||
	    READ_ONCE(rq->cfs.h_nr_runnable) != 1 || !affine_takes_turns(light))
		return false;

	other = p == current ? affine_pick_waiting(task_rq(p)) : rcu_dereference(task_rq(p)->curr);

	return other && affine_takes_turns(other) &&
	       affine_deficit_of(light) > affine_deficit_of(other);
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
		    affine_has_turn(dst, p) ||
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

/*
 * Look on @node for a CPU whose task should share it instead of @p, which is current.
 * Returns the mean weight of the CPUs that it has looked at, with @weight added to their sum,
 * times AFFINE_ONE.
 */
static u64 affine_find_turn(struct task_struct *p, int node, struct affine_turn *turn, u64 weight)
{
	const struct cpumask *span = affine_span(p), *cpus = cpumask_of_node(node);
	bool returns = node != task_node(p) && node == affine_home(turn->mover);
	s64 deficit = max(affine_deficit_of(p), affine_deficit_of(turn->mover));
	int cpu, first = cpumask_random(cpus), left = 2 * AFFINE_SCAN_CPUS, nr = 0;

	for_each_cpu_wrap(cpu, cpus, first) {
		struct rq *rq = cpu_rq(cpu);
		struct task_struct *other = rcu_dereference(rq->curr);
		s64 excess;

		if (!left--)
			break;
		if (!cpumask_test_cpu(cpu, span))
			continue;

		weight += affine_rq_weight(rq);
		nr++;

		if (affine_rq_weight(rq) >= turn->limit || !affine_rq_only_fair(rq) ||
		    !affine_takes_turns(other) || !cpumask_test_cpu(cpu, &turn->mover->cpus_mask))
			continue;

		WRITE_ONCE(p->affine->uneven, true);
		excess = deficit - affine_deficit_of(other) -
			 affine_margin_of(p, !returns && !cpus_share_cache(cpu, task_cpu(p)));
		if (excess > turn->excess) {
			turn->excess = excess;
			turn->cpu = cpu;
		}
	}

	return div_u64(weight * AFFINE_ONE, max(nr, 1));
}

/*
 * Is it time for @p, which runs on @rq, to attempt a turn? In a longer queue deficits
 * drift apart more slowly, and more tasks make the attempt.
 */
bool affine_turn_due(struct rq *rq, struct task_struct *p)
{
	u64 others = READ_ONCE(rq->cfs.h_nr_runnable) - 1, period = AFFINE_PASS_NS;

	if (!others || !affine_tunable(rotate_lag_ms) || affine_saves_energy(rq))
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
	u64 here;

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

	here = affine_find_turn(p, task_node(p), &turn, 0);
	cpu = turn.cpu;

	/* From a node that is no less loaded than its home, the task would return at once. */
	if (node != NUMA_NO_NODE && node != task_node(p) &&
	    (affine_find_turn(p, node, &turn, affine_weight(turn.mover) / 4) < here ||
	     affine_home(turn.mover) != task_node(p) || !affine_tunable(attract)))
		cpu = turn.cpu;

	if (cpu >= 0)
		affine_send(turn.mover, rq, cpu_rq(cpu), turn.limit, AFFINE_MOVE_TURN);
}
