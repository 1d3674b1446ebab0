/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_ROTATE_H
#define _KERNEL_SCHED_AFFINE_ROTATE_H

#include "task.h"

void affine_reset_deficit(struct task_struct *p);
void affine_update_deficit(struct rq *rq, struct task_struct *p);
void affine_update_mean_deficit(void);
bool affine_takes_turns(struct task_struct *p);
long affine_turn_margin(bool across);
void affine_even_out(int cpu, int other_cpu);
bool affine_turn_due(struct rq *rq, struct task_struct *p);
void affine_rotate(struct task_struct *p);

#endif /* _KERNEL_SCHED_AFFINE_ROTATE_H */
