/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_SWAP_H
#define _KERNEL_SCHED_AFFINE_SWAP_H

#include "task.h"

bool affine_claim(int cpu);
bool affine_may_swap(struct task_struct *p, struct task_struct *other);
void affine_swap(struct task_struct *p, struct task_struct *other, int other_cpu,
		 enum affine_move move);

#endif /* _KERNEL_SCHED_AFFINE_SWAP_H */
