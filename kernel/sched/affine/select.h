/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_SELECT_H
#define _KERNEL_SCHED_AFFINE_SELECT_H

#include "task.h"

bool affine_cpu_free(struct task_struct *p, int cpu);
int affine_find_idle(struct task_struct *p, int home, int max_distance);
bool affine_evens_out(struct task_struct *p, unsigned long src_weight, struct rq *dst);
int select_task_rq_affine(struct task_struct *p, int prev_cpu, int wake_flags);

static inline unsigned long affine_rq_weight(struct rq *rq)
{
	return scale_load_down(READ_ONCE(rq->cfs.load.weight));
}

static inline bool affine_rq_only_fair(struct rq *rq)
{
	return READ_ONCE(rq->nr_running) == READ_ONCE(rq->cfs.h_nr_queued);
}

/* Is it for energy-aware scheduling to place the tasks of @rq? Not once one outgrows its CPU. */
static inline bool affine_saves_energy(struct rq *rq)
{
	if (!sched_energy_enabled())
		return false;

	guard(rcu)();
	return rcu_access_pointer(rq->rd->pd) && !READ_ONCE(rq->rd->overutilized);
}

/* The distance from home within which a task takes an idle CPU at once. */
static inline int affine_reach(void)
{
	return affine_tunable(steal_delay_ms) ? LOCAL_DISTANCE + 1 : INT_MAX;
}

#endif /* _KERNEL_SCHED_AFFINE_SELECT_H */
