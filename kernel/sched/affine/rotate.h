/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_ROTATE_H
#define _KERNEL_SCHED_AFFINE_ROTATE_H

#include "task.h"

bool affine_claim(int cpu);
bool affine_may_swap(struct task_struct *p, struct task_struct *other);
void affine_swap(struct task_struct *p, struct task_struct *other, int other_cpu,
		 enum affine_move move);
bool affine_turn_due(struct rq *rq, struct task_struct *p);
void affine_rotate(struct task_struct *p);

#endif /* _KERNEL_SCHED_AFFINE_ROTATE_H */
