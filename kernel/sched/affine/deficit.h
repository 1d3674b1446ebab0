/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_DEFICIT_H
#define _KERNEL_SCHED_AFFINE_DEFICIT_H

#include "task.h"

extern int affine_best_served_node;

void affine_reset_deficit(struct task_struct *p);
void affine_discount_remote(struct task_struct *p);
void affine_update_deficit(struct rq *rq, struct task_struct *p);
void affine_update_mean_deficit(void);
unsigned long affine_cpu_speed(int cpu);
bool affine_takes_turns(struct task_struct *p);
long affine_turn_margin(bool across);

static inline long affine_deficit_of(struct task_struct *p)
{
	return READ_ONCE(p->affine->deficit);
}

/* The margin in the unit of the deficit of @p, which is scaled by its weight. */
static inline s64 affine_margin_of(struct task_struct *p, bool across)
{
	return div64_ul((u64)affine_turn_margin(across) * AFFINE_ONE, affine_weight(p));
}

#endif /* _KERNEL_SCHED_AFFINE_DEFICIT_H */
