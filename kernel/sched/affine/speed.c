// SPDX-License-Identifier: GPL-2.0
/*
 * Jobs that have a CPU each take turns at the faster ones: the big CPUs of an asymmetric
 * machine, and those whose SMT siblings are idle.
 *
 * Fair's balancer fills the fast CPUs, and then leaves the same jobs on the slow ones. So a
 * job on a slow CPU changes places with one on a faster CPU whose deficit is smaller by a
 * margin. The same CPUs stay busy, which gives the balancer nothing to undo.
 *
 * One attempt looks at a bounded number of CPUs on the task's own node.
 */
#include <linux/sched/task.h>

#include "select.h"
#include "deficit.h"
#include "rotate.h"
#include "speed.h"

/* The job with the smallest deficit that has a CPU faster than @speed to itself, or NULL. */
static struct task_struct *affine_find_faster(struct task_struct *p, unsigned long speed,
					      int *best_cpu)
{
	int cpu, first = affine_any_cpu(task_node(p)), left = 2 * AFFINE_SCAN_CPUS;
	const struct cpumask *span = affine_span(p);
	struct task_struct *best = NULL;

	for_each_cpu_wrap(cpu, cpumask_of_node(task_node(p)), first) {
		struct rq *rq = cpu_rq(cpu);
		struct task_struct *other = rcu_dereference(rq->curr);

		if (!left--)
			break;

		/* Like fair, ignore a difference in capacity of about 5%. */
		if (READ_ONCE(rq->nr_running) != 1 || affine_cpu_speed(cpu) <= speed + speed / 20 ||
		    !cpumask_test_cpu(cpu, p->cpus_ptr) || !cpumask_test_cpu(cpu, span) ||
		    !sched_core_cookie_match(rq, p) || !affine_may_swap(p, other))
			continue;

		if (!best || affine_deficit_of(other) < affine_deficit_of(best)) {
			best = other;
			*best_cpu = cpu;
		}
	}

	return best;
}

/**
 * affine_rotate_speed - Take a turn at a faster CPU, if one is due
 * @p: current
 *
 * Return: true if another job has a faster CPU, so that a turn may soon be due.
 */
bool affine_rotate_speed(struct task_struct *p)
{
	unsigned long speed = affine_cpu_speed(task_cpu(p));
	struct rq *rq = task_rq(p);
	struct task_struct *other;
	int cpu;

	if (speed == SCHED_CAPACITY_SCALE || READ_ONCE(rq->nr_running) != 1 ||
	    !affine_tunable(rotate_lag_ms) || affine_saves_energy(rq))
		return false;

	scoped_guard(rcu) {
		other = affine_takes_turns(p) ? affine_find_faster(p, speed, &cpu) : NULL;
		if (!other ||
		    affine_deficit_of(p) - affine_deficit_of(other) <= affine_margin_of(p, true))
			return other;

		get_task_struct(other);
	}

	affine_swap(p, other, cpu, AFFINE_MOVE_TURN);
	put_task_struct(other);

	return true;
}
