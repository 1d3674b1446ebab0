/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_UNITE_H
#define _KERNEL_SCHED_AFFINE_UNITE_H

#include "memory.h"

void affine_unite_threads(struct task_struct *p, struct sched_affine_mm *am, u64 ran);
void affine_unite_sharers(struct task_struct *p, struct sched_affine_mm *am, u64 ran);

#endif /* _KERNEL_SCHED_AFFINE_UNITE_H */
