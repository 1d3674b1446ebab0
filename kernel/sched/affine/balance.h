/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_BALANCE_H
#define _KERNEL_SCHED_AFFINE_BALANCE_H

#include "memory.h"

bool affine_balance(struct task_struct *p, u64 ran);

#endif /* _KERNEL_SCHED_AFFINE_BALANCE_H */
