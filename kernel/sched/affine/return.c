// SPDX-License-Identifier: GPL-2.0
/*
 * Returning home, for a remote task that does not sleep.
 *
 * Fair's balancer moves nothing while the load is even, so the task moves itself. In
 * this order it takes an idle CPU at home, joins the tasks on a less loaded one,
 * changes places with a remote task there, or changes places with a task of the same
 * home that has been away for less time. The last is skipped if steal_delay_ms is set,
 * since each swap would restart the delay. One attempt is O(CPUs at home).
 */
#include <linux/sched/task.h>

#include "select.h"
#include "deficit.h"
#include "rotate.h"
#include "swap.h"
#include "return.h"

/* What a remote task could do at its home. */
struct affine_options {
	int			light_cpu;	/* the CPU with the least weight, or -1 */
	struct task_struct	*remote;	/* runs there and has another home */
	struct task_struct	*local;		/* runs there at home, and has been away least */
};

static long affine_time_away(struct task_struct *p)
{
	return READ_ONCE(p->affine->remote_deficit);
}

/* Would @other, which runs on @rq, get no less of the CPU of @p? */
static bool affine_swap_is_fair(struct task_struct *p, struct task_struct *other, struct rq *rq)
{
	return affine_rq_weight(task_rq(p)) + affine_weight(other) * 3 / 4 <=
	       affine_rq_weight(rq) + affine_weight(p);
}

static void affine_scan_home(struct task_struct *p, int home, struct affine_options *options)
{
	const struct cpumask *span = affine_span(p), *cpus = cpumask_of_node(home);
	int cpu, first = cpumask_random(cpus);
	unsigned long lightest = ULONG_MAX;

	for_each_cpu_wrap(cpu, cpus, first) {
		struct rq *rq = cpu_rq(cpu);
		struct task_struct *other = rcu_dereference(rq->curr);

		if (!cpumask_test_cpu(cpu, p->cpus_ptr) || !cpumask_test_cpu(cpu, span) ||
		    !affine_rq_only_fair(rq) || !sched_core_cookie_match(rq, p))
			continue;

		if (affine_rq_weight(rq) < lightest && !affine_has_turn(rq, p)) {
			lightest = affine_rq_weight(rq);
			options->light_cpu = cpu;
		}

		if (!affine_may_swap(p, other))
			continue;

		if (affine_home(other) == home) {
			/* affine_rotate() would undo a swap that slows the less served task. */
			if (!affine_swap_is_fair(p, other, rq) &&
			    affine_deficit_of(other) > affine_deficit_of(p))
				continue;

			if (!options->local ||
			    affine_time_away(other) < affine_time_away(options->local))
				options->local = other;
		} else if (affine_home(other) == task_node(p) ||
			   (!options->remote && !affine_just_arrived(other) &&
			    affine_swap_is_fair(p, other, rq))) {
			options->remote = other;
		}
	}
}

/* The weight on the CPUs of @node, plus @extra, for each of them, times AFFINE_ONE. */
static u64 affine_node_level(int node, long extra)
{
	unsigned int cpus = 0;
	long weight = extra;
	int cpu;

	for_each_cpu_and(cpu, cpumask_of_node(node), cpu_active_mask) {
		if (rcu_access_pointer(cpu_rq(cpu)->sd)) {
			weight += affine_rq_weight(cpu_rq(cpu));
			cpus++;
		}
	}

	return div_u64((u64)max(weight, 0L) * AFFINE_ONE, max(cpus, 1U));
}

/* Should @p join the tasks on @cpu, at @home? Yes if that evens out the CPUs or the nodes. */
static bool affine_should_join(struct task_struct *p, int home, int cpu)
{
	unsigned long here = affine_rq_weight(task_rq(p));
	long weight = affine_weight(p);

	if (affine_cpu_free(p, cpu) || affine_evens_out(p, here, cpu_rq(cpu)))
		return true;

	return affine_rq_weight(cpu_rq(cpu)) + weight * 3 / 4 < here &&
	       affine_node_level(home, weight) <= affine_node_level(task_node(p), -weight * 3 / 4);
}

/* Move current home, or nearer to it, if it is away and there is a way. */
void affine_return(struct task_struct *p)
{
	struct affine_options options = { .light_cpu = -1 };
	enum affine_move move = AFFINE_MOVE_SWAP;
	struct task_struct *other = NULL;
	int cpu, home = affine_home(p);

	if (home == NUMA_NO_NODE || home == task_node(p) || !affine_tunable(attract) ||
	    !READ_ONCE(p->affine->cpu_bound))
		return;

	/* It has followed a partner, or may have: the next pass will tell. */
	if (!READ_ONCE(p->affine->fixed) &&
	    (affine_partners_elsewhere(p) || (p->affine->new_partner && affine_just_arrived(p))))
		return;

	scoped_guard(rcu) {
		cpu = affine_find_idle(p, home, LOCAL_DISTANCE + 1);
		if (cpu >= 0)
			break;

		affine_scan_home(p, home, &options);

		if (options.light_cpu >= 0 && affine_should_join(p, home, options.light_cpu)) {
			cpu = options.light_cpu;
		} else if (options.remote) {
			other = get_task_struct(options.remote);
		} else if (options.local && affine_turn_margin(true) &&
			   !affine_tunable(steal_delay_ms) &&
			   affine_time_away(p) - affine_time_away(options.local) >
			   2 * affine_turn_margin(true)) {
			other = get_task_struct(options.local);
			move = AFFINE_MOVE_TURN;
		} else {
			cpu = affine_find_idle(p, home, node_distance(home, task_node(p)));
		}
	}

	if (other) {
		cpu = task_cpu(other);
		if (cpu_to_node(cpu) == home)
			affine_swap(p, other, cpu, move);
		put_task_struct(other);
	} else if (cpu >= 0 && affine_claim(cpu)) {
		WRITE_ONCE(p->affine->move, AFFINE_MOVE_ROOM);
		migrate_task_to(p, cpu);
		WRITE_ONCE(p->affine->move, AFFINE_MOVE_NONE);
	}
}
