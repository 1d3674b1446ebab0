/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_BALANCE_H
#define _KERNEL_SCHED_AFFINE_BALANCE_H

#include "memory.h"

bool affine_balance(struct task_struct *p, u64 ran);
void affine_unite(struct task_struct *p, struct sched_affine_mm *am, u64 interval);

#endif /* _KERNEL_SCHED_AFFINE_BALANCE_H */
