/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_ROTATE_H
#define _KERNEL_SCHED_AFFINE_ROTATE_H

#include "task.h"

bool affine_has_turn(struct rq *rq, struct task_struct *p);
void affine_even_out(int cpu, int other_cpu);
bool affine_turn_due(struct rq *rq, struct task_struct *p);
void affine_rotate(struct task_struct *p);

#endif /* _KERNEL_SCHED_AFFINE_ROTATE_H */
